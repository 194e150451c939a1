/* Operators that draw random numbers. A node draws the same ones whenever it is run again. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/base/random.h"
#include "engine/kernels/array/softmax.h"
#include "engine/kernels/array/strided.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/run.h"

struct sampling {
    uint64_t seed;    /* the attribute's bits, or 0 */
    enum dtype dtype; /* UNKNOWN for the input's */
    struct ints shape;
    bool normal;
    double mean, scale, low, high;
    int64_t samples;
};

static void parse_seed(struct op_parse *parse, struct sampling *op)
{
    double seed = attr_given(parse, "seed") ? attr_float(parse, "seed", 0) : 0;
    memcpy(&op->seed, &seed, sizeof seed);
}

static void start_drawing(const struct op_run *run, struct random *random)
{
    const struct sampling *op = run->params;
    random_seed(random, (uint32_t)random_mix(run->seed, op->seed));
}

static bool distribution_parse(struct op_parse *parse)
{
    struct sampling *op = parse->params;
    bool like = parse->node->input_count;
    parse_seed(parse, op);
    op->dtype = attr_dtype(parse, "dtype", like ? DTYPE_UNKNOWN : DTYPE_F32);
    op->normal = parse->data != NULL;
    if (op->normal) {
        op->mean = attr_float(parse, "mean", 0);
        op->scale = attr_float(parse, "scale", 1);
    } else {
        op->low = attr_float(parse, "low", 0);
        op->high = attr_float(parse, "high", 1);
    }
    op->shape = attr_ints(parse, "shape");
    return like || attr_require(parse, "shape");
}

static bool set_output_type(struct op_infer *infer, uint32_t types, const char *wanted)
{
    const struct sampling *op = infer->params;
    enum dtype dtype = op->dtype ? op->dtype : infer->in[0] ? infer->in[0]->dtype : DTYPE_UNKNOWN;
    infer->out[0]->dtype = dtype;
    return !dtype || dtype_in(dtype, types) ||
           op_fail(infer, ERROR_TYPE, "the result would be %s; the attribute dtype must name %s",
                   dtype_name(dtype), wanted);
}

static bool distribution_infer(struct op_infer *infer)
{
    const struct sampling *op = infer->params;
    if (infer->in[0])
        infer_like_input(infer);
    else if (!infer_set_rank(infer, infer->out[0], op->shape.count))
        return false;
    for (int i = 0; !infer->in[0] && i < op->shape.count; i++)
        infer->out[0]->dims[i] = dim_of(op->shape.items[i]);
    return set_output_type(infer, TYPES_FLOAT, "a float");
}

/* Rounding must not reach the upper end: models take floor(x * n) for an index. */
static double draw_uniform(const struct sampling *op, struct random *random, enum dtype dtype)
{
    double x = op->low + (op->high - op->low) * random_uniform(random), rounded;
    if (op->high - x > fabs(op->high) * dtype_table[dtype].epsilon || op->high <= op->low)
        return x;
    convert(dtype, &rounded, DTYPE_F64, &x, 1);
    return element_f64(dtype, &rounded, 0) < op->high ? x : op->low;
}

static bool distribution_run(struct op_run *run)
{
    enum { BLOCK = 512 };
    const struct sampling *op = run->params;
    struct value *out = run->out[0];
    struct random random;
    start_drawing(run, &random);
    for (int64_t at = 0; at < out->count && !machine_cancelled(run->machine); at += BLOCK) {
        double drawn[BLOCK];
        int64_t count = min_i64(BLOCK, out->count - at);
        for (int64_t i = 0; i < count; i++)
            drawn[i] = op->normal ? op->mean + op->scale * random_normal(&random)
                                  : draw_uniform(op, &random, out->dtype);
        convert(out->dtype, tensor_at(out, at), DTYPE_F64, drawn, count);
    }
    return true;
}

static bool bernoulli_parse(struct op_parse *parse)
{
    struct sampling *op = parse->params;
    parse_seed(parse, op);
    op->dtype = attr_dtype(parse, "dtype", DTYPE_UNKNOWN);
    return true;
}

static bool bernoulli_infer(struct op_infer *infer)
{
    return infer_like_input(infer) &&
           set_output_type(infer, TYPES_NUMBER | TYPE(BOOL), "a number or bool");
}

