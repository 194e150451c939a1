/* What training graphs hold: the two losses, and the optimisers of the preview domain. */
#include <inttypes.h>
#include <math.h>

#include "engine/kernels/array/softmax.h"
#include "engine/ops/run.h"

enum loss_reduction { LOSS_MEAN, LOSS_SUM, LOSS_NONE };

struct loss {
    enum loss_reduction reduction;
    bool ignores;
    int64_t ignored;
};

static bool loss_parse(struct op_parse *parse)
{
    struct loss *op = parse->params;
    op->reduction = (enum loss_reduction)ATTR_CHOICE(parse, "reduction", "mean", "sum", "none");
    op->ignores = attr_given(parse, "ignore_index");
    op->ignored = op->ignores ? attr_int(parse, "ignore_index", 0) : 0;
    return true;
}

static bool loss_infer(struct op_infer *infer)
{
    const struct loss *op = infer->params;
    const struct fact *scores = infer->in[0];
    struct fact *out = infer->out[0];
    if (!infer_expect_type(infer, 1, TYPES_INDEX) || !infer_expect_rank(infer, 0, 2, MAX_RANK))
        return false;
    if (scores->rank != RANK_UNKNOWN) {
        out->rank = scores->rank - 1;
        for (int i = 0; i < out->rank; i++)
            out->dims[i] = scores->dims[i ? i + 1 : 0];
        if (!infer_expect_shape(infer, 1, out->rank, out->dims) ||
            !INFER_EXPECT_SHAPE(infer, 2, scores->dims[1]))
            return false;
        fact_set_dims(infer->out[1], scores->rank, scores->dims);
    }
    if (op->reduction != LOSS_NONE)
        out->rank = 0;
    return true;
}

/* The mean divides by the weights of the labels that count, not by their number. */
static bool negative_log_likelihood(struct op_run *run, const struct value *logarithms)
{
    const struct loss *op = run->params;
    const int64_t *labels = op_input_as(run, 1, DTYPE_I64);
    const double *weights = op_input_as(run, 2, DTYPE_F64);
    double *losses = op_output_as(run, 0, DTYPE_F64), sum = 0, weight_sum = 0;
    if (op_failed(run))
        return false;
    struct axis_split split = split_at(&logarithms->shape, 1, 2);
    for (int64_t i = 0; i < run->in[1]->count; i++) {
        double loss = 0;
        if (!op->ignores || labels[i] != op->ignored) {
            if (labels[i] < 0 || labels[i] >= split.size)
                return op_fail_element(run, ERROR_INDEX, 1, i, "and there are %" PRId64 " classes",
                                       split.size);
            double weight = weights ? weights[labels[i]] : 1;
            int64_t at = (i / split.inner * split.size + labels[i]) * split.inner + i % split.inner;
            loss = -weight * tensor_f64(logarithms, at);
            weight_sum += weight;
        }
        sum += loss;
        if (op->reduction == LOSS_NONE)
            losses[i] = loss;
    }
    if (op->reduction != LOSS_NONE)
        losses[0] = op->reduction == LOSS_MEAN ? sum / weight_sum : sum;
    return true;
}

static bool likelihood_run(struct op_run *run)
{
    return negative_log_likelihood(run, run->in[0]);
}

static bool cross_entropy_run(struct op_run *run)
{
    const struct shape *shape = &run->in[0]->shape;
    enum dtype dtype = dtype_compute(run->in[0]->dtype);
    const void *scores = op_input_as(run, 0, dtype);
    struct value *logarithms = op_tensor(run, dtype, shape);
    if (!logarithms)
        return false;
    if (logarithms->count)
        softmax_along(run->machine, dtype, logarithms->data, scores, split_at(shape, 1, 2), true);
    return op_output_new(run, 0, NULL) && negative_log_likelihood(run, logarithms) &&
           op_output_set(run, 1, logarithms);
}

enum method { ADAGRAD, ADAM, MOMENTUM };

enum { RATE, STEP, FIRST_TENSOR };

/* After the rate and the step come `tensors` weights, as many gradients, and as many of each state.
 * The outputs are the new weights and the new states. */
struct optimizer {
    enum method method;
    int tensors, states;
    bool nesterov;
    double alpha, beta, epsilon, decay, norm, norm_after;
};

static bool optimizer_parse(struct op_parse *parse)
{
    struct optimizer *op = parse->params;
    op->method = *(const enum method *)parse->data;
    op->states = op->method == ADAM ? 2 : 1;
    op->tensors = (parse->node->input_count - FIRST_TENSOR) / (2 + op->states);
    if (parse->node->input_count != FIRST_TENSOR + op->tensors * (2 + op->states) ||
        parse->node->output_count != op->tensors * (1 + op->states))
        return op_fail(parse, ERROR_ATTRIBUTE,
                       "it has %d inputs and %d outputs, and takes 2+%dn and %dn for n tensors",
                       parse->node->input_count, parse->node->output_count, 2 + op->states,
                       1 + op->states);
    op->norm = attr_float(parse, "norm_coefficient", 0);
    if (op->method == ADAGRAD) {
        op->decay = attr_float(parse, "decay_factor", 0);
    } else {
        op->alpha = attr_float(parse, "alpha", 0.9F);
        op->beta = attr_float(parse, "beta", 0.999F);
    }
    if (op->method == ADAM)
        op->norm_after = attr_float(parse, "norm_coefficient_post", 0);
    if (op->method != MOMENTUM) {
        op->epsilon = attr_float(parse, "epsilon", 1e-6F);
        return true;
    }
    op->nesterov = ATTR_CHOICE(parse, "mode", "standard", "nesterov");
    return attr_require(parse, "alpha") && attr_require(parse, "beta") &&
           attr_require(parse, "mode") && attr_require(parse, "norm_coefficient");
}

