#include "engine/model/weights.h"

#include <string.h>

const struct stored_tensor *edge_weight(const struct edge *edge)
{
    const struct node *node = edge->producer;
    if (!node)
        return edge->weight;
    if (node->attribute_count != 1 || node->attributes[0].kind != ATTRIBUTE_TENSOR ||
        *node->domain || strcmp(node->op, "Constant") != 0)
        return NULL;
    const struct stored_tensor *held = node->attributes[0].tensor;
    bool is_setting =
        !held->shape.rank || (dtype_in(held->dtype, TYPES_INDEX | TYPE(BOOL) | TYPE(STRING)) &&
                              stored_count(held) <= MAX_RANK);
    return is_setting ? NULL : held;
}

static int64_t sum_over_weights(const struct model *model,
                                int64_t (*amount)(const struct stored_tensor *))
{
    int64_t sum = 0;
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct stored_tensor *weight = edge_weight(model->edges.items[i]);
        if (weight && !checked_add(sum, amount(weight), &sum))
            return INT64_MAX;
    }
    return sum;
}

int64_t model_parameters(const struct model *model)
{
    return sum_over_weights(model, stored_count);
}

int64_t model_weight_bytes(const struct model *model)
{
    return sum_over_weights(model, stored_bytes);
}
