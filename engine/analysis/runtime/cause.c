/* Says why some nodes fail: by their rounding, an optimiser, the model, or a kernel. */
#include <string.h>

#include "engine/analysis/check/check.h"
#include "engine/analysis/diff/rounding.h"
#include "engine/analysis/edits/fix.h"
#include "engine/analysis/runtime/missing_kernel.h"
#include "engine/kernels/array/statistics.h"

static bool give(struct search *search, enum cause_kind kind, const char *message)
{
    search->diff->cause.kind = kind;
    search->diff->cause.message = message;
    return message || error_no_memory(search->error);
}

static bool holds_halves(const struct search *search, const struct fault *fault)
{
    for (size_t i = 0; i < fault->nodes.count; i++)
        for (int j = 0; j < fault->nodes.items[i]->output_count; j++) {
            const struct edge *edge = fault->nodes.items[i]->outputs[j];
            if (edge &&
                dtype_in(search->runtime->facts->of[edge->id].dtype, TYPE(F16) | TYPE(BF16)))
                return true;
        }
    return false;
}

/* Float64 is the judge: the runtime is as good as we are unless it is much further from that. */
static bool is_rounding(struct search *search, const struct trial *trial, const struct value *ours,
                        bool *rounding)
{
    enum { MOST_TIMES_NOISIER = 30 };
    struct value *exact = NULL;
    if (!trial_run(trial, &(struct variation){ .precision = DTYPE_F64 }, &exact, search->error))
        return false;
    if (exact) {
        struct comparison other = compare_across(trial->other, exact, trial->tolerance, false);
        struct comparison own = compare_across(ours, exact, trial->tolerance, false);
        *rounding = other.agrees ||
                    (!other.mismatch.text[0] && isfinite(other.max_abs) && isfinite(own.max_abs) &&
                     other.noise <= MOST_TIMES_NOISIER * own.noise);
    }
    value_release(exact);
    return true;
}

/* For the first output of a trial that is wrong. Sets `*precision` where another way of rounding
 * gives the runtime's result. `edges` are ours, by output index. */
static bool judge_rounding(struct search *search, const struct fault *fault,
                           const struct backend_trial *tried, const struct edge *const *edges,
                           struct cause *precision, bool *rounding)
{
    for (int i = 0; i < tried->model->graph->output_count; i++) {
        const struct expectation *expected = &tried->expected[i];
        if (!expected->value || !edges[i]->producer ||
            expectation_compare(expected, tried->outputs[i]).agrees)
            continue;
        if (expectation_is_off_grid(expected, tried->outputs[i]))
            return true;
        struct trial trial = { .runtime = search->runtime,
                               .graph_run = fault->graph_run,
                               .nodes = fault->nodes,
                               .given = ARENA_NEW(search->arena, struct value *,
                                                  search->runtime->model->edges.count),
                               .edge = edges[i],
                               .other = tried->outputs[i],
                               .tolerance = expected->tolerance };
        while (trial.nodes.items[trial.nodes.count - 1] != trial.edge->producer)
            trial.nodes.count--;
        return (trial.given || error_no_memory(search->error)) &&
               (holds_halves(search, fault) ||
                is_rounding(search, &trial, expected->value, rounding)) &&
               (*rounding || rounding_find_cause(&trial, precision, search->error));
    }
    return true;
}

static bool try_roundings(struct search *search, const struct fault *fault, struct cause *precision,
                          bool *rounding)
{
    struct piece piece;
    struct outcome outcome;
    bool ok = search_try_piece(search, fault, true, &piece, &outcome) &&
              (outcome.kind != OUTCOME_WRONG ||
               judge_rounding(search, fault, &piece.trial, piece.edges, precision, rounding));
    piece_free(&piece);
    return ok;
}

bool cause_of_drift(struct search *search)
{
    const struct graph *graph = search->root->graph;
    struct fault all = { .nodes = { graph->schedule, (size_t)graph->node_count },
                         .graph_run = search->root };
    return !holds_halves(search, &all) ||
           judge_rounding(search, &all, &search->whole, graph->outputs, &search->diff->cause,
                          &(bool){ false });
}

