/* Messages are made from the loaded graph and not copied from the file, so references to a call's
 * attributes are filled in, and payloads that were left on disk are there. */
#include "engine/model/write/write.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"

enum { MOST_INLINE = 16 << 20, LEAST_EXTERNAL = 1024, DATA_ALIGNMENT = 64 };

struct opsets {
    VECTOR(Onnx__OperatorSetIdProto *) list;
};

/* A failure shows in `failed` or in the arena, and leaves a NULL among the messages. */
struct writer {
    struct arena arena;
    struct pool *pool;
    struct error *error;
    bool failed;

    const char *data_path;
    struct output data; /* its stream is NULL until it is needed */
    int64_t inline_bytes, data_bytes;

    struct opsets model_opsets, *opsets; /* the latter are those of the function at hand */
    VECTOR(Onnx__FunctionProto *) functions;
    struct table function_names; /* "domain:name", to the call whose body has that name */
};

#define KEPT(writer, message) arena_copy(&(writer)->arena, &(message), 1, sizeof(message))

static bool is_going(const struct writer *writer)
{
    return !writer->failed && !writer->arena.failed;
}

static Onnx__StringStringEntryProto *entry_of(struct writer *writer, const char *key,
                                              const char *value)
{
    Onnx__StringStringEntryProto entry = ONNX__STRING_STRING_ENTRY_PROTO__INIT;
    entry.key = (char *)key;
    entry.value = (char *)value;
    return KEPT(writer, entry);
}

static void move_outside(struct writer *writer, Onnx__TensorProto *tensor)
{
    static const char padding[DATA_ALIGNMENT];
    struct arena *arena = &writer->arena;
    if (!writer->data.stream && !output_open(&writer->data, writer->data_path, writer->error)) {
        writer->failed = true;
        return;
    }
    size_t length = tensor->raw_data.len, gap = (0 - length) % DATA_ALIGNMENT;
    Onnx__StringStringEntryProto *entries[] = {
        entry_of(writer, "location", path_base(writer->data_path)),
        entry_of(writer, "offset", arena_printf(arena, "%" PRId64, writer->data_bytes)),
        entry_of(writer, "length", arena_printf(arena, "%zu", length)),
    };
    fwrite(tensor->raw_data.data, 1, length, writer->data.stream);
    fwrite(padding, 1, gap, writer->data.stream);
    writer->data_bytes += (int64_t)(length + gap);
    tensor->has_raw_data = false;
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    tensor->n_external_data = COUNT_OF(entries);
    tensor->external_data = KEPT(writer, entries);
    tensor->dims = arena_copy(arena, tensor->dims, tensor->n_dims, sizeof *tensor->dims);
}

/* Takes the reference over. It is NULL where the value could not be had. */
static Onnx__TensorProto *write_tensor(struct writer *writer, const char *name, struct value *value)
{
    Onnx__TensorProto *tensor = value ? tensor_to_proto(&writer->arena, name, value) : NULL;
    int64_t length = tensor ? (int64_t)tensor->raw_data.len : 0;
    writer->failed |= !value;
    if (length >= LEAST_EXTERNAL && writer->inline_bytes + length > MOST_INLINE) {
        move_outside(writer, tensor);
        value_release(value);
        return tensor;
    }
    writer->inline_bytes += length;
    return value_lend(&writer->arena, value, writer->error) ? tensor : NULL;
}

static Onnx__TensorProto *write_stored(struct writer *writer, const char *name,
                                       const struct stored_tensor *stored)
{
    return is_going(writer)
               ? write_tensor(writer, name, stored_load(stored, writer->pool, writer->error))
               : NULL;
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
    Onnx__OperatorSetIdProto *kept = KEPT(writer, opset);
    writer->arena.failed |= !kept || !VECTOR_PUSH(&opsets->list, kept);
}

static char **names_of(struct writer *writer, const struct edge *const *edges, int count)
{
    char **names = ARENA_NEW(&writer->arena, char *, count);
    for (int i = 0; names && i < count; i++)
        names[i] = (char *)(edges[i] ? edges[i]->name : "");
    return names;
}

static Onnx__NodeProto **write_nodes(struct writer *writer, const struct node *const *nodes,
                                     int count);

static Onnx__ValueInfoProto **declare(struct writer *writer, const struct edge *const *edges,
                                      int count)
{
    Onnx__ValueInfoProto **infos = ARENA_NEW(&writer->arena, Onnx__ValueInfoProto *, count);
    for (int i = 0; infos && i < count; i++)
        infos[i] = value_info_new(&writer->arena, edges[i]->name, edges[i]->declared);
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
    proto.initializer = ARENA_NEW(&writer->arena, Onnx__TensorProto *, graph->edge_count);
    for (int i = 0; proto.initializer && i < graph->edge_count; i++)
        if (graph->edges[i]->weight)
            proto.initializer[proto.n_initializer++] =
                write_stored(writer, graph->edges[i]->name, graph->edges[i]->weight);
    return KEPT(writer, proto);
}

/* A call's attributes and omitted inputs are built into its body. */
static bool have_same_body(const struct node *a, const struct node *b)
{
    const char *overloads[] = { a->proto->overload, b->proto->overload };
    bool same = !a->attribute_count && !b->attribute_count && a->input_count == b->input_count &&
                strcmp(a->op, b->op) == 0 &&
                strcmp(overloads[0] ? overloads[0] : "", overloads[1] ? overloads[1] : "") == 0;
    for (int i = 0; same && i < a->input_count; i++)
        same = !a->inputs[i] == !b->inputs[i];
    return same;
}

