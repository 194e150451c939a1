/* Runs a model and its edited form on the same inputs, and compares the outputs. */
#include <math.h>
#include <string.h>

#include "engine/analysis/compare.h"
#include "engine/analysis/edits/apply.h"
#include "engine/analysis/edits/dry_run.h"
#include "engine/model/write/match.h"

struct prover {
    struct dry_run old, new;
    struct model_match to_old;
    struct graph_run *old_run;
    const struct edge **old_outputs; /* for each output of the new model */
    struct arena arena;
    struct proof *proof;
    struct error *error;
};

/* False, with no error, which ends the proof. */
static bool give_up(struct prover *prover, const char *why, const char *message)
{
    prover->proof->result = OUTPUTS_UNKNOWN;
    prover->proof->detail = label_printf("%s%.*s", why, (int)strcspn(message, "\n"), message);
    error_clear(prover->error);
    return false;
}

static bool give_up_for_error(struct prover *prover, const char *why)
{
    return !error_is_circumstance(prover->error) && give_up(prover, why, prover->error->message);
}

/* The old model's values where the new one takes them, and else values made up for the new one. */
static bool share_inputs(struct prover *prover, bool from_old)
{
    const struct graph *graph = prover->to_old.from->graph;
    struct error *error = prover->error;
    for (int i = 0; i < graph->input_count; i++) {
        const struct edge *input = graph->inputs[i],
                          *was = model_match_edge(&prover->to_old, input);
        if (!was || was->kind != EDGE_INPUT)
            continue;
        const struct value *value = from_old ? dry_run_input(&prover->old, was, error)
                                             : dry_run_input(&prover->new, input, error);
        if (value && dry_run_give(&prover->new, input, value, error) &&
            dry_run_give(&prover->old, was, value, error))
            continue;
        if (!from_old || error_is_circumstance(error))
            return give_up_for_error(prover, "");
    }
    return true;
}

/* An input that was a node's result gets the value that this had. */
static bool feed_cuts(struct prover *prover)
{
    const struct graph *graph = prover->to_old.from->graph;
    for (int i = 0; i < graph->input_count; i++) {
        const struct edge *input = graph->inputs[i],
                          *was = model_match_edge(&prover->to_old, input);
        if (!was || was->kind == EDGE_INPUT)
            continue;
        struct value *value = fetch_value(prover->old.runtime, prover->old_run, was, prover->error);
        bool ok = value && dry_run_give(&prover->new, input, value, prover->error);
        value_release(value);
        if (!ok)
            return give_up_for_error(prover, "the model did not run before: ");
    }
    return true;
}

static bool match_outputs(struct prover *prover)
{
    const struct graph *graph = prover->to_old.from->graph, *old = prover->to_old.to->graph;
    for (int i = 0; i < graph->output_count; i++) {
        const struct edge *was = model_match_edge(&prover->to_old, graph->outputs[i]);
        if (!(prover->old_outputs[i] = was ? was : i < old->output_count ? old->outputs[i] : NULL))
            return give_up(prover, "the model had no tensor ", graph->outputs[i]->name);
    }
    return true;
}

static void compare_output(struct proof *proof, const char *name, const struct value *now,
                           const struct value *before)
{
    struct comparison comparison = compare_values(now, before, tolerance_for(before->dtype));
    if (!comparison.mismatch.text[0])
        proof->max_abs = fmax(proof->max_abs, comparison.max_abs);
    if (!comparison.agrees && proof->result != OUTPUTS_CHANGED) {
        proof->result = OUTPUTS_CHANGED;
        proof->detail = label_printf("in \"%s\", %s", name, label_comparison(&comparison).text);
    } else if (comparison.max_abs > 0 && proof->result == OUTPUTS_IDENTICAL) {
        proof->result = OUTPUTS_CLOSE;
    }
}

