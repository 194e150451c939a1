/* Putting quantised nodes back in float, with nodes and weights of the float twin. */
#ifndef ENGINE_EDIT_RESTORE_RESTORE_H
#define ENGINE_EDIT_RESTORE_RESTORE_H

#include "engine/edit/restore/plan.h"

enum restoring {
    /* The node gets its float weights, and the tensors that it reads and makes are no longer
     * rounded, except for a neighbour that computes on codes. */
    RESTORE_WHOLE,

    /* These two are for experiments, and leave all rounding of activations as it is. */
    RESTORE_WEIGHTS,
    RESTORE_PER_CHANNEL, /* the weight is rounded again, with a scale for each output channel */
};

/* `chosen` is by the plan's nodes. The new model, or NULL. */
struct model *restore_nodes(const struct restore_plan *plan, const bool *chosen,
                            enum restoring restoring, struct error *error);

#endif
