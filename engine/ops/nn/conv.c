/* Conv and ConvTranspose. */
#include <inttypes.h>

#include "engine/kernels/window/convolve.h"
#include "engine/ops/nn/window.h"
#include "engine/ops/run.h"

bool conv_parse(struct op_parse *parse)
{
    struct conv_params *params = parse->params;
    params->groups = attr_int_in(parse, "group", 1, 1, INT64_MAX);
    return window_parse(parse, &params->window);
}

static bool transposed_parse(struct op_parse *parse)
{
    struct conv_params *params = parse->params;
    if (!conv_parse(parse) ||
        !window_parse_list(parse, &params->window, "output_padding", 0, params->output_padding))
        return false;
    struct ints shape = attr_ints(parse, "output_shape");
    params->has_output_shape = shape.count > 0;
    if (!shape.count)
        return true;
    /* Some exporters write the batch and the channels as well. */
    if (params->window.rank && shape.count == params->window.rank + 2) {
        bool sound = true;
        for (int i = 0; i < params->window.rank; i++) {
            sound &= shape.items[2 + i] >= 0 && shape.items[2 + i] <= INT32_MAX;
            params->output_shape[i] = (int32_t)shape.items[2 + i];
        }
        if (sound)
            return true;
    }
    return window_parse_list(parse, &params->window, "output_shape", 0, params->output_shape);
}

/* The axes of the image and the weights, and a result of their rank, if anything tells that. */
static bool read_operands(struct op_infer *infer, const struct window_params *window, int weights,
                          struct dim *x, struct dim *w)
{
    int rank = RANK_UNKNOWN;
    if (!window_input(infer, window, 0, &rank, x) ||
        !window_input(infer, window, weights, &rank, w))
        return false;
    for (int i = 0; i < rank - 2; i++) {
        struct dim own = w[2 + i];
        if (window->kernel[i] && !dim_unify(own, dim_of(window->kernel[i]), &w[2 + i]))
            return op_fail(infer, ERROR_SHAPE,
                           "the weights have %s on axis %d, and kernel_shape says %" PRId32,
                           label_dim(own).text, 2 + i, window->kernel[i]);
        if (dim_known(own) && (own.size < 1 || own.size > INT32_MAX))
            return op_fail(infer, ERROR_SHAPE, "the weights %s have no usable kernel on axis %d",
                           label_axes(infer->in[weights]).text, 2 + i);
    }
    if (rank != RANK_UNKNOWN)
        fact_set_rank(infer->out[0], rank);
    infer->out[0]->dims[0] = x[0];
    return true;
}

static bool check_channels(struct op_infer *infer, int64_t groups, struct dim given,
                           struct dim wanted, struct dim grouped)
{
    if (dim_differ(given, wanted) || (dim_known(given) && given.size % groups))
        return infer_fail_on_axis(infer, 1, "the input has %s channels, and the weights take %s%s",
                                  label_dim(given).text, label_dim(wanted).text,
                                  groups > 1 ? label_printf(" in %" PRId64 " groups", groups).text
                                             : "");
    return !dim_known(grouped) || grouped.size % groups == 0 ||
           op_fail(infer, ERROR_SHAPE,
                   "the weights have %" PRId64 " on axis 0, which %" PRId64 " groups do not divide",
                   grouped.size, groups);
}

/* A product that overflows is unknown, which on concrete sizes must not pass for a match. */
static struct dim times_groups(struct op_infer *infer, struct dim channels, int64_t groups)
{
    struct dim product = dim_multiply(infer->arena, channels, dim_of(groups));
    if (dim_known(channels) && !dim_known(product))
        error_set(infer->error, ERROR_SHAPE, "%" PRId64 " groups of %" PRId64 " channels overflow",
                  groups, channels.size);
    return product;
}

bool conv_infer_shape(struct op_infer *infer, const struct conv_params *params, int weights,
                      int bias)
{
    struct fact *out = infer->out[0];
    struct dim x[MAX_RANK], w[MAX_RANK];
    if (!read_operands(infer, &params->window, weights, x, w) ||
        !check_channels(infer, params->groups, x[1], times_groups(infer, w[1], params->groups),
                        w[0]) ||
        !INFER_EXPECT_SHAPE(infer, bias, w[0]))
        return false;
    out->dims[1] = w[0];
    for (int i = 2; i < out->rank; i++)
        if (!window_count(infer, &params->window, i - 2, x[i], w[i], &out->dims[i]))
            return false;
    return true;
}

