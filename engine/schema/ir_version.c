/* The oldest IR version that can hold a model. The numbers are those of onnx.proto's `Version`. */
#include "engine/schema/schema.h"

static int for_dtype(int64_t dtype)
{
    /* Element types are numbered in the order in which they came. */
    static const struct {
        int first_dtype, version;
    } arrivals[] = {
        { DTYPE_I2 + 1, 14 }, { DTYPE_U2, 13 },      { DTYPE_F8E8M0, 12 }, { DTYPE_F4E2M1, 11 },
        { DTYPE_U4, 10 },     { DTYPE_F8E4M3FN, 9 }, { DTYPE_BF16, 4 },
    };
    for (size_t i = 0; i < COUNT_OF(arrivals); i++)
        if (dtype >= arrivals[i].first_dtype)
            return arrivals[i].version;
    return 3;
}

static int64_t for_type(const struct fact *type)
{
    return !type ? 3 : max_i64(for_dtype(type->dtype), type->kind == VALUE_OPTIONAL ? 8 : 3);
}

static int64_t for_edge(const struct edge *edge)
{
    int64_t least = for_type(edge->declared);
    if (edge->weight)
        least = max_i64(least, for_dtype(edge->weight->dtype));
    /* Before version 4, every weight had to be listed as an input. */
    return max_i64(least, edge->weight && !edge->listed_as_input ? 4 : 3);
}

static int64_t for_node(const struct node *node)
{
    int64_t least = node->proto->n_metadata_props ? 10 : 3;
    for (int i = 0; i < node->attribute_count; i++) {
        const struct attribute *attribute = &node->attributes[i];
        if (attribute->kind == ATTRIBUTE_TENSOR)
            least = max_i64(least, for_dtype(attribute->tensor->dtype));
        else if (attribute->kind == ATTRIBUTE_TYPE)
            least = max_i64(least, for_type(attribute->type));
        else if (attribute->kind == ATTRIBUTE_GRAPH && attribute->proto->g->n_sparse_initializer)
            least = max_i64(least, 6);
    }
    return least;
}

static int64_t for_function(const Onnx__FunctionProto *function)
{
    if (function->n_value_info || (function->overload && *function->overload))
        return 10;
    return function->n_attribute_proto ? 9 : 8;
}

static int64_t for_opset(const struct model *model, const char *domain, int opset)
{
    int newest = schema_newest_opset(domain);
    return newest && opset > newest ? model->proto->ir_version
                                    : schema_opset_ir_version(domain, opset);
}

int64_t schema_least_ir_version(const struct model *model)
{
    int64_t least = model->proto->graph->n_sparse_initializer ? 6 : 3;
    for (int i = 0; i < model->opset_count; i++)
        least = max_i64(least, for_opset(model, model->opsets[i].domain, model->opsets[i].version));
    for (size_t i = 0; i < model->proto->n_functions; i++)
        least = max_i64(least, for_function(model->proto->functions[i]));
    for (size_t i = 0; i < model->edges.count; i++)
        least = max_i64(least, for_edge(model->edges.items[i]));
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        least =
            max_i64(least, max_i64(for_node(node), for_opset(model, node->domain, node->opset)));
    }
    return least;
}
