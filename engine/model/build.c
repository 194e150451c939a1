/* Builds the graphs of a model, resolving names to edges and calls to bodies. */
#include "engine/model/build.h"

#include <stdlib.h>
#include <string.h>

/* The model or the function call that a graph stands in. */
struct context {
    struct model *model;
    const struct table *functions; /* by "domain:name:overload" */
    struct error *error;
    int opset_count;
    const struct opset *opsets;

    const struct context *caller; /* these three are NULL for the model */
    const Onnx__FunctionProto *function;
    const struct node *call;
};

static const char *plain_domain(const char *domain)
{
    return domain && strcmp(domain, "ai.onnx") != 0 ? domain : "";
}

static bool read_opsets(struct context *context, Onnx__OperatorSetIdProto *const *protos,
                        size_t count)
{
    struct opset *opsets = ARENA_NEW(&context->model->arena, struct opset, count + 1);
    if (!opsets)
        return false;
    for (size_t i = 0; i < count; i++)
        opsets[i] = (struct opset){ plain_domain(protos[i]->domain),
                                    (int)clamp_i64(protos[i]->version, 0, INT32_MAX) };
    /* IR versions 1 and 2 import nothing, and mean opset 1. */
    if (!count && !context->caller && context->model->proto->ir_version < 3)
        opsets[count++] = (struct opset){ "", 1 };
    context->opsets = opsets;
    context->opset_count = (int)count;
    return true;
}

static int opset_of(const struct context *context, const char *domain)
{
    int version = 0;
    for (; context && !version; context = context->caller)
        for (int i = 0; i < context->opset_count; i++)
            if (strcmp(context->opsets[i].domain, domain) == 0)
                version = (int)max_i64(version, context->opsets[i].version);
    return version;
}

const char *function_key(struct arena *arena, const char *domain, const char *name,
                         const char *overload)
{
    return arena_printf(arena, "%s:%s:%s", plain_domain(domain), or_empty(name),
                        or_empty(overload));
}

static struct edge *define(struct model *model, struct graph *graph, const char *name,
                           enum edge_kind kind)
{
    struct edge *edge = ARENA_NEW(&model->arena, struct edge, 1);
    if (!edge)
        return NULL;
    *edge = (struct edge){ .name = or_empty(name), .kind = kind, .id = (int)model->edges.count };
    edge->graph = graph;
    edge->slot = graph->edge_count++;
    edge->redefines = table_get(&graph->by_name, edge->name);
    return VECTOR_PUSH(&model->edges, edge) && table_put(&graph->by_name, edge->name, edge) ? edge
                                                                                            : NULL;
}

/* The last definition before `reader` in the innermost graph that has one. Failing that, the first
 * after it, which makes the graph unsorted. A NULL reader stands at the end of the graph. */
static const struct edge *resolve(struct model *model, struct graph *graph,
                                  const struct node *reader, const char *name)
{
    const struct edge *later = NULL;
    for (const struct graph *scope = graph;; reader = scope->owner, scope = scope->outer) {
        const struct edge *edge = table_get(&scope->by_name, name);
        for (; edge && reader && edge->producer && edge->producer->index >= reader->index;
             edge = edge->redefines)
            later = !later || later->graph == scope ? edge : later;
        if (edge)
            return edge;
        if (!scope->outer)
            return later ? later : define(model, graph, name, EDGE_UNDEFINED);
    }
}

static struct graph *graph_new(struct context *context, const struct node *owner,
                               const char *attribute, const char *name)
{
    struct model *model = context->model;
    struct graph *graph = ARENA_NEW(&model->arena, struct graph, 1);
    if (!graph || !VECTOR_PUSH(&model->graphs, graph))
        return NULL;
    *graph = (struct graph){
        .name = or_empty(name),
        .id = (int)model->graphs.count - 1,
        .depth = owner ? owner->graph->depth + 1 : 0,
        .owner = owner,
        .attribute = attribute,
        .outer = owner && attribute ? owner->graph : NULL,
    };
    if (graph->depth <= MAX_NESTING)
        return graph;
    error_set(context->error, ERROR_FILE, "subgraphs and functions are nested over %d deep",
              MAX_NESTING);
    return NULL;
}

