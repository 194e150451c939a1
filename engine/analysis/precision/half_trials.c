#include "engine/analysis/precision/half_trials.h"

#include <math.h>

#include "engine/debugger/samples.h"
#include "engine/exec/precision.h"
#include "engine/exec/run_node.h"
#include "engine/formats/arrays/sets.h"

bool half_trials_open(struct half_trials *trials, struct error *error)
{
    struct debugger *debugger = trials->debugger;
    const struct model *model = debugger->runtime->model;
    if (trials->all_samples && !samples_expect(debugger, error))
        return false;
    trials->sample_count = trials->all_samples ? debugger->samples->count : 1;
    trials->users_sample = debugger->runtime->inputs.sample;
    if (!dry_run_open(&trials->dry_run, debugger, model, error) ||
        !runtime_allow_precision(trials->dry_run.runtime, trials->precision, error))
        return false;
    trials->reference = ARENA_NEW(&trials->dry_run.arena, struct value *,
                                  trials->sample_count * model->graph->output_count);
    return trials->reference || error_no_memory(error);
}

void half_trials_close(struct half_trials *trials)
{
    struct debugger *debugger = trials->debugger;
    if (trials->reference)
        values_release(
            trials->reference,
            (size_t)(trials->sample_count * trials->dry_run.runtime->model->graph->output_count));
    dry_run_close(&trials->dry_run);
    debugger_end_progress(debugger);
    /* It has loaded before. Should it fail now, another sample stays loaded. */
    if (trials->reference && trials->all_samples && trials->users_sample >= 0)
        samples_load_quietly(debugger, trials->users_sample, &(struct error){ 0 });
    trials->reference = NULL;
}

struct conversion half_trials_conversion(const struct half_trials *trials, const bool *kept)
{
    return precision_conversion(
        trials->dry_run.runtime,
        &(struct run_mode){ .precision = trials->precision, .excepted = (bool *)kept });
}

/* The user's run has the sample's inputs, and makes up those that it lacks. */
static bool give_inputs(struct half_trials *trials, int64_t sample, struct graph_run *graph_run,
                        struct error *error)
{
    struct runtime *users = trials->debugger->runtime;
    if (trials->all_samples && !samples_load_quietly(trials->debugger, sample, error))
        return false;
    for (int i = 0; i < graph_run->graph->input_count; i++) {
        trials->has_made_up |= !users->inputs.items[i].source;
        graph_run->arguments[i] =
            inputs_get(&users->inputs, users->facts, users->model->graph->inputs[i], error);
        if (!graph_run->arguments[i])
            return false;
    }
    return true;
}

static bool show_to(const struct half_watcher *watcher, struct runtime *runtime,
                    const struct completion *done, struct error *error)
{
    const struct node *node = done->node;
    struct arena arena = { 0 };
    struct op_run run = run_node_context(runtime, done->graph_run, node, &arena, error);
    struct value **outputs = ARENA_NEW(&arena, struct value *, node->output_count);
    bool ok = outputs || error_no_memory(error);
    for (int i = 0; ok && i < node->output_count; i++)
        if (node->outputs[i])
            ok = (outputs[i] = value_lend(
                      &arena, fetch_value(runtime, done->graph_run, node->outputs[i], error),
                      error));
    struct value **inputs =
        ok ? fetch_operands(runtime, done->graph_run, node, &arena, error) : NULL;
    ok = inputs && watcher->visit(watcher->context, node, &run, inputs, outputs);
    arena_free(&arena);
    return ok;
}

/* Hands over a reference to each output, or to none. `run_mode` and `watcher` may be NULL. */
static bool run_sample(struct half_trials *trials, struct runtime *runtime, int64_t sample,
                       const struct run_mode *run_mode, const struct half_watcher *watcher,
                       struct value **outputs, struct error *error)
{
    const struct graph *graph = runtime->model->graph;
    struct graph_run *graph_run = runtime_root(runtime);
    struct cursor cursor;
    bool ok = cursor_init(&cursor, runtime, graph_run, runtime_plan(runtime, graph), error) &&
              give_inputs(trials, sample, graph_run, error);
    if (ok) {
        graph_run->run_mode = run_mode;
        graph_run->forgetful = !watcher;
    }
    while (ok && !cursor_done(&cursor)) {
        int64_t steps = cursor.steps;
        ok = cursor_advance(&cursor, error) &&
             (!watcher || cursor.steps == steps || cursor.last.node->subgraph_count ||
              show_to(watcher, runtime, &cursor.last, error));
    }
    for (int i = 0; ok && i < graph->output_count; i++)
        ok = (outputs[i] = fetch_value(runtime, graph_run, graph->outputs[i], error));
    if (!ok)
        values_release(outputs, (size_t)graph->output_count);
    cursor_destroy(&cursor);
    graph_run_release(graph_run);
    error->node = NULL; /* the user's run does not stand there */
    return ok;
}

