/* Attention and FlexAttention. */
#include <inttypes.h>
#include <math.h>

#include "engine/ops/attention/heads.h"
#include "engine/ops/subgraph.h"

enum { MASK = 3, PAST_KEYS, PAST_VALUES, LENGTHS };
enum { SCORE_MOD, PROB_MOD, MODIFIERS };

struct standard {
    int64_t heads, kv_heads;           /* 0 where the shapes tell */
    int64_t left_window, right_window; /* keys that a query sees to each side; -1 for all */
    float scale, softcap;
    bool has_scale, causal;
    enum dtype softmax_type; /* DTYPE_UNKNOWN for the default */
    enum attention_stage tap_stage;
    const struct graph *modifiers[MODIFIERS]; /* FlexAttention's, or NULL */
};

static bool parse_shared(struct op_parse *parse)
{
    struct standard *op = parse->params;
    op->has_scale = attr_given(parse, "scale");
    if (op->has_scale)
        op->scale = attr_float(parse, "scale", 0);
    else
        attr_note_default(parse, "scale", "1/sqrt(head size)");
    if (attr_given(parse, "softmax_precision"))
        op->softmax_type = attr_dtype(parse, "softmax_precision", DTYPE_UNKNOWN);
    return !op->softmax_type || dtype_in(op->softmax_type, TYPES_FLOAT) ||
           op_fail(parse, ERROR_ATTRIBUTE, "softmax_precision is %s, and must be a float",
                   dtype_name(op->softmax_type));
}

static double scale_of(const struct standard *op, const struct value *q)
{
    return op->has_scale ? op->scale : attention_scale(0, q->shape.dims[3]);
}

/* The specification gives queries and keys half the scale each, so that 16-bit floats hold their
 * product. */
static struct value *half_scaled(struct op_run *run, const struct value *x, double scale,
                                 bool takes_sign)
{
    double root = copysign(sqrt(fabs(scale)), takes_sign ? scale : 1);
    return x ? APPLY(run, "Mul", x, op_scalar(run, x->dtype, root)) : NULL;
}

static bool attention_parse(struct op_parse *parse)
{
    struct standard *op = parse->params;
    op->heads = attr_int_in(parse, "q_num_heads", 0, 0, MAX_HEADS);
    op->kv_heads = attr_int_in(parse, "kv_num_heads", 0, 0, MAX_HEADS);
    op->softcap = attr_float(parse, "softcap", 0);
    op->causal = attr_flag(parse, "is_causal", false);
    op->left_window = op->right_window = -1;
    if (parse->opset >= 25) {
        op->left_window = attr_int_in(parse, "left_window_size", -1, -1, INT64_MAX);
        op->right_window = attr_int_in(parse, "right_window_size", -1, -1, INT64_MAX);
    }
    op->tap_stage = (enum attention_stage)attr_int_in(parse, "qk_matmul_output_mode", STAGE_PRODUCT,
                                                      STAGE_PRODUCT, STAGE_SOFTMAX);
    return parse_shared(parse);
}

/* Reads inputs 0 to 2, and sets the shape of output 0. */
static bool infer_operands(struct op_infer *infer, struct heads *q, struct heads *k,
                           struct heads *v)
{
    const struct standard *op = infer->params;
    int rank = RANK_UNKNOWN;
    for (int i = 0; i < 3; i++)
        rank = rank == RANK_UNKNOWN ? infer->in[i]->rank : rank;
    if (!infer_heads(infer, 0, op->heads, q) || !infer_expect_rank(infer, 1, rank, rank) ||
        !infer_expect_rank(infer, 2, rank, rank) || !infer_heads(infer, 1, op->kv_heads, k) ||
        !infer_heads(infer, 2, op->kv_heads, v) || !infer_heads_agree(infer, q, k, v))
        return false;
    if (rank == 3)
        FACT_SET_DIMS(infer->out[0], q->batch, q->length,
                      dim_multiply(infer->arena, q->count, v->size));
    else if (rank == 4)
        FACT_SET_DIMS(infer->out[0], q->batch, q->count, q->length, v->size);
    return true;
}

