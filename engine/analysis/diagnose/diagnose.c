#include "engine/analysis/diagnose/diagnose.h"

#include <inttypes.h>

#include "engine/analysis/check/check.h"
#include "engine/analysis/diagnose/incidents.h"
#include "engine/analysis/diagnose/input_range.h"
#include "engine/analysis/diagnose/quantization.h"
#include "engine/analysis/diagnose/symptoms.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/model/reach.h"

/* What the run has seen of a node, so that a loop does not repeat its findings. */
struct node_history {
    bool ran, told_loss, told_nonstandard;
};

struct diagnosis {
    struct debugger *debugger;
    struct findings *findings;
    struct incidents incidents;
    struct symptoms symptoms;
    struct node_history *nodes; /* by id */
    struct arena scratch;
};

/* Whether the real shapes are ones that the specification refuses. */
static bool watch_leniency(struct node_event *event)
{
    const struct node *node = event->node;
    if (!event->def || !(event->def->flags & OP_LENIENT) || !node_event_inputs(event))
        return false;
    struct draft *drafts = ARENA_NEW(event->run.arena, struct draft, node->input_count);
    const struct fact **inputs =
        ARENA_NEW(event->run.arena, const struct fact *, node->input_count);
    if (!drafts || !inputs)
        return error_no_memory(event->run.error);
    for (int i = 0; i < node->input_count; i++) {
        if (event->inputs[i]) {
            fact_from_value(draft_init(&drafts[i]), event->inputs[i]);
            inputs[i] = &drafts[i].fact;
        }
    }
    struct finding *finding =
        check_leniency(&event->runtime->program->ops[node->id], inputs, false, event->findings);
    if (finding)
        finding->step = event->step;
    return finding;
}

static bool watch(void *context, const struct completion *completion, struct error *error)
{
    struct diagnosis *diagnosis = context;
    struct runtime *runtime = diagnosis->debugger->runtime;
    const struct node *node = completion->node;
    const struct op *op = &runtime->program->ops[node->id];
    struct node_history *history = &diagnosis->nodes[node->id];
    struct node_event event = {
        .runtime = runtime,
        .graph_run = completion->graph_run,
        .node = node,
        .def = op->problem ? NULL : op->def,
        .step = diagnosis->debugger->cursor.steps,
        .outputs = ARENA_NEW(&diagnosis->scratch, struct value *, node->output_count),
        .extents = ARENA_NEW(&diagnosis->scratch, struct extent, node->output_count),
        .findings = diagnosis->findings,
        .is_repeat = history->ran,
        .run = { .machine = runtime->machine, .arena = &diagnosis->scratch, .error = error },
    };
    error_clear(error);
    if (!event.outputs || !event.extents)
        return error_no_memory(error);
    for (int i = 0; i < node->output_count; i++) {
        struct value *value =
            node->outputs[i] ? graph_run_find(event.graph_run, node->outputs[i]) : NULL;
        event.outputs[i] = value_lend(&diagnosis->scratch,
                                      value_on_host(runtime->machine->pool, value, error), error);
        if (value && !event.outputs[i])
            return false;
        if (value)
            event.extents[i] = statistics_extent(runtime->machine, event.outputs[i]);
    }
    incidents_watch(&diagnosis->incidents, &event);
    symptoms_watch(&diagnosis->symptoms, &event);
    history->ran = true;
    history->told_loss = history->told_loss || quantization_watch(&event, diagnosis->findings);
    history->told_nonstandard = history->told_nonstandard || watch_leniency(&event);
    arena_reset(&diagnosis->scratch);
    return !error->kind;
}

static bool cannot_run(const struct debugger *debugger, const struct node *node)
{
    const struct op *op = &debugger->runtime->program->ops[node->id];
    return op->problem && !(op->problem_kind == ERROR_UNSUPPORTED &&
                            device_runs_unknown(debugger->settings.device));
}

/* Restarts with only what can run. Faults that `check` has named need no second finding. */
static bool plan_run(struct debugger *debugger, struct arena *arena, int64_t *blocked,
                     struct error *error)
{
    const struct runtime *runtime = debugger->runtime;
    const struct graph *graph = runtime->model->graph;
    const struct graph_run *root = debugger->cursor.frames.items[0].graph_run;
    bool *marks = ARENA_NEW(arena, bool, runtime->model->edges.count);
    const struct edge **targets = ARENA_NEW(arena, const struct edge *, graph->edge_count + 1);
    if (!marks || !targets)
        return error_no_memory(error);
    for (int i = 0; i < graph->edge_count; i++) {
        const struct edge *edge = graph->edges[i];
        marks[edge->id] = !graph_run_override(root, edge) &&
                          (edge->producer ? cannot_run(debugger, edge->producer)
                                          : edge->kind == EDGE_UNDEFINED ||
                                                (edge->weight && edge->weight->problem));
    }
    reach_forward(graph, marks);
    int count = 0;
    *blocked = 0;
    for (int i = 0; i < graph->edge_count; i++) {
        const struct edge *edge = graph->edges[i];
        if (!marks[edge->id])
            targets[count++] = edge;
        *blocked += marks[edge->id] && edge->producer && !edge->index;
    }
    if (*blocked && !count)
        return debugger_restart(debugger, NULL, error);
    return debugger_restart(debugger, &(struct run_goal){ targets, *blocked ? count : 0, 1 },
                            error);
}

