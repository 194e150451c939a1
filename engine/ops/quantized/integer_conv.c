/* ConvInteger and QLinearConv. */
#include "engine/base/simd.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/kernels/quantized/integer_gemm.h"
#include "engine/kernels/window/convolve.h"
#include "engine/ops/inner.h"
#include "engine/ops/nn/window_params.h"
#include "engine/ops/quantized/integer_matmul.h"

enum { X_SCALE = 1, X_ZERO, WEIGHTS, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS }; /* QLinearConv's */

enum {
    COLUMNS = INTEGER_GEMM_COLUMNS,
    UNFOLDED_ROWS = 64,
    EXACT_IN_FLOATS = (1 << 24) / (255 * 255), /* products whose sum float32 never rounds */
};

struct job {
    struct convolution shape;
    const int32_t *centered;  /* the image less its zero point, so that padding is 0 */
    struct integer_gemm gemm; /* of the first image and group; `b` has room for each thread */
    int16_t zeros[COLUMNS];
    int64_t tiles; /* in one image and group */
};

SIMD_CLONES static void convolve_tiles(void *context, int64_t begin, int64_t end, int thread)
{
    const struct job *job = context;
    const struct convolution *shape = &job->shape;
    int32_t block[UNFOLDED_ROWS * COLUMNS] = { 0 };
    for (int64_t tile = begin; tile < end; tile++) {
        struct integer_gemm gemm = job->gemm;
        int64_t plane = tile / job->tiles, column = tile % job->tiles * COLUMNS;
        const int32_t *image =
            job->centered + plane * shape->inputs * window_image_size(&shape->window);
        uint8_t *bytes = (uint8_t *)gemm.b + thread * gemm.depth * COLUMNS;
        gemm.a += plane % shape->groups * gemm.rows * integer_gemm_pitch(gemm.depth);
        gemm.b = bytes;
        gemm.c += plane * gemm.rows * gemm.c_stride + column;
        gemm.columns = min_i64(COLUMNS, gemm.c_stride - column);
        for (int64_t row = 0; row < gemm.depth; row += UNFOLDED_ROWS) {
            int64_t rows = min_i64(UNFOLDED_ROWS, gemm.depth - row);
            int32_t zero = job->zeros[0];
            window_unfold(&shape->window, image, sizeof *image,
                          &(struct unfolded){ row, rows, column, gemm.columns, block, COLUMNS });
            for (int64_t i = 0; i < rows * COLUMNS; i++)
                bytes[row * COLUMNS + i] = (uint8_t)(block[i] + zero);
        }
        integer_gemm(&gemm);
    }
}

static void convolve_bytes(struct op_run *run, struct convolution shape, struct value *sums,
                           struct factor x, struct factor w)
{
    int64_t filters = w.bytes->shape.dims[0], depth = w.bytes->count / filters;
    int64_t positions = window_positions(&shape.window);
    const struct value *image = op_convert(run, x.bytes, DTYPE_I32);
    image = x.zero ? APPLY(run, "Sub", image, op_convert(run, x.zero, DTYPE_I32)) : image;
    const int16_t *zeros = zero_points(run, w.zero, SHAPE(filters));
    uint8_t *weights = op_scratch(run, filters, (size_t)integer_gemm_pitch(depth));
    const void *room = op_scratch(run, depth, (size_t)run->machine->threads * COLUMNS);
    if (op_failed(run))
        return;
    struct job job = { .shape = shape,
                       .centered = image->data,
                       .tiles = ceil_divide(positions, COLUMNS) };
    for (int i = 0; x.zero && i < COLUMNS; i++)
        job.zeros[i] = (int16_t)tensor_i64(x.zero, 0);
    job.gemm = (struct integer_gemm){ .rows = shape.outputs,
                                      .depth = depth,
                                      .a = weights,
                                      .b = room,
                                      .b_signed = x.bytes->dtype == DTYPE_I8,
                                      .b_zeros = job.zeros,
                                      .c = sums->data,
                                      .b_stride = COLUMNS,
                                      .c_stride = positions };
    integer_gemm_pack_rows(run->machine, weights, w.bytes, zeros, filters, depth);
    parallel_for(run->machine, shape.images * shape.groups * job.tiles, 1, convolve_tiles, &job);
}

