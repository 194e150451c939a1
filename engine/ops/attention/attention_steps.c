/* Attention as the operators that it is made of, which is how a GPU runs it. */
#include <math.h>

#include "engine/kernels/array/map.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/attention/heads.h"

static struct value *rounded(struct op_run *run, struct value *scores, enum dtype narrow)
{
    if (!scores || !narrow || dtype_size(narrow) >= dtype_size(scores->dtype))
        return scores;
    return op_convert(run, op_convert(run, scores, narrow), scores->dtype);
}

static struct value *end_stage(struct op_run *run, const struct attention *attention,
                               enum attention_stage stage, struct value *scores)
{
    scores = rounded(run, scores,
                     stage == STAGE_SOFTMAX ? attention->softmax_type : attention->score_type);
    if (scores && attention->tap && stage == attention->tap_stage)
        map_convert(run->machine, attention->tap, scores);
    return scores;
}

static struct value *all_true(struct op_run *run, const struct value *shape)
{
    return APPLY(run, "Expand", op_scalar(run, DTYPE_BOOL, 1), shape);
}

static struct value *with_bias(struct op_run *run, struct value *scores, const struct value *bias,
                               int64_t keys)
{
    int64_t width = bias->shape.dims[bias->shape.rank - 1];
    if (width == keys)
        return APPLY(run, "Add", scores, bias);
    const struct value *pads = OP_VECTOR(run, 0, keys - width), *last = OP_VECTOR(run, -1);
    return APPLY(run, "Where", APPLY(run, "Pad", all_true(run, OP_VECTOR(run, width)), pads),
                 APPLY(run, "Add", scores, APPLY(run, "Pad", bias, pads, NULL, last)),
                 op_scalar(run, DTYPE_F32, -INFINITY));
}

static struct value *masked(struct op_run *run, const struct attention *attention,
                            struct value *scores)
{
    int64_t queries = attention->q->shape.dims[2], keys = attention->k->shape.dims[2];
    for (int i = 0; i < ATTENTION_BIASES; i++)
        scores = attention->biases[i] ? with_bias(run, scores, attention->biases[i], keys) : scores;
    if (!attention->pasts)
        return scores;
    const struct value *seen = APPLY_WITH(run, "Trilu", ATTRS(INT_ATTR("upper", 0)),
                                          all_true(run, OP_VECTOR(run, queries, keys)),
                                          OP_VECTOR(run, attention->pasts[0]));
    return APPLY(run, "Where", seen, scores, op_scalar(run, DTYPE_F32, attention->hidden));
}

static struct value *without_masked_rows(struct op_run *run, const struct attention *attention,
                                         struct value *weights)
{
    if (!attention->zero_masked_rows || !(attention->biases[0] || attention->biases[1]))
        return weights;
    const struct value *zero = op_scalar(run, DTYPE_F32, 0);
    struct value *masks = masked(
        run, attention, APPLY(run, "Expand", zero, OP_VECTOR(run, attention->k->shape.dims[2])));
    const struct value *is_masked =
        APPLY(run, "Equal", APPLY(run, "ReduceMax", masks, OP_VECTOR(run, -1)),
              op_scalar(run, DTYPE_F32, -INFINITY));
    return APPLY(run, "Where", is_masked, zero, weights);
}

bool attend_in_steps(struct op_run *run, const struct attention *attention)
{
    if (!attention->q->count || !attention->k->count || attention->q->dtype != DTYPE_F32)
        return offload_decline(run->machine);
    struct value *scores = grouped_product(
        run, attention->q,
        APPLY_WITH(run, "Transpose", ATTRS(INTS_ATTR("perm", 0, 1, 3, 2)), attention->k));
    if (attention->scale != 1)
        scores = APPLY(run, "Mul", scores, op_scalar(run, DTYPE_F32, attention->scale));
    scores = end_stage(run, attention, STAGE_PRODUCT, scores);
    if (attention->softcap > 0) {
        const struct value *cap = op_scalar(run, DTYPE_F32, attention->softcap);
        scores = APPLY(run, "Mul", APPLY(run, "Tanh", APPLY(run, "Div", scores, cap)), cap);
    }
    scores = end_stage(run, attention, STAGE_CAPPED, scores);
    scores = end_stage(run, attention, STAGE_MASKED, masked(run, attention, scores));
    scores = APPLY(run, "Softmax", rounded(run, scores, attention->softmax_type));
    scores = without_masked_rows(run, attention, scores);
    struct value *y =
        grouped_product(run, end_stage(run, attention, STAGE_SOFTMAX, scores), attention->v);
    if (attention->merged)
        y = APPLY_WITH(run, "Transpose", ATTRS(INTS_ATTR("perm", 0, 2, 1, 3)), y);
    return op_output_set(run, 0, y);
}
