/* Makes declared types and shapes follow an edit. Those that it did not affect stay as they are. */
#include <string.h>

#include "engine/edit/tidy.h"

static void list_declarations(struct edit *edit, const struct graph *graph,
                              Onnx__ValueInfoProto **infos, size_t count,
                              const struct declaration **lists)
{
    for (size_t i = 0; i < count; i++) {
        const struct edge *edge = table_get(&graph->by_name, infos[i]->name ? infos[i]->name : "");
        if (edge && infos[i]->type)
            lists[edge->id] =
                arena_copy(&edit->scratch, &(struct declaration){ infos[i], lists[edge->id] }, 1,
                           sizeof(struct declaration));
    }
}

const struct declaration **edit_declarations(struct edit *edit)
{
    const struct model *model = edit->model;
    const struct declaration **lists =
        ARENA_NEW(&edit->scratch, const struct declaration *, model->edges.count);
    for (size_t i = 0; lists && i < model->graphs.count; i++) {
        const struct graph *graph = model->graphs.items[i];
        const struct body *body = edit_body(edit, graph);
        list_declarations(edit, graph, *body->declarations, *body->declaration_count, lists);
        if (body->graph) {
            list_declarations(edit, graph, body->graph->input, body->graph->n_input, lists);
            list_declarations(edit, graph, body->graph->output, body->graph->n_output, lists);
        }
    }
    return lists;
}

Onnx__TypeProto__Tensor *declared_tensor(const Onnx__ValueInfoProto *info)
{
    const Onnx__TypeProto *type = info->type;
    while (type && !type->tensor_type)
        type = type->sequence_type   ? type->sequence_type->elem_type
               : type->optional_type ? type->optional_type->elem_type
                                     : NULL;
    return type ? type->tensor_type : NULL;
}

void declare_axis(struct edit *edit, Onnx__TensorShapeProto__Dimension *axis, struct dim dim)
{
    axis->has_dim_value = dim_known(dim);
    axis->dim_value = dim_known(dim) ? dim.size : 0;
    axis->dim_param = dim_text(dim) ? arena_printf(edit->arena, "%s", dim_text(dim)) : NULL;
}

struct follower {
    struct edit *edit;
    const struct model_match *to_old;
    const struct facts *old_facts;
    const struct declaration **declarations;
    bool *disturbed; /* by edge id: a size that held for it may no longer */
};

static bool is_open(struct dim dim)
{
    return !dim_known(dim) && !dim_text(dim);
}

static bool same_axis(struct dim a, struct dim b)
{
    return is_open(a) ? is_open(b) : dim_same(a, b);
}

/* A dynamic axis that has become a number contradicts nothing that was declared. */
static bool breaks_with(const struct fact *old, const struct fact *now)
{
    bool breaks = old->rank != RANK_UNKNOWN && old->rank != now->rank;
    for (int i = 0; !breaks && i < old->rank; i++)
        breaks = !same_axis(old->dims[i], now->dims[i]) &&
                 (dim_known(old->dims[i]) || !dim_known(now->dims[i]));
    return breaks;
}

/* `doubted`: what cannot be inferred may have changed too. */
static void follow_shape(struct edit *edit, Onnx__TypeProto__Tensor *tensor, const struct fact *old,
                         const struct fact *now, bool doubted)
{
    Onnx__TensorShapeProto *shape = tensor->shape;
    if (now->rank != RANK_UNKNOWN && shape->n_dim != (size_t)now->rank) {
        if (old->rank != now->rank)
            tensor->shape = shape_proto_new(edit->arena, now);
        return;
    }
    for (int i = 0; i < (int)shape->n_dim; i++) {
        struct dim dim = fact_axis(now, i);
        bool is_number = shape->dim[i]->has_dim_value;
        if (is_open(dim) ? doubted && is_number : !same_axis(fact_axis(old, i), dim))
            declare_axis(edit, shape->dim[i], dim);
    }
}

static void follow_edge(const struct follower *follower, const struct edge *edge, bool doubted)
{
    struct edit *edit = follower->edit;
    const struct edge *was = model_match_edge(follower->to_old, edge);
    struct draft nothing;
    const struct fact *now = &edit->facts->of[edge->id],
                      *old = was ? &follower->old_facts->of[was->id] : draft_init(&nothing);
    /* The facts of an unknown operator's output only repeat its declaration. */
    if (edge->producer && !edit->facts->program->ops[edge->producer->id].def)
        old = now = draft_init(&nothing);
    bool vague = now->rank == RANK_UNKNOWN;
    for (int i = 0; i < now->rank; i++)
        vague |= is_open(now->dims[i]);
    follower->disturbed[edge->id] = breaks_with(old, now) || (doubted && vague);
    if (edge->kind == EDGE_INPUT && !edge->graph->owner)
        return;

    /* One message cannot hold the sizes of several calls. */
    bool is_shared = edit_body(edit, edge->graph)->uses > 1;
    for (const struct declaration *at = follower->declarations[edge->id]; at; at = at->next) {
        Onnx__TypeProto__Tensor *tensor = declared_tensor(at->info);
        if (tensor && now->dtype && now->dtype != old->dtype)
            tensor->elem_type = (int32_t)now->dtype;
        if (tensor && is_shared && follower->disturbed[edge->id])
            tensor->shape = NULL;
        else if (tensor && tensor->shape && !is_shared)
            follow_shape(edit, tensor, old, now, follower->disturbed[edge->id]);
    }
}

static bool reads_disturbed(const struct follower *follower, const struct node *node)
{
    const struct node *was = follower->to_old->nodes[node->id];
    bool any = was && !node_same_attributes(was, node);
    for (int i = 0; i < node->need_count; i++)
        any |= follower->disturbed[node->needs[i]->id];
    return any;
}

static void follow_graph(const struct follower *follower, const struct graph *graph, bool doubted)
{
    for (int i = 0; i < graph->edge_count; i++)
        if (!graph->edges[i]->producer)
            follow_edge(follower, graph->edges[i], doubted);
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = graph->schedule[i];
        bool reads = reads_disturbed(follower, node);
        for (int j = 0; j < node->subgraph_count; j++) {
            const struct graph *inner = node->subgraphs[j];
            follow_graph(follower, inner, reads);
            for (int k = 0; k < inner->output_count; k++)
                reads |= follower->disturbed[inner->outputs[k]->id];
        }
        for (int j = 0; j < node->output_count; j++)
            if (node->outputs[j])
                follow_edge(follower, node->outputs[j], reads);
    }
}

void follow_declarations(struct edit *edit, const struct model_match *to_old,
                         const struct facts *old_facts)
{
    struct follower follower = { edit, to_old, old_facts, edit_declarations(edit),
                                 ARENA_NEW(&edit->scratch, bool, edit->model->edges.count) };
    if (follower.declarations && !edit_failed(edit))
        follow_graph(&follower, edit->model->graph, false);
}
