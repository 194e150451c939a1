/* Drops the nodes, weights, inputs, declarations and functions that nothing needs. */
#include <string.h>

#include "engine/edit/tidy.h"

struct liveness {
    bool *nodes, *edges; /* by id */
};

static bool liveness_init(struct liveness *live, const struct model *model, struct arena *arena)
{
    *live = (struct liveness){ ARENA_NEW(arena, bool, model->nodes.count),
                               ARENA_NEW(arena, bool, model->edges.count) };
    return live->nodes && live->edges;
}

/* No node reads the scale and the zero point that a quantization_annotation gives a tensor. */
static void mark_annotated(const struct graph *graph, const struct liveness *live)
{
    if (!message_is(graph->proto, &onnx__graph_proto__descriptor))
        return;
    const Onnx__GraphProto *proto = graph->proto;
    for (size_t i = 0; i < proto->n_quantization_annotation; i++) {
        const Onnx__TensorAnnotation *annotation = proto->quantization_annotation[i];
        const struct edge *edge =
            annotation->tensor_name ? graph_find(graph, annotation->tensor_name) : NULL;
        bool stays = edge && live->edges[edge->id];
        for (size_t j = 0; stays && j < annotation->n_quant_parameter_tensor_names; j++) {
            const char *name = annotation->quant_parameter_tensor_names[j]->value;
            const struct edge *parameter = name ? graph_find(graph, name) : NULL;
            if (parameter && parameter->weight)
                live->edges[parameter->id] = true;
        }
    }
}

/* Adds all that the graph's outputs and the nodes that are marked already need. */
static void mark_live(const struct graph *graph, const struct liveness *live)
{
    for (int i = 0; i < graph->output_count; i++)
        live->edges[graph->outputs[i]->id] = true;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = graph->schedule[i];
        for (int j = 0; j < node->output_count; j++)
            live->nodes[node->id] |= node->outputs[j] && live->edges[node->outputs[j]->id];
        if (!live->nodes[node->id])
            continue;
        for (int j = 0; j < node->input_count; j++)
            if (node->inputs[j])
                live->edges[node->inputs[j]->id] = true;
        for (int j = 0; j < node->subgraph_count; j++)
            mark_live(node->subgraphs[j], live);
    }
    mark_annotated(graph, live);
}

/* What was dead before is none of this edit's business, and so counts as needed. */
static void spare_old_dead(struct edit *edit, const struct model_match *to_old,
                           const struct liveness *live)
{
    const struct model *model = edit->model;
    struct liveness old;
    if (!liveness_init(&old, to_old->to, &edit->scratch))
        return;
    mark_live(to_old->to->graph, &old);
    for (size_t i = 0; i < model->nodes.count; i++)
        live->nodes[i] = to_old->nodes[i] && !old.nodes[to_old->nodes[i]->id];
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        const struct edge *was = edge->weight ? model_match_edge(to_old, edge) : NULL;
        live->edges[i] = was && !old.edges[was->id];
    }
}

/* A node of a function stays if any call needs it. */
static void merge_calls(struct edit *edit, const struct liveness *live)
{
    const struct model *model = edit->model;
    for (size_t i = 0; i < model->graphs.count; i++) {
        const struct graph *graph = model->graphs.items[i];
        memset(edit_body(edit, graph)->removed, true, (size_t)graph->node_count);
    }
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        edit_body(edit, node->graph)->removed[node->index] &= !live->nodes[i];
    }
}

struct sweep_of_graph {
    const struct graph *graph, *old_graph;
    const struct body *body;
    const struct liveness *live;
    enum dropping dropping;
};

static bool is_kept(const struct sweep_of_graph *sweep, const char *name)
{
    name = name ? name : "";
    const struct edge *edge = table_get(&sweep->graph->by_name, name);
    if (!edge) /* only a declaration is left of it */
        return sweep->dropping == DROP_NEWLY_DEAD &&
               !(sweep->old_graph && table_get(&sweep->old_graph->by_name, name));
    if (edge->producer)
        return !sweep->body->removed[edge->producer->index];
    if (edge->weight)
        return sweep->live->edges[edge->id] || sweep->body->uses > 1;
    return sweep->live->edges[edge->id] || sweep->graph->owner ||
           sweep->dropping != DROP_DEAD_INPUTS;
}