static const struct graph *build_graph(struct context *context, const Onnx__GraphProto *proto,
                                       const struct node *owner, const char *attribute);
static bool build_call(struct context *context, struct node *node,
                       const Onnx__FunctionProto *function);

/* An attribute inside a function may refer to one of the call's, or to the function's default. */
static const Onnx__AttributeProto *follow_reference(const struct context *context,
                                                    const Onnx__AttributeProto *proto)
{
    const char *name = or_empty(proto->ref_attr_name);
    if (!*name || !context->function)
        return proto;
    const struct attribute *given = node_attribute(context->call, name);
    for (size_t i = 0; !given && i < context->function->n_attribute_proto; i++)
        if (strcmp(or_empty(context->function->attribute_proto[i]->name), name) == 0)
            return context->function->attribute_proto[i];
    return given ? given->proto : NULL;
}

static bool build_attributes(struct context *context, struct node *node)
{
    struct arena *arena = &context->model->arena;
    struct attribute *attributes = ARENA_NEW(arena, struct attribute, node->proto->n_attribute);
    node->attributes = attributes;
    node->subgraphs =
        ARENA_NEW(arena, const struct graph *, node->proto->n_attribute + node->is_call);
    if (!attributes || !node->subgraphs)
        return false;
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        const Onnx__AttributeProto *proto = follow_reference(context, node->proto->attribute[i]);
        if (!proto)
            continue;
        struct attribute *attribute = &attributes[node->attribute_count++];
        if (!build_attribute(context->model, proto, attribute))
            return false;
        attribute->name = or_empty(node->proto->attribute[i]->name);
        if (attribute->kind == ATTRIBUTE_GRAPH && node->is_call) {
            attribute->kind = ATTRIBUTE_OTHER; /* it is built where the body refers to it */
        } else if (attribute->kind == ATTRIBUTE_GRAPH) {
            if (!(attribute->graph = build_graph(context, proto->g, node, attribute->name)))
                return false;
            node->subgraphs[node->subgraph_count++] = attribute->graph;
        }
    }
    return true;
}

/* A function's input that the call leaves out is left out for the nodes that read it. */
static bool is_left_out(const struct context *context, const struct edge *edge)
{
    const struct node *call = context->call;
    return call && edge->kind == EDGE_INPUT && edge->graph->owner == call &&
           (edge->index >= call->input_count || !call->inputs[edge->index]);
}

static bool build_node(struct context *context, struct graph *graph, struct node *node)
{
    struct model *model = context->model;
    const Onnx__NodeProto *proto = node->proto;
    if (model->nodes.count >= MAX_NODES) /* a graph that is passed to a call was counted once */
        return build_refuse_extent(context->error, MAX_NODES, "nodes");
    node->id = (int)model->nodes.count;
    node->inputs = ARENA_NEW(&model->arena, const struct edge *, proto->n_input);
    if (!node->inputs || !VECTOR_PUSH(&model->nodes, node))
        return false;
    for (size_t i = 0; i < proto->n_input; i++) {
        if (!*proto->input[i])
            continue;
        const struct edge *edge = resolve(model, graph, node, proto->input[i]);
        if (!edge)
            return false;
        if (!is_left_out(context, edge)) {
            node->inputs[i] = edge;
            node->input_count = (int)i + 1;
        }
    }
    node->opset = opset_of(context, node->domain);
    build_provenance(&model->arena, node);

    const char *key = context->functions->count
                          ? function_key(&model->arena, node->domain, node->op, proto->overload)
                          : NULL;
    const Onnx__FunctionProto *function = key ? table_get(context->functions, key) : NULL;
    node->is_call = function != NULL;
    return build_attributes(context, node) && (!function || build_call(context, node, function));
}

/* A name that is defined again and again moves on with the node being built, or else each of its
 * readers would search through all the later definitions. */
