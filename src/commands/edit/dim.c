/* `edit dim`. */
#include <inttypes.h>
#include <string.h>

#include "engine/analysis/edits/fix.h"
#include "engine/model/select.h"
#include "src/commands/edit/edit.h"
#include "src/commands/parts.h"

/* AXES=TO, where several words in a row may share one TO. */
struct axis_change {
    char *from, *to;
};

struct dim_edit {
    struct invocation *invocation;
    struct series series;
    struct text summary;

    /* Of the batch axis that was freed last. The node is of `mixed`, which the series keeps alive.
     */
    struct mixing mixing;
    const struct model *mixed;
};

static bool has_axis_named(const struct graph *graph, const char *name)
{
    for (int i = 0; i < graph->input_count; i++) {
        const struct fact *declared = graph->inputs[i]->declared;
        for (int j = 0; declared && j < declared->rank; j++)
            if (dim_name(declared->dims[j]) && strcmp(dim_name(declared->dims[j]), name) == 0)
                return true;
    }
    return false;
}

static bool read_dim(struct invocation *invocation, const char *text, struct dim *dim)
{
    int64_t size;
    if (!*text || (text_to_int(text, &size) && size < 0))
        return error_fail(invocation->error, ERROR_USAGE,
                          "an axis becomes a size of 0 or more, or a name such as batch");
    *dim = text_to_int(text, &size) ? dim_of(size) : dim_named(invocation->arena, text, false);
    return !invocation->arena->failed || error_no_memory(invocation->error);
}

static bool replace_named(struct dim_edit *state, const char *name, struct dim dim,
                          enum edit_effect expectation)
{
    struct error *error = state->invocation->error;
    struct edit edit;
    if (!edit_begin(&edit, state->series.facts, error))
        return false;
    edit_replace_axis(&edit, name, dim);
    return series_add(&state->series, edit_finish(&edit), expectation, NULL, error);
}

/* INPUT:AXIS, where INPUT may be a glob. */
static bool add_axes(struct dim_edit *state, char *text, struct input_axis *axes, int *count)
{
    const struct model *model = series_model(&state->series);
    struct error *error = state->invocation->error;
    char *colon = strrchr(text, ':');
    int64_t number;
    if (!colon || !text_to_int(colon + 1, &number)) {
        return error_fail(error, ERROR_USAGE,
                          "the inputs have no dynamic axis \"%s\"; `info inputs` shows their axes, "
                          "and a fixed one is written INPUT:AXIS",
                          text);
    }
    *colon = '\0';
    const char *name = select_unquote(state->invocation->arena, text);
    bool is_glob = select_is_pattern(text), any = false;
    for (int i = 0; name && i < model->graph->input_count; i++) {
        const struct edge *input = model->graph->inputs[i];
        if (is_glob ? !text_matches(name, input->name) : strcmp(name, input->name) != 0)
            continue;
        int rank = input->declared ? input->declared->rank : RANK_UNKNOWN;
        if (number >= -rank && number < rank)
            axes[(*count)++] = (struct input_axis){ input, (int)(number + (number < 0) * rank) };
        else if (!is_glob)
            return error_fail(error, ERROR_USAGE, "\"%s\" declares no axis %" PRId64, name, number);
        any |= number >= -rank && number < rank;
    }
    if (!name)
        return error_no_memory(error);
    if (!any && (is_glob || inputs_find(model, name, error)))
        error_set(error, ERROR_USAGE, "no input that matches \"%s\" has such an axis", name);
    return any;
}

/* Inputs that share a batch are freed together or not at all. */
static void note_others(const struct dim_edit *state, const struct input_axis *axes, int count,
                        const char *to)
{
    const struct graph *graph = axes->input->graph;
    struct dim size = axes->input->declared->dims[axes->axis];
    for (int i = 0; i < graph->input_count; i++) {
        const struct edge *input = graph->inputs[i];
        bool named = false;
        for (int j = 0; j < count; j++)
            named |= axes[j].input == input;
        if (named || !input->declared || input->declared->rank < 2 ||
            !dim_same(fact_axis(input->declared, axes->axis), size))
            continue;
        text_printf(&state->invocation->notes,
                    "\"%s\" has %s on axis %d too; `edit dim *:%d=%s` changes all inputs\n",
                    input->name, label_dim(size).text, axes->axis, axes->axis, to);
        return;
    }
}

