/* Products and activations that onnxruntime's optimiser has fused into one node. Each is computed
 * in float32 or wider, and rounded once. */
#include <string.h>

#include "engine/ops/inner.h"

enum { MAX_ACTIVATION_PARAMETERS = 3 };

struct fused {
    struct inner inner;
    const char *activation; /* NULL for none */
    struct attribute parameters[MAX_ACTIVATION_PARAMETERS];
    int parameter_count;
    float alpha;
    bool transposed[2], batch_transposed[2]; /* FusedMatMul's */
};

static struct value *widened(struct op_run *run, int input)
{
    const struct value *in = run->in[input];
    return in && dtype_is_float(in->dtype) ? op_convert(run, in, dtype_compute(in->dtype))
                                           : run->in[input];
}

static void add_parameter(struct fused *op, const char *name, const float *number)
{
    op->parameters[op->parameter_count++] =
        (struct attribute){ .name = name, .kind = ATTRIBUTE_FLOAT, .count = 1, .floats = number };
}

/* Gives the number of the activation's parameters. */
static int parse_activation(struct op_parse *parse)
{
    static const struct {
        const char *name;
        int parameters;
    } known[] = { { "Relu", 0 },      { "Tanh", 0 },        { "Sigmoid", 0 },
                  { "Softplus", 0 },  { "Softsign", 0 },    { "HardSwish", 0 },
                  { "LeakyRelu", 1 }, { "Elu", 1 },         { "Selu", 2 },
                  { "Clip", 2 },      { "HardSigmoid", 2 }, { "ThresholdedRelu", 1 } };
    struct fused *op = parse->params;
    op->activation = attr_string(parse, "activation", NULL);
    for (size_t i = 0; op->activation && i < COUNT_OF(known); i++)
        if (strcmp(known[i].name, op->activation) == 0)
            return known[i].parameters;
    if (op->activation)
        error_set(parse->error, ERROR_UNSUPPORTED, "the activation \"%s\" is not implemented",
                  op->activation);
    return 0;
}

static bool activate(struct op_run *run, const struct value *x)
{
    const struct fused *op = run->params;
    if (x && op->activation && strcmp(op->activation, "Clip") == 0)
        x = APPLY(run, "Clip", x, op_scalar(run, x->dtype, *op->parameters[0].floats),
                  op_scalar(run, x->dtype, *op->parameters[1].floats));
    else if (op->activation)
        x = APPLY_WITH(run, op->activation,
                       ((struct attributes){ op->parameters, op->parameter_count }), x);
    return op_output_set(run, 0, x);
}

static bool conv_parse(struct op_parse *parse)
{
    struct fused *op = parse->params;
    int count = parse_activation(parse);
    struct floats numbers = attr_floats(parse, "activation_params");
    if (op_failed(parse))
        return false;
    if (count && numbers.count != count)
        return op_fail(parse, ERROR_ATTRIBUTE, "activation_params has %s, and %s takes %d",
                       label_plural(numbers.count, "number").text, op->activation, count);
    for (int i = 0; i < count; i++)
        add_parameter(op,
                      !i                               ? "alpha"
                      : strcmp(op->activation, "Selu") ? "beta"
                                                       : "gamma",
                      &numbers.items[i]);
    return INNER_BIND(parse, "Conv", 11, 0, 1, 2);
}

static bool gemm_parse(struct op_parse *parse)
{
    static const char *const names[] = { "activation_alpha", "activation_beta",
                                         "activation_gamma" };
    const struct fused *op = parse->params;
    if (parse_activation(parse) && strcmp(op->activation, "Clip") == 0)
        return op_fail(parse, ERROR_UNSUPPORTED, "the activation \"Clip\" is not implemented");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct attribute *given = attr_find(parse, names[i], ATTRIBUTE_FLOAT);
        if (given)
            add_parameter(parse->params, names[i] + strlen("activation_"), given->floats);
    }
    return !op_failed(parse) && INNER_BIND(parse, "Gemm", 13, 0, 1, 2);
}

/* FusedConv's input 3 is added before the activation. */
static bool activated_infer(struct op_infer *infer)
{
    const struct fact *out = infer->out[0];
    return inner_infer(infer) &&
           (out->rank == RANK_UNKNOWN || infer_expect_shape(infer, 3, out->rank, out->dims));
}

static bool activated_run(struct op_run *run)
{
    struct value *inputs[] = { widened(run, 0), widened(run, 1), widened(run, 2) };
    const struct value *y = inner_run(run, inputs);
    return activate(run, run->in[3] ? APPLY(run, "Add", y, widened(run, 3)) : y);
}

static bool matmul_parse(struct op_parse *parse)
{
    struct fused *op = parse->params;
    op->alpha = attr_float(parse, "alpha", 1);
    op->transposed[0] = attr_flag(parse, "transA", false);
    op->transposed[1] = attr_flag(parse, "transB", false);
    op->batch_transposed[0] = attr_flag(parse, "transBatchA", false);
    op->batch_transposed[1] = attr_flag(parse, "transBatchB", false);
    return INNER_BIND(parse, "MatMul", 13, 0, 1);
}

