/* onnxruntime's GroupQueryAttention: causal, with a cache that each batch entry fills to its own
 * length. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/attention/heads.h"

enum { PAST_KEYS = 3, PAST_VALUES, LAST, TOTAL, COSINES, SINES, POSITIONS, BIAS, SINKS, SCALES };

struct grouped {
    int64_t heads, kv_heads, window;
    float scale, softcap;
    bool rotary, interleaved, smooth;
    int tap; /* 1 for the scores before the softmax, and 2 for those after it */
};

static bool grouped_parse(struct op_parse *parse)
{
    struct grouped *op = parse->params;
    op->heads = attr_heads(parse, "num_heads");
    op->kv_heads = attr_heads(parse, "kv_num_heads");
    op->window = attr_int_in(parse, "local_window_size", -1, -1, INT64_MAX);
    op->scale = attr_float(parse, "scale", 0);
    op->softcap = attr_float(parse, "softcap", 0);
    op->rotary = attr_flag(parse, "do_rotary", false);
    op->interleaved = attr_flag(parse, "rotary_interleaved", false);
    op->smooth = attr_int(parse, "smooth_softmax", 0) == 1;
    op->tap = (int)attr_int_in(parse, "qk_output", 0, 0, 2);
    if (strcmp(attr_string(parse, "k_quant_type", "NONE"), "NONE") != 0 ||
        strcmp(attr_string(parse, "v_quant_type", "NONE"), "NONE") != 0 ||
        parse->node->input_count > SCALES)
        return op_fail(parse, ERROR_UNSUPPORTED, "a quantised cache is not implemented");
    if (!op->window)
        return op_fail(parse, ERROR_ATTRIBUTE, "a local_window_size of 0 leaves no key to see");
    const struct node *node = parse->node;
    return op->tap || node->output_count < 4 || (node->outputs && !node->outputs[3]) ||
           op_fail(parse, ERROR_ATTRIBUTE, "output 3 needs the attribute qk_output");
}

static bool infer_operands(struct op_infer *infer, struct heads *q, struct heads *k,
                           struct heads *v)
{
    const struct grouped *op = infer->params;
    if (!INFER_EXPECT_PRESENT(infer, 0, LAST, TOTAL))
        return false;
    if (!infer->in[1] != !infer->in[2])
        return op_fail(infer, ERROR_ATTRIBUTE,
                       "the keys and values (inputs 1 and 2) come together");
    int64_t heads = infer->in[1] ? op->heads : op->heads + 2 * op->kv_heads;
    if (!infer_expect_rank(infer, 0, 3, 3) || !infer_heads(infer, 0, heads, q))
        return false;
    q->count = dim_of(op->heads);
    *k = *v = (struct heads){ q->batch, dim_of(op->kv_heads), q->length, q->size };
    struct dim width = dim_multiply(infer->arena, k->count, k->size);
    return INFER_EXPECT_SHAPE(infer, 1, q->batch, q->length, width) &&
           INFER_EXPECT_SHAPE(infer, 2, q->batch, q->length, width) &&
           infer_heads_agree(infer, q, k, v);
}

static bool expect_rotation(struct op_infer *infer, const struct heads *q)
{
    struct dim rows = infer_dim(infer, COSINES, 0), pairs = infer_dim(infer, COSINES, 1);
    if (!infer->in[COSINES] || !infer->in[SINES])
        return op_fail(infer, ERROR_ATTRIBUTE, "do_rotary needs inputs %d and %d", COSINES, SINES);
    if (dim_above(pairs, dim_floor_divide(infer->arena, q->size, dim_of(2))))
        return op_fail(infer, ERROR_SHAPE, "%s pairs cannot turn in a head of size %s",
                       label_dim(pairs).text, label_dim(q->size).text);
    return INFER_EXPECT_SHAPE(infer, COSINES, rows, pairs) &&
           INFER_EXPECT_SHAPE(infer, SINES, rows, pairs) &&
           infer_expect_type(infer, POSITIONS, TYPE(I64)) &&
           INFER_EXPECT_SHAPE(infer, POSITIONS, q->batch, q->length);
}

