/* MaxPool, AveragePool and LpPool, their global forms, and MaxUnpool. */
#include "engine/kernels/window/pooling.h"

#include <math.h>
#include <string.h>

#include "engine/ops/nn/window.h"
#include "engine/ops/run.h"

static const enum pooling_kind maximum = POOLING_MAX, mean = POOLING_MEAN, norm = POOLING_NORM;

static enum pooling_kind kind_of(const void *data)
{
    return *(const enum pooling_kind *)data;
}

static bool parse_power(struct op_parse *parse)
{
    struct pool_params *params = parse->params;
    params->power = parse->opset < 2 ? attr_float(parse, "p", 2) : (double)attr_int(parse, "p", 2);
    return params->power > 0 ||
           op_fail(parse, ERROR_ATTRIBUTE, "the attribute p is %g, and must be above 0",
                   params->power);
}

static bool parse_kernel(struct op_parse *parse)
{
    struct window_params *window = &((struct pool_params *)parse->params)->window;
    return attr_require(parse, "kernel_shape") && window_parse(parse, window) &&
           (window->kernel[0] ||
            op_fail(parse, ERROR_ATTRIBUTE, "the attribute kernel_shape is empty"));
}

static bool pool_parse(struct op_parse *parse)
{
    struct pool_params *params = parse->params;
    enum pooling_kind kind = kind_of(parse->data);
    if (!parse_kernel(parse))
        return false;
    if (parse->opset >= (kind == POOLING_NORM ? 18 : 10))
        params->window.ceil_mode = attr_flag(parse, "ceil_mode", false);
    if (kind == POOLING_MEAN && parse->opset >= 7)
        params->count_padding = attr_flag(parse, "count_include_pad", false);
    if (kind == POOLING_MAX && parse->opset >= 8)
        params->column_major = attr_int_in(parse, "storage_order", 0, 0, 1);
    return kind != POOLING_NORM || parse_power(parse);
}

static bool pool_infer(struct op_infer *infer)
{
    const struct window_params *window = &((const struct pool_params *)infer->params)->window;
    struct dim dims[MAX_RANK];
    int rank = RANK_UNKNOWN;
    if (!window_input(infer, window, 0, &rank, dims))
        return false;
    for (int i = 0; i < window->rank; i++)
        if (!window_count_leniently(infer, window, i, dims[2 + i], &dims[2 + i]))
            return false;
    fact_set_dims(infer->out[0], rank, dims);
    fact_set_dims(infer->out[1], rank, dims);
    infer->out[1]->dtype = DTYPE_I64;
    return true;
}

static void pool_describe(const struct op_infer *infer, struct text *text)
{
    window_describe(&((const struct pool_params *)infer->params)->window, NULL, text);
}

static bool pool_run(struct op_run *run)
{
    const struct pool_params *params = run->params;
    const struct value *x = run->in[0];
    enum dtype dtype =
        dtype_is_float(x->dtype) ? op_kernel_type(run) : DTYPE_F32; /* which is exact */
    struct pooling pooling = {
        .kind = kind_of(run->data),
        .dtype = dtype,
        .window = window_between(&params->window, &x->shape, &run->out[0]->shape, NULL),
        .planes = x->shape.dims[0] * x->shape.dims[1],
        .x = op_input_as(run, 0, dtype),
        .y = op_output_as(run, 0, dtype),
        .lowest = dtype_is_float(x->dtype) ? -INFINITY : dtype_table[x->dtype].lowest,
        .indices = op_output_as(run, 1, DTYPE_I64),
        .column_major = params->column_major,
        .count_padding = params->count_padding,
        .power = params->power,
    };
    /* Before opset 19, ONNX Runtime counts the overhang of too large a window as padding. */
    for (int i = 0; run->opset < 19 && !params->window.ceil_mode && i < pooling.window.rank; i++) {
        struct window_axis *axis = &pooling.window.axes[i];
        int64_t span = (axis->kernel - 1) * axis->dilation + 1;
        axis->after = max_i64(axis->after, span - axis->image - axis->before);
    }
    return !op_failed(run) && pooling_run(run->machine, &pooling, run->error);
}

