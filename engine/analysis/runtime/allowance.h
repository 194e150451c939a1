/* How far another runtime may honestly be from us, after some nodes that both ran from the same
 * inputs. */
#ifndef ENGINE_ANALYSIS_RUNTIME_ALLOWANCE_H
#define ENGINE_ANALYSIS_RUNTIME_ALLOWANCE_H

#include "engine/analysis/diff/history.h"
#include "engine/analysis/diff/verdict.h"

/* Set the first three. The rest is by edge id. */
struct allowances {
    struct runtime *runtime;
    struct tolerance asked; /* it holds everywhere if it was given */
    bool lenient; /* also allow for what becomes of ties that a quantisation broke the other way */
    struct history *histories;
    int *roundings; /* to codes, along the longest chain of nodes before it */
    double *grids;
};

/* The nodes are of the graph run's graph, in the order of the run. All lives in `arena`. */
bool allowances_find(struct allowances *allowances, struct graph_run *graph_run,
                     struct node_list nodes, struct arena *arena, struct error *error);

/* False where the edge cannot be judged, since it follows from random numbers. */
bool allowances_get(const struct allowances *allowances, const struct edge *edge, enum dtype dtype,
                    struct tolerance *tolerance);

/* For `struct expectation`. It is 0 unless the edge holds what was dequantised with one scale. */
double allowances_grid(const struct allowances *allowances, const struct edge *edge);

/* Whether it, or a node inside it, draws random numbers. */
bool node_draws(const struct facts *facts, const struct node *node);

/* The node after this one among `outer` and the nodes inside that, at any depth; or NULL. */
const struct node *next_within(const struct model *model, const struct node *outer,
                               const struct node *node);

#endif
