/* onnxruntime's layer normalisations of a sum: of a skip connection, or of embeddings. */
#include <inttypes.h>

#include "engine/ops/attention/heads.h"

enum { SKIP_MEAN = 1, SKIP_INVERSE_DEVIATION, SKIP_SUM };
enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };

static bool epsilon_parse(struct op_parse *parse)
{
    *(float *)parse->params = attr_float(parse, "epsilon", 1e-12F);
    return true;
}

static struct value *as_f32(struct op_run *run, int input)
{
    return op_convert(run, run->in[input], DTYPE_F32);
}

static bool skip_infer(struct op_infer *infer)
{
    const struct fact *x = infer->in[0];
    if (!infer_expect_rank(infer, 0, 2, 3) || !infer_expect_fits(infer, 1, x))
        return false;
    for (int i = 2; i < infer->in_count; i++)
        if (!INFER_EXPECT_SHAPE(infer, i, x->rank > 0 ? x->dims[x->rank - 1] : dim_unknown()))
            return false;
    infer_like_input(infer);
    for (int i = SKIP_MEAN; i <= SKIP_INVERSE_DEVIATION && i < infer->out_count; i++) {
        infer->out[i]->dtype = DTYPE_F32;
        if (x->rank > 0)
            infer->out[i]->dims[x->rank - 1] = dim_of(1);
    }
    return true;
}

/* The simplified form has no beta and subtracts no mean, which it therefore reports as 0. */
static bool skip_run(struct op_run *run)
{
    bool centered = run->data != NULL;
    float epsilon = *(const float *)run->params;
    const struct value *bias = as_f32(run, centered ? 4 : 3);
    const struct value *sum = APPLY(run, "Add", as_f32(run, 0), as_f32(run, 1));
    sum = bias ? APPLY(run, "Add", sum, bias) : sum;
    struct value *results[3] = { 0 };
    op_apply(run, centered ? "LayerNormalization" : "SimplifiedLayerNormalization",
             ATTRS(FLOAT_ATTR("epsilon", epsilon)),
             VALUES(sum, as_f32(run, 2), centered ? as_f32(run, 3) : NULL), results,
             run->out_count == 1 ? 1 : 2 + centered);
    if (!centered && results[1]) {
        const struct shape *shape = &results[1]->shape;
        results[2] = results[1];
        results[1] = APPLY(run, "ConstantOfShape", op_vector(run, shape->dims, shape->rank));
    }
    for (int i = 0; i < SKIP_SUM; i++)
        op_output_set(run, i, results[i]);
    return op_output_set(run, SKIP_SUM, sum);
}

static bool embed_infer(struct op_infer *infer)
{
    if (!INFER_EXPECT_PRESENT(infer, IDS, WORDS, POSITIONS, GAMMA, BETA))
        return false;
    if (!infer->in[SEGMENT_IDS] != !infer->in[SEGMENTS])
        return op_fail(infer, ERROR_ATTRIBUTE,
                       "the segments' ids and embeddings (inputs 1 and 4) come together");
    struct dim batch = infer_dim(infer, IDS, 0), length = infer_dim(infer, IDS, 1);
    struct dim width = infer_dim(infer, WORDS, 1);
    for (int i = WORDS; i <= BETA; i++)
        if (!infer_expect_type(infer, i, TYPES_FLOAT & ~TYPE(F64)) ||
            !(i < GAMMA ? INFER_EXPECT_SHAPE(infer, i, dim_unknown(), width)
                        : INFER_EXPECT_SHAPE(infer, i, width)))
            return false;
    for (int i = 0; i < 3; i += 2) {
        infer->out[i]->dtype = infer->in[WORDS]->dtype;
        FACT_SET_DIMS(infer->out[i], batch, length, width);
    }
    FACT_SET_DIMS(infer->out[1], batch);
    return infer_expect_rank(infer, IDS, 2, 2) &&
           INFER_EXPECT_SHAPE(infer, SEGMENT_IDS, batch, length) &&
           INFER_EXPECT_SHAPE(infer, MASK, batch, length) &&
           INFER_EXPECT_SHAPE(infer, POSITION_IDS, dim_unknown(), length) &&
           infer_expect_fits(infer, POSITION_IDS, infer->in[IDS]);
}

