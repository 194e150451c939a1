/* How a product's rows and columns are cut into tiles, and where a tile's elements lie. */
#ifndef ENGINE_KERNELS_PRODUCT_CUT_H
#define ENGINE_KERNELS_PRODUCT_CUT_H

#include "engine/kernels/product/gemm.h"

enum { TILE_WORK = 1 << 17 }; /* multiply-adds that repay a thread */

/* An axis in nearly equal parts, which start at multiples of `unit`. */
struct cut {
    int64_t size, unit, parts;
};

static inline struct cut cut_into(int64_t size, int64_t about, int64_t unit)
{
    return (struct cut){ size, unit,
                         clamp_i64(ceil_divide(size, about), 1, max_i64(size / unit, 1)) };
}

static inline int64_t cut_at(const struct cut *cut, int64_t part)
{
    if (part == 0 || part == cut->parts)
        return part ? cut->size : 0;
    double units = (double)floor_divide(cut->size, cut->unit);
    return (int64_t)(units * (double)part / (double)cut->parts + 0.5) * cut->unit;
}

/* A bound on every part, in whole units. */
static inline int64_t cut_longest(const struct cut *cut)
{
    return (ceil_divide(cut->size / cut->unit, cut->parts) + 1) * cut->unit;
}

/* The depth of each of the fewest equal steps that are at most `most` deep. */
static inline int64_t cut_depth(int64_t depth, int64_t most)
{
    return ceil_divide(depth, max_i64(ceil_divide(depth, most), 1));
}

static inline const void *matrix_element(const struct matrix *matrix, size_t size, int64_t batch,
                                         int64_t row, int64_t column)
{
    int64_t offset = matrix->batch ? layout_offset(matrix->batch, batch) : 0;
    offset += matrix->transposed ? column * matrix->stride + row : row * matrix->stride + column;
    return (const char *)matrix->data + offset * (int64_t)size;
}

#endif