static bool touches(const struct fault *fault, const struct finding *finding)
{
    for (size_t i = 0; i < fault->nodes.count; i++) {
        const struct node *node = fault->nodes.items[i];
        if (finding->node && node_within(finding->node, node->graph) == node)
            return true;
        for (int j = 0; j < node->need_count; j++)
            if (node->needs[j] == finding->edge)
                return true;
    }
    return !fault->nodes.count || (!finding->node && !finding->edge);
}

/* A fault of the whole file, such as its IR version, may be refused but makes no value wrong. */
static bool may_explain(const struct finding *finding, const struct fault *fault)
{
    enum finding_code code = finding->code;
    if (fault->outcome.kind == OUTCOME_WRONG)
        return finding->severity == SEVERITY_ERROR && (finding->node || finding->edge);
    return finding->severity == SEVERITY_ERROR || code == FINDING_DECLARED_SHAPE ||
           code == FINDING_DUPLICATE_NODE_NAME || code == FINDING_SHADOWED_VALUE ||
           code == FINDING_NEGATIVE_DIMENSION;
}

/* Gives the cause `model` where `check` finds a fault that a runtime may refuse. */
static bool blame_model(struct search *search, const struct fault *fault)
{
    const struct facts *facts = search->runtime->facts;
    struct findings findings = { .arena = search->arena };
    check_statically(facts, &findings);
    if (search->arena->failed)
        return error_no_memory(search->error);
    findings_sort(&findings);
    for (size_t i = 0; i < findings.count; i++) {
        const struct finding *finding = &findings.items[i];
        if (!may_explain(finding, fault) || !touches(fault, finding))
            continue;
        const char *code = finding_code_name(finding->code), *repair = fix_describe(facts, finding);
        if (repair)
            text_printf(search->notes, "`fix %s` would %s\n", code, repair);
        return give(
            search, CAUSE_MODEL,
            arena_printf(search->arena, "the model is at fault (%s): %s", code, finding->message));
    }
    return true;
}

/* A runtime plans its memory by the names of axes, so two sizes for one name break it. */
static bool blame_inputs(struct search *search)
{
    struct text conflicts = { 0 };
    inputs_note_conflicts(&search->runtime->inputs, &conflicts);
    const char *text = text_string(&conflicts), *colon = strstr(text, ": ");
    text = colon ? colon + 2 : text; /* without the word "warning" */
    bool ok = !conflicts.failed || error_no_memory(search->error);
    if (ok && *text)
        ok = give(search, CAUSE_MODEL,
                  arena_printf(search->arena, "%.*s\n%s", (int)strcspn(text, "\n"), text,
                               search->diff->cause.message));
    text_free(&conflicts);
    return ok;
}

static bool note_nonfinite_input(struct search *search, const struct fault *fault)
{
    const struct node *node = fault->nodes.items[0];
    for (int i = 0; i < node->need_count; i++) {
        struct value *value =
            fetch_value(search->runtime, fault->graph_run, node->needs[i], search->error);
        if (!value)
            return false;
        struct statistics statistics = { 0 };
        if (value_is_real(value))
            statistics = statistics_of(search->runtime->machine, value);
        value_release(value);
        if (statistics.nan || statistics.inf)
            text_printf(
                search->notes,
                "the suspect reads NaN or Inf in \"%s\", for which ONNX leaves many results "
                "open; `diagnose` says where they come from\n",
                node->needs[i]->name);
    }
    return true;
}

static bool blame_kernel(struct search *search, const struct fault *fault, bool *rounding)
{
    const struct backend_kind *kind = fault->backend.kind;
    const char *phrase = outcome_phrase(&fault->outcome);
    const char *setting = kind->has_optimizers ? ", with every optimiser off" : "";
    bool ends = fault->outcome.kind >= OUTCOME_CRASHES,
         wrong = fault->outcome.kind == OUTCOME_WRONG;
    if (!fault->nodes.count)
        return give(search, ends ? CAUSE_CRASH : CAUSE_UNKNOWN,
                    arena_printf(search->arena, "%s %s, and no one part of the model is the reason",
                                 kind->title, phrase));
    if (fault->nodes.count == 1)
        return (!wrong || note_nonfinite_input(search, fault)) &&
               give(search, ends ? CAUSE_CRASH : CAUSE_KERNEL,
                    arena_printf(search->arena, "this %s %s in a model of its own%s",
                                 fault->nodes.items[0]->op, phrase, setting));

    /* Some rewrites cannot be switched off, but none is made across an output. */
    struct fault exposed = *fault;
    exposed.exposes = true;
    if (!search_try(search, &exposed, &exposed.outcome))
        return false;
    bool rewritten = exposed.outcome.kind == OUTCOME_AGREES;
    if (wrong && !rewritten) /* one node hands its rounding on to the next */
        return *rounding = true;
    return give(
        search,
        ends                                   ? CAUSE_CRASH
        : wrong && holds_halves(search, fault) ? CAUSE_PRECISION
        : rewritten                            ? CAUSE_OPTIMIZER
                                               : CAUSE_KERNEL,
        arena_printf(search->arena, "each of these nodes is right alone, and together %s %s%s%s",
                     kind->title, phrase, setting,
                     rewritten ? "; it is right once the tensors between them are outputs too, "
                                 "so the fault is in a rewrite that is always made"
                               : ""));
}

