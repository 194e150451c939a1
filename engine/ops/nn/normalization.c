/* Operators that normalise by a mean and a variance. */

#include <inttypes.h>
#include <math.h>

#include "engine/kernels/array/normalize.h"
#include "engine/kernels/array/strided.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/math/reduction.h"

/* LayerNormalization, RMSNormalization and SimplifiedLayerNormalization. */
struct layer_norm {
    bool centered; /* the mean is subtracted, and is output 1 */
    int64_t axis;  /* the first of a row */
    float epsilon;
    enum dtype stash_type;
};

/* InstanceNormalization and GroupNormalization. */
struct group_norm {
    int64_t groups;      /* 0 for one per channel */
    bool scale_by_group; /* rather than by channel */
    float epsilon;
    enum dtype stash_type;
};

struct batch_norm {
    float epsilon, momentum;
    bool training;
    bool spatial; /* statistics are per channel, and otherwise per element of a sample */
};

static enum dtype parse_stash_type(struct op_parse *parse)
{
    enum dtype dtype = attr_dtype(parse, "stash_type", DTYPE_F32);
    if (!op_failed(parse) && !dtype_in(dtype, TYPES_FLOAT))
        error_set(parse->error, ERROR_ATTRIBUTE,
                  "the attribute stash_type is %s, and must be a float", dtype_name(dtype));
    return dtype;
}

/* The statistics are never less precise than float32, the input or the stash type. */
static enum dtype working_type(const struct op_run *run, enum dtype stash_type)
{
    return stash_type == DTYPE_F64 ? DTYPE_F64 : op_kernel_type(run);
}

static bool layer_parse(struct op_parse *parse)
{
    struct layer_norm *op = parse->params;
    op->centered = parse->data != NULL;
    op->axis = attr_int(parse, "axis", -1);
    op->epsilon = attr_float(parse, "epsilon", 1e-5F);
    op->stash_type = parse_stash_type(parse);
    return true;
}

static bool layer_infer(struct op_infer *infer)
{
    const struct layer_norm *op = infer->params;
    const struct fact *x = infer->in[0];
    int axis = 0;
    if (x->rank != RANK_UNKNOWN && !infer_axis(infer, op->axis, x->rank, &axis))
        return false;
    for (int i = 1; i <= 2; i++)
        if (!infer_expect_type(infer, i, TYPES_FLOAT) || !infer_expect_fits(infer, i, x))
            return false;
    for (int i = 0; i < infer->out_count; i++) {
        enum dtype dtype = infer->out[i]->dtype;
        fact_copy(infer->out[i], x);
        infer->out[i]->dtype = i                                    ? op->stash_type
                               : infer->in[1]->dtype                ? infer->in[1]->dtype
                               : op->centered && infer->opset >= 17 ? dtype
                                                                    : DTYPE_UNKNOWN;
        for (int j = axis; i && j < x->rank; j++)
            infer->out[i]->dims[j] = dim_of(1);
    }
    return true;
}

/* The first axis of the result along which an input that is broadcast to it varies. */
static int first_varying_axis(const struct value *input, int rank)
{
    for (int i = 0; input && i < input->shape.rank; i++)
        if (input->shape.dims[i] != 1)
            return rank - input->shape.rank + i;
    return rank;
}

static const void *input_spread(struct op_run *run, int input, enum dtype dtype,
                                const struct shape *shape)
{
    const struct value *given = op_convert(run, run->in[input], dtype);
    if (!given || given->count == shape_product(shape, 0, shape->rank))
        return given ? given->data : NULL;
    struct value *spread = op_tensor(run, dtype, shape);
    if (!spread)
        return NULL;
    struct layout layout = layout_broadcast(&given->shape, shape);
    strided_gather(run->machine, spread->data, given->data, &layout, dtype_size(dtype));
    return spread->data;
}

static bool layer_run(struct op_run *run)
{
    const struct layer_norm *op = run->params;
    struct shape shape = run->in[0]->shape;
    int axis = axis_position(op->axis, shape.rank);
    struct axis_split split = split_at(&shape, axis, shape.rank);
    for (int i = 0; i < axis && i < first_varying_axis(run->in[1], shape.rank) &&
                    i < first_varying_axis(run->in[2], shape.rank);
         i++)
        shape.dims[i] = 1;

    enum dtype dtype = working_type(run, op->stash_type);
    struct normalization job = {
        .dtype = dtype,
        .rows = split.outer,
        .size = split.size,
        .span = 1,
        .period = shape_product(&shape, 0, shape.rank),
        .centered = op->centered,
        .epsilon = op->epsilon,
        .source = op_input_as(run, 0, dtype),
        .scale = input_spread(run, 1, dtype, &shape),
        .bias = input_spread(run, 2, dtype, &shape),
        .target = op_output_as(run, 0, dtype),
        .means = op->centered ? op_output_as(run, 1, dtype_compute(dtype)) : NULL,
        .inverse_roots = op_output_as(run, op->centered ? 2 : 1, dtype_compute(dtype)),
    };
    if (!op_failed(run))
        normalize_rows(run->machine, &job);
    return !op_failed(run);
}

