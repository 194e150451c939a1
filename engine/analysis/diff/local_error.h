/* Runs our nodes again on the other side's values, beside the run that `diff` watches. */
#ifndef ENGINE_ANALYSIS_DIFF_LOCAL_ERROR_H
#define ENGINE_ANALYSIS_DIFF_LOCAL_ERROR_H

#include "engine/analysis/diff/other.h"

struct local_error {
    struct other_side *side;
    struct value **values; /* by edge id: what to read in place of ours, or NULL */
};

/* Sets `outputs` to what a node that has just run makes of the other side's inputs, lent to
 * `arena`. They stay NULL where it cannot take them. */
bool local_error_run(struct local_error *local, const struct completion *completion,
                     struct value *const *ours, struct value **outputs, struct arena *arena,
                     struct error *error);

/* The other way round, for a run mode with a wider type: its result for our inputs. */
bool local_error_run_other(struct local_error *local, const struct completion *completion,
                           struct value **outputs, struct arena *arena, struct error *error);

/* Has later nodes read `value`, in our type, where it is not `ours`. It may be NULL. */
bool local_error_keep(struct local_error *local, const struct edge *edge, const struct value *value,
                      const struct value *ours, struct error *error);

/* Lets go of what no node after this one reads. */
void local_error_pass(struct local_error *local, const struct node *node);

#endif
