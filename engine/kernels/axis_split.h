/* Work along one axis, as the CPU's kernels and a GPU's jobs both describe it. */
#ifndef ENGINE_KERNELS_AXIS_SPLIT_H
#define ENGINE_KERNELS_AXIS_SPLIT_H

#include "engine/tensor/shape.h"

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

#endif
