/* onnxruntime's GroupQueryAttention, with a cache that each batch entry fills to its own length. */
#include <inttypes.h>
#include <math.h>

#include "engine/ops/attention/group_cache.h"
#include "engine/ops/attention/heads.h"
#include "engine/ops/refuse.h"

enum { PAST_KEYS = 3, PAST_VALUES, LAST, TOTAL, COSINES, SINES, POSITIONS, BIAS, SINKS };
enum { KEY_SCALE = SINKS + 1, VALUE_SCALE, QUERY_NORM, KEY_NORM, QUERY_LENGTHS };

enum cache_scaling { UNSCALED, PER_TENSOR, PER_CHANNEL };

struct grouped {
    int64_t heads, kv_heads, window;
    float scale, softcap;
    float epsilons[2]; /* of the queries' norm and the keys' */
    bool causal, rotary, interleaved, smooth, sliding_cache;
    int tap;                        /* 1 for the scores before the softmax, and 2 for those after */
    enum cache_scaling scalings[2]; /* of the keys and the values */
    int cache_bits;                 /* 0 where the cache's type tells */
};

static bool parse_cache(struct op_parse *parse, struct grouped *op)
{
    op->sliding_cache = attr_flag(parse, "sliding_window_cache", false);
    op->scalings[0] = ATTR_CHOICE(parse, "k_quant_type", "NONE", "PER_TENSOR", "PER_CHANNEL");
    op->scalings[1] = ATTR_CHOICE(parse, "v_quant_type", "NONE", "PER_TENSOR", "PER_CHANNEL");
    op->cache_bits = (int)attr_int_in(parse, "kv_cache_bit_width", 0, 0, 8);
    if (op->cache_bits % 4)
        return op_fail(parse, ERROR_ATTRIBUTE, "kv_cache_bit_width is %d, and must be 4 or 8",
                       op->cache_bits);
    if (!op->scalings[0] != !op->scalings[1] || (op->cache_bits && !op->scalings[0]))
        return op_fail(parse, ERROR_ATTRIBUTE,
                       "a quantised cache needs both k_quant_type and v_quant_type");
    return !op->sliding_cache || op->window > 0 ||
           op_fail(parse, ERROR_ATTRIBUTE, "sliding_window_cache needs a local_window_size");
}

static bool grouped_parse(struct op_parse *parse)
{
    struct grouped *op = parse->params;
    op->heads = attr_heads(parse, "num_heads");
    op->kv_heads = attr_heads(parse, "kv_num_heads");
    op->causal = attr_int_in(parse, "causal", 1, 0, 1);
    op->window = attr_int_in(parse, "local_window_size", -1, -1, INT64_MAX);
    op->scale = attr_float(parse, "scale", 0);
    op->softcap = attr_float(parse, "softcap", 0);
    op->rotary = attr_flag(parse, "do_rotary", false);
    op->interleaved = attr_flag(parse, "rotary_interleaved", false);
    op->smooth = attr_int(parse, "smooth_softmax", 0) == 1;
    op->tap = (int)attr_int_in(parse, "qk_output", 0, 0, 2);
    float epsilon = attr_float(parse, "qk_norm_epsilon", 1e-6F);
    op->epsilons[0] = attr_float(parse, "q_norm_epsilon", epsilon);
    op->epsilons[1] = attr_float(parse, "k_norm_epsilon", epsilon);
    if (!op->window)
        return op_fail(parse, ERROR_ATTRIBUTE, "a local_window_size of 0 leaves no key to see");
    if (!op->causal && op->window > 0)
        return op_fail(parse, ERROR_ATTRIBUTE, "local_window_size needs causal=1");
    if (!op->tap && parse_has_output(parse, 3))
        return op_fail(parse, ERROR_ATTRIBUTE, "output 3 needs the attribute qk_output");
    return parse_cache(parse, op);
}

