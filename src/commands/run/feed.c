/* Commands that say how one pass leads to the next. */
#include <string.h>

#include "engine/exec/feeds.h"
#include "engine/model/select.h"
#include "src/commands/arguments.h"
#include "src/commands/cache_rows.h"

static bool list_feeds(struct invocation *invocation, bool folds_cache)
{
    const struct inputs *inputs = &invocation->debugger->runtime->inputs;
    const struct graph *graph = invocation->model->graph;
    struct reply *list = reply_list(invocation->reply, "feeds");
    bool any = false;
    for (int i = 0; i < graph->input_count; i++) {
        struct reply *row =
            inputs->items[i].feed ? reply_object(list, NULL, "{input}\t= {expression}") : NULL;
        reply_string(row, "input", graph->inputs[i]->name);
        reply_string(row, "expression", inputs->items[i].feed);
        any |= row != NULL;
    }
    if (folds_cache)
        reply_fold_cache_feeds(list);
    reply_layout(invocation->reply, any ? "{feeds:lines}" : "no feeds");
    return true;
}

/* Going back replays earlier passes, which must then come out as they did. */
static bool feeds_changed(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    if (cursor_pass(&debugger->cursor) > 0) {
        if (!debugger_restart(debugger, NULL, invocation->error))
            return false;
        text_add(&invocation->notes, "the run was restarted, since its passes had other feeds\n");
    }
    return list_feeds(invocation, true);
}

static bool feed_command(struct invocation *invocation)
{
    struct runtime *runtime = invocation->debugger->runtime;
    struct error *error = invocation->error;
    if (!*invocation->arguments)
        return list_feeds(invocation, false);
    if (strcmp(invocation->arguments, "auto") == 0)
        return feeds_set_usual(runtime, error) && feeds_changed(invocation);

    const char *target = take_assigned(invocation);
    if (!target || !*invocation->arguments)
        return fail_usage(invocation);
    int count = 0;
    if (select_is_pattern(target))
        return feeds_set_matching(runtime, target, invocation->arguments, false, &count, error) &&
               (count ? feeds_changed(invocation)
                      : error_fail(error, ERROR_USAGE, "no input matches \"%s\"", target));
    const struct edge *input = find_input(invocation, target);
    return input && feeds_set(runtime, input, invocation->arguments, error) &&
           feeds_changed(invocation);
}

static bool unfeed_command(struct invocation *invocation)
{
    const struct graph *graph = invocation->model->graph;
    const char *pattern = *invocation->arguments ? invocation->arguments : "*";
    const struct edge *named = select_is_pattern(pattern) ? NULL : find_input(invocation, pattern);
    if (!named && !select_is_pattern(pattern))
        return false;
    for (int i = 0; i < graph->input_count; i++)
        if (named ? graph->inputs[i] == named : text_matches(pattern, graph->inputs[i]->name))
            feeds_set(invocation->debugger->runtime, graph->inputs[i], NULL, invocation->error);
    return feeds_changed(invocation);
}

const struct command feed_commands[] = {
    { .name = "feed",
      .usage = "[INPUT = EXPR|auto]",
      .summary = "give an input its value for the next pass",
      .help = "Says what an input is in the next pass of `run --passes N`. All feeds apply "
              "together between passes, and "
              "$pass counts from 0. Globs pair up, as in past_key_values.* = present.*. With auto, "
              "it sets up greedy "
              "decoding for a decoder with those names. Alone, it lists the feeds.",
      .example = "feed image = image * 0.5",
      .completes = COMPLETE_INPUTS | COMPLETE_TENSORS,
      .words = "auto",
      .handler = feed_command },
    { .name = "unfeed",
      .usage = "[INPUT]",
      .summary = "remove feeds",
      .help = "Removes the feed of an input, of those that match a glob, or of all.",
      .example = "unfeed",
      .completes = COMPLETE_INPUTS,
      .handler = unfeed_command },
    { 0 },
};