static void convolve_on_gpu(struct op_run *run, const struct convolution *shape, struct value *sums,
                            struct factor x, struct factor w)
{
    const struct integer_convolution_job job = {
        .target = sums->data,
        .image = factor_on_gpu(run, x, SHAPE_SCALAR),
        .weights = factor_on_gpu(run, w, SHAPE(w.bytes->shape.dims[0])),
        .window = &shape->window,
        .images = shape->images,
        .groups = shape->groups,
        .inputs = shape->inputs,
        .outputs = shape->outputs,
    };
    offload_run(run->machine, JOB_integer_convolution, &job);
}

/* One number, or one for each filter, to broadcast along the first of `rank` axes. */
static struct value *per_filter(struct op_run *run, struct value *numbers, int rank)
{
    struct shape shape = { .rank = rank };
    for (int i = 0; numbers && i < rank; i++)
        shape.dims[i] = i ? 1 : numbers->count;
    return op_view(run, numbers, &shape);
}

/* The sums as int32, in `shape`. */
static struct value *sums_of(struct op_run *run, const struct shape *shape, struct factor x,
                             struct factor w)
{
    const struct conv_params *params = ((const struct inner *)run->params)->op.params;
    x.zero = scalar_if_single(run, x.zero);
    if (op_failed(run))
        return NULL;
    /* Small filters, depthwise ones above all, would starve the integer kernel. */
    if (shape_product(&w.bytes->shape, 1, shape->rank) <= EXACT_IN_FLOATS) {
        const struct value *one = op_scalar(run, DTYPE_F32, 1);
        struct value *inputs[] = {
            dequantized(run, x.bytes, one, x.zero),
            dequantized(run, w.bytes, one, per_filter(run, w.zero, shape->rank)), NULL
        };
        return op_convert(run, inner_run(run, inputs), DTYPE_I32);
    }
    struct value *sums = op_tensor(run, DTYPE_I32, shape);
    const struct convolution convolution = {
        .window = window_between(&params->window, &x.bytes->shape, shape, &w.bytes->shape),
        .images = shape->dims[0],
        .groups = params->groups,
        .inputs = w.bytes->shape.dims[1],
        .outputs = shape->dims[1] / params->groups,
    };
    if (sums && sums->count && run->machine->offload)
        convolve_on_gpu(run, &convolution, sums, x, w);
    else if (sums && sums->count)
        convolve_bytes(run, convolution, sums, x, w);
    return sums;
}

static bool expect_per_filter(struct op_infer *infer, int input, int weights)
{
    const struct fact *in = infer->in[input], *w = infer->in[weights];
    return !in || w->rank < 1 || !dim_differ(fact_count(infer->arena, in), dim_of(1)) ||
           INFER_EXPECT_SHAPE(infer, input, w->dims[0]);
}

static bool integer_parse(struct op_parse *parse)
{
    return INNER_BIND(parse, "Conv", 11, 0, 1);
}

static bool integer_infer(struct op_infer *infer)
{
    infer->out[0]->dtype = DTYPE_I32;
    return inner_infer(infer) && infer_expect_type(infer, 1, TYPES_BYTE) &&
           infer_expect_zero_point(infer, 2, 0) && infer_expect_single(infer, 2) &&
           infer_expect_zero_point(infer, 3, 1) && expect_per_filter(infer, 3, 1);
}

