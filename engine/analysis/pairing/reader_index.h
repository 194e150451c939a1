/* The other model's nodes, by the tensor that they read and by what they are like. It finds a
 * node's likely matches among thousands of siblings without a look at each. */
#ifndef ENGINE_ANALYSIS_PAIRING_READER_INDEX_H
#define ENGINE_ANALYSIS_PAIRING_READER_INDEX_H

#include "engine/analysis/pairing/pairing_graph.h"

/* What two nodes may have in common, the most telling first. */
enum likeness {
    LIKE_ALL_WEIGHTS, /* its own constants, and those of the nodes after it */
    LIKE_WEIGHTS,
    LIKE_NAME,   /* of its result */
    LIKE_SEQUEL, /* the operators after it */
    LIKE_ANY,
    LIKENESS_COUNT,
};

struct reader_index {
    struct reader *readers; /* sorted by key */
    size_t count;
};

/* In `arena`. False means no memory. */
bool reader_index_init(struct reader_index *index, const struct pairing_graph *other,
                       struct arena *arena);

/* Puts in `found` up to `most` of the nodes of `graph` that read `edge`, through transparent nodes
 * or not, and are like our node. Those that are `taken`, by node id, are left out. */
int reader_index_find(struct reader_index *index, const struct graph *graph,
                      const struct edge *edge, const struct pairing_graph *ours,
                      const struct node *node, enum likeness likeness, const bool *taken,
                      const struct node **found, int most);

#endif