/* Where an axis of a side comes from. Transposing the batch moves axis 0 to be the matrix's rows.
 */
static int source_axis(const struct fused *op, int side, int axis, int rank)
{
    if (op->transposed[side] && rank > 1 && axis >= rank - 2)
        axis = 2 * rank - 3 - axis;
    return op->batch_transposed[side] && axis < rank - 1 ? (axis + 1) % (rank - 1) : axis;
}

static bool matmul_infer(struct op_infer *infer)
{
    const struct fused *op = infer->params;
    struct fact **sides = inner_inputs(infer);
    for (int side = 0; sides && side < 2; side++) {
        const struct fact *in = infer->in[side];
        if (op->batch_transposed[side] && !infer_expect_rank(infer, side, 3, MAX_RANK))
            return false;
        for (int i = 0; i < in->rank; i++)
            sides[side]->dims[i] = in->dims[source_axis(op, side, i, in->rank)];
    }
    return inner_infer_from(infer, sides);
}

static double matmul_cost(const struct op_infer *infer)
{
    const struct fact *a = infer->in[0];
    double cost = (double)a->dims[source_axis(infer->params, 0, a->rank - 1, a->rank)].size;
    for (int i = 0; i < infer->out[0]->rank; i++)
        cost *= (double)infer->out[0]->dims[i].size;
    return cost;
}

static bool matmul_run(struct op_run *run)
{
    const struct fused *op = run->params;
    struct value *sides[2];
    for (int side = 0; side < 2; side++) {
        int rank = run->in[side]->shape.rank;
        int64_t order[MAX_RANK];
        for (int i = 0; i < rank; i++)
            order[i] = source_axis(op, side, i, rank);
        sides[side] = widened(run, side);
        if (op->transposed[side] || op->batch_transposed[side])
            sides[side] =
                APPLY_WITH(run, "Transpose", ATTRS(LIST_ATTR("perm", order, rank)), sides[side]);
    }
    const struct value *y = inner_run(run, sides);
    if (y && op->alpha != 1)
        y = APPLY(run, "Mul", y, op_scalar(run, y->dtype, op->alpha));
    return op_output_set(run, 0, y);
}

static bool gelu_infer(struct op_infer *infer)
{
    const struct fact *x = infer->in[0];
    fact_copy(infer->out[0], x);
    return !infer->in[1] ||
           (infer_expect_rank(infer, 0, 1, MAX_RANK) &&
            INFER_EXPECT_SHAPE(infer, 1, x->rank > 0 ? x->dims[x->rank - 1] : dim_unknown()));
}

static bool gelu_run(struct op_run *run)
{
    const char *approximation = run->data;
    const struct value *x = widened(run, 0);
    x = run->in[1] ? APPLY(run, "Add", x, widened(run, 1)) : x;
    return op_output_set(
        run, 0, APPLY_WITH(run, "Gelu", ATTRS(STRING_ATTR("approximate", approximation)), x));
}

static bool quick_parse(struct op_parse *parse)
{
    *(float *)parse->params = attr_float(parse, "alpha", 1.702F);
    return true;
}

static bool quick_run(struct op_run *run)
{
    float alpha = *(const float *)run->params;
    return op_output_set(run, 0,
                         APPLY_WITH(run, "Swish", ATTRS(FLOAT_ATTR("alpha", alpha)), run->in[0]));
}

/* clang-format off */
#define FUSED(op, least, most) .name = (op), .domain = DOMAIN_MICROSOFT, .since = 1, \
    .inputs = { least, most }, .types = TYPES_FLOAT, .same_type = INPUTS_ALL, \
    .flags = OP_MAKES_OUTPUTS, .gpu_types = GPU_FLOATS
#define ACTIVATED(parse) OP_PARAMS(struct fused, parse), .infer = activated_infer, \
    .run = activated_run, .cost = inner_cost, .describe = inner_describe
#define MATMUL OP_PARAMS(struct fused, matmul_parse), .infer = matmul_infer, .run = matmul_run, \
    .cost = matmul_cost
#define GELU(approximation) .data = (approximation), .infer = gelu_infer, .run = gelu_run

const struct op_def fused_ops[] = {
    { FUSED("FusedConv", 2, 4), ACTIVATED(conv_parse), .traits = TRAIT_ABSORBS_NORM },
    { FUSED("FusedGemm", 2, 3), ACTIVATED(gemm_parse), .traits = TRAIT_ABSORBS_NORM },
    { FUSED("FusedMatMul", 2, 2), MATMUL },
    { FUSED("TransposeMatMul", 2, 2), MATMUL },
    { FUSED("Gelu", 1, 1), GELU("none") },
    { FUSED("BiasGelu", 2, 2), GELU("none") },
    { FUSED("FastGelu", 1, 2), GELU("tanh") },
    { FUSED("QuickGelu", 1, 1), OP_PARAMS(float, quick_parse), .infer = infer_like_input,
      .run = quick_run },
    { 0 },
};
/* clang-format on */