/* The name under which the call's body has been written: its own, or that with a number. */
static char *write_function(struct writer *writer, const struct node *call)
{
    struct arena *arena = &writer->arena;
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
    Onnx__FunctionProto *kept = KEPT(writer, proto);
    arena->failed |= !VECTOR_PUSH(&writer->functions, kept);
    return proto.name;
}

static Onnx__AttributeProto *write_attribute(struct writer *writer,
                                             const struct attribute *attribute)
{
    Onnx__AttributeProto proto = *attribute->proto;
    proto.name = (char *)attribute->name;
    if (attribute->kind == ATTRIBUTE_GRAPH) {
        proto.g = write_subgraph(writer, attribute->graph);
    } else if (attribute->kind == ATTRIBUTE_TENSOR && proto.t) {
        proto.t = write_stored(writer, proto.t->name, attribute->tensor);
    } else if (attribute->kind == ATTRIBUTE_TENSOR && attribute->tensor->sparse_values &&
               attribute->tensor->sparse_indices) {
        Onnx__SparseTensorProto sparse = *proto.sparse_tensor;
        sparse.values = write_stored(writer, sparse.values->name, attribute->tensor->sparse_values);
        sparse.indices = write_stored(writer, NULL, attribute->tensor->sparse_indices);
        proto.sparse_tensor = KEPT(writer, sparse);
    } else if ((proto.n_tensors || proto.n_graphs) && is_going(writer)) {
        error_set(writer->error, ERROR_USAGE,
                  "the attribute \"%s\" is a list of tensors or graphs, which cannot be written",
                  attribute->name);
        writer->failed = true;
    }
    return KEPT(writer, proto);
}

static Onnx__NodeProto *write_node(struct writer *writer, const struct node *node)
{
    Onnx__NodeProto proto = *node->proto;
    note_opset(writer, writer->opsets, node->domain, node->opset);
    note_opset(writer, &writer->model_opsets, node->domain, node->opset);
    proto.n_input = (size_t)node->input_count;
    proto.input = names_of(writer, node->inputs, node->input_count);
    proto.n_attribute = 0;
    if (node->is_call && node->subgraph_count) {
        proto.op_type = write_function(writer, node);
        proto.overload = NULL;
        return KEPT(writer, proto);
    }
    proto.attribute = ARENA_NEW(&writer->arena, Onnx__AttributeProto *, node->attribute_count);
    for (int i = 0; proto.attribute && i < node->attribute_count; i++)
        proto.attribute[proto.n_attribute++] = write_attribute(writer, &node->attributes[i]);
    return KEPT(writer, proto);
}

static Onnx__NodeProto **write_nodes(struct writer *writer, const struct node *const *nodes,
                                     int count)
{
    Onnx__NodeProto **protos = ARENA_NEW(&writer->arena, Onnx__NodeProto *, count);
    for (int i = 0; is_going(writer) && i < count; i++)
        protos[i] = write_node(writer, nodes[i]);
    return protos;
}

static Onnx__ValueInfoProto **write_ports(struct writer *writer, const struct port *ports,
                                          int count)
{
    Onnx__ValueInfoProto **infos = ARENA_NEW(&writer->arena, Onnx__ValueInfoProto *, count);
    for (int i = 0; infos && i < count; i++)
        infos[i] = value_info_new(&writer->arena, ports[i].edge->name, ports[i].fact);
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
    proto.initializer = ARENA_NEW(&writer->arena, Onnx__TensorProto *, excerpt->weight_count);
    for (int i = 0; is_going(writer) && i < excerpt->weight_count; i++)
        proto.initializer[proto.n_initializer++] =
            write_tensor(writer, excerpt->weights[i]->name,
                         excerpt->get(excerpt->context, excerpt->weights[i], writer->error));
    return KEPT(writer, proto);
}

bool model_write(const struct excerpt *excerpt, const char *path, struct pool *pool, bool *has_data,
                 struct error *error)
{
    const struct model *model = excerpt->model;
    struct writer writer = { .pool = pool, .error = error, .opsets = &writer.model_opsets };
    writer.data_path = arena_printf(&writer.arena, "%s.data", path);
    Onnx__ModelProto proto = ONNX__MODEL_PROTO__INIT;
    proto.graph = write_graph(&writer, excerpt);
    for (int i = 0; i < model->opset_count; i++)
        if (!*model->opsets[i].domain)
            note_opset(&writer, writer.opsets, "", model->opsets[i].version);
    proto.has_ir_version = true;
    proto.ir_version = max_i64(model->proto->ir_version, 4); /* weights need not be inputs */
    proto.producer_name = (char *)PACKAGE_NAME;
    proto.producer_version = (char *)PACKAGE_VERSION;
    proto.n_opset_import = writer.model_opsets.list.count;
    proto.opset_import = writer.model_opsets.list.items;
    proto.n_functions = writer.functions.count;
    proto.functions = writer.functions.items;

    struct output output;
    bool ok = !writer.failed && (!writer.arena.failed || error_no_memory(error));
    *has_data = writer.data.stream != NULL;
    if (*has_data)
        ok = output_close(&writer.data, ok, error);
    if (ok && (ok = output_open(&output, path, error))) {
        wire_write(&proto, output.stream);
        ok = output_close(&output, true, error);
    }
    free(writer.model_opsets.list.items);
    free(writer.functions.items);
    table_free(&writer.function_names);
    arena_free(&writer.arena);
    return ok;
}
