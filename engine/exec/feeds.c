#include "engine/exec/feeds.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/exec/cursor.h"
#include "engine/exec/viewpoint.h"
#include "engine/kernels/gpu/gpu.h"

static bool check_expression(struct runtime *runtime, const char *expression, struct error *error)
{
    struct viewpoint viewpoint = { .runtime = runtime };
    struct expr_names names = viewpoint_names(&viewpoint);
    return expr_check(expression, &names, error);
}

bool feeds_set(struct runtime *runtime, const struct edge *input, const char *expression,
               struct error *error)
{
    if (input->kind != EDGE_INPUT)
        return error_fail(error, ERROR_USAGE, "\"%s\" has a weight, and cannot be fed",
                          input->name);
    if (expression && !check_expression(runtime, expression, error))
        return false;
    char *copy = expression ? strdup(expression) : NULL;
    if (expression && !copy)
        return error_no_memory(error);
    free(runtime->inputs.items[input->index].feed);
    runtime->inputs.items[input->index].feed = copy;
    return true;
}

/* The expression for one input that matches. Only a * inside a word is replaced: alone, it
 * multiplies. */
static void instantiate(struct text *text, const char *glob, const char *name,
                        const char *expression)
{
    size_t before = strcspn(glob, "*"),
           length = glob[before] ? strlen(name) - (strlen(glob) - 1) : 0;
    text_truncate(text, 0);
    for (const char *at = expression; *at; at++) {
        bool alone = (at == expression || at[-1] == ' ') && (at[1] == ' ' || at[1] == '*');
        if (*at == '*' && glob[before] && !alone && !(at > expression && at[-1] == '*'))
            text_add_bytes(text, name + before, length);
        else
            text_add_bytes(text, at, 1);
    }
}

bool feeds_set_matching(struct runtime *runtime, const char *glob, const char *expression,
                        bool partly, int *count, struct error *error)
{
    const struct graph *graph = runtime->model->graph;
    if (strchr(glob, '*') != strrchr(glob, '*'))
        return error_fail(error, ERROR_USAGE,
                          "a feed's pattern may hold one *, and \"%s\" has more", glob);
    struct text text = { 0 };
    bool ok = true;
    *count = 0;
    for (int setting = 0; setting < 2; setting++) {
        for (int i = 0; ok && i < graph->input_count; i++) {
            if (!text_matches(glob, graph->inputs[i]->name))
                continue;
            instantiate(&text, glob, graph->inputs[i]->name, expression);
            ok = text.failed ? error_no_memory(error)
                             : check_expression(runtime, text_string(&text), error);
            if (ok && setting &&
                (ok = feeds_set(runtime, graph->inputs[i], text_string(&text), error)))
                ++*count;
            ok |= partly && error->kind == ERROR_USAGE;
        }
    }
    text_free(&text);
    return ok;
}

