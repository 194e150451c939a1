/* Opening, restarting and changing a run. */
#include "engine/debugger/debugger.h"

#include <stdlib.h>
#include <string.h>

#include "engine/exec/feeds.h"
#include "engine/formats/arrays/sets.h"

/* What is cheapest to get back goes first. A few checkpoints are worth more than weights, which
 * only have to be read again; the values that the run still needs go last. */
static bool reclaim(void *owner)
{
    enum { FEW_CHECKPOINTS = 4 };
    struct debugger *debugger = owner;
    struct checkpoints *checkpoints = &debugger->checkpoints;
    if (!debugger->runtime)
        return false;
    struct store *store = &debugger->runtime->store;
    struct counterpart *other = debugger->runtime->counterpart;
    return store_drop_history(store) ||
           (checkpoints->count > FEW_CHECKPOINTS && checkpoints_thin(checkpoints)) ||
           store_drop_weight(store) || checkpoints_thin(checkpoints) ||
           (other && other->reclaim(other)) || cursor_spill(&debugger->cursor);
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
    sets_free(debugger->samples);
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
    debugger->revision++;
    return true;
}

/* What the user has set up, on its way to a model that was read again. */
struct carrier {
    const struct runtime *old;
    struct runtime *runtime;
    struct text *notes;
    struct error error;
    bool starved; /* something still applied, and there was no memory for it */
};

static void note_dropped(struct carrier *carrier, const char *what)
{
    carrier->starved |= carrier->error.kind == ERROR_MEMORY;
    if (!carrier->starved)
        text_printf(carrier->notes, "%s was dropped: %s\n", what, carrier->error.message);
}

static void carry_inputs(struct carrier *carrier)
{
    const struct runtime *old = carrier->old;
    struct runtime *runtime = carrier->runtime;
    struct error *error = &carrier->error;
    for (size_t i = 0; i < old->inputs.axes.count; i++) {
        const struct fixed_axis *axis = &old->inputs.axes.items[i];
        if (!inputs_fix_axis(&runtime->inputs, axis->name, axis->size, error))
            note_dropped(carrier, "a fixed axis");
    }
    for (int i = 0; i < old->model->graph->input_count; i++) {
        const struct input *input = &old->inputs.items[i];
        if (!input->source && input->filling == FILL_LEGAL)
            continue;
        const struct edge *edge =
            inputs_find(runtime->model, old->model->graph->inputs[i]->name, error);
        if (edge && edge->kind != EDGE_INPUT)
            continue;
        struct value *value =
            edge && input->source
                ? inputs_fit(&runtime->inputs, edge, input->value, carrier->notes, error)
                : NULL;
        if (!edge || (input->source && !value) ||
            !inputs_set(&runtime->inputs, edge, value, input->source, input->filling, error))
            note_dropped(carrier, "an input");
        else if ((runtime->inputs.items[edge->index].of_sample = input->of_sample))
            runtime->inputs.sample = old->inputs.sample;
        value_release(value);
    }
}

static void carry_feeds(struct carrier *carrier)
{
    const struct runtime *old = carrier->old;
    struct runtime *runtime = carrier->runtime;
    struct error *error = &carrier->error;
    for (int i = 0; i < old->model->graph->input_count; i++) {
        const char *feed = old->inputs.items[i].feed;
        const struct edge *edge =
            feed ? inputs_find(runtime->model, old->model->graph->inputs[i]->name, error) : NULL;
        if (feed && !(edge && feeds_set(runtime, edge, feed, error)))
            note_dropped(carrier, "a feed");
    }
}

static void carry_breakpoints(struct carrier *carrier, const struct breakpoints *old,
                              struct breakpoints *kept)
{
    for (size_t i = 0; i < old->list.count; i++) {
        const struct breakpoint *breakpoint = &old->list.items[i];
        kept->last_number = breakpoint->number - 1;
        struct breakpoint *added = breakpoints_add(kept, carrier->runtime, breakpoint->where,
                                                   breakpoint->condition, &carrier->error);
        if (added)
            added->enabled = breakpoint->enabled;
        else
            note_dropped(carrier, label_printf("breakpoint %d", breakpoint->number).text);
    }
    kept->last_number = old->last_number;
}

static void carry_run_mode(struct carrier *carrier)
{
    const struct run_mode *old = timeline_latest(&carrier->old->timeline);
    if (!runtime_change(carrier->runtime, NULL, old->device, old->precision, old->except,
                        &carrier->error))
        note_dropped(carrier, "the precision");
}

