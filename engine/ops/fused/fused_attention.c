/* onnxruntime's Attention, QAttention and MultiHeadAttention. */
#include <float.h>
#include <inttypes.h>

#include "engine/ops/attention/heads.h"
#include "engine/ops/quantized/integer_matmul.h"
#include "engine/ops/refuse.h"

struct fused {
    int64_t heads;
    float scale, masked; /* `masked` is added to the score of a key that the mask hides */
    bool causal;
    struct ints widths; /* of the queries, keys and values that the weights make */
};

/* The inputs, which each operator orders in its own way; `NONE` reads as an omitted one. */
enum { NONE = OP_PADDING - 1 };

struct places {
    int bias, mask, past, score_bias;
    int first_unsupported;
    bool quantized;
};

enum { INPUT_SCALE = 3, WEIGHT_SCALE, INPUT_ZERO = 6, WEIGHT_ZERO }; /* QAttention's */

static bool fused_parse(struct op_parse *parse)
{
    struct fused *op = parse->params;
    op->heads = attr_heads(parse, "num_heads");
    op->scale = attr_float(parse, "scale", 0);
    op->masked = attr_float(parse, "mask_filter_value", -10000);
    op->causal = attr_flag(parse, "unidirectional", false);
    return REFUSE_INPUTS(parse, ((const struct places *)parse->data)->first_unsupported,
                         "past_sequence_length", "cache_indirection");
}

static bool projecting_parse(struct op_parse *parse)
{
    struct fused *op = parse->params;
    op->widths = attr_ints(parse, "qkv_hidden_sizes");
    const int64_t *widths = op->widths.items;
    attr_int(parse, "rotary_embedding_dim", 0); /* only do_rotary reads it */
    if (!refuse_attribute(parse, "do_rotary", 0) ||
        !refuse_attribute(parse, "past_present_share_buffer", 0))
        return false;
    if (op->widths.count &&
        (op->widths.count != 3 || widths[0] != widths[1] || min_i64(widths[0], widths[2]) < 0))
        return op_fail(parse, ERROR_ATTRIBUTE,
                       "qkv_hidden_sizes is %s, and must be three sizes, the first two equal",
                       label_ints(widths, op->widths.count).text);
    return fused_parse(parse);
}

/* The mask holds lengths, or ends and then starts, or a flag for each key, or for each score. */
static bool expect_masks(struct op_infer *infer, const struct heads *q, struct dim total)
{
    const struct places *places = infer->data;
    int mask = places->mask, rank = infer->in[mask] ? infer->in[mask]->rank : RANK_UNKNOWN;
    struct dim first = infer_dim(infer, mask, 0), any = dim_unknown();
    struct dim twice = dim_add(infer->arena, q->batch, q->batch);
    struct dim cumulative =
        dim_add(infer->arena, dim_add(infer->arena, twice, q->batch), dim_of(2));
    if (rank == 4 || (rank == 1 && dim_same(first, cumulative)))
        return op_fail(infer, ERROR_UNSUPPORTED, "a mask of the shape %s is not implemented",
                       label_axes(infer->in[mask]).text);
    return infer_expect_type(infer, mask, TYPE(I32)) && infer_expect_rank(infer, mask, 1, 3) &&
           (rank != 1 || !dim_differ(first, twice) || INFER_EXPECT_SHAPE(infer, mask, q->batch)) &&
           (rank != 2 || INFER_EXPECT_SHAPE(infer, mask, q->batch, total)) &&
           (rank != 3 || INFER_EXPECT_SHAPE(infer, mask, q->batch, q->length, total)) &&
           INFER_EXPECT_SHAPE(infer, places->score_bias, any, any, q->length, total) &&
           infer_expect_score_rows(infer, places->score_bias, q);
}

