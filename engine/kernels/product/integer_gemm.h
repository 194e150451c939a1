/* The product of two matrices of bytes less their zero points. It is exact: nothing saturates, and
 * sums wrap at 32 bits. */
#ifndef ENGINE_KERNELS_PRODUCT_INTEGER_GEMM_H
#define ENGINE_KERNELS_PRODUCT_INTEGER_GEMM_H

#include "engine/kernels/machine.h"

/* A good tile for one call. */
enum { INTEGER_GEMM_ROWS = 192, INTEGER_GEMM_COLUMNS = 64 };

struct integer_gemm {
    int64_t rows, columns, depth;
    const int16_t *a; /* from `integer_gemm_center` */
    const void *b;
    bool b_signed;
    const int16_t *b_zeros; /* one per column */
    int32_t *c;
    int64_t b_stride, c_stride; /* between rows */
};

/* The length of a row of `a`, which is multiplied two elements at a time. */
static inline int64_t integer_gemm_pitch(int64_t depth)
{
    return depth + depth % 2;
}

/* Takes its zero point from each row of `bytes`, on all threads. */
void integer_gemm_center(const struct machine *machine, int16_t *a, const struct value *bytes,
                         const int16_t *zeros, int64_t rows, int64_t depth);

/* On the calling thread. */
void integer_gemm(const struct integer_gemm *gemm);

#endif
