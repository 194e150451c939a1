#include "engine/analysis/precision/sensitivity_trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "engine/kernels/array/statistics.h"
#include "engine/model/weights.h"
#include "engine/model/write/match.h"

#define LEAST_NOISE 1e-14 /* 140 dB, where float32 ends, so that every gain is finite */

double trials_loss(const struct model_pair *pair, double cost)
{
    return pair->metric == METRIC_KL ? cost : -10 * log10(cost);
}

double trials_gain(const struct model_pair *pair, double cost_before, double cost)
{
    return pair->metric == METRIC_KL ? cost_before - cost : 10 * log10(cost_before / cost);
}

/* Each output counts alike, whatever its size. One of another shape is all noise. */
static double cost_of(const struct model_pair *pair, const struct metrics *sums)
{
    double cost = 0;
    for (const struct metrics *sum = sums; sum < sums + pair->output_count; sum++)
        cost += pair->metric == METRIC_KL                     ? metrics_kl(sum)
                : isinf(sum->max_abs)                         ? INFINITY
                : sum->mismatch                               ? 1
                : sum->noise > 0 && sum->reference_energy > 0 ? sum->noise / sum->reference_energy
                                                              : sum->noise > 0;
    cost /= pair->output_count;
    return isnan(cost) ? INFINITY : pair->metric == METRIC_KL ? cost : fmax(cost, LEAST_NOISE);
}

/* ---- The twin's outputs ---- */

static void widen_range(struct model_pair *pair, const struct edge *edge, const struct value *value)
{
    const struct edge *match = pair->plan.to_quantized[edge->id];
    if (!pair->ranges || !value || !value_is_real(value) || !match ||
        !coding_is_calibrated(&pair->plan.quantized, match))
        return;
    struct statistics seen = statistics_of(pair->twin->machine, value);
    struct value_range *range = &pair->ranges[edge->id];
    *range = (struct value_range){ fmin(range->low, seen.min), fmax(range->high, seen.max) };
}

static bool run_twin(struct model_pair *pair, struct value **outputs, struct error *error)
{
    struct runtime *twin = pair->twin;
    const struct graph *graph = twin->model->graph;
    struct graph_run *root = runtime_root(twin);
    struct cursor cursor;
    bool ok = cursor_init(&cursor, twin, root, runtime_plan(twin, graph), error);
    for (int i = 0; i < graph->input_count; i++)
        widen_range(pair, graph->inputs[i], twin->inputs.items[i].value);
    while (ok && !cursor_done(&cursor)) {
        ok = cursor_advance(&cursor, error);
        const struct node *node = cursor.last.node;
        for (int i = 0; ok && node && i < node->output_count; i++)
            if (node->outputs[i])
                widen_range(pair, node->outputs[i],
                            graph_run_find(cursor.last.graph_run, node->outputs[i]));
    }
    for (int i = 0; ok && i < pair->output_count; i++)
        ok = (outputs[i] = fetch_value(twin, root, pair->outputs[i].twin, error)) != NULL;
    cursor_destroy(&cursor);
    graph_run_release(root);
    if (!ok && !error_is_circumstance(error))
        error_prefix(error, "in %s, ", twin->model->path);
    return ok;
}

static size_t bytes_of(struct value *const *values, int count)
{
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += values[i] ? value_bytes(values[i]) : 0;
    return bytes;
}

/* ---- Running a changed model ---- */

static bool same_node(const struct node *a, const struct node *b)
{
    bool same = b && node_unchanged(a, b) && a->subgraph_count == b->subgraph_count;
    for (int i = 0; same && i < a->subgraph_count; i++) {
        const struct graph *x = a->subgraphs[i], *y = b->subgraphs[i];
        same = x->node_count == y->node_count;
        for (int j = 0; same && j < x->node_count; j++)
            same = same_node(&x->nodes[j], &y->nodes[j]);
    }
    return same;
}

/* By the slots of `graph`: the edge of `base` that has the same value, or NULL. */
static void find_same(const struct graph *graph, const struct graph *base, const struct edge **same)
{
    for (int i = 0; i < graph->edge_count; i++) {
        const struct edge *edge = graph->edges[i], *named = graph_find(base, edge->name);
        bool holds = !edge->producer && named && named->kind == edge->kind &&
                     weight_unchanged(edge->weight, named->weight);
        same[i] = holds ? named : NULL;
    }
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = graph->schedule[i];
        bool holds = true;
        for (int j = 0; j < node->need_count; j++)
            holds &= same[node->needs[j]->slot] != NULL;
        for (int j = 0; holds && j < node->output_count; j++) {
            const struct edge *named =
                node->outputs[j] ? graph_find(base, node->outputs[j]->name) : NULL;
            if (named && same_node(node, named->producer))
                same[node->outputs[j]->slot] = named;
        }
    }
}

/* Weights are shared, and with them the forms that kernels have made of them. What is shared needs
 * no fetching, and so loses its place in `same`. */
