/* Float32 products with B in strips: the columns that the inner loop takes at once, with their rows
 * one after another. A panel is likewise the rows of A that it takes at once.
 *
 * All of this needs a processor whose `wide_lanes` is not 0. */
#ifndef ENGINE_KERNELS_PRODUCT_STRIPS_H
#define ENGINE_KERNELS_PRODUCT_STRIPS_H

#include "engine/kernels/product/gemm.h"
#include "engine/kernels/wide.h"

enum {
    STRIP_VECTORS = 3,
    STRIP_MOST_DEPTH = 384, /* of one step */
    STRIP_MOST_DOTS = 5,
};

static inline int64_t strip_lanes(void)
{
    return wide_lanes() == 16 ? 16 : 8;
}

static inline int64_t strip_columns(void)
{
    return STRIP_VECTORS * strip_lanes();
}

/* The sums of a panel and a strip take three quarters of the registers. */
#define PANEL_ROWS(lanes) ((lanes) / 2)

/* Rows of memory that will be read soon. */
struct region {
    const float *start;
    int64_t rows, length, stride;
};

/* C = alpha * A * B + (beta * C or the bias), on the calling thread. */
struct strip_product {
    int64_t m, n, k;
    const float *a, *bias; /* `bias` has one number for each row, or is NULL */
    float *c;
    int64_t a_stride, bias_stride, c_stride;
    float alpha, beta;

    float *strips;
    int64_t strip_stride; /* from one strip to the next */

    /* Optional: B as a row-major matrix. The strips are then only room, which this may fill. */
    const float *b;
    int64_t b_stride;

    int64_t dots; /* how many of the last columns are taken as dot products */

    struct region next_a, next_b; /* fetched meanwhile; may be empty */
};

void strips_multiply(const struct strip_product *product);

/* Copies `k` rows of `n` columns. The last strip is filled up with zeros. */
void strips_pack(float *strips, int64_t strip_stride, const struct matrix *b, int64_t k, int64_t n);

#endif
