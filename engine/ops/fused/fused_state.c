/* onnxruntime's forms of LinearAttention and CausalConvWithState, and the gates around them. Each
 * is built from ONNX's own operators. */
#include <inttypes.h>
#include <string.h>

#include "engine/ops/attention/heads.h"
#include "engine/ops/refuse.h"

enum { KEYS = 1, VALUES_IN, STATE, DECAY, BETA };

struct linear {
    int64_t heads, kv_heads;
    float scale;
    const char *rule;
    bool gated, delta;
};

static bool linear_parse(struct op_parse *parse)
{
    static const char *const rules[] = { "gated_delta", "gated", "delta", "linear", NULL };
    struct linear *op = parse->params;
    int rule = attr_choice(parse, "update_rule", rules);
    if (op_failed(parse))
        return false;
    op->rule = rules[rule];
    op->gated = text_starts_with(op->rule, "gated");
    op->delta = strstr(op->rule, "delta") != NULL;
    op->heads = attr_heads(parse, "q_num_heads");
    op->kv_heads = attr_heads(parse, "kv_num_heads");
    op->scale = attr_float(parse, "scale", 0);
    attr_int(parse, "chunk_size", 64); /* a hint for speed */
    if (!op_failed(parse) && op->heads % op->kv_heads && op->kv_heads % op->heads)
        return op_fail(parse, ERROR_ATTRIBUTE,
                       "of q_num_heads and kv_num_heads, neither divides the other");
    return refuse_attribute(parse, "state_window", 0);
}

/* Here several heads of values may also share one of queries, or one of keys. */
static bool linear_infer(struct op_infer *infer)
{
    const struct linear *op = infer->params;
    struct heads q, v;
    struct dim width = infer_dim(infer, KEYS, 2), any = dim_unknown();
    if (!infer_expect_rank(infer, 0, 3, 3) || !infer_expect_rank(infer, VALUES_IN, 3, 3) ||
        !infer_heads(infer, 0, op->heads, &q) || !infer_heads(infer, VALUES_IN, op->kv_heads, &v) ||
        (op->gated && !INFER_EXPECT_PRESENT(infer, DECAY)) ||
        (op->delta && !INFER_EXPECT_PRESENT(infer, BETA)))
        return false;
    if (dim_known(width) && dim_known(q.size) &&
        (!width.size || !q.size.size || width.size % q.size.size ||
         op->kv_heads % (width.size / q.size.size)))
        return op_fail(infer, ERROR_SHAPE,
                       "keys of width %" PRId64 " make no heads of size %" PRId64 " that %" PRId64
                       " heads of values could share",
                       width.size, q.size.size, op->kv_heads);
    FACT_SET_DIMS(infer->out[0], q.batch, q.length,
                  dim_multiply(infer->arena, dim_of(max_i64(op->heads, op->kv_heads)), v.size));
    FACT_SET_DIMS(infer->out[1], q.batch, v.count, q.size, v.size);
    if (infer->in[STATE])
        infer->out[1]->dtype = infer->in[STATE]->dtype;
    for (int i = KEYS; i <= BETA; i++)
        if (i != STATE && !INFER_EXPECT_SHAPE(infer, i, q.batch, q.length, any))
            return false;
    return infer_expect_shape(infer, STATE, 4, infer->out[1]->dims);
}

static double linear_cost(const struct op_infer *infer)
{
    const struct linear *op = infer->params;
    double cost = 1 + op->delta + (double)max_i64(op->heads / op->kv_heads, 1);
    for (int i = 0; i < 3; i++)
        cost *= (double)infer->in[VALUES_IN]->dims[i].size;
    return cost * (double)infer->in[0]->dims[2].size / (double)op->heads;
}

