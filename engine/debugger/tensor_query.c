/* The debugger's side of queries. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/debugger/tensor_query.h"
#include "engine/model/weights.h"
#include "engine/report/value_text.h"

enum { LONGEST_SPELT = 6, CHEAP_BYTES = 256 << 20, CHEAP_MILLIS = 50 };

static void summarise(struct tensor_query *query, const struct machine *machine,
                      const struct value *value)
{
    struct statistics *statistics = &query->statistics;
    if (value_is_real(value))
        *statistics = statistics_of(machine, value);
    if (value->kind != VALUE_TENSOR) {
        query->elements = label_plural(value->count, "item");
    } else if (!value->count) {
        query->elements = label_printf("empty");
    } else if (value->count <= LONGEST_SPELT || !value_is_real(value)) {
        for (int64_t i = 0; i < min_i64(value->count, LONGEST_SPELT); i++)
            query->elements =
                label_printf("%s%s %s", query->elements.text, i ? "," : "=",
                             dtype_is_float(value->dtype) ? label_real(tensor_f64(value, i), 4).text
                                                          : label_element(value, i).text);
        if (value->count > LONGEST_SPELT)
            query->elements = label_printf("%s, ...", query->elements.text);
    } else if (statistics->finite && statistics->min_at == statistics->max_at) {
        query->elements = label_printf("%s %s", statistics->finite < value->count ? "else" : "all",
                                       label_element(value, statistics->min_at).text);
    } else if (statistics->finite) {
        statistics_histogram(machine, value, statistics->min, statistics->max, query->spark,
                             SPARK_BINS);
    }
}

/* After a loop's last node, its tensors are those of the iteration that has just ended. */
static struct graph_run *graph_run_for(struct debugger *debugger, const struct edge *edge)
{
    struct viewpoint viewpoint = debugger_viewpoint(debugger);
    const struct node *node = viewpoint.node;
    bool of_node = node && edge->producer == node;
    for (int i = 0; node && i < node->input_count; i++)
        of_node |= node->inputs[i] == edge;
    return of_node ? viewpoint.node_graph_run : viewpoint.graph_run;
}

static struct value *value_of(struct debugger *debugger, const struct edge *edge,
                              struct error *error)
{
    return fetch_value(debugger->runtime, graph_run_for(debugger, edge), edge, error);
}

/* It is at hand, or a small weight, or the run that made it once was brief. */
static bool is_cheap(struct debugger *debugger, const struct edge *edge)
{
    const struct runtime *runtime = debugger->runtime;
    struct graph_run *own = graph_run_of(graph_run_for(debugger, edge), edge->graph);
    if (own && (graph_run_find(own, edge) || edge->kind == EDGE_INPUT))
        return true;
    if (edge_weight(edge))
        return stored_bytes(edge_weight(edge)) <= CHEAP_BYTES ||
               runtime->store.weights[edge->id].value;
    const struct node *maker = edge->producer ? edge->producer : edge->graph->owner;
    if (!maker || !debugger_node_record(debugger, maker))
        return false;
    double millis = 0;
    for (size_t i = 0; i < runtime->model->nodes.count && millis < CHEAP_MILLIS; i++)
        millis += debugger->nodes[i].millis;
    return millis < CHEAP_MILLIS;
}

static bool glance(struct tensor_query *query, struct debugger *debugger, struct error *error)
{
    const struct edge *edge = query->question.edge;
    const struct value *constant = edge->producer && !debugger_node_record(debugger, edge->producer)
                                       ? debugger->runtime->facts->of[edge->id].value
                                       : NULL;
    bool cheap = is_cheap(debugger, edge);
    query->withheld = !cheap && !constant;
    struct value *value = cheap ? value_of(debugger, edge, error) : value_retain(constant);
    if (value)
        summarise(query, &debugger->machine, value);
    value_release(value);
    return value || query->withheld;
}

static bool rank(struct tensor_query *query, struct debugger *debugger, struct error *error)
{
    const struct edge *edge = query->question.edge;
    if (!(query->ranking = malloc(sizeof *query->ranking)))
        return error_no_memory(error);
    struct value *value = value_of(debugger, edge, error);
    bool ok = value && ranking_make(query->ranking, &debugger->glossary, debugger->runtime->model,
                                    edge, value, error);
    value_release(value);
    return ok;
}

static int64_t next_nonfinite(const struct machine *machine, const struct value *tensor,
                              int64_t after)
{
    for (int64_t i = 1; i <= tensor->count && !machine_cancelled(machine); i++) {
        int64_t offset = after + i - (after + i < tensor->count ? 0 : tensor->count);
        if (!isfinite(tensor_f64(tensor, offset)))
            return offset;
    }
    return -1;
}

static bool answer(struct tensor_query *query, struct debugger *debugger, struct error *error)
{
    const struct question *question = &query->question;
    const struct machine *machine = &debugger->machine;
    struct viewpoint viewpoint = debugger_viewpoint(debugger);
    switch (question->kind) {
    case QUERY_GLANCE:
        return glance(query, debugger, error);
    case QUERY_VALUE:
        query->value = question->edge ? value_of(debugger, question->edge, error)
                                      : viewpoint_evaluate(&viewpoint, question->expression, error);
        return query->value != NULL;
    case QUERY_RANKING:
        return rank(query, debugger, error);
    case QUERY_SUMMARY:
        summarise(query, machine, question->value);
        return true;
    case QUERY_HISTOGRAM:
        if (!(query->histogram = malloc(sizeof *query->histogram)))
            return error_no_memory(error);
        histogram_count(machine, question->value, (int)question->number, query->histogram);
        return true;
    case QUERY_PICTURE:
        return picture_draw(machine, question->value, &question->picture, &query->picture, error);
    default:
        query->found = next_nonfinite(machine, question->value, question->number);
        return true;
    }
}

void tensor_query_answer(struct tensor_query *query, struct debugger *debugger)
{
    struct error error;
    error_clear(&error);
    bool ok = answer(query, debugger, &error);
    if (machine_cancelled(&debugger->machine))
        ok = error_interrupted(&error);
    query->failure = ok ? NULL : strdup(error.message);
    query->answered = ok || query->failure;
}
