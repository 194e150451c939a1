#include "engine/ops/attention/heads.h"

#include <inttypes.h>
#include <math.h>

int64_t attr_heads(struct op_parse *parse, const char *name)
{
    return attr_require(parse, name) ? attr_int_in(parse, name, 1, 1, MAX_HEADS) : 1;
}

struct dim infer_dim(const struct op_infer *infer, int input, int axis)
{
    const struct fact *in = infer->in[input];
    return in && axis < in->rank ? in->dims[axis] : dim_unknown();
}

bool infer_head_size(struct op_infer *infer, int input, struct dim width, int64_t count,
                     struct dim *size)
{
    *size = dim_floor_divide(infer->arena, width, dim_of(count));
    return !dim_known(width) || width.size % count == 0 ||
           op_fail(infer, ERROR_SHAPE,
                   "the width %" PRId64 " of input %d does not split into %" PRId64 " heads",
                   width.size, input, count);
}

bool infer_heads(struct op_infer *infer, int input, int64_t count, struct heads *heads)
{
    const struct fact *in = infer->in[input];
    *heads = (struct heads){ infer_dim(infer, input, 0), count ? dim_of(count) : dim_unknown(),
                             dim_unknown(), dim_unknown() };
    if (!infer_expect_rank(infer, input, 3, 4))
        return false;
    if (!in || in->rank == RANK_UNKNOWN)
        return true;
    if (in->rank == 3 && !count)
        return op_fail(infer, ERROR_ATTRIBUTE,
                       "input %d has rank 3, so an attribute must give its number of heads", input);
    heads->length = in->dims[in->rank - 2];
    if (in->rank == 3)
        return infer_head_size(infer, input, in->dims[2], count, &heads->size);
    heads->size = in->dims[3];
    return dim_unify(heads->count, in->dims[1], &heads->count) ||
           op_fail(infer, ERROR_SHAPE, "input %d has %s heads, and the attribute says %" PRId64,
                   input, label_dim(in->dims[1]).text, count);
}

static bool agree(struct op_infer *infer, const char *what, struct dim *a, struct dim *b)
{
    struct dim both;
    if (!dim_unify(*a, *b, &both))
        return op_fail(infer, ERROR_SHAPE, "%s: %s against %s", what, label_dim(*a).text,
                       label_dim(*b).text);
    *a = *b = both;
    return true;
}

bool infer_heads_agree(struct op_infer *infer, struct heads *q, struct heads *k, struct heads *v)
{
    if (!agree(infer, "queries and keys differ in batch size", &q->batch, &k->batch) ||
        !agree(infer, "keys and values differ in batch size", &k->batch, &v->batch) ||
        !agree(infer, "queries and keys differ in head size", &q->size, &k->size) ||
        !agree(infer, "keys and values differ in number of heads", &k->count, &v->count) ||
        !agree(infer, "keys and values differ in length", &k->length, &v->length))
        return false;
    return !dim_known(q->count) || !dim_known(k->count) ||
           (k->count.size && q->count.size % k->count.size == 0) ||
           op_fail(infer, ERROR_SHAPE,
                   "%" PRId64 " heads of queries cannot share %" PRId64 " heads of keys evenly",
                   q->count.size, k->count.size);
}

bool infer_cache(struct op_infer *infer, int past, const struct heads *k, const struct heads *v,
                 struct dim total)
{
    struct dim length = infer_dim(infer, past, 2);
    if (!infer->in[past] != !infer->in[past + 1])
        return op_fail(infer, ERROR_ATTRIBUTE,
                       "the past keys and values (inputs %d and %d) come together", past, past + 1);
    FACT_SET_DIMS(infer->out[1], k->batch, k->count, total, k->size);
    FACT_SET_DIMS(infer->out[2], k->batch, v->count, total, v->size);
    return INFER_EXPECT_SHAPE(infer, past, k->batch, k->count, length, k->size) &&
           INFER_EXPECT_SHAPE(infer, past + 1, k->batch, v->count, length, v->size);
}

bool infer_expect_score_rows(struct op_infer *infer, int input, const struct heads *q)
{
    const struct fact *in = infer->in[input];
    if (!in || in->rank < 1)
        return infer_expect_rank(infer, input, 1, 4);
    struct dim dims[] = { q->batch, q->count, q->length, in->dims[in->rank - 1] };
    return infer_expect_fits(infer, input, &(struct fact){ .rank = 4, .dims = dims });
}

struct value *split_heads(struct op_run *run, struct value *tensor, int64_t count)
{
    if (!tensor || tensor->shape.rank == 4)
        return tensor;
    const int64_t *dims = tensor->shape.dims;
    return APPLY_WITH(run, "Transpose", ATTRS(INTS_ATTR("perm", 0, 2, 1, 3)),
                      op_view(run, tensor, SHAPE(dims[0], dims[1], count, dims[2] / count)));
}

struct value *append_to_past(struct op_run *run, struct value *past, struct value *recent)
{
    return past ? APPLY_WITH(run, "Concat", ATTRS(INT_ATTR("axis", 2)), past, recent) : recent;
}

const int64_t *same_past(struct op_run *run, const struct value *q, int64_t position)
{
    int64_t batch = q ? q->shape.dims[0] : 0, *pasts = op_scratch(run, batch, sizeof *pasts);
    for (int64_t i = 0; pasts && i < batch; i++)
        pasts[i] = position;
    return pasts;
}

double attention_scale(float scale, int64_t head_size)
{
    return scale != 0 ? scale : 1 / sqrt((double)max_i64(head_size, 1));
}

struct value *grouped_product(struct op_run *run, const struct value *x, const struct value *shared)
{
    if (!x || !shared)
        return NULL;
    const struct shape shape = x->shape;
    const int64_t *dims = shape.dims, groups = shared->shape.dims[1];
    const struct value *stacked =
        op_view(run, x, SHAPE(dims[0], groups, dims[1] / groups * dims[2], dims[3]));
    return op_view(run, APPLY(run, "MatMul", stacked, shared),
                   SHAPE(dims[0], dims[1], dims[2], shared->shape.dims[3]));
}

bool attend(struct op_run *run, struct attention attention)
{
    struct shape shape;
    if (op_failed(run))
        return false;
    bool wide = attention.q->dtype == DTYPE_F64 || attention.v->dtype == DTYPE_F64 ||
                attention.softmax_type == DTYPE_F64;
    enum dtype dtype = wide ? DTYPE_F64 : DTYPE_F32;
    const struct value **tensors[] = { &attention.q, &attention.k, &attention.v,
                                       &attention.biases[0], &attention.biases[1] };
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        *tensors[i] = op_convert(run, *tensors[i], dtype);
    if (!fact_shape(run->expected[0], &shape))
        return op_output_new(run, 0, NULL) != NULL; /* for its message */
    attention.merged = shape.rank == 3;
    if (run->machine->offload)
        return !op_failed(run) && attend_on_gpu(run, &attention);
    struct value *out = op_tensor(run, dtype, &shape);
    return out && attention_run(run->machine, &attention, out, run->error) &&
           op_output_set(run, 0, out);
}
