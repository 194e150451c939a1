/* Normalisation of rows by their own mean and variance, or by given ones. */
#ifndef ENGINE_KERNELS_ARRAY_NORMALIZE_H
#define ENGINE_KERNELS_ARRAY_NORMALIZE_H

#include "engine/base/error.h"
#include "engine/tensor/dtype.h"

struct machine;

/* target = (source - mean) / sqrt(variance + epsilon) * scale + bias, for [rows, size].
 *
 * The tensor's element i takes the scale and bias at (i / span) % period. `span` divides `size`,
 * and a row's share of them, size / span, divides `period`. */
struct normalization {
    enum dtype dtype; /* of every array; but on a GPU, the rows' own results are always F32 */
    int64_t rows, size;
    int64_t span, period;
    bool centered; /* otherwise the mean counts as 0 */
    double epsilon;
    const void *source, *scale;
    const void *bias;            /* may be NULL */
    void *target;                /* overlaps nothing */
    void *means, *inverse_roots; /* one per row; either may be NULL */
    const void *variances;       /* for `normalize_given` */
};

void normalize_rows(const struct machine *machine, const struct normalization *job);

/* The means and variances are given, and indexed as the scale is. Fails for lack of memory. */
bool normalize_given(const struct machine *machine, const struct normalization *job,
                     struct error *error);

#endif