static const struct value *mask_as_bias(struct op_run *run, int64_t batch, int64_t keys)
{
    const struct fused *op = run->params;
    const struct value *mask = run->in[((const struct places *)run->data)->mask];
    int64_t rows = mask && mask->shape.rank == 3 ? mask->shape.dims[1] : 1;
    struct value *bias = mask ? op_host_tensor(run, DTYPE_F32, SHAPE(batch, 1, rows, keys)) : NULL;
    if (!bias)
        return NULL;
    const int32_t *numbers = mask->data;
    for (int64_t i = 0; i < bias->count; i++) {
        int64_t entry = i / keys, key = i % keys;
        bool seen = mask->shape.rank > 1 ? numbers[i] > 0
                                         : key < numbers[entry] && (mask->count == batch ||
                                                                    key >= numbers[batch + entry]);
        ((float *)bias->data)[i] = seen ? 0 : op->masked;
    }
    return bias;
}

/* `parts` holds the queries, and the keys and values with their past. */
static bool fused_attend(struct op_run *run, struct value *const *parts, int64_t past)
{
    const struct fused *op = run->params;
    if (op_failed(run))
        return false;
    const int64_t *dims = parts[0]->shape.dims;
    const struct attention attention = {
        .q = parts[0],
        .k = parts[1],
        .v = parts[2],
        .scale = attention_scale(op->scale, dims[3]),
        .biases = { mask_as_bias(run, dims[0], parts[1]->shape.dims[2]),
                    run->in[((const struct places *)run->data)->score_bias] },
        .pasts = op->causal && dims[2] > 1 ? same_past(run, parts[0], past) : NULL,
        .hidden = -FLT_MAX,
        .tap = op_output_new(run, 3, NULL),
        .tap_stage = STAGE_MASKED,
    };
    return attend(run, attention);
}

static bool infer_projected_heads(struct op_infer *infer, struct heads *q, struct dim *value_size)
{
    const struct fused *op = infer->params;
    struct dim width = infer_dim(infer, 1, 1);
    *q = (struct heads){ infer_dim(infer, 0, 0), dim_of(op->heads), infer_dim(infer, 0, 1), width };
    if (op->widths.count) {
        struct dim keys = dim_of(op->widths.items[1]), values = dim_of(op->widths.items[2]);
        width = dim_add(infer->arena, dim_add(infer->arena, keys, keys), values);
        if (!dim_known(width))
            return op_fail(infer, ERROR_ATTRIBUTE, "the sum of qkv_hidden_sizes overflows");
        if (!infer_head_size(infer, 1, keys, op->heads, &q->size) ||
            !infer_head_size(infer, 1, values, op->heads, value_size))
            return false;
    } else {
        if (!infer_head_size(infer, 1, width, 3 * op->heads, &q->size))
            return false;
        *value_size = q->size;
    }
    return infer_expect_rank(infer, 0, 3, 3) &&
           INFER_EXPECT_SHAPE(infer, 1, infer_dim(infer, 0, 2), width) &&
           INFER_EXPECT_SHAPE(infer, 2, width);
}

static bool infer_quantized_projection(struct op_infer *infer)
{
    infer->out[0]->dtype = infer->out[1]->dtype = infer->in[2]->dtype;
    for (int i = 2; i <= WEIGHT_SCALE; i++)
        if (!infer_expect_type(infer, i, TYPES_FLOAT))
            return false;
    return infer_expect_type(infer, 1, TYPES_BYTE) && infer_expect_single(infer, INPUT_SCALE) &&
           infer_expect_single(infer, INPUT_ZERO) &&
           infer_expect_zero_point(infer, INPUT_ZERO, 0) &&
           infer_expect_zero_point(infer, WEIGHT_ZERO, 1) &&
           infer_expect_per_line(infer, WEIGHT_SCALE, 1, false) &&
           infer_expect_per_line(infer, WEIGHT_ZERO, 1, false);
}

