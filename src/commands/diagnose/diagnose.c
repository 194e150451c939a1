/* Commands that give findings. */
#include "engine/analysis/diagnose/diagnose.h"

#include <inttypes.h>
#include <string.h>

#include "engine/analysis/check/check.h"
#include "engine/analysis/edits/fix.h"
#include "engine/kernels/array/statistics.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"

/* The text lists this many findings of one code, and of the other places of one finding. */
enum { MOST_ALIKE = 10, MOST_PLACES = 3 };

#define FINDING_LAYOUT(style) \
    "{@" style \
    "}{severity}{@} {@dim}[{code}]{@}{? {node}?}{?  {@dim}{_source}{@}?}\n{_message:text}" \
    "{?\n    {@dim}The same at {_others}{@}?}{?\n    {@dim}`fix {code}` would {fix}{@}?}"

static void add_others(struct reply *object, const struct place_list *others, bool whole)
{
    struct reply *list = reply_list(object, "others"), *shown = reply_list(object, "_others");
    int64_t count = 0;
    for (const struct finding_place *place = others->first; place; place = place->next) {
        struct reply *item = reply_object(list, NULL, "");
        reply_node(item, "node", place->node, NODE_LAYOUT);
        reply_string(item, "tensor", place->edge ? place->edge->name : NULL);
        if (!whole && count++ >= MOST_PLACES)
            continue;
        if (place->edge && (!place->node || place->edge->weight))
            reply_printf(shown, NULL, "\"%s\"", place->edge->name);
        else if (place->node)
            reply_string(shown, NULL, label_node_id(place->node).text);
    }
    if (count > MOST_PLACES)
        reply_printf(shown, NULL, "and %" PRId64 " more", count - MOST_PLACES);
}

static void add_keep(struct reply *object, const struct place_list *keep)
{
    struct reply *list = reply_list(object, "keep");
    for (const struct finding_place *place = keep->first; place; place = place->next)
        reply_node(list, NULL, place->node, NODE_LAYOUT);
}

static void add_finding(struct reply *list, const struct finding *finding, const char *fix,
                        bool whole)
{
    static const char *const layouts[] = { FINDING_LAYOUT("bold"), FINDING_LAYOUT("warning"),
                                           FINDING_LAYOUT("error") };
    struct reply *object = reply_object(list, NULL, layouts[finding->severity]);
    const struct node *node = finding->node;
    reply_string(object, "severity", severity_name(finding->severity));
    reply_string(object, "code", finding_code_name(finding->code));
    reply_node(object, "node", node, NODE_LAYOUT);
    reply_string(object, "tensor", finding->edge ? finding->edge->name : NULL);
    reply_string(object, "message", finding->message);
    reply_printf(object, "_message", "    %s", finding->message);
    if (finding->others && finding->others->count)
        add_others(object, finding->others, whole);
    if (finding->keep.count)
        add_keep(object, &finding->keep);
    if (fix)
        reply_string(object, "fix", fix);
    if (finding->made_up)
        reply_bool(object, "made_up", true);
    if (node && node->source && !finding->is_failure)
        reply_printf(object, "_source", "%s%s%s", node->source, node->code ? ": " : "",
                     node->code ? node->code : "");
}

/* Adds those that are not waived, and returns the first of them, or NULL. */
static const struct finding *report(struct invocation *invocation, const struct findings *findings,
                                    bool whole)
{
    const struct policy *policy = &invocation->session->policy;
    struct reply *list = reply_list(invocation->reply, "findings");
    struct reply *shown = reply_list(invocation->reply, "_findings");
    const struct finding *first = NULL;
    int64_t alike[FINDING_CODE_COUNT] = { 0 };
    int64_t counts[SEVERITY_ERROR + 1] = { 0 }, waived = 0;
    for (const struct finding *finding = findings->items;
         finding && finding < findings->items + findings->count; finding++) {
        if (policy_waives(policy, invocation->model, finding)) {
            waived++;
            continue;
        }
        const char *fix = fix_describe(invocation->debugger->runtime->facts, finding);
        add_finding(list, finding, fix, whole);
        if (whole || alike[finding->code]++ < MOST_ALIKE)
            add_finding(shown, finding, fix, whole);
        counts[finding->severity]++;
        first = first ? first : finding;
        if (policy_fails(policy, finding))
            invocation->code = EXIT_FOUND;
    }
    for (enum finding_code code = 0; code < FINDING_CODE_COUNT; code++)
        if (alike[code] > MOST_ALIKE)
            reply_printf(shown, NULL, "and %" PRId64 " more of [%s]; `%s --long` lists them all",
                         alike[code] - MOST_ALIKE, finding_code_name(code),
                         invocation->command->name);
    struct reply *tally = reply_list(invocation->reply, "_tally");
    for (int severity = SEVERITY_ERROR; severity >= 0; severity--)
        if (counts[severity])
            reply_string(
                tally, NULL,
                label_plural(counts[severity], severity_name((enum severity)severity)).text);
    if (!first)
        reply_string(tally, NULL, "nothing found");
    if (waived)
        reply_printf(tally, NULL, "%" PRId64 " ignored", waived);
    reply_int(invocation->reply, "ignored", waived);
    reply_layout(invocation->reply, "{_findings:lines}{@bold}{_tally}{@}");
    return first;
}

