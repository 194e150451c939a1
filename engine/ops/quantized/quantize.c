/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. */
#include "engine/ops/quantized/quantize.h"

#include <inttypes.h>
#include <math.h>

#include "engine/base/simd.h"
#include "engine/kernels/array/map.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/kernels/gpu/quantized_jobs.h"
#include "engine/tensor/minifloat.h"

#define TYPES_QUANTIZED \
    (TYPES_BYTE | TYPES_FLOAT8 | TYPE(I16) | TYPE(U16) | TYPE(I4) | TYPE(U4) | TYPE(I2) | \
     TYPE(U2) | TYPE(F4E2M1) | TYPE(F6E2M3) | TYPE(F6E3M2))

struct rounding {
    float low, high;
    bool whole, multiplies;
};

SIMD_CLONES static void quantize_loop(void *restrict out, const void *const *in, int64_t count,
                                      const void *params)
{
    const struct rounding to = *(const struct rounding *)params;
    const float *x = in[0], *scale = in[1], *zero = in[2];
    float *y = out;
    if (to.multiplies)
        for (int64_t i = 0; i < count; i++)
            y[i] = x[i] * scale[i];
    else
        for (int64_t i = 0; i < count; i++)
            y[i] = x[i] / scale[i];
    if (to.whole)
        for (int64_t i = 0; i < count; i++)
            y[i] = rintf(y[i]);
    for (int64_t i = 0; i < count; i++) {
        float shifted = y[i] + zero[i];
        shifted = shifted < to.low ? to.low : shifted;
        y[i] = shifted > to.high ? to.high : shifted;
    }
}

/* `quantize_loop` and the conversion to bytes, in one pass. As in any conversion, NaN gives 0. */
ALWAYS_INLINE void quantize_bytes(uint8_t *restrict y, const void *const *in, int64_t count,
                                  struct rounding to, bool multiplies)
{
    const float *x = in[0], *scale = in[1], *zero = in[2];
    for (int64_t i = 0; i < count; i++) {
        float shifted = rintf(multiplies ? x[i] * scale[i] : x[i] / scale[i]) + zero[i];
        shifted = isnan(shifted) ? 0 : shifted;
        shifted = shifted > to.low ? shifted : to.low;
        y[i] = (uint8_t)(int32_t)(shifted < to.high ? shifted : to.high);
    }
}

SIMD_CLONES static void quantize_bytes_loop(void *restrict out, const void *const *in,
                                            int64_t count, const void *params)
{
    const struct rounding to = *(const struct rounding *)params;
    if (to.multiplies)
        quantize_bytes(out, in, count, to, true);
    else
        quantize_bytes(out, in, count, to, false);
}

SIMD_CLONES static void dequantize_loop(void *restrict out, const void *const *in, int64_t count,
                                        const void *params)
{
    (void)params;
    const float *x = in[0], *scale = in[1], *zero = in[2];
    for (int64_t i = 0; i < count; i++)
        ((float *)out)[i] = (x[i] - zero[i]) * scale[i];
}

/* Quantises with a rounding, and dequantises with none. */
static bool map_scaled(struct op_run *run, const struct rounding *to, struct value *out,
                       const struct value *x, const struct value *scale, const struct value *zero)
{
    struct map_meaning meaning = { .kind = to ? MAP_CPU_ONLY : MAP_DEQUANTIZE };
    if (to && to->whole && !to->multiplies)
        meaning = (struct map_meaning){ .kind = MAP_QUANTIZE, .alpha = to->low, .beta = to->high };
    bool to_bytes = to && dtype_in(out->dtype, TYPES_BYTE);
    const struct map map = {
        .loop = to_bytes ? quantize_bytes_loop
                : to     ? quantize_loop
                         : dequantize_loop,
        .params = to,
        .input_count = 3,
        .inputs = { x, scale, zero ? zero : op_scalar(run, DTYPE_F32, 0) },
        .input_types = { DTYPE_F32, DTYPE_F32, DTYPE_F32 },
        .result_type = to_bytes ? out->dtype : DTYPE_F32,
        .meaning = meaning,
    };
    if (op_failed(run))
        return false;
    if (out->count)
        map_run(run->machine, &map, out);
    return true;
}

static struct rounding rounding_to(enum dtype dtype, bool saturate)
{
    if (!saturate && dtype_in(dtype, TYPES_FLOAT8))
        return (struct rounding){ .low = -INFINITY, .high = INFINITY };
    return (struct rounding){ .low = (float)dtype_table[dtype].lowest,
                              .high = (float)dtype_table[dtype].highest,
                              .whole = dtype_is_integer(dtype) };
}

bool requantize(struct op_run *run, struct value *out, const struct value *x,
                const struct value *factor, const struct value *zero)
{
    if (op_failed(run))
        return false;
    struct rounding rounding = rounding_to(out->dtype, true);
    if (run->machine->offload) /* its kernel only divides */
        return map_scaled(run, &rounding, out, dequantized(run, x, factor, NULL),
                          op_scalar(run, DTYPE_F32, 1), zero);
    rounding.multiplies = true;
    return map_scaled(run, &rounding, out, x, factor, zero);
}

