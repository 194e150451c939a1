/* Follows the elements that a NaN or an Inf has spoilt, also after they have become finite again.
 */
#ifndef ENGINE_ANALYSIS_DIAGNOSE_TAINT_H
#define ENGINE_ANALYSIS_DIAGNOSE_TAINT_H

#include "engine/analysis/diagnose/node_event.h"

struct taint {
    enum {
        TAINT_NONE,
        TAINT_VISIBLE, /* the elements that are not finite */
        TAINT_MASKED,  /* those in `mask` */
        TAINT_ALL,
    } kind;
    struct value *mask; /* a reference to bools, for TAINT_MASKED */
    int incident;       /* the caller's number for the first cause */
};

/* The taint of a node's output, from `taints`, which is by edge id. Elements that are only passed
 * over, tested or not chosen leave none. With `clamps_select`, neither does an Inf that a Min, Max,
 * Clip or Relu cuts off. `incident` is left to the caller. */
struct taint taint_follow(struct node_event *event, const struct taint *taints, int output,
                          bool clamps_select);

#endif
