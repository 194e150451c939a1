/* Cuts a fault's nodes down, and follows it into the subgraphs of those that are left. */
#include <stdlib.h>

#include "engine/analysis/runtime/search.h"
#include "engine/analysis/runtime/shrink.h"

enum { MOST_ITERATIONS = 1000 }; /* of one loop that are tried */

struct narrowing {
    struct search *search;
    struct fault *fault;
};

/* A failure to load needs no values, which saves computing them. */
static bool try_for(struct search *search, const struct fault *fault, struct outcome *outcome)
{
    struct piece piece;
    bool ok = search_try_piece(search, fault, fault->outcome.loaded, &piece, outcome);
    piece_free(&piece);
    return ok;
}

static bool still_shows(void *context, const void *const *items, size_t count, bool *holds,
                        struct error *error)
{
    (void)error;
    struct narrowing *narrowing = context;
    struct fault part = *narrowing->fault;
    struct outcome outcome;
    part.nodes = (struct node_list){ (const struct node **)items, count };
    if (!try_for(narrowing->search, &part, &outcome))
        return false;
    if ((*holds = outcome_same(&outcome, &part.outcome)))
        narrowing->fault->outcome = outcome;
    return true;
}

static void release_graph_run(void *graph_run)
{
    graph_run_release(graph_run);
}

/* Moves the fault into the subgraph if that shows it, as it is or else inside an If. */
static bool try_subgraph(struct search *search, struct fault *fault, const struct graph *graph,
                         struct graph_run *graph_run, bool *shown)
{
    struct fault inner = *fault;
    inner.graph_run = graph_run;
    inner.nested = false;
    inner.nodes = search_nodes_of(search, graph);
    if (!inner.nodes.items)
        return error_no_memory(search->error);
    bool ok = !inner.nodes.count || locate_fault(search, &inner, shown);
    inner.nested |= !*shown;
    if (ok && !*shown && inner.nodes.count && graph->attribute &&
        (!graph_run || !graph_run->iteration))
        ok = locate_fault(search, &inner, shown);
    if (!ok || !*shown)
        return ok;
    *fault = inner;
    return !graph_run ||
           arena_defer(search->arena, release_graph_run, graph_run_retain(graph_run)) ||
           error_no_memory(search->error);
}

static bool is_at_hand(const void *context, const struct edge *edge)
{
    (void)context, (void)edge;
    return true; /* the cursor has what is missing computed */
}

/* Each branch, call or iteration that our side runs, in turn. */
static bool try_iterations(struct search *search, struct fault *fault, const struct node *node,
                           bool *shown)
{
    int64_t most = fault->outcome.loaded ? MOST_ITERATIONS : 1;
    struct plan *plan = plan_for(node->graph, NULL, 0, node, is_at_hand, NULL);
    struct cursor cursor;
    if (!cursor_init(&cursor, search->runtime, fault->graph_run, plan, search->error)) {
        free(plan);
        return false;
    }
    struct graph_run *last = NULL;
    bool ok = true;
    while (ok && !*shown && most && !cursor_done(&cursor)) {
        if (!cursor_advance(&cursor, search->error)) {
            ok = !error_is_circumstance(search->error);
            break;
        }
        struct graph_run *inner = cursor.frames.count > 1 ? cursor.frames.items[1].graph_run : NULL;
        if (!inner || inner == last)
            continue;
        graph_run_release(last);
        last = graph_run_retain(inner);
        most--;
        ok = try_subgraph(search, fault, inner->graph, inner, shown);
    }
    graph_run_release(last);
    cursor_destroy(&cursor);
    free(plan);
    return ok;
}

static bool descend(struct search *search, struct fault *fault)
{
    struct node_list outer = fault->nodes;
    bool ok = true, shown = false;
    for (size_t i = 0; ok && !shown && i < outer.count; i++) {
        const struct node *node = outer.items[i];
        if (node->subgraph_count && fault->graph_run)
            ok = try_iterations(search, fault, node, &shown);
        for (int j = 0; ok && !shown && !fault->outcome.loaded && j < node->subgraph_count; j++)
            ok = try_subgraph(search, fault, node->subgraphs[j], NULL, &shown);
    }
    return ok;
}

/* Random numbers come in as inputs, so that what follows from them can be judged. */
static bool copy_judged_nodes(struct search *search, struct fault *fault)
{
    struct node_list nodes = { ARENA_NEW(search->arena, const struct node *, fault->nodes.count),
                               0 };
    for (size_t i = 0; nodes.items && i < fault->nodes.count; i++)
        if (fault->outcome.kind != OUTCOME_WRONG ||
            !node_draws(search->runtime->facts, fault->nodes.items[i]))
            nodes.items[nodes.count++] = fault->nodes.items[i];
    fault->nodes = nodes;
    return nodes.items || error_no_memory(search->error);
}

bool locate_fault(struct search *search, struct fault *fault, bool *shown)
{
    struct outcome outcome = { 0 };
    if (!copy_judged_nodes(search, fault) ||
        (fault->nodes.count && !try_for(search, fault, &outcome)))
        return false;
    if (!(*shown = outcome.kind == fault->outcome.kind))
        return true;
    fault->outcome = outcome; /* the words differ for a file, and inside a subgraph */
    fault->origin = fault->nodes;
    if (!copy_judged_nodes(search, fault))
        return false;
    return shrink((const void **)fault->nodes.items, &fault->nodes.count, still_shows,
                  &(struct narrowing){ search, fault }, search->error) &&
           descend(search, fault);
}

bool locate_widen(struct search *search, struct fault *fault)
{
    const struct graph *graph = search->root->graph;
    struct node_list all = search_nodes_of(search, graph);
    bool *near = ARENA_NEW(search->arena, bool, search->runtime->model->nodes.count);
    if (!all.items || !near)
        return error_no_memory(search->error);
    for (size_t i = 0; i < fault->nodes.count; i++) {
        const struct node *node = fault->nodes.items[i];
        near[node->id] = true;
        for (int j = 0; j < node->need_count + node->output_count; j++) {
            const struct edge *edge =
                j < node->need_count ? node->needs[j] : node->outputs[j - node->need_count];
            if (edge && edge->producer)
                near[edge->producer->id] = true;
            for (int k = 0; edge && !edge->weight && k < edge->reader_count; k++)
                near[edge->readers[k]->id] = true;
        }
    }
    fault->nodes = (struct node_list){ all.items, 0 };
    for (size_t i = 0; i < all.count; i++)
        if (near[all.items[i]->id])
            fault->nodes.items[fault->nodes.count++] = all.items[i];
    return true;
}
