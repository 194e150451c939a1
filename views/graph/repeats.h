/* Blocks of layers that follow each other several times, in a graph that names no modules. */
#ifndef VIEWS_GRAPH_REPEATS_H
#define VIEWS_GRAPH_REPEATS_H

#include "views/graph/patterns.h"

struct repeat {
    int period; /* layers in a block */
    int times;  /* 0 where no repeat starts */
};

/* The repeat that starts at each layer, in `arena`; NULL means no memory. None overlap. */
const struct repeat *repeats_find(const struct facts *facts, const struct node *const *nodes,
                                  const struct layer *layers, int count, struct arena *arena);

#endif