static bool show_definitions(struct graph *graph, const struct node *node, bool earlier)
{
    bool ok = true;
    for (int i = 0; ok && i < node->output_count; i++) {
        const struct edge *edge = node->outputs[earlier ? node->output_count - 1 - i : i];
        if (edge && edge->redefines)
            ok = table_put(&graph->by_name, edge->name, earlier ? edge->redefines : edge);
    }
    return ok;
}

/* Outputs are defined before any input is resolved, so that unsorted graphs work. */
static bool build_nodes(struct context *context, struct graph *graph,
                        Onnx__NodeProto *const *protos, size_t count)
{
    struct arena *arena = &context->model->arena;
    struct node *nodes = ARENA_NEW(arena, struct node, count);
    if (!nodes)
        return false;
    graph->nodes = nodes;
    graph->node_count = (int)count;
    for (int i = 0; i < graph->node_count; i++) {
        const Onnx__NodeProto *proto = protos[i];
        nodes[i] = (struct node){
            .name = or_empty(proto->name),
            .op = or_empty(proto->op_type),
            .domain = plain_domain(proto->domain),
            .index = i,
            .graph = graph,
            .output_count = (int)proto->n_output,
            .outputs = ARENA_NEW(arena, const struct edge *, proto->n_output),
            .proto = proto,
        };
        if (!nodes[i].outputs)
            return false;
        for (int j = 0; j < nodes[i].output_count; j++) {
            if (!*proto->output[j])
                continue;
            struct edge *edge = define(context->model, graph, proto->output[j], EDGE_RESULT);
            if (!edge)
                return false;
            edge->producer = &nodes[i];
            edge->index = j;
            nodes[i].outputs[j] = edge;
        }
    }
    bool ok = true;
    for (size_t i = count; ok && i > 0; i--)
        ok = show_definitions(graph, &nodes[i - 1], true);
    for (size_t i = 0; ok && i < count; i++)
        ok = build_node(context, graph, &nodes[i]) && show_definitions(graph, &nodes[i], false) &&
             !arena->failed;
    return ok;
}

static void declare(struct model *model, struct graph *graph, Onnx__ValueInfoProto *const *infos,
                    size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct edge *edge = table_get(&graph->by_name, or_empty(infos[i]->name));
        if (!edge || edge->declared || !infos[i]->type)
            continue;
        bool names_axes = !graph->owner && edge->kind == EDGE_INPUT;
        edge->declared = build_type(&model->arena, infos[i]->type, names_axes ? edge->name : NULL);
    }
}

static bool add_input(struct model *model, struct graph *graph, const char *name)
{
    struct edge *edge = table_get(&graph->by_name, or_empty(name));
    if (edge && edge->kind == EDGE_WEIGHT && !graph->owner) {
        edge->listed_as_input = true;
        return true;
    }
    if (!(edge = define(model, graph, name, EDGE_INPUT)))
        return false;
    edge->index = graph->input_count;
    graph->inputs[graph->input_count++] = edge;
    return true;
}

static bool add_output(struct model *model, struct graph *graph, const char *name)
{
    struct edge *edge = (struct edge *)resolve(model, graph, NULL, or_empty(name));
    if (edge)
        edge->is_output |= edge->graph == graph;
    graph->outputs[graph->output_count++] = edge;
    return edge != NULL;
}

static bool reserve_ports(struct arena *arena, struct graph *graph, size_t inputs, size_t outputs)
{
    graph->inputs = ARENA_NEW(arena, const struct edge *, inputs);
    graph->outputs = ARENA_NEW(arena, const struct edge *, outputs);
    return graph->inputs && graph->outputs;
}

/* The graph's own edges are among those defined from `first_edge` on. */
static bool finish_graph(struct model *model, struct graph *graph, size_t first_edge)
{
    graph->edges = ARENA_NEW(&model->arena, const struct edge *, graph->edge_count);
    for (size_t i = first_edge; graph->edges && i < model->edges.count; i++)
        if (model->edges.items[i]->graph == graph)
            graph->edges[model->edges.items[i]->slot] = model->edges.items[i];
    return graph->edges && build_links(model, graph);
}

