#include "engine/analysis/metrics.h"

#include <math.h>
#include <string.h>

#include "engine/analysis/compare.h"

/* A bias, a scale, a cast and a quantisation may lie between a classifier's product and its output.
 */
enum { MOST_NODES_AFTER_PRODUCT = 6 };

static bool is_named(const struct edge *edge, const char *word)
{
    return strcasestr(edge->name, word) != NULL;
}

static const struct edge *only_varying_input(const struct facts *facts, const struct node *node)
{
    const struct edge *found = NULL;
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i] || !facts_edge_varies(facts, node->inputs[i]))
            continue;
        if (found)
            return NULL;
        found = node->inputs[i];
    }
    return found;
}

/* The node that computed the output, before those that only retype, reshape or shift it. */
static const struct node *head_of(const struct facts *facts, const struct edge *edge)
{
    const struct program *program = facts->program;
    uint64_t keeps = TRAIT_PASSES_ON | TRAIT_CASTS | TRAIT_RESHAPES | TRAIT_ADDS | TRAIT_QUANTIZES |
                     TRAIT_DEQUANTIZES;
    for (int i = 0; edge && edge->producer && i < MOST_NODES_AFTER_PRODUCT; i++) {
        if (!program_has(program, edge->producer, keeps))
            return edge->producer;
        edge = only_varying_input(facts, edge->producer);
    }
    return NULL;
}

enum scores metrics_scores_of(const struct facts *facts, const struct edge *output)
{
    const struct program *program = facts->program;
    const struct fact *fact = &facts->of[output->id];
    if (fact->kind != VALUE_TENSOR || (fact->dtype && !dtype_is_float(fact->dtype)))
        return SCORES_NONE;
    const struct node *head = head_of(facts, output);
    if (program_has(program, head, TRAIT_SOFTMAX)) {
        const struct attribute *axis = node_attribute(head, "axis");
        bool last = !axis || axis->kind != ATTRIBUTE_INT || axis->ints[0] == -1 ||
                    axis->ints[0] == fact->rank - 1;
        return !last                                             ? SCORES_NONE
               : program_has(program, head, TRAIT_EXPONENTIATES) ? SCORES_PROBABILITIES
                                                                 : SCORES_LOGITS;
    }
    if (is_named(output, "logit"))
        return SCORES_LOGITS;
    bool classifies = output == program->model->graph->outputs[0] && fact->rank == 2 &&
                      program_has(program, head, TRAIT_MATRIX_PRODUCT | TRAIT_QUANTIZED) &&
                      !is_named(output, "embed") && !is_named(output, "feat") &&
                      !is_named(output, "hidden");
    return classifies ? SCORES_LOGITS : SCORES_NONE;
}

int64_t metrics_largest_at(const struct value *tensor, int64_t start, int64_t length)
{
    int64_t best = start;
    double largest = tensor_f64(tensor, start);
    for (int64_t i = start + 1; i < start + length && !isnan(largest); i++) {
        double x = tensor_f64(tensor, i);
        if (!(x <= largest)) {
            best = i;
            largest = x;
        }
    }
    return best;
}

/* One row of scores, read as the logarithms of probabilities. */
struct row {
    const struct value *tensor;
    int64_t start, best;
    enum scores scores;
    double log_total;
};

static double log_probability(const struct row *row, int64_t i)
{
    /* A probability that has underflowed is below the type's range, and not impossible. */
    double x = tensor_f64(row->tensor, row->start + i);
    return (row->scores == SCORES_PROBABILITIES ? log(x < 1e-30 ? 1e-30 : x) : x) - row->log_total;
}

static struct row row_at(const struct value *tensor, int64_t start, int64_t length,
                         enum scores scores)
{
    struct row row = { tensor, start, metrics_largest_at(tensor, start, length), scores, 0 };
    double total = 0;
    row.log_total = log_probability(&row, row.best - start);
    for (int64_t i = 0; i < length; i++)
        total += exp(log_probability(&row, i));
    row.log_total += log(total);
    return row;
}

static void add_choices(struct metrics *metrics, const struct value *reference,
                        const struct value *value, enum scores scores)
{
    int64_t length = reference->shape.rank ? reference->shape.dims[reference->shape.rank - 1] : 1;
    for (int64_t at = 0; length > 1 && at < reference->count; at += length) {
        struct row p = row_at(reference, at, length, scores), q = row_at(value, at, length, scores);
        double divergence = 0;
        for (int64_t i = 0; i < length; i++) {
            double log_p = log_probability(&p, i), share = exp(log_p);
            divergence += share == 0 ? 0 : share * (log_p - log_probability(&q, i));
        }
        metrics->choices++;
        metrics->same_choices += p.best == q.best;
        metrics->divergence += divergence < 0 ? 0 : divergence;
    }
}

void metrics_add(struct metrics *metrics, const struct value *reference, const struct value *value,
                 enum scores scores)
{
    struct comparison comparison = compare_across(value, reference, (struct tolerance){ 0 }, false);
    struct metrics one = { .pairs = 1, .mismatch = comparison.mismatch.text[0] != '\0' };
    if (!one.mismatch) {
        one.max_abs = comparison.max_abs;
        one.reference_energy = comparison.expected_energy;
        one.energy = comparison.actual_energy;
        one.product = comparison.product;
        one.noise = comparison.noise;
    }
    if (!one.mismatch && scores && value_is_real(reference) && value_is_real(value))
        add_choices(&one, reference, value, scores);
    metrics_merge(metrics, &one);
}

void metrics_merge(struct metrics *metrics, const struct metrics *more)
{
    metrics->pairs += more->pairs;
    metrics->mismatch |= more->mismatch;
    metrics->max_abs = fmax(metrics->max_abs, more->max_abs);
    metrics->reference_energy += more->reference_energy;
    metrics->energy += more->energy;
    metrics->product += more->product;
    metrics->noise += more->noise;
    metrics->choices += more->choices;
    metrics->same_choices += more->same_choices;
    metrics->divergence += more->divergence;
}

double metrics_max_abs(const struct metrics *metrics)
{
    return metrics->pairs && !metrics->mismatch ? metrics->max_abs : NAN;
}

double metrics_cosine(const struct metrics *metrics)
{
    double cosine = metrics->product / sqrt(metrics->reference_energy) / sqrt(metrics->energy);
    return isfinite(metrics_max_abs(metrics)) && isfinite(cosine) ? fmax(-1, fmin(1, cosine)) : NAN;
}

double metrics_sqnr_db(const struct metrics *metrics)
{
    if (!isfinite(metrics_max_abs(metrics)))
        return NAN;
    return metrics->noise == 0 ? INFINITY : 10 * log10(metrics->reference_energy / metrics->noise);
}

double metrics_top1(const struct metrics *metrics)
{
    return metrics->choices ? (double)metrics->same_choices / (double)metrics->choices : NAN;
}

double metrics_kl(const struct metrics *metrics)
{
    return metrics->choices ? metrics->divergence / (double)metrics->choices : NAN;
}
