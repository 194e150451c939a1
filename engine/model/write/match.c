#include "engine/model/write/match.h"

#include <string.h>

#include "engine/model/write/revision.h"

bool model_match(struct model_match *match, const struct model *from, const struct model *to,
                 struct arena *arena)
{
    *match = (struct model_match){ from, to, revision_match_nodes(from, to, arena) };
    return match->nodes != NULL;
}

const struct graph *model_match_graph(const struct model_match *match, const struct graph *graph)
{
    if (!graph->owner)
        return match->to->graph;
    const struct node *owner = match->nodes[graph->owner->id];
    for (int i = 0; owner && i < owner->subgraph_count && i < graph->owner->subgraph_count; i++)
        if (graph->owner->subgraphs[i] == graph)
            return owner->subgraphs[i];
    return NULL;
}

const struct edge *model_match_edge(const struct model_match *match, const struct edge *edge)
{
    const struct graph *graph = model_match_graph(match, edge->graph);
    if (!graph)
        return NULL;
    const struct node *producer = edge->producer ? match->nodes[edge->producer->id] : NULL;
    const struct edge *named = table_get(&graph->by_name, edge->name), *placed = NULL;
    if (producer && edge->index < producer->output_count)
        placed = producer->outputs[edge->index];
    else if (edge->kind == EDGE_INPUT && edge->index < graph->input_count)
        placed = graph->inputs[edge->index];
    else if (edge->weight && edge->slot < graph->edge_count && graph->edges[edge->slot]->weight)
        placed = graph->edges[edge->slot];
    if (!placed || strcmp(placed->name, edge->name) == 0)
        return placed ? placed : named;
    if (producer)
        return named && !named->redefines && !edge->redefines &&
                       table_get(&edge->graph->by_name, edge->name) == edge
                   ? named
                   : placed;
    /* One that only took the place of another is no renaming of it. */
    bool renamed = !table_get(&edge->graph->by_name, placed->name) &&
                   graph->edge_count == edge->graph->edge_count;
    return named ? named : renamed ? placed : NULL;
}

bool weight_unchanged(const struct stored_tensor *a, const struct stored_tensor *b)
{
    if (!a || !b)
        return a == b;
    if (!a->proto || !b->proto)
        return !a->proto && !b->proto;
    return a->file == b->file && message_equal(a->proto, b->proto, NULL);
}

bool node_same_attributes(const struct node *a, const struct node *b)
{
    const Onnx__NodeProto *x = a->proto, *y = b->proto;
    bool same = node_same_operator(a, b) && x->n_attribute == y->n_attribute;
    for (size_t i = 0; same && i < x->n_attribute; i++)
        same = message_equal(x->attribute[i], y->attribute[i], &onnx__graph_proto__descriptor);
    return same;
}

static bool same_edges(const struct edge *const *a, const struct edge *const *b, int count)
{
    bool same = true;
    for (int i = 0; same && i < count; i++)
        same = a[i] && b[i] ? strcmp(a[i]->name, b[i]->name) == 0 &&
                                  weight_unchanged(a[i]->weight, b[i]->weight)
                            : a[i] == b[i];
    return same;
}

bool node_unchanged(const struct node *a, const struct node *b)
{
    return strcmp(a->name, b->name) == 0 && a->input_count == b->input_count &&
           a->output_count == b->output_count && same_edges(a->inputs, b->inputs, a->input_count) &&
           same_edges(a->outputs, b->outputs, a->output_count) && node_same_attributes(a, b);
}