static bool attention_infer(struct op_infer *infer)
{
    const struct fact *mask = infer->in[MASK];
    struct heads q, k, v;
    if (!infer_operands(infer, &q, &k, &v))
        return false;
    struct dim total = k.length;
    if (infer->in[PAST_KEYS])
        total = dim_add(infer->arena, infer_dim(infer, PAST_KEYS, 2), total);
    if (mask && mask->rank > 0 && dim_above(mask->dims[mask->rank - 1], total))
        return op_fail(infer, ERROR_SHAPE, "the mask covers %s keys, and there are %s",
                       label_dim(mask->dims[mask->rank - 1]).text, label_dim(total).text);
    if (infer->in[LENGTHS] && infer->in[PAST_KEYS])
        return op_fail(infer, ERROR_ATTRIBUTE, "nonpad_kv_seqlen cannot go with past keys");
    enum dtype value_type = infer->in[2]->dtype;
    infer->out[2]->dtype = value_type;
    if (infer->out_count > 3)
        FACT_SET_DIMS(infer->out[3], q.batch, q.count, q.length, total);
    return infer_cache(infer, PAST_KEYS, &k, &v, total) &&
           infer_expect_type(infer, 2, TYPES_FLOAT) &&
           infer_expect_type(infer, PAST_VALUES,
                             value_type ? UINT32_C(1) << value_type : TYPES_FLOAT) &&
           infer_expect_type(infer, MASK, TYPES_NUMBER | TYPE(BOOL)) &&
           ((mask && !mask->rank) || infer_expect_score_rows(infer, MASK, &q)) &&
           infer_expect_type(infer, LENGTHS, TYPE(I64)) &&
           INFER_EXPECT_SHAPE(infer, LENGTHS, q.batch);
}

static double attention_cost(const struct op_infer *infer)
{
    const struct standard *op = infer->params;
    const struct fact *q = infer->in[0], *k = infer->in[1], *v = infer->in[2];
    double keys = (double)k->dims[k->rank - 2].size, rows = 1;
    keys += infer->in[PAST_KEYS] ? (double)infer->in[PAST_KEYS]->dims[2].size : 0;
    for (int i = 0; i < q->rank - 1; i++)
        rows *= (double)q->dims[i].size;
    double group = q->rank == 3 ? (double)op->heads / (double)op->kv_heads : 1;
    return rows * keys *
           ((double)q->dims[q->rank - 1].size + group * (double)v->dims[v->rank - 1].size);
}

static const struct value *mask_as_bias(struct op_run *run, const struct value *mask, int64_t keys)
{
    if (mask && !mask->shape.rank)
        mask = APPLY(run, "Expand", mask, OP_VECTOR(run, keys));
    if (!mask || mask->dtype != DTYPE_BOOL)
        return mask;
    return APPLY(run, "Where", mask, op_scalar(run, DTYPE_F32, 0),
                 op_scalar(run, DTYPE_F32, -INFINITY));
}

static bool expect_lengths(struct op_run *run, int64_t keys)
{
    const struct value *lengths = run->in[LENGTHS];
    for (int64_t entry = 0; lengths && entry < lengths->count; entry++)
        if (tensor_i64(lengths, entry) < 0 || tensor_i64(lengths, entry) > keys)
            return op_fail_element(run, ERROR_INDEX, LENGTHS, entry,
                                   "and there are %" PRId64 " keys", keys);
    return true;
}

/* Hides padding, and the keys outside each query's window. The queries follow the `past` keys, or
 * with lengths they are the last of each entry's keys. */
