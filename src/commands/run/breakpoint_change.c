/* Commands that say when a breakpoint stops, and what is done there. */
#include <stdlib.h>
#include <string.h>

#include "src/commands/arguments.h"
#include "src/commands/run/breakpoint.h"

static bool show_changed(struct invocation *invocation, const struct breakpoint *breakpoint)
{
    reply_breakpoint(invocation, invocation->reply, "breakpoint", breakpoint);
    reply_layout(invocation->reply, "{breakpoint}");
    return true;
}

static bool condition_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    struct breakpoint *breakpoint = take_breakpoint(invocation);
    return breakpoint &&
           breakpoints_set_condition(&debugger->breakpoints, breakpoint, debugger->runtime,
                                     *invocation->arguments ? invocation->arguments : NULL,
                                     invocation->error) &&
           show_changed(invocation, breakpoint);
}

static bool ignore_command(struct invocation *invocation)
{
    struct breakpoint *breakpoint = take_breakpoint(invocation);
    int64_t count;
    if (!breakpoint)
        return false;
    if (!text_to_int(invocation->arguments, &count) || count < 0)
        return fail_usage(invocation);
    breakpoint->ignored = count;
    return show_changed(invocation, breakpoint);
}

static bool choose_breakpoints(struct invocation *invocation, struct recording *recording)
{
    const struct breakpoints *breakpoints = &invocation->debugger->breakpoints;
    if (!*invocation->arguments && !breakpoints->list.count)
        return error_fail(invocation->error, ERROR_USAGE, "there is no breakpoint yet");
    do {
        const struct breakpoint *chosen =
            *invocation->arguments ? take_breakpoint(invocation)
                                   : &breakpoints->list.items[breakpoints->list.count - 1];
        if (!chosen)
            return false;
        if (!VECTOR_PUSH(&recording->breakpoints, chosen->number))
            return error_no_memory(invocation->error);
    } while (*invocation->arguments);
    return true;
}

/* The session records the lines that follow. */
static bool commands_command(struct invocation *invocation)
{
    struct session *session = invocation->session;
    struct recording recording = { .on = true,
                                   .typed = session->typed,
                                   .depth = session->scripts.stack.count };
    if (!choose_breakpoints(invocation, &recording)) {
        recording_end(&recording);
        return false;
    }
    recording_end(&session->scripts.recording);
    session->scripts.recording = recording;
    struct reply *numbers = reply_list(invocation->reply, "numbers");
    for (size_t i = 0; i < recording.breakpoints.count; i++)
        reply_int(numbers, NULL, recording.breakpoints.items[i]);
    reply_layout(invocation->reply,
                 session->typed && !recording.depth
                     ? "type the commands for breakpoint {numbers}, one a line, and then `end`"
                     : "");
    return true;
}

static bool end_command(struct invocation *invocation)
{
    struct recording *recording = &invocation->session->scripts.recording;
    if (!recording->on)
        return error_fail(invocation->error, ERROR_USAGE, "there is no `commands` to end");
    const struct text *lines = &recording->lines;
    struct reply *list = reply_list(invocation->reply, "breakpoints");
    bool ok = true;
    for (size_t i = 0; ok && i < recording->breakpoints.count; i++) {
        struct breakpoint *breakpoint =
            breakpoints_find(&invocation->debugger->breakpoints, recording->breakpoints.items[i]);
        char *copy = breakpoint && lines->length ? strdup(lines->bytes) : NULL;
        if (!breakpoint || !(ok = copy || !lines->length))
            continue;
        free(breakpoint->commands);
        breakpoint->commands = copy;
        reply_breakpoint(invocation, list, NULL, breakpoint);
    }
    recording_end(recording);
    reply_layout(invocation->reply, "{breakpoints:lines}");
    return ok || error_no_memory(invocation->error);
}

const struct command breakpoint_change_commands[] = {
    { .name = "condition",
      .usage = "N [EXPR]",
      .release = 1,
      .summary = "give a breakpoint a condition",
      .help = "Breakpoint N stops only where EXPR holds, as after `break ... if`. Without EXPR, "
              "its condition is removed.",
      .example = "condition 1 max($out) > 5",
      .completes = COMPLETE_TENSORS,
      .handler = condition_command },
    { .name = "ignore",
      .usage = "N COUNT",
      .release = 1,
      .summary = "pass a breakpoint several times",
      .help = "The next COUNT hits of breakpoint N are counted, and do not stop the run. Only "
              "those count where its condition holds.",
      .example = "ignore 1 10",
      .handler = ignore_command },
    { .name = "commands",
      .usage = "[N...]",
      .release = 1,
      .summary = "give a breakpoint commands to run",
      .help = "The lines that follow, up to `end`, are run whenever one of these breakpoints, or "
              "else the newest, stops the run. A first line `silent` hides the stop. A command "
              "that moves the run, such as `continue`, is the last that is run. With no lines, it "
              "removes the commands.",
      .example = "commands 1",
      .handler = commands_command },
    { .name = "end",
      .usage = "",
      .release = 1,
      .summary = "end a breakpoint's commands",
      .help = "Ends the lines that `commands` began.",
      .example = "end",
      .handler = end_command },
    { 0 },
};
