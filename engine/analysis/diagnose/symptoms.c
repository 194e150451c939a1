#include "engine/analysis/diagnose/symptoms.h"

#include "engine/debugger/births.h"
#include "engine/report/value_text.h"

struct emptiness {
    const struct edge *edge;
    int64_t step;
    struct label type;
};

struct excess {
    const struct edge *edge;
    int64_t step;
    const char *cause;
    struct place_list keep;
    struct excess *earlier;
};

bool symptoms_init(struct symptoms *symptoms, const struct model *model, struct findings *findings)
{
    *symptoms = (struct symptoms){ .findings = findings };
    symptoms->empty = ARENA_NEW(findings->arena, struct emptiness *, model->edges.count);
    symptoms->over = ARENA_NEW(findings->arena, struct excess *, model->edges.count);
    symptoms->told_empty = ARENA_NEW(findings->arena, bool, model->edges.count);
    return symptoms->empty && symptoms->over && symptoms->told_empty;
}

static void report_empty(struct symptoms *symptoms, const struct emptiness *origin,
                         const char *effect)
{
    if (symptoms->told_empty[origin->edge->id])
        return;
    symptoms->told_empty[origin->edge->id] = true;
    findings_add(symptoms->findings, FINDING_EMPTY, origin->edge->producer, origin->edge,
                 "nothing is left: \"%s\" is %s. %s", origin->edge->name, origin->type.text, effect)
        ->step = origin->step;
}

static struct emptiness *empty_input(const struct symptoms *symptoms, const struct node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && symptoms->empty[node->inputs[i]->id])
            return symptoms->empty[node->inputs[i]->id];
    return NULL;
}

/* An empty tensor matters once it is an output, or something is computed from nothing. To be joined
 * with others or scattered into them is the normal end of one. */
static void watch_empty(struct symptoms *symptoms, struct node_event *event, int output)
{
    const struct edge *edge = event->node->outputs[output];
    const struct value *value = event->outputs[output];
    struct emptiness *origin = empty_input(symptoms, event->node);
    struct birth birth;
    bool empty = value->kind == VALUE_TENSOR && !value->count;
    if (empty && !origin &&
        watch_births(event->runtime, event->graph_run, event->node, IS_EMPTY, &birth,
                     event->run.error) &&
        birth.what) {
        struct emptiness began = { edge, event->step, label_value(value) };
        origin = symptoms->empty[edge->id]
                     ? symptoms->empty[edge->id]
                     : arena_copy(symptoms->findings->arena, &began, 1, sizeof began);
    }
    symptoms->empty[edge->id] = empty ? origin : NULL;
    if (origin && empty && edge->is_output && !edge->graph->owner)
        report_empty(symptoms, origin,
                     label_printf("So the output \"%s\" is empty", edge->name).text);
    else if (origin && !empty && value_is_real(value) && op_has(event->def, TRAIT_REDUCES))
        report_empty(symptoms, origin,
                     label_printf("From nothing, %s makes %s", label_node(event->node).text,
                                  label_element(value, 0).text)
                         .text);
}

static bool inputs_in_range(struct node_event *event, double limit)
{
    struct value **inputs = node_event_inputs(event);
    for (int i = 0; inputs && i < event->node->input_count; i++)
        if (inputs[i] && statistics_extent(event->run.machine, inputs[i]).peak > limit)
            return false;
    return inputs != NULL;
}

static struct excess *begin_excess(struct symptoms *symptoms, struct node_event *event, int output)
{
    struct arena *arena = symptoms->findings->arena;
    const struct value *value = event->outputs[output];
    for (struct excess *known = symptoms->excesses; event->is_repeat && known;
         known = known->earlier)
        if (known->edge == event->node->outputs[output])
            return known;
    struct excess *excess = ARENA_NEW(arena, struct excess, 1);
    if (!excess)
        return NULL;
    struct statistics range = statistics_of(event->run.machine, value);
    int64_t offset = -range.min > range.max ? range.min_at : range.max_at;
    *excess = (struct excess){
        event->node->outputs[output], event->step, NULL, { 0 }, symptoms->excesses
    };
    excess->cause = arena_printf(arena, "%s is %s at %s of \"%s\"",
                                 node_event_describe_element(event, value, offset).text,
                                 label_element(value, offset).text,
                                 label_position(&value->shape, offset).text, excess->edge->name);
    symptoms->excesses = excess;
    return excess;
}

/* What comes in beyond the range, such as a mask's constant, a converter clamps. */
static void watch_range(struct symptoms *symptoms, struct node_event *event, int output)
{
    const struct node *node = event->node;
    const struct value *value = event->outputs[output];
    double limit = dtype_table[DTYPE_F16].highest;
    bool over =
        value_is_real(value) && value->dtype == DTYPE_F32 && event->extents[output].peak > limit;
    struct excess *origin = NULL;
    for (int i = 0; i < node->input_count && !origin; i++)
        origin = node->inputs[i] ? symptoms->over[node->inputs[i]->id] : NULL;
    if (over && !origin && !node->subgraph_count && event->runtime->facts->varies[node->id] &&
        inputs_in_range(event, limit))
        origin = begin_excess(symptoms, event, output);
    if (origin)
        keep_list_add(&origin->keep, event);
    symptoms->over[node->outputs[output]->id] = over ? origin : NULL;
}

void symptoms_watch(struct symptoms *symptoms, struct node_event *event)
{
    for (int i = 0; i < event->node->output_count; i++) {
        if (event->outputs[i]) {
            watch_empty(symptoms, event, i);
            watch_range(symptoms, event, i);
        }
    }
}

void symptoms_report(struct symptoms *symptoms, const struct node *failed)
{
    struct emptiness *origin = failed ? empty_input(symptoms, failed) : NULL;
    if (origin)
        report_empty(symptoms, origin,
                     label_printf("It reaches %s, which fails", label_node(failed).text).text);
    for (const struct excess *excess = symptoms->excesses; excess && excess->cause;
         excess = excess->earlier) {
        struct text keep = { 0 };
        keep_list_spell(&excess->keep, &keep);
        struct finding *finding = findings_add(
            symptoms->findings, FINDING_FP16_RANGE, excess->edge->producer, excess->edge,
            "%s. That is fine in float32, and would pass 65504 in float16%s", excess->cause,
            text_string(&keep));
        finding->step = excess->step;
        finding->keep = excess->keep;
        text_free(&keep);
    }
}
