/* `edit f16` and `edit bf16`. */
#include <math.h>
#include <string.h>

#include "engine/analysis/precision/half_search.h"
#include "engine/edit/precision/convert.h"
#include "engine/exec/precision.h"
#include "engine/report/value_text.h"
#include "src/commands/edit/edit.h"
#include "src/commands/parts.h"

/* What `auto` asks of every output by default. */
#define F16_SQNR_DB 40.0
#define BF16_SQNR_DB 25.0

struct job {
    struct invocation *invocation;
    struct half_trials trials;
    bool searches, runs;
    const char *except;

    struct half_choice choice;
    struct model *converted;
    struct metrics *outputs;
    struct proof proof;
};

static bool take_arguments(struct job *job)
{
    struct invocation *invocation = job->invocation;
    struct half_goal *goal = &job->trials.goal;
    job->searches = take_keyword(invocation, "auto");
    job->runs = !option_given(invocation, "--no-run");
    job->trials.all_samples = option_given(invocation, "--all");
    goal->sqnr_db = NAN;
    if (!(job->searches ? expect_no_more(invocation) : take_exceptions(invocation, &job->except)) ||
        !option_tolerance(invocation, &goal->tolerance) ||
        !option_number(invocation, "--sqnr", &goal->sqnr_db))
        return false;
    bool has_goal = goal->tolerance.given || !isnan(goal->sqnr_db);
    if (has_goal && !job->searches)
        return error_fail(invocation->error, ERROR_USAGE, "a tolerance goes with `auto`");
    if (!job->runs && (job->searches || job->trials.all_samples))
        return error_fail(invocation->error, ERROR_USAGE,
                          "`auto` and --all run the model, and do not go with --no-run");
    if (!has_goal)
        goal->sqnr_db = job->trials.precision == DTYPE_F16 ? F16_SQNR_DB : BF16_SQNR_DB;
    goal->equal_integers = !has_goal;
    return true;
}

static bool check_convertible(const struct job *job)
{
    const struct model *model = job->invocation->model;
    enum dtype precision = job->trials.precision;
    struct conversion conversion = half_trials_conversion(&job->trials, NULL);
    if (!conversion.obeys_schemas)
        return error_fail(job->invocation->error, ERROR_USAGE,
                          "the model's opset of ai.onnx has no Cast to %s, which needs opset %d",
                          dtype_name(precision), precision == DTYPE_BF16 ? 13 : 6);
    for (size_t i = 0; i < model->nodes.count; i++)
        if (half_is_candidate(&conversion, model->nodes.items[i]))
            return true;
    return error_fail(job->invocation->error, ERROR_USAGE,
                      "the model has no node that can be converted to %s", dtype_name(precision));
}

static bool follow_exceptions(struct job *job)
{
    struct invocation *invocation = job->invocation;
    struct node_patterns *patterns = &job->choice.patterns;
    struct run_mode run_mode;
    if (!run_mode_init(&run_mode, invocation->model, &cpu_device, job->trials.precision,
                       job->except, invocation->error))
        return false;
    size_t count = invocation->model->nodes.count;
    patterns->matched = job->except
                            ? arena_copy(invocation->arena, run_mode.excepted, count, sizeof(bool))
                            : ARENA_NEW(invocation->arena, bool, count);
    run_mode_destroy(&run_mode);
    return patterns->matched || error_no_memory(invocation->error);
}

static bool may_draw(const struct program *program)
{
    for (size_t i = 0; i < program->model->nodes.count; i++)
        if (program->ops[i].def && (program->ops[i].def->flags & OP_RANDOM))
            return true;
    return false;
}

/* Draws are seeded by a node's number, so only the emulation can have the same ones. */
static bool measure(struct job *job)
{
    struct half_trials *trials = &job->trials;
    struct error *error = job->invocation->error;
    struct half_score score;
    job->proof =
        (struct proof){ OUTPUTS_UNKNOWN, NAN, .detail = label_printf("the model was not run") };
    if (!job->runs)
        return true;
    if (!job->searches && !half_trials_run_reference(trials, NULL, error)) {
        job->proof.detail = label_printf("the model does not run: %.*s",
                                         (int)strcspn(error->message, "\n"), error->message);
        if (!error_is_circumstance(error))
            error_clear(error);
        return !error->kind;
    }
    if (may_draw(trials->dry_run.runtime->program)
            ? !half_trials_emulate(trials, job->choice.patterns.matched, &score, job->outputs,
                                   error)
            : !half_trials_run_converted(trials, job->converted, &score, job->outputs, error)) {
        struct error cause = *error;
        return !error_is_circumstance(error) &&
               error_fail(error, ERROR_USAGE,
                          "nothing was changed, since the model would no longer run: %s",
                          cause.message);
    }
    job->proof = (struct proof){ score.max_abs == 0 ? OUTPUTS_IDENTICAL
                                 : score.passes     ? OUTPUTS_CLOSE
                                                    : OUTPUTS_CHANGED,
                                 .max_abs = score.max_abs };
    if (!score.passes)
        job->proof.detail = label_printf("they have lost more than rounding to %s explains",
                                         dtype_name(trials->precision));
    return true;
}