/* [batch, length, heads * size], with each head repeated until there are at least `wanted`. */
static const struct value *repeat_heads(struct op_run *run, const struct value *x, int64_t size,
                                        int64_t wanted)
{
    const int64_t *dims = x->shape.dims, heads = dims[2] / size;
    if (heads >= wanted)
        return x;
    x = APPLY(run, "Expand", op_view(run, x, SHAPE(dims[0], dims[1], heads, 1, size)),
              OP_VECTOR(run, wanted / heads, 1));
    return op_view(run, x, SHAPE(dims[0], dims[1], wanted * size));
}

static bool linear_run(struct op_run *run)
{
    const struct linear *op = run->params;
    int64_t size = run->in[0]->shape.dims[2] / op->heads;
    struct value *results[2] = { 0 };
    op_apply(run, "LinearAttention",
             ATTRS(INT_ATTR("q_num_heads", max_i64(op->heads, op->kv_heads)),
                   INT_ATTR("kv_num_heads", op->kv_heads), FLOAT_ATTR("scale", op->scale),
                   STRING_ATTR("update_rule", op->rule)),
             VALUES(repeat_heads(run, run->in[0], size, op->kv_heads),
                    repeat_heads(run, run->in[KEYS], size, op->kv_heads), run->in[VALUES_IN],
                    run->in[STATE], op->gated ? run->in[DECAY] : NULL,
                    op->delta ? run->in[BETA] : NULL),
             results, 2);
    return op_output_set(run, 0, results[0]) && op_output_set(run, 1, results[1]);
}

struct convolution {
    int64_t dilation;
    bool swish, channels_last;
};

static bool convolution_parse(struct op_parse *parse)
{
    struct convolution *op = parse->params;
    op->swish = ATTR_CHOICE(parse, "activation", "none", "silu", "swish") != 0;
    op->dilation = attr_int_in(parse, "dilation", 1, 1, INT32_MAX);
    op->channels_last = attr_flag(parse, "channels_last", false);
    return refuse_attribute(parse, "ndim", 1) && refuse_attribute(parse, "state_window", 0) &&
           refuse_attribute(parse, "state_update_capacity", 0) &&
           refuse_attribute(parse, "state_channels_last", -1) &&
           refuse_attribute(parse, "state_length", 0) &&
           refuse_attribute(parse, "input_channels", 0) &&
           refuse_attribute(parse, "input_channel_offset", 0) &&
           (!parse_has_output(parse, 2) ||
            op_fail(parse, ERROR_UNSUPPORTED, "state_update (output 2) is not implemented"));
}

/* Where the channels are last, they may have several axes. */
static bool convolution_infer(struct op_infer *infer)
{
    const struct convolution *op = infer->params;
    const struct fact *x = infer->in[0];
    struct dim taps = infer_dim(infer, 1, 2), channels = infer_dim(infer, 0, 1 + op->channels_last);
    if (dim_is(taps, 0))
        return op_fail(infer, ERROR_SHAPE, "the kernel is empty");
    if (!infer_expect_rank(infer, 0, 3, op->channels_last ? MAX_RANK : 3))
        return false;
    for (int axis = 3; axis < x->rank; axis++)
        channels = dim_multiply(infer->arena, channels, x->dims[axis]);
    if (x->rank != RANK_UNKNOWN) {
        fact_set_dims(infer->out[0], x->rank, x->dims);
        fact_set_dims(infer->out[1], x->rank, x->dims);
        infer->out[1]->dims[op->channels_last ? 1 : 2] = dim_multiply(
            infer->arena, dim_subtract(infer->arena, taps, dim_of(1)), dim_of(op->dilation));
    }
    return INFER_EXPECT_SHAPE(infer, 1, channels, dim_of(1), taps) &&
           INFER_EXPECT_SHAPE(infer, 2, channels) &&
           (x->rank == RANK_UNKNOWN ||
            infer_expect_shape(infer, STATE, x->rank, infer->out[1]->dims));
}

static double convolution_cost(const struct op_infer *infer)
{
    double cost = (double)infer->in[1]->dims[2].size;
    for (int i = 0; i < infer->in[0]->rank; i++)
        cost *= (double)infer->in[0]->dims[i].size;
    return cost;
}