static bool global_infer(struct op_infer *infer)
{
    if (!infer_expect_rank(infer, 0, 2, MAX_RANK))
        return false;
    fact_copy(infer->out[0], infer->in[0]);
    for (int i = 2; i < infer->out[0]->rank; i++)
        infer->out[0]->dims[i] = dim_of(1);
    return true;
}

static struct value *as_planes(struct op_run *run)
{
    const struct shape *x = &run->in[0]->shape;
    return op_view(run, run->in[0], SHAPE(x->dims[0], x->dims[1], shape_product(x, 2, x->rank)));
}

static bool global_reduce_run(struct op_run *run)
{
    const char *reduction = kind_of(run->data) == POOLING_MAX ? "ReduceMax" : "ReduceMean";
    return op_output_set(run, 0, APPLY(run, reduction, as_planes(run), OP_VECTOR(run, 2)));
}

static bool global_norm_run(struct op_run *run)
{
    const struct value *x = run->in[0];
    int64_t size = shape_product(&x->shape, 2, x->shape.rank);
    struct pooling pooling = {
        .kind = POOLING_NORM,
        .dtype = dtype_compute(x->dtype),
        .window = { 1,
                    { { .image = size,
                        .positions = 1,
                        .kernel = size,
                        .stride = 1,
                        .dilation = 1 } } },
        .planes = run->out[0]->count,
        .x = op_input_as(run, 0, dtype_compute(x->dtype)),
        .y = op_output_as(run, 0, dtype_compute(x->dtype)),
        .power = ((const struct pool_params *)run->params)->power,
    };
    return !op_failed(run) && pooling_run(run->machine, &pooling, run->error);
}

static bool unpool_infer(struct op_infer *infer)
{
    const struct window_params *window = &((const struct pool_params *)infer->params)->window;
    struct dim dims[MAX_RANK];
    int rank = RANK_UNKNOWN;
    if (!window_input(infer, window, 0, &rank, dims) || !infer_expect_type(infer, 1, TYPE(I64)) ||
        !infer_expect_shape(infer, 1, rank, dims) || !infer_expect_type(infer, 2, TYPE(I64)) ||
        !INFER_EXPECT_SHAPE(infer, 2, dim_of(rank)))
        return false;
    for (int i = 2; i < rank; i++)
        dims[i] = window_cover(infer->arena, window, i - 2, dims[i], dim_of(window->kernel[i - 2]));
    struct dim_list shape = infer_list(infer, 2, NULL);
    for (int i = 0; shape.given && i < rank; i++) {
        struct dim wanted = shape.count == rank ? shape.items[i] : dim_unknown();
        if (i < 2 && dim_differ(wanted, dims[i]))
            return op_fail(infer, ERROR_SHAPE, "output_shape has %s on axis %d, and the input %s",
                           label_dim(wanted).text, i, label_dim(dims[i]).text);
        dims[i] = i < 2 ? dims[i] : wanted;
    }
    fact_set_dims(infer->out[0], rank, dims);
    return true;
}

/* Whether each index, counted in `shape`, lies in the window that its element was pooled from. */
static bool could_be_pooled_from(const struct op_run *run, const struct shape *shape)
{
    const struct window_params *window = &((const struct pool_params *)run->params)->window;
    const struct value *indices = run->in[1];
    int64_t count = shape_product(shape, 0, shape->rank), own[MAX_RANK] = { 0 }, source[MAX_RANK];
    for (int64_t i = 0; i < indices->count; i++, shape_next(&indices->shape, own)) {
        int64_t at = ((const int64_t *)indices->data)[i];
        if (at < 0 || at >= count)
            return false;
        shape_unravel(shape, at, source);
        for (int axis = 0; axis < window->rank; axis++) {
            int64_t tap =
                source[2 + axis] + window->before[axis] - own[2 + axis] * window->strides[axis];
            if (tap < 0 || tap >= window->kernel[axis])
                return false;
        }
    }
    return true;
}

