/* The report on where a move has stopped. */
#include <inttypes.h>

#include "engine/kernels/gpu/gpu.h"
#include "engine/report/value_text.h"
#include "src/commands/cache_rows.h"
#include "src/commands/parts.h"
#include "src/commands/results.h"

enum { MOST_SHOWN = 6, LONGEST_SPELT = 6 };

#define WHEN_LAYOUT \
    "{?  {@dim}sample {sample}{@}?}{?  {@dim}pass {pass}{@}?}{?  {@dim}iteration {iteration}{@}?}"
#define TIME_LAYOUT \
    "{?  {@time}{_ms:ms}{@}?}{?  {@dim}+ {_copy_ms:ms} of copies{@}?}{?  {@dim}on cpu: " \
    "{_fallback}{@}?}"
#define GLANCE_LAYOUT TENSOR_COLUMNS "\t{_values}{_summary}"

/* A tensor's name, type, and elements or summary. Only what is at hand is summarised. */
static void add_glance(struct reply *list, struct debugger *debugger, struct graph_run *graph_run,
                       const struct edge *edge)
{
    struct reply *object = reply_edge(list, NULL, debugger, edge, GLANCE_LAYOUT);
    struct graph_run *own = graph_run_of(graph_run, edge->graph);
    const struct value *value = own ? graph_run_find(own, edge) : NULL;
    if (!value || value->kind != VALUE_TENSOR)
        return;
    bool one_row = !value->shape.rank || value->count == value->shape.dims[value->shape.rank - 1];
    bool spelt = value->count <= LONGEST_SPELT && one_row;
    struct error ignored;
    struct value *kept = spelt ? value_on_host(NULL, value, &ignored) : value_retain(value);
    if (kept && spelt)
        reply_value(object, "_values", kept, 0);
    else if (kept && value_is_real(kept))
        reply_statistics(reply_object(object, "_summary", SUMMARY_LAYOUT), &debugger->machine, kept,
                         &ignored);
    value_release(kept);
}

static void add_glances(struct reply *stop, struct debugger *debugger, struct graph_run *graph_run,
                        const struct edge *const *edges, int count)
{
    struct reply *list = reply_list(stop, "_tensors");
    int others = 0;
    for (int i = 0; i < count; i++) {
        if (edges[i] && count > MOST_SHOWN && is_folded_cache(edges[i], edges, count))
            reply_edge(list, NULL, debugger, edges[i], TENSOR_COLUMNS);
        else if (edges[i] && others++ < MOST_SHOWN)
            add_glance(list, debugger, graph_run, edges[i]);
    }
    if (count > MOST_SHOWN)
        reply_fold_cache(list);
    if (others > MOST_SHOWN)
        reply_printf(list, NULL, "  and %d more", others - MOST_SHOWN);
}

static struct label describe_stop(const struct debugger *debugger)
{
    const struct stop *stop = &debugger->stop;
    const char *what = stop->reason == STOP_NAN   ? "a NaN"
                       : stop->reason == STOP_INF ? "an Inf"
                                                  : "an empty tensor";
    if (stop->reason == STOP_DONE && !stop->ran)
        return label_printf("the run has finished; `restart` or `run` starts it again");
    if (stop->reason == STOP_DONE)
        return label_printf(
            "finished: %s in %s%s%s", label_plural(stop->ran, "node").text,
            label_duration(stop->millis).text,
            stop->copy_millis > 0
                ? label_printf(", and %s of copies", label_duration(stop->copy_millis).text).text
                : "",
            stop->fell_back
                ? label_printf("; %" PRId64 " fell back to the CPU", stop->fell_back).text
                : "");
    if (!stop->node)
        return label_printf("at the start");
    if (stop->reason == STOP_STEP)
        return label_printf("after %s", label_node(stop->node).text);
    if (stop->reason != STOP_BREAKPOINT)
        return label_printf(
            "%s%s first appears in %s",
            stop->breakpoint ? label_printf("breakpoint %d: ", stop->breakpoint).text : "", what,
            label_node(stop->node).text);
    return label_printf("%s %s %s",
                        stop->breakpoint ? label_printf("breakpoint %d,", stop->breakpoint).text
                                         : "stopped",
                        stop->before ? "before" : "after", label_node(stop->node).text);
}

