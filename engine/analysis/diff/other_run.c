#include "engine/analysis/diff/other_run.h"

#include <stdlib.h>
#include <string.h>

#include "engine/analysis/diff/passes.h"

static const struct graph *graph_match(const struct other_run *run, const struct graph *graph)
{
    return run->pairing.graphs ? run->pairing.graphs[graph->id] : graph;
}

const struct edge *other_run_match(const struct other_run *run, const struct edge *edge)
{
    return run->pairing.edges ? run->pairing.edges[edge->id] : edge;
}

bool other_run_covers(const struct other_side *side, const struct graph *graph)
{
    return graph_match((const struct other_run *)side, graph) != NULL;
}

/* Takes over `root`, which is NULL where making it failed. */
static bool start_pass(struct other_run *run, struct graph_run *root, struct error *error)
{
    struct runtime *runtime = run->runtime;
    cursor_destroy(&run->cursor);
    if (root)
        root->run_mode = &run->run_mode;
    bool ok = cursor_init(&run->cursor, runtime, root, runtime_plan(runtime, runtime->model->graph),
                          error);
    graph_run_release(root);
    return ok;
}

/* Brings the cursor into the pass of our graph run. It starts again once our side has been changed,
 * or has gone back to an earlier pass. */
static bool begin(struct other_run *run, const struct graph_run *ours, struct error *error)
{
    const char *loss = device_describe(run->run_mode.device).loss;
    if (loss) /* the CPU would answer in its name */
        return error_fail(error, ERROR_DEVICE, "%s", loss);
    while (ours->parent)
        ours = ours->parent;
    struct cursor *cursor = &run->cursor;
    if ((!cursor->frames.count || run->revision != run->side.debugger->revision ||
         cursor_pass(cursor) > ours->iteration) &&
        !start_pass(run, runtime_root(run->runtime), error))
        return false;
    run->revision = run->side.debugger->revision;
    while (cursor_pass(cursor) < ours->iteration) {
        bool is_last = cursor_pass(cursor) + 1 == ours->iteration;
        struct graph_run *next =
            cursor_finish(cursor, error)
                ? passes_next(run, cursor_top(cursor)->graph_run, is_last ? ours : NULL, error)
                : NULL;
        if (!next || !start_pass(run, next, error))
            return false;
    }
    return true;
}

/* Moves a cursor of the other side's up to a schedule index of the graph run that stands for ours,
 * and sets
 * `*found` to that, or to NULL where that run does not come there. */
static bool reach(const struct other_run *run, struct cursor *cursor, const struct graph_run *ours,
                  int schedule_index, struct graph_run **found, struct error *error)
{
    const struct graph *graph = graph_match(run, ours->graph);
    struct position wanted, at;
    *found = NULL;
    if (!graph)
        return true;
    position_at(&wanted, ours, schedule_index);
    for (const struct graph *inner = graph; inner->owner; inner = inner->owner->graph)
        wanted.path[2 * inner->depth - 1] = inner->owner->schedule_index;
    for (cursor_position(cursor, &at); position_compare(&at, &wanted) < 0 && !cursor_done(cursor);
         cursor_position(cursor, &at))
        if (!cursor_advance(cursor, error))
            return false;

    size_t shared = (size_t)wanted.length - 1;
    if (at.length >= wanted.length && memcmp(at.path, wanted.path, shared * sizeof *at.path) == 0 &&
        cursor->frames.items[graph->depth].graph_run->graph == graph)
        *found = cursor->frames.items[graph->depth].graph_run;
    return true;
}

bool other_run_fail(const struct other_run *run, struct error *error)
{
    if (error->kind != ERROR_INTERRUPT)
        error_prefix(error, "%s %s: ", run->side.run_mode ? "with" : "in", run->side.name);
    return false;
}

bool other_run_value(struct other_run *run, const struct graph_run *ours, int schedule_index,
                     const struct edge *edge, struct value **value, struct error *error)
{
    struct graph_run *found;
    if (!begin(run, ours, error) ||
        !reach(run, &run->cursor, ours, schedule_index, &found, error) ||
        (found && !(*value = fetch_value(run->runtime, found, edge, error))))
        return other_run_fail(run, error);
    return true;
}

bool other_run_follow(struct other_side *side, struct graph_run *graph_run, const struct edge *edge,
                      struct value **value, struct error *error)
{
    struct other_run *run = (struct other_run *)side;
    const struct edge *match = other_run_match(run, edge);
    bool beside = match->producer && match->graph == graph_match(run, edge->graph);
    return other_run_value(run, graph_run_of(graph_run, edge->graph),
                           beside ? match->producer->schedule_index + 1 : 0, match, value, error);
}

/* With a cursor of its own, which passes over all that the value does not need. */
struct value *other_run_fetch_own(struct other_run *run, struct graph_run *graph_run,
                                  const struct graph *graph, const struct edge *edge,
                                  struct error *error)
{
    if (!begin(run, graph_run, error))
        return NULL;
    const struct frame *root = &run->cursor.frames.items[0];
    struct graph_run *ours = fetch_graph_run(run->side.debugger->runtime, graph_run, graph, error);
    struct graph_run *found = NULL;
    struct value *value = NULL;
    struct cursor cursor;
    if (ours && cursor_init(&cursor, run->runtime, root->graph_run, root->plan, error)) {
        cursor.mode = CURSOR_SKIP;
        cursor.horizon = 0;
        if (reach(run, &cursor, ours, 0, &found, error) && !found)
            error_set(error, ERROR_USAGE, "its run does not come to \"%s\" here", edge->name);
        if (found)
            value = fetch_value(run->runtime, found, edge, error);
        if (!value)
            other_run_fail(run, error);
        cursor_destroy(&cursor);
    }
    graph_run_release(ours);
    return value;
}

struct value *other_run_fetch(struct other_side *side, struct graph_run *graph_run,
                              const struct edge *edge, struct error *error)
{
    struct other_run *run = (struct other_run *)side;
    return other_run_fetch_own(run, graph_run, edge->graph, other_run_match(run, edge), error);
}

bool other_run_reclaim(struct other_side *side)
{
    struct other_run *run = (struct other_run *)side;
    struct store *store = run->runtime ? &run->runtime->store : NULL;
    return store &&
           (store_drop_history(store) || store_drop_weight(store) || cursor_spill(&run->cursor));
}

void other_run_close(struct other_side *side)
{
    struct other_run *run = (struct other_run *)side;
    cursor_destroy(&run->cursor);
    run_mode_destroy(&run->run_mode);
    values_release(run->taught.items, run->taught.count);
    free(run->taught.items);
}
