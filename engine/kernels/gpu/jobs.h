/* The work that a GPU plug-in takes: plain structs, which C and CUDA both read.
 *
 * A job is what a CPU kernel would have been called with, so an operator's `run` serves both. Its
 * arrays lie in the GPU's memory. Any change here needs a new PLUGIN_ABI. */
#ifndef ENGINE_KERNELS_GPU_JOBS_H
#define ENGINE_KERNELS_GPU_JOBS_H

#include <math.h>

#include "engine/base/memory.h"
#include "engine/kernels/axis_split.h"
#include "engine/tensor/dtype.h"

struct layout;
struct padding;

/* X(kind, its struct). A struct that is not defined below is in attention_jobs.h, quantized_jobs.h
 * or its CPU kernel's header. Where the CPU takes F32 or F64, these take F32, F16 or BF16, and
 * compute in F32. */
#define JOBS(X) \
    X(duplicate, duplicate_job) \
    X(gather, copy_job) \
    X(scatter, copy_job) \
    X(fill, fill_job) \
    X(take_rows, rows_job) \
    X(pad, pad_job) \
    X(triangle, triangle_job) \
    X(convert, convert_job) \
    X(map, map_job) \
    X(reduce, reduce_job) \
    X(locate, locate_job) \
    X(softmax, softmax_job) \
    X(normalize_rows, normalization) \
    X(normalize_given, normalization) \
    X(local_response, response_job) \
    X(pool, pooling) \
    X(blend, blend_job) \
    X(gemm, gemm) \
    X(convolve, convolution) \
    X(convolve_transposed, convolution) \
    X(attention, attention_job) \
    X(rotation, rotation_job) \
    X(splice, splice_job) \
    X(integer_product, integer_product_job) \
    X(integer_convolution, integer_convolution_job) \
    X(packed_product, packed_product_job) \
    X(unpack, unpack_job) \
    X(dynamic_scale, dynamic_scale_job) \
    X(summarise, summary_job) \
    X(find_nonfinite, summary_job) \
    X(count_bins, summary_job)

enum gpu_job {
#define X(kind, type) JOB_##kind,
    JOBS(X)
#undef X
};

/* The driver's own copy, which kernels are measured against. */
struct duplicate_job {
    void *target;
    const void *source;
    size_t size;
};

/* A gather reads along `layout` and writes densely; a scatter does the opposite. */
struct copy_job {
    void *target;
    const void *source;
    const struct layout *layout;
    size_t size; /* of an element: here and below 1, 2, 4 or 8 */
};

struct fill_job {
    void *target;
    int64_t count;
    size_t size;
    uint64_t element; /* its bytes, from the lowest on */
};

/* Row r of the target is row `indices[r % count]` of block `r / count` of the source. */
struct rows_job {
    void *target;
    const void *source;
    const int64_t *indices;
    int64_t count, block_rows;
    int64_t bytes; /* of a row */
    int64_t rows;  /* of the target */
};

struct pad_job {
    void *target;
    const void *source;
    const struct shape *from, *to;
    const struct padding *padding;
    size_t size;
    uint64_t filler;
};

/* Keeps what lies on and above the diagonal of each matrix, or on and below, and zeroes the rest.
 */
struct triangle_job {
    void *target;
    const void *source;
    int64_t count, rows, columns, diagonal;
    size_t size;
    bool upper;
};

/* By the rules of `convert`. */
struct convert_job {
    void *target;
    const void *source;
    enum dtype to, from;
    int64_t count;
    double least, most; /* unless `most` is 0, finite magnitudes above 0 are held between them */
};

ON_ANY_DEVICE double magnitude_within(double x, double least, double most)
{
    double size = fabs(x);
    return size > most && size < INFINITY ? copysign(most, x)
           : size < least && size > 0     ? copysign(least, x)
                                          : x;
}

enum map_kind {
    MAP_CPU_ONLY,
    MAP_ELEMENTWISE, /* `function` is of elementwise_list.h, with its alpha and beta */
    MAP_SELECT,      /* x ? y : z */
    MAP_QUANTIZE,    /* x / y, rounded, + z, held between alpha and beta */
    MAP_DEQUANTIZE,  /* (x - z) * y */
};

/* What a CPU's loop does, in words that a GPU knows. */
struct map_meaning {
    enum map_kind kind;
    int function;
    double alpha, beta;
};

struct map_operand {
    const void *data; /* NULL where there is only `element` */
    uint64_t element; /* in the type that it is computed in */
    enum dtype dtype;
    const struct shape *shape;
};

enum { MAP_JOB_INPUTS = 3 };

struct map_job {
    struct map_meaning meaning;
    enum dtype compute;
    int input_count;
    struct map_operand inputs[MAP_JOB_INPUTS];
    void *target;
    enum dtype dtype;
    const struct shape *shape; /* to which the inputs broadcast */
};

/* From [outer, size, inner] to [outer, size / block rounded up, inner] in the compute class. */
struct reduce_job {
    void *target;
    const void *source;
    enum dtype dtype;
    enum reduction reduction;
    struct axis_split split;
    int64_t block;
};

/* As `reduce_locate`. */
struct locate_job {
    int64_t *positions;
    const void *source, *wanted;
    enum dtype dtype;
    struct axis_split split;
    bool last;
};

struct softmax_job {
    void *target;
    const void *source;
    enum dtype dtype;
    struct axis_split split;
    bool logarithm;
};

/* x / (bias + weight * the squares from `before` channels below to `after` above) ^ power */
struct response_job {
    void *target;
    const void *source;
    enum dtype dtype;
    struct axis_split split;
    int64_t before, after;
    double bias, weight, power;
};

/* From [outer, from, inner] to [outer, to, inner]: position i is the weighted sum of the `taps`
 * positions that are listed from `i * taps` on. */
struct blend_job {
    void *target;
    const void *source;
    const int64_t *sources;
    const void *weights;
    enum dtype dtype; /* F32; on the CPU also F64 */
    int64_t outer, from, to, inner, taps;
};

/* The types that float32 holds exactly, which are those that a summary takes. */
#define TYPES_SUMMARISED \
    (TYPE(F32) | TYPE(F16) | TYPE(BF16) | TYPE(BOOL) | TYPE(I8) | TYPE(U8) | TYPE(I16) | TYPE(U16))

enum { MOST_JOB_BINS = 256 };

/* Gives a result for each stretch of `part_size` elements: a `struct statistics` with the variance
 * in `std`; an unsigned with HAS_NAN and HAS_INF; or `bins` unsigned counts. */
struct summary_job {
    void *parts;
    const void *source;
    enum dtype dtype;
    int64_t count, part_size;
    double low, high;
    int bins;
};

#endif
