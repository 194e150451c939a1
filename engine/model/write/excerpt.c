/* Messages are made from the loaded graph, so that references to a call's attributes are filled in.
 */
#include "engine/model/write/excerpt.h"

#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "engine/model/write/revision.h"

struct opsets {
    VECTOR(Onnx__OperatorSetIdProto *) list;
};

/* A failure shows in the revision, and leaves a NULL among the messages. */
struct writer {
    struct revision revision;
    struct arena *arena; /* the revision's */
    const struct model *model;
    struct opsets model_opsets, *opsets; /* the latter are those of the function at hand */
    VECTOR(Onnx__FunctionProto *) functions;
    struct table function_names; /* "domain:name", to the call whose body has that name */
};

static void *import(struct writer *writer, const void *message)
{
    return revision_import(&writer->revision, writer->model, message);
}

/* A sparse one becomes dense. `value`, unless NULL, takes its place, and is released. */
static Onnx__TensorProto *write_weight(struct writer *writer, const struct edge *edge,
                                       struct value *value)
{
    if (!value && edge->weight->proto)
        return import(writer, edge->weight->proto);
    if (!value && !revision_failed(&writer->revision))
        value = stored_load(edge->weight, NULL, writer->revision.error);
    Onnx__TensorProto *tensor = revision_tensor(&writer->revision, edge->name, value);
    value_release(value);
    return tensor;
}

static void note_opset(struct writer *writer, struct opsets *opsets, const char *domain,
                       int version)
{
    for (size_t i = 0; i < opsets->list.count; i++)
        if (strcmp(opsets->list.items[i]->domain, domain) == 0)
            return;
    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT;
    opset.domain = (char *)domain;
    opset.has_version = true;
    opset.version = version ? version : 1;
    Onnx__OperatorSetIdProto *kept = MESSAGE_KEPT(writer->arena, opset);
    writer->arena->failed |= !kept || !VECTOR_PUSH(&opsets->list, kept);
}

static char **names_of(struct writer *writer, const struct edge *const *edges, int count)
{
    char **names = ARENA_NEW(writer->arena, char *, count);
    for (int i = 0; names && i < count; i++)
        names[i] = (char *)(edges[i] ? edges[i]->name : "");
    return names;
}

static Onnx__NodeProto **write_nodes(struct writer *writer, const struct node *const *nodes,
                                     int count);

static Onnx__ValueInfoProto **declare(struct writer *writer, const struct edge *const *edges,
                                      int count)
{
    Onnx__ValueInfoProto **infos = ARENA_NEW(writer->arena, Onnx__ValueInfoProto *, count);
    for (int i = 0; infos && i < count; i++)
        infos[i] = value_info_new(writer->arena, edges[i]->name, edges[i]->declared);
    return infos;
}

static Onnx__GraphProto *write_subgraph(struct writer *writer, const struct graph *graph)
{
    Onnx__GraphProto proto = ONNX__GRAPH_PROTO__INIT;
    proto.name = (char *)(*graph->name ? graph->name : graph->attribute);
    proto.n_node = (size_t)graph->node_count;
    proto.node = write_nodes(writer, graph->schedule, graph->node_count);
    proto.n_input = (size_t)graph->input_count;
    proto.input = declare(writer, graph->inputs, graph->input_count);
    proto.n_output = (size_t)graph->output_count;
    proto.output = declare(writer, graph->outputs, graph->output_count);
    proto.initializer = ARENA_NEW(writer->arena, Onnx__TensorProto *, graph->edge_count);
    for (int i = 0; proto.initializer && i < graph->edge_count; i++)
        if (graph->edges[i]->weight)
            proto.initializer[proto.n_initializer++] = write_weight(writer, graph->edges[i], NULL);
    return MESSAGE_KEPT(writer->arena, proto);
}

/* A call's attributes and omitted inputs are built into its body. */
static bool have_same_body(const struct node *a, const struct node *b)
{
    const char *overloads[] = { a->proto->overload, b->proto->overload };
    bool same = !a->attribute_count && !b->attribute_count && a->input_count == b->input_count &&
                node_same_operator(a, b) &&
                strcmp(overloads[0] ? overloads[0] : "", overloads[1] ? overloads[1] : "") == 0;
    for (int i = 0; same && i < a->input_count; i++)
        same = !a->inputs[i] == !b->inputs[i];
    return same;
}

/* The name under which the call's body has been written: its own, or that with a number. */
static char *write_function(struct writer *writer, const struct node *call)
{
    struct arena *arena = writer->arena;
    const char *key = arena_printf(arena, "%s:%s", call->domain, call->op);
    const struct node *first = key ? table_get(&writer->function_names, key) : NULL;
    if (first && have_same_body(first, call))
        return (char *)call->op;
    if (first)
        key = arena_printf(arena, "%s_%d", key, call->id);
    if (!key || !table_put(&writer->function_names, key, call)) {
        arena->failed = true;
        return NULL;
    }
    const struct graph *body = call->subgraphs[0];
    struct opsets opsets = { 0 }, *outer = writer->opsets;
    Onnx__FunctionProto proto = ONNX__FUNCTION_PROTO__INIT;
    proto.name = (char *)key + strlen(call->domain) + 1;
    proto.domain = (char *)call->domain;
    proto.n_input = (size_t)body->input_count;
    proto.input = names_of(writer, body->inputs, body->input_count);
    proto.n_output = (size_t)body->output_count;
    proto.output = names_of(writer, body->outputs, body->output_count);
    writer->opsets = &opsets;
    proto.n_node = (size_t)body->node_count;
    proto.node = write_nodes(writer, body->schedule, body->node_count);
    writer->opsets = outer;
    proto.n_opset_import = opsets.list.count;
    proto.opset_import = arena_copy(arena, opsets.list.items, opsets.list.count, sizeof(void *));
    free(opsets.list.items);
    Onnx__FunctionProto *kept = MESSAGE_KEPT(writer->arena, proto);
    arena->failed |= !VECTOR_PUSH(&writer->functions, kept);
    return proto.name;
}