/* To another number, it is freed and then fixed. */
static bool free_axes(struct dim_edit *state, const struct input_axis *axes, int count,
                      int64_t size, struct dim dim)
{
    const char *name = !dim_known(dim) ? dim_name(dim) : axes->axis ? "(size)" : "(batch)";
    struct fixed_axis traced = { name, size };
    struct freeing freeing = { axes, count, &traced, 1, NULL, 0 };
    struct mixing mixing;
    if (!series_free_axis(&state->series, &freeing, false, &mixing, state->invocation->error))
        return false;
    if (axis_is_batch(series_model(&state->series), name)) {
        state->mixing = mixing;
        state->mixed = series_model(&state->series);
    }
    if (freeing.mended)
        text_printf(&state->summary, " and mended %s that had frozen it",
                    label_plural(freeing.mended, "node").text);
    return !dim_known(dim) || replace_named(state, name, dim, EXPECT_UNTRIED);
}

static bool is_frozen(void *context, const struct model *model, const struct finding *finding)
{
    (void)context;
    (void)model;
    return finding->code == FINDING_BAKED_DIMENSION;
}

static void tell_mended(void *context, const struct finding *finding, const char *what)
{
    (void)what;
    text_printf(&((struct dim_edit *)context)->summary, ", mended what froze an axis from %s on",
                label_node_id(finding->node).text);
}

static void tell_frozen(void *context, const struct finding *finding, const char *why)
{
    text_printf(&((struct dim_edit *)context)->invocation->notes, "%s still freezes an axis: %s\n",
                label_node(finding->node).text, why);
}

static bool change_axes(struct dim_edit *state, const struct input_axis *axes, int count,
                        struct dim dim)
{
    struct error *error = state->invocation->error;
    const struct input_axis *fixed = NULL;
    for (int i = 0; i < count; i++) {
        struct dim size = axes[i].input->declared->dims[axes[i].axis];
        if (dim_known(size) && fixed && !dim_same(size, fixed->input->declared->dims[fixed->axis]))
            return error_fail(error, ERROR_USAGE, "\"%s\" and \"%s\" have different sizes there",
                              fixed->input->name, axes[i].input->name);
        fixed = dim_known(size) && size.size > 0 ? &axes[i] : fixed;
    }
    if (fixed) {
        note_others(state, axes, count, label_dim(dim).text);
        return free_axes(state, axes, count, fixed->input->declared->dims[fixed->axis].size, dim);
    }
    struct edit edit;
    if (!edit_begin(&edit, state->series.facts, error))
        return false;
    /* They are dynamic already, but perhaps only in name. */
    struct fix_request frozen = { is_frozen, tell_mended, tell_frozen, state };
    edit_declare_axes(&edit, axes, count, dim);
    return series_add(&state->series, edit_finish(&edit), EXPECT_SAME, NULL, error) &&
           (dim_known(dim) || fix_model(&state->series, &frozen, error));
}

/* Carries out the first, and those after it that go with it. Gives their number, or 0. */
static size_t change_some(struct dim_edit *state, const struct axis_change *changes, size_t count)
{
    struct invocation *invocation = state->invocation;
    const struct graph *graph = series_model(&state->series)->graph;
    struct dim dim;
    if (!read_dim(invocation, changes->to, &dim))
        return 0;
    text_printf(&state->summary, "%smade ", state->summary.length ? "; " : "");
    if (has_axis_named(graph, changes->from) && !strchr(changes->from, ':')) {
        text_printf(&state->summary, "the axis %s %s", changes->from, changes->to);
        return replace_named(state, changes->from, dim, EXPECT_SAME);
    }
    struct input_axis *axes =
        ARENA_NEW(invocation->arena, struct input_axis, count * (size_t)graph->input_count);
    if (!axes)
        return error_no_memory(invocation->error);
    int axis_count = 0;
    size_t taken = 0;
    do {
        text_printf(&state->summary, "%s%s", taken ? ", " : "", changes[taken].from);
        if (!add_axes(state, changes[taken++].from, axes, &axis_count))
            return 0;
    } while (taken < count && !dim_known(dim) && strcmp(changes[taken].to, changes->to) == 0 &&
             strchr(changes[taken].from, ':'));
    text_printf(&state->summary, " %s%s", dim_known(dim) ? "" : "the dynamic axis ", changes->to);
    return axis_count && change_axes(state, axes, axis_count, dim) ? taken : 0;
}

