/* The command `edit`, which hands over to one of its kinds, and `undo`. */
#include "src/commands/edit/edit.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/edit/edit.h"

#define KIND(name) extern const struct command edit_##name##_command;
#include "src/commands/edit/kinds.h"
#undef KIND

static const struct command *const kinds[] = {
#define KIND(name) &edit_##name##_command,
#include "src/commands/edit/kinds.h"
#undef KIND
    NULL,
};

enum edit_effect edit_expectation(const struct invocation *invocation, enum edit_effect expectation)
{
    return option_given(invocation, "--no-run") ? EXPECT_UNTRIED : expectation;
}

const char *edit_line(const struct invocation *invocation)
{
    return reply_get(invocation->reply, "_line")->string;
}

static void release_facts(void *facts)
{
    facts_release(facts);
}

const struct facts *edit_facts(struct invocation *invocation)
{
    const struct runtime *runtime = invocation->debugger->runtime;
    struct facts *facts = runtime->inputs.axes.count ? edit_infer(runtime->model, invocation->error)
                                                     : facts_retain(runtime->facts);
    if (!facts || arena_defer(invocation->arena, release_facts, facts))
        return facts;
    (void)error_no_memory(invocation->error);
    return NULL;
}

static void reply_proof(struct reply *parent, const struct proof *proof)
{
    static const struct {
        const char *word, *layout;
    } forms[] = {
        [OUTPUTS_IDENTICAL] = { "same", "a run gave the same outputs as before" },
        [OUTPUTS_CLOSE] = { "same", "a run gave the same outputs as before, to within {max_abs}" },
        [OUTPUTS_UNKNOWN] = { "unknown", "{@warning}the outputs were not compared:{@} {reason}" },
        [OUTPUTS_CHANGED] = { "changed", "{@warning}a run gave other outputs:{@} {reason}" },
    };
    struct reply *object = reply_object(parent, "proof", forms[proof->result].layout);
    reply_string(object, "outputs", forms[proof->result].word);
    if (isnan(proof->max_abs))
        reply_null(object, "max_abs");
    else
        reply_real(object, "max_abs", proof->max_abs);
    reply_string(object, "reason", proof->detail.text[0] ? proof->detail.text : NULL);
}

void reply_edit(struct invocation *invocation, const char *summary,
                const struct edit_outcome *outcome)
{
    const struct {
        const char *word;
        int64_t count;
    } counts[] = { { "added", outcome->nodes.added },
                   { "removed", outcome->nodes.removed },
                   { "changed", outcome->nodes.changed } };
    struct reply *reply = invocation->reply;
    reply_string(reply, "summary", summary);
    struct reply *changes = reply_object(reply, "changes", NULL),
                 *phrases = reply_list(reply, "_changes");
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        reply_int(changes, counts[i].word, counts[i].count);
        if (counts[i].count)
            reply_printf(phrases, NULL, "%s %s", label_plural(counts[i].count, "node").text,
                         counts[i].word);
    }
    reply_proof(reply, &outcome->proof);
    reply_layout(reply, EDIT_LAYOUT);
    invocation->model = invocation->debugger->runtime->model;
    invocation->session->said_made_up = false;
}

bool edit_conclude(struct invocation *invocation, struct model *model, enum edit_effect expectation,
                   const char *format, ...)
{
    if (!model)
        return false;
    va_list arguments;
    va_start(arguments, format);
    struct edit_request request = { model, edit_line(invocation),
                                    arena_vprintf(invocation->arena, format, arguments),
                                    edit_expectation(invocation, expectation) };
    va_end(arguments);
    struct edit_outcome outcome;
    if (!request.summary) {
        model_close(model);
        return error_no_memory(invocation->error);
    }
    if (!edit_apply(invocation->debugger, &request, &outcome, &invocation->notes,
                    invocation->error))
        return false;
    reply_edit(invocation, request.summary, &outcome);
    return true;
}

static bool edit_command(struct invocation *invocation)
{
    reply_printf(invocation->reply, "_line", "edit %s", invocation->arguments);
    if (reply_failed(invocation->reply))
        return error_no_memory(invocation->error);
    const char *word = take_word(invocation);
    const struct command *kind =
        command_find_kind(invocation->command, word ? word : "", invocation->error);
    if (!kind)
        return false;
    reply_string(invocation->reply, "kind", command_kind_word(kind));
    invocation->command = kind;
    return options_take(invocation) && kind->handler(invocation);
}

static bool undo_command(struct invocation *invocation)
{
    const struct edit_history *history = &invocation->debugger->edits;
    if (!expect_no_more(invocation))
        return false;
    if (!history->list.count)
        return error_fail(invocation->error, ERROR_USAGE, "there is no edit to undo");
    const char *undone =
        arena_printf(invocation->arena, "%s", history->list.items[history->list.count - 1].command);
    if (!undone)
        return error_no_memory(invocation->error);
    if (!debugger_undo_edit(invocation->debugger, &invocation->notes, invocation->error))
        return false;
    invocation->session->said_made_up = false;
    reply_string(invocation->reply, "undone", undone);
    reply_int(invocation->reply, "edits", (int64_t)history->list.count);
    reply_layout(invocation->reply, "undid `{undone}`; {edits:+edit} left");
    return true;
}

const struct command edit_commands[] = {
    { .name = "edit",
      .release = 1,
      .usage = "KIND ...",
      .kinds = kinds,
      .summary = "change the model",
      .help = "Changes the model in memory, at once. Inputs and breakpoints stay, `undo` takes the "
              "edit back, and nothing reaches the disk before `save`. An edit that would make the "
              "model invalid is refused. The model is run before and after, to compare the "
              "outputs; --no-run leaves that out.",
      .example = "edit rename logits scores",
      .completes = COMPLETE_NODES | COMPLETE_TENSORS | COMPLETE_AXES,
      .handler = edit_command },
    { .name = "undo",
      .release = 1,
      .usage = "",
      .summary = "take the last edit back",
      .help = "Goes back to the model before the last `edit` or `fix`, with any input or "
              "breakpoint that it dropped. `info edits` lists them.",
      .example = "undo",
      .handler = undo_command },
    { 0 },
};