static bool explain_unoptimized(struct search *search, const struct fault *fault,
                                const struct cause *precision, bool *rounding)
{
    struct cause *cause = &search->diff->cause;
    enum outcome_kind kind = fault->outcome.kind;
    if (kind < OUTCOME_CRASHES && !blame_model(search, fault))
        return false;
    if (!cause->kind && outcome_lacks_kernel(&fault->outcome, fault->backend.kind))
        return missing_kernel_explain(search, fault);
    if (!cause->kind && kind != OUTCOME_HANGS && !cure_by_remedy(search, fault))
        return false;
    if (cause->cure && kind == OUTCOME_FAILS_TO_RUN)
        return blame_inputs(search);
    if (cause->cure && kind == OUTCOME_CRASHES)
        cause->kind = CAUSE_CRASH;
    if (!cause->kind && precision->kind)
        *cause = *precision;
    return cause->kind || blame_kernel(search, fault, rounding);
}

bool cause_find(struct search *search, struct fault *fault, bool *rounding)
{
    struct cause precision = { 0 };
    bool wrong = fault->outcome.kind == OUTCOME_WRONG && fault->nodes.count, shown;
    *rounding = false;
    if (wrong && !try_roundings(search, fault, &precision, rounding))
        return false;
    if (*rounding || !fault_is_optimized(fault))
        return *rounding || explain_unoptimized(search, fault, &precision, rounding);

    struct fault plain = fault_unoptimized(fault);
    if (!search_try(search, &plain, &plain.outcome))
        return false;
    if (plain.outcome.kind == OUTCOME_AGREES ||
        (plain.outcome.kind == OUTCOME_WRONG && fault->outcome.kind != OUTCOME_WRONG)) {
        /* A setting keeps the fusion and its speed, so it is the better cure. */
        if (wrong && !cure_by_remedy(search, fault))
            return false;
        return search->diff->cause.kind == CAUSE_PRECISION ||
               cure_by_optimizers(search, fault, &plain.outcome);
    }
    if (plain.outcome.kind == OUTCOME_UNTRIED || (wrong && plain.outcome.kind != OUTCOME_WRONG)) {
        text_printf(search->notes, "with every optimiser off, the suspects' model %s: %s\n",
                    outcome_phrase(&plain.outcome), plain.outcome.message);
        return true;
    }
    if (!outcome_same(&plain.outcome, &fault->outcome))
        text_printf(search->notes, "with every optimiser off, it %s in another way: %s\n",
                    outcome_phrase(&plain.outcome), plain.outcome.message);
    size_t before = plain.nodes.count;
    if (before > 1 && !locate_fault(search, &plain, &shown))
        return false;
    *fault = plain;
    return plain.nodes.count < before ? cause_find(search, fault, rounding)
                                      : explain_unoptimized(search, fault, &precision, rounding);
}

bool cause_of_shared_failure(struct search *search, const struct fault *fault,
                             const struct error *ours)
{
    if (!blame_model(search, fault))
        return false;
    if (ours->kind != ERROR_UNSUPPORTED)
        return give(search, CAUSE_MODEL,
                    arena_printf(search->arena, "onnxview fails too: %s", ours->message));
    text_printf(search->notes, "onnxview cannot run %s either\n", label_node(ours->node).text);
    return search->diff->cause.kind ||
           !outcome_lacks_kernel(&fault->outcome, fault->backend.kind) ||
           missing_kernel_explain(search, fault);
}
