/* Operators that reorder or repeat a tensor's axes: each is one strided walk over its input. */
#include <inttypes.h>

#include "engine/ops/layout/movers.h"

static bool transpose_parse(struct op_parse *parse)
{
    struct ints *order = parse->params;
    *order = attr_ints(parse, "perm");
    if (!order->given)
        attr_note_default(parse, "perm", "the axes reversed");
    bool seen[MAX_RANK] = { 0 };
    for (int64_t i = 0; i < order->count; i++) {
        int64_t axis = order->items[i];
        if (axis < 0 || axis >= min_i64(order->count, MAX_RANK) || seen[axis])
            return op_fail(parse, ERROR_ATTRIBUTE,
                           "the attribute perm is %s, and must hold each axis from 0 to %" PRId64
                           " once",
                           label_ints(order->items, order->count).text, order->count - 1);
        seen[axis] = true;
    }
    return true;
}

static int64_t source_axis(const struct ints *order, int rank, int axis)
{
    return order->count ? order->items[axis] : rank - 1 - axis;
}

static bool transpose_infer(struct op_infer *infer)
{
    const struct ints *order = infer->params;
    const struct fact *in = infer->in[0];
    if (in->rank == RANK_UNKNOWN)
        return !order->count || infer_set_rank(infer, infer->out[0], order->count);
    if (order->count && order->count != in->rank)
        return op_fail(infer, ERROR_SHAPE, "perm is %s, and the input has rank %d",
                       label_ints(order->items, order->count).text, in->rank);
    infer->out[0]->rank = in->rank;
    for (int i = 0; i < in->rank; i++)
        infer->out[0]->dims[i] = in->dims[source_axis(order, in->rank, i)];
    return true;
}

static struct layout transpose_layout(struct op_run *run, const struct shape *out)
{
    int64_t order[MAX_RANK];
    for (int i = 0; i < out->rank; i++)
        order[i] = source_axis(run->params, out->rank, i);
    return layout_transposed(&run->in[0]->shape, order);
}

static void transpose_describe(const struct op_infer *infer, struct text *text)
{
    const struct ints *order = infer->params;
    for (int64_t i = 0; i < order->count; i++)
        text_printf(text, "%s%" PRId64, i ? "," : "", order->items[i]);
}

static bool expand_infer(struct op_infer *infer)
{
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    if (!infer_expect_type(infer, 1, TYPE(I64)))
        return false;
    infer_excuse_list(infer, 1);
    struct dim_list shape = infer_list(infer, 1, NULL);
    struct draft target;
    if (!infer_shape_from_list(infer, draft_init(&target), &shape))
        return false;
    if (in->rank == RANK_UNKNOWN || shape.count < 0)
        return true;
    fact_set_dims(out, in->rank, in->dims);
    return infer_broadcast_with(infer, out, target.fact.rank, target.dims) ||
           op_fail(infer, ERROR_SHAPE, "%s does not broadcast with the shape %s",
                   label_axes(in).text, label_list(&shape).text);
}

static struct layout expand_layout(struct op_run *run, const struct shape *out)
{
    return layout_broadcast(&run->in[0]->shape, out);
}

/* Before opset 6 one axis is repeated, and both numbers may be floats. */
static bool tile_one_axis_infer(struct op_infer *infer)
{
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    struct dim times = infer_single(infer, 1, dim_unknown());
    struct dim along = infer_single(infer, 2, dim_unknown());
    int axis;
    if (!infer_expect_single(infer, 1) || !infer_expect_single(infer, 2))
        return false;
    if ((infer->in[1]->value && (!dim_known(times) || times.size < 0)) ||
        (infer->in[2]->value && !dim_known(along)))
        return op_fail(infer, ERROR_VALUE, "inputs 1 and 2 must be a count and an axis");
    fact_set_rank(out, in->rank);
    if (in->rank == RANK_UNKNOWN || !dim_known(along) ||
        !infer_axis(infer, along.size, in->rank, &axis))
        return !op_failed(infer);
    fact_set_dims(out, in->rank, in->dims);
    out->dims[axis] = dim_multiply(infer->arena, in->dims[axis], times);
    return true;
}

static bool tile_infer(struct op_infer *infer)
{
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    if (!infer_expect_type(infer, 1, TYPE(I64)) || !infer_expect_rank(infer, 1, 0, 1))
        return false;
    struct dim_list repeats = infer_list(infer, 1, NULL);
    if (repeats.count < 0 || in->rank == RANK_UNKNOWN) {
        int64_t rank = max_i64(in->rank, repeats.count);
        return rank < 0 || infer_set_rank(infer, out, rank);
    }
    if (repeats.count != in->rank)
        return op_fail(infer, ERROR_SHAPE, "the repeats are %s, and the input has rank %d",
                       label_list(&repeats).text, in->rank);
    out->rank = in->rank;
    for (int i = 0; i < in->rank; i++) {
        if (dim_above(dim_of(0), repeats.items[i]))
            return op_fail(infer, ERROR_SHAPE, "the repeats are %s, and none may be negative",
                           label_list(&repeats).text);
        out->dims[i] = dim_multiply(infer->arena, in->dims[i], repeats.items[i]);
    }
    return true;
}