static bool expect_pair(struct op_infer *infer, int first, const char *what)
{
    return !infer->in[first] == !infer->in[first + 1] ||
           op_fail(infer, ERROR_ATTRIBUTE, "the %s (inputs %d and %d) come together", what, first,
                   first + 1);
}

/* A layer that shares another's cache is given no new keys or values. */
static bool expect_new_keys(struct op_infer *infer, const struct heads *k)
{
    const struct grouped *op = infer->params;
    struct dim length = infer_dim(infer, 1, 1),
               width = dim_multiply(infer->arena, k->count, k->size);
    if (dim_is(length, 0) && dim_differ(length, k->length)) {
        if (op->sliding_cache || infer->in[QUERY_LENGTHS])
            return op_fail(infer, ERROR_UNSUPPORTED, "%s is not implemented for empty keys",
                           op->sliding_cache ? "sliding_window_cache" : "query_seqlens");
        if (!INFER_EXPECT_PRESENT(infer, PAST_KEYS))
            return false;
    } else if (dim_known(length) && length.size) {
        length = k->length;
    }
    return INFER_EXPECT_SHAPE(infer, 1, k->batch, length, width) &&
           INFER_EXPECT_SHAPE(infer, 2, k->batch, length, width);
}

static bool infer_operands(struct op_infer *infer, struct heads *q, struct heads *k)
{
    const struct grouped *op = infer->params;
    if (!INFER_EXPECT_PRESENT(infer, 0, LAST, TOTAL) || !expect_pair(infer, 1, "keys and values") ||
        !expect_pair(infer, QUERY_NORM, "weights of the queries' and the keys' norms"))
        return false;
    int64_t heads = infer->in[1] ? op->heads : op->heads + 2 * op->kv_heads;
    if (!infer_expect_rank(infer, 0, 3, 3) || !infer_heads(infer, 0, heads, q))
        return false;
    q->count = dim_of(op->heads);
    *k = (struct heads){ q->batch, dim_of(op->kv_heads), q->length, q->size };
    struct heads v = *k;
    return expect_new_keys(infer, k) && infer_heads_agree(infer, q, k, &v) &&
           INFER_EXPECT_SHAPE(infer, QUERY_NORM, q->size) &&
           INFER_EXPECT_SHAPE(infer, KEY_NORM, q->size);
}

/* Checks the type and the scale of the keys' cache (`side` 0) or the values'. */
static bool infer_cache_type(struct op_infer *infer, int side, const struct heads *k)
{
    const struct grouped *op = infer->params;
    int past = PAST_KEYS + side, scale = KEY_SCALE + side;
    enum dtype own = infer->in[0]->dtype;
    if (!op->scalings[side] && infer->in[scale])
        return op_fail(infer, ERROR_ATTRIBUTE, "the cache's scale (input %d) needs %c_quant_type",
                       scale, "kv"[side]);
    if (!op->scalings[side])
        return !own || infer_expect_type(infer, past, UINT32_C(1) << own);
    if (!INFER_EXPECT_PRESENT(infer, past, scale))
        return false;
    infer->out[1 + side]->dtype = infer->in[past]->dtype;
    struct dim count = op->scalings[side] == PER_TENSOR
                           ? dim_of(1)
                           : dim_multiply(infer->arena, k->count, k->size);
    if (dim_differ(fact_count(infer->arena, infer->in[scale]), count))
        return op_fail(infer, ERROR_SHAPE, "input %d is %s, and %c_quant_type needs a count of %s",
                       scale, label_fact(infer->in[scale]).text, "kv"[side], label_dim(count).text);
    return infer_expect_type(infer, scale, TYPE(F32)) &&
           infer_expect_type(infer, past,
                             op->cache_bits == 4 ? TYPE(U8) : TYPE(I8) | TYPE(F8E4M3FN));
}

