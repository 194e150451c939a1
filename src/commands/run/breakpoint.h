/* For `info breakpoints`. */
#ifndef SRC_COMMANDS_RUN_BREAKPOINT_H
#define SRC_COMMANDS_RUN_BREAKPOINT_H

#include "src/commands/command.h"

bool list_breakpoints(struct invocation *invocation);

#endif
