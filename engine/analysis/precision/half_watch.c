#include "engine/analysis/precision/half_watch.h"

#include <math.h>
#include <stdlib.h>

#include "engine/exec/run_node.h"
#include "engine/kernels/array/statistics.h"
#include "engine/ops/run.h"

/* From here on, a constant stands for infinity, and clamping it does no harm. */
#define MASK_LEVEL 9e8

struct watch {
    struct half_trials *trials;
    const bool *candidates;
    bool *at_risk, *ran;
    bool *holds_mask; /* by edge id: its huge elements come from such constants */
    double *noise;
};

static bool is_float(const struct value *value)
{
    return value && value->kind == VALUE_TENSOR && dtype_in(value->dtype, TYPES_FLOAT);
}

static double peak_of(const struct op_run *run, const struct value *value)
{
    return is_float(value) ? statistics_extent(run->machine, value).peak : 0;
}

static double peak_beside_mask(const struct value *value)
{
    double peak = 0;
    for (int64_t i = 0; i < value->count; i++) {
        double size = fabs(tensor_f64(value, i));
        peak = size > peak && size < MASK_LEVEL ? size : peak;
    }
    return peak;
}

/* An input of a graph may be a mask too, which is negative. */
static bool reads_mask(const struct watch *watch, const struct op_run *run, const struct edge *edge,
                       const struct value *value)
{
    if (edge->producer && !edge->producer->subgraph_count)
        return watch->holds_mask[edge->id];
    return edge->weight || statistics_of(run->machine, value).max < MASK_LEVEL;
}

/* The result for the magnitudes of the operands. In any order of adding, a running sum stays within
 * the mean of that and the true result's magnitude. NaN on failure. */
static double largest_product_sum(const struct watch *watch, const struct node *node,
                                  struct op_run *run, struct value *const *inputs, double peak)
{
    struct value **sizes = ARENA_NEW(run->arena, struct value *, node->input_count + 1);
    struct value **sums = ARENA_NEW(run->arena, struct value *, node->output_count);
    if (!sizes || !sums) {
        (void)error_no_memory(run->error);
        return NAN;
    }
    for (int i = 0; i < node->input_count; i++)
        sizes[i] = is_float(inputs[i]) ? APPLY(run, "Abs", inputs[i]) : inputs[i];
    if (op_failed(run) ||
        !run_node(watch->trials->dry_run.runtime, &(struct run_mode){ .device = &cpu_device }, node,
                  run, sizes, sums, NULL))
        return NAN;
    double largest = (peak_of(run, sums[0]) + peak) / 2;
    values_release(sums, (size_t)node->output_count);
    return largest;
}

/* Whether the sums inside the node could pass `highest`. A mean is a sum before it is divided. */
static bool sums_overflow(const struct watch *watch, const struct node *node, struct op_run *run,
                          struct value *const *inputs, const struct value *output, double highest)
{
    const struct op_def *def = watch->trials->dry_run.runtime->program->ops[node->id].def;
    if (!node->input_count || !is_float(inputs[0]) || !is_float(output) || !output->count)
        return false;
    double peak = peak_of(run, output);
    if (op_has(def, TRAIT_MATRIX_PRODUCT | TRAIT_ABSORBS_NORM))
        return largest_product_sum(watch, node, run, inputs, peak) > highest;
    if (!op_has(def, TRAIT_REDUCES) || op_has(def, TRAIT_PICKS_EXTREMES))
        return false;
    bool may_be_mean = peak <= peak_of(run, inputs[0]);
    double terms = (double)inputs[0]->count / (double)output->count;
    return may_be_mean && peak * terms > highest / HALF_MARGIN;
}

static bool visit_ranges(void *context, const struct node *node, struct op_run *run,
                         struct value *const *inputs, struct value *const *outputs)
{
    const struct watch *watch = context;
    const struct facts *facts = watch->trials->dry_run.runtime->facts;
    double highest = dtype_table[watch->trials->precision].highest, limit = highest / HALF_MARGIN;
    bool at_risk = false, has_mask = program_has(facts->program, node, TRAIT_FILLS);
    bool has_other_huge = false;
    watch->ran[node->id] = true;
    if (highest > MASK_LEVEL) /* bfloat16 has the range of float32 */
        return true;
    for (int i = 0; i < node->input_count; i++) {
        double peak = peak_of(run, inputs[i]);
        bool mask = peak >= MASK_LEVEL && reads_mask(watch, run, node->inputs[i], inputs[i]);
        has_mask |= mask;
        has_other_huge |= peak >= MASK_LEVEL && !mask;
        at_risk |= (mask ? peak_beside_mask(inputs[i]) : peak) >
                   (conversion_stored_source(facts, node->inputs[i]) ? highest : limit);
    }
    for (int i = 0; i < node->output_count; i++) {
        double peak = peak_of(run, outputs[i]);
        bool mask = peak >= MASK_LEVEL && has_mask && !has_other_huge;
        if (outputs[i])
            watch->holds_mask[node->outputs[i]->id] = mask;
        at_risk |= (mask ? peak_beside_mask(outputs[i]) : peak) > limit;
    }
    if (watch->candidates[node->id] && !watch->at_risk[node->id])
        watch->at_risk[node->id] =
            at_risk || (!has_mask && node->output_count &&
                        sums_overflow(watch, node, run, inputs, outputs[0], highest));
    return !op_failed(run);
}

bool half_watch_ranges(struct half_trials *trials, const bool *candidates, bool *at_risk, bool *ran,
                       struct error *error)
{
    size_t edge_count = trials->dry_run.runtime->model->edges.count;
    struct watch watch = { trials, candidates, at_risk, ran, calloc(edge_count + 1, sizeof(bool)),
                           NULL };
    bool ok =
        (watch.holds_mask || error_no_memory(error)) &&
        half_trials_run_reference(trials, &(struct half_watcher){ visit_ranges, &watch }, error);
    free(watch.holds_mask);
    return ok;
}

static double noise_share(const struct value *value, const struct value *reference)
{
    struct comparison found = compare_across(value, reference, (struct tolerance){ 0 }, false);
    return found.mismatch.text[0] || isinf(found.max_abs) ? INFINITY
           : found.noise > 0                              ? found.noise / found.expected_energy
                                                          : 0;
}

static bool visit_errors(void *context, const struct node *node, struct op_run *run,
                         struct value *const *inputs, struct value *const *outputs)
{
    const struct watch *watch = context;
    struct run_mode converted = { .device = &cpu_device, .precision = watch->trials->precision };
    double *noise = &watch->noise[node->id];
    if (!watch->candidates[node->id])
        return true;
    struct value **results = ARENA_NEW(run->arena, struct value *, node->output_count);
    if (!results)
        return error_no_memory(run->error);
    if (!run_node(watch->trials->dry_run.runtime, &converted, node, run, inputs, results, NULL)) {
        *noise = INFINITY;
        if (!error_is_circumstance(run->error))
            error_clear(run->error);
        return !op_failed(run);
    }
    for (int i = 0; i < node->output_count; i++)
        if (results[i] && outputs[i])
            *noise = fmax(*noise, noise_share(results[i], outputs[i]));
    values_release(results, (size_t)node->output_count);
    return true;
}

bool half_watch_errors(struct half_trials *trials, const bool *candidates, double *noise,
                       struct error *error)
{
    struct watch watch = { .trials = trials, .candidates = candidates, .noise = noise };
    return half_trials_run_reference(trials, &(struct half_watcher){ visit_errors, &watch }, error);
}
