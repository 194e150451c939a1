#include "engine/analysis/edits/dry_run.h"

#include <stdlib.h>

static bool reclaim(void *owner)
{
    const struct dry_run *dry_run = owner;
    struct store *store = &dry_run->runtime->store;
    return store_drop_history(store) || store_drop_weight(store) ||
           (dry_run->outer_reclaim && dry_run->outer_reclaim(dry_run->outer_owner));
}

bool dry_run_give(struct dry_run *dry_run, const struct edge *input, const struct value *value,
                  struct error *error)
{
    struct inputs *inputs = &dry_run->runtime->inputs;
    struct text notes = { 0 };
    struct value *fitted = inputs_fit(inputs, input, value, &notes, error);
    text_free(&notes);
    bool ok = fitted && (fitted->kind != VALUE_TENSOR || fitted == value ||
                         error_fail(error, ERROR_USAGE, "the input \"%s\" does not take %s",
                                    input->name, label_value(value).text));
    ok = ok && inputs_set(inputs, input, fitted, "a dry run", FILL_LEGAL, error);
    value_release(fitted);
    return ok;
}

static bool take_users_inputs(struct dry_run *dry_run, const struct inputs *users,
                              struct error *error)
{
    const struct graph *graph = dry_run->runtime->model->graph;
    for (size_t i = 0; i < users->axes.count; i++)
        if (!inputs_fix_axis(&dry_run->runtime->inputs, users->axes.items[i].name,
                             users->axes.items[i].size, error) &&
            error_is_circumstance(error))
            return false;
    for (int i = 0; i < users->model->graph->input_count; i++) {
        const struct edge *edge = table_get(&graph->by_name, users->model->graph->inputs[i]->name);
        if (edge && edge->kind == EDGE_INPUT && users->items[i].source &&
            !dry_run_give(dry_run, edge, users->items[i].value, error) &&
            error_is_circumstance(error))
            return false;
    }
    error_clear(error);
    return true;
}

bool dry_run_open(struct dry_run *dry_run, struct debugger *debugger, const struct model *model,
                  struct error *error)
{
    struct pool *pool = &debugger->pool;
    *dry_run = (struct dry_run){ .outer_reclaim = pool->reclaim, .outer_owner = pool->owner };
    dry_run->runtime =
        runtime_new(model_retain(model), &debugger->machine, debugger->settings.seed, error);
    if (!dry_run->runtime)
        return false;
    dry_run->runtime->tick = debugger->runtime->tick;
    dry_run->runtime->tick_context = debugger->runtime->tick_context;
    pool->reclaim = reclaim;
    pool->owner = dry_run;
    return take_users_inputs(dry_run, &debugger->runtime->inputs, error);
}

void dry_run_close(struct dry_run *dry_run)
{
    if (!dry_run->runtime)
        return;
    struct pool *pool = dry_run->runtime->machine->pool;
    pool->reclaim = dry_run->outer_reclaim;
    pool->owner = dry_run->outer_owner;
    arena_free(&dry_run->arena);
    runtime_free(dry_run->runtime);
    dry_run->runtime = NULL;
}

struct value *dry_run_input(struct dry_run *dry_run, const struct edge *input, struct error *error)
{
    struct runtime *runtime = dry_run->runtime;
    return value_lend(&dry_run->arena, inputs_get(&runtime->inputs, runtime->facts, input, error),
                      error);
}

static void release_run(void *run)
{
    graph_run_release(run);
}

struct graph_run *dry_run_start(struct dry_run *dry_run, struct value *const *inputs,
                                struct error *error)
{
    struct graph_run *run = runtime_root(dry_run->runtime);
    if (!run || !arena_defer(&dry_run->arena, release_run, run)) {
        (void)error_no_memory(error);
        return NULL;
    }
    for (int i = 0; inputs && i < run->graph->input_count; i++)
        run->arguments[i] = value_retain(inputs[i]);
    return run;
}

/* One pass computes them all. Only after a failure is each asked for alone. */
struct value **dry_run_values(struct dry_run *dry_run, struct graph_run *run,
                              const struct edge *const *edges, int count, struct error *failure,
                              struct error *error)
{
    struct value **values = ARENA_NEW(&dry_run->arena, struct value *, count);
    struct plan *plan = values ? plan_for(run->graph, edges, count, NULL, NULL, NULL) : NULL;
    struct cursor cursor;
    error_clear(failure);
    if (!cursor_init(&cursor, dry_run->runtime, run, plan, error)) {
        free(plan);
        return NULL;
    }
    bool ok = cursor_finish(&cursor, error) || !error_is_circumstance(error);
    for (int i = 0; ok && i < count; i++) {
        values[i] =
            value_lend(&dry_run->arena, fetch_value(dry_run->runtime, run, edges[i], error), error);
        ok = values[i] || !error_is_circumstance(error);
        if (!values[i] && !failure->kind)
            *failure = *error;
    }
    cursor_destroy(&cursor);
    free(plan);
    /* These blame nodes of a model that the caller may close before anyone looks. */
    error->node = failure->node = NULL;
    if (ok)
        error_clear(error);
    return ok ? values : NULL;
}
