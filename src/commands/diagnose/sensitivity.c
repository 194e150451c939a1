/* `sensitivity`: what each quantised node costs the outputs. */
#include "engine/analysis/precision/sensitivity.h"

#include <math.h>

#include "engine/report/value_text.h"
#include "src/commands/arguments.h"
#include "src/commands/loss_parts.h"
#include "src/commands/parts.h"

enum { MOST_SHOWN = 10 };

#define ROW "  {node}\v{_gain}\v{_weights}\v{_activations}\v{_bytes}"
#define LAYOUT \
    "{@bold}{_headline}{@}\n" \
    "{?{@warning}{_partial}{@}\n?}" \
    "{@dim}\t\tback in float\vgain\vweights\vactivations\vsize{@}\n" \
    "{_shown:lines}{?  {@dim}and {_more} more, which --json and the screen list{@}\n?}" \
    "{?{_split}\n?}{_remedies:lines}{?{@warning}{_unexplained}{@}\n?}" \
    "{?{@dim}to keep nodes in float:{@} {_advice}\n?}" \
    "{?{@dim}or, for onnxruntime's quantiser:{@} " \
    "nodes_to_exclude=[{_excluded}]\n?}" MADE_UP_LAYOUT

static void reply_ranked(struct reply *list, const struct model_pair *pair,
                         const struct ranked_node *ranked)
{
    struct reply *row = reply_object(list, NULL, ROW);
    double activation_gain = ranked->gain - ranked->weight_gain;
    const struct quantized_node *node = &pair->plan.nodes[ranked->index];
    reply_node(row, "node", pair_open_node(pair, ranked->index), NODE_COLUMNS);
    reply_string(row, "float_name", node->float_node->name);
    reply_figure(row, "gain", ranked->gain);
    reply_figure(row, "weight_gain", ranked->weight_gain);
    reply_figure(row, "activation_gain", activation_gain);
    reply_int(row, "bytes", ranked->bytes);
    reply_int(row, "samples", ranked->samples);
    reply_string(row, "_gain", label_gain(pair, ranked->gain).text);
    reply_string(row, "_weights",
                 node->has_weights ? label_gain(pair, ranked->weight_gain).text : "");
    reply_string(row, "_activations",
                 node->has_activations ? label_gain(pair, activation_gain).text : "");
    reply_string(row, "_bytes", label_growth(ranked->bytes).text);
}

static struct label label_range(struct value_range range)
{
    return label_printf("%s to %s", label_real(range.low, 3).text, label_real(range.high, 3).text);
}

static void describe_remedy(struct text *text, const struct model_pair *pair, enum remedy_kind kind,
                            const struct remedy *remedy)
{
    static const char *const matters[REMEDY_COUNT] = {
        [REMEDY_PER_CHANNEL] = "one scale for a whole weight is the real matter: ",
        [REMEDY_WIDEN] = "clipped calibration is the real matter: ",
        [REMEDY_NARROW] = "calibration on outliers is the real matter: ",
    };
    static const char *const cures[REMEDY_COUNT] = {
        [REMEDY_PER_CHANNEL] = "Quantise again with per_channel=True",
        [REMEDY_WIDEN] = "Calibrate again, on inputs like these",
        [REMEDY_NARROW] = "Calibrate again without them, or by percentile",
    };
    text_add(text, remedy->is_decisive ? matters[kind] : "");
    if (kind == REMEDY_PER_CHANNEL)
        text_printf(text, "per-channel scales for %s", label_plural(remedy->count, "weight").text);
    else
        text_printf(text, "%s ranges for %s", kind == REMEDY_WIDEN ? "wider" : "narrower",
                    label_plural(remedy->count, "tensor").text);
    text_printf(text, " give %s (%s)", label_loss(pair, remedy->loss).text,
                label_gain(pair, remedy->gain).text);
    if (remedy->is_decisive && remedy->worst)
        text_printf(text, ". \"%s\" spans %s, and was calibrated for %s", remedy->worst->name,
                    label_range(remedy->seen).text, label_range(remedy->calibrated).text);
    if (remedy->is_decisive)
        text_printf(text, ". %s", cures[kind]);
}

static void reply_remedies(struct invocation *invocation, const struct model_pair *pair,
                           const struct sensitivity *result)
{
    static const char *const kinds[REMEDY_COUNT] = { "per-channel", "wider-ranges",
                                                     "narrower-ranges" };
    struct reply *list = reply_list(invocation->reply, "remedies"),
                 *lines = reply_list(invocation->reply, "_remedies");
    for (enum remedy_kind kind = 0; kind < REMEDY_COUNT; kind++) {
        const struct remedy *remedy = &result->remedies[kind];
        if (!isfinite(remedy->gain))
            continue;
        struct text message = { 0 };
        describe_remedy(&message, pair, kind, remedy);
        struct reply *object = reply_object(list, NULL, NULL);
        reply_string(object, "kind", kinds[kind]);
        reply_int(object, "count", remedy->count);
        reply_real(object, "gain", remedy->gain);
        reply_real(object, "loss", remedy->loss);
        reply_bool(object, "decisive", remedy->is_decisive);
        reply_string(object, "tensor", remedy->worst ? remedy->worst->name : NULL);
        reply_string(object, "message", text_string(&message));
        reply_string(reply_object(lines, NULL, remedy->is_decisive ? "{@good}{line}{@}" : "{line}"),
                     "line", text_string(&message));
        invocation->arena->failed |= message.failed;
        text_free(&message);
    }
}

static void add_excluded(struct reply *names, struct reply *quoted, const char *name)
{
    if (!name || !*name)
        return;
    reply_string(names, NULL, name);
    reply_printf(quoted, NULL, "\"%s\"", name);
}