static void reply_figure(struct reply *object, const char *key, double x)
{
    if (isnan(x))
        reply_null(object, key);
    else
        reply_real(object, key, x);
}

static void reply_figures(const struct job *job)
{
    const struct graph *graph = job->invocation->model->graph;
    struct reply *list = reply_list(job->invocation->reply, "outputs");
    for (int i = 0; i < graph->output_count && job->outputs[i].pairs; i++) {
        const struct metrics *metrics = &job->outputs[i];
        double apart = metrics_max_abs(metrics), sqnr_db = metrics_sqnr_db(metrics);
        struct reply *row =
            reply_object(list, NULL,
                         apart == 0     ? "  {tensor}\tis the same"
                         : isnan(apart) ? "  {tensor}\t{@warning}has another shape{@}"
                         : isinf(apart) ? "  {tensor}\t{@warning}has a NaN or an Inf of its own{@}"
                                        : "  {tensor}\tdiffers by up to {_apart}{?, at {_sqnr}?}");
        reply_string(row, "tensor", graph->outputs[i]->name);
        reply_figure(row, "max_abs", apart);
        reply_figure(row, "cosine", metrics_cosine(metrics));
        reply_figure(row, "sqnr_db", isfinite(sqnr_db) ? sqnr_db : NAN);
        if (metrics->choices) {
            reply_figure(row, "top1", metrics_top1(metrics));
            reply_figure(row, "kl", metrics_kl(metrics));
        }
        reply_string(row, "_apart", label_real(apart, 3).text);
        reply_string(row, "_sqnr",
                     isfinite(sqnr_db) ? label_printf("%.1f dB", sqnr_db).text : NULL);
    }
}

/* Lists the nodes that keep their types, by choice or for their schemas, and counts the first. */
static int64_t reply_kept(const struct job *job)
{
    struct invocation *invocation = job->invocation;
    const struct node_patterns *patterns = &job->choice.patterns;
    struct conversion all = half_trials_conversion(&job->trials, NULL);
    struct reply *kept = reply_list(invocation->reply, "kept"),
                 *lacking = reply_list(invocation->reply, "lacking"),
                 *operators = reply_list(invocation->reply, "_lacking");
    struct table named = { 0 };
    int64_t count = 0;
    for (size_t i = 0; i < invocation->model->nodes.count; i++) {
        const struct node *node = invocation->model->nodes.items[i];
        if (patterns->matched[i] && half_is_candidate(&all, node)) {
            reply_node(kept, NULL, node, NODE_LAYOUT);
            count++;
        } else if (conversion_treatment(&all, node) == TREAT_LACKING) {
            reply_node(lacking, NULL, node, NODE_LAYOUT);
            if (!table_get(&named, node->op))
                reply_string(operators, NULL, node->op);
            invocation->arena->failed |= !table_put(&named, node->op, node);
        }
    }
    table_free(&named);
    return count;
}

static void reply_search(const struct job *job)
{
    const struct half_choice *choice = &job->choice;
    struct reply *reply = job->invocation->reply, *list = reply_list(reply, "patterns");
    for (size_t i = 0; i < choice->patterns.count; i++)
        reply_string(list, NULL, choice->patterns.items[i]);
    reply_int(reply, "for_range", choice->for_range);
    reply_int(reply, "for_accuracy", choice->for_accuracy);
    reply_int(reply, "unseen", choice->unseen);
    if (choice->unseen)
        text_printf(&job->invocation->notes,
                    "%s did not run with these inputs, and so could not be judged. Give `samples` "
                    "that take every branch, and use --all\n",
                    label_plural(choice->unseen, "node").text);
    reply_int(reply, "trials", job->trials.count);
    if (choice->patterns.count)
        reply_printf(
            reply, "_reasons",
            "the patterns cover %s that would leave the range, and %lld that accuracy needs",
            label_plural(choice->for_range, "node").text, (long long)choice->for_accuracy);
}

