/* What the commands on breakpoints share, and `info breakpoints`. */
#ifndef SRC_COMMANDS_RUN_BREAKPOINT_H
#define SRC_COMMANDS_RUN_BREAKPOINT_H

#include "src/commands/command.h"

bool list_breakpoints(struct invocation *invocation);
void reply_breakpoint(struct invocation *invocation, struct reply *parent, const char *key,
                      const struct breakpoint *breakpoint);

/* The breakpoint whose number is the next word. */
struct breakpoint *take_breakpoint(struct invocation *invocation);

#endif
