/* What each quantised node costs the outputs, and what else would cure the loss. */
#ifndef ENGINE_ANALYSIS_PRECISION_SENSITIVITY_H
#define ENGINE_ANALYSIS_PRECISION_SENSITIVITY_H

#include "engine/analysis/precision/sensitivity_trial.h"

struct ranked_node {
    int index; /* in the plan */
    double gain;
    double weight_gain; /* with only its weights in float; NaN where that was not measured */
    int64_t bytes, samples;
};

enum remedy_kind {
    REMEDY_PER_CHANNEL, /* a scale for each output channel of a weight */
    REMEDY_WIDEN,       /* ranges that hold the values which calibration has cut off */
    REMEDY_NARROW,      /* ranges that fit the values, where most codes are never used */
    REMEDY_COUNT,
};

struct remedy {
    int count; /* of the weights or tensors that it changes; it was not tried for 0 */
    double gain, loss;
    bool is_decisive; /* it takes away half of the cost or more, and about as much as any node */

    /* Of the last two: the twin's tensor that fits its range worst. */
    const struct edge *worst;
    struct value_range seen, calibrated;
};

struct sensitivity {
    double loss;
    double float_weights_loss; /* what is left with all weights in float; NaN if not measured */
    double restored_loss;      /* and with all nodes restored */
    bool is_unexplained;       /* so much is left then that the twin must differ in more */
    struct remedy remedies[REMEDY_COUNT];

    struct ranked_node *ranking; /* the greatest gain first */
    int count;
    bool *excluded; /* by the plan's nodes: a quantiser should be told to leave it in float */
};

/* The result lives as long as the pair. After an interruption it has what was measured. */
bool sensitivity_measure(struct model_pair *pair, struct sensitivity *result, struct error *error);

struct restore_step {
    int index;   /* in the plan */
    double loss; /* with it and those before it; NaN where it only pays together with the next */
};

struct restore_search {
    double loss_before;
    struct restore_step *steps; /* in the pair's arena */
    int count;
    bool *chosen; /* the same by the plan's nodes */
};

/* Chooses up to `most` nodes, each for what it gains beside those before it. It ends early where
 * no node gains anything. */
bool sensitivity_choose(struct model_pair *pair, int64_t most, struct restore_search *search,
                        struct error *error);

#endif