/* Indices count in the shape that was pooled. To onnxruntime that is output_shape; to
 * onnx.reference it is the shape that the attributes give, which output_shape only pads. We take
 * the second where the indices can have come from it and not from the first. */
static struct shape pooled_shape(const struct op_run *run)
{
    const struct window_params *window = &((const struct pool_params *)run->params)->window;
    const struct shape *given = &run->out[0]->shape;
    struct shape least = *given;
    for (int i = 2; i < least.rank; i++) {
        struct dim size = window_cover(run->arena, window, i - 2, dim_of(run->in[0]->shape.dims[i]),
                                       dim_of(window->kernel[i - 2]));
        if (!dim_known(size) || size.size < 0 || size.size > given->dims[i])
            return *given;
        least.dims[i] = size.size;
    }
    bool padded = !shape_equal(&least, given) && !could_be_pooled_from(run, given) &&
                  could_be_pooled_from(run, &least);
    return padded ? least : *given;
}

static bool unpool_run(struct op_run *run)
{
    const struct value *x = run->in[0], *y = run->out[0];
    struct shape counted = pooled_shape(run);
    int64_t count = shape_product(&counted, 0, counted.rank), index[MAX_RANK], strides[MAX_RANK];
    shape_strides(&y->shape, strides);
    memset(y->data, 0, value_bytes(y));
    for (int64_t i = 0; i < x->count; i++) {
        int64_t at = ((const int64_t *)run->in[1]->data)[i], offset = 0;
        if (at < 0 || at >= count)
            return op_fail_element(run, ERROR_INDEX, 1, i, "and the unpooled shape %s has %s",
                                   label_shape(&counted).text, label_plural(count, "element").text);
        shape_unravel(&counted, at, index);
        for (int axis = 0; axis < counted.rank; axis++)
            offset += index[axis] * strides[axis];
        memcpy(tensor_at(y, offset), tensor_at(x, i), dtype_size(x->dtype));
    }
    return true;
}

#define POOL(kind) \
    .since = 1, .inputs = { 1, 1 }, .data = &(kind), OP_PARAMS(struct pool_params, pool_parse), \
    .infer = pool_infer, .run = pool_run, .describe = pool_describe, .flags = OP_LENIENT, \
    .gpu_types = GPU_FLOATS | TYPE(I8) | TYPE(U8) | TYPE(I64)
#define GLOBAL_POOL \
    .since = 1, .inputs = { 1, 1 }, .types = TYPES_FLOAT, .infer = global_infer, \
    .gpu_types = GPU_FLOATS

const struct op_def pooling_ops[] = {
    { .name = "MaxPool",
      .traits = TRAIT_PICKS_EXTREMES,
      POOL(maximum),
      .outputs = { 1, 2 },
      .types = TYPES_FLOAT | TYPE(I8) | TYPE(U8) },
    { .name = "AveragePool", POOL(mean), .types = TYPES_FLOAT },
    { .name = "LpPool", POOL(norm), .types = TYPES_FLOAT },
    { .name = "GlobalMaxPool",
      GLOBAL_POOL,
      .data = &maximum,
      .flags = OP_MAKES_OUTPUTS,
      .run = global_reduce_run },
    { .name = "GlobalAveragePool",
      GLOBAL_POOL,
      .data = &mean,
      .flags = OP_MAKES_OUTPUTS,
      .run = global_reduce_run },
    { .name = "GlobalLpPool",
      GLOBAL_POOL,
      OP_PARAMS(struct pool_params, parse_power),
      .run = global_norm_run },
    { .name = "MaxUnpool",
      .since = 9,
      .inputs = { 2, 3 },
      .types = TYPES_FLOAT,
      OP_PARAMS(struct pool_params, parse_kernel),
      .infer = unpool_infer,
      .run = unpool_run,
      .describe = pool_describe },
    { 0 },
};
