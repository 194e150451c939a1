/* One pass shortens one run of reduced axes by a block's length, and passes repeat until nothing is
 * left. So a sum is a tree, and even a single long one has blocks to share between threads. */
#include "engine/kernels/array/reduce.h"

#include <math.h>

#include "engine/kernels/gpu/gpu.h"
#include "engine/kernels/lanes.h"
#include "engine/tensor/minifloat.h"

enum { COLUMN_BLOCK = 128, COLUMN_WIDTH = 1024 };

/* `rows` folds `count` consecutive rows of `size`; `columns` folds `size` rows, `stride` apart. */
struct loops {
    void (*rows)(void *restrict out, const void *in, int64_t size, int64_t count);
    void (*columns)(void *restrict out, const void *in, int64_t size, int64_t count,
                    int64_t stride);
};

#define DEFINE_LOOPS(name, CLONES, type, identity, term, JOIN) \
    DEFINE_FOLD(name, type, identity, term, JOIN) \
    CLONES static void name##_rows(void *restrict out, const void *in, int64_t size, \
                                   int64_t count) \
    { \
        for (int64_t i = 0; i < count; i++) \
            ((type *)out)[i] = name((const type *)in + i * size, size, 0); \
    } \
    CLONES static void name##_columns(void *restrict out, const void *in, int64_t size, \
                                      int64_t count, int64_t stride) \
    { \
        const type *row = in; \
        type *results = out; \
        for (int64_t i = 0; i < count; i++) \
            results[i] = name##_term(row[i], 0); \
        for (int64_t k = 1; k < size; k++) \
            for (int64_t i = 0; i < count; i++) \
                results[i] = name##_join(results[i], name##_term(row[k * stride + i], 0)); \
    }

#define JOIN_MIN(a, b) ((((a) < (b)) | ((a) != (a))) ? (a) : (b))
#define JOIN_MAX(a, b) ((((a) > (b)) | ((a) != (a))) ? (a) : (b))