static bool infer_present(struct op_infer *infer, const struct heads *k, struct dim total)
{
    const struct grouped *op = infer->params;
    struct dim capacity = infer_dim(infer, PAST_KEYS, 2), rows = total;
    struct heads stored = *k;
    if (op->sliding_cache && !INFER_EXPECT_PRESENT(infer, PAST_KEYS))
        return false;
    if (op->sliding_cache && dim_above(dim_of(op->window), capacity))
        return op_fail(infer, ERROR_SHAPE,
                       "a sliding_window_cache of %s rows cannot hold the window of %" PRId64,
                       label_dim(capacity).text, op->window);
    if (infer->in[PAST_KEYS])
        rows = op->sliding_cache ? capacity : dim_max(infer->arena, total, capacity);
    if (op->cache_bits == 4 && dim_known(k->size) && k->size.size % 2)
        return op_fail(infer, ERROR_SHAPE, "a cache of 4 bits needs an even head size, not %s",
                       label_dim(k->size).text);
    if (op->cache_bits == 4)
        stored.size = dim_floor_divide(infer->arena, k->size, dim_of(2));
    return infer_cache(infer, PAST_KEYS, &stored, &stored, rows) && infer_cache_type(infer, 0, k) &&
           infer_cache_type(infer, 1, k);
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
    struct heads q, k;
    if (!infer_operands(infer, &q, &k) || !infer_expect_type(infer, LAST, TYPE(I32)) ||
        !infer_expect_type(infer, TOTAL, TYPE(I32)) || !infer_expect_single(infer, TOTAL))
        return false;
    struct dim total = infer_single(infer, TOTAL, dim_unknown());
    if (dim_above(q.length, total))
        return op_fail(infer, ERROR_SHAPE, "total_sequence_length is %s, and %s tokens are new",
                       label_dim(total).text, label_dim(q.length).text);
    if (dim_differ(fact_count(infer->arena, infer->in[LAST]), q.batch))
        return INFER_EXPECT_SHAPE(infer, LAST, q.batch);
    FACT_SET_DIMS(infer->out[0], q.batch, q.length, dim_multiply(infer->arena, q.count, q.size));
    if (infer->out_count > 3)
        FACT_SET_DIMS(infer->out[3], q.batch, q.count, q.length, total);
    return infer_present(infer, &k, total) && infer_expect_type(infer, QUERY_LENGTHS, TYPE(I32)) &&
           INFER_EXPECT_SHAPE(infer, QUERY_LENGTHS, q.batch) &&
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

/* Counts of tokens, for each batch entry. */
struct lengths {
    int64_t *keys;        /* in all, after this step */
    int64_t *pasts;       /* before the first query */
    int64_t *old, *added; /* as `struct group_cache` has them */
};

/* Without query_seqlens, only a first prompt may be padded. */
static bool read_entry(struct op_run *run, int64_t entry, const struct lengths *lengths)
{
    const struct grouped *op = run->params;
    const struct value *given = run->in[QUERY_LENGTHS];
    int64_t recent = run->in[0]->shape.dims[1], total = op_int(run, TOTAL, 0);
    int64_t cached = run->in[PAST_KEYS] ? run->in[PAST_KEYS]->shape.dims[2] : 0;
    int64_t queries = given ? tensor_i64(given, entry) : recent;
    if (queries < 0 || queries > recent)
        return op_fail_element(run, ERROR_INDEX, QUERY_LENGTHS, entry,
                               "and must be from 0 to %" PRId64, recent);
    int64_t added = run->in[1] && !run->in[1]->shape.dims[1] ? 0 : queries;
    int64_t keys = tensor_i64(run->in[LAST], entry) + 1;
    int64_t least = given ? max_i64(queries, 1) : recent == total ? min_i64(recent, 1) : recent;
    int64_t most = op->sliding_cache ? total : min_i64(total, cached + added);
    if (keys < least || keys > most)
        return op_fail_element(run, ERROR_INDEX, LAST, entry,
                               "and the last key's position must be from %" PRId64 " to %" PRId64,
                               least - 1, most - 1);
    lengths->keys[entry] = keys;
    lengths->pasts[entry] = max_i64(keys - queries, 0);
    lengths->old[entry] = max_i64(keys - added, 0);
    lengths->added[entry] = op->sliding_cache ? min_i64(added, keys) : added;
    return true;
}

static bool read_lengths(struct op_run *run, struct lengths *lengths)
{
    int64_t batch = run->in[LAST]->count, *all = op_scratch(run, 4 * batch + 1, sizeof *all);
    if (!all)
        return false;
    *lengths = (struct lengths){ all, all + batch, all + 2 * batch, all + 3 * batch };
    for (int64_t entry = 0; entry < batch; entry++)
        if (!read_entry(run, entry, lengths))
            return false;
    return true;
}

/* The keys (`side` 0) or the values that attention reads. */
static const struct value *with_past(struct op_run *run, int side, const struct value *recent,
                                     const struct lengths *lengths)
{
    const struct grouped *op = run->params;
    const struct value *past = run->in[PAST_KEYS + side];
    const struct group_cache cache = {
        .past = past,
        .old = lengths->old,
        .added = lengths->added,
        .rows = max_i64(op_int(run, TOTAL, 0), past ? past->shape.dims[2] : 0),
        .window = op->sliding_cache ? op->window : 0,
        .scale = run->in[KEY_SCALE + side],
        .nibbles = op->cache_bits == 4,
    };
    return group_cache_update(run, &cache, recent, 1 + side);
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
    for (int i = 0; i < 2 && run->in[QUERY_NORM]; i++)
        parts[i] =
            APPLY_WITH(run, "RMSNormalization", ATTRS(FLOAT_ATTR("epsilon", op->epsilons[i])),
                       parts[i], run->in[QUERY_NORM + i]);
    if (!op->rotary)
        return;
    const struct value *given = run->in[POSITIONS];
    bool first_prompt = dims[1] == op_int(run, TOTAL, 0) && !run->in[QUERY_LENGTHS];
    if (given && given->count && first_prompt) /* it counts up from the first position */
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
    struct lengths lengths;
    struct value *parts[3] = { 0 };
    if (!read_lengths(run, &lengths))
        return false;
    read_operands(run, parts, lengths.pasts);
    if (op_failed(run))
        return false;
    struct attention attention = {
        .q = parts[0],
        .k = with_past(run, 0, parts[1], &lengths),
        .v = with_past(run, 1, parts[2], &lengths),
        .scale = attention_scale(op->scale, parts[0]->shape.dims[3]),
        .softcap = op->softcap,
        .biases = { run->in[BIAS] },
        .sinks = run->in[SINKS],
        .lengths = lengths.keys,
        .pasts = op->causal ? lengths.pasts : NULL,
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
      .domain = DOMAIN_MICROSOFT, .since = 1, .inputs = { 7, 17 },
      .outputs = { 1, 4 }, .types = TYPES_FLOAT & ~TYPE(F64),
      .same_type = INPUT(1) | INPUT(2) | INPUT(COSINES) | INPUT(SINES) | INPUT(BIAS) |
                   INPUT(SINKS) | INPUT(QUERY_NORM) | INPUT(KEY_NORM),
      .exact_inputs = INPUT(KEY_SCALE) | INPUT(VALUE_SCALE),
      .flags = OP_MAKES_OUTPUTS | OP_GAPS, OP_PARAMS(struct grouped, grouped_parse),
      .infer = grouped_infer, .run = grouped_run, .cost = grouped_cost,
      .gpu_types = GPU_FLOATS | TYPE(I8), /* and so no cache of 4 bits or of float8 */
      .host_inputs = INPUT(LAST) | INPUT(TOTAL) | INPUT(POSITIONS) | INPUT(QUERY_LENGTHS) },
    { 0 },
};
/* clang-format on */