static bool bernoulli_run(struct op_run *run)
{
    const double *chances = op_input_as(run, 0, DTYPE_F64);
    uint8_t *drawn = op_output_as(run, 0, DTYPE_BOOL);
    struct random random;
    start_drawing(run, &random);
    for (int64_t i = 0; drawn && i < run->out[0]->count; i++) {
        if (!(chances[i] >= 0 && chances[i] <= 1))
            return op_fail_element(run, ERROR_VALUE, 0, i, "and a probability is from 0 to 1");
        drawn[i] = random_uniform(&random) < chances[i];
    }
    return !op_failed(run);
}

static bool multinomial_parse(struct op_parse *parse)
{
    struct sampling *op = parse->params;
    parse_seed(parse, op);
    op->dtype = attr_dtype(parse, "dtype", DTYPE_I32);
    op->samples = attr_int_in(parse, "sample_size", 1, 0, INT64_MAX);
    return true;
}

static bool multinomial_infer(struct op_infer *infer)
{
    const struct sampling *op = infer->params;
    const struct fact *x = infer->in[0];
    if (!infer_expect_rank(infer, 0, 2, 2))
        return false;
    if (x->rank == 2 && dim_is(x->dims[1], 0))
        return infer_fail_on_axis(infer, 1, "there are no classes to draw from");
    FACT_SET_DIMS(infer->out[0], x->rank == 2 ? x->dims[0] : dim_unknown(), dim_of(op->samples));
    return set_output_type(infer, TYPES_INDEX, "int32 or int64");
}