/* clang-format off */
#define FLOAT_LOOPS(class, CLONES, type, absolute) \
    DEFINE_LOOPS(sum_##class, CLONES, type, ZERO_OF_SUMS, x, JOIN_ADD) \
    DEFINE_LOOPS(abs_##class, CLONES, type, ZERO_OF_SUMS, absolute(x), JOIN_ADD) \
    DEFINE_LOOPS(squares_##class, CLONES, type, ZERO_OF_SUMS, x * x, JOIN_ADD) \
    DEFINE_LOOPS(product_##class, CLONES, type, 1, x, JOIN_MULTIPLY) \
    DEFINE_LOOPS(min_##class, CLONES, type, INFINITY, x, JOIN_MIN) \
    DEFINE_LOOPS(max_##class, CLONES, type, -INFINITY, x, JOIN_MAX)

FLOAT_LOOPS(f32, SIMD_CLONES, float, fabsf)
FLOAT_LOOPS(f64, , double, fabs)

/* Wrapping sums and products are the same with and without a sign. */
DEFINE_LOOPS(sum_u64, , uint64_t, 0, x, JOIN_ADD)
DEFINE_LOOPS(abs_i64, , uint64_t, 0, x >> 63 ? 0 - x : x, JOIN_ADD)
DEFINE_LOOPS(squares_u64, , uint64_t, 0, x * x, JOIN_ADD)
DEFINE_LOOPS(product_u64, , uint64_t, 1, x, JOIN_MULTIPLY)
DEFINE_LOOPS(min_i64s, , int64_t, INT64_MAX, x, JOIN_LESS)
DEFINE_LOOPS(max_i64s, , int64_t, INT64_MIN, x, JOIN_GREATER)
DEFINE_LOOPS(min_u64, , uint64_t, UINT64_MAX, x, JOIN_LESS)
DEFINE_LOOPS(max_u64, , uint64_t, 0, x, JOIN_GREATER)

#define PAIR(name) { name##_rows, name##_columns }
#define ALL(a, b, c, d, e, f) { PAIR(a), PAIR(b), PAIR(c), PAIR(d), PAIR(e), PAIR(f) }

static const struct loops loops[][REDUCTION_COUNT] = {
    [DTYPE_F32] = ALL(sum_f32, abs_f32, squares_f32, product_f32, min_f32, max_f32),
    [DTYPE_F64] = ALL(sum_f64, abs_f64, squares_f64, product_f64, min_f64, max_f64),
    [DTYPE_I64] = ALL(sum_u64, abs_i64, squares_u64, product_u64, min_i64s, max_i64s),
    [DTYPE_U64] = ALL(sum_u64, sum_u64, squares_u64, product_u64, min_u64, max_u64),
};
/* clang-format on */

/* From [outer, size, inner] to [outer, blocks, inner]. */
struct pass {
    const struct loops *loops;
    enum dtype dtype; /* of the source */
    int64_t element;  /* bytes, in its compute class */
    const char *source;
    char *target;
    struct axis_split split;
    int64_t block, blocks;
    int64_t strips; /* of COLUMN_WIDTH, across `inner` */
};

static void whole_rows(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct pass *pass = context;
    int64_t size = pass->split.size;
    pass->loops->rows(pass->target + begin * pass->element,
                      pass->source + begin * size * pass->element, size, end - begin);
}

/* Folds `count` neighbouring columns of a type that is narrower than its class. They are widened a
 * few at a time, so the tensor never is. */
static void fold_narrow(const struct pass *pass, char *out, const char *in, int64_t length,
                        int64_t count)
{
    enum { WIDTH = LANES_LONGEST / COLUMN_BLOCK };
    union {
        float f32[LANES_LONGEST];
        uint64_t u64[LANES_LONGEST];
    } room;
    enum dtype wide = dtype_compute(pass->dtype);
    int64_t inner = pass->split.inner, size = (int64_t)dtype_size(pass->dtype);
    if (inner == 1) {
        convert(wide, &room, pass->dtype, in, length);
        pass->loops->rows(out, &room, length, 1);
        return;
    }
    for (int64_t first = 0; first < count; first += WIDTH) {
        int64_t width = min_i64(WIDTH, count - first);
        for (int64_t k = 0; k < length; k++)
            convert(wide, (char *)&room + k * width * pass->element, pass->dtype,
                    in + (k * inner + first) * size, width);
        pass->loops->columns(out + first * pass->element, &room, length, width, width);
    }
}

static bool is_narrow(enum dtype dtype)
{
    return dtype != dtype_compute(dtype);
}

static void strips_of_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct pass *pass = context;
    int64_t size = pass->split.size, inner = pass->split.inner;
    for (int64_t i = begin; i < end; i++) {
        int64_t row = i / pass->strips, column = i % pass->strips * COLUMN_WIDTH;
        int64_t first = row % pass->blocks * pass->block;
        int64_t length = min_i64(pass->block, size - first);
        const char *in = pass->source + ((row / pass->blocks * size + first) * inner + column) *
                                            (int64_t)dtype_size(pass->dtype);
        char *out = pass->target + (row * inner + column) * pass->element;
        if (is_narrow(pass->dtype))
            fold_narrow(pass, out, in, length, min_i64(COLUMN_WIDTH, inner - column));
        else if (inner == 1)
            pass->loops->rows(out, in, length, 1);
        else
            pass->loops->columns(out, in, length, min_i64(COLUMN_WIDTH, inner - column), inner);
    }
}

static void run_pass(const struct machine *machine, struct pass *pass, enum dtype dtype,
                     enum reduction reduction)
{
    struct axis_split split = pass->split;
    if (machine->offload) {
        offload_run(machine, JOB_reduce,
                    &(struct reduce_job){ pass->target, pass->source, dtype, reduction, split,
                                          pass->block });
        return;
    }
    pass->dtype = dtype;
    pass->loops = &loops[dtype_compute(dtype)][reduction];
    pass->strips = ceil_divide(split.inner, COLUMN_WIDTH);
    int64_t tile =
        parallel_tile(min_i64(split.size, pass->block) * min_i64(split.inner, COLUMN_WIDTH));
    parallel_for(machine, split.outer * pass->blocks * pass->strips, tile,
                 split.inner == 1 && pass->blocks == 1 && !is_narrow(dtype) ? whole_rows
                                                                            : strips_of_blocks,
                 pass);
}

/* Plans a pass over the innermost run of reduced axes, and leaves in `shape` what it gives. */
static void plan_pass(struct pass *pass, struct shape *shape, const bool *reduced)
{
    int end = shape->rank;
    while (end && (!reduced[end - 1] || shape->dims[end - 1] == 1))
        end--;
    int begin = end;
    while (begin && (reduced[begin - 1] || shape->dims[begin - 1] == 1))
        begin--;
    pass->split = split_at(shape, begin, end);
    pass->block = pass->split.inner == 1 ? LANES_LONGEST : COLUMN_BLOCK;
    pass->blocks = ceil_divide(pass->split.size, pass->block);
    for (int i = begin; i < end; i++)
        shape->dims[i] = i == end - 1 ? pass->blocks : 1;
}

bool reduce_axes(const struct machine *machine, enum reduction reduction, void *target,
                 const struct value *source, const bool *reduced, struct error *error)
{
    struct shape shape = source->shape;
    enum dtype dtype = source->dtype;
    struct pass pass = { .element = (int64_t)dtype_size(dtype_compute(dtype)),
                         .source = source->data };
    struct buffer *partial = NULL;
    int64_t results = 1;
    for (int i = 0; i < shape.rank; i++)
        results *= reduced[i] ? 1 : shape.dims[i];

    for (;;) {
        plan_pass(&pass, &shape, reduced);
        int64_t count = shape_product(&shape, 0, shape.rank);
        struct buffer *next = NULL;
        if (count > results)
            next = buffer_new(machine->pool, (size_t)(count * pass.element), error);
        bool ok = next || count == results;
        pass.target = next ? next->data : target;
        if (ok)
            run_pass(machine, &pass, dtype, reduction);
        buffer_release(partial);
        if (!next)
            return ok;
        partial = next;
        pass.source = partial->data;
        dtype = dtype_compute(dtype);
        if (reduction == REDUCTION_SUM_ABS || reduction == REDUCTION_SUM_SQUARES)
            reduction = REDUCTION_SUM;
    }
}

struct search {
    int64_t *positions;
    const void *source, *wanted;
    struct axis_split split;
    bool last;
};

#define DEFINE_LOCATE(name, type, wide, matches) \
    static void name(void *context, int64_t begin, int64_t end, int thread) \
    { \
        (void)thread; \
        const struct search *search = context; \
        int64_t size = search->split.size, inner = search->split.inner; \
        int64_t step = search->last ? -1 : 1, final = search->last ? 0 : size - 1; \
        for (int64_t i = begin; i < end; i++) { \
            const type *column = \
                (const type *)search->source + i + i / inner * (size - 1) * inner; \
            const wide wanted = ((const wide *)search->wanted)[i]; \
            int64_t k = size - 1 - final; \
            for (; k != final; k += step) { \
                const type x = column[k * inner]; \
                if (matches) \
                    break; \
            } \
            search->positions[i] = k; \
        } \
    }

DEFINE_LOCATE(locate_f16, uint16_t, float, f16_decode(x) == wanted || isnan(f16_decode(x)))
DEFINE_LOCATE(locate_bf16, uint16_t, float, bf16_decode(x) == wanted || isnan(bf16_decode(x)))
DEFINE_LOCATE(locate_f32, float, float, x == wanted || isnan(x))
DEFINE_LOCATE(locate_f64, double, double, x == wanted || isnan(x))

/* Integers are told apart by their own bits, with or without a sign. */
DEFINE_LOCATE(locate_8_bits, uint8_t, uint64_t, x == (uint8_t)wanted)
DEFINE_LOCATE(locate_16_bits, uint16_t, uint64_t, x == (uint16_t)wanted)
DEFINE_LOCATE(locate_32_bits, uint32_t, uint64_t, x == (uint32_t)wanted)
DEFINE_LOCATE(locate_64_bits, uint64_t, uint64_t, x == wanted)

void reduce_locate(const struct machine *machine, int64_t *positions, const struct value *source,
                   struct axis_split split, const void *wanted, bool last)
{
    if (machine->offload) {
        offload_run(
            machine, JOB_locate,
            &(struct locate_job){ positions, source->data, wanted, source->dtype, split, last });
        return;
    }
    size_t size = dtype_size(source->dtype);
    parallel_for(machine, split.outer * split.inner, parallel_tile(split.size),
                 source->dtype == DTYPE_F32    ? locate_f32
                 : source->dtype == DTYPE_F64  ? locate_f64
                 : source->dtype == DTYPE_F16  ? locate_f16
                 : source->dtype == DTYPE_BF16 ? locate_bf16
                 : size == 1                   ? locate_8_bits
                 : size == 2                   ? locate_16_bits
                 : size == 4                   ? locate_32_bits
                                               : locate_64_bits,
                 &(struct search){ positions, source->data, wanted, split, last });
}