static bool grouped_infer(struct op_infer *infer)
{
    struct heads q, k, v;
    if (!infer_operands(infer, &q, &k, &v) || !infer_expect_type(infer, LAST, TYPE(I32)) ||
        !infer_expect_type(infer, TOTAL, TYPE(I32)) || !infer_expect_single(infer, TOTAL))
        return false;
    struct dim total = infer_single(infer, TOTAL, dim_unknown()), room = total;
    if (infer->in[PAST_KEYS])
        room = dim_max(infer->arena, total, infer_dim(infer, PAST_KEYS, 2));
    if (dim_above(q.length, total))
        return op_fail(infer, ERROR_SHAPE, "total_sequence_length is %s, and %s tokens are new",
                       label_dim(total).text, label_dim(q.length).text);
    if (dim_differ(fact_count(infer->arena, infer->in[LAST]), q.batch))
        return INFER_EXPECT_SHAPE(infer, LAST, q.batch);
    FACT_SET_DIMS(infer->out[0], q.batch, q.length, dim_multiply(infer->arena, q.count, q.size));
    if (infer->out_count > 3)
        FACT_SET_DIMS(infer->out[3], q.batch, q.count, q.length, total);
    return infer_cache(infer, PAST_KEYS, &k, &v, room) &&
           (!((const struct grouped *)infer->params)->rotary || expect_rotation(infer, &q)) &&
           INFER_EXPECT_SHAPE(infer, BIAS, dim_unknown(), dim_unknown(), q.length, total) &&
           infer_expect_score_rows(infer, BIAS, &q) && INFER_EXPECT_SHAPE(infer, SINKS, q.count);
}

static double grouped_cost(const struct op_infer *infer)
{
    const struct fact *out = infer->out[0], *past = infer->in[PAST_KEYS];
    struct dim total = infer_single((struct op_infer *)infer, TOTAL, dim_unknown());
    double cost = dim_known(total)
                      ? (double)total.size
                      : (double)out->dims[1].size + (past ? (double)past->dims[2].size : 0);
    for (int i = 0; i < 3; i++)
        cost *= (double)out->dims[i].size;
    return 2 * cost;
}

/* For each batch entry, how many keys it has in all and how many of them are old. The first
 * prompt has no past, and is padded on the right. */
static bool read_lengths(struct op_run *run, int64_t *lengths, int64_t *pasts)
{
    int64_t recent = run->in[0]->shape.dims[1], total = op_int(run, TOTAL, 0);
    int64_t cached = run->in[PAST_KEYS] ? run->in[PAST_KEYS]->shape.dims[2] : 0;
    int64_t least = recent == total ? min_i64(recent, 1) : recent,
            most = min_i64(total - recent, cached) + recent;
    for (int64_t i = 0; i < run->in[LAST]->count; i++) {
        lengths[i] = tensor_i64(run->in[LAST], i) + 1;
        pasts[i] = max_i64(lengths[i] - recent, 0);
        if (lengths[i] < least || lengths[i] > most)
            return op_fail_element(run, ERROR_INDEX, LAST, i,
                                   "and the last key's position must be from %" PRId64
                                   " to %" PRId64,
                                   least - 1, most - 1);
    }
    return true;
}

/* Makes a present cache: each entry's past, what is new, and zeros. */
static struct value *fill_cache(struct op_run *run, int output, const struct value *recent,
                                const int64_t *pasts)
{
    const struct value *past = run->in[PAST_KEYS + output - 1];
    struct value *cache = op_output_new(run, output, NULL);
    if (!cache || !cache->count)
        return cache;
    const int64_t *dims = cache->shape.dims, added = recent->shape.dims[2] * dims[3];
    size_t size = dtype_size(cache->dtype);
    for (int64_t head = 0; head < dims[0] * dims[1]; head++) {
        int64_t start = head * dims[2] * dims[3], old = pasts[head / dims[1]] * dims[3];
        if (past)
            memcpy(tensor_at(cache, start), tensor_at(past, head * past->shape.dims[2] * dims[3]),
                   (size_t)old * size);
        memcpy(tensor_at(cache, start + old), tensor_at(recent, head * added),
               (size_t)added * size);
        memset(tensor_at(cache, start + old + added), 0,
               (size_t)(dims[2] * dims[3] - old - added) * size);
    }
    return cache;
}

