/* Finds a small set of nodes to keep in their own types, so that the rest can be in 16 bits. */
#ifndef ENGINE_ANALYSIS_PRECISION_HALF_SEARCH_H
#define ENGINE_ANALYSIS_PRECISION_HALF_SEARCH_H

#include "engine/analysis/precision/half_patterns.h"
#include "engine/analysis/precision/half_trials.h"

struct half_choice {
    struct node_patterns patterns;   /* with which a run has met the goal */
    int64_t for_range, for_accuracy; /* nodes that were needed; the patterns may match more */
    int64_t unseen;                  /* candidates that did not run, as in another branch */
};

/* Whether keeping the node would change anything. */
bool half_is_candidate(const struct conversion *conversion, const struct node *node);

/* The choice is in `arena`. Where the goal leaves nothing worth converting, it fails with a message
 * that names one that can be met. */
bool half_search(struct half_trials *trials, struct arena *arena, struct half_choice *choice,
                 struct error *error);

#endif