static bool instance_parse(struct op_parse *parse)
{
    struct group_norm *op = parse->params;
    op->epsilon = attr_float(parse, "epsilon", 1e-5F);
    op->stash_type = DTYPE_F32;
    return true;
}

/* Opset 18 has a scale and a bias for each group, and opset 21 for each channel. */
static bool group_parse(struct op_parse *parse)
{
    struct group_norm *op = parse->params;
    op->epsilon = attr_float(parse, "epsilon", 1e-5F);
    op->scale_by_group = parse->opset < 21;
    op->stash_type = parse->opset < 21 ? DTYPE_F32 : parse_stash_type(parse);
    op->groups = attr_int_in(parse, "num_groups", 1, 1, INT64_MAX);
    return attr_require(parse, "num_groups");
}

static bool group_infer(struct op_infer *infer)
{
    const struct group_norm *op = infer->params;
    const struct fact *x = infer->in[0];
    if (!infer_expect_rank(infer, 0, 2, MAX_RANK))
        return false;
    struct dim channels = x->rank == RANK_UNKNOWN ? dim_unknown() : x->dims[1];
    if (op->groups && dim_known(channels) && channels.size % op->groups)
        return infer_fail_on_axis(infer, 1,
                                  "%" PRId64 " channels do not divide into %" PRId64 " groups",
                                  channels.size, op->groups);
    struct dim scales = op->scale_by_group ? dim_of(op->groups) : channels;
    return INFER_EXPECT_SHAPE(infer, 1, scales) && INFER_EXPECT_SHAPE(infer, 2, scales) &&
           infer_like_input(infer);
}

static bool group_run(struct op_run *run)
{
    const struct group_norm *op = run->params;
    const struct value *x = run->in[0];
    enum dtype dtype = working_type(run, op->stash_type);
    int64_t rows = x->shape.dims[0] * (op->groups ? op->groups : x->shape.dims[1]);
    struct normalization job = {
        .dtype = dtype,
        .rows = rows,
        .size = x->count / rows,
        .span = x->count / x->shape.dims[0] / run->in[1]->count,
        .period = run->in[1]->count,
        .centered = true,
        .epsilon = op->epsilon,
        .source = op_input_as(run, 0, dtype),
        .scale = op_input_as(run, 1, dtype),
        .bias = op_input_as(run, 2, dtype),
        .target = op_output_as(run, 0, dtype),
    };
    if (!op_failed(run))
        normalize_rows(run->machine, &job);
    return !op_failed(run);
}

/* Until opset 14, asking for the statistics is what selects training. */
static bool batch_parse(struct op_parse *parse)
{
    struct batch_norm *op = parse->params;
    const struct node *node = parse->node;
    bool wants_statistics = false;
    for (int i = 1; i < node->output_count; i++)
        wants_statistics |= !node->outputs || node->outputs[i];
    op->epsilon = attr_float(parse, "epsilon", 1e-5F);
    op->momentum = attr_float(parse, "momentum", 0.9F);
    op->spatial = parse->opset >= 9 || attr_flag(parse, "spatial", true);
    op->training = parse->opset >= 14 ? attr_flag(parse, "training_mode", false) : wants_statistics;
    return op->training || !wants_statistics ||
           op_fail(parse, ERROR_ATTRIBUTE,
                   "it has %d outputs, and takes 1 unless training_mode is set",
                   node->output_count);
}

static bool batch_infer(struct op_infer *infer)
{
    const struct batch_norm *op = infer->params;
    const struct fact *x = infer->in[0];
    if (!infer_expect_rank(infer, 0, 1, MAX_RANK))
        return false;
    struct dim channels = x->rank > 1 ? x->dims[1] : x->rank == 1 ? dim_of(1) : dim_unknown();
    for (int i = 1; i <= 4; i++) {
        if (!infer_expect_type(infer, i, TYPES_FLOAT))
            return false;
        if (op->spatial || x->rank == 1
                ? !INFER_EXPECT_SHAPE(infer, i, channels)
                : x->rank > 1 && !infer_expect_shape(infer, i, x->rank - 1, x->dims + 1))
            return false;
    }
    fact_copy(infer->out[0], x);
    for (int i = 1; i < infer->out_count; i++)
        fact_copy(infer->out[i], infer->in[i % 2 ? 3 : 4]);
    return true;
}