/* Between the node's layout and [batch, channels, length], either way. */
static struct value *swap_channels(struct op_run *run, struct value *x)
{
    if (!x || !((const struct convolution *)run->params)->channels_last)
        return x;
    const struct shape *shape = &x->shape;
    x = op_view(run, x,
                SHAPE(shape->dims[0], shape->dims[1], shape_product(shape, 2, shape->rank)));
    return APPLY_WITH(run, "Transpose", ATTRS(INTS_ATTR("perm", 0, 2, 1)), x);
}

static bool convolution_run(struct op_run *run)
{
    const struct convolution *op = run->params;
    struct value *x = swap_channels(run, run->in[0]), *past = swap_channels(run, run->in[STATE]);
    int64_t kept;
    if (op_failed(run))
        return false;
    if (!checked_multiply(run->in[1]->shape.dims[2] - 1, op->dilation, &kept))
        return op_fail(run, ERROR_SHAPE, "the length of the state overflows");
    struct value *whole = past ? append_to_past(run, past, x)
                               : APPLY(run, "Pad", x, OP_VECTOR(run, 0, 0, kept, 0, 0, 0));
    struct value *state = APPLY(run, "Slice", whole, OP_VECTOR(run, x->shape.dims[2]),
                                OP_VECTOR(run, INT64_MAX), OP_VECTOR(run, 2));
    if (x->count)
        x = APPLY_WITH(
            run, "Conv",
            ATTRS(INT_ATTR("group", x->shape.dims[1]), INTS_ATTR("dilations", op->dilation)),
            op_convert(run, whole, DTYPE_F32), op_convert(run, run->in[1], DTYPE_F32),
            op_convert(run, run->in[2], DTYPE_F32));
    if (op->swish)
        x = APPLY(run, "Swish", x);
    return op_output_set(run, 0, swap_channels(run, x)) &&
           op_output_set(run, 1, swap_channels(run, state));
}

static struct value *as_float(struct op_run *run, int input)
{
    return op_convert(run, run->in[input], DTYPE_F32);
}

static bool expect_like_input(struct op_infer *infer, int input)
{
    const struct fact *x = infer->in[0];
    return x->rank == RANK_UNKNOWN || infer_expect_shape(infer, input, x->rank, x->dims);
}

static bool gates_parse(struct op_parse *parse)
{
    return !parse_has_output(parse, 1) || parse_has_input(parse, 3) ||
           op_fail(parse, ERROR_ATTRIBUTE, "beta (output 1) needs b (input 3)");
}

static bool gates_infer(struct op_infer *infer)
{
    struct dim heads = infer_dim(infer, 0, 2);
    return infer_expect_rank(infer, 0, 3, 3) && infer_like_input(infer) &&
           infer_expect_type(infer, 1, TYPE(F32)) && infer_expect_type(infer, 2, TYPE(F32)) &&
           INFER_EXPECT_SHAPE(infer, 1, heads) && INFER_EXPECT_SHAPE(infer, 2, heads) &&
           expect_like_input(infer, 3);
}

static bool gates_run(struct op_run *run)
{
    const struct value *step =
        APPLY(run, "Softplus", APPLY(run, "Add", as_float(run, 0), run->in[1]));
    return op_output_set(run, 0, APPLY(run, "Mul", step, run->in[2])) &&
           op_output_set(run, 1, run->in[3] ? APPLY(run, "Sigmoid", as_float(run, 3)) : step);
}

struct gated_norm {
    float epsilon;
    bool sigmoid;
};

static bool norm_parse(struct op_parse *parse)
{
    struct gated_norm *op = parse->params;
    op->epsilon = attr_float(parse, "epsilon", 1e-5F);
    op->sigmoid = ATTR_CHOICE(parse, "activation", "silu", "swish", "sigmoid") == 2;
    return true;
}