static bool projecting_infer(struct op_infer *infer)
{
    const struct places *places = infer->data;
    struct heads q;
    struct dim value_size;
    if ((places->quantized && !infer_quantized_projection(infer)) ||
        !infer_projected_heads(infer, &q, &value_size))
        return false;
    struct dim past = infer->in[places->past] ? infer_dim(infer, places->past, 3) : dim_of(0);
    struct dim total = dim_add(infer->arena, past, q.length);
    if ((infer->in[places->past] || infer->out_count > 1) && dim_differ(q.size, value_size))
        return op_fail(infer, ERROR_SHAPE, "one cache cannot hold keys of size %s and values of %s",
                       label_dim(q.size).text, label_dim(value_size).text);
    FACT_SET_DIMS(infer->out[0], q.batch, q.length,
                  dim_multiply(infer->arena, q.count, value_size));
    FACT_SET_DIMS(infer->out[1], dim_of(2), q.batch, q.count, total, q.size);
    return infer_expect_type(infer, places->past, TYPES_FLOAT) &&
           INFER_EXPECT_SHAPE(infer, places->past, dim_of(2), q.batch, q.count, past, q.size) &&
           expect_masks(infer, &q, total);
}

static double projecting_cost(const struct op_infer *infer)
{
    const struct fused *op = infer->params;
    const struct fact *past = infer->in[((const struct places *)infer->data)->past];
    const struct dim *x = infer->in[0]->dims;
    double width = (double)infer->in[1]->dims[1].size;
    double queries = op->widths.count ? (double)op->widths.items[0] : width / 3;
    double keys = (double)x[1].size + (past ? (double)past->dims[3].size : 0);
    return (double)x[0].size * (double)x[1].size *
           ((double)x[2].size * width + keys * (width - queries));
}

static struct value *project(struct op_run *run)
{
    struct value *const *in = run->in;
    const int64_t *dims = in[0]->shape.dims;
    struct value *product =
        ((const struct places *)run->data)->quantized
            ? scaled_product(run, (struct factor){ in[0], in[INPUT_SCALE], in[INPUT_ZERO] },
                             (struct factor){ in[1], in[WEIGHT_SCALE], in[WEIGHT_ZERO] },
                             SHAPE(dims[0], dims[1], in[1]->shape.dims[1]))
            : APPLY(run, "MatMul", in[0], in[1]);
    product = op_convert(run, product, run->expected[0]->dtype);
    return in[2] ? APPLY(run, "Add", product, in[2]) : product;
}

static bool projecting_run(struct op_run *run)
{
    const struct fused *op = run->params;
    const struct value *past = run->in[((const struct places *)run->data)->past];
    int64_t third = run->in[1]->shape.dims[1] / 3;
    const struct value *widths = op->widths.count ? op_vector(run, op->widths.items, 3)
                                                  : OP_VECTOR(run, third, third, third);
    struct value *parts[3];
    op_apply(run, "Split", ATTRS(INT_ATTR("axis", 2)), VALUES(project(run), widths), parts, 3);
    for (int i = 0; i < 3; i++)
        parts[i] = split_heads(run, parts[i], op->heads);
    for (int i = 0; past && i < 2; i++) {
        struct value *half = APPLY(run, "Gather", past, op_scalar(run, DTYPE_I64, i));
        parts[i + 1] =
            append_to_past(run, op_convert(run, half, run->expected[0]->dtype), parts[i + 1]);
    }
    if (run->out_count > 1)
        op_output_set(run, 1,
                      APPLY_WITH(run, "Concat", ATTRS(INT_ATTR("axis", 0)), parts[1], parts[2]));
    return fused_attend(run, parts, past ? past->shape.dims[3] : 0);
}

