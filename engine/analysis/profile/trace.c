#include "engine/analysis/profile/trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "engine/analysis/profile/profile.h"
#include "engine/base/clock.h"
#include "engine/formats/file.h"
#include "engine/report/reply.h"

enum { DETAILED_ITERATIONS = 100, DETAILED_EVENTS = 100000, NO_EVENT = -1 };

/* A node's run, or else iterations of a subgraph. Times are whole nanoseconds, so that nesting
 * survives being printed. */
struct event {
    const struct node *node;
    const struct graph *graph;
    bool is_loop;
    int64_t iteration, iterations;
    int64_t begin, end;
};

/* The open events of one of the cursor's frames. */
struct level {
    int64_t owner, iteration;
    bool hidden; /* its nodes get no events */
};

struct recorder {
    struct cursor cursor;
    double start;
    VECTOR(struct event) events; /* each before those inside it */
    struct level levels[MAX_NESTING + 2];
    int64_t left_out;
    bool failed;
};

static int64_t now(const struct recorder *recorder)
{
    return llround((clock_millis() - recorder->start) * 1e6);
}

static int64_t add_event(struct recorder *recorder, struct event event)
{
    if (VECTOR_PUSH(&recorder->events, event))
        return (int64_t)recorder->events.count - 1;
    recorder->failed = true;
    return NO_EVENT;
}

static int64_t add_node(struct recorder *recorder, const struct level *level,
                        const struct node *node, int64_t begin, int64_t end)
{
    recorder->left_out += level->hidden;
    return level->hidden
               ? NO_EVENT
               : add_event(recorder, (struct event){ .node = node, .begin = begin, .end = end });
}

static void end_event(struct recorder *recorder, int64_t event, int64_t end)
{
    if (event != NO_EVENT)
        recorder->events.items[event].end = end;
}

/* Once there is enough detail, one event stands for all the iterations that are left. */
static void begin_iteration(struct recorder *recorder, struct level *level, int64_t begin)
{
    if (level->hidden) {
        if (level->iteration != NO_EVENT)
            recorder->events.items[level->iteration].iterations++;
        return;
    }
    const struct graph_run *graph_run = cursor_top(&recorder->cursor)->graph_run;
    level->hidden =
        graph_run->iteration >= DETAILED_ITERATIONS || recorder->events.count >= DETAILED_EVENTS;
    level->iteration =
        add_event(recorder, (struct event){ .graph = graph_run->graph,
                                            .is_loop = graph_run_loop(graph_run) == graph_run,
                                            .iteration = graph_run->iteration,
                                            .iterations = 1,
                                            .begin = begin });
}

static bool record_step(struct recorder *recorder, struct error *error)
{
    struct cursor *cursor = &recorder->cursor;
    size_t depth = cursor->frames.count;
    struct level *level = &recorder->levels[depth - 1];
    const struct node *node = cursor_next(cursor);
    int64_t begin = now(recorder);
    if (!cursor_advance(cursor, error))
        return false;
    int64_t end = now(recorder);

    if (cursor->frames.count > depth) {
        level[1] =
            (struct level){ add_node(recorder, level, node, begin, end), NO_EVENT, level->hidden };
        begin_iteration(recorder, &level[1], end);
    } else if (node) {
        add_node(recorder, level, node, max_i64(begin, end - llround(cursor->last.millis * 1e6)),
                 end);
    } else {
        end_event(recorder, level->iteration, begin);
        if (cursor->frames.count < depth)
            end_event(recorder, level->owner, end);
        else
            begin_iteration(recorder, level, end);
    }
    return !recorder->failed || error_no_memory(error);
}

static bool record(struct recorder *recorder, struct runtime *runtime, struct error *error)
{
    struct cursor *cursor = &recorder->cursor;
    bool ok = profile_cursor(cursor, runtime, error) && cursor_finish(cursor, error);
    cursor_destroy(cursor);
    ok = ok && profile_cursor(cursor, runtime, error);
    recorder->start = clock_millis();
    while (ok && !cursor_done(cursor))
        ok = record_step(recorder, error);
    cursor_destroy(cursor);
    return ok;
}

static void describe(struct reply *object, const struct event *event)
{
    const struct node *node = event->node;
    if (node)
        reply_string(object, "name", node->op);
    else if (event->iterations > 1)
        reply_printf(object, "name", "iterations %" PRId64 " to %" PRId64, event->iteration,
                     event->iteration + event->iterations - 1);
    else if (event->is_loop)
        reply_printf(object, "name", "iteration %" PRId64, event->iteration);
    else
        reply_string(object, "name", event->graph->attribute ? event->graph->attribute : "body");
    reply_string(object, "cat", node ? "node" : "subgraph");
    reply_string(object, "ph", "X");
    reply_int(object, "pid", 1);
    reply_int(object, "tid", 1);
    reply_real(object, "ts", (double)event->begin / 1e3);
    reply_real(object, "dur", (double)(event->end - event->begin) / 1e3);
    if (node) {
        struct reply *arguments = reply_object(object, "args", NULL);
        reply_string(arguments, "id", label_node_id(node).text);
        reply_string(arguments, "name", node->name);
        reply_string(arguments, "scope", node->scope);
    }
}

static bool write_events(const struct recorder *recorder, FILE *stream, struct error *error)
{
    fputs("{\"traceEvents\":[\n"
          "{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":1,\"tid\":1,\"args\":{\"name\":"
          "\"onnxview\"}}",
          stream);
    struct text line = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < recorder->events.count; i++) {
        struct reply *object = reply_new();
        describe(object, &recorder->events.items[i]);
        text_truncate(&line, 0);
        ok = object && !reply_failed(object);
        if (ok)
            reply_json(object, &line);
        ok = ok && !line.failed;
        fprintf(stream, ",\n%s", text_string(&line));
        reply_free(object);
    }
    fputs("\n]}\n", stream);
    text_free(&line);
    return ok || error_no_memory(error);
}

bool trace_write(struct debugger *debugger, const char *path, struct trace_summary *summary,
                 struct error *error)
{
    struct output output;
    if (!output_open(&output, path, error))
        return false;
    struct recorder recorder = { 0 };
    bool ok = record(&recorder, debugger->runtime, error);
    *summary = (struct trace_summary){ (int64_t)recorder.events.count, recorder.left_out,
                                       clock_millis() - recorder.start };
    ok = ok && write_events(&recorder, output.stream, error);
    free(recorder.events.items);
    return output_close(&output, ok, error);
}