static void read_operands(struct op_run *run, struct value **parts, const int64_t *pasts)
{
    const struct grouped *op = run->params;
    const int64_t *dims = run->in[0]->shape.dims,
                  counts[] = { op->heads, op->kv_heads, op->kv_heads };
    if (run->in[1]) {
        for (int i = 0; i < 3; i++)
            parts[i] = split_heads(run, run->in[i], counts[i]);
    } else {
        const struct value *all = split_heads(run, run->in[0], op->heads + 2 * op->kv_heads);
        op_apply(run, "Split", ATTRS(INT_ATTR("axis", 1)), VALUES(all, op_vector(run, counts, 3)),
                 parts, 3);
    }
    if (!op->rotary)
        return;
    const struct value *given = run->in[POSITIONS];
    if (given && given->count && dims[1] == op_int(run, TOTAL, 0)) /* a first prompt counts up */
        given = OP_VECTOR(run, tensor_i64(given, 0));
    const struct rotation rotation = {
        .cosines = run->in[COSINES],
        .sines = run->in[SINES],
        .positions = token_positions(run, dims[0], dims[1], given, pasts),
        .interleaved = op->interleaved,
    };
    for (int i = 0; i < 2; i++)
        parts[i] = rotate(run, parts[i], &rotation);
}

static bool grouped_run(struct op_run *run)
{
    const struct grouped *op = run->params;
    int64_t *lengths = op_scratch(run, run->in[LAST]->count, sizeof *lengths);
    int64_t *pasts = op_scratch(run, run->in[LAST]->count, sizeof *pasts);
    struct value *parts[3];
    if (op_failed(run) || !read_lengths(run, lengths, pasts))
        return false;
    read_operands(run, parts, pasts);
    if (op_failed(run))
        return false;
    struct attention attention = {
        .q = parts[0],
        .k = fill_cache(run, 1, parts[1], pasts),
        .v = fill_cache(run, 2, parts[2], pasts),
        .scale = attention_scale(op->scale, parts[0]->shape.dims[3]),
        .softcap = op->softcap,
        .biases = { run->in[BIAS] },
        .sinks = run->in[SINKS],
        .lengths = lengths,
        .pasts = pasts,
        .window = max_i64(op->window, 0),
        .hidden = -INFINITY,
        .tap = op_output_new(run, 3, NULL),
        .tap_stage = op->tap == 2 ? STAGE_SOFTMAX : STAGE_MASKED,
        .tap_hides = true,
    };
    if (op->smooth && !attention.sinks)
        attention.sinks = APPLY(run, "ConstantOfShape", OP_VECTOR(run, op->heads));
    return attend(run, attention);
}

/* clang-format off */
const struct op_def group_attention_ops[] = {
    { .name = "GroupQueryAttention", .traits = TRAIT_EXPONENTIATES,
      .domain = DOMAIN_MICROSOFT, .since = 1, .inputs = { 7, 14 },
      .outputs = { 3, 4 }, .types = TYPES_FLOAT & ~TYPE(F64),
      .same_type = ~(INPUT(LAST) | INPUT(TOTAL) | INPUT(POSITIONS)),
      .flags = OP_MAKES_OUTPUTS | OP_GAPS, OP_PARAMS(struct grouped, grouped_parse),
      .infer = grouped_infer, .run = grouped_run, .cost = grouped_cost },
    { 0 },
};
/* clang-format on */
