/* The graph that ONNX Runtime really runs, and which of our nodes became each of its kernels. */
#ifndef ENGINE_ANALYSIS_RUNTIME_OPTIMIZED_GRAPH_H
#define ENGINE_ANALYSIS_RUNTIME_OPTIMIZED_GRAPH_H

#include "engine/ops/program.h"
#include "engine/runtimes/backend.h"

/* Its nodes are called kernels here. A profile's events have their names. */
struct optimized_graph {
    struct model *model; /* its weights are not to be read */

    /* By our node id: the kernel that does its work. NULL where it was folded or dropped. The nodes
     * inside a function have that of the call, and those in a subgraph their own. */
    const struct node **kernel_of;

    /* By kernel id: the kernel whose work it only prepares or finishes, as a change of layout does;
     * NULL where it has nodes of ours, or no neighbour has. */
    const struct node **serves;

    struct arena arena;
};

/* The session must have been opened with the further argument "saves": "graph" or "model". The
 * program is of the model that it was given, or of one with the same names. `optimized_graph_free`
 * is to be called whatever the result. */
bool optimized_graph_read(struct optimized_graph *optimized, const struct backend_session *session,
                          const struct program *program, struct error *error);

/* The same for a file that ONNX Runtime has saved. It takes the model over. */
bool optimized_graph_map(struct optimized_graph *optimized, struct model *saved,
                         const struct program *program, struct error *error);

void optimized_graph_free(struct optimized_graph *optimized);

/* The node that a kernel is named after, or NULL. New names add to an old one: NODE_token_3,
 * NODE/MatMulAddFusion, TENSOR_nchwc, TENSOR_bn_nchwc. `by_name` holds the graph's nodes. */
const struct node *kernel_namesake(const char *start, const struct graph *graph,
                                   const struct table *by_name, struct arena *arena);

/* Whether a kernel still makes this result of our model's own graph, under its name. */
bool optimized_graph_keeps(const struct optimized_graph *optimized, const struct edge *edge);

/* Whether this node of our model's own graph runs as it is, on the same tensors. */
bool optimized_graph_leaves_alone(const struct optimized_graph *optimized, const struct node *node);

#endif
