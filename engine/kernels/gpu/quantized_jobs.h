/* The jobs of quantised models: see jobs.h. */
#ifndef ENGINE_KERNELS_GPU_QUANTIZED_JOBS_H
#define ENGINE_KERNELS_GPU_QUANTIZED_JOBS_H

#include "engine/kernels/gpu/jobs.h"

struct window;

/* Dense matrices of bytes, and their zero points, which have the same type. */
struct byte_factor {
    const uint8_t *bytes;
    const uint8_t *zeros; /* NULL for 0 */
    bool zero_per_line;   /* one for each row of all left matrices, or each column of all right */
    bool is_signed;
};

/* (A - its zero points) * (B - its zero points), exactly: sums wrap at 32 bits. */
struct integer_product_job {
    int32_t *target;
    struct byte_factor a, b;
    int64_t rows, columns, depth;
    const struct shape *batch;             /* of the target's matrices */
    const struct shape *a_batch, *b_batch; /* which broadcast to it */
};

/* The same for a convolution. The image has one zero point, for which padding stands, and a line
 * of the weights is a filter. */
struct integer_convolution_job {
    int32_t *target;
    struct byte_factor image, weights;
    const struct window *window;
    int64_t images, groups;
    int64_t inputs, outputs; /* the channels of one group */
};

/* C = A * B + bias. B is laid out as a `struct packed_matrix`, and A and C are dense. */
struct packed_product_job {
    float *c;
    const float *a, *bias; /* `bias` may be NULL */
    const uint8_t *bytes, *packed_zeros;
    const float *zeros;
    const void *scales;
    enum dtype scale_type; /* F32, F16 or BF16 */
    const int32_t *groups;
    int bits;
    int64_t rows, columns, depth, block_size, blocks;
    bool rounds_input; /* it gives the bits that `packed_gemm_int8` does */
};

/* Gives each code a byte of its own: the first `width` codes of each row of `stored` bytes. */
struct unpack_job {
    uint8_t *target;
    const uint8_t *source;
    int64_t rows, width, stored;
    int bits;
};

/* The scale and the zero point with which uint8 spans the elements and 0. */
struct dynamic_scale_job {
    float *scale;
    uint8_t *zero;
    const float *source;
    int64_t count;
};

/* Of a range that includes 0. An end is NaN where an element was. */
ON_ANY_DEVICE void scale_for_range(float low, float high, float *scale, uint8_t *zero)
{
    float step = high == low ? 1 : (high - low) / UINT8_MAX;
    *scale = step;
    *zero = (uint8_t)rintf(fminf(fmaxf(-low / step, 0), UINT8_MAX));
}

#endif
