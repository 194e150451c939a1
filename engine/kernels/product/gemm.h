/* Matrix products, C = alpha * A * B + beta * C, in batches and on all threads. */
#ifndef ENGINE_KERNELS_PRODUCT_GEMM_H
#define ENGINE_KERNELS_PRODUCT_GEMM_H

#include "engine/kernels/array/strided.h"
#include "engine/tensor/dtype.h"

/* Row-major. Strides are in elements, and at least as long as a stored row. */
struct matrix {
    const void *data;
    int64_t stride;             /* from one stored row to the next */
    bool transposed;            /* the stored rows are the matrix's columns */
    const struct layout *batch; /* where each product's matrix starts; NULL where all share one */
};

/* A rectangle of one product's B, to be written out row-major, or transposed where `b` is. */
struct gemm_block {
    int64_t batch, row, rows, column, columns;
    void *data;
    int64_t stride;
};

struct value;

struct gemm {
    enum dtype dtype; /* F32 or F64; or I64 or U64, which wrap and need a whole alpha and beta */
    int64_t m, n, k;  /* A is m by k, and B is k by n. Any may be 0. */
    struct matrix a, b;
    void *c;
    int64_t c_stride;
    double alpha, beta;         /* C is not read where beta is 0 */
    const struct layout *batch; /* where each product's C starts; NULL for a single product */

    /* Optional: a column of m numbers that is added to every column. Beta must then be 0. */
    struct matrix bias;

    /* Optional: makes B a block at a time, on any thread, in place of `b`. */
    void (*gather)(const void *context, const struct gemm_block *block);
    const void *context;

    /* Optional, beside `gather` in F32: the same in strips (strips.h) of `stride` columns. */
    void (*gather_strips)(const void *context, const struct gemm_block *block);

    /* Optional: the tensor in which `b` lies. Where it is a weight, its packed form is kept. */
    const struct value *b_tensor;

    /* A few last columns that do not fill a vector may be summed in another order than the rest. */
    bool may_dot;
};

/* C = A * B for dense matrices: a start, in which any field may then be changed. */
struct gemm gemm_dense(enum dtype dtype, int64_t m, int64_t n, int64_t k, const void *a,
                       const void *b, void *c);

/* Every product of two elements is taken, so 0 * Inf shows as NaN. The order of the sums depends on
 * the sizes alone. Not to be called from a `parallel_task`. */
bool gemm_run(struct machine *machine, const struct gemm *gemm, struct error *error);

#endif