static const struct value *positions_as_bias(struct op_run *run, int64_t queries, int64_t keys,
                                             int64_t past)
{
    const struct standard *op = run->params;
    const struct value *lengths = run->in[LENGTHS];
    int64_t left = op->left_window, right = op->causal ? 0 : op->right_window;
    int64_t entries = lengths ? lengths->count : 1, rows = left < 0 && right < 0 ? 1 : queries;
    struct value *bias = op_host_tensor(run, DTYPE_F32, SHAPE(entries, 1, rows, keys));
    for (int64_t row = 0; bias && keys && row < entries * rows; row++) {
        int64_t length = lengths ? tensor_i64(lengths, row / rows) : keys;
        int64_t position = (lengths ? length - queries : past) + row % rows;
        float *numbers = tensor_at(bias, row * keys);
        for (int64_t i = 0; i < keys; i++) {
            bool seen = i < length && (left < 0 || position - i <= left) &&
                        (right < 0 || i - position <= right);
            numbers[i] = seen ? 0 : -INFINITY;
        }
    }
    return bias;
}

static bool attention_node_run(struct op_run *run)
{
    const struct standard *op = run->params;
    struct value *past = run->in[PAST_KEYS], *q = split_heads(run, run->in[0], op->heads);
    struct value *k = append_to_past(run, past, split_heads(run, run->in[1], op->kv_heads));
    struct value *v =
        append_to_past(run, run->in[PAST_VALUES], split_heads(run, run->in[2], op->kv_heads));
    if (!op_output_set(run, 1, k) || !op_output_set(run, 2, v))
        return false;
    int64_t keys = k->shape.dims[2], past_keys = past ? past->shape.dims[2] : 0;
    if (op_failed(run) || !expect_lengths(run, keys))
        return false;
    /* The kernel masks a plain triangle by itself. */
    bool needs_bias = run->in[LENGTHS] || op->left_window >= 0 || op->right_window >= 0;
    struct attention attention = {
        .q = q,
        .k = k,
        .v = v,
        .scale = scale_of(op, q),
        .softcap = op->softcap,
        .biases = { mask_as_bias(run, run->in[MASK], keys),
                    needs_bias ? positions_as_bias(run, q->shape.dims[2], keys, past_keys) : NULL },
        .pasts = op->causal && !needs_bias ? same_past(run, q, past_keys) : NULL,
        .zero_masked_rows = true,
        .hidden = -INFINITY,
        .score_type = q->dtype,
        .softmax_type = op->softmax_type ? op->softmax_type : q->dtype,
        .tap = op_output_new(run, 3, NULL),
        .tap_stage = op->tap_stage,
    };
    if (dtype_size(q->dtype) < sizeof(float)) {
        attention.q = half_scaled(run, q, attention.scale, true);
        attention.k = half_scaled(run, k, attention.scale, false);
        attention.scale = 1;
    }
    return attend(run, attention);
}

static bool flex_parse(struct op_parse *parse)
{
    static const char *const names[MODIFIERS] = { "score_mod", "prob_mod" };
    struct standard *op = parse->params;
    for (int i = 0; i < MODIFIERS; i++) {
        if (!attr_given(parse, names[i]))
            continue;
        op->modifiers[i] = attr_graph(parse, names[i]);
        if (!subgraph_expect(parse, op->modifiers[i], 1, 1))
            return false;
    }
    return parse_shared(parse);
}

static enum dtype flex_score_type(const struct standard *op, enum dtype dtype)
{
    return op->softmax_type ? op->softmax_type : dtype_compute(dtype);
}

static bool flex_infer(struct op_infer *infer)
{
    const struct standard *op = infer->params;
    struct heads q, k, v;
    struct fact **facts = subgraph_drafts(infer, 2);
    for (int i = 0; i < 3; i++)
        if (!infer_expect_rank(infer, i, 4, 4))
            return false;
    if (!facts || !infer_operands(infer, &q, &k, &v))
        return false;
    facts[0]->dtype = flex_score_type(op, infer->out[0]->dtype);
    FACT_SET_DIMS(facts[0], q.batch, q.count, q.length, k.length);
    for (int i = 0; infer->subgraph && i < MODIFIERS; i++)
        if (op->modifiers[i])
            infer->subgraph(infer, op->modifiers[i], (const struct fact *const *)facts, facts + 1);
    return true;
}

