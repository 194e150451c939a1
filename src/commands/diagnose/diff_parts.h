/* The parts of `diff`'s reply. Each adds its keys, and its text under a key that starts with _. */
#ifndef SRC_COMMANDS_DIAGNOSE_DIFF_PARTS_H
#define SRC_COMMANDS_DIAGNOSE_DIFF_PARTS_H

#include "engine/analysis/diff/verdict.h"
#include "src/commands/command.h"

/* How the two sides are built: "unmatched" and "changes". */
void reply_unmatched(struct reply *reply, const struct unmatched *unmatched);
void reply_changes(struct reply *reply, const struct diff *diff);

/* The figures: "rows" and "ranking", "outputs", those of `--all`, and "passing_tolerance". */
bool reply_rows(struct invocation *invocation, const struct diff *diff);
void reply_outputs(struct reply *reply, const struct diff *diff);
void reply_samples(struct reply *reply, const struct diff *diff);
void reply_passing(struct reply *reply, const struct diff *diff);

#endif