static void share_weights(struct runtime *to, struct runtime *from, const struct edge **same)
{
    const struct graph *graph = to->model->graph;
    for (int i = 0; i < graph->edge_count; i++) {
        struct value *weight = same[i] ? store_kept(&from->store, same[i]) : NULL;
        if (weight)
            store_keep(&to->store, graph->edges[i], weight);
        same[i] = weight || graph->edges[i]->weight ? NULL : same[i];
        value_release(weight);
    }
}

static bool is_in_base(const void *same, const struct edge *edge)
{
    return ((const struct edge *const *)same)[edge->slot] != NULL;
}

static struct runtime *base_of(const struct model_pair *pair)
{
    return pair->base ? pair->base : pair->quantized;
}

/* Restoring leaves a model's inputs as they are. */
static struct graph_run *new_root(const struct model_pair *pair, struct runtime *runtime,
                                  struct error *error)
{
    struct graph_run *root = runtime_root(runtime);
    if (!root)
        (void)error_no_memory(error);
    for (int i = 0; root && i < root->graph->input_count; i++)
        root->arguments[i] = value_retain(pair->quantized->inputs.items[i].value);
    return root;
}

/* One sample, with what all its trials have in common. */
struct sample_run {
    struct model_pair *pair;
    struct value **references;
    struct graph_run *base;
    struct metrics *base_metrics;
};

static bool take_from_base(const struct sample_run *run, struct cursor *cursor,
                           const struct edge *edge, const struct edge **same, struct error *error)
{
    if (!same[edge->slot] || !edge->producer || graph_run_find(cursor->first, edge))
        return true;
    struct value *value = fetch_value(base_of(run->pair), run->base, same[edge->slot], error);
    frame_pin(cursor_top(cursor), edge->slot);
    graph_run_put(cursor->first, edge, value);
    return value != NULL;
}

/* Runs the plan, which may be NULL for lack of memory, and measures the outputs. */
static bool run_plan(const struct sample_run *run, struct runtime *runtime, struct graph_run *root,
                     const struct plan *plan, const struct edge **same, struct metrics *metrics,
                     struct error *error)
{
    const struct model_pair *pair = run->pair;
    struct cursor cursor;
    bool ok = cursor_init(&cursor, runtime, root, plan, error);
    for (int i = 0; ok && same && i < plan->count; i++)
        for (int j = 0; ok && j < plan->nodes[i]->need_count; j++)
            ok = take_from_base(run, &cursor, plan->nodes[i]->needs[j], same, error);
    ok = ok && cursor_finish(&cursor, error);
    for (int i = 0; ok && i < pair->output_count; i++) {
        const struct edge *edge = root->graph->outputs[pair->outputs[i].index];
        if (same && same[edge->slot]) {
            metrics[i] = run->base_metrics[i];
            continue;
        }
        struct value *value = fetch_value(runtime, root, edge, error);
        metrics[i] = (struct metrics){ 0 };
        if ((ok = value != NULL) && pair->metric == METRIC_KL)
            metrics_add_choices(&metrics[i], run->references[i], value, pair->outputs[i].scores);
        else if (ok)
            metrics_add(&metrics[i], run->references[i], value, SCORES_NONE);
        value_release(value);
    }
    cursor_destroy(&cursor);
    return ok;
}

static bool run_changed(const struct sample_run *run, struct metrics *metrics, struct arena *arena,
                        struct error *error)
{
    struct model_pair *pair = run->pair;
    const struct graph *graph = pair->trial->model->graph;
    const struct edge **same = ARENA_NEW(arena, const struct edge *, graph->edge_count),
                      **targets = ARENA_NEW(arena, const struct edge *, pair->output_count);
    if (arena->failed)
        return error_no_memory(error);
    struct graph_run *root = new_root(pair, pair->trial, error);
    if (!root)
        return false;
    root->forgetful = true;
    find_same(graph, base_of(pair)->model->graph, same);
    share_weights(pair->trial, base_of(pair), same);
    for (int i = 0; i < pair->output_count; i++)
        targets[i] = graph->outputs[pair->outputs[i].index];
    struct plan *plan = plan_for(graph, targets, pair->output_count, NULL, is_in_base, same);
    bool ok = run_plan(run, pair->trial, root, plan, same, metrics, error);
    free(plan);
    graph_run_release(root);
    return ok;
}

static struct model *make_model(const struct model_pair *pair, const bool *chosen,
                                const struct change_trial *trial, struct arena *arena,
                                struct error *error)
{
    const struct restore_plan *plan = &pair->plan;
    if (trial->ranges)
        return requantize_ranges(&plan->quantized, trial->ranges, error);
    bool *restored = ARENA_NEW(arena, bool, plan->count);
    if (!restored) {
        (void)error_no_memory(error);
        return NULL;
    }
    for (int i = 0; i < plan->count; i++)
        restored[i] = !trial->nodes || (chosen && chosen[i]);
    for (int i = 0; i < trial->node_count; i++)
        restored[trial->nodes[i]] = true;
    return restore_nodes(plan, restored, trial->restoring, error);
}

