/* Summaries of a tensor's elements, for any of TYPES_REAL. */
#ifndef ENGINE_KERNELS_ARRAY_STATISTICS_H
#define ENGINE_KERNELS_ARRAY_STATISTICS_H

#include "engine/base/memory.h"

struct machine;
struct value;

struct statistics {
    int64_t finite, nan, inf, zeros;
    double min, max, mean, std; /* of the finite elements; NaN where there are none */
    int64_t min_at, max_at;     /* the first offsets of the extremes, exact for int64 too; or -1 */
};

struct statistics statistics_of(const struct machine *machine, const struct value *tensor);

/* Of a whole, from those of its parts in their order, which hold the variance in `std`. */
struct statistics statistics_merged(const struct statistics *parts, int64_t count);

/* The bin of a finite number. Halves are taken so that no difference overflows. */
ON_ANY_DEVICE int statistics_bin(double x, double low, double high, int bins)
{
    double half_span = high / 2 - low / 2;
    double place = half_span > 0 ? (x / 2 - low / 2) / half_span : 0.5;
    return place >= 1 ? bins - 1 : place > 0 ? (int)(place * bins) : 0;
}

/* Counts the finite elements into `bins` equal bins from `low` to `high`, which hold them all. */
void statistics_histogram(const struct machine *machine, const struct value *tensor, double low,
                          double high, int64_t *counts, int bins);

enum { HAS_NAN = 1, HAS_INF = 2 };

struct extent {
    unsigned nonfinite; /* which of the two occur */
    double peak;        /* the largest finite magnitude */
};

/* Of the floats in a value of any kind. Fast enough to follow every node. */
struct extent statistics_extent(const struct machine *machine, const struct value *value);
unsigned statistics_nonfinite(const struct machine *machine, const struct value *value);

#endif