bool feeds_set_usual(struct runtime *runtime, struct error *error)
{
    /* Where the model has decoder_input_ids, its input_ids and attention_mask are the encoder's. */
    enum role { CACHE, STEP, DECODER_ONLY };
    static const struct {
        enum role role;
        const char *input, *expression;
    } usual[] = {
        { CACHE, "past_key_values.*", "present.*" },
        { CACHE, "past_key_values_*", "present_*" },
        { CACHE, "past_*", "present_*" },
        { CACHE, "past.*", "present.*" },
        { DECODER_ONLY, "input_ids", "argmax(logits[:, -1:], -1)" },
        { DECODER_ONLY, "attention_mask",
          "concat(attention_mask, ones_like(attention_mask[:, -1:]), 1)" },
        { STEP, "decoder_input_ids", "argmax(logits[:, -1:], -1)" },
        { STEP, "decoder_attention_mask",
          "concat(decoder_attention_mask, ones_like(decoder_attention_mask[:, -1:]), 1)" },
        { STEP, "position_ids", "position_ids[:, -1:] + 1" },
        { STEP, "cache_position", "cache_position[-1:] + 1" },
        { STEP, "use_cache_branch", "ones_like(use_cache_branch)" },
    };
    bool has_encoder = inputs_named(runtime->model, "decoder_input_ids") != NULL;
    int caches = 0, count;
    for (size_t i = 0; i < COUNT_OF(usual) && (usual[i].role == CACHE || caches); i++) {
        if (usual[i].role == DECODER_ONLY && has_encoder)
            continue;
        if (!feeds_set_matching(runtime, usual[i].input, usual[i].expression, true, &count, error))
            return false;
        caches += count;
    }
    /* A multimodal decoder has three rows of positions for each text. */
    const struct edge *positions = inputs_named(runtime->model, "position_ids");
    if (caches && positions && positions->kind == EDGE_INPUT && positions->declared &&
        positions->declared->rank == 3)
        return feeds_set(runtime, positions, "position_ids[..., -1:] + 1", error);
    return caches ||
           error_fail(
               error, ERROR_USAGE,
               "the model has no inputs past_key_values.* with outputs present.*, so each feed "
               "must be given, as in `feed state = new_state`");
}

/* Takes over the value. One on a GPU stays there, unless fitting it must look at its elements. It
 * need not to widen a cache that `precision` has narrowed. */
static struct value *ready_to_fit(const struct runtime *runtime, const struct edge *input,
                                  struct value *value, struct error *error)
{
    const struct fact *declared = input->declared;
    bool plain = !declared || declared->kind == VALUE_TENSOR;
    if (!value || !value_is_remote(value) ||
        (plain && (!declared || !declared->dtype || declared->dtype == value->dtype)))
        return value;
    if (!plain || declared->dtype != DTYPE_F32 || !dtype_in(value->dtype, GPU_HALVES))
        return value_move_to_host(runtime->machine->pool, value, error);
    struct value *wide =
        device_convert(&cpu_device, runtime->machine, value, DTYPE_F32, false, error);
    value_release(value);
    return wide;
}

static struct value *evaluate_in_place(struct runtime *runtime, struct graph_run *finished,
                                       const struct edge *input, struct error *error)
{
    struct viewpoint viewpoint = { .runtime = runtime, .graph_run = finished };
    struct text conversions = { 0 };
    struct value *value =
        viewpoint_evaluate_in_place(&viewpoint, runtime->inputs.items[input->index].feed, error);
    if (value && inputs_stands_for_unchanged(input, value)) {
        value_release(value);
        value = fetch_in_place(runtime, finished, input, error);
    }
    value = ready_to_fit(runtime, input, value, error);
    struct value *fitted =
        value ? inputs_fit(&runtime->inputs, input, value, &conversions, error) : NULL;
    value_release(value);
    text_free(&conversions);
    if (!fitted && error->kind != ERROR_INTERRUPT)
        error_prefix(error, "the feed of \"%s\" after pass %" PRId64 ": ", input->name,
                     finished->iteration);
    return fitted;
}

struct value *feeds_evaluate(struct runtime *runtime, struct graph_run *finished,
                             const struct edge *input, struct error *error)
{
    return value_move_to_host(runtime->machine->pool,
                              evaluate_in_place(runtime, finished, input, error), error);
}

struct graph_run *feeds_next_pass(struct runtime *runtime, struct graph_run *finished,
                                  struct error *error)
{
    const struct graph *graph = runtime->model->graph;
    struct graph_run *next = runtime_pass(runtime, finished->iteration + 1);
    if (!next) {
        (void)error_no_memory(error);
        return NULL;
    }
    next->forgetful = finished->forgetful;
    next->run_mode = finished->run_mode;
    for (int i = 0; i < graph->input_count; i++) {
        if (runtime->inputs.items[i].feed &&
            !(next->arguments[i] = evaluate_in_place(runtime, finished, graph->inputs[i], error))) {
            graph_run_release(next);
            return NULL;
        }
    }
    return next;
}
