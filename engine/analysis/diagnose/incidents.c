#include "engine/analysis/diagnose/incidents.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "engine/report/value_text.h"

struct incident {
    const struct node *node; /* NULL for an input */
    const struct edge *edge;
    int64_t step;
    bool is_nan;
    bool
        overflow; /* a finite result was too large for its type, as against a pole such as log(0) */
    bool like_mask; /* -inf from a mask's own value, or from constants */
    bool half;      /* in float16 */
    const char *cause;

    const struct node *nan_at, *vanished_at; /* where an Inf first became NaN, and finite */
    const struct edge *nan_edge;
    int64_t nan_step;
    int joins;                  /* the number of an earlier incident whose fate it shares, or 0 */
    const struct edge *reaches; /* the first output that it spoils */
    bool reaches_finite, breaks_node, may_live_on;
    struct place_list keep;
};

static struct incident *incident_of(const struct incidents *incidents, int number)
{
    return &incidents->list.items[number - 1];
}

static void set_taint(struct incidents *incidents, const struct edge *edge, struct taint taint,
                      int number)
{
    value_release(incidents->taints[edge->id].mask);
    incidents->taints[edge->id] = taint;
    incidents->taints[edge->id].incident = taint.kind ? number : 0;
}

static int64_t first_offset(const struct value *tensor, bool nan)
{
    int64_t offset = 0;
    while (offset < tensor->count - 1 &&
           !(nan ? isnan(tensor_f64(tensor, offset)) : isinf(tensor_f64(tensor, offset))))
        offset++;
    return offset;
}

static struct label label_place(struct machine *machine, const struct edge *edge,
                                const struct value *tensor, int64_t offset, bool nan)
{
    struct statistics statistics = statistics_of(machine, tensor);
    return label_printf("at %s of \"%s\" (%" PRId64 " of %s)",
                        label_position(&tensor->shape, offset).text, edge->name,
                        nan ? statistics.nan : statistics.inf,
                        label_plural(tensor->count, "element").text);
}

static void add_given(struct incidents *incidents, struct machine *machine, const struct edge *edge,
                      const struct value *value)
{
    /* An Inf that the user gives is most likely a mask. */
    if (!value || !value_is_real(value) || !(statistics_nonfinite(machine, value) & HAS_NAN))
        return;
    struct incident incident = { .edge = edge, .is_nan = true };
    incident.cause =
        arena_printf(incidents->findings->arena, "a NaN is already in what was given, %s",
                     label_place(machine, edge, value, first_offset(value, true), true).text);
    if (incident.cause && VECTOR_PUSH(&incidents->list, incident))
        set_taint(incidents, edge, (struct taint){ .kind = TAINT_VISIBLE },
                  (int)incidents->list.count);
    else
        incidents->findings->arena->failed = true;
}

bool incidents_init(struct incidents *incidents, struct runtime *runtime, struct findings *findings)
{
    const struct model *model = runtime->model;
    *incidents = (struct incidents){ .findings = findings };
    incidents->taints = ARENA_NEW(findings->arena, struct taint, model->edges.count);
    incidents->by_node = ARENA_NEW(findings->arena, int, model->nodes.count);
    if (!incidents->taints || !incidents->by_node)
        return false;
    for (int i = 0; i < model->graph->input_count; i++)
        add_given(incidents, runtime->machine, model->graph->inputs[i],
                  runtime->inputs.items[i].value);
    for (size_t i = 0; i < runtime->store.overrides.count; i++) {
        const struct override *override = &runtime->store.overrides.items[i];
        if (!override->edge->producer)
            add_given(incidents, runtime->machine, override->edge, override->value);
    }
    return true;
}

void incidents_destroy(struct incidents *incidents, const struct model *model)
{
    for (size_t i = 0; incidents->taints && i < model->edges.count; i++)
        value_release(incidents->taints[i].mask);
    free(incidents->list.items);
}

