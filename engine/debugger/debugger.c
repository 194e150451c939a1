/* Opening, restarting and changing a run. */
#include "engine/debugger/debugger.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/debugger/carry_over.h"
#include "engine/formats/arrays/sets.h"

/* What is cheapest to get back goes first. A few checkpoints are worth more than weights, which
 * only have to be read again; the values that the run still needs go next, and last those that
 * were printed, which cannot be computed again. */
static bool reclaim(void *owner)
{
    enum { FEW_CHECKPOINTS = 4 };
    struct debugger *debugger = owner;
    struct checkpoints *checkpoints = &debugger->checkpoints;
    if (!debugger->runtime)
        return false;
    struct store *store = &debugger->runtime->store;
    struct other_values *other = debugger->runtime->other;
    return store_drop_history(store) ||
           (checkpoints->count > FEW_CHECKPOINTS && checkpoints_thin(checkpoints)) ||
           store_drop_weight(store) || checkpoints_thin(checkpoints) ||
           (other && other->reclaim(other)) || cursor_spill(&debugger->cursor) ||
           variables_drop_history(&debugger->variables);
}

static void tick(void *context)
{
    const struct debugger *debugger = context;
    if (debugger->tick)
        debugger->tick(debugger->tick_context);
}

void debugger_init(struct debugger *debugger, struct settings settings)
{
    settings.device = settings.device ? settings.device : &cpu_device;
    *debugger = (struct debugger){ .settings = settings };
    pool_init(&debugger->pool, settings.memory);
    debugger->pool.reclaim = reclaim;
    debugger->pool.owner = debugger;
    debugger->machine = machine_open(settings.threads, &debugger->cancel, &debugger->pool);
}

static void show_progress(const struct debugger *debugger)
{
    const struct progress *progress = &debugger->progress;
    if (debugger->settings.show_progress && !debugger->tick)
        debugger->settings.show_progress(progress->done, progress->due, progress->noun);
}

void debugger_progress(struct debugger *debugger, int64_t done, int64_t due, const char *noun)
{
    enum { MILLIS_APART = 100 };
    struct progress *progress = &debugger->progress;
    if (!progress->due)
        progress->shown_at = clock_millis();
    progress->noun = noun;
    progress->done = done;
    progress->due = due;
    if (clock_millis() > progress->shown_at + MILLIS_APART) {
        show_progress(debugger);
        progress->shown_at = clock_millis();
    }
}

void debugger_end_progress(struct debugger *debugger)
{
    debugger->progress.due = 0;
    show_progress(debugger);
}

static void end_run(struct debugger *debugger)
{
    checkpoints_clear(&debugger->checkpoints);
    cursor_destroy(&debugger->cursor);
    free(debugger->targets);
    free(debugger->nodes);
    free(debugger->edges);
}

void debugger_destroy(struct debugger *debugger)
{
    end_run(debugger);
    breakpoints_clear(&debugger->breakpoints);
    runtime_free(debugger->runtime);
    edit_history_clear(&debugger->edits);
    sets_free(debugger->samples);
    variables_destroy(&debugger->variables);
    glossary_free(&debugger->glossary);
    machine_close(&debugger->machine);
    pool_destroy(&debugger->pool);
}

/* Takes `targets` over. All is made before anything is given up, so a failure changes nothing. */
static bool begin_run(struct debugger *debugger, struct runtime *runtime, struct plan *targets,
                      struct error *error)
{
    const struct model *model = runtime->model;
    struct node_record *nodes = calloc(model->nodes.count + 1, sizeof *nodes);
    struct edge_record *edges = calloc(model->edges.count + 1, sizeof *edges);
    struct graph_run *root = nodes && edges ? runtime_root(runtime) : NULL;
    struct cursor cursor;
    bool ok = cursor_init(&cursor, runtime, root,
                          targets ? targets : runtime_plan(runtime, model->graph), error);
    graph_run_release(root);
    if (!ok) {
        free(nodes);
        free(edges);
        free(targets);
        return false;
    }
    end_run(debugger);
    timeline_restart(&runtime->timeline);
    debugger->cursor = cursor;
    debugger->targets = targets;
    debugger->nodes = nodes;
    debugger->edges = edges;
    debugger->stop = (struct stop){ .reason = STOP_STEP };
    debugger->announced = false;
    debugger->small_moves = 0;
    debugger->selected_frame = 0;
    debugger->revision++;
    return true;
}