struct value *dequantized(struct op_run *run, const struct value *x, const struct value *scale,
                          const struct value *zero)
{
    struct value *out = x ? op_tensor(run, DTYPE_F32, &x->shape) : NULL;
    return out && map_scaled(run, NULL, out, x, scale, zero) ? out : NULL;
}

struct value *scalar_if_single(struct op_run *run, struct value *tensor)
{
    return tensor && tensor->count == 1 ? op_view(run, tensor, SHAPE_SCALAR) : tensor;
}

bool infer_expect_zero_point(struct op_infer *infer, int zero_point, int input)
{
    const struct fact *in = infer->in[input];
    return infer_expect_type(infer, zero_point,
                             in && in->dtype ? UINT32_C(1) << in->dtype : TYPES_REAL);
}

bool infer_expect_per_tensor(struct op_infer *infer, int scale, int input)
{
    return INFER_EXPECT_PRESENT(infer, scale) && infer_expect_type(infer, scale, TYPES_FLOAT) &&
           infer_expect_single(infer, scale) && infer_expect_single(infer, scale + 1) &&
           infer_expect_zero_point(infer, scale + 1, input);
}

static bool parse_type(struct op_parse *parse, const char *name, uint32_t types, enum dtype *dtype)
{
    *dtype = attr_int(parse, name, 0) ? attr_dtype(parse, name, DTYPE_UNKNOWN) : DTYPE_UNKNOWN;
    return !*dtype || dtype_in(*dtype, types) ||
           op_fail(parse, ERROR_ATTRIBUTE, "the attribute %s cannot be %s", name,
                   dtype_name(*dtype));
}

static void parse_granularity(struct op_parse *parse, struct quantize *op)
{
    op->axis = attr_int(parse, "axis", 1);
    op->block_size = parse->opset >= 21 ? attr_int_in(parse, "block_size", 0, 0, INT64_MAX) : 0;
}

static bool quantize_parse(struct op_parse *parse)
{
    struct quantize *op = parse->params;
    parse_granularity(parse, op);
    op->saturate = parse->opset < 19 || attr_flag(parse, "saturate", true);
    op->precision = DTYPE_F32; /* which runtimes chose while the specification was silent */
    return (parse->opset < 21 || parse_type(parse, "output_dtype", TYPES_QUANTIZED, &op->output)) &&
           (parse->opset < 23 || parse_type(parse, "precision", TYPES_FLOAT, &op->precision));
}

static bool dequantize_parse(struct op_parse *parse)
{
    struct quantize *op = parse->params;
    parse_granularity(parse, op);
    return parse->opset < 23 || parse_type(parse, "output_dtype", TYPES_FLOAT, &op->output);
}

/* A scale or a zero point must have one element, or the shape that the granularity asks for. */
static bool expect_granular(struct op_infer *infer, int input)
{
    const struct quantize *op = infer->params;
    const struct fact *x = infer->in[0], *in = infer->in[input];
    int axis;
    if (!in || x->rank == RANK_UNKNOWN || !dim_differ(fact_count(infer->arena, in), dim_of(1)))
        return true;
    if (!infer_axis(infer, op->axis, x->rank, &axis))
        return false;
    if (!op->block_size)
        return INFER_EXPECT_SHAPE(infer, input, x->dims[axis]);
    struct draft blocks;
    fact_copy(draft_init(&blocks), x);
    blocks.dims[axis] = dim_ceil_divide(infer->arena, x->dims[axis], dim_of(op->block_size));
    return infer_expect_shape(infer, input, x->rank, blocks.dims);
}

static bool linear_infer(struct op_infer *infer, uint32_t scale_types, enum dtype output)
{
    fact_copy(infer->out[0], infer->in[0]);
    infer->out[0]->dtype = output;
    return infer_expect_type(infer, 1, scale_types) && expect_granular(infer, 1) &&
           expect_granular(infer, 2);
}

static bool quantize_infer(struct op_infer *infer)
{
    const struct quantize *op = infer->params;
    enum dtype output = infer->in[2] ? infer->in[2]->dtype : DTYPE_U8;
    return linear_infer(infer, TYPES_FLOAT | TYPE(I32) | TYPE(F8E8M0),
                        op->output ? op->output : output) &&
           infer_expect_type(infer, 2, op->output ? UINT32_C(1) << op->output : TYPES_QUANTIZED);
}

static bool dequantize_infer(struct op_infer *infer)
{
    const struct quantize *op = infer->params;
    bool always_f32 = infer->opset >= 10 && infer->opset < 19;
    enum dtype output = op->output ? op->output : always_f32 ? DTYPE_F32 : infer->in[1]->dtype;
    if (output == DTYPE_F8E8M0)
        return op_fail(infer, ERROR_TYPE, "a scale of %s needs the attribute output_dtype",
                       dtype_name(output));
    return linear_infer(infer, TYPES_FLOAT | TYPE(F8E8M0), output) &&
           infer_expect_zero_point(infer, 2, 0);
}

