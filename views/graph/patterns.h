/* Well-known layers that exporters spell out as several nodes, such as a layer norm. */
#ifndef VIEWS_GRAPH_PATTERNS_H
#define VIEWS_GRAPH_PATTERNS_H

#include "engine/infer/facts.h"

/* A pattern, or one node that is in none. */
struct layer {
    const char *name; /* of the pattern, or the node's operator */
    int first, count; /* its nodes in the list */
};

/* Finds the patterns among nodes of one graph, which are in the order of the run, and reorders them
 * so that each pattern's stand together, where its last did. Gives the layers in `arena`, or NULL.
 */
struct layer *patterns_find(const struct facts *facts, const struct node **nodes, int count,
                            struct arena *arena, int *layer_count);

#endif