/* The mean and the variance over the marked axes, in float64. */
static void moments(struct op_run *run, const struct value *tensor, const bool *reduced,
                    struct value **mean, struct value **variance)
{
    const struct value *x = op_convert(run, tensor, DTYPE_F64);
    const struct value *sums = op_reduce(run, REDUCTION_SUM, x, reduced);
    int64_t terms = sums && sums->count ? tensor->count / sums->count : 0;
    const struct value *count = op_scalar(run, DTYPE_F64, (double)terms);
    *mean = APPLY(run, "Div", sums, count);
    const struct value *deviations = APPLY(run, "Sub", x, *mean);
    *variance =
        APPLY(run, "Div", op_reduce(run, REDUCTION_SUM_SQUARES, deviations, reduced), count);
}

/* Takes the batch's own statistics, and gives the running ones and, in old opsets, these too. */
static void batch_train(struct op_run *run, struct axis_split split, struct value **statistics)
{
    const struct batch_norm *op = run->params;
    moments(run, op_view(run, run->in[0], SHAPE(split.outer, split.size, split.inner)),
            (bool[MAX_RANK]){ true, false, true }, &statistics[0], &statistics[1]);
    for (int i = 0; i < 2; i++) {
        const double *before = op_input_as(run, 3 + i, DTYPE_F64);
        double *running = op_output_as(run, 1 + i, DTYPE_F64);
        double *saved = op_output_as(run, 3 + i, DTYPE_F64);
        for (int64_t c = 0; !op_failed(run) && c < split.size; c++) {
            double now = tensor_f64(statistics[i], c);
            if (running)
                running[c] = before[c] * op->momentum + now * (1 - (double)op->momentum);
            if (saved)
                saved[c] = now;
        }
    }
}

static bool batch_run(struct op_run *run)
{
    const struct batch_norm *op = run->params;
    const struct shape *shape = &run->in[0]->shape;
    struct axis_split split = split_at(shape, 1, op->spatial && shape->rank > 1 ? 2 : shape->rank);
    struct value *statistics[] = { run->in[3], run->in[4] };
    if (op->training && run->machine->offload)
        return offload_decline(run->machine);
    if (op->training)
        batch_train(run, split, statistics);

    enum dtype dtype = op_kernel_type(run);
    const struct value *variances = op_convert(run, statistics[1], dtype);
    const struct value *means = op_convert(run, statistics[0], dtype);
    if (op_failed(run))
        return false;

    bool planes = split.inner > 1;
    struct normalization job = {
        .dtype = dtype,
        .rows = planes ? split.outer * split.size : split.outer,
        .size = planes ? split.inner : split.size * split.inner,
        .span = split.inner,
        .period = split.size,
        .source = op_input_as(run, 0, dtype),
        .means = means->data,
        .variances = variances->data,
        .epsilon = op->epsilon,
        .scale = op_input_as(run, 1, dtype),
        .bias = op_input_as(run, 2, dtype),
        .target = op_output_as(run, 0, dtype),
    };
    return !op_failed(run) && normalize_given(run->machine, &job, run->error);
}

struct mean_variance {
    struct reduce reduce; /* first, since the rule reads only this */
    double epsilon;
};

static bool mean_variance_parse(struct op_parse *parse)
{
    static const int64_t all_but_channels[] = { 0, 2, 3 };
    struct mean_variance *params = parse->params;
    struct reduce *op = &params->reduce;
    params->epsilon = parse->opset >= 29 ? attr_float(parse, "epsilon", 1e-9F) : 1e-9;
    op->axes = attr_ints(parse, "axes");
    if (!op->axes.given) {
        op->axes = (struct ints){ all_but_channels, COUNT_OF(all_but_channels), true };
        attr_note_default(parse, "axes", "[0,2,3]");
    }
    return true;
}

static bool mean_variance_infer(struct op_infer *infer)
{
    const struct reduce *op = infer->params;
    int axis, rank = infer->in[0]->rank;
    for (int64_t i = 0; rank != RANK_UNKNOWN && i < op->axes.count; i++)
        if (!infer_axis(infer, op->axes.items[i], rank, &axis))
            return false;
    return infer_like_input(infer);
}