/* Part 0 is the weights, part 1 the gradients, and the states follow. */
static int input_of(const struct optimizer *op, int part, int tensor)
{
    return FIRST_TENSOR + part * op->tensors + tensor;
}

/* A new state broadcasts the weight, the gradient and itself; a new weight broadcasts them all. */
static bool optimizer_output(struct op_infer *infer, int result, int tensor)
{
    const struct optimizer *op = infer->params;
    struct fact *out = infer->out[result * op->tensors + tensor];
    out->dtype = infer->in[input_of(op, result ? result + 1 : 0, tensor)]->dtype;
    out->rank = infer_ranked(infer) ? 0 : RANK_UNKNOWN;
    for (int part = 0; out->rank != RANK_UNKNOWN && part < 2 + op->states; part++) {
        const struct fact *in = infer->in[input_of(op, part, tensor)];
        if ((part < 2 || !result || part == result + 1) &&
            !infer_broadcast_with(infer, out, in->rank, in->dims))
            return false;
    }
    return true;
}

static bool optimizer_infer(struct op_infer *infer)
{
    const struct optimizer *op = infer->params;
    bool ok = infer_expect_single(infer, RATE) && infer_expect_single(infer, STEP) &&
              infer_expect_type(infer, STEP, TYPES_INDEX);
    for (int i = FIRST_TENSOR; ok && i < infer->in_count; i++)
        ok = infer_expect_type(infer, i, TYPES_FLOAT);
    for (int i = 0; ok && i < infer->out_count; i++)
        ok = optimizer_output(infer, i / op->tensors, i % op->tensors);
    return ok;
}

static struct value *scaled(struct op_run *run, double factor, const struct value *x)
{
    return factor == 1 ? (struct value *)x
                       : APPLY(run, "Mul", op_scalar(run, DTYPE_F64, factor), x);
}

static struct value *combined(struct op_run *run, double a, const struct value *x, double b,
                              const struct value *y)
{
    return APPLY(run, "Add", scaled(run, a, x), scaled(run, b, y));
}

static struct value *over_root(struct op_run *run, const struct value *x,
                               const struct value *squares, double epsilon)
{
    return APPLY(
        run, "Div", x,
        APPLY(run, "Add", APPLY(run, "Sqrt", squares), op_scalar(run, DTYPE_F64, epsilon)));
}

static bool update(struct op_run *run, int tensor)
{
    const struct optimizer *op = run->params;
    double rate = op_real(run, RATE, 0), step = op_real(run, STEP, 0);
    const struct value *parts[4] = { NULL }, *states[2] = { NULL }, *direction;
    for (int i = 0; i < 2 + op->states; i++)
        parts[i] = op_convert(run, run->in[input_of(op, i, tensor)], DTYPE_F64);
    const struct value *gradient = combined(run, op->norm, parts[0], 1, parts[1]);

    if (op->method == ADAGRAD) {
        states[0] = APPLY(run, "Add", parts[2], APPLY(run, "Mul", gradient, gradient));
        direction = over_root(run, gradient, states[0], op->epsilon);
        rate /= 1 + step * op->decay;
    } else if (op->method == ADAM) {
        states[0] = combined(run, op->alpha, parts[2], 1 - op->alpha, gradient);
        states[1] =
            combined(run, op->beta, parts[3], 1 - op->beta, APPLY(run, "Mul", gradient, gradient));
        direction = over_root(run, states[0], states[1], op->epsilon);
        rate *= step > 0 ? sqrt(1 - pow(op->beta, step)) / (1 - pow(op->alpha, step)) : 1;
    } else {
        states[0] = combined(run, op->alpha, parts[2], step > 0 ? op->beta : 1, gradient);
        direction = op->nesterov ? combined(run, 1, gradient, op->alpha, states[0]) : states[0];
    }
    for (int i = 0; i < op->states; i++)
        op_output_set(run, (i + 1) * op->tensors + tensor, states[i]);
    const struct value *moved = combined(run, 1, parts[0], -rate, direction);
    return op_output_set(run, tensor, scaled(run, 1 - op->norm_after, moved));
}

static bool optimizer_run(struct op_run *run)
{
    const struct optimizer *op = run->params;
    for (int i = 0; i < op->tensors; i++)
        if (!update(run, i))
            return false;
    return true;
}

/* clang-format off */
#define LOSS(op, ...) \
    { .name = #op, .since = 12, .inputs = { 2, 3 }, .types = TYPES_FLOAT, .same_type = INPUT(2), \
      OP_PARAMS(struct loss, loss_parse), .infer = loss_infer, __VA_ARGS__ }
#define OPTIMIZER(op, how) \
    { .name = #op, .domain = "ai.onnx.preview.training", .since = 1, .inputs = { 5, VARIADIC }, \
      .outputs = { 2, VARIADIC }, .types = TYPES_FLOAT, .flags = OP_MAKES_OUTPUTS, \
      .data = &(const enum method){ how }, OP_PARAMS(struct optimizer, optimizer_parse), \
      .infer = optimizer_infer, .run = optimizer_run }

const struct op_def training_ops[] = {
    LOSS(NegativeLogLikelihoodLoss, .run = likelihood_run),
    LOSS(SoftmaxCrossEntropyLoss, .run = cross_entropy_run, .outputs = { 1, 2 },
         .flags = OP_MAKES_OUTPUTS),
    OPTIMIZER(Adagrad, ADAGRAD),
    OPTIMIZER(Adam, ADAM),
    OPTIMIZER(Momentum, MOMENTUM),
    { 0 },
};
/* clang-format on */
