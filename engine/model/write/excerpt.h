/* Makes some nodes of a model into a model of their own. */
#ifndef ENGINE_MODEL_WRITE_EXCERPT_H
#define ENGINE_MODEL_WRITE_EXCERPT_H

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

    /* Sets `*value` to a reference to the value of one of `weights`, or leaves it NULL for a weight
     * that is to stay as it is stored. Without this function, all stay so. */
    bool (*get)(void *context, const struct edge *edge, struct value **value, struct error *error);
    void *context;
    bool in_memory; /* see `struct revision` */
};

/* Subgraphs and functions come along, and weights are shared by location. NULL on failure. */
struct model *excerpt_to_model(const struct excerpt *excerpt, struct error *error);

#endif