bool debugger_open(struct debugger *debugger, struct model *model, bool keep, struct text *notes,
                   struct error *error)
{
    struct runtime *runtime =
        runtime_new(model, &debugger->machine, debugger->settings.seed, error);
    struct breakpoints breakpoints = { 0 };
    if (!runtime)
        return false;
    runtime->tick = tick;
    runtime->tick_context = debugger;
    runtime->timeline.changes.items[0].run_mode.device = debugger->settings.device;
    struct carrier carrier = { .old = debugger->runtime, .runtime = runtime, .notes = notes };
    if (keep && debugger->runtime) {
        carry_run_mode(&carrier);
        carry_inputs(&carrier);
        carry_feeds(&carrier);
        carry_breakpoints(&carrier, &debugger->breakpoints, &breakpoints);
        if (debugger->runtime->store.overrides.count)
            text_add(notes, "the values that were set were dropped\n");
    }
    if (carrier.starved)
        (void)error_no_memory(error);
    if (carrier.starved || (runtime->inputs.axes.count && !runtime_refresh_facts(runtime, error)) ||
        !begin_run(debugger, runtime, NULL, error)) {
        breakpoints_clear(&breakpoints);
        runtime_free(runtime);
        return false;
    }
    breakpoints_clear(&debugger->breakpoints);
    runtime_free(debugger->runtime);
    if (!keep) {
        sets_free(debugger->samples);
        debugger->samples = NULL;
    }
    debugger->breakpoints = breakpoints;
    debugger->runtime = runtime;
    return true;
}

bool debugger_restart(struct debugger *debugger, const struct edge *const *targets, int count,
                      struct error *error)
{
    const struct graph_run *root = debugger->cursor.frames.items[0].graph_run;
    struct plan *plan =
        count ? plan_for(root->graph, targets, count, NULL, graph_run_is_set, root) : NULL;
    if (count && !plan)
        return error_no_memory(error);
    return begin_run(debugger, debugger->runtime, plan, error);
}

bool debugger_set_input(struct debugger *debugger, const struct edge *edge,
                        const struct value *value, const char *source, enum filling filling,
                        struct error *error)
{
    struct runtime *runtime = debugger->runtime;
    if (edge->weight && !value)
        return error_fail(error, ERROR_USAGE, "\"%s\" has a weight, so it is never made up",
                          edge->name);
    if (!debugger_restart(debugger, NULL, 0, error))
        return false;
    runtime_set_counterpart(runtime, NULL);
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
    runtime_set_counterpart(debugger->runtime, NULL);
    return debugger_restart(debugger, NULL, 0, error) &&
           runtime_refresh_facts(debugger->runtime, error);
}

struct viewpoint debugger_viewpoint(struct debugger *debugger)
{
    const struct cursor *cursor = &debugger->cursor;
    struct graph_run *here = cursor_top(cursor)->graph_run;
    const struct stop *stop = &debugger->stop;
    bool failed = stop->node && (stop->reason == STOP_ERROR || stop->reason == STOP_UNSUPPORTED);
    if (failed)
        return (struct viewpoint){ debugger->runtime, here, stop->node, here };
    return (struct viewpoint){ debugger->runtime, here, cursor->last.node, cursor->last.graph_run };
}

struct value *debugger_value(struct debugger *debugger, const struct edge *edge,
                             struct error *error)
{
    return fetch_value(debugger->runtime, cursor_top(&debugger->cursor)->graph_run, edge, error);
}

const struct node_record *debugger_node_record(const struct debugger *debugger,
                                               const struct node *node)
{
    const struct node_record *record = &debugger->nodes[node->id];
    const struct cursor *cursor = &debugger->cursor;
    return record->step > cursor->frames.items[0].entered_at && record->step <= cursor->steps
               ? record
               : NULL;
}

const struct edge_record *debugger_edge_record(const struct debugger *debugger,
                                               const struct edge *edge)
{
    const struct edge_record *record = &debugger->edges[edge->id];
    bool made = edge->producer && debugger_node_record(debugger, edge->producer);
    return made && (record->dtype || record->kind) ? record : NULL;
}

void edge_record_to_fact(const struct edge_record *record, struct fact *draft)
{
    draft->kind = record->kind;
    draft->dtype = record->dtype;
    if (record->kind == VALUE_TENSOR)
        fact_set_shape(draft, &record->shape);
    else if (record->kind == VALUE_SEQUENCE)
        draft->length = dim_of(record->shape.dims[0]);
}

bool debugger_actual_fact(const struct debugger *debugger, const struct edge *edge,
                          struct fact *draft)
{
    const struct edge_record *record = debugger_edge_record(debugger, edge);
    bool is_input = edge->kind == EDGE_INPUT && !edge->graph->owner;
    const struct value *input =
        is_input ? debugger->cursor.frames.items[0].graph_run->arguments[edge->index] : NULL;
    if (is_input && !input)
        input = debugger->runtime->inputs.items[edge->index].value;
    if (record)
        edge_record_to_fact(record, draft);
    else if (input)
        fact_from_value(draft, input);
    return record || input;
}