bool half_trials_run_reference(struct half_trials *trials, const struct half_watcher *watcher,
                               struct error *error)
{
    struct runtime *runtime = trials->dry_run.runtime;
    int count = runtime->model->graph->output_count;
    for (int64_t sample = 0; sample < trials->sample_count; sample++) {
        struct value **outputs = trials->reference + sample * count;
        debugger_progress(trials->debugger, sample, trials->sample_count, "sample");
        values_release(outputs, (size_t)count);
        if (!run_sample(trials, runtime, sample, NULL, watcher, outputs, error))
            return false;
    }
    return true;
}

static void judge_output(const struct half_goal *goal, const struct value *reference,
                         const struct value *value, struct half_score *score)
{
    struct comparison found = compare_across(value, reference, goal->tolerance, false);
    bool must_equal = !dtype_is_float(reference->dtype) &&
                      (goal->equal_integers || reference->dtype == DTYPE_STRING);
    bool wrong = found.mismatch.text[0] || isinf(found.max_abs) ||
                 (reference->dtype == DTYPE_STRING && found.over);
    double sqnr_db = wrong              ? -INFINITY
                     : found.noise == 0 ? INFINITY
                                        : 10 * log10(found.expected_energy / found.noise);
    score->passes &= !wrong && !(must_equal && found.max_abs > 0) && !(sqnr_db < goal->sqnr_db) &&
                     (!goal->tolerance.given || found.agrees);
    score->sqnr_db = fmin(score->sqnr_db, sqnr_db);
    score->max_abs = fmax(score->max_abs, wrong ? INFINITY : found.max_abs);
}

static bool judge(struct half_trials *trials, struct runtime *runtime,
                  const struct run_mode *run_mode, struct half_score *score,
                  struct metrics *outputs, struct error *error)
{
    const struct facts *facts = trials->dry_run.runtime->facts;
    const struct graph *graph = facts->program->model->graph;
    struct arena arena = { 0 };
    struct value **values = ARENA_NEW(&arena, struct value *, graph->output_count);
    bool ok = values || error_no_memory(error);
    int64_t first = trials->hardest;
    *score = (struct half_score){ true, INFINITY, 0 };
    for (int64_t i = 0; ok && i < trials->sample_count && (score->passes || outputs); i++) {
        int64_t sample = (first + i) % trials->sample_count;
        struct value *const *reference = trials->reference + sample * graph->output_count;
        ok = run_sample(trials, runtime, sample, run_mode, NULL, values, error);
        for (int j = 0; ok && j < graph->output_count; j++) {
            judge_output(&trials->goal, reference[j], values[j], score);
            if (outputs)
                metrics_add(&outputs[j], reference[j], values[j],
                            metrics_scores_of(facts, graph->outputs[j]));
        }
        values_release(values, (size_t)graph->output_count);
        if (!ok || !score->passes)
            trials->hardest = sample;
    }
    arena_free(&arena);
    return ok;
}

bool half_trials_emulate(struct half_trials *trials, const bool *kept, struct half_score *score,
                         struct metrics *outputs, struct error *error)
{
    struct run_mode run_mode = { .device = &cpu_device,
                                 .precision = trials->precision,
                                 .excepted = (bool *)kept };
    trials->count++;
    if (judge(trials, trials->dry_run.runtime, &run_mode, score, outputs, error))
        return true;
    /* Rounding may make a node fail, as by an index that is one too large. */
    *score = (struct half_score){ false, -INFINITY, INFINITY };
    if (!error_is_circumstance(error))
        error_clear(error);
    return !error->kind;
}

bool half_trials_run_converted(struct half_trials *trials, const struct model *converted,
                               struct half_score *score, struct metrics *outputs,
                               struct error *error)
{
    struct dry_run dry_run;
    bool ok = dry_run_open(&dry_run, trials->debugger, converted, error) &&
              judge(trials, dry_run.runtime, NULL, score, outputs, error);
    dry_run_close(&dry_run);
    return ok;
}