static bool conv_infer(struct op_infer *infer)
{
    return conv_infer_shape(infer, infer->params, 1, 2);
}

static bool transposed_infer(struct op_infer *infer)
{
    const struct conv_params *params = infer->params;
    const struct window_params *window = &params->window;
    struct fact *out = infer->out[0];
    struct dim x[MAX_RANK], w[MAX_RANK];
    if (!read_operands(infer, window, 1, x, w) ||
        !check_channels(infer, params->groups, x[1], w[0], w[0]))
        return false;
    out->dims[1] = times_groups(infer, w[1], params->groups);
    for (int i = 2; i < out->rank; i++) {
        struct dim full =
            dim_add(infer->arena, window_cover(infer->arena, window, i - 2, x[i], w[i]),
                    dim_of(params->output_padding[i - 2]));
        if (dim_known(x[i]) && dim_known(w[i]) && !dim_known(full))
            return op_fail(infer, ERROR_SHAPE, "the size of the result overflows on axis %d", i);
        if (params->has_output_shape)
            out->dims[i] = dim_of(params->output_shape[i - 2]);
        else if (window->auto_pad == PAD_SAME_UPPER || window->auto_pad == PAD_SAME_LOWER)
            out->dims[i] = dim_multiply(infer->arena, x[i], dim_of(window->strides[i - 2]));
        else
            out->dims[i] = full;
    }
    return INFER_EXPECT_SHAPE(infer, 2, out->dims[1]);
}

double conv_cost_of(const struct fact *positions, const struct fact *weights)
{
    double cost = 1;
    for (int i = 0; i < positions->rank; i++)
        cost *= (double)positions->dims[i].size;
    for (int i = 1; i < weights->rank; i++)
        cost *= (double)weights->dims[i].size;
    return cost;
}

static double conv_cost(const struct op_infer *infer)
{
    return conv_cost_of(infer->out[0], infer->in[1]);
}

static double transposed_cost(const struct op_infer *infer)
{
    return conv_cost_of(infer->in[0], infer->in[1]);
}

void conv_describe_with(const struct conv_params *params, const struct fact *weights,
                        struct text *text)
{
    window_describe(&params->window, weights, text);
    if (params->groups > 1)
        text_printf(text, " g%" PRId64, params->groups);
}

static void conv_describe(const struct op_infer *infer, struct text *text)
{
    conv_describe_with(infer->params, infer->in[1], text);
}

static struct convolution operands_of(struct op_run *run, struct window window)
{
    const struct conv_params *params = run->params;
    enum dtype dtype = op_kernel_type(run);
    return (struct convolution){ .dtype = dtype,
                                 .window = window,
                                 .images = run->in[0]->shape.dims[0],
                                 .groups = params->groups,
                                 .inputs = run->in[0]->shape.dims[1] / params->groups,
                                 .outputs = run->out[0]->shape.dims[1] / params->groups,
                                 .x = op_input_as(run, 0, dtype),
                                 .weights = op_input_as(run, 1, dtype),
                                 .bias = op_input_as(run, 2, dtype),
                                 .y = op_output_as(run, 0, dtype) };
}

static bool conv_run(struct op_run *run)
{
    const struct conv_params *params = run->params;
    struct convolution convolution =
        operands_of(run, window_between(&params->window, &run->in[0]->shape, &run->out[0]->shape,
                                        &run->in[1]->shape));
    return !op_failed(run) && convolve(run->machine, &convolution, run->error);
}

static bool transposed_run(struct op_run *run)
{
    struct convolution convolution =
        operands_of(run, window_transposed(run->params, &run->in[0]->shape, &run->out[0]->shape,
                                           &run->in[1]->shape));
    return !op_failed(run) && convolve_transposed(run->machine, &convolution, run->error);
}

#define CONVOLUTION \
    .since = 1, .inputs = { 2, 3 }, .types = TYPES_FLOAT, .same_type = INPUTS_ALL, \
    .describe = conv_describe, .gpu_types = GPU_FLOATS

const struct op_def conv_ops[] = {
    { .name = "Conv",
      .traits = TRAIT_ABSORBS_NORM,
      CONVOLUTION,
      OP_PARAMS(struct conv_params, conv_parse),
      .infer = conv_infer,
      .run = conv_run,
      .cost = conv_cost },
    { .name = "ConvTranspose",
      .traits = TRAIT_ABSORBS_NORM,
      CONVOLUTION,
      OP_PARAMS(struct conv_params, transposed_parse),
      .infer = transposed_infer,
      .run = transposed_run,
      .cost = transposed_cost },
    { 0 },
};