/* For dynamic int8, onnxruntime first makes a MatMul of a Gemm, and goes by the name of that. */
static void reply_excluded(struct invocation *invocation, const struct model_pair *pair,
                           const struct sensitivity *result)
{
    struct reply *names = reply_list(invocation->reply, "nodes_to_exclude"),
                 *quoted = reply_list(invocation->reply, "_excluded");
    for (int i = 0; i < pair->plan.count; i++) {
        const struct quantized_node *node = &pair->plan.nodes[i];
        if (!result->excluded[i])
            continue;
        const char *product = arena_printf(invocation->arena, "%s_MatMul", node->float_node->name);
        add_excluded(names, quoted,
                     product && *node->float_node->name &&
                             text_starts_with(node->node->name, product)
                         ? product
                         : node->float_node->name);
    }
}

static void reply_whole(struct invocation *invocation, const struct model_pair *pair,
                        const struct sensitivity *result)
{
    struct reply *reply = invocation->reply;
    reply_figure(reply, "float_weights_loss", result->float_weights_loss);
    reply_figure(reply, "restored_loss", result->restored_loss);
    if (isfinite(result->float_weights_loss))
        reply_printf(reply, "_split",
                     "with all weights in float, the activations' rounding leaves %s",
                     label_loss(pair, result->float_weights_loss).text);
    if (result->is_unexplained)
        reply_printf(reply, "_unexplained",
                     "even with all these nodes restored, the outputs are at %s, so the models "
                     "differ in more than their quantisation; `diff` finds where",
                     isfinite(result->restored_loss) ? label_loss(pair, result->restored_loss).text
                                                     : "NaN, or fail");
    struct reply *unmatched = reply_list(reply, "unmatched");
    for (int i = 0; i < pair->plan.unmatched_count; i++)
        reply_node(unmatched, NULL, pair->plan.unmatched[i], NODE_LAYOUT);
}

static void reply_sensitivity(struct invocation *invocation, const struct model_pair *pair,
                              const struct sensitivity *result, bool complete)
{
    struct reply *reply = invocation->reply;
    const char *quantized = pair->quantized->model->path, *twin = pair->twin->model->path;
    reply_string(reply, "quantized", quantized);
    reply_string(reply, "float", twin);
    reply_basis(reply, pair);
    reply_real(reply, "loss", result->loss);
    reply_bool(reply, "complete", complete);
    reply_string(reply, "_loss", label_loss(pair, result->loss).text);
    reply_printf(reply, "_headline", "%s is at %s from %s%s", quantized,
                 label_loss(pair, result->loss).text, twin, label_samples(pair).text);
    struct reply *ranking = reply_list(reply, "ranking"), *shown = reply_list(reply, "_shown");
    int64_t fewest_samples = pair->sample_count;
    for (int i = 0; i < result->count; i++) {
        reply_ranked(ranking, pair, &result->ranking[i]);
        if (i < MOST_SHOWN)
            reply_ranked(shown, pair, &result->ranking[i]);
        fewest_samples = min_i64(fewest_samples, result->ranking[i].samples);
    }
    if (result->count > MOST_SHOWN)
        reply_int(reply, "_more", result->count - MOST_SHOWN);
    if (!complete)
        reply_printf(
            reply, "_partial", "stopped early: %d of %s measured%s", result->count,
            label_plural(pair->plan.count, "node").text,
            pair->by_sample
                ? label_printf(", on at least %s", label_plural(fewest_samples, "sample").text).text
                : "");
    reply_whole(invocation, pair, result);
    reply_remedies(invocation, pair, result);
    reply_excluded(invocation, pair, result);
    if (result->ranking[0].gain > 0)
        reply_printf(reply, "_advice", "%s`edit restore best N from %s%s`",
                     pair->open_is_quantized ? "" : "open the quantised model, and ", twin,
                     pair->by_sample ? " --all" : "");
    reply_layout(reply, LAYOUT);
}

static bool sensitivity_command(struct invocation *invocation)
{
    struct pair_request request;
    const char *name = take_word(invocation);
    if (!name)
        return fail_usage(invocation);
    if (!expect_no_more(invocation) || !read_pair_request(invocation, name, &request))
        return false;
    struct model_pair pair;
    struct sensitivity result = { 0 };
    bool ok =
        pair_open(&pair, invocation->debugger, &request, &invocation->notes, invocation->error) &&
        sensitivity_measure(&pair, &result, invocation->error);
    if (ok || (result.count && invocation->error->kind == ERROR_INTERRUPT))
        reply_sensitivity(invocation, &pair, &result, ok);
    pair_close(&pair);
    return ok;
}

const struct command sensitivity_commands[] = {
    { .name = "sensitivity",
      .release = 1,
      .usage = "OTHER",
      .options = OPTIONS(LOSS_OPTIONS),
      .summary = "rank quantised nodes by what they cost the outputs",
      .help = "Takes a float model and its quantised twin, of which either may be the open one. "
              "Puts each quantised node alone back in float, and ranks the nodes by what the "
              "outputs gain: in KL divergence for a decoder's logits and for probabilities, and "
              "else in decibels of "
              "SQNR. It tells a weight's loss from an activation's, tries per-channel scales and "
              "other calibration ranges, and names the nodes for onnxruntime's nodes_to_exclude. "
              "--all measures over all samples. After Ctrl-C it ranks what it has measured.",
      .example = "sensitivity model-int8.onnx --all",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_FILES,
      .view = "Gains",
      .handler = sensitivity_command },
    { 0 },
};