static bool norm_infer(struct op_infer *infer)
{
    const struct fact *x = infer->in[0];
    struct dim width = x->rank > 0 ? x->dims[x->rank - 1] : dim_unknown();
    struct dim size = infer_dim(infer, 1, 0);
    if (dim_is(size, 0) || (dim_known(width) && dim_known(size) && width.size % size.size))
        return op_fail(infer, ERROR_SHAPE, "the width %s does not split into groups of %s",
                       label_dim(width).text, label_dim(size).text);
    return infer_expect_rank(infer, 0, 1, MAX_RANK) && infer_expect_rank(infer, 1, 1, 1) &&
           expect_like_input(infer, 2) && infer_like_input(infer);
}

static bool norm_run(struct op_run *run)
{
    const struct gated_norm *op = run->params;
    const struct shape *groups = SHAPE(run->in[0]->count / run->in[1]->count, run->in[1]->count);
    const struct value *normal =
        APPLY_WITH(run, "RMSNormalization", ATTRS(FLOAT_ATTR("epsilon", op->epsilon)),
                   op_view(run, as_float(run, 0), groups), as_float(run, 1));
    const struct value *gate = APPLY(run, op->sigmoid ? "Sigmoid" : "Swish", as_float(run, 2));
    return op_output_set(run, 0, APPLY(run, "Mul", normal, op_view(run, gate, groups)));
}

static bool add_parse(struct op_parse *parse)
{
    return REFUSE_INPUTS(parse, 3, "gate_weight");
}

static bool add_infer(struct op_infer *infer)
{
    struct draft gate;
    fact_copy(draft_init(&gate), infer->in[0]);
    if (!infer_expect_rank(infer, 0, 1, MAX_RANK) || !expect_like_input(infer, 1) ||
        !infer_like_input(infer))
        return false;
    if (gate.fact.rank == RANK_UNKNOWN)
        return true;
    gate.dims[gate.fact.rank - 1] = dim_of(1);
    return infer_expect_shape(infer, 2, gate.fact.rank, gate.dims);
}

static bool add_run(struct op_run *run)
{
    return op_output_set(run, 0,
                         APPLY(run, "Add", run->in[0], APPLY(run, "Mul", run->in[1], run->in[2])));
}

/* clang-format off */
#define CONTRIBUTED .domain = DOMAIN_MICROSOFT, .since = 1, .types = TYPES_FLOAT & ~TYPE(F64), \
    .flags = OP_MAKES_OUTPUTS

const struct op_def fused_state_ops[] = {
    { .name = "LinearAttention", CONTRIBUTED, .traits = TRAIT_EXPONENTIATES, .inputs = { 3, 6 },
      .outputs = { 2, 2 }, .same_type = ~INPUT(STATE), OP_PARAMS(struct linear, linear_parse),
      .infer = linear_infer, .run = linear_run, .cost = linear_cost },
    { .name = "CausalConvWithState", CONTRIBUTED, .inputs = { 2, 4 }, .outputs = { 2, 3 },
      .same_type = INPUTS_ALL, OP_PARAMS(struct convolution, convolution_parse),
      .infer = convolution_infer, .run = convolution_run, .cost = convolution_cost },
    { .name = "LinearAttentionGate", CONTRIBUTED, .inputs = { 3, 4 }, .outputs = { 1, 2 },
      .same_type = INPUT(3), .exact_inputs = INPUT(1) | INPUT(2), .parse = gates_parse,
      .infer = gates_infer, .run = gates_run },
    { .name = "GatedRMSNorm", CONTRIBUTED, .inputs = { 3, 3 }, .same_type = INPUTS_ALL,
      OP_PARAMS(struct gated_norm, norm_parse), .infer = norm_infer, .run = norm_run },
    { .name = "GatedAdd", CONTRIBUTED, .inputs = { 3, 4 }, .same_type = INPUTS_ALL,
      .parse = add_parse, .infer = add_infer, .run = add_run },
    { 0 },
};
/* clang-format on */
