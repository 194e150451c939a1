/* What follows from some edges of a model, without running it. */
#ifndef ENGINE_MODEL_REACH_H
#define ENGINE_MODEL_REACH_H

#include "engine/model/model.h"

/* `marks` is by edge id. Marks all that is computed from a marked edge; a subgraph counts as a
 * whole. */
void reach_forward(const struct graph *graph, bool *marks);

/* Marks all that a marked edge of `graph` is computed from, in that graph. */
void reach_backward(const struct graph *graph, bool *marks);

/* Whether the node reads a marked edge, also from inside its subgraphs. */
bool reach_touches(const struct node *node, const bool *marks);

#endif
