/* How far a model's output is from a reference, in the figures by which people judge a model. */
#ifndef ENGINE_ANALYSIS_METRICS_H
#define ENGINE_ANALYSIS_METRICS_H

#include "engine/infer/facts.h"

/* What an output holds along its last axis. */
enum scores { SCORES_NONE, SCORES_LOGITS, SCORES_PROBABILITIES };

/* An output holds logits if its name says so, or if it is a classifier's: the first output, of rank
 * 2, straight from a matrix product and its bias. A Softmax's result holds probabilities. */
enum scores metrics_scores_of(const struct facts *facts, const struct edge *output);

/* Sums over any number of pairs of values, such as one for each pass or sample. Zero-initialised,
 * it has seen none. */
struct metrics {
    int64_t pairs;
    bool mismatch;  /* some pair had two shapes or kinds, and is in none of the sums */
    double max_abs; /* Inf where only one side is finite */
    double reference_energy, energy, product, noise;

    /* Of scores, where each row along the last axis is one choice. */
    int64_t choices, same_choices;
    double divergence;
};

/* Both values are on the host. */
void metrics_add(struct metrics *metrics, const struct value *reference, const struct value *value,
                 enum scores scores);

/* Only the sums of scores, which is quicker. */
void metrics_add_choices(struct metrics *metrics, const struct value *reference,
                         const struct value *value, enum scores scores);
void metrics_merge(struct metrics *metrics, const struct metrics *more);

/* Each is NaN where it is undefined. The SQNR of equal values is Inf. */
double metrics_max_abs(const struct metrics *metrics);
double metrics_cosine(const struct metrics *metrics);
double metrics_sqnr_db(const struct metrics *metrics);
double metrics_top1(const struct metrics *metrics); /* the share of choices that are the same */
double metrics_kl(const struct metrics *metrics);   /* KL(reference || value), in nats a choice */

/* The place of the largest of `length` elements. As in NumPy, the first NaN is the largest. */
int64_t metrics_largest_at(const struct value *tensor, int64_t start, int64_t length);

#endif