static bool add_weight(struct model *model, struct graph *graph, const Onnx__TensorProto *named,
                       const struct stored_tensor *weight)
{
    struct edge *edge = weight ? define(model, graph, named ? named->name : "", EDGE_WEIGHT) : NULL;
    if (edge)
        edge->weight = weight;
    return edge != NULL;
}

static const struct graph *build_graph(struct context *context, const Onnx__GraphProto *proto,
                                       const struct node *owner, const char *attribute)
{
    struct model *model = context->model;
    size_t first_edge = model->edges.count;
    struct graph *graph = graph_new(context, owner, attribute, proto->name);
    if (graph)
        graph->proto = proto;
    bool ok = graph && reserve_ports(&model->arena, graph, proto->n_input, proto->n_output);
    for (size_t i = 0; ok && i < proto->n_initializer; i++)
        ok = add_weight(model, graph, proto->initializer[i],
                        stored_describe(&model->storage, proto->initializer[i]));
    for (size_t i = 0; ok && i < proto->n_sparse_initializer; i++)
        ok = add_weight(model, graph, proto->sparse_initializer[i]->values,
                        stored_describe_sparse(&model->storage, proto->sparse_initializer[i]));

    /* Before IR version 4, a subgraph too had to list its weights, after its real inputs. */
    size_t inputs = proto->n_input;
    while (ok && owner && inputs &&
           table_get(&graph->by_name, or_empty(proto->input[inputs - 1]->name)))
        inputs--;
    for (size_t i = 0; ok && i < inputs; i++)
        ok = add_input(model, graph, proto->input[i]->name);
    if (ok)
        declare(model, graph, proto->input, proto->n_input);

    ok = ok && build_nodes(context, graph, proto->node, proto->n_node);
    for (size_t i = 0; ok && i < proto->n_output; i++)
        ok = add_output(model, graph, proto->output[i]->name);
    if (!ok)
        return NULL;
    declare(model, graph, proto->output, proto->n_output);
    declare(model, graph, proto->value_info, proto->n_value_info);
    return finish_graph(model, graph, first_edge) ? graph : NULL;
}

static bool build_call(struct context *context, struct node *node,
                       const Onnx__FunctionProto *function)
{
    for (const struct context *outer = context; outer->caller; outer = outer->caller) {
        if (outer->function == function) {
            node->problem = "the function calls itself, which ONNX forbids";
            return true;
        }
    }
    struct model *model = context->model;
    struct context inner = *context;
    inner.caller = context;
    inner.function = function;
    inner.call = node;

    size_t first_edge = model->edges.count;
    struct graph *body = graph_new(&inner, node, NULL, function->name);
    if (body)
        body->proto = function;
    bool ok = body && read_opsets(&inner, function->opset_import, function->n_opset_import) &&
              reserve_ports(&model->arena, body, function->n_input, function->n_output);
    for (size_t i = 0; ok && i < function->n_input; i++)
        ok = add_input(model, body, function->input[i]);
    ok = ok && build_nodes(&inner, body, function->node, function->n_node);
    for (size_t i = 0; ok && i < function->n_output; i++)
        ok = add_output(model, body, function->output[i]);
    if (!ok)
        return false;
    declare(model, body, function->value_info, function->n_value_info);
    node->subgraphs[node->subgraph_count++] = body;
    return finish_graph(model, body, first_edge);
}

bool build_model(struct model *model, struct error *error)
{
    const Onnx__ModelProto *proto = model->proto;
    struct table functions = { 0 };
    struct context context = { .model = model, .functions = &functions, .error = error };
    bool ok = read_opsets(&context, proto->opset_import, proto->n_opset_import);
    for (size_t i = 0; ok && i < proto->n_functions; i++) {
        const Onnx__FunctionProto *function = proto->functions[i];
        const char *key =
            function_key(&model->arena, function->domain, function->name, function->overload);
        ok = key && table_put(&functions, key, function);
    }
    model->opsets = context.opsets;
    model->opset_count = context.opset_count;
    ok = ok && build_check_extent(proto->graph, &functions, error);
    model->graph = ok ? build_graph(&context, proto->graph, NULL, NULL) : NULL;
    table_free(&functions);
    return model->graph != NULL;
}