static void add_time(struct reply *reply, const struct node_record *record)
{
    reply_real(reply, "_ms", record->millis);
    if (record->own.copy_millis > 0)
        reply_real(reply, "_copy_ms", record->own.copy_millis);
    reply_string(reply, "_fallback", fallback_reason(record->own.fallback));
}

static void add_details(struct reply *reply, struct debugger *debugger)
{
    const struct stop *stop = &debugger->stop;
    const struct cursor *cursor = &debugger->cursor;
    const struct graph *graph = debugger->runtime->model->graph;
    struct graph_run *here = cursor_top(cursor)->graph_run;
    if (stop->reason == STOP_DONE && stop->ran != 1 && !debugger->targets) {
        add_glances(reply, debugger, here, graph->outputs, graph->output_count);
    } else if (stop->before) {
        add_glances(reply, debugger, here, stop->node->inputs, stop->node->input_count);
    } else if (stop->node) {
        add_glances(reply, debugger, cursor->last.graph_run, stop->node->outputs,
                    stop->node->output_count);
        if (stop->reason != STOP_DONE)
            add_time(reply, &debugger->nodes[stop->node->id]);
    }
    if (stop->reason == STOP_DONE && stop->ran)
        reply_answer(reply, debugger, here);
    const struct graph_run *loop = graph_run_loop(stop->before ? here : cursor->last.graph_run);
    if (loop)
        reply_int(reply, "iteration", loop->iteration);
}

static void add_displays(struct invocation *invocation)
{
    const struct session *session = invocation->session;
    struct reply *list = session->displays.count ? reply_list(invocation->reply, "displays") : NULL;
    for (size_t i = 0; i < session->displays.count; i++)
        reply_display(invocation, list, &session->displays.items[i]);
}

void reply_display(struct invocation *invocation, struct reply *list, const struct display *display)
{
    struct error error;
    struct viewpoint viewpoint = debugger_viewpoint(invocation->debugger);
    struct value *value = viewpoint_evaluate(&viewpoint, display->expression, &error);
    bool long_one = value && (value->count > LONGEST_SPELT || value->shape.rank > 1);
    struct reply *object =
        reply_object(list, NULL,
                     long_one ? "{@dim}{number}:{@} {expression} = {@type}{_type}{@}\n{values}"
                              : "{@dim}{number}:{@} {expression} = {values}{@dim}{error}{@}");
    reply_int(object, "number", display->number);
    reply_string(object, "expression", display->expression);
    if (value) {
        reply_type_of(object, value);
        reply_value(object, "values", value, 0);
    } else {
        reply_string(object, "error", error.message);
    }
    value_release(value);
}

void reply_stop(struct invocation *invocation, bool ok)
{
    struct debugger *debugger = invocation->debugger;
    const struct stop *stop = &debugger->stop;
    struct reply *object =
        reply_object(invocation->reply, "stop",
                     stop->reason == STOP_STEP && stop->node
                         ? "{node}" WHEN_LAYOUT TIME_LAYOUT "\n{_tensors:lines}"
                         : "{@bold}{message}{@}" WHEN_LAYOUT "\n{_tensors:lines}{_answer}");
    reply_string(object, "reason", stop_reason_name(stop->reason));
    reply_node(object, "node", stop->node, NODE_LAYOUT);
    reply_string(object, "message", ok ? describe_stop(debugger).text : invocation->error->message);
    if (stop->breakpoint)
        reply_int(object, "breakpoint", stop->breakpoint);
    if (debugger->runtime->inputs.sample >= 0)
        reply_int(object, "sample", debugger->runtime->inputs.sample);
    if (debugger->cursor.passes > 1)
        reply_int(object, "pass", cursor_pass(&debugger->cursor));
    reply_int(invocation->reply, "ran", stop->ran);
    if (!ok && debugger->cursor.passes > 1 && invocation->error->node)
        error_prefix(invocation->error, "in pass %" PRId64 ", ", cursor_pass(&debugger->cursor));
    if (!ok)
        return;
    add_details(object, debugger);
    add_displays(invocation);
    reply_layout(invocation->reply, "{stop}{displays:lines}");
}
