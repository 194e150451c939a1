/* Writes some nodes of a model as a model of their own. */
#ifndef ENGINE_MODEL_WRITE_WRITE_H
#define ENGINE_MODEL_WRITE_WRITE_H

#include "engine/model/model.h"

struct port {
    const struct edge *edge;
    const struct fact *fact;
};

struct excerpt {
    const struct model *model;
    int node_count, input_count, output_count, weight_count;
    const struct node *const *nodes; /* of one graph, in the order in which they run */
    const struct port *inputs, *outputs;
    const struct edge *const *weights;

    /* A reference to the value of one of `weights`. */
    struct value *(*get)(void *context, const struct edge *edge, struct error *error);
    void *context;
};

/* Subgraphs and functions come along. Once the weights are too many to hold at a time, they go to
 * `path` + ".data", and `*has_data` is set. */
bool model_write(const struct excerpt *excerpt, const char *path, struct pool *pool, bool *has_data,
                 struct error *error);

/* For write.c, from write_type.c: a name, and its type where `fact` has one. NULL means no memory.
 */
Onnx__ValueInfoProto *value_info_new(struct arena *arena, const char *name,
                                     const struct fact *fact);

#endif
