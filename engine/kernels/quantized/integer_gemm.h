/* The product of two matrices of bytes less their zero points. It is exact: nothing saturates, and
 * sums wrap at 32 bits. */
#ifndef ENGINE_KERNELS_QUANTIZED_INTEGER_GEMM_H
#define ENGINE_KERNELS_QUANTIZED_INTEGER_GEMM_H

#include "engine/kernels/machine.h"

/* A good tile for one call. */
enum { INTEGER_GEMM_ROWS = 192, INTEGER_GEMM_COLUMNS = 64 };

struct integer_gemm {
    int64_t rows, columns, depth; /* at most INTEGER_GEMM_COLUMNS columns */
    const uint8_t *a;             /* from `integer_gemm_pack_rows` */
    const void *b;
    const void *prepared; /* optional: these columns' tile from `integer_gemm_prepare` */
    bool b_signed;
    const int16_t *b_zeros; /* one per column */
    int32_t *c;
    int64_t b_stride, c_stride; /* between rows */
};

/* The bytes of a row of `a`, and of a prepared tile of B. */
int64_t integer_gemm_pitch(int64_t depth);
int64_t integer_gemm_tile_size(int64_t depth);

/* Makes `a` from the rows of `bytes` and a zero point for each, on all threads. */
void integer_gemm_pack_rows(const struct machine *machine, uint8_t *a, const struct value *bytes,
                            const int16_t *zeros, int64_t rows, int64_t depth);

/* The tiles of each of the matrices in `b`, one after the other, if `prepared_get` keeps them. */
const void *integer_gemm_prepare(const struct machine *machine, const struct value *b,
                                 int64_t depth, int64_t columns);

/* On the calling thread. */
void integer_gemm(const struct integer_gemm *gemm);

#endif
