#include "engine/analysis/precision/sensitivity.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_SPLIT = 10,    /* of the first nodes, the weights are also restored alone */
    MOST_EXCLUDED = 10, /* without their neighbours */
};

#define CLIPPED_BY 0.1    /* of its range, that a tensor must reach beyond it */
#define MOSTLY_UNUSED 4   /* times as wide as its values, that a range must be */
#define MASK_LEVEL (-1e4) /* which is meant to be beyond any range */

static int by_gain(const void *a, const void *b)
{
    const struct ranked_node *x = a, *y = b;
    return x->gain != y->gain ? (x->gain < y->gain) - (x->gain > y->gain) : x->index - y->index;
}

static double gain_of(const struct model_pair *pair, const struct change_trial *trial)
{
    return trial->samples ? trials_gain(pair, trial->cost_before, trial->cost) : NAN;
}

static double loss_of(const struct model_pair *pair, const struct change_trial *trial)
{
    return trial->samples ? trials_loss(pair, trial->cost) : NAN;
}

static bool rank_nodes(struct model_pair *pair, struct sensitivity *result, double *least_cost,
                       struct error *error)
{
    int count = pair->plan.count;
    struct change_trial *trials = ARENA_NEW(&pair->arena, struct change_trial, count);
    result->ranking = ARENA_NEW(&pair->arena, struct ranked_node, count);
    int *indices = ARENA_NEW(&pair->arena, int, count);
    if (pair->arena.failed)
        return error_no_memory(error);
    for (int i = 0; i < count; i++) {
        indices[i] = i;
        trials[i] = (struct change_trial){ .nodes = &indices[i], .node_count = 1 };
    }
    bool ok = trials_run(pair, NULL, trials, count, error);
    for (int i = 0; i < count && trials[i].samples; i++) {
        const struct quantized_node *node = &pair->plan.nodes[i];
        double gain = gain_of(pair, &trials[i]);
        result->ranking[result->count++] =
            (struct ranked_node){ i, gain,
                                  !node->has_weights      ? 0
                                  : node->has_activations ? NAN
                                                          : gain,
                                  trials[i].bytes, trials[i].samples };
        *least_cost = fmin(*least_cost, trials[i].cost);
    }
    result->loss = trials_loss(pair, trials[0].cost_before);
    qsort(result->ranking, (size_t)result->count, sizeof *result->ranking, by_gain);
    return ok;
}

/* ---- Calibration ---- */

/* By how much the values miss their range, for that remedy; 0 where they fit well enough. */
static double misfit(enum remedy_kind kind, struct value_range seen, struct value_range calibrated)
{
    double width = calibrated.high - calibrated.low;
    double beyond = fmax(calibrated.low - seen.low, seen.high - calibrated.high) / width;
    if (!(width > 0) || !(seen.low < seen.high) || seen.low <= MASK_LEVEL)
        return 0;
    if (kind == REMEDY_WIDEN)
        return beyond > CLIPPED_BY ? beyond : 0;
    double times = width / (seen.high - seen.low);
    return times > MOSTLY_UNUSED && beyond <= CLIPPED_BY ? times : 0;
}

static struct value_range joined(struct value_range a, struct value_range b)
{
    return (struct value_range){ fmin(a.low, b.low), fmax(a.high, b.high) };
}

static const struct edge *twin_of_codes(const struct restore_plan *plan, const struct edge *codes)
{
    return plan->quantized.of[codes->id].scale
               ? plan->to_float[coding_source(&plan->quantized, codes)->id]
               : NULL;
}

/* New ranges by the ids of scales, which several tensors may share; NULL means no memory. */
static const struct value_range *propose_ranges(struct model_pair *pair, enum remedy_kind kind,
                                                struct remedy *remedy)
{
    const struct coding *coding = &pair->plan.quantized;
    const struct model *model = pair->quantized->model;
    struct value_range *seen = ARENA_NEW(&pair->arena, struct value_range, model->edges.count),
                       *ranges = ARENA_NEW(&pair->arena, struct value_range, model->edges.count);
    if (!seen || !ranges)
        return NULL;
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *twin = twin_of_codes(&pair->plan, model->edges.items[i]);
        if (twin)
            seen[coding->of[i].scale->id] =
                joined(seen[coding->of[i].scale->id], pair->ranges[twin->id]);
    }
    double worst = 0;
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *twin = twin_of_codes(&pair->plan, model->edges.items[i]);
        if (!twin)
            continue;
        int scale = coding->of[i].scale->id;
        struct value_range calibrated = requantize_present_range(coding, model->edges.items[i]);
        double missed = misfit(kind, seen[scale], calibrated);
        if (missed == 0 || ranges[scale].low < ranges[scale].high)
            continue;
        ranges[scale] = kind == REMEDY_WIDEN ? joined(seen[scale], calibrated) : seen[scale];
        remedy->count++;
        if (missed > worst) {
            worst = missed;
            remedy->worst = twin;
            remedy->seen = seen[scale];
            remedy->calibrated = calibrated;
        }
    }
    return ranges;
}

/* ---- The further experiments ---- */