/* What the operands at an infinite element say of it. */
static void classify_inf(struct node_event *event, const struct value *out, int64_t offset,
                         struct incident *incident)
{
    bool elementwise = node_event_is_elementwise(event, out), has_zero = false,
         has_mask_value = false;
    for (int i = 0; elementwise && i < event->node->input_count; i++) {
        const struct value *in = event->inputs[i];
        double x = in && value_is_real(in)
                       ? tensor_f64(in, node_event_matching_offset(in, out, offset))
                       : 1;
        has_zero |= x == 0;
        has_mask_value |= x <= 0.99 * dtype_table[out->dtype].lowest;
    }
    incident->overflow = !has_zero && !op_has(event->def, TRAIT_HAS_POLE);
    incident->like_mask =
        tensor_f64(out, offset) < 0 && (has_mask_value || op_has(event->def, TRAIT_LOGARITHM) ||
                                        !event->runtime->facts->varies[event->node->id]);
    incident->half = incident->overflow && out->dtype == DTYPE_F16;
}

static const char *describe_birth(struct node_event *event, struct arena *arena,
                                  const struct value *out, int64_t offset,
                                  const struct incident *incident)
{
    struct label place =
        label_place(event->run.machine, incident->edge, out, offset, incident->is_nan);
    struct label how = node_event_describe_element(event, out, offset);
    const struct graph_run *loop = graph_run_loop(event->graph_run);
    struct label when =
        loop ? label_printf(", in iteration %" PRId64, loop->iteration) : label_printf("%s", "");
    if (graph_run_override(event->graph_run, incident->edge))
        return arena_printf(arena, "the value that was set is %s %s%s",
                            label_element(out, offset).text, place.text, when.text);
    if (incident->is_nan && op_has(event->def, TRAIT_SOFTMAX) && event->inputs &&
        tensor_f64(event->inputs[0], offset) == -INFINITY)
        return arena_printf(arena,
                            "a whole row is masked with -inf, and its softmax is 0 / 0: NaN %s%s",
                            place.text, when.text);
    if (incident->overflow)
        return arena_printf(arena, "%s passes %s, the largest %s, %s%s", how.text,
                            label_real(dtype_table[out->dtype].highest, 5).text,
                            dtype_name(out->dtype), place.text, when.text);
    return arena_printf(arena, "%s is %s %s%s", how.text,
                        incident->is_nan ? "NaN" : label_element(out, offset).text, place.text,
                        when.text);
}

/* What the output has that no input had. An empty input has a finding of its own. */
static unsigned fresh_nonfinite(struct node_event *event, int output)
{
    unsigned fresh = event->extents[output].nonfinite;
    struct value **inputs =
        fresh && event->def && !event->def->moves ? node_event_inputs(event) : NULL;
    bool computes = false;
    for (int i = 0; inputs && i < event->node->input_count; i++) {
        computes |= inputs[i] && (dtype_is_float(inputs[i]->dtype) || event->def->symbolic);
        if (inputs[i])
            fresh &=
                i || inputs[i]->count ? ~statistics_nonfinite(event->run.machine, inputs[i]) : 0;
    }
    return computes && value_is_real(event->outputs[output]) ? fresh : 0;
}

static int begin_incident(struct incidents *incidents, struct node_event *event, int output,
                          unsigned fresh)
{
    int *number = &incidents->by_node[event->node->id];
    const struct value *out = event->outputs[output];
    if (*number)
        return *number;
    struct incident incident = { .node = event->node,
                                 .edge = event->node->outputs[output],
                                 .step = event->step };
    incident.is_nan = fresh & HAS_NAN;
    int64_t offset = first_offset(out, incident.is_nan);
    if (!incident.is_nan)
        classify_inf(event, out, offset, &incident);
    keep_list_add(&incident.keep, event);
    incident.cause = describe_birth(event, incidents->findings->arena, out, offset, &incident);
    if (incident.cause && VECTOR_PUSH(&incidents->list, incident))
        *number = (int)incidents->list.count;
    else
        (void)error_no_memory(event->run.error);
    return *number;
}

/* The earliest incident that taints any of the edges, with which the others are then joined. */
static int earliest(struct incidents *incidents, const struct edge *const *edges, int count,
                    int found, bool *hidden)
{
    for (int i = 0; i < count; i++) {
        const struct taint *taint = edges[i] ? &incidents->taints[edges[i]->id] : NULL;
        if (!taint || !taint->kind)
            continue;
        *hidden |= taint->kind != TAINT_VISIBLE;
        if (found && found != taint->incident)
            incident_of(incidents, (int)max_i64(found, taint->incident))->joins =
                (int)min_i64(found, taint->incident);
        found = found && found < taint->incident ? found : taint->incident;
    }
    return found;
}