/* Epsilon is added to the deviation, not to the variance. */
static bool mean_variance_run(struct op_run *run)
{
    const struct mean_variance *op = run->params;
    bool reduced[MAX_RANK];
    reduce_mark_axes(&op->reduce, op->reduce.axes, run->in[0]->shape.rank, reduced);
    struct value *x = op_convert(run, run->in[0], DTYPE_F64), *mean, *variance;
    moments(run, x, reduced, &mean, &variance);
    const struct value *deviation =
        APPLY(run, "Add", APPLY(run, "Sqrt", variance), op_scalar(run, DTYPE_F64, op->epsilon));
    return op_output_set(run, 0, APPLY(run, "Div", APPLY(run, "Sub", x, mean), deviation));
}

static bool lp_parse(struct op_parse *parse)
{
    struct arg_reduce *op = parse->params;
    op->axis = attr_int(parse, "axis", -1);
    op->reduction =
        attr_int_in(parse, "p", 2, 1, 2) == 1 ? REDUCTION_SUM_ABS : REDUCTION_SUM_SQUARES;
    return true;
}

static bool lp_infer(struct op_infer *infer)
{
    const struct arg_reduce *op = infer->params;
    int axis, rank = infer->in[0]->rank;
    return (rank == RANK_UNKNOWN || infer_axis(infer, op->axis, rank, &axis)) &&
           infer_like_input(infer);
}

/* Where the norm is 0, so is the result. */
static bool lp_run(struct op_run *run)
{
    const struct arg_reduce *op = run->params;
    bool reduced[MAX_RANK] = { false };
    reduced[axis_position(op->axis, run->in[0]->shape.rank)] = true;
    const struct value *x = op_convert(run, run->in[0], DTYPE_F64);
    struct value *norms = op_reduce(run, op->reduction, x, reduced);
    norms = op->reduction == REDUCTION_SUM_ABS ? norms : APPLY(run, "Sqrt", norms);
    norms = APPLY(run, "Where", APPLY(run, "Equal", norms, op_scalar(run, DTYPE_F64, 0)),
                  op_scalar(run, DTYPE_F64, INFINITY), norms);
    return op_output_set(run, 0, APPLY(run, "Div", x, norms));
}

/* clang-format off */
#define LAYER(op, opset, most_inputs, most_outputs, ...) \
    { .name = #op, .since = (opset), .inputs = { 2, most_inputs }, .outputs = { 1, most_outputs }, \
      .types = TYPES_FLOAT, OP_PARAMS(struct layer_norm, layer_parse), .infer = layer_infer, \
      .run = layer_run, .gpu_types = GPU_FLOATS, __VA_ARGS__ }
#define GROUP(op, opset, parse) \
    { .name = #op, .since = (opset), .inputs = { 3, 3 }, .types = TYPES_FLOAT, \
      .same_type = INPUTS_ALL, OP_PARAMS(struct group_norm, parse), .infer = group_infer, \
      .run = group_run, .gpu_types = GPU_FLOATS }
#define BATCH(opset, most_outputs, alike) \
    { .name = "BatchNormalization", .traits = TRAIT_BATCH_NORM, \
      .since = (opset), .inputs = { 5, 5 }, \
      .outputs = { 1, most_outputs }, .types = TYPES_FLOAT, .same_type = (alike), \
      .gpu_types = GPU_FLOATS, \
      OP_PARAMS(struct batch_norm, batch_parse), .infer = batch_infer, .run = batch_run }

const struct op_def normalization_ops[] = {
    /* ONNX Runtime's optimiser writes these two into the default domain, at any opset. */
    LAYER(SimplifiedLayerNormalization, 1, 2, 2, ),
    LAYER(LayerNormalization, 1, 3, 3, .data = "centered"),
    LAYER(LayerNormalization, 17, 3, 3, .data = "centered", .same_type = INPUTS_ALL),
    LAYER(RMSNormalization, 23, 2, 1, ),
    GROUP(InstanceNormalization, 1, instance_parse),
    GROUP(GroupNormalization, 18, group_parse),
    BATCH(1, 5, INPUTS_ALL),
    BATCH(14, 3, INPUT(1) | INPUT(2)),
    BATCH(15, 3, 0),
    { .name = "MeanVarianceNormalization", .since = 9, .inputs = { 1, 1 }, .types = TYPES_FLOAT,
      .flags = OP_MAKES_OUTPUTS, OP_PARAMS(struct mean_variance, mean_variance_parse),
      .infer = mean_variance_infer, .run = mean_variance_run, .gpu_types = GPU_FLOATS },
    { .name = "LpNormalization", .since = 1, .inputs = { 1, 1 }, .types = TYPES_FLOAT,
      .flags = OP_MAKES_OUTPUTS, OP_PARAMS(struct arg_reduce, lp_parse), .infer = lp_infer,
      .run = lp_run, .gpu_types = GPU_FLOATS },
    { 0 },
};
/* clang-format on */
