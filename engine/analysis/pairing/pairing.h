/* Which nodes and tensors of another model stand for which of ours.
 *
 * Pairs spread from the inputs along the graph: a node's match has an operator of its family, reads
 * the matches of its inputs, and has its weights. Where one side has fused, folded or quantised
 * nodes, values decide among the nodes nearby. Names only break ties. */
#ifndef ENGINE_ANALYSIS_PAIRING_PAIRING_H
#define ENGINE_ANALYSIS_PAIRING_PAIRING_H

#include "engine/exec/runtime.h"

struct pairing {
    const struct edge **edges;   /* by our edge id: the other side's, or NULL */
    const struct node **nodes;   /* by our node id */
    const struct graph **graphs; /* by our graph id */
    bool *other_nodes;           /* by the other side's node id: it has a match */
};

/* Pairs the models' own graphs, and their inputs and outputs by name or else by place. */
bool pairing_init(struct pairing *pairing, const struct model *ours, const struct model *other,
                  struct arena *arena, struct error *error);

/* Pairs the rest, and keeps the edges that are paired already. It runs both models once. */
bool pairing_complete(struct pairing *pairing, struct runtime *ours, struct runtime *other,
                      struct error *error);

#endif