/* The scale or the zero point, in a shape that broadcasts to input 0. */
static struct value *spread(struct op_run *run, int input)
{
    const struct quantize *op = run->params;
    const struct shape *shape = &run->in[0]->shape;
    struct value *in = run->in[input];
    if (!in || in->count == 1)
        return scalar_if_single(run, in);
    int axis = axis_position(op->axis, shape->rank);
    if (!op->block_size) {
        struct shape column = { .rank = shape->rank - axis, .dims = { in->count } };
        for (int i = 1; i < column.rank; i++)
            column.dims[i] = 1;
        return op_view(run, in, &column);
    }
    int64_t *blocks = op_scratch(run, shape->dims[axis], sizeof *blocks);
    for (int64_t i = 0; blocks && i < shape->dims[axis]; i++)
        blocks[i] = i / op->block_size;
    return APPLY_WITH(run, "Gather", ATTRS(INT_ATTR("axis", axis)), in,
                      op_vector(run, blocks, shape->dims[axis]));
}

static bool quantize_run(struct op_run *run)
{
    const struct quantize *op = run->params;
    struct rounding rounding = rounding_to(run->out[0]->dtype, op->saturate);
    const struct value *x = run->in[0], *scale = spread(run, 1);
    enum dtype precision = op->precision ? op->precision : run->in[1]->dtype;
    precision = precision == DTYPE_I32 ? DTYPE_F64 : precision;
    if (precision != DTYPE_F32 && precision != DTYPE_F8E8M0) {
        x = APPLY(run, "Div", op_convert(run, x, precision), op_convert(run, scale, precision));
        x = rounding.whole ? APPLY(run, "Round", x) : x;
        scale = op_scalar(run, DTYPE_F32, 1);
    }
    return map_scaled(run, &rounding, run->out[0], x, scale, spread(run, 2));
}

static bool dequantize_run(struct op_run *run)
{
    const struct value *scale = spread(run, 1), *zero = spread(run, 2);
    return map_scaled(run, NULL, run->out[0], run->in[0], scale, zero);
}

static bool dynamic_infer(struct op_infer *infer)
{
    fact_copy(infer->out[0], infer->in[0]);
    infer->out[0]->dtype = infer->out[2]->dtype = DTYPE_U8;
    infer->out[1]->dtype = DTYPE_F32;
    infer->out[1]->rank = infer->out[2]->rank = 0;
    return true;
}

/* The range of the elements and 0. As integers, the bits of the highest float are the greatest
 * signed number and those of the lowest the greatest unsigned one: that vectorises, and keeps NaN.
 */
SIMD_CLONES static void find_range(const float *x, int64_t count, float *low, float *high)
{
    uint32_t lowest = float_bits(-0.0F);
    int32_t highest = 0;
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits = float_bits(x[i]);
        lowest = bits > lowest ? bits : lowest;
        highest = (int32_t)bits > highest ? (int32_t)bits : highest;
    }
    *low = float_from_bits(lowest);
    *high = float_from_bits((uint32_t)highest);
}

static bool dynamic_run(struct op_run *run)
{
    const struct dynamic_scale_job job = { run->out[1]->data, run->out[2]->data, run->in[0]->data,
                                           run->in[0]->count };
    if (run->machine->offload) {
        offload_run(run->machine, JOB_dynamic_scale, &job);
    } else {
        float low, high;
        find_range(job.source, job.count, &low, &high);
        scale_for_range(low, high, job.scale, job.zero);
    }
    struct rounding rounding = rounding_to(DTYPE_U8, true);
    return map_scaled(run, &rounding, run->out[0], run->in[0], run->out[1], run->out[2]);
}

/* clang-format off */
#define QUANTIZE .name = "QuantizeLinear", .traits = TRAIT_QUANTIZES, .exact_inputs = INPUT(1), \
      .inputs = { 2, 3 }, .types = TYPES_FLOAT | TYPE(I32), \
    OP_PARAMS(struct quantize, quantize_parse), .infer = quantize_infer, .run = quantize_run, \
    .flags = OP_EITHER_SIDE, .gpu_types = GPU_NUMBERS
#define DEQUANTIZE .name = "DequantizeLinear", .traits = TRAIT_DEQUANTIZES, .exact_inputs = INPUT(1), \
      .inputs = { 2, 3 }, \
    .types = TYPES_QUANTIZED | TYPE(I32), .flags = OP_EITHER_SIDE, .gpu_types = GPU_NUMBERS, \
    OP_PARAMS(struct quantize, dequantize_parse), .infer = dequantize_infer, .run = dequantize_run

const struct op_def quantize_ops[] = {
    { QUANTIZE, .since = 10 },
    { QUANTIZE, .domain = DOMAIN_MICROSOFT, .since = 1 },
    { DEQUANTIZE, .since = 10 },
    { DEQUANTIZE, .domain = DOMAIN_MICROSOFT, .since = 1 },
    { .name = "DynamicQuantizeLinear", .traits = TRAIT_QUANTIZES | TRAIT_MAKES_SCALE,
      .since = 11, .inputs = { 1, 1 }, .outputs = { 3, 3 },
      .types = TYPE(F32), .infer = dynamic_infer, .run = dynamic_run, .gpu_types = GPU_NUMBERS },
    { 0 },
};
/* clang-format on */