/* The first position whose running total is above `wanted`, or else the last. */
static int64_t first_above(const double *totals, int64_t count, double wanted)
{
    int64_t low = 0;
    for (int64_t high = count - 1; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (totals[middle] > wanted)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The input holds logarithms of probabilities, which need not add up to 1. */
static bool multinomial_run(struct op_run *run)
{
    const struct sampling *op = run->params;
    struct axis_split split = split_at(&run->in[0]->shape, 1, 2);
    const double *scores = op_input_as(run, 0, DTYPE_F64);
    double *totals = op_scratch(run, run->in[0]->count, sizeof *totals);
    int64_t *drawn = op_output_as(run, 0, DTYPE_I64);
    if (op_failed(run))
        return false;
    softmax_along(run->machine, DTYPE_F64, totals, scores, split, false);
    struct random random;
    start_drawing(run, &random);
    for (int64_t row = 0; row < split.outer; row++, totals += split.size) {
        for (int64_t i = 1; i < split.size; i++)
            totals[i] += totals[i - 1];
        double total = totals[split.size - 1];
        if (isnan(total))
            return op_fail(run, ERROR_VALUE,
                           "row %" PRId64 " of input 0 gives no probabilities: it holds NaN or "
                           "+Inf, or nothing but -Inf",
                           row);
        for (int64_t i = 0; i < op->samples; i++)
            *drawn++ = first_above(totals, split.size, random_uniform(&random) * total);
    }
    return true;
}

enum { RATIO = 1, TRAINING_MODE };

struct dropout {
    bool training; /* before opset 7; from 12 on it is an input, and the ratio too */
    double ratio;
    bool seeded;
    int64_t seed;
};

static bool dropout_parse(struct op_parse *parse)
{
    struct dropout *op = parse->params;
    op->training = parse->opset < 7 && !attr_flag(parse, "is_test", false);
    op->ratio = parse->opset < 12 ? attr_float(parse, "ratio", 0.5F) : 0.5;
    op->seeded = attr_given(parse, "seed");
    op->seed = op->seeded ? attr_int(parse, "seed", 0) : 0;
    return true;
}

static bool dropout_infer(struct op_infer *infer)
{
    infer_like_input(infer);
    if (infer->opset >= 10)
        infer->out[1]->dtype = DTYPE_BOOL;
    return infer_expect_type(infer, RATIO, TYPES_FLOAT | TYPES_MINIFLOAT) &&
           infer_expect_single(infer, RATIO) &&
           infer_expect_type(infer, TRAINING_MODE, TYPE(BOOL)) &&
           infer_expect_single(infer, TRAINING_MODE);
}

static bool dropout_may_train(struct op_infer *infer)
{
    const struct dropout *op = infer->params;
    return !dim_is(infer_single(infer, TRAINING_MODE, dim_of(op->training)), 0);
}

/* It is only asked where the node does not train. */
static struct dim dropout_symbolic(const struct op_infer *infer, const struct dim *x)
{
    (void)infer;
    return x[0];
}

/* With a seed of its own, the mask is that of NumPy's RandomState(seed).uniform(). */
static bool dropout_train(struct op_run *run, double ratio)
{
    const struct dropout *op = run->params;
    if (!(ratio > 0 && ratio < 1))
        return op_fail(run, ERROR_VALUE, "the ratio is %g, and must be at least 0 and below 1",
                       ratio);
    if (run->machine->offload)
        return offload_decline(run->machine);
    const double *x = op_input_as(run, 0, DTYPE_F64);
    struct value *y = op_tensor(run, DTYPE_F64, &run->in[0]->shape);
    struct value *mask = op_tensor(run, DTYPE_BOOL, &run->in[0]->shape);
    struct random random;
    random_seed(&random, op->seeded ? (uint32_t)op->seed : (uint32_t)run->seed);
    for (int64_t i = 0; mask && i < mask->count; i++) {
        bool kept = random_uniform(&random) >= ratio;
        ((uint8_t *)mask->data)[i] = kept;
        ((double *)y->data)[i] = kept * x[i] / (1 - ratio);
    }
    return op_output_set(run, 0, y) && op_output_set(run, 1, mask);
}

static bool dropout_run(struct op_run *run)
{
    const struct dropout *op = run->params;
    double ratio = op_real(run, RATIO, op->ratio);
    if (op_int(run, TRAINING_MODE, op->training) && ratio != 0)
        return dropout_train(run, ratio);
    struct value *mask = op_output_new(run, 1, NULL);
    const struct value *one = mask ? op_scalar(run, mask->dtype, 1) : NULL;
    if (one)
        strided_fill(run->machine, mask->data, one->data, dtype_size(mask->dtype), mask->count);
    return run_as_view(run);
}

/* clang-format off */
#define DISTRIBUTION(op, count, ...) \
    { .name = #op, .since = 1, .inputs = { count, count }, .flags = OP_RANDOM | OP_SHAPE_ONLY, \
      OP_PARAMS(struct sampling, distribution_parse), .infer = distribution_infer, \
      .run = distribution_run, __VA_ARGS__ }
#define DROPOUT(opset, most_inputs) \
    { .name = "Dropout", .traits = TRAIT_PASSES_ON, \
      .since = (opset), .inputs = { 1, most_inputs }, .outputs = { 1, 2 }, \
      .types = TYPES_FLOAT | TYPES_MINIFLOAT, .flags = OP_RANDOM | OP_MAKES_OUTPUTS, \
      OP_PARAMS(struct dropout, dropout_parse), .infer = dropout_infer, .run = dropout_run, \
      .draws = dropout_may_train, .symbolic = dropout_symbolic, \
      .gpu_types = GPU_NUMBERS, .host_inputs = ~INPUT(0) }

const struct op_def random_ops[] = {
    DISTRIBUTION(RandomNormal, 0, .data = "normal"),
    DISTRIBUTION(RandomNormalLike, 1, .data = "normal"),
    DISTRIBUTION(RandomUniform, 0, ),
    DISTRIBUTION(RandomUniformLike, 1, ),
    { .name = "Bernoulli", .since = 15, .inputs = { 1, 1 }, .types = TYPES_FLOAT,
      .flags = OP_RANDOM, OP_PARAMS(struct sampling, bernoulli_parse), .infer = bernoulli_infer,
      .run = bernoulli_run },
    { .name = "Multinomial", .since = 7, .inputs = { 1, 1 }, .types = TYPES_FLOAT,
      .flags = OP_RANDOM, OP_PARAMS(struct sampling, multinomial_parse),
      .infer = multinomial_infer, .run = multinomial_run },
    DROPOUT(1, 1),
    DROPOUT(12, 3),
    { 0 },
};
/* clang-format on */
