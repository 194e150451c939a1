#include "engine/analysis/metrics.h"

#include <math.h>
#include <string.h>

#include "engine/analysis/compare.h"

/* A bias, a scale, a cast and a quantisation may lie between a classifier's product and its output.
 */
enum { MOST_NODES_AFTER_PRODUCT = 6 };

enum { BLOCK = 256 }; /* elements that are converted at once */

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
    for (int64_t at = 0; at < length && !isnan(largest); at += BLOCK) {
        double x[BLOCK];
        int64_t count = min_i64(BLOCK, length - at);
        convert(DTYPE_F64, x, tensor->dtype, tensor_at(tensor, start + at), count);
        for (int64_t i = 0; i < count; i++) {
            if (!(x[i] <= largest) && !isnan(largest)) {
                best = start + at + i;
                largest = x[i];
            }
        }
    }
    return best;
}

/* Scores as the logarithms of probabilities, less `offset`. */
static void read_scores(double *logs, const struct value *tensor, int64_t start, int64_t count,
                        enum scores scores, double offset)
{
    convert(DTYPE_F64, logs, tensor->dtype, tensor_at(tensor, start), count);
    /* A probability that has underflowed is below the type's range, and not impossible. */
    for (int64_t i = 0; scores == SCORES_PROBABILITIES && i < count; i++)
        logs[i] = log(logs[i] < 1e-30 ? 1e-30 : logs[i]);
    for (int64_t i = 0; i < count; i++)
        logs[i] -= offset;
}

/* With p and q as the two rows less their largest, it is sum(e^p (p - q)) / P + log(Q / P), where P
 * and Q are the sums of e^p and e^q. */
static void add_choice(struct metrics *metrics, const struct value *reference,
                       const struct value *value, int64_t start, int64_t length, enum scores scores)
{
    int64_t p_best = metrics_largest_at(reference, start, length),
            q_best = metrics_largest_at(value, start, length);
    double p_peak, q_peak, p_total = 0, q_total = 0, weighted = 0;
    read_scores(&p_peak, reference, p_best, 1, scores, 0);
    read_scores(&q_peak, value, q_best, 1, scores, 0);
    for (int64_t at = 0; at < length; at += BLOCK) {
        double p[BLOCK], q[BLOCK];
        int64_t count = min_i64(BLOCK, length - at);
        read_scores(p, reference, start + at, count, scores, p_peak);
        read_scores(q, value, start + at, count, scores, q_peak);
        for (int64_t i = 0; i < count; i++) {
            double share = exp(p[i]);
            p_total += share;
            q_total += exp(q[i]);
            weighted += share == 0 ? 0 : share * (p[i] - q[i]);
        }
    }
    double divergence = weighted / p_total + log(q_total / p_total);
    metrics->choices++;
    metrics->same_choices += p_best == q_best;
    metrics->divergence += divergence < 0 ? 0 : divergence;
}

void metrics_add_choices(struct metrics *metrics, const struct value *reference,
                         const struct value *value, enum scores scores)
{
    if (!scores || !value_is_real(reference) || !value_is_real(value) ||
        !shape_equal(&reference->shape, &value->shape))
        return;
    int64_t length = reference->shape.rank ? reference->shape.dims[reference->shape.rank - 1] : 1;
    for (int64_t at = 0; length > 1 && at < reference->count; at += length)
        add_choice(metrics, reference, value, at, length, scores);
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
    metrics_add_choices(&one, reference, value, scores);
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