/* Does all that needs the trials, and gives the summary; or NULL. */
static const char *convert_model(struct job *job)
{
    struct invocation *invocation = job->invocation;
    struct error *error = invocation->error;
    const struct facts *facts = edit_facts(invocation);
    if (!facts || !half_trials_open(&job->trials, error) || !check_convertible(job) ||
        !(job->searches ? half_search(&job->trials, invocation->arena, &job->choice, error)
                        : follow_exceptions(job)))
        return NULL;
    struct conversion conversion =
        half_trials_conversion(&job->trials, job->choice.patterns.matched);
    conversion.facts = facts;
    job->converted = convert_precision(&conversion, &invocation->debugger->machine, error);
    if (!job->converted || !edit_admit(invocation->model, job->converted, error) || !measure(job))
        return NULL;
    int64_t kept = reply_kept(job);
    if (job->searches)
        reply_search(job);
    reply_figures(job);
    reply_bool(invocation->reply, "made_up", job->trials.has_made_up);
    const char *summary =
        arena_printf(invocation->arena, "converted to %s%s%s", dtype_name(job->trials.precision),
                     kept ? ", except " : "", kept ? label_plural(kept, "node").text : "");
    if (invocation->arena->failed)
        (void)error_no_memory(error);
    return error->kind ? NULL : summary;
}

/* The model is now what the emulation stood for, which would convert the kept nodes again. */
static void end_emulation(struct invocation *invocation)
{
    const struct run_mode *run_mode = debugger_run_mode(invocation->debugger);
    if (run_mode->precision && debugger_set_run_mode(invocation->debugger, run_mode->device,
                                                     DTYPE_UNKNOWN, NULL, &(struct error){ 0 }))
        text_add(&invocation->notes, "the precision is native again\n");
}

static bool half_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    struct error *error = invocation->error;
    struct job job = { invocation,
                       { .debugger = debugger },
                       .outputs = ARENA_NEW(invocation->arena, struct metrics,
                                            invocation->model->graph->output_count) };
    precision_from_name(command_kind_word(invocation->command), &job.trials.precision);
    if (!job.outputs)
        return error_no_memory(error);
    if (!take_arguments(&job))
        return false;
    const char *summary = convert_model(&job);
    half_trials_close(&job.trials);
    if (job.trials.has_made_up)
        text_printf(&invocation->notes,
                    "%s on made-up inputs, which do not show what overflows in use. Real ones are "
                    "needed: give them with -i, `input` or `samples`\n",
                    job.searches ? "this search rests" : "these figures rest");

    struct edit_outcome outcome = { .proof = job.proof };
    if (!summary || !(edit_count_changes(invocation->model, job.converted, &outcome.nodes) ||
                      error_no_memory(error))) {
        model_close(job.converted);
        return false;
    }
    if (!debugger_push_edit(debugger, job.converted, edit_line(invocation), summary,
                            &invocation->notes, error))
        return false;
    end_emulation(invocation);
    reply_edit(invocation, summary, &outcome);
    reply_bool(invocation->reply, "_unknown", job.proof.result == OUTPUTS_UNKNOWN);
    reply_bool(invocation->reply, "_lost", job.proof.result == OUTPUTS_CHANGED);
    reply_layout(invocation->reply,
                 "{@bold}{summary}{@}{? ({_changes})?}\n"
                 "{?kept: {patterns}\n  {@dim}{_reasons}{@}\n?}"
                 "{?not converted, since the opset does not allow it: {_lacking}\n?}"
                 "{outputs:lines}{?{_unknown:flag}{proof}?}"
                 "{?{_lost:flag}{@warning}the outputs have lost more than rounding explains;{@} "
                 "`undo`, and then `edit {kind} auto` finds the nodes to keep?}");
    return true;
}

#define HALF_USAGE "[except PATTERN...|auto]"
#define HALF_OPTIONS \
    OPTIONS({ "--sqnr", "DB" }, TOLERANCE_OPTIONS, { "--all", NULL }, NO_RUN_OPTION)

const struct command edit_f16_command = {
    .name = "edit f16",
    .usage = HALF_USAGE,
    .options = HALF_OPTIONS,
    .summary = "convert to float16",
    .help =
        "Converts weights and nodes to float16, exactly as `precision f16` emulates. Inputs and "
        "outputs keep their types, and so do the nodes after `except`. `auto` finds the nodes "
        "to keep: those whose values or sums come near 65504, and as many more as the outputs "
        "need to have an SQNR of 40 dB, or to meet the tolerance that is given. It needs real "
        "inputs; --all uses every sample.",
    .example = "edit f16 except op:Softmax",
    .handler = half_command,
};

const struct command edit_bf16_command = {
    .name = "edit bf16",
    .usage = HALF_USAGE,
    .options = HALF_OPTIONS,
    .summary = "convert to bfloat16",
    .help = "The same for bfloat16, where `auto` asks for 25 dB. Many operators take it only from "
            "opset 22 on; before that, only their weights are converted.",
    .example = "edit bf16",
    .handler = half_command,
};