/* A changed model that cannot run has an infinite cost. */
static bool run_trial(const struct sample_run *run, const bool *chosen, struct change_trial *trial,
                      struct error *error)
{
    struct model_pair *pair = run->pair;
    int count = pair->output_count;
    if (!trial->sums && !(trial->sums = ARENA_NEW(&pair->arena, struct metrics, 2 * count)))
        return error_no_memory(error);
    struct arena arena = { 0 };
    struct metrics *metrics = ARENA_NEW(&arena, struct metrics, count);
    pair->trial = pair_new_runtime(pair, make_model(pair, chosen, trial, &arena, error), error);
    bool ran = pair->trial && run_changed(run, metrics, &arena, error);
    if (pair->trial)
        trial->bytes =
            model_weight_bytes(pair->trial->model) - model_weight_bytes(pair->quantized->model);
    bool ok = ran || (error->node && !error_is_circumstance(error));
    for (int i = 0; ok && i < count; i++) {
        metrics_merge(&trial->sums[i], &run->base_metrics[i]);
        metrics_merge(&trial->sums[count + i],
                      ran ? &metrics[i]
                          : &(struct metrics){ .max_abs = INFINITY, .divergence = NAN });
    }
    if (ok) {
        trial->samples++;
        trial->cost_before = cost_of(pair, trial->sums);
        trial->cost = cost_of(pair, trial->sums + count);
        error_clear(error);
    }
    error->node = NULL; /* it goes with its model */
    runtime_free(pair->trial);
    pair->trial = NULL;
    arena_free(&arena);
    return ok;
}

static bool run_base(struct sample_run *run, struct error *error)
{
    struct runtime *base = base_of(run->pair);
    if (!(run->base = new_root(run->pair, base, error)))
        return false;
    if (!run_plan(run, base, run->base, runtime_plan(base, base->model->graph), NULL,
                  run->base_metrics, error)) {
        if (!error_is_circumstance(error))
            error_prefix(error, "in %s, ", base->model->path);
        return false;
    }
    return isfinite(cost_of(run->pair, run->base_metrics)) ||
           error_fail(error, ERROR_USAGE,
                      "the outputs cannot be compared, since one holds NaN or Inf or has another "
                      "shape; `diagnose` and `diff` find where that starts");
}

/* The twin's outputs are kept for the next time, while they are small. */
static bool run_sample(struct model_pair *pair, int64_t sample, const bool *chosen,
                       struct change_trial *trials, int count, struct error *error)
{
    enum { BUDGET_SHARE = 8 };
    struct sample_run run = { pair, pair->references + sample * pair->output_count,
                              .base_metrics =
                                  calloc((size_t)pair->output_count, sizeof(struct metrics)) };
    bool was_kept = run.references[0] != NULL;
    bool has_references = (run.base_metrics || error_no_memory(error)) &&
                          pair_feed(pair, sample, error) &&
                          (was_kept || run_twin(pair, run.references, error));
    bool ok = has_references && run_base(&run, error);
    for (int i = 0; ok && i < count; i++) {
        int64_t done = pair->trials_done * pair->sample_count + sample * count + i;
        debugger_progress(pair->debugger, done,
                          max_i64(pair->trials_due, pair->trials_done + count) * pair->sample_count,
                          "trial");
        ok = (!machine_cancelled(pair->twin->machine) || error_interrupted(error)) &&
             run_trial(&run, chosen, &trials[i], error);
    }
    graph_run_release(run.base);
    free(run.base_metrics);
    size_t bytes = was_kept ? 0 : bytes_of(run.references, pair->output_count);
    if (has_references &&
        pair->reference_bytes + bytes <= pair->debugger->pool.budget / BUDGET_SHARE)
        pair->reference_bytes += bytes;
    else
        values_release(run.references, (size_t)pair->output_count);
    return ok;
}

bool trials_run(struct model_pair *pair, const bool *chosen, struct change_trial *trials, int count,
                struct error *error)
{
    if (!pair->references &&
        !(pair->references =
              ARENA_NEW(&pair->arena, struct value *, pair->sample_count * pair->output_count)))
        return error_no_memory(error);
    for (int64_t sample = 0; count && sample < pair->sample_count; sample++) {
        if (run_sample(pair, sample, chosen, trials, count, error))
            continue;
        if (pair->by_sample && error->kind != ERROR_INTERRUPT)
            error_prefix(error, "in sample %" PRId64 ", ", sample);
        error->node = NULL; /* its model may not be the open one */
        return false;
    }
    pair->trials_done += count;
    return true;
}

bool trials_set_base(struct model_pair *pair, const bool *chosen, struct error *error)
{
    struct runtime *base =
        pair_new_runtime(pair, restore_nodes(&pair->plan, chosen, RESTORE_WHOLE, error), error);
    if (!base)
        return false;
    const struct graph *graph = base->model->graph;
    const struct edge **same = calloc((size_t)graph->edge_count + 1, sizeof *same);
    if (same) { /* else the weights are read again */
        find_same(graph, base_of(pair)->model->graph, same);
        share_weights(base, base_of(pair), same);
    }
    free(same);
    runtime_free(pair->base);
    pair->base = base;
    return true;
}
