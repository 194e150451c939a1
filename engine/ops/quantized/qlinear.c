/* onnxruntime's QLinear family: a float operator between dequantising and quantising. */
#include "engine/ops/inner.h"
#include "engine/ops/quantized/quantize.h"

/* Each quantised input is followed by its scale and its zero point. */
enum { TRIPLE = 3 };

struct wrapped {
    const char *name;
    int opset; /* 0 where the node's attribute says */
    int count; /* of quantised inputs */
    bool has_condition, has_layout;
};

struct qlinear {
    struct inner inner;
    int first;        /* of the inner operator's inputs, the first that is quantised */
    int output_scale; /* the input that holds it */
};

static bool qlinear_parse(struct op_parse *parse)
{
    const struct wrapped *wrapped = parse->data;
    struct qlinear *op = parse->params;
    int opset = wrapped->opset, sources[TRIPLE] = { 0 };
    if (!opset && attr_require(parse, "opset"))
        opset = (int)attr_int_in(parse, "opset", 1, 1, INT32_MAX);
    op->first = wrapped->has_condition;
    op->output_scale = op->first + TRIPLE * wrapped->count;
    op->inner.channels_last = wrapped->has_layout && attr_flag(parse, "channels_last", false);
    for (int i = 0; i < wrapped->count; i++)
        sources[op->first + i] = op->first + TRIPLE * i;
    return !op_failed(parse) &&
           inner_bind(parse, wrapped->name, opset, sources, op->first + wrapped->count);
}

static bool concat_parse(struct op_parse *parse)
{
    int count = (parse->node->input_count - 2) / TRIPLE;
    if (parse->node->input_count != 2 + TRIPLE * count)
        return op_fail(parse, ERROR_ATTRIBUTE,
                       "it has %d inputs, and takes 2 and then 3 for each tensor",
                       parse->node->input_count);
    int *sources = ARENA_NEW(parse->arena, int, count);
    if (!sources)
        return error_no_memory(parse->error);
    for (int i = 0; i < count; i++)
        sources[i] = 2 + TRIPLE * i;
    return inner_bind(parse, "Concat", 13, sources, count);
}

static bool qlinear_infer(struct op_infer *infer)
{
    const struct qlinear *op = infer->params;
    const int *sources = op->inner.sources;
    int typed = sources[op->first];
    if (!infer_expect_present(infer, sources, (size_t)op->inner.node.input_count))
        return false;
    infer->out[0]->dtype = infer->in[typed]->dtype;
    for (int i = op->first; i < op->inner.node.input_count; i++)
        if (!infer_expect_type(infer, sources[i], TYPES_BYTE) ||
            !infer_expect_zero_point(infer, sources[i], typed) ||
            !infer_expect_per_tensor(infer, sources[i] + 1, sources[i]))
            return false;
    return infer_expect_per_tensor(infer, op->output_scale, typed) && inner_infer(infer);
}

static bool qlinear_run(struct op_run *run)
{
    const struct qlinear *op = run->params;
    struct value **inputs = ARENA_NEW(run->arena, struct value *, op->inner.node.input_count);
    if (!inputs)
        return error_no_memory(run->error);
    inputs[0] = run->in[0];
    for (int i = op->first; i < op->inner.node.input_count; i++) {
        struct value *const *triple = run->in + op->inner.sources[i];
        inputs[i] = dequantized(run, triple[0], scalar_if_single(run, triple[1]),
                                scalar_if_single(run, triple[2]));
    }
    inputs[0] = inner_move_channels(run, inputs[0], false);
    const struct value *y = inner_move_channels(run, inner_run(run, inputs), true);
    const struct value *scale = op_scalar(run, DTYPE_F32, op_real(run, op->output_scale, 1));
    const struct value *zero =
        op_scalar(run, run->expected[0]->dtype, op_real(run, op->output_scale + 1, 0));
    return op_output_set(run, 0, APPLY(run, "QuantizeLinear", y, scale, zero));
}

/* clang-format off */
#define SHARED .domain = DOMAIN_MICROSOFT, .since = 1, .flags = OP_MAKES_OUTPUTS | OP_GAPS, \
    .traits = TRAIT_QUANTIZED, .exact_inputs = INPUTS_ALL, \
    .infer = qlinear_infer, .run = qlinear_run, .cost = inner_cost, .describe = inner_describe
#define QLINEAR(op, most, ...) \
    { .name = "QLinear" op, SHARED, .inputs = { (most) - 1, most }, \
      .data = &(const struct wrapped){ .name = op, __VA_ARGS__ }, \
      OP_PARAMS(struct qlinear, qlinear_parse) }

const struct op_def qlinear_ops[] = {
    QLINEAR("Add", 8, .opset = 14, .count = 2),
    QLINEAR("Mul", 8, .opset = 14, .count = 2),
    QLINEAR("Sigmoid", 5, .opset = 13, .count = 1),
    QLINEAR("LeakyRelu", 5, .opset = 16, .count = 1),
    QLINEAR("Softmax", 5, .count = 1),
    QLINEAR("ReduceMean", 5, .opset = 13, .count = 1),
    QLINEAR("AveragePool", 5, .opset = 11, .count = 1, .has_layout = true),
    QLINEAR("GlobalAveragePool", 5, .opset = 1, .count = 1, .has_layout = true),
    QLINEAR("Where", 9, .opset = 16, .count = 2, .has_condition = true),
    { .name = "QLinearConcat", SHARED, .inputs = { 5, VARIADIC },
      OP_PARAMS(struct qlinear, concat_parse) },
    { 0 },
};
/* clang-format on */