static void keep_declarations(const struct sweep_of_graph *sweep, Onnx__ValueInfoProto **infos,
                              size_t *count)
{
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++)
        if (is_kept(sweep, infos[i]->name))
            infos[kept++] = infos[i];
    *count = kept;
}

static void sweep_graph(const struct sweep_of_graph *sweep)
{
    Onnx__GraphProto *proto = sweep->body->graph;
    keep_declarations(sweep, *sweep->body->declarations, sweep->body->declaration_count);
    if (!proto)
        return;
    keep_declarations(sweep, proto->input, &proto->n_input);
    size_t annotations = 0;
    for (size_t i = 0; i < proto->n_quantization_annotation; i++)
        if (is_kept(sweep, proto->quantization_annotation[i]->tensor_name))
            proto->quantization_annotation[annotations++] = proto->quantization_annotation[i];
    proto->n_quantization_annotation = annotations;
    /* Weights are the graph's first edges, in the order of these two lists. */
    const struct edge *const *weight = sweep->graph->edges;
    size_t dense = 0, sparse = 0;
    for (size_t i = 0; i < proto->n_initializer; i++)
        if (sweep->live->edges[(*weight++)->id] || sweep->body->uses > 1)
            proto->initializer[dense++] = proto->initializer[i];
    for (size_t i = 0; i < proto->n_sparse_initializer; i++)
        if (sweep->live->edges[(*weight++)->id] || sweep->body->uses > 1)
            proto->sparse_initializer[sparse++] = proto->sparse_initializer[i];
    proto->n_initializer = dense;
    proto->n_sparse_initializer = sparse;
}

static bool is_called(const struct model *model, const Onnx__FunctionProto *function,
                      const bool *live_nodes)
{
    for (size_t i = 0; i < model->graphs.count; i++) {
        const struct graph *graph = model->graphs.items[i];
        if (graph->proto == function && (!live_nodes || live_nodes[graph->owner->id]))
            return true;
    }
    return false;
}

static bool calls_all(const struct model *model)
{
    for (size_t i = 0; i < model->proto->n_functions; i++)
        if (!is_called(model, model->proto->functions[i], NULL))
            return false;
    return true;
}

/* One that was never called may call the others, unseen. So where it stays, they all do. */
static void drop_functions(struct edit *edit, const struct model *old, const struct liveness *live,
                           enum dropping dropping)
{
    if (dropping == DROP_NEWLY_DEAD && !calls_all(old))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < edit->proto->n_functions; i++)
        if (is_called(edit->model, edit->model->proto->functions[i], live->nodes))
            edit->proto->functions[kept++] = edit->proto->functions[i];
    edit->proto->n_functions = kept;
}

static bool has_cycle(const struct model *model)
{
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        for (int j = 0; j < node->need_count; j++) {
            const struct node *producer = node->needs[j]->producer;
            if (producer && producer->graph == node->graph &&
                producer->schedule_index >= node->schedule_index)
                return true;
        }
    }
    return false;
}

void drop_dead(struct edit *edit, const struct model_match *to_old, enum dropping dropping)
{
    const struct model *model = edit->model;
    struct liveness live;
    /* One pass backwards does not find all that a cycle needs. */
    if (has_cycle(model) || !liveness_init(&live, model, &edit->scratch))
        return;
    if (dropping == DROP_NEWLY_DEAD)
        spare_old_dead(edit, to_old, &live);
    mark_live(model->graph, &live);
    /* What was spared goes with the node that it lies in. */
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *owner = model->nodes.items[i]->graph->owner;
        live.nodes[i] &= !owner || live.nodes[owner->id];
    }
    merge_calls(edit, &live);
    for (size_t i = 0; i < model->graphs.count; i++) {
        const struct graph *graph = model->graphs.items[i];
        sweep_graph(&(struct sweep_of_graph){ graph, model_match_graph(to_old, graph),
                                              edit_body(edit, graph), &live, dropping });
    }
    drop_functions(edit, to_old->to, &live, dropping);
}
