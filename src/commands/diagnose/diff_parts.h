/* The parts of `diff`'s reply that tell how the two sides are built. */
#ifndef SRC_COMMANDS_DIAGNOSE_DIFF_PARTS_H
#define SRC_COMMANDS_DIAGNOSE_DIFF_PARTS_H

#include "engine/analysis/diff/diff.h"
#include "src/commands/command.h"

/* Adds "unmatched", and its line of text as "_unmatched". */
bool reply_unmatched(struct invocation *invocation, const struct diff *diff);

/* Adds "changes", and their lines of text as "_changes". */
void reply_changes(struct invocation *invocation, const struct diff *diff);

#endif
