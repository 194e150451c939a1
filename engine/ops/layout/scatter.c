/* Operators that give a copy of a tensor with some of it replaced. Updates apply in their order, so
 * of two for the same place the later one stays. */
#include <inttypes.h>
#include <string.h>

#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/layout/gather.h"

enum combination { REDUCE_NONE, REDUCE_ADD, REDUCE_MULTIPLY, REDUCE_MAX, REDUCE_MIN, REDUCE_MEAN };

struct scatter {
    int64_t axis;
    enum combination reduction;
    bool circular; /* TensorScatter */
};

/* `wrapping` is the type in which sums and products are defined to overflow. NaN always stays. */
#define COMBINE(type, wrapping) \
    for (int64_t row = 0; row < places->count; row++) { \
        for (int64_t i = 0; i < places->width; i++) { \
            int64_t at = places->rows[row] * places->width + i; \
            type x = ((type *)target)[at], y = ((const type *)updates)[row * places->width + i]; \
            ((type *)target)[at] = reduction == REDUCE_ADD ? (type)((wrapping)x + (wrapping)y) \
                                   : reduction == REDUCE_MULTIPLY \
                                       ? (type)((wrapping)x * (wrapping)y) \
                                   : x != x || (reduction == REDUCE_MAX ? x > y : x < y) ? x \
                                                                                         : y; \
        } \
    }

static void combine(enum combination reduction, enum dtype dtype, void *target, const void *updates,
                    const struct tuple_rows *places)
{
    if (dtype == DTYPE_F32)
        COMBINE(float, float)
    else if (dtype == DTYPE_F64)
        COMBINE(double, double)
    else if (dtype == DTYPE_I64)
        COMBINE(int64_t, uint64_t)
    else
        COMBINE(uint64_t, uint64_t)
}

/* Wide enough that no sum of 64-bit numbers overflows. */
union wide_sum {
    __extension__ __int128 whole;
    long double real;
};

static void add_element(union wide_sum *sum, enum dtype dtype, const void *elements, int64_t at)
{
    if (dtype_is_float(dtype))
        sum->real += element_f64(dtype, elements, at);
    else if (dtype == DTYPE_I64)
        sum->whole += ((const int64_t *)elements)[at];
    else
        sum->whole += ((const uint64_t *)elements)[at];
}

/* Integers are rounded down. */
static void store_mean(enum dtype dtype, void *target, int64_t at, union wide_sum sum,
                       int64_t terms)
{
    if (dtype == DTYPE_F32)
        ((float *)target)[at] = (float)(sum.real / (long double)terms);
    else if (dtype == DTYPE_F64)
        ((double *)target)[at] = (double)(sum.real / (long double)terms);
    else
        ((uint64_t *)target)[at] = (uint64_t)(sum.whole / terms - (sum.whole % terms < 0));
}

/* Each row of `target` that is updated becomes the mean of itself and its updates. The updates of
 * a row are chained together, from `first` through `next`. */
static bool average(struct op_run *run, enum dtype dtype, void *target, const void *updates,
                    const struct tuple_rows *places)
{
    int64_t width = places->width, count = run->in[0]->count / width;
    int64_t *first = op_scratch(run, count, sizeof *first);
    int64_t *next = op_scratch(run, places->count, sizeof *next);
    if (op_failed(run))
        return false;
    for (int64_t row = 0; row < count; row++)
        first[row] = -1;
    for (int64_t update = places->count - 1; update >= 0; update--) {
        next[update] = first[places->rows[update]];
        first[places->rows[update]] = update;
    }
    for (int64_t row = 0; row < count; row++) {
        for (int64_t i = 0; first[row] >= 0 && i < width; i++) {
            union wide_sum sum = { 0 };
            int64_t terms = 1;
            add_element(&sum, dtype, target, row * width + i);
            for (int64_t update = first[row]; update >= 0; update = next[update], terms++)
                add_element(&sum, dtype, updates, update * width + i);
            store_mean(dtype, target, row * width + i, sum, terms);
        }
    }
    return true;
}

