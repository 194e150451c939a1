/* The graphs that the run is inside, and choosing the one whose names count. */
#include <inttypes.h>

#include "src/commands/arguments.h"
#include "src/commands/parts.h"

static void add_frame(struct reply *parent, const char *key, const struct debugger *debugger,
                      size_t level)
{
    const struct frame *frame = cursor_top(&debugger->cursor) - level;
    const struct graph *graph = frame->graph_run->graph;
    const struct node *node =
        frame->position < frame->plan->count ? frame->plan->nodes[frame->position] : NULL;
    struct reply *object = reply_object(
        parent, key,
        "{@dim}{level}{@}  {_place}{node}{? {@dim}in{@} {graph}?}"
        "{?{@dim}, iteration{@} {iteration}?}{?{_marked:flag}  {@bold}(selected){@}?}");
    reply_int(object, "level", (int64_t)level);
    reply_string(object, "_place", !node ? "at the end" : level ? "inside " : "before ");
    reply_node(object, "node", node, NODE_LAYOUT);
    reply_string(object, "graph", graph->attribute ? graph->attribute : graph->name);
    if (graph_run_loop(frame->graph_run) == frame->graph_run)
        reply_int(object, "iteration", frame->graph_run->iteration);
    reply_bool(object, "selected", level == debugger->selected_frame);
    reply_bool(object, "_marked", !key && level && level == debugger->selected_frame);
}

static bool backtrace_command(struct invocation *invocation)
{
    struct reply *frames = reply_list(invocation->reply, "frames");
    for (size_t level = 0; level < invocation->debugger->cursor.frames.count; level++)
        add_frame(frames, NULL, invocation->debugger, level);
    reply_layout(invocation->reply, "{frames:lines}");
    return expect_no_more(invocation);
}

static bool select_frame(struct invocation *invocation, int64_t level)
{
    invocation->debugger->selected_frame = (size_t)level;
    add_frame(invocation->reply, "frame", invocation->debugger, (size_t)level);
    reply_layout(invocation->reply, "{frame}");
    return true;
}

static bool frame_command(struct invocation *invocation)
{
    const struct debugger *debugger = invocation->debugger;
    int64_t level = (int64_t)debugger->selected_frame;
    if (*invocation->arguments && !text_to_int(invocation->arguments, &level))
        return fail_usage(invocation);
    if (level < 0 || level >= (int64_t)debugger->cursor.frames.count)
        return error_fail(invocation->error, ERROR_USAGE,
                          "there is no frame %" PRId64 "; `backtrace` lists them", level);
    return select_frame(invocation, level);
}

/* As in gdb, a count that is too large goes as far as there are frames. */
static bool change_frame(struct invocation *invocation, bool outward)
{
    const struct debugger *debugger = invocation->debugger;
    int64_t count = 1, level = (int64_t)debugger->selected_frame;
    int64_t room = outward ? (int64_t)debugger->cursor.frames.count - 1 - level : level;
    if (!take_count(invocation, &count) || !expect_no_more(invocation))
        return false;
    if (!room)
        return error_fail(invocation->error, ERROR_USAGE, "the %s frame is selected already",
                          outward ? "outermost" : "innermost");
    return select_frame(invocation, level + (outward ? 1 : -1) * min_i64(count, room));
}

static bool up_command(struct invocation *invocation)
{
    return change_frame(invocation, true);
}

static bool down_command(struct invocation *invocation)
{
    return change_frame(invocation, false);
}

const struct command frame_commands[] = {
    { .name = "backtrace",
      .alias = "bt",
      .usage = "",
      .summary = "show the subgraphs that the run is in",
      .help = "Shows where the run stands in each graph that it is inside, the innermost first.",
      .example = "backtrace",
      .handler = backtrace_command },
    { .name = "frame",
      .alias = "f",
      .usage = "[N]",
      .release = 1,
      .summary = "select a frame of the backtrace",
      .help = "Selects frame N, or shows the selected one. Names and $iter are then those of its "
              "graph, $in0 and $out belong to its If, Loop, Scan or call, and `finish` leaves it. "
              "A move selects the innermost, frame 0, again.",
      .example = "frame 0",
      .handler = frame_command },
    { .name = "up",
      .usage = "[N]",
      .release = 1,
      .summary = "select the frame around this one",
      .help = "Selects the frame that lies N further out. See `frame`.",
      .example = "up",
      .flags = COMMAND_REPEATS,
      .handler = up_command },
    { .name = "down",
      .usage = "[N]",
      .release = 1,
      .summary = "select the frame inside this one",
      .help = "Selects the frame that lies N further in. See `frame`.",
      .example = "down",
      .flags = COMMAND_REPEATS,
      .handler = down_command },
    { 0 },
};
