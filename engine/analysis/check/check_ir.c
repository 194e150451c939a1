/* The rules of ONNX's IR that concern no operator. What onnx.checker and ONNX Runtime both refuse
 * is an error, and what the second lets pass is `nonstandard`. */
#include <inttypes.h>
#include <string.h>

#include "engine/analysis/check/check.h"
#include "engine/schema/schema.h"

/* Every runtime in common use reads this version, so there is nothing to gain below it. */
enum { WIDELY_READ_IR_VERSION = 10 };

static bool is_empty(const char *name)
{
    return !name || !*name;
}

static void check_version(const struct model *model, struct findings *findings)
{
    const Onnx__ModelProto *proto = model->proto;
    int64_t version = proto->ir_version, least = schema_least_ir_version(model);
    if (version <= 0)
        findings_add(findings, FINDING_INVALID_GRAPH, NULL, NULL,
                     "the model has no IR version; it needs %" PRId64, least);
    else if (version > max_i64(least, schema_newest_ir_version()))
        findings_add(findings, FINDING_INVALID_GRAPH, NULL, NULL,
                     "the IR version is %" PRId64 ", and the newest known is %d; the model needs "
                     "only %" PRId64,
                     version, schema_newest_ir_version(), least);
    else if (version > max_i64(least, WIDELY_READ_IR_VERSION))
        findings_add(findings, FINDING_IR_VERSION, NULL, NULL,
                     "the IR version is %" PRId64 ", and the model needs only %" PRId64
                     ". A runtime that is older than the IR version will not load it",
                     version, least);
    else if (version < 3 && proto->n_opset_import)
        findings_add(findings, FINDING_NONSTANDARD, NULL, NULL,
                     "the IR version is %" PRId64 ", and opsets came with 3", version);
    /* A node says so itself. */
    if (!proto->n_opset_import && !model->nodes.count)
        findings_add(findings, FINDING_OPSET_MISMATCH, NULL, NULL, "the model imports no opset");
}

/* A name that `seen` holds already, or else NULL. It holds this one afterwards. */
static const char *repeated(struct table *seen, const char *name, struct findings *findings)
{
    name = name ? name : "";
    if (table_get(seen, name))
        return name;
    findings->arena->failed |= !table_put(seen, name, name);
    return NULL;
}

static void check_metadata(const Onnx__ModelProto *proto, struct findings *findings)
{
    struct table seen = { 0 };
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const char *key = repeated(&seen, proto->metadata_props[i]->key, findings);
        if (key)
            findings_add(findings, FINDING_NONSTANDARD, NULL, NULL,
                         "the model's metadata has the key \"%s\" twice", key);
    }
    table_free(&seen);
}

static bool is_whole(const Onnx__TypeProto *type)
{
    if (!type)
        return false;
    if (type->tensor_type)
        return dtype_from_onnx(type->tensor_type->elem_type);
    if (type->sparse_tensor_type)
        return dtype_from_onnx(type->sparse_tensor_type->elem_type);
    if (type->map_type)
        return dtype_from_onnx(type->map_type->key_type) && is_whole(type->map_type->value_type);
    return is_whole(type->sequence_type   ? type->sequence_type->elem_type
                    : type->optional_type ? type->optional_type->elem_type
                                          : NULL);
}

/* An output may leave its type to be inferred, but must not state half of one. */
static void check_ports(const struct graph *graph, Onnx__ValueInfoProto *const *ports, size_t count,
                        bool are_inputs, struct findings *findings)
{
    for (size_t i = 0; i < count; i++) {
        const Onnx__TypeProto *type = ports[i]->type;
        const struct edge *edge = graph_find(graph, ports[i]->name ? ports[i]->name : "");
        bool is_stated = type && (type->tensor_type || type->sparse_tensor_type ||
                                  type->sequence_type || type->optional_type || type->map_type);
        if (edge && !is_whole(type) && (is_stated || (are_inputs && !edge->weight)))
            findings_add(findings, FINDING_INVALID_GRAPH, NULL, edge,
                         "the %s \"%s\" is declared with no valid element type",
                         are_inputs ? "input" : "output", edge->name);
    }
}

static const Onnx__GraphProto *proto_of(const struct model *model, const struct graph *graph)
{
    if (!graph->owner)
        return model->proto->graph;
    for (int i = 0; i < graph->owner->attribute_count; i++) {
        const struct attribute *attribute = &graph->owner->attributes[i];
        if (attribute->kind == ATTRIBUTE_GRAPH && attribute->graph == graph)
            return attribute->proto->g;
    }
    return NULL;
}

/* Before IR version 4 a weight is a default for an input. */
static void check_weights_listed(const struct graph *graph, const Onnx__GraphProto *proto,
                                 struct findings *findings)
{
    struct table inputs = { 0 }, seen = { 0 };
    for (size_t i = 0; i < proto->n_input; i++)
        repeated(&inputs, proto->input[i]->name, findings);
    for (int i = 0; i < graph->edge_count; i++)
        if (graph->edges[i]->weight && !table_get(&inputs, graph->edges[i]->name))
            findings_add_once(findings, &seen, "",
                              graph->owner ? FINDING_INVALID_GRAPH : FINDING_NONSTANDARD,
                              graph->owner, graph->edges[i],
                              "the weight \"%s\" is not listed as an input, as IR versions before "
                              "4 require",
                              graph->edges[i]->name);
    table_free(&inputs);
    table_free(&seen);
}