bool debugger_switch(struct debugger *debugger, struct model *model,
                     const struct carry_request *request, struct past_edit *before,
                     struct error *error)
{
    struct runtime *runtime =
        runtime_new(model, &debugger->machine, debugger->settings.seed, error);
    struct breakpoints breakpoints = { .variables = &debugger->variables };
    if (!runtime)
        return false;
    runtime->tick = tick;
    runtime->tick_context = debugger;
    runtime->timeline.changes.items[0].run_mode.device = debugger->settings.device;
    bool carried = !request || !debugger->runtime ||
                   carry_over(debugger, runtime, &breakpoints, request, error);
    if (!carried || (runtime->inputs.axes.count && !runtime_refresh_facts(runtime, error)) ||
        !begin_run(debugger, runtime, NULL, error)) {
        breakpoints_clear(&breakpoints);
        runtime_free(runtime);
        return false;
    }
    before->breakpoints = debugger->breakpoints;
    before->runtime = debugger->runtime;
    debugger->breakpoints = breakpoints;
    debugger->runtime = runtime;
    return true;
}

bool debugger_open(struct debugger *debugger, struct model *model, bool keep, struct text *notes,
                   struct error *error)
{
    struct past_edit before = { 0 };
    if (!debugger_switch(debugger, model, keep ? &(struct carry_request){ .notes = notes } : NULL,
                         &before, error))
        return false;
    past_edit_free(&before);
    edit_history_clear(&debugger->edits);
    if (!keep) {
        sets_free(debugger->samples);
        debugger->samples = NULL;
    }
    return true;
}

bool debugger_restart(struct debugger *debugger, const struct run_goal *goal, struct error *error)
{
    const struct graph_run *root = debugger->cursor.frames.items[0].graph_run;
    struct plan *plan = NULL;
    if (goal && goal->target_count &&
        !(plan = plan_for(root->graph, goal->targets, goal->target_count, NULL, graph_run_is_set,
                          root)))
        return error_no_memory(error);
    if (!begin_run(debugger, debugger->runtime, plan, error))
        return false;
    debugger->cursor.passes = goal ? max_i64(goal->passes, 1) : 1;
    return true;
}

static void outdate_other(struct runtime *runtime)
{
    if (runtime->other)
        runtime->other->is_current = false;
}

bool debugger_set_input(struct debugger *debugger, const struct edge *edge,
                        const struct value *value, const char *source, enum filling filling,
                        struct error *error)
{
    struct runtime *runtime = debugger->runtime;
    if (edge->weight && !value)
        return error_fail(error, ERROR_USAGE, "\"%s\" has a weight, so it is never made up",
                          edge->name);
    if (!debugger_restart(debugger, NULL, error))
        return false;
    outdate_other(runtime);
    if (edge->weight)
        return store_override(&runtime->store, NULL, edge, value) || error_no_memory(error);
    return inputs_set(&runtime->inputs, edge, value, source, filling, error) &&
           store_override(&runtime->store, NULL, edge, NULL);
}

bool debugger_fix_axis(struct debugger *debugger, const char *name, int64_t size,
                       struct error *error)
{
    if (!inputs_fix_axis(&debugger->runtime->inputs, name, size, error))
        return false;
    outdate_other(debugger->runtime);
    return debugger_restart(debugger, NULL, error) &&
           runtime_refresh_facts(debugger->runtime, error);
}

struct viewpoint debugger_viewpoint(struct debugger *debugger)
{
    const struct cursor *cursor = &debugger->cursor;
    const struct frame *frame = cursor_top(cursor) - debugger->selected_frame;
    const struct stop *stop = &debugger->stop;
    struct viewpoint viewpoint = { debugger->runtime, frame->graph_run, stop->node,
                                   frame->graph_run, &debugger->variables };
    bool failed = stop->node && (stop->reason == STOP_ERROR || stop->reason == STOP_UNSUPPORTED);
    if (debugger->selected_frame) {
        viewpoint.node = frame->plan->nodes[frame->position];
    } else if (!failed) {
        viewpoint.node = cursor->last.node;
        viewpoint.node_graph_run = cursor->last.graph_run;
    }
    return viewpoint;
}

struct value *debugger_value(struct debugger *debugger, const struct edge *edge,
                             struct error *error)
{
    return fetch_value(debugger->runtime, debugger_viewpoint(debugger).graph_run, edge, error);
}
