/* Any value at any time: from the store, or else computed by a cursor of its own.
 *
 * That cursor's plan holds all that the value needs in its own graph, with what is at hand pinned.
 * So it comes back here only for values of outer graphs, and the recursion is as deep as the
 * nesting. */
#include <stdlib.h>

#include "engine/exec/cursor.h"
#include "engine/kernels/gpu/gpu.h"

static bool is_at_hand(const void *graph_run, const struct edge *edge)
{
    return graph_run_find((struct graph_run *)graph_run, edge) != NULL;
}

/* A cursor that takes `plan` over, which is NULL where making it failed. `side_close` ends it. */
static bool side_open(struct cursor *side, struct runtime *runtime, struct graph_run *graph_run,
                      struct plan *plan, struct error *error)
{
    if (cursor_init(side, runtime, graph_run, plan, error))
        return true;
    free(plan);
    return false;
}

static void pin_what_is_at_hand(struct frame *frame)
{
    const struct graph_run *graph_run = frame->graph_run;
    for (int i = 0; i < frame->plan->count; i++) {
        for (int j = 0; j < frame->plan->nodes[i]->need_count; j++) {
            const struct edge *edge = frame->plan->nodes[i]->needs[j];
            if (edge->graph == graph_run->graph && graph_run->entries[edge->slot].value)
                frame_pin(frame, edge->slot);
        }
    }
}

static void side_close(struct cursor *side)
{
    const struct plan *plan = side->frames.items[0].plan;
    cursor_destroy(side);
    free((struct plan *)plan);
}

/* The quick way builds on all that is at hand. The frugal way counts on nothing, and so holds less.
 */
static struct value *recompute(struct runtime *runtime, struct graph_run *graph_run,
                               const struct edge *edge, bool frugal, struct error *error)
{
    struct cursor side;
    struct plan *plan = frugal ? plan_frugal(edge, graph_run_is_set, graph_run)
                               : plan_for(edge->graph, &edge, 1, NULL, is_at_hand, graph_run);
    if (!side_open(&side, runtime, graph_run, plan, error))
        return NULL;
    if (!frugal)
        pin_what_is_at_hand(cursor_top(&side));
    struct value *value =
        cursor_finish(&side, error) ? value_retain(graph_run_find(graph_run, edge)) : NULL;
    runtime->may_have_varied |= side.ran_varying;
    side_close(&side);
    if (value || frugal || error->kind != ERROR_MEMORY)
        return value;
    return recompute(runtime, graph_run, edge, true, error);
}

struct graph_run *fetch_graph_run(struct runtime *runtime, struct graph_run *graph_run,
                                  const struct graph *graph, struct error *error)
{
    const struct node *owner = graph->owner;
    struct graph_run *around = graph_run_of(graph_run, graph);
    if (around)
        return graph_run_retain(around);
    while (!(around = graph_run_of(graph_run, owner->graph)))
        owner = owner->graph->owner;

    struct cursor side;
    if (!side_open(&side, runtime, around,
                   plan_for(around->graph, NULL, 0, owner, is_at_hand, around), error))
        return NULL;
    pin_what_is_at_hand(cursor_top(&side));
    /* Where the run fails inside, the iteration that it had reached is the one to look at. */
    struct graph_run *last = NULL;
    bool ok = true;
    while (ok && !cursor_done(&side)) {
        ok = cursor_advance(&side, error);
        if (cursor_top(&side)->graph_run->graph == graph) {
            graph_run_release(last);
            last = graph_run_retain(cursor_top(&side)->graph_run);
        }
    }
    side_close(&side);
    if (ok && !last)
        error_set(error, ERROR_USAGE, "the %s of %s does not run with these inputs",
                  graph->attribute ? graph->attribute : "body", label_node(graph->owner).text);
    if (ok || !error_is_circumstance(error))
        return last;
    graph_run_release(last);
    return NULL;
}

static struct value *fetch_own(struct runtime *runtime, struct graph_run *graph_run,
                               const struct edge *edge, struct error *error)
{
    struct value *value = graph_run_find(graph_run, edge);
    if (value)
        return value_retain(value);
    switch (edge->kind) {
    case EDGE_RESULT:
        return recompute(runtime, graph_run, edge, false, error);
    case EDGE_WEIGHT:
        return store_weight(&runtime->store, edge, error);
    case EDGE_INPUT:
        if (!graph_run->parent && !graph_run->arguments[edge->index])
            return inputs_get(&runtime->inputs, runtime->facts, edge, error);
        if (!graph_run->arguments[edge->index])
            error_set(error, ERROR_UNDEFINED, "the call leaves the input \"%s\" out", edge->name);
        return value_retain(graph_run->arguments[edge->index]);
    default:
        graph_explain_undefined(edge, true, error);
        return NULL;
    }
}

struct value *fetch_in_place(struct runtime *runtime, struct graph_run *graph_run,
                             const struct edge *edge, struct error *error)
{
    if (edge->weight && !graph_run_of(graph_run, edge->graph) && !runtime->store.overrides.count)
        return store_weight(&runtime->store, edge, error);
    struct graph_run *own = fetch_graph_run(runtime, graph_run, edge->graph, error);
    struct value *value = own ? fetch_own(runtime, own, edge, error) : NULL;
    graph_run_release(own);
    return value;
}

struct value *fetch_value(struct runtime *runtime, struct graph_run *graph_run,
                          const struct edge *edge, struct error *error)
{
    return value_move_to_host(runtime->machine->pool,
                              fetch_in_place(runtime, graph_run, edge, error), error);
}

/* The schedule puts a producer first unless it cannot. */
static bool check_order(const struct graph_run *graph_run, const struct node *node,
                        struct error *error)
{
    for (int i = 0; i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        if (edge->producer && edge->graph == node->graph &&
            edge->producer->schedule_index >= node->schedule_index &&
            !graph_run_override(graph_run, edge))
            return error_fail(
                error, ERROR_CYCLE,
                "the graph has a cycle: it reads \"%s\", which depends on its own result",
                edge->name);
    }
    return true;
}

struct value **fetch_operands_in_place(struct runtime *runtime, struct graph_run *graph_run,
                                       const struct node *node, struct arena *arena,
                                       struct error *error)
{
    if (!check_order(graph_run, node, error))
        return NULL;
    struct value **operands = ARENA_NEW(arena, struct value *, node->input_count);
    if (!operands)
        (void)error_no_memory(error);
    for (int i = 0; operands && i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        operands[i] =
            value_lend(arena, fetch_in_place(runtime, graph_run, node->inputs[i], error), error);
        if (!operands[i])
            return NULL;
    }
    return operands;
}

struct value **fetch_operands(struct runtime *runtime, struct graph_run *graph_run,
                              const struct node *node, struct arena *arena, struct error *error)
{
    struct value **operands = fetch_operands_in_place(runtime, graph_run, node, arena, error);
    for (int i = 0; operands && i < node->input_count; i++)
        if (operands[i] && value_is_remote(operands[i]) &&
            !(operands[i] = value_lend(
                  arena, value_on_host(runtime->machine->pool, operands[i], error), error)))
            return NULL;
    return operands;
}