static Onnx__AttributeProto *write_attribute(struct writer *writer,
                                             const struct attribute *attribute)
{
    Onnx__AttributeProto flat = *attribute->proto;
    flat.name = (char *)attribute->name;
    flat.g = attribute->kind == ATTRIBUTE_GRAPH ? NULL : flat.g;
    Onnx__AttributeProto *proto = import(writer, &flat);
    if (proto && attribute->kind == ATTRIBUTE_GRAPH)
        proto->g = write_subgraph(writer, attribute->graph);
    return proto;
}

static Onnx__NodeProto *write_node(struct writer *writer, const struct node *node)
{
    Onnx__NodeProto proto = *node->proto;
    proto.has_left_identity = true;
    proto.left_identity = revision_identity(node->proto);
    note_opset(writer, writer->opsets, node->domain, node->opset);
    note_opset(writer, &writer->model_opsets, node->domain, node->opset);
    proto.n_input = (size_t)node->input_count;
    proto.input = names_of(writer, node->inputs, node->input_count);
    proto.n_attribute = 0;
    if (node->is_call && node->subgraph_count) {
        proto.op_type = write_function(writer, node);
        proto.overload = NULL;
        return MESSAGE_KEPT(writer->arena, proto);
    }
    proto.attribute = ARENA_NEW(writer->arena, Onnx__AttributeProto *, node->attribute_count);
    for (int i = 0; proto.attribute && i < node->attribute_count; i++)
        proto.attribute[proto.n_attribute++] = write_attribute(writer, &node->attributes[i]);
    return MESSAGE_KEPT(writer->arena, proto);
}

static Onnx__NodeProto **write_nodes(struct writer *writer, const struct node *const *nodes,
                                     int count)
{
    Onnx__NodeProto **protos = ARENA_NEW(writer->arena, Onnx__NodeProto *, count);
    for (int i = 0; !revision_failed(&writer->revision) && i < count; i++)
        protos[i] = write_node(writer, nodes[i]);
    return protos;
}

static Onnx__ValueInfoProto **write_ports(struct writer *writer, const struct port *ports,
                                          int count)
{
    Onnx__ValueInfoProto **infos = ARENA_NEW(writer->arena, Onnx__ValueInfoProto *, count);
    for (int i = 0; infos && i < count; i++)
        infos[i] = value_info_new(writer->arena, ports[i].edge->name, ports[i].fact);
    return infos;
}

static Onnx__GraphProto *write_graph(struct writer *writer, const struct excerpt *excerpt)
{
    Onnx__GraphProto proto = ONNX__GRAPH_PROTO__INIT;
    proto.name = (char *)"extracted";
    proto.n_node = (size_t)excerpt->node_count;
    proto.node = write_nodes(writer, excerpt->nodes, excerpt->node_count);
    proto.n_input = (size_t)excerpt->input_count;
    proto.input = write_ports(writer, excerpt->inputs, excerpt->input_count);
    proto.n_output = (size_t)excerpt->output_count;
    proto.output = write_ports(writer, excerpt->outputs, excerpt->output_count);
    proto.initializer = ARENA_NEW(writer->arena, Onnx__TensorProto *, excerpt->weight_count);
    for (int i = 0; !revision_failed(&writer->revision) && i < excerpt->weight_count; i++) {
        const struct edge *edge = excerpt->weights[i];
        struct value *value = NULL;
        struct error error = { 0 }; /* a fetch may set one and recover from it */
        if (!excerpt->get || excerpt->get(excerpt->context, edge, &value, &error))
            proto.initializer[proto.n_initializer++] = write_weight(writer, edge, value);
        else
            *writer->revision.error = error;
    }
    return MESSAGE_KEPT(writer->arena, proto);
}

struct model *excerpt_to_model(const struct excerpt *excerpt, struct error *error)
{
    const struct model *model = excerpt->model;
    struct writer writer = { .model = model, .opsets = &writer.model_opsets };
    if (!revision_begin_empty(&writer.revision, model, error))
        return NULL;
    writer.revision.in_memory = excerpt->in_memory;
    struct arena *arena = writer.arena = writer.revision.arena;
    Onnx__ModelProto *proto = writer.revision.proto;
    proto->graph = write_graph(&writer, excerpt);
    for (int i = 0; i < model->opset_count; i++)
        if (!*model->opsets[i].domain)
            note_opset(&writer, writer.opsets, "", model->opsets[i].version);
    proto->has_ir_version = true;
    proto->ir_version = max_i64(model->proto->ir_version, 4); /* weights need not be inputs */
    proto->producer_name = (char *)PACKAGE_NAME;
    proto->producer_version = (char *)PACKAGE_VERSION;
    proto->n_opset_import = writer.model_opsets.list.count;
    proto->opset_import =
        arena_copy(arena, writer.model_opsets.list.items, proto->n_opset_import, sizeof(void *));
    proto->n_functions = writer.functions.count;
    proto->functions =
        arena_copy(arena, writer.functions.items, proto->n_functions, sizeof(void *));
    free(writer.model_opsets.list.items);
    free(writer.functions.items);
    table_free(&writer.function_names);
    return revision_finish(&writer.revision);
}