/* The run's account has the real values, so it takes the place of what `check` foresaw there. */
static void add_failure(struct debugger *debugger, struct findings *findings,
                        const struct error *error)
{
    enum finding_code code = finding_code_for(error->kind);
    struct label prefix = label_node(error->node);
    const char *message =
        error->message +
        (text_starts_with(error->message, prefix.text) ? strlen(prefix.text) + 2 : 0);
    size_t kept = 0;
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].node != error->node || findings->items[i].code != code)
            findings->items[kept++] = findings->items[i];
    bool foreseen = kept < findings->count;
    findings->count = kept;
    struct finding *finding = findings_add(findings, code, error->node, NULL, "%s", message);
    finding->severity = SEVERITY_ERROR;
    finding->step = debugger->cursor.steps + 1;
    finding->is_failure = true;
    finding->foreseen = foreseen;
}

static void add_axis_clash(void *context, const struct axis_conflict *conflict)
{
    findings_add(context, FINDING_AXIS_CLASH, NULL, conflict->input,
                 "the axis %s is %" PRId64 " in \"%s\" and %" PRId64 " %s. One name means one "
                 "size, and a runtime that plans its memory by that may fail",
                 conflict->axis, conflict->size, conflict->input->name, conflict->earlier_size,
                 conflict->earlier ? label_printf("in \"%s\"", conflict->earlier->name).text
                                   : "as it was fixed");
}

static void soften_made_up(const struct runtime *runtime, struct findings *findings)
{
    const struct graph *graph = runtime->model->graph;
    bool *made_up = ARENA_NEW(findings->arena, bool, runtime->model->edges.count);
    if (!made_up)
        return;
    for (int i = 0; i < graph->input_count; i++)
        made_up[graph->inputs[i]->id] =
            !runtime->inputs.items[i].source && runtime->inputs.items[i].filling == FILL_LEGAL;
    reach_forward(graph, made_up);
    for (size_t i = 0; i < findings->count; i++) {
        struct finding *finding = &findings->items[i];
        if (!finding->step || finding->foreseen || !reach_touches(finding->node, made_up))
            continue;
        const char *message = arena_printf(
            findings->arena, "with made-up inputs, %s\n    Real inputs are needed to confirm this.",
            finding->message);
        finding->made_up = true;
        if (finding->severity == SEVERITY_ERROR)
            finding->severity = SEVERITY_WARNING;
        finding->message = message ? message : finding->message;
    }
}

bool diagnose_run(struct debugger *debugger, struct findings *findings, int64_t *blocked,
                  struct error *error)
{
    struct runtime *runtime = debugger->runtime;
    const struct model *model = runtime->model;
    struct diagnosis diagnosis = { .debugger = debugger, .findings = findings };
    if (!plan_run(debugger, findings->arena, blocked, error))
        return false;
    diagnosis.nodes = ARENA_NEW(findings->arena, struct node_history, model->nodes.count);
    for (size_t i = 0; diagnosis.nodes && i < findings->count; i++)
        if (findings->items[i].node && (findings->items[i].code == FINDING_NONSTANDARD ||
                                        findings->items[i].code == FINDING_SHAPE_MISMATCH))
            diagnosis.nodes[findings->items[i].node->id].told_nonstandard = true;
    inputs_find_conflicts(&runtime->inputs, add_axis_clash, findings);
    bool ok = (diagnosis.nodes && incidents_init(&diagnosis.incidents, runtime, findings) &&
               symptoms_init(&diagnosis.symptoms, model, findings)) ||
              error_no_memory(error);

    struct move move = {
        .kind = MOVE_CONTINUE, .unstoppable = true, .watch = watch, .context = &diagnosis
    };
    const struct node *failed = NULL;
    if (ok && !debugger_move(debugger, &move, error)) {
        /* Where the fault is not the model's, there is no diagnosis. */
        ok = error->kind > ERROR_INTERRUPT;
        failed = error->node;
    }
    if (ok) {
        incidents_report(&diagnosis.incidents, model, failed, !failed && !*blocked);
        input_range_report(runtime, findings);
        symptoms_report(&diagnosis.symptoms, failed);
        if (failed)
            add_failure(debugger, findings, error);
        soften_made_up(runtime, findings);
        findings_sort(findings);
    }
    incidents_destroy(&diagnosis.incidents, model);
    arena_free(&diagnosis.scratch);
    return ok && (!findings->arena->failed || error_no_memory(error));
}

bool diagnose(struct debugger *debugger, struct findings *findings, int64_t *blocked,
              struct error *error)
{
    return check_model(debugger->runtime, findings, error) &&
           diagnose_run(debugger, findings, blocked, error);
}

bool diagnose_go_to(struct debugger *debugger, const struct finding *finding, struct error *error)
{
    if (!finding->step || finding->is_failure)
        return true;
    int64_t ran = debugger->stop.ran;
    if (!debugger_seek(debugger, finding->step, error))
        return false;
    debugger->stop.ran = ran;
    debugger->stop.reason = finding->code == FINDING_NAN     ? STOP_NAN
                            : finding->code == FINDING_INF   ? STOP_INF
                            : finding->code == FINDING_EMPTY ? STOP_EMPTY
                                                             : STOP_STEP;
    return true;
}
