/* Runs of a model in 16 bits, each judged against the outputs that it gives in its own types. */
#ifndef ENGINE_ANALYSIS_PRECISION_HALF_TRIALS_H
#define ENGINE_ANALYSIS_PRECISION_HALF_TRIALS_H

#include "engine/analysis/compare.h"
#include "engine/analysis/edits/dry_run.h"
#include "engine/analysis/metrics.h"
#include "engine/infer/conversion.h"

/* What every output must meet, in every sample. */
struct half_goal {
    struct tolerance tolerance; /* if it is `given` */
    double sqnr_db;             /* unless it is NaN */
    bool equal_integers;
};

struct half_score {
    bool passes;
    double sqnr_db, max_abs; /* the worst of any output; -Inf and Inf where one is wholly wrong */
};

/* It must stay where it is. */
struct half_trials {
    struct debugger *debugger;
    enum dtype precision;
    struct half_goal goal;
    bool all_samples; /* and not only the inputs in hand */

    struct dry_run dry_run;
    int64_t sample_count, users_sample;
    int64_t hardest;          /* the sample that failed last, which is tried first */
    struct value **reference; /* by sample and output */
    bool has_made_up;         /* some input was not given */
    int64_t count;            /* of trials so far */
};

/* With the first four fields set. It is to be closed after a failure too. */
bool half_trials_open(struct half_trials *trials, struct error *error);
void half_trials_close(struct half_trials *trials);

/* Sees each node without subgraphs that has run. Values are lent, and NULL where omitted. */
struct half_watcher {
    bool (*visit)(void *context, const struct node *node, struct op_run *run,
                  struct value *const *inputs, struct value *const *outputs);
    void *context;
};

/* Runs each sample in the model's own types, and keeps the outputs. `watcher` may be NULL. */
bool half_trials_run_reference(struct half_trials *trials, const struct half_watcher *watcher,
                               struct error *error);

/* Emulates the precision. `kept` is by node id, and may be NULL. Without `outputs`, which are by
 * the model's outputs, it stops at the first sample that fails. */
bool half_trials_emulate(struct half_trials *trials, const bool *kept, struct half_score *score,
                         struct metrics *outputs, struct error *error);

/* Runs the converted model itself. It fails where that cannot run. */
bool half_trials_run_converted(struct half_trials *trials, const struct model *converted,
                               struct half_score *score, struct metrics *outputs,
                               struct error *error);

/* The rules that both follow. */
struct conversion half_trials_conversion(const struct half_trials *trials, const bool *kept);

#endif
