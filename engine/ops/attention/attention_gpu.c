/* Attention as a job for a GPU. */
#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/attention/heads.h"
#include "engine/ops/placement.h"

static struct score_bias bias_of(struct op_run *run, const struct value *tensor)
{
    if (!tensor)
        return (struct score_bias){ 0 };
    const struct shape *shape = &tensor->shape;
    struct score_bias bias = { .data = op_placed_data(run, tensor),
                               .width = shape->dims[shape->rank - 1] };
    int64_t strides[MAX_RANK];
    shape_strides(shape, strides);
    for (int i = (int)COUNT_OF(bias.strides) - 1, axis = shape->rank - 2; axis >= 0; i--, axis--)
        bias.strides[i] = shape->dims[axis] == 1 ? 0 : strides[axis];
    return bias;
}

static struct score_steps steps_of(struct op_run *run, const struct attention *attention)
{
    const struct value *tap = attention->tap;
    struct score_steps steps = {
        .scale = (float)attention->scale,
        .softcap = (float)attention->softcap,
        .hidden = (float)attention->hidden,
        .sinks = op_placed_data(run, op_convert(run, attention->sinks, DTYPE_F32)),
        .window = attention->window,
        .zero_masked_rows = attention->zero_masked_rows,
        .score_type = attention->score_type,
        .softmax_type = attention->softmax_type,
        .tap = tap ? tap->data : NULL,
        .tap_type = tap ? tap->dtype : DTYPE_UNKNOWN,
        .tap_width = tap ? tap->shape.dims[3] : 0,
        .tap_stage = attention->tap_stage,
        .tap_hides = attention->tap_hides,
    };
    for (int i = 0; i < ATTENTION_BIASES; i++)
        steps.biases[i] = bias_of(run, attention->biases[i]);
    return steps;
}

bool attend_on_gpu(struct op_run *run, const struct attention *attention)
{
    const struct value *q = attention->q, *k = attention->k, *v = attention->v;
    if (!q->count || !k->count || q->dtype != DTYPE_F32)
        return offload_decline(run->machine);
    const int64_t *dims = q->shape.dims, value_size = v->shape.dims[3];
    struct value *y = op_tensor(run, DTYPE_F32, SHAPE(dims[0], dims[1], dims[2], value_size));
    const struct attention_job job = {
        .target = y ? y->data : NULL,
        .q = q->data,
        .k = k->data,
        .v = v->data,
        .batch = dims[0],
        .heads = dims[1],
        .kv_heads = k->shape.dims[1],
        .queries = dims[2],
        .keys = k->shape.dims[2],
        .size = dims[3],
        .value_size = value_size,
        .lengths = attention->lengths,
        .pasts = attention->pasts,
        .steps = steps_of(run, attention),
    };
    if (!offload_run(run->machine, JOB_attention, &job))
        return false;
    if (attention->merged)
        y = APPLY_WITH(run, "Transpose", ATTRS(INTS_ATTR("perm", 0, 2, 1, 3)), y);
    return op_output_set(run, 0, y);
}
