/* Sums, products and extremes over any set of axes, in an order that the shape alone decides. */
#ifndef ENGINE_KERNELS_ARRAY_REDUCE_H
#define ENGINE_KERNELS_ARRAY_REDUCE_H

#include "engine/tensor/shape.h"

struct machine;
struct value;

enum reduction {
    REDUCTION_SUM,
    REDUCTION_SUM_ABS,
    REDUCTION_SUM_SQUARES,
    REDUCTION_PRODUCT,
    REDUCTION_MIN, /* a NaN is both the least and the greatest */
    REDUCTION_MAX,
    REDUCTION_COUNT
};

/* A tensor seen as [outer, size, inner], for work along the middle axis. */
struct axis_split {
    int64_t outer, size, inner;
};

/* The middle is the axes from `begin` up to, and without, `end`. */
static inline struct axis_split split_at(const struct shape *shape, int begin, int end)
{
    struct axis_split split = { shape_product(shape, 0, begin), shape_product(shape, begin, end),
                                shape_product(shape, end, shape->rank) };
    return split;
}

/* Reduces the axes marked in `reduced`, which may be none. `source` is not empty and has the type
 * of a compute class, as `target` has; a GPU also reads F16. Integers wrap. Fails only for lack of
 * memory. */
bool reduce_axes(const struct machine *machine, enum reduction reduction, void *target,
                 const struct value *source, const bool *reduced, struct error *error);

/* The first or last position along the middle axis at which `source` equals `wanted`, which is
 * [outer, inner] as `positions` is, and must occur. A NaN equals a NaN. */
void reduce_locate(const struct machine *machine, int64_t *positions, const struct value *source,
                   struct axis_split split, const void *wanted, bool last);

#endif
