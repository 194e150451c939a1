#include "engine/analysis/runtime/other_runtime.h"

#include "engine/analysis/diff/span.h"
#include "engine/analysis/runtime/exposure.h"
#include "engine/analysis/runtime/piece.h"

struct other_runtime {
    struct other_side side;
    struct backend backend;
};

struct value **other_runtime_inputs(struct runtime *runtime, struct graph_run *root,
                                    struct arena *arena, struct error *error)
{
    const struct graph *graph = root->graph;
    struct value **inputs = ARENA_NEW(arena, struct value *, graph->input_count);
    if (!inputs)
        (void)error_no_memory(error);
    for (int i = 0; inputs && i < graph->input_count; i++)
        if (!(inputs[i] = piece_value(runtime, root, graph->inputs[i], arena, error)))
            return NULL;
    return inputs;
}

static struct value *fetch_exposed(struct other_runtime *other, struct graph_run *root,
                                   const struct edge *edge, struct arena *arena,
                                   struct error *error)
{
    struct runtime *runtime = other->side.debugger->runtime;
    struct value **inputs = other_runtime_inputs(runtime, root, arena, error), *value = NULL;
    struct model *model = inputs ? piece_whole_model(runtime, root, error) : NULL;
    struct exposure exposure = { 0 };
    if (model &&
        exposure_open(&exposure, &other->backend, model, runtime->facts, inputs, edge, error)) {
        if (exposure.shows && exposure.shows[edge->id])
            value = backend_kept(&exposure.session, edge->name, error);
        else
            error_set(error, ERROR_USAGE,
                      exposure.shows ? "%s cannot give \"%s\""
                                     : "%s fails on the model, and so gives no \"%s\"",
                      other->backend.kind->title, edge->name);
        other->side.values.remark =
            exposure.model && other->backend.kind->fuses
                ? "the runtime recomputed $other as a further output, which can switch a fusion off"
                : "the runtime recomputed $other, and does not promise the same bits twice";
    }
    exposure_close(&exposure);
    model_close(model);
    return value;
}

/* From our values of what enters the subgraph, since a runtime shows nothing inside one. */
static struct value *fetch_inside(struct other_runtime *other, struct graph_run *graph_run,
                                  const struct edge *edge, struct arena *arena, struct error *error)
{
    struct runtime *runtime = other->side.debugger->runtime;
    struct piece_request request = { .runtime = runtime, .graph_run = graph_run, .runs = true };
    bool *outside = ARENA_NEW(arena, bool, runtime->model->edges.count);
    for (size_t i = 0; outside && i < runtime->model->edges.count; i++)
        outside[i] = runtime->model->edges.items[i]->graph != edge->graph;
    struct piece piece = { 0 };
    struct outcome outcome;
    struct value *value = NULL;
    if (((outside && span_find(&request.nodes, runtime->facts, edge, outside, true, arena)) ||
         error_no_memory(error)) &&
        piece_make(&piece, &request, error) &&
        backend_trial_run(&other->backend, &piece.trial, &outcome, error)) {
        for (int i = 0; !value && i < piece.trial.model->graph->output_count; i++)
            value = piece.edges[i] == edge ? value_retain(piece.trial.outputs[i]) : NULL;
        if (!value)
            error_set(error, ERROR_USAGE, "%s cannot give \"%s\": %s", other->backend.kind->title,
                      edge->name, outcome.message);
    }
    other->side.values.remark =
        "the runtime recomputed $other from our values of what enters the subgraph";
    piece_free(&piece);
    return value;
}

static struct value *fetch(struct other_side *side, struct graph_run *graph_run,
                           const struct edge *edge, struct error *error)
{
    struct other_runtime *other = (struct other_runtime *)side;
    struct runtime *runtime = side->debugger->runtime;
    if (!edge->producer)
        return fetch_value(runtime, graph_run, edge, error);
    struct arena arena = { 0 };
    struct graph_run *own = fetch_graph_run(runtime, graph_run, edge->graph, error);
    struct value *value =
        own ? (edge->graph->owner ? fetch_inside : fetch_exposed)(other, own, edge, &arena, error)
            : NULL;
    side->values.remark = value ? side->values.remark : NULL;
    arena_free(&arena);
    graph_run_release(own);
    return value;
}

static bool open_side(struct other_side *side, const struct other_request *request,
                      const struct name_map *map, struct text *notes, struct error *error)
{
    (void)map, (void)notes, (void)error;
    const struct model *model = side->debugger->runtime->model;
    side->passes = request->passes;
    for (size_t i = 0; i < model->edges.count; i++)
        side->names[i] = model->edges.items[i]->name;
    return true;
}

static void close_side(struct other_side *side)
{
    (void)side;
}

bool other_runtime_open(struct debugger *debugger, const struct backend *backend, int64_t passes,
                        struct error *error)
{
    static const struct other_kind kind = {
        .size = sizeof(struct other_runtime), .open = open_side, .fetch = fetch, .close = close_side
    };
    struct other_request request = { .name = backend->kind->name, .passes = passes, .kind = &kind };
    struct other_runtime *other =
        (struct other_runtime *)other_open(debugger, &request, NULL, error);
    if (!other)
        return false;
    other->backend = *backend;
    struct backend_options *options = &other->backend.options;
    const char **strings[] = { &options->provider, &options->optimize, &options->disable,
                               &options->custom_ops };
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        *strings[i] = *strings[i] ? arena_printf(&other->side.arena, "%s", *strings[i]) : NULL;
    if (other->side.arena.failed)
        runtime_set_other(debugger->runtime, NULL);
    return debugger->runtime->other || error_no_memory(error);
}
