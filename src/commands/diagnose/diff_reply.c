#include "src/commands/diagnose/diff_reply.h"

#include "src/commands/diagnose/diff_parts.h"
#include "src/commands/parts.h"

enum { MOST_LISTED = 6 };

#define WHEN "{?, in pass {pass}?}{?, in iteration {iteration}?}\n"
#define DETAILS "{?  {module}\n?}{?  {message:text}\n?}{_suspects}{_other_suspects}{?{cause}?}"
#define AGREES "{@good}agrees{@} with {other} in {compared:+tensor}{? over {passes} passes?}\n"
#define ONE_NODE "{@error}diverges{@} from {other} at {first}" WHEN DETAILS
#define SPAN \
    "{@error}diverges{@} from {other}{? within {_span:+node}?}{?, up to {first}?}" WHEN DETAILS
#define DRIFTS \
    "{@warning}drifts{@} from {other}: no node was found at fault, yet the results differ" \
    "{?, from {first} on?}" WHEN DETAILS
#define FAILS_AT "{other} {@error}fails{@} at {first}\n" DETAILS
#define FAILS "{other} {@error}fails{@}{? within {_span:+node}?}\n" DETAILS
#define SAMPLES \
    "{?{samples_over} of {samples:+sample} over tolerance; sample {_sample} is " \
    "loaded\n?}{?{top1}\n?}"
#define OUTPUTS "{_output}{?{token}\n?}{_same_tokens}"
#define TABLE \
    "{?{@dim}\t\t{_title}\vown error\vtotal error\vown SQNR\vtotal SQNR{@}\n{_shown:lines}?}" \
    "{?  {@dim}and {_more} more{@}\n?}"
#define LOCAL \
    "{?{_shown:flag}{@dim}the ranking is local, and says little of what a node costs the " \
    "outputs; " \
    "`sensitivity {other}` measures that{@}\n?}"
#define BUILDS "{_changes}{_unmatched}"
#define ADVICE \
    "{?{passing_tolerance} would pass\n?}" \
    "{?{_stands:flag}{@dim}the run stands after that node; `print $out - $other:$out` shows the " \
    "difference{@}?}"

static void add_module(struct reply *reply, const struct module_call *call)
{
    struct reply *object =
        reply_object(reply, "module",
                     "the result of the module {@bold}{name}{@} ({class}){?, called at {source}?}");
    reply_string(object, "name", call->path);
    reply_string(object, "class", call->type);
    reply_string(object, "source", call->source);
}

/* The JSON has them all. The text has both ends of a long span, and counts the rest. */
static void add_nodes(struct reply *reply, const char *key, const char *text_key, const char *title,
                      const struct node_list *nodes)
{
    struct reply *list = reply_list(reply, key);
    for (size_t i = 0; i < nodes->count; i++)
        reply_node(list, NULL, nodes->items[i], NODE_LAYOUT);
    if (!title || !nodes->count)
        return;
    struct reply *text = reply_object(reply, text_key, "  {title}:\n{lines:lines}");
    struct reply *lines = reply_list(text, "lines");
    size_t left_out = nodes->count > MOST_LISTED + 1 ? nodes->count - MOST_LISTED : 0;
    reply_string(text, "title", title);
    for (size_t i = 0; i < nodes->count; i++) {
        if (left_out && i == MOST_LISTED / 2) {
            reply_int(reply_object(lines, NULL, "    {@dim}and {n} more{@}"), "n",
                      (int64_t)left_out);
            i += left_out;
        }
        reply_node(lines, NULL, nodes->items[i], "    " NODE_LAYOUT);
    }
}

static bool is_one_node(const struct diff *diff)
{
    return diff->suspects.count == 1 && diff->suspects.items[0] == diff->first;
}

static void add_suspects(struct reply *reply, const struct diff *diff)
{
    const struct node_list *other = &diff->other_suspects;
    bool alone = is_one_node(diff);
    bool alike = alone && other->count == 1 && node_same_operator(other->items[0], diff->first);
    add_nodes(reply, "suspects", "_suspects", alone ? NULL : "the fault lies among these",
              &diff->suspects);
    add_nodes(reply, "other_suspects", "_other_suspects",
              alike ? NULL : "in their place, the other side has", other);
    if (diff->suspects.count)
        reply_int(reply, "_span", (int64_t)diff->suspects.count);
}