static void reply_mixing(const struct dim_edit *state)
{
    static const struct {
        const char *word, *layout;
    } forms[] = {
        [SAMPLES_UNTRIED] = { "unknown", "{@warning}two samples were not tried:{@} {reason}" },
        [SAMPLES_APART] = { "apart", "two different samples gave the same together as apart" },
        [SAMPLES_MIX] = { "mixed", "{@error}two samples gave other outputs together than "
                                   "apart{@}{?; they first mix at {node}?}" },
    };
    struct invocation *invocation = state->invocation;
    const struct mixing *mixing = &state->mixing;
    const struct node **matches =
        mixing->node ? revision_match_nodes(state->mixed, invocation->model, invocation->arena)
                     : NULL;
    struct reply *object = reply_object(invocation->reply, "samples", forms[mixing->result].layout);
    reply_string(object, "result", forms[mixing->result].word);
    reply_node(object, "node", matches ? matches[mixing->node->id] : NULL, NODE_LAYOUT);
    reply_string(object, "reason", mixing->result == SAMPLES_UNTRIED ? mixing->reason.text : NULL);
    reply_layout(invocation->reply, PORTS_LAYOUT "\n{samples}");
    if (mixing->result == SAMPLES_MIX)
        invocation->code = EXIT_FOUND;
}

static bool dim_command(struct invocation *invocation)
{
    struct axis_change *changes =
        ARENA_NEW(invocation->arena, struct axis_change, strlen(invocation->arguments));
    size_t count = 0;
    if (!changes)
        return error_no_memory(invocation->error);
    for (; *invocation->arguments; count++)
        if (!(changes[count].from = take_assigned(invocation)) ||
            !(changes[count].to = take_word(invocation)))
            return fail_usage(invocation);
    if (!count)
        return fail_usage(invocation);

    struct dim_edit state = { .invocation = invocation };
    struct edit_outcome outcome;
    bool ok = series_begin(&state.series, invocation->debugger,
                           option_given(invocation, "--no-run"), invocation->error);
    for (size_t done = 0, taken; ok && done < count; done += taken)
        ok = (taken = change_some(&state, changes + done, count - done)) > 0;
    ok = ok && (!state.summary.failed || error_no_memory(invocation->error)) &&
         series_open(&state.series, edit_line(invocation), text_string(&state.summary), &outcome,
                     &invocation->notes, invocation->error);
    if (ok) {
        reply_edit(invocation, text_string(&state.summary), &outcome);
        reply_ports(invocation);
    }
    if (ok && state.mixed)
        reply_mixing(&state);
    series_end(&state.series);
    text_free(&state.summary);
    return ok;
}

const struct command edit_dim_command = {
    .name = "edit dim",
    .usage = "NAME=N|INPUT:AXIS=NAME|INPUT:AXIS=N...",
    .options = OPTIONS(NO_RUN_OPTION),
    .summary = "fix an axis, or free one",
    .help = "NAME=N fixes a dynamic axis. INPUT:AXIS=NAME frees a fixed one, and mends the "
            "constants that had frozen its size; INPUT may be a glob. For a batch, two different "
            "samples are then run together and apart, and the node where they mix, if any, is "
            "named. INPUT:AXIS=N changes a fixed size in the same way.",
    .example = "edit dim *:0=N",
    .handler = dim_command,
};