/* Across a subgraph's border, a value is tainted by whatever may have flowed into it. */
static void cross_border(struct incidents *incidents, const struct node *owner,
                         const struct edge *edge, unsigned nonfinite)
{
    bool hidden = false;
    int number =
        earliest(incidents, owner->inputs, edge->producer ? 0 : owner->input_count, 0, &hidden);
    for (int i = 0; i < owner->subgraph_count; i++)
        number = earliest(incidents, owner->subgraphs[i]->outputs,
                          owner->subgraphs[i]->output_count, number, &hidden);
    struct taint taint = { .kind = !number     ? TAINT_NONE
                                   : hidden    ? TAINT_ALL
                                   : nonfinite ? TAINT_VISIBLE
                                               : TAINT_NONE };
    set_taint(incidents, edge, taint, number);
}

static void taint_arguments(struct incidents *incidents, struct node_event *event)
{
    for (int i = 0; incidents->list.count && i < event->node->input_count; i++) {
        const struct edge *edge = event->node->inputs[i];
        if (edge && edge->kind == EDGE_INPUT && edge->graph->owner && node_event_inputs(event))
            cross_border(incidents, edge->graph->owner, edge,
                         statistics_nonfinite(event->run.machine, event->inputs[i]));
    }
}

static void follow(struct incidents *incidents, struct node_event *event, int output, int number,
                   bool hidden)
{
    struct incident *incident = incident_of(incidents, number);
    const struct edge *edge = event->node->outputs[output];
    unsigned nonfinite = event->extents[output].nonfinite;
    /* A mask has done its work once it has been exponentiated. */
    bool masks =
        incident->like_mask && !hidden && !nonfinite && op_has(event->def, TRAIT_EXPONENTIATES);
    struct taint taint = { TAINT_NONE, NULL, 0 };
    if (!masks)
        taint = taint_follow(event, incidents->taints, output,
                             !incident->overflow || incident->like_mask);
    set_taint(incidents, edge, taint, number);
    if (incident->is_nan || incident->nan_at || incident->vanished_at)
        return;
    if (incident->half)
        keep_list_add(&incident->keep, event);
    if (taint.kind && (nonfinite & HAS_NAN)) {
        incident->nan_at = event->node;
        incident->nan_edge = edge;
        incident->nan_step = event->step;
    } else if (taint.kind && !nonfinite) {
        incident->vanished_at = event->node;
    }
}

void incidents_watch(struct incidents *incidents, struct node_event *event)
{
    const struct node *node = event->node;
    bool hidden = false;
    taint_arguments(incidents, event);
    int number = earliest(incidents, node->inputs, node->input_count, 0, &hidden);
    for (int i = 0; i < node->output_count; i++) {
        if (!event->outputs[i])
            continue;
        bool own_fault = !number || incident_of(incidents, number)->like_mask;
        unsigned fresh = own_fault && !node->subgraph_count ? fresh_nonfinite(event, i) : 0;
        if (node->subgraph_count)
            cross_border(incidents, node, node->outputs[i], event->extents[i].nonfinite);
        else if (number && !fresh)
            follow(incidents, event, i, number, hidden);
        else if (fresh && begin_incident(incidents, event, i, fresh))
            set_taint(incidents, node->outputs[i], (struct taint){ .kind = TAINT_VISIBLE },
                      incidents->by_node[node->id]);
        else
            set_taint(incidents, node->outputs[i], (struct taint){ .kind = TAINT_NONE }, 0);
    }
}