static void add_cause(struct reply *reply, const struct cause *cause)
{
    if (!cause->kind) {
        reply_null(reply, "cause");
        return;
    }
    struct reply *object =
        reply_object(reply, "cause", "{@bold}cause{@} ({kind}): {message:text}\n{?{cure:text}\n?}");
    reply_string(object, "kind", cause_kind_name(cause->kind));
    reply_string(object, "message", cause->message);
    struct reply *list = cause->kind == CAUSE_OPTIMIZER ? reply_list(object, "optimizers") : NULL;
    for (size_t i = 0; i < cause->optimizer_count; i++)
        reply_string(list, NULL, cause->optimizers[i]);
    if (cause->cure)
        reply_string(object, "cure", cause->cure);
}

static void add_token(struct reply *reply, const struct diff *diff)
{
    if (!diff->token.differs) {
        reply_null(reply, "token");
        reply_int(reply_object(reply, "_same_tokens", "both sides choose the same {n:+token}\n"),
                  "n", diff->passes);
        return;
    }
    struct reply *object = reply_object(
        reply, "token",
        "the first token that differs is that of pass {pass}: {ours} here and {other} there");
    reply_int(object, "pass", diff->token.pass);
    reply_int(object, "ours", diff->token.ours);
    reply_int(object, "other", diff->token.other);
}

static void add_verdict(struct reply *reply, const struct diff *diff)
{
    reply_string(reply, "other", diff->other);
    reply_string(reply, "verdict", verdict_name(diff->verdict));
    if (diff->passes > 1)
        reply_int(reply, "passes", diff->passes);
    reply_int(reply, "compared", (int64_t)diff->rows.count);
    reply_node(reply, "first", diff->first, NODE_LAYOUT "{?  {@dim}{source}{@}?}");
    if (diff->message)
        reply_string(reply, "message", diff->message);
    if (diff->first && diff->iteration >= 0)
        reply_int(reply, "iteration", diff->iteration);
    if (diff->first && diff->passes > 1)
        reply_int(reply, "pass", diff->pass);
    if (diff->module)
        add_module(reply, diff->module);
    reply_bool(reply, "_stands", diff->stands_at_first);
    add_suspects(reply, diff);
    add_cause(reply, &diff->cause);
    if (diff->has_tokens)
        add_token(reply, diff);
}

/* A decoder is judged by its logits, which come first. Quantisation is over tolerance from its
 * first node on, so there the outputs and the ranking are the answer. */
static const char *layout_for(const struct diff *diff, const struct facts *facts,
                              struct arena *arena)
{
    bool decodes = diff->has_tokens;
    for (int i = 0; i < diff->output_count; i++)
        decodes |=
            diff->outputs[i].metrics.choices && facts->of[diff->outputs[i].edge->id].rank == 3;
    if (diff->verdict == VERDICT_AGREES)
        return AGREES SAMPLES OUTPUTS BUILDS;
    if (diff->verdict == VERDICT_FAILS)
        return is_one_node(diff) ? FAILS_AT : FAILS;
    if (diff->quantized && diff->verdict == VERDICT_DIFFERS)
        return SAMPLES OUTPUTS TABLE LOCAL BUILDS "first over tolerance: {first}\n" ADVICE;
    const char *verdict = diff->verdict == VERDICT_DRIFTS ? DRIFTS
                          : is_one_node(diff)             ? ONE_NODE
                                                          : SPAN;
    return arena_printf(arena, SAMPLES "%s%s%s%s" BUILDS ADVICE, decodes ? OUTPUTS : "", verdict,
                        TABLE, decodes ? "" : OUTPUTS);
}

bool reply_diff(struct invocation *invocation, const struct diff *diff)
{
    struct reply *reply = invocation->reply;
    if (diff->samples)
        reply_samples(reply, diff);
    reply_stop(invocation, true);
    add_verdict(reply, diff);
    reply_outputs(reply, diff);
    reply_passing(reply, diff);
    if (!reply_rows(invocation, diff))
        return false;
    reply_unmatched(reply, &diff->unmatched);
    reply_changes(reply, diff);
    const char *layout = layout_for(diff, invocation->debugger->runtime->facts, reply_arena(reply));
    if (!layout)
        return error_no_memory(invocation->error);
    reply_layout(reply, layout);
    if (diff->verdict != VERDICT_AGREES)
        invocation->code = EXIT_FOUND;
    return true;
}