struct experiments {
    struct change_trial trials[MOST_SPLIT + REMEDY_COUNT + 2];
    int count;

    /* Among those, or NULL. */
    const struct change_trial *restored, *float_weights, *remedies[REMEDY_COUNT],
        *splits[MOST_SPLIT];
};

static const struct change_trial *add(struct experiments *experiments, struct change_trial trial)
{
    experiments->trials[experiments->count] = trial;
    return &experiments->trials[experiments->count++];
}

static void plan_experiments(struct model_pair *pair, struct sensitivity *result,
                             struct experiments *experiments)
{
    bool has_weights = false, has_activations = false;
    for (int i = 0; i < pair->plan.count; i++) {
        has_weights |= pair->plan.nodes[i].has_weights;
        has_activations |= pair->plan.nodes[i].has_activations;
        result->remedies[REMEDY_PER_CHANNEL].count += pair->plan.nodes[i].per_tensor_weight != NULL;
    }
    experiments->restored = add(experiments, (struct change_trial){ .restoring = RESTORE_WHOLE });
    if (has_weights && has_activations)
        experiments->float_weights =
            add(experiments, (struct change_trial){ .restoring = RESTORE_WEIGHTS });
    if (result->remedies[REMEDY_PER_CHANNEL].count)
        experiments->remedies[REMEDY_PER_CHANNEL] =
            add(experiments, (struct change_trial){ .restoring = RESTORE_PER_CHANNEL });
    for (enum remedy_kind kind = REMEDY_WIDEN; kind <= REMEDY_NARROW; kind++) {
        const struct value_range *ranges = propose_ranges(pair, kind, &result->remedies[kind]);
        if (result->remedies[kind].count)
            experiments->remedies[kind] =
                add(experiments, (struct change_trial){ .ranges = ranges });
    }
    for (int i = 0; i < MOST_SPLIT && i < result->count; i++)
        if (isnan(result->ranking[i].weight_gain))
            experiments->splits[i] =
                add(experiments, (struct change_trial){ .nodes = &result->ranking[i].index,
                                                        .node_count = 1,
                                                        .restoring = RESTORE_WEIGHTS });
}

static bool run_experiments(struct model_pair *pair, struct sensitivity *result, double least_cost,
                            struct error *error)
{
    struct experiments experiments = { 0 };
    plan_experiments(pair, result, &experiments);
    pair->trials_due = pair->trials_done + experiments.count;
    if (pair->arena.failed)
        return error_no_memory(error);
    if (!trials_run(pair, NULL, experiments.trials, experiments.count, error))
        return false;
    double cost_before = experiments.restored->cost_before;
    result->restored_loss = loss_of(pair, experiments.restored);
    result->is_unexplained = experiments.restored->cost > fmax(0.1 * cost_before, 1e-9);
    if (experiments.float_weights)
        result->float_weights_loss = loss_of(pair, experiments.float_weights);
    for (int i = 0; i < REMEDY_COUNT; i++) {
        const struct change_trial *trial = experiments.remedies[i];
        if (!trial)
            continue;
        result->remedies[i].gain = gain_of(pair, trial);
        result->remedies[i].loss = loss_of(pair, trial);
        result->remedies[i].is_decisive =
            trial->cost < cost_before / 2 && trial->cost < least_cost + 0.1 * cost_before;
    }
    for (int i = 0; i < MOST_SPLIT; i++)
        if (experiments.splits[i])
            result->ranking[i].weight_gain = gain_of(pair, experiments.splits[i]);
    return true;
}

/* A quantiser rounds a tensor while any node beside it is quantised. So where that rounding is a
 * node's trouble, its neighbours must be left out too. */
static void choose_excluded(const struct restore_plan *plan, struct sensitivity *result)
{
    for (int i = 0; i < MOST_EXCLUDED && i < result->count; i++) {
        const struct ranked_node *ranked = &result->ranking[i];
        if (!(ranked->gain > 0) || ranked->gain < 0.2 * result->ranking[0].gain)
            break;
        result->excluded[ranked->index] = true;
        for (int j = 0; ranked->weight_gain < ranked->gain / 2 && j < plan->count; j++)
            result->excluded[j] |=
                restore_plan_are_neighbours(plan, &plan->nodes[ranked->index], &plan->nodes[j]);
    }
}

bool sensitivity_measure(struct model_pair *pair, struct sensitivity *result, struct error *error)
{
    *result = (struct sensitivity){ .float_weights_loss = NAN,
                                    .restored_loss = NAN,
                                    .excluded = ARENA_NEW(&pair->arena, bool, pair->plan.count) };
    for (int i = 0; i < REMEDY_COUNT; i++)
        result->remedies[i].gain = result->remedies[i].loss = NAN;
    pair->ranges = ARENA_NEW(&pair->arena, struct value_range, pair->twin->model->edges.count);
    pair->trials_due = pair->plan.count + 1;
    double least_cost = INFINITY;
    bool ok = rank_nodes(pair, result, &least_cost, error) &&
              run_experiments(pair, result, least_cost, error);
    choose_excluded(&pair->plan, result);
    return ok;
}
