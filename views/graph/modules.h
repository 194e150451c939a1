/* The module that each node of a graph belongs to, and an order that keeps modules together. */
#ifndef VIEWS_GRAPH_MODULES_H
#define VIEWS_GRAPH_MODULES_H

#include "engine/infer/facts.h"

struct module {
    const char *path; /* as in layer1.0; "" for the root */
    const struct module *parent;
    int depth;
    int part; /* for `modules_arrange`, while that runs */
};

struct modules {
    const struct facts *facts;
    struct module root;
    struct table by_path;
    const struct module **of_node; /* by id */
    int *places;                   /* by node id, for `modules_arrange` */
    struct arena *arena;
};

/* Paths go into `arena`. False means no memory. */
bool modules_init(struct modules *modules, const struct facts *facts, struct arena *arena);
void modules_free(struct modules *modules);

/* Gives each of these nodes of one graph its module. They are in the order of the run. */
bool modules_assign(struct modules *modules, const struct node *const *nodes, int count);

/* The innermost module that holds all these nodes, of which there is at least one. */
const struct module *modules_around(const struct modules *modules, const struct node *const *nodes,
                                    int count);

/* The module directly inside `outer` that holds the node; NULL for a node of `outer` itself. */
const struct module *modules_inside(const struct modules *modules, const struct module *outer,
                                    const struct node *node);

/* Reorders nodes inside `outer` that are in the order of the run, so that those of each module
 * directly inside it stand together, in that order, and every node follows those that it reads.
 * Only modules that read each other's results are split. False means no memory. */
bool modules_arrange(struct modules *modules, const struct module *outer, const struct node **nodes,
                     int count);

/* The node that makes one of the node's needs in the same graph and runs before it, or NULL. */
static inline const struct node *node_source(const struct node *node, int need)
{
    const struct node *source = node->needs[need]->producer;
    return source && source->graph == node->graph && source->schedule_index < node->schedule_index
               ? source
               : NULL;
}

/* For qsort, on pointers to nodes of one graph. */
int node_by_schedule(const void *a, const void *b);

#endif