static bool multi_head_infer(struct op_infer *infer)
{
    const struct fused *op = infer->params;
    const struct places *places = infer->data;
    struct heads q, k, v;
    if (!infer->in[1] || !infer->in[2])
        return op_fail(infer, ERROR_UNSUPPORTED, "packed keys and values are not implemented");
    if (!infer_expect_rank(infer, 0, 3, 3) || !infer_heads(infer, 0, op->heads, &q) ||
        !infer_heads(infer, 1, op->heads, &k) || !infer_heads(infer, 2, op->heads, &v) ||
        !infer_heads_agree(infer, &q, &k, &v))
        return false;
    struct dim total = k.length;
    if (infer->in[places->past])
        total = dim_add(infer->arena, infer_dim(infer, places->past, 2), total);
    struct dim sizes = dim_add(infer->arena, dim_add(infer->arena, q.size, k.size), v.size);
    FACT_SET_DIMS(infer->out[0], q.batch, q.length, dim_multiply(infer->arena, q.count, v.size));
    if (infer->out_count > 3)
        FACT_SET_DIMS(infer->out[3], q.batch, q.count, q.length, total);
    return INFER_EXPECT_SHAPE(infer, places->bias, dim_multiply(infer->arena, q.count, sizes)) &&
           infer_cache(infer, places->past, &k, &v, total) && expect_masks(infer, &q, total);
}

static double multi_head_cost(const struct op_infer *infer)
{
    const struct fact *q = infer->in[0], *k = infer->in[1];
    const struct fact *past = infer->in[((const struct places *)infer->data)->past];
    double keys = (double)k->dims[k->rank - 2].size + (past ? (double)past->dims[2].size : 0);
    return (double)q->dims[0].size * (double)q->dims[1].size * keys *
           ((double)q->dims[2].size + (double)infer->out[0]->dims[2].size);
}

static bool multi_head_run(struct op_run *run)
{
    const struct fused *op = run->params;
    const struct places *places = run->data;
    const struct value *bias = run->in[places->bias], *past = run->in[places->past];
    int64_t width = run->in[0]->shape.dims[2];
    struct value *parts[3];
    for (int i = 0; i < 3; i++) {
        parts[i] = run->in[i];
        /* Keys and values that come as heads are from a cache, and have had their bias. */
        if (bias && parts[i]->shape.rank == 3)
            parts[i] = APPLY(run, "Add", parts[i],
                             APPLY(run, "Slice", bias, OP_VECTOR(run, i * width),
                                   OP_VECTOR(run, i * width + parts[i]->shape.dims[2])));
        parts[i] = split_heads(run, parts[i], op->heads);
        if (i) {
            parts[i] = append_to_past(run, run->in[places->past + i - 1], parts[i]);
            op_output_set(run, i, parts[i]);
        }
    }
    return fused_attend(run, parts, past ? past->shape.dims[2] : 0);
}

/* clang-format off */
#define CONTRIBUTED .domain = DOMAIN_MICROSOFT, .since = 1, .flags = OP_MAKES_OUTPUTS
#define PROJECTING CONTRIBUTED, .outputs = { 1, 2 }, OP_PARAMS(struct fused, projecting_parse), \
    .infer = projecting_infer, .run = projecting_run, .cost = projecting_cost

const struct op_def fused_attention_ops[] = {
    { .name = "Attention", .traits = TRAIT_EXPONENTIATES,
       PROJECTING, .inputs = { 2, 7 }, .types = TYPES_FLOAT,
      .same_type = ~INPUT(3), .data = &(const struct places){ 2, 3, 4, 5, 6, false },
      .gpu_types = GPU_FLOATS, .host_inputs = INPUT(3) },
    { .name = "QAttention", .traits = TRAIT_QUANTIZED | TRAIT_EXPONENTIATES,
       PROJECTING, .inputs = { 5, 9 }, .types = TYPES_BYTE,
      .data = &(const struct places){ 2, 5, 8, NONE, 9, true },
      .gpu_types = GPU_FLOATS | TYPES_BYTE, .host_inputs = INPUT(5) },
    { .name = "MultiHeadAttention", .traits = TRAIT_EXPONENTIATES,
       CONTRIBUTED, .inputs = { 1, 10 }, .outputs = { 1, 4 },
      .types = TYPES_FLOAT, .same_type = ~INPUT(4),
      .data = &(const struct places){ 3, 4, 6, 5, 8, false }, OP_PARAMS(struct fused, fused_parse),
      .infer = multi_head_infer, .run = multi_head_run, .cost = multi_head_cost,
      .gpu_types = GPU_FLOATS, .host_inputs = INPUT(4) },
    { 0 },
};
/* clang-format on */
