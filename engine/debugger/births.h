/* Whether a node is where a NaN, an Inf or an empty tensor first appears. */
#ifndef ENGINE_DEBUGGER_BIRTHS_H
#define ENGINE_DEBUGGER_BIRTHS_H

#include "engine/exec/cursor.h"
#include "engine/kernels/array/statistics.h"

enum { IS_EMPTY = 4 }; /* beside HAS_NAN and HAS_INF */

struct birth {
    unsigned what;           /* any of the three */
    const struct edge *edge; /* the first output that has one */
};

/* Looks for any of `wanted` in the outputs of a node that has just run, that none of its inputs
 * had. Constants and shape arithmetic never count, nor does a node that only passes on what its
 * subgraphs made. False where a value could not be fetched. */
bool watch_births(struct runtime *runtime, struct graph_run *graph_run, const struct node *node,
                  unsigned wanted, struct birth *birth, struct error *error);

#endif
