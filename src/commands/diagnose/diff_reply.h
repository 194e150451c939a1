/* The reply of `diff`, as text and JSON, whichever search has found the answer. */
#ifndef SRC_COMMANDS_DIAGNOSE_DIFF_REPLY_H
#define SRC_COMMANDS_DIAGNOSE_DIFF_REPLY_H

#include "engine/analysis/diff/verdict.h"
#include "src/commands/command.h"

/* It sets the layout and the exit code too. */
bool reply_diff(struct invocation *invocation, const struct diff *diff);

#endif