static bool check_command(struct invocation *invocation)
{
    struct findings findings = { .arena = invocation->arena };
    struct runtime *runtime = invocation->debugger->runtime;
    bool no_weights = option_given(invocation, "--no-weights");
    if (!expect_no_more(invocation) ||
        !(no_weights ? check_without_weights : check_model)(runtime, &findings, invocation->error))
        return false;
    reply_bool(invocation->reply, "_no_weights", no_weights);
    report(invocation, &findings, option_given(invocation, "--long"));
    return true;
}

static bool load_guilty_sample(struct invocation *invocation)
{
    struct guilty_sample guilty;
    if (!diagnose_samples(invocation->debugger, &invocation->session->policy, &guilty,
                          invocation->error))
        return false;
    if (guilty.warned > 1)
        text_printf(&invocation->notes, "%s gave a warning or worse; one is shown\n",
                    label_plural(guilty.warned, "sample").text);
    reply_int(invocation->reply, "samples", guilty.visited);
    reply_int(invocation->reply, "_sample", guilty.sample);
    return true;
}

static bool diagnose_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    struct findings findings = { .arena = invocation->arena };
    int64_t blocked;
    if (!expect_no_more(invocation) ||
        (option_given(invocation, "--all") && !load_guilty_sample(invocation)) ||
        !diagnose(debugger, &findings, &blocked, invocation->error))
        return false;
    const struct finding *guilty = NULL;
    for (size_t i = 0; i < findings.count && !guilty; i++)
        if (findings.items[i].step && findings.items[i].severity > SEVERITY_NOTE &&
            !policy_waives(&invocation->session->policy, invocation->model, &findings.items[i]))
            guilty = &findings.items[i];

    if (guilty && !diagnose_go_to(debugger, guilty, invocation->error))
        return false;

    bool stands_at_failure =
        debugger->stop.reason == STOP_ERROR || debugger->stop.reason == STOP_UNSUPPORTED;
    reply_stop(invocation, !stands_at_failure);
    report(invocation, &findings, option_given(invocation, "--long"));
    reply_int(invocation->reply, "blocked", blocked);
    if (blocked)
        reply_printf(invocation->reply, "_blocked", "%s could not run",
                     label_plural(blocked, "node").text);
    if (guilty)
        reply_printf(invocation->reply, "_place", "the run stands %s %s",
                     stands_at_failure ? "before" : "after",
                     label_node_id(debugger->stop.node).text);
    reply_layout(invocation->reply,
                 "{_findings:lines}{@bold}{_tally}{@}{? after {samples:+sample}; "
                 "sample {_sample} is loaded?}{?; {_blocked}?}{?; "
                 "{_place}, so `print $in0` shows its input?}");
    return true;
}

static bool assert_command(struct invocation *invocation)
{
    const char *text = invocation->arguments;
    const struct value *value = take_value(invocation);
    if (!value)
        return false;
    if (!value_is_real(value))
        return error_fail(invocation->error, ERROR_USAGE, "assert needs numbers or bools, not %s",
                          label_value(value).text);
    struct statistics statistics = statistics_of(&invocation->debugger->machine, value);
    int64_t failing = statistics.zeros + statistics.nan, first = 0;
    struct findings findings = { .arena = invocation->arena };
    while (failing && first < value->count - 1 &&
           (tensor_f64(value, first) < 0 || tensor_f64(value, first) > 0))
        first++;
    if (failing && value->count == 1)
        findings_add(&findings, FINDING_ASSERT, NULL, NULL, "%s is false", text);
    else if (failing)
        findings_add(&findings, FINDING_ASSERT, NULL, NULL,
                     "%s is false for %" PRId64 " of %s, the first at %s", text, failing,
                     label_plural(value->count, "element").text,
                     label_position(&value->shape, first).text);
    reply_bool(invocation->reply, "holds", !failing);
    report(invocation, &findings, true);
    reply_layout(invocation->reply, failing ? "{_findings:lines}" : "{@good}holds{@}");
    return true;
}

const struct command diagnose_commands[] = {
    { .name = "check",
      .usage = "",
      .options = OPTIONS({ "--long", NULL }, { "--no-weights", NULL }),
      .summary = "find the faults that show without running",
      .help =
          "Holds the model to ONNX's schemas and rules. Looks for wrong types and shapes, frozen "
          "sizes, names that are undefined or defined "
          "twice, missing or "
          "spoilt weights, layers that still train, unused inputs and unknown operators. An error "
          "gives exit code 1. The text lists ten findings of each code, and all with --long. With "
          "--no-weights it reads no weight, and so is quick on any model.",
      .example = "check",
      .view = "Problems",
      .handler = check_command },
    { .name = "diagnose",
      .usage = "",
      .options = OPTIONS({ "--all", NULL }, { "--long", NULL }),
      .summary = "check, run, and stop at the guilty node",
      .help =
          "Checks, and then runs once while watching for NaN, Inf, empty tensors, quantisation "
          "loss and float16's "
          "range. A cause is reported before its effects, and the run is left at the first "
          "guilty node. With --all, goes through the samples until one has a finding that fails.",
      .example = "diagnose",
      .flags = COMMAND_COMPUTES,
      .view = "Problems",
      .handler = diagnose_command },
    { .name = "assert",
      .usage = "EXPR",
      .summary = "fail unless an expression is true",
      .help = "Gives a finding, and so exit code 1, unless every element of EXPR is true.",
      .example = "assert argmax(probabilities) == 7",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_TENSORS,
      .handler = assert_command },
    { 0 },
};