/* On a GPU the result is gathered from the data followed by the updates, so that no two threads
 * write one place. */
static bool gather_rows(struct op_run *run, int updates, struct tuple_rows places)
{
    const struct value *data = run->in[0], *given = run->in[updates];
    int64_t count = data->count / places.width;
    int64_t *sources = op_scratch(run, count, sizeof *sources);
    if (!sources || !places.rows)
        return false;
    for (int64_t i = 0; i < count; i++)
        sources[i] = i;
    for (int64_t i = 0; i < places.count; i++)
        sources[places.rows[i]] = count + i;
    const struct value *both = APPLY_WITH(run, "Concat", ATTRS(INT_ATTR("axis", 0)),
                                          op_view(run, data, SHAPE(data->count)),
                                          op_view(run, given, SHAPE(given->count)));
    return both && op_take_rows(run, run->out[0], both, sources, count, 0, places.width);
}

/* Copies input 0, and puts each row of the input `updates` in its place. */
static bool put_rows(struct op_run *run, int updates, struct tuple_rows places)
{
    const struct scatter *op = run->params;
    const struct value *in = run->in[0];
    if (run->machine->offload)
        return op->reduction ? offload_decline(run->machine) : gather_rows(run, updates, places);
    enum dtype dtype = op->reduction ? dtype_compute(in->dtype) : in->dtype;
    char *target = op_output_as(run, 0, dtype);
    const char *source = op_input_as(run, 0, dtype), *rows = op_input_as(run, updates, dtype);
    if (op_failed(run) || !places.rows)
        return false;
    struct layout whole = { 0 };
    layout_add(&whole, in->count, 1);
    strided_gather(run->machine, target, source, &whole, dtype_size(dtype));

    size_t bytes = (size_t)places.width * dtype_size(dtype);
    if (op->reduction == REDUCE_MEAN)
        return average(run, dtype, target, rows, &places);
    if (op->reduction)
        combine(op->reduction, dtype, target, rows, &places);
    for (int64_t i = 0; !op->reduction && i < places.count; i++)
        memcpy(target + (size_t)places.rows[i] * bytes, rows + (size_t)i * bytes, bytes);
    return true;
}

static bool reduction_parse(struct op_parse *parse)
{
    struct scatter *op = parse->params;
    if (parse->opset >= 29)
        op->reduction = ATTR_CHOICE(parse, "reduction", "none", "add", "mul", "max", "min", "mean");
    else if (parse->opset >= 16)
        op->reduction = ATTR_CHOICE(parse, "reduction", "none", "add", "mul", "max", "min");
    return true;
}

static void reduction_describe(const struct op_infer *infer, struct text *text)
{
    static const char *const names[] = { "", "add", "mul", "max", "min", "mean" };
    text_add(text, names[((const struct scatter *)infer->params)->reduction]);
}

static bool expect_updates(struct op_infer *infer, const struct fact *shape)
{
    const struct scatter *op = infer->params;
    uint32_t types = TYPES_NUMBER | (op->reduction == REDUCE_MEAN ? 0 : TYPE(BOOL));
    return (!op->reduction || infer_expect_type(infer, 0, types)) &&
           (shape->rank == RANK_UNKNOWN ||
            infer_expect_shape(infer, 2, shape->rank, shape->dims)) &&
           infer_like_input(infer);
}

static bool elements_parse(struct op_parse *parse)
{
    struct scatter *op = parse->params;
    op->axis = attr_int(parse, "axis", 0);
    return reduction_parse(parse);
}

static bool elements_infer(struct op_infer *infer)
{
    const struct scatter *op = infer->params;
    return infer_expect_element_indices(infer, op->axis) && expect_updates(infer, infer->in[1]);
}

static bool elements_run(struct op_run *run)
{
    const struct scatter *op = run->params;
    return put_rows(run, 2,
                    (struct tuple_rows){ op_element_offsets(run, op->axis), run->in[1]->count, 1 });
}