static bool integer_run(struct op_run *run)
{
    const struct value *out = op_output_new(run, 0, NULL);
    return out &&
           op_output_set(run, 0,
                         sums_of(run, &out->shape, (struct factor){ run->in[0], NULL, run->in[2] },
                                 (struct factor){ run->in[1], NULL, run->in[3] }));
}

static bool linear_parse(struct op_parse *parse)
{
    struct inner *inner = parse->params;
    inner->channels_last = parse->node->domain[0] && attr_flag(parse, "channels_last", false);
    return INNER_BIND(parse, "Conv", 11, 0, WEIGHTS, BIAS);
}

static bool linear_infer(struct op_infer *infer)
{
    infer->out[0]->dtype = infer->in[Y_ZERO]->dtype;
    return inner_infer(infer) && infer_expect_per_tensor(infer, X_SCALE, 0) &&
           infer_expect_type(infer, WEIGHTS, TYPES_BYTE) &&
           infer_expect_type(infer, W_SCALE, TYPE(F32)) &&
           infer_expect_zero_point(infer, W_ZERO, WEIGHTS) &&
           expect_per_filter(infer, W_SCALE, WEIGHTS) &&
           expect_per_filter(infer, W_ZERO, WEIGHTS) &&
           infer_expect_type(infer, Y_ZERO, TYPES_BYTE) &&
           infer_expect_per_tensor(infer, Y_SCALE, Y_ZERO) &&
           infer_expect_type(infer, BIAS, TYPE(I32));
}

static bool linear_run(struct op_run *run)
{
    struct value *const *in = run->in;
    struct value *out = op_output_new(run, 0, NULL);
    if (!out || !out->count)
        return out != NULL;
    struct shape shape = out->shape;
    bool channels_last = ((const struct inner *)run->params)->channels_last;
    for (int i = 1; channels_last && i < shape.rank; i++)
        shape.dims[i] = out->shape.dims[i == 1 ? shape.rank - 1 : i - 1];
    struct value *sums = sums_of(
        run, &shape, (struct factor){ inner_move_channels(run, in[0], false), NULL, in[X_ZERO] },
        (struct factor){ in[WEIGHTS], NULL, in[W_ZERO] });
    sums = in[BIAS] ? APPLY(run, "Add", sums, per_filter(run, in[BIAS], shape.rank - 1)) : sums;
    const struct value *scale =
        APPLY(run, "Mul", op_scalar(run, DTYPE_F32, op_real(run, X_SCALE, 1)),
              per_filter(run, in[W_SCALE], channels_last ? 1 : shape.rank - 1));
    scale = APPLY(run, "Div", scale, op_scalar(run, DTYPE_F32, op_real(run, Y_SCALE, 1)));
    return requantize(run, out, inner_move_channels(run, sums, true), scale,
                      scalar_if_single(run, in[Y_ZERO]));
}

/* clang-format off */
#define CONVOLUTION .types = TYPES_BYTE, .flags = OP_MAKES_OUTPUTS, .cost = inner_cost, \
    .describe = inner_describe, .gpu_types = GPU_NUMBERS
#define QLINEAR .name = "QLinearConv", .traits = TRAIT_QUANTIZED | TRAIT_ABSORBS_NORM, .exact_inputs = INPUTS_ALL, \
       CONVOLUTION, .inputs = { 8, 9 }, .host_inputs = INPUT(X_SCALE) | INPUT(Y_SCALE), \
    OP_PARAMS(struct inner, linear_parse), .infer = linear_infer, .run = linear_run

const struct op_def integer_conv_ops[] = {
    { .name = "ConvInteger", .traits = TRAIT_ABSORBS_NORM,
      .since = 10, CONVOLUTION, .inputs = { 2, 4 },
      OP_PARAMS(struct inner, integer_parse), .infer = integer_infer, .run = integer_run },
    { QLINEAR, .since = 10 },
    { QLINEAR, .domain = DOMAIN_MICROSOFT, .since = 1 },
    { 0 },
};
/* clang-format on */
