/* Measures what a change to the quantised model gains at the outputs.
 *
 * A trial builds the very model that `edit restore` would, and runs only the nodes that differ from
 * the base model's or follow from one that does. All else comes from one run of the base. */
#ifndef ENGINE_ANALYSIS_PRECISION_SENSITIVITY_TRIAL_H
#define ENGINE_ANALYSIS_PRECISION_SENSITIVITY_TRIAL_H

#include "engine/analysis/precision/sensitivity_pair.h"
#include "engine/edit/restore/restore.h"

struct change_trial {
    /* The change: new `ranges` (see requantize.h), or else these nodes of the plan restored beside
     * the base's. With no list, they are all of them. */
    const struct value_range *ranges;
    const int *nodes;
    int node_count;
    enum restoring restoring;

    /* Zero at first. Both costs are over the same samples, which may be few after a Ctrl-C. */
    int64_t samples;
    double cost_before, cost; /* a KL divergence, or noise as a share of the signal's energy */
    int64_t bytes;            /* that the weights grow by, from the quantised model's */
    struct metrics *sums;     /* by output: the base's, and then its own */
};

/* Makes the model with these nodes restored the base, which is the quantised model at first.
 * `chosen` is by the plan's nodes. */
bool trials_set_base(struct model_pair *pair, const bool *chosen, struct error *error);

/* Over all samples. `chosen` is what the base was made with, or NULL. It is quickest with the
 * trials in the order of the model. After a failure, what was measured stays. */
bool trials_run(struct model_pair *pair, const bool *chosen, struct change_trial *trials, int count,
                struct error *error);

/* A cost as users see it, as KL or in decibels; and by how much the second is the better. */
double trials_loss(const struct model_pair *pair, double cost);
double trials_gain(const struct model_pair *pair, double cost_before, double cost);

#endif
