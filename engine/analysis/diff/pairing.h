/* Which nodes and tensors of another model stand for which of ours.
 *
 * Pairs spread from the inputs along the graph: a node's partner has its operator and reads the
 * partners of its inputs. Where one side has fused, folded or quantised nodes, values decide among
 * the nodes nearby. Names only break ties. */
#ifndef ENGINE_ANALYSIS_DIFF_PAIRING_H
#define ENGINE_ANALYSIS_DIFF_PAIRING_H

#include "engine/exec/runtime.h"

struct pairing {
    const struct edge **edges;   /* by our edge id: theirs, or NULL */
    const struct node **nodes;   /* by our node id */
    const struct graph **graphs; /* by our graph id */
    bool *their_nodes;           /* by their node id: it has a partner */
};

/* Pairs the models' own graphs, and their inputs and outputs by name or else by place. */
bool pairing_init(struct pairing *pairing, const struct model *ours, const struct model *theirs,
                  struct arena *arena, struct error *error);

/* Pairs the rest, and keeps the edges that are paired already. It runs both models once. */
bool pairing_complete(struct pairing *pairing, struct runtime *ours, struct runtime *theirs,
                      struct error *error);

#endif