/* Unlike Gather, it takes no index from the end. */
static struct value *look_up(struct op_run *run, int table, int ids)
{
    int64_t rows = run->in[table]->shape.dims[0];
    const int32_t *numbers = run->in[ids]->data;
    for (int64_t i = 0; !op_failed(run) && i < run->in[ids]->count; i++)
        if (numbers[i] < 0 || numbers[i] >= rows)
            op_fail_element(run, ERROR_INDEX, ids, i, "and its table (input %d) has %s", table,
                            label_plural(rows, "row").text);
    return op_convert(run, APPLY(run, "Gather", run->in[table], run->in[ids]), DTYPE_F32);
}

static struct value *position_embeddings(struct op_run *run)
{
    int64_t length = run->in[IDS]->shape.dims[1], rows = run->in[POSITIONS]->shape.dims[0];
    if (run->in[POSITION_IDS])
        return look_up(run, POSITIONS, POSITION_IDS);
    if (length > rows)
        error_set(run->error, ERROR_INDEX,
                  "there are %" PRId64 " tokens, and the table of positions has %s", length,
                  label_plural(rows, "row").text);
    return op_convert(
        run, APPLY(run, "Slice", run->in[POSITIONS], OP_VECTOR(run, 0), OP_VECTOR(run, length)),
        DTYPE_F32);
}

static bool embed_run(struct op_run *run)
{
    float epsilon = *(const float *)run->params;
    const struct value *sum = look_up(run, WORDS, IDS), *mask = run->in[MASK];
    sum = APPLY(run, "Add", sum, position_embeddings(run));
    sum = run->in[SEGMENTS] ? APPLY(run, "Add", sum, look_up(run, SEGMENTS, SEGMENT_IDS)) : sum;
    struct value *lengths = op_host_tensor(run, DTYPE_I32, SHAPE(run->in[IDS]->shape.dims[0]));
    for (int64_t entry = 0; lengths && entry < lengths->count; entry++) {
        int32_t count = 0;
        for (int64_t i = 0; mask && i < mask->shape.dims[1]; i++)
            count += tensor_i64(mask, entry * mask->shape.dims[1] + i) == 1;
        ((int32_t *)lengths->data)[entry] = count;
    }
    return op_output_set(run, 1, lengths) && op_output_set(run, 2, sum) &&
           op_output_set(run, 0,
                         APPLY_WITH(run, "LayerNormalization",
                                    ATTRS(FLOAT_ATTR("epsilon", epsilon)), sum, as_f32(run, GAMMA),
                                    as_f32(run, BETA)));
}

/* clang-format off */
#define NORM .domain = DOMAIN_MICROSOFT, .since = 1, OP_PARAMS(float, epsilon_parse)
#define SKIP NORM, .outputs = { 1, 4 }, .types = TYPES_FLOAT & ~TYPE(F64), \
    .same_type = INPUTS_ALL, .flags = OP_MAKES_OUTPUTS, .infer = skip_infer, .run = skip_run, \
    .gpu_types = GPU_FLOATS

const struct op_def fused_norm_ops[] = {
    { .name = "SkipLayerNormalization", SKIP, .inputs = { 3, 5 }, .data = "centered" },
    { .name = "SkipSimplifiedLayerNormalization", SKIP, .inputs = { 3, 4 } },
    { .name = "EmbedLayerNormalization", .lookups = { { 0, 2 }, { 1, 4 } },
       NORM, .inputs = { 7, 9 }, .outputs = { 1, 3 },
      .types = TYPE(I32), .same_type = INPUT(SEGMENT_IDS) | INPUT(MASK) | INPUT(POSITION_IDS),
      .flags = OP_MAKES_OUTPUTS | OP_GAPS, .infer = embed_infer, .run = embed_run,
      .gpu_types = GPU_FLOATS | TYPE(I32),
      .host_inputs = INPUT(IDS) | INPUT(SEGMENT_IDS) | INPUT(MASK) | INPUT(POSITION_IDS) },
    { 0 },
};
/* clang-format on */
