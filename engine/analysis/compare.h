/* How far one value is from another, and whether that is within a tolerance. */
#ifndef ENGINE_ANALYSIS_COMPARE_H
#define ENGINE_ANALYSIS_COMPARE_H

#include "engine/tensor/value.h"

/* Elements agree where |actual - expected| <= atol + of_peak * peak + rtol * |expected|, and peak
 * is the largest finite magnitude that is expected. NaN agrees with NaN, and an Inf with itself.
 * Integers, bools and strings must be equal, unless a tolerance was `given`. */
struct tolerance {
    double rtol, atol, of_peak;
    bool given; /* by the user; otherwise the type's own is used */
};

/* ONNX's 1e-3 and 1e-7, with a share of the peak that covers reordered sums in that type. */
struct tolerance tolerance_for(enum dtype dtype);

struct comparison {
    bool agrees;
    struct label mismatch; /* where kinds, types, lengths or shapes differ; then the rest is void */
    int64_t count, over;   /* elements, and those over the tolerance */
    double max_abs;        /* Inf where only one side is finite */
    double cosine, sqnr_db; /* over what is finite on both sides; NaN where undefined */
    double actual_energy, expected_energy, product, noise; /* the sums that those two are from */
    bool masked; /* some elements are a mask's, and were left out */

    /* With the same rtol, all would agree at this of_peak; at this atol where the peak is 0. */
    double needed_of_peak, needed_atol;

    /* The element that is furthest over the tolerance. */
    struct label worst_at, worst_actual, worst_expected;
};

/* Containers are compared item by item. An optional that holds a value equals that value. */
struct comparison compare_values(const struct value *actual, const struct value *expected,
                                 struct tolerance tolerance);

/* The same between two runs that may differ in their number types, always with `tolerance`.
 *
 * Attention masks stand for -Inf with -1e9 or less, and float16 can only clamp that. Such elements
 * count neither for the peak nor as errors; `masked` says to expect them clamped on both sides. */
struct comparison compare_across(const struct value *actual, const struct value *expected,
                                 struct tolerance tolerance, bool masked);

/* "3 of 12 elements differ; the worst is [0,1]: 1.5 for 2" */
struct label label_comparison(const struct comparison *comparison);

#endif