/* The executor leaves it to an operator with subgraphs to check its concrete inputs. */
static bool flex_check(struct op_run *run)
{
    struct draft drafts[4];
    const struct fact *in[OP_PADDING] = { 0 };
    struct fact *out = draft_init(&drafts[3]);
    for (int i = 0; i < 3; i++) {
        const struct value *value = run->in[i];
        if (!value || !value_is_real(value) || !dtype_in(value->dtype, TYPES_FLOAT) ||
            value->dtype != run->in[0]->dtype)
            return op_fail(run, ERROR_TYPE, "the inputs must be three tensors of one float type");
        fact_from_value(draft_init(&drafts[i]), value);
        in[i] = &drafts[i].fact;
    }
    return flex_infer(&(struct op_infer){
        .params = run->params, .in = in, .out = &out, .arena = run->arena, .error = run->error });
}

static struct value *flex_scores(struct op_run *run)
{
    double scale = scale_of(run->params, run->in[0]);
    const struct value *k = APPLY_WITH(run, "Transpose", ATTRS(INTS_ATTR("perm", 0, 1, 3, 2)),
                                       half_scaled(run, run->in[1], scale, false));
    return grouped_product(run, half_scaled(run, run->in[0], scale, true), k);
}

static bool flex_advance(struct op_run *run, struct op_iteration *iteration)
{
    const struct standard *op = run->params;
    if (!iteration->results && !flex_check(run))
        return false;
    const struct value *q = run->in[0],
                       *x = iteration->results ? iteration->results[0] : flex_scores(run);
    enum dtype dtype = flex_score_type(op, q->dtype);
    struct shape scores = q->shape;
    scores.dims[3] = run->in[1]->shape.dims[2];
    /* The modifier that has just run, if any. */
    int done = iteration->results ? (int)iteration->completed - 1 + !op->modifiers[SCORE_MOD] : -1;
    if (done >= 0 && (!value_is_real(x) || x->dtype != dtype || !shape_equal(&x->shape, &scores)))
        return op_fail(run, ERROR_SHAPE, "%s gives %s, and must give %s%s as it was given",
                       op->modifiers[done]->attribute, label_value(x).text,
                       dtype_table[dtype].brief, label_shape(&scores).text);
    x = op_convert(run, x, dtype);
    for (int next = done + 1; next < MODIFIERS; next++) {
        x = next == PROB_MOD ? APPLY(run, "Softmax", x) : x;
        if (op->modifiers[next]) {
            iteration->graph = op->modifiers[next];
            iteration->arguments[0] = value_retain(x);
            return true;
        }
    }
    x = grouped_product(run, x, op_convert(run, run->in[2], dtype));
    run->out[0] = value_retain(op_convert(run, x, q->dtype));
    return true;
}

/* clang-format off */
#define ATTENTION .name = "Attention", .traits = TRAIT_EXPONENTIATES, \
      .outputs = { 1, 4 }, .types = TYPES_FLOAT, \
    .same_type = INPUT(1) | INPUT(PAST_KEYS), .flags = OP_MAKES_OUTPUTS, \
    OP_PARAMS(struct standard, attention_parse), .infer = attention_infer, \
    .run = attention_node_run, .cost = attention_cost, .gpu_types = GPU_NUMBERS, \
    .host_inputs = INPUT(LENGTHS)

const struct op_def attention_ops[] = {
    { ATTENTION, .since = 23, .inputs = { 3, 6 } },
    { ATTENTION, .since = 24, .inputs = { 3, 7 } },
    { .name = "FlexAttention", .traits = TRAIT_EXPONENTIATES,
      .domain = "ai.onnx.preview", .since = 1, .inputs = { 3, 3 },
      .types = TYPES_FLOAT, .same_type = INPUTS_ALL, OP_PARAMS(struct standard, flex_parse),
      .infer = flex_infer, .advance = flex_advance, .cost = attention_cost },
    { 0 },
};
/* clang-format on */