static bool tuples_infer(struct op_infer *infer)
{
    struct draft slices;
    return infer_tuple_slices(infer, 0, draft_init(&slices)) && expect_updates(infer, &slices.fact);
}

static bool tuples_run(struct op_run *run)
{
    return put_rows(run, 2, op_tuple_rows(run, 0));
}

static bool cache_parse(struct op_parse *parse)
{
    struct scatter *op = parse->params;
    op->axis = attr_int(parse, "axis", -2);
    op->circular = ATTR_CHOICE(parse, "mode", "linear", "circular");
    return true;
}

static bool cache_infer(struct op_infer *infer)
{
    const struct scatter *op = infer->params;
    const struct fact *cache = infer->in[0], *update = infer->in[1];
    int axis;
    if (!infer_expect_type(infer, 2, TYPE(I64)) || cache->rank == RANK_UNKNOWN ||
        !infer_axis(infer, op->axis, cache->rank, &axis) ||
        !infer_expect_rank(infer, 1, cache->rank, cache->rank) ||
        !INFER_EXPECT_SHAPE(infer, 2, cache->dims[0]))
        return !op_failed(infer);
    if (!axis)
        return op_fail(infer, ERROR_SHAPE, "axis %" PRId64 " is the batch's", op->axis);
    for (int i = 0; i < update->rank; i++)
        if ((i == axis ? dim_above : dim_differ)(update->dims[i], cache->dims[i]))
            return infer_fail_on_axis(infer, i, "the update does not fit the cache on axis %d", i);
    return infer_like_input(infer);
}

static bool cache_run(struct op_run *run)
{
    const struct scatter *op = run->params;
    const struct shape *cache = &run->in[0]->shape;
    int axis = axis_position(op->axis, cache->rank);
    int64_t room = cache->dims[axis], length = run->in[1]->shape.dims[axis];
    int64_t blocks = shape_product(cache, 0, axis);
    int64_t *rows = op_scratch(run, blocks * length, sizeof *rows);
    for (int64_t block = 0; rows && block < blocks; block++) {
        int64_t batch = block / (blocks / cache->dims[0]);
        int64_t start = run->in[2] ? tensor_i64(run->in[2], batch) : 0;
        if (!op->circular && (start < 0 || start > room - length))
            return op_fail_element(run, ERROR_INDEX, 2, batch,
                                   "and must be from 0 to %" PRId64 " for %" PRId64
                                   " positions to fit in %" PRId64,
                                   room - length, length, room);
        for (int64_t i = 0; i < length; i++)
            rows[block * length + i] = block * room + (start % room + room + i) % room;
    }
    return put_rows(
        run, 1,
        (struct tuple_rows){ rows, blocks * length, shape_product(cache, axis + 1, cache->rank) });
}

/* clang-format off */
#define SCATTER(op, opset, parse, rule, function) \
    { .name = #op, .since = (opset), .inputs = { 3, 3 }, .same_type = INPUT(2), \
      OP_PARAMS(struct scatter, parse), .infer = (rule), .run = (function), \
      .traits = TRAIT_SELECTS, \
      .describe = reduction_describe, .gpu_types = GPU_ELEMENTS, .host_inputs = INPUT(1) }

const struct op_def scatter_ops[] = {
    SCATTER(Scatter, 9, elements_parse, elements_infer, elements_run),
    SCATTER(ScatterElements, 11, elements_parse, elements_infer, elements_run),
    SCATTER(ScatterND, 11, reduction_parse, tuples_infer, tuples_run),
    { .name = "TensorScatter", .since = 24, .inputs = { 2, 3 }, .same_type = INPUT(1),
      OP_PARAMS(struct scatter, cache_parse), .infer = cache_infer, .run = cache_run,
      .gpu_types = GPU_ELEMENTS, .host_inputs = INPUT(2) },
    { 0 },
};
/* clang-format on */