static struct layout tile_layout(struct op_run *run, const struct shape *out)
{
    const struct shape *in = &run->in[0]->shape;
    struct layout layout = { 0 };
    int64_t strides[MAX_RANK];
    shape_strides(in, strides);
    for (int i = 0; i < in->rank; i++) {
        layout_add(&layout, out->dims[i] / in->dims[i], 0);
        layout_add(&layout, in->dims[i], strides[i]);
    }
    return layout;
}

struct blocks {
    int64_t size;
    bool channel_first; /* CRD: a block's elements are neighbouring channels */
};

static bool blocks_parse(struct op_parse *parse)
{
    struct blocks *op = parse->params;
    if (!attr_require(parse, "blocksize"))
        return false;
    op->size = attr_int_in(parse, "blocksize", 1, 1, INT32_MAX);
    return true;
}

static bool depth_to_space_parse(struct op_parse *parse)
{
    struct blocks *op = parse->params;
    op->channel_first = parse->opset >= 11 && ATTR_CHOICE(parse, "mode", "DCR", "CRD");
    return blocks_parse(parse);
}

static bool space_to_depth_parse(struct op_parse *parse)
{
    struct blocks *op = parse->params;
    op->channel_first = parse->opset >= 28 && ATTR_CHOICE(parse, "mode", "DCR", "CRD");
    return blocks_parse(parse);
}

/* Divides the axes in `divided` by their factor, and multiplies the others. */
static bool blocks_infer(struct op_infer *infer, unsigned divided)
{
    const struct blocks *op = infer->params;
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    int64_t factors[] = { 1, op->size * op->size, op->size, op->size };
    fact_set_rank(out, 4);
    if (!infer_expect_rank(infer, 0, 4, 4))
        return false;
    for (int i = 0; i < in->rank; i++) {
        struct dim dim = in->dims[i];
        if (divided >> i & 1 && dim_known(dim) && dim.size % factors[i])
            return infer_fail_on_axis(infer, i,
                                      "axis %d has the size %" PRId64 ", and blocks of %" PRId64
                                      " need a multiple of %" PRId64,
                                      i, dim.size, op->size, factors[i]);
        out->dims[i] = divided >> i & 1 ? dim_floor_divide(infer->arena, dim, dim_of(factors[i]))
                                        : dim_multiply(infer->arena, dim, dim_of(factors[i]));
    }
    return true;
}

static bool depth_to_space_infer(struct op_infer *infer)
{
    return blocks_infer(infer, 1U << 1);
}

static bool space_to_depth_infer(struct op_infer *infer)
{
    return blocks_infer(infer, 1U << 2 | 1U << 3);
}

static struct layout depth_to_space_layout(struct op_run *run, const struct shape *out)
{
    const struct blocks *op = run->params;
    const int64_t *in = run->in[0]->shape.dims;
    if (op->channel_first)
        return layout_transposed(SHAPE(in[0], out->dims[1], op->size, op->size, in[2], in[3]),
                                 (const int64_t[]){ 0, 1, 4, 2, 5, 3 });
    return layout_transposed(SHAPE(in[0], op->size, op->size, out->dims[1], in[2], in[3]),
                             (const int64_t[]){ 0, 3, 4, 1, 5, 2 });
}

static struct layout space_to_depth_layout(struct op_run *run, const struct shape *out)
{
    const struct blocks *op = run->params;
    const int64_t *in = run->in[0]->shape.dims;
    return layout_transposed(SHAPE(in[0], in[1], out->dims[2], op->size, out->dims[3], op->size),
                             op->channel_first ? (const int64_t[]){ 0, 1, 3, 5, 2, 4 }
                                               : (const int64_t[]){ 0, 3, 5, 1, 2, 4 });
}

static void blocks_describe(const struct op_infer *infer, struct text *text)
{
    const struct blocks *op = infer->params;
    text_printf(text, "%" PRId64 "x%" PRId64, op->size, op->size);
}

/* clang-format off */
#define WALK_WITH(more_flags, op, opset, count, rule, walk) \
    .name = #op, .since = (opset), .inputs = { count, count }, \
    .flags = OP_MAKES_OUTPUTS | (more_flags), \
    .infer = (rule), .run = walker_run, .data = &(const struct walker){ walk }, \
    .moves = INPUT(0), MOVES_ON_GPU
#define WALK(...) WALK_WITH(0, __VA_ARGS__)

const struct op_def rearrange_ops[] = {
    { WALK(Transpose, 1, 1, transpose_infer, transpose_layout),
      OP_PARAMS(struct ints, transpose_parse), .describe = transpose_describe },
    { WALK_WITH(OP_LENIENT, Expand, 8, 2, expand_infer, expand_layout) },
    { WALK(Tile, 1, 3, tile_one_axis_infer, tile_layout) },
    { WALK(Tile, 6, 2, tile_infer, tile_layout) },
    { WALK(DepthToSpace, 1, 1, depth_to_space_infer, depth_to_space_layout),
      OP_PARAMS(struct blocks, depth_to_space_parse), .describe = blocks_describe },
    { WALK(SpaceToDepth, 1, 1, space_to_depth_infer, space_to_depth_layout),
      OP_PARAMS(struct blocks, space_to_depth_parse), .describe = blocks_describe },
    { 0 },
};
/* clang-format on */