static void check_graph(const struct model *model, const struct graph *graph,
                        struct findings *findings)
{
    const Onnx__GraphProto *proto = proto_of(model, graph);
    if (!proto)
        return;
    if (!*graph->name)
        findings_add(findings, graph->owner ? FINDING_INVALID_GRAPH : FINDING_NONSTANDARD,
                     graph->owner, NULL, "%s has no name, which ONNX requires",
                     graph->owner ? graph->attribute : "the graph");
    if (model->proto->ir_version > 0 && model->proto->ir_version < 4)
        check_weights_listed(graph, proto, findings);
    for (int i = 0; i < graph->edge_count; i++) {
        const struct edge *edge = graph->edges[i];
        if (!*edge->name && edge->kind != EDGE_UNDEFINED)
            findings_add(findings, graph->owner ? FINDING_INVALID_GRAPH : FINDING_NONSTANDARD,
                         graph->owner, edge, "%s has no name",
                         edge->weight ? "a weight" : "an input");
    }
    for (int i = 0; i < graph->output_count; i++) {
        const struct edge *edge = graph->outputs[i];
        if (edge->graph != graph)
            findings_add(findings, FINDING_INVALID_GRAPH, graph->owner, edge,
                         "output %d of %s is \"%s\", a tensor of the outer graph. A subgraph must "
                         "make its own outputs, if only with an Identity",
                         i, graph->attribute, edge->name);
    }
    if (!graph->owner) {
        check_ports(graph, proto->input, proto->n_input, true, findings);
        check_ports(graph, proto->output, proto->n_output, false, findings);
    }
}

/* Whether it holds a value in a field other than the one that its type names. */
static bool has_stray_value(const Onnx__AttributeProto *proto)
{
#define STRAY(holds, name) ((holds) && proto->type != ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name)
    return STRAY(proto->has_f, FLOAT) || STRAY(proto->has_i, INT) || STRAY(proto->has_s, STRING) ||
           STRAY(proto->t, TENSOR) || STRAY(proto->g, GRAPH) || STRAY(proto->tp, TYPE_PROTO) ||
           STRAY(proto->sparse_tensor, SPARSE_TENSOR) || STRAY(proto->n_floats, FLOATS) ||
           STRAY(proto->n_ints, INTS) || STRAY(proto->n_strings, STRINGS) ||
           STRAY(proto->n_tensors, TENSORS) || STRAY(proto->n_graphs, GRAPHS);
#undef STRAY
}

static void check_attribute_fields(const struct model *model, const struct node *node,
                                   struct findings *findings)
{
    struct table seen = { 0 };
    for (int i = 0; i < node->attribute_count; i++) {
        const struct attribute *attribute = &node->attributes[i];
        const char *fault = NULL;
        if (node->attribute_count > 1 && repeated(&seen, attribute->name, findings))
            fault = "is there twice";
        else if (!*attribute->name)
            fault = "has no name";
        else if (!attribute->proto->type)
            fault = model->proto->ir_version > 1 ? "does not state its type" : NULL;
        else if (has_stray_value(attribute->proto))
            fault = "holds a value of another type than it states";
        if (fault)
            findings_add(findings, FINDING_BAD_ATTRIBUTE, node, NULL, "the attribute %s %s",
                         *attribute->name ? attribute->name : label_printf("at %d", i).text, fault);
    }
    table_free(&seen);
}

static const char *first_repeat(char *const *names, size_t count, struct findings *findings)
{
    struct table seen = { 0 };
    const char *name = NULL;
    for (size_t i = 0; i < count && !name; i++)
        name = repeated(&seen, names[i], findings);
    table_free(&seen);
    return name;
}

static bool function_imports(const Onnx__FunctionProto *function, const char *domain)
{
    const char *wanted = domain_name(domain ? domain : "");
    for (size_t i = 0; i < function->n_opset_import; i++) {
        const char *imported = function->opset_import[i]->domain;
        if (strcmp(domain_name(imported ? imported : ""), wanted) == 0)
            return true;
    }
    return false;
}

static void check_function(const Onnx__FunctionProto *function, struct table *seen,
                           struct findings *findings)
{
    const char *name = function->name ? function->name : "";
    const char *key =
        arena_printf(findings->arena, "%s:%s:%s", function->domain ? function->domain : "", name,
                     is_empty(function->overload) ? "" : function->overload);
    if (key && repeated(seen, key, findings))
        findings_add(findings, FINDING_INVALID_GRAPH, NULL, NULL,
                     "the function %s is defined twice", name);
    const char *output = first_repeat(function->output, function->n_output, findings);
    if (output)
        findings_add(findings, FINDING_INVALID_GRAPH, NULL, NULL,
                     "the function %s lists its output \"%s\" twice", name, output);
    const char *attribute = first_repeat(function->attribute, function->n_attribute, findings);
    if (attribute)
        findings_add(findings, FINDING_NONSTANDARD, NULL, NULL,
                     "the function %s lists its attribute %s twice", name, attribute);
    for (size_t i = 0; i < function->n_node; i++) {
        const char *domain = function->node[i]->domain;
        if (!function_imports(function, domain)) {
            findings_add(findings, FINDING_OPSET_MISMATCH, NULL, NULL,
                         "the function %s imports no opset for %s, and needs its own import", name,
                         domain_name(domain ? domain : ""));
            return;
        }
    }
}

void check_ir(const struct model *model, struct findings *findings)
{
    check_version(model, findings);
    check_metadata(model->proto, findings);
    for (size_t i = 0; i < model->graphs.count; i++)
        check_graph(model, model->graphs.items[i], findings);
    for (size_t i = 0; i < model->nodes.count; i++)
        check_attribute_fields(model, model->nodes.items[i], findings);
    struct table functions = { 0 };
    for (size_t i = 0; i < model->proto->n_functions; i++)
        check_function(model->proto->functions[i], &functions, findings);
    table_free(&functions);
}