static void settle_fates(struct incidents *incidents, const struct model *model,
                         const struct node *failed)
{
    for (int i = model->graph->output_count - 1; i >= 0; i--) {
        const struct taint *taint = &incidents->taints[model->graph->outputs[i]->id];
        if (taint->kind) {
            incident_of(incidents, taint->incident)->reaches = model->graph->outputs[i];
            incident_of(incidents, taint->incident)->reaches_finite = taint->kind != TAINT_VISIBLE;
        }
    }
    int number =
        failed ? earliest(incidents, failed->inputs, failed->input_count, 0, &(bool){ false }) : 0;
    if (number)
        incident_of(incidents, number)->breaks_node = true;
    for (size_t i = 0; i < incidents->list.count; i++) {
        struct incident *incident = &incidents->list.items[i];
        if (incident->joins && !incident->reaches) {
            incident->reaches = incident_of(incidents, incident->joins)->reaches;
            incident->reaches_finite = incident_of(incidents, incident->joins)->reaches_finite;
        }
    }
}

static void report_harm(struct findings *findings, const struct incident *incident,
                        const struct node *failed)
{
    struct text text = { 0 };
    text_add(&text, incident->cause);
    if (incident->nan_at)
        text_printf(&text, ". It becomes NaN at %s", label_node(incident->nan_at).text);
    if (incident->vanished_at)
        text_printf(&text, ". The Inf vanishes at %s", label_node(incident->vanished_at).text);
    if (incident->reaches)
        text_printf(&text,
                    incident->reaches_finite && !incident->nan_at
                        ? ". It reaches the output \"%s\", which looks finite and is wrong"
                        : ". It reaches the output \"%s\"",
                    incident->reaches->name);
    else if (failed && incident->breaks_node)
        text_printf(&text, ". It reaches %s, which fails", label_node(failed).text);
    else
        text_add(&text, ". The run ended before it was clear whether it reaches an output");
    if (incident->half)
        keep_list_spell(&incident->keep, &text);

    const struct edge *edge = incident->edge;
    const struct node *node = incident->node       ? incident->node
                              : edge->reader_count ? edge->readers[0]
                                                   : NULL;
    struct finding *finding = findings_add(findings, incident->is_nan ? FINDING_NAN : FINDING_INF,
                                           node, edge, "%s", text_string(&text));
    finding->step = incident->step;
    if (incident->half)
        finding->keep = incident->keep;
    if (!incident->reaches && !incident->breaks_node)
        finding->severity = SEVERITY_WARNING;
    else if (incident->nan_at)
        findings_add(findings, FINDING_NAN, incident->nan_at, incident->nan_edge,
                     "the Inf from %s becomes NaN here", label_node(node).text)
            ->step = incident->nan_step;
    text_free(&text);
}

/* Marks each incident whose taint is on an edge whose readers have not all run. */
static void mark_unsettled(struct incidents *incidents, const struct model *model,
                           const struct node *failed)
{
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        int number = incidents->taints[i].incident;
        for (int j = 0; number && j < edge->reader_count; j++) {
            const struct node *stopper = failed ? node_within(failed, edge->graph) : NULL;
            if (!failed || (stopper && edge->readers[j]->schedule_index >= stopper->schedule_index))
                incident_of(incidents, number)->may_live_on = true;
        }
    }
}

void incidents_report(struct incidents *incidents, const struct model *model,
                      const struct node *failed, bool whole)
{
    struct findings *findings = incidents->findings;
    settle_fates(incidents, model, failed);
    if (!whole)
        mark_unsettled(incidents, model, failed);
    const struct incident *first = NULL;
    struct place_list discarded = { 0 };
    for (size_t i = 0; i < incidents->list.count; i++) {
        const struct incident *incident = &incidents->list.items[i];
        if (incident->reaches || incident->breaks_node ||
            (incident->may_live_on && !incident->like_mask)) {
            report_harm(findings, incident, failed);
        } else if (incident->node && !(incident->like_mask && incident->overflow)) {
            first = first ? first : incident;
            place_list_add(findings->arena, &discarded, incident->node, incident->edge);
        }
    }
    if (!first || !discarded.first)
        return;
    struct finding *finding = findings_add(
        findings, FINDING_DISCARDED_NONFINITE, first->node, first->edge,
        "%s. It is never chosen, and reaches no output%s", first->cause,
        discarded.count > 1 ? label_printf(" (one of %" PRId64 " such nodes)", discarded.count).text
                            : "");
    finding->step = first->step;
    findings_add_others(findings, finding, discarded.first->next);
}