/* Draws are seeded by a node's number, which an edit may change. So another seed is tried. */
static bool excuse_draws(struct prover *prover, struct value *const *before, int count)
{
    const struct program *program = prover->old.runtime->program;
    bool may_draw = false;
    for (size_t i = 0; i < program->model->nodes.count; i++)
        may_draw |= program->ops[i].def && (program->ops[i].def->flags & OP_RANDOM);
    if (!may_draw)
        return true;
    struct error failure;
    struct graph_run *run = dry_run_start(&prover->old, NULL, prover->error);
    if (!run)
        return false;
    run->seed++;
    struct value **again =
        dry_run_values(&prover->old, run, prover->old_outputs, count, &failure, prover->error);
    for (int i = 0; again && i < count; i++)
        if (again[i] && before[i] &&
            !compare_values(again[i], before[i], tolerance_for(before[i]->dtype)).agrees)
            return give_up(prover, "the model draws random numbers", "");
    return again != NULL;
}

static bool run_both(struct prover *prover, enum edit_effect expectation)
{
    const struct graph *graph = prover->to_old.from->graph;
    struct error *error = prover->error, old_failure, failure;
    int count = graph->output_count;
    struct value **before = dry_run_values(&prover->old, prover->old_run, prover->old_outputs,
                                           count, &old_failure, error);
    struct graph_run *run = before ? dry_run_start(&prover->new, NULL, error) : NULL;
    struct value **now =
        run ? dry_run_values(&prover->new, run, graph->outputs, count, &failure, error) : NULL;
    if (!now)
        return false;
    for (int i = 0; i < count; i++) {
        if (before[i] && !now[i])
            return error_fail(error, ERROR_USAGE,
                              "nothing was changed, since the model would no longer run: %s",
                              failure.message);
        if (before[i])
            compare_output(prover->proof, graph->outputs[i]->name, now[i], before[i]);
    }
    prover->proof->still_fails = failure.kind && prover->proof->result != OUTPUTS_CHANGED;
    if (prover->proof->result != OUTPUTS_CHANGED)
        return failure.kind       ? give_up(prover, "the model does not run: ", failure.message)
               : old_failure.kind ? give_up(prover, "the model runs now, and did not before", "")
                                  : true;
    return expectation != EXPECT_SAME ||
           (excuse_draws(prover, before, count) &&
            error_fail(error, ERROR_USAGE,
                       "nothing was changed, since a run showed that the outputs would: %s",
                       prover->proof->detail.text));
}

/* The user's inputs may have other sizes, and so are all set aside. */
static bool make_up_at(struct dry_run *dry_run, const struct assumptions *axes, struct error *error)
{
    struct inputs *inputs = &dry_run->runtime->inputs;
    const struct graph *graph = inputs->model->graph;
    for (int i = 0; i < graph->input_count; i++)
        if (!inputs_set(inputs, graph->inputs[i], NULL, NULL, FILL_LEGAL, error))
            return false;
    for (size_t i = 0; i < axes->axis_count; i++)
        if (!inputs_fix_axis(inputs, axes->axes[i].name, axes->axes[i].size, error))
            return false;
    return true;
}

bool edit_prove(struct debugger *debugger, const struct model *old, const struct model *model,
                enum edit_effect expectation, const struct assumptions *axes, struct proof *proof,
                struct error *error)
{
    struct prover prover = { .proof = proof, .error = error };
    *proof = (struct proof){ .result = OUTPUTS_IDENTICAL, .max_abs = NAN };
    if (expectation == EXPECT_UNTRIED)
        return !give_up(&prover, "the model was not run", "");
    prover.old_outputs = ARENA_NEW(&prover.arena, const struct edge *, model->graph->output_count);
    bool ok = ((prover.old_outputs && model_match(&prover.to_old, model, old, &prover.arena)) ||
               error_no_memory(error)) &&
              dry_run_open(&prover.old, debugger, old, error) &&
              dry_run_open(&prover.new, debugger, model, error) &&
              (!axes || make_up_at(&prover.old, axes, error)) && share_inputs(&prover, true) &&
              share_inputs(&prover, false) &&
              (prover.old_run = dry_run_start(&prover.old, NULL, error)) && feed_cuts(&prover) &&
              match_outputs(&prover) && run_both(&prover, expectation);
    dry_run_close(&prover.new);
    dry_run_close(&prover.old);
    arena_free(&prover.arena);
    error->node = NULL;
    if (ok)
        error_clear(error);
    return !error->kind;
}
