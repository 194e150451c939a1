/* What the nodes, graphs and edges of one model are in another that is a revision of it, or that it
 * is a revision of. */
#ifndef ENGINE_MODEL_WRITE_MATCH_H
#define ENGINE_MODEL_WRITE_MATCH_H

#include "engine/model/model.h"

struct model_match {
    const struct model *from, *to;
    const struct node **nodes; /* by the ids of `from`; NULL where there is none */
};

/* It lives in `arena`. False means no memory. */
bool model_match(struct model_match *match, const struct model *from, const struct model *to,
                 struct arena *arena);

/* These give NULL where there is none. An edge is found by its name, and after a renaming by what
 * defines it. */
const struct graph *model_match_graph(const struct model_match *match, const struct graph *graph);
const struct edge *model_match_edge(const struct model_match *match, const struct edge *edge);

/* Whether both are copies of one weight, or both are NULL. */
bool weight_unchanged(const struct stored_tensor *a, const struct stored_tensor *b);

/* Of a node and its match. What lies in their subgraphs does not count. For the second, the names
 * of the node and its tensors are the same too, and so are the weights that it reads. */
bool node_same_attributes(const struct node *a, const struct node *b);
bool node_unchanged(const struct node *a, const struct node *b);

#endif
