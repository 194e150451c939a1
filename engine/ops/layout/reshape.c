/* Operators that read a shape, or give the same elements another. None of them copies anything. */
#include <inttypes.h>

#include "engine/ops/layout/movers.h"

struct axis_range {
    int64_t start, end;
};

static bool shape_parse(struct op_parse *parse)
{
    struct axis_range *op = parse->params;
    op->start = parse->opset < 15 ? 0 : attr_int(parse, "start", 0);
    op->end = parse->opset >= 15 && attr_given(parse, "end") ? attr_int(parse, "end", 0) : MAX_RANK;
    return true;
}

static int64_t clamp_axis(int64_t axis, int rank)
{
    return clamp_i64(axis < 0 ? axis + rank : axis, 0, rank);
}

static bool shape_infer(struct op_infer *infer)
{
    const struct axis_range *op = infer->params;
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    out->dtype = DTYPE_I64;
    fact_set_rank(out, 1);
    if (in->rank == RANK_UNKNOWN)
        return true;
    int64_t start = clamp_axis(op->start, in->rank);
    out->dims[0] = dim_of(max_i64(clamp_axis(op->end, in->rank) - start, 0));
    struct dim *elements = infer_elements(infer, out);
    for (int64_t i = 0; elements && i < out->dims[0].size; i++)
        elements[i] = in->dims[start + i];
    return true;
}

static bool shape_run(struct op_run *run)
{
    const struct axis_range *op = run->params;
    const struct shape *shape = &run->in[0]->shape;
    convert(DTYPE_I64, run->out[0]->data, DTYPE_I64,
            shape->dims + clamp_axis(op->start, shape->rank), run->out[0]->count);
    return true;
}

static bool size_infer(struct op_infer *infer)
{
    infer->out[0]->dtype = DTYPE_I64;
    infer->out[0]->rank = 0;
    struct dim *elements = infer_elements(infer, infer->out[0]);
    if (elements)
        elements[0] = fact_count(infer->arena, infer->in[0]);
    return true;
}

static bool size_run(struct op_run *run)
{
    *(int64_t *)run->out[0]->data = run->in[0]->count;
    return true;
}

struct reshape {
    struct ints shape; /* opset 1 */
    bool allow_zero;
};

static bool reshape_parse(struct op_parse *parse)
{
    struct reshape *op = parse->params;
    op->allow_zero = parse->opset >= 14 && attr_flag(parse, "allowzero", false);
    if (parse->opset < 5)
        op->shape = attr_ints(parse, "shape");
    return parse->opset >= 5 || attr_require(parse, "shape");
}

/* The elements of the input and of the output, without the axes that are known to be in both. */
struct balance {
    struct dim have, want;
    bool may_be_empty; /* one of those shared axes may well be 0, so the rest need not agree */
};

/* `copied` marks the axes that a 0 took over, and `open` is the axis to leave out, if any. */
static struct balance weigh(struct arena *arena, const struct fact *in, const struct fact *out,
                            const bool *copied, int open)
{
    struct balance balance = { dim_of(1), dim_of(1), false };
    bool paired[MAX_RANK] = { 0 };
    for (int i = 0; i < out->rank; i++) {
        struct dim dim = out->dims[i];
        int twin = copied[i] ? i : -1;
        for (int j = 0; i != open && twin < 0 && !dim_known(dim) && j < in->rank; j++)
            if (!paired[j] && !copied[j] && dim_same(dim, in->dims[j]))
                twin = j;
        if (twin >= 0) {
            paired[twin] = true;
            balance.may_be_empty |= dim_known(dim) ? !dim.size : !dim_text(dim);
        } else if (i != open) {
            balance.want = dim_multiply(arena, balance.want, dim);
        }
    }
    for (int j = 0; j < in->rank; j++)
        if (!paired[j])
            balance.have = dim_multiply(arena, balance.have, in->dims[j]);
    return balance;
}

static bool fail_count(struct op_infer *infer, const struct dim_list *shape, int open)
{
    const struct fact *in = infer->in[0];
    if (open >= 0)
        infer->out[0]->dims[open] = dim_of(1);
    struct dim wanted = fact_count(infer->arena, infer->out[0]);
    return op_fail(infer, ERROR_SHAPE, "%s has %s elements, and the shape %s needs %s%s",
                   label_axes(in).text, label_dim(fact_count(infer->arena, in)).text,
                   label_list(shape).text, open >= 0 ? "a multiple of " : "",
                   dim_is_unknown(wanted) && shape->known ? "too many" : label_dim(wanted).text);
}

/* Finds the size that is left open, and checks that no element is lost. */
static bool settle_count(struct op_infer *infer, const struct dim_list *shape, const bool *copied,
                         int open)
{
    struct fact *out = infer->out[0];
    struct balance balance = weigh(infer->arena, infer->in[0], out, copied, open);
    struct dim have = balance.have, want = balance.want;
    if (shape->known && dim_is_unknown(want))
        return fail_count(infer, shape, open);
    if (open < 0)
        return balance.may_be_empty || !dim_differ(have, want) || fail_count(infer, shape, open);
    if (dim_is(want, 0) && dim_is(shape->items[open], -1))
        return op_fail(infer, ERROR_SHAPE, "the shape %s has a size of 0, so its -1 could be any",
                       label_list(shape).text);
    if (balance.may_be_empty && !dim_is(shape->items[open], -1))
        return true;
    if (dim_known(have) && dim_known(want) && want.size && have.size % want.size)
        return fail_count(infer, shape, open);
    out->dims[open] = dim_floor_divide(infer->arena, have, want);
    out->dims[open].origin = have.origin;
    return true;
}

static bool reshape_infer(struct op_infer *infer)
{
    const struct reshape *op = infer->params;
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    if (!infer_expect_type(infer, 1, TYPE(I64)) || !infer_expect_rank(infer, 1, 0, 1))
        return false;
    struct dim_list shape = infer_list(infer, 1, &op->shape);
    if (shape.count < 0 || !infer_set_rank(infer, out, shape.count))
        return !op_failed(infer);

    bool copied[MAX_RANK] = { 0 };
    int open = -1, unknown = -1;
    for (int i = 0; i < out->rank; i++) {
        struct dim item = shape.items[i];
        copied[i] = dim_is(item, 0) && !op->allow_zero;
        if (dim_known(item) && (item.size < -1 || (item.size == -1 && open >= 0)))
            return op_fail(infer, ERROR_SHAPE, "the shape %s may have one -1, and nothing below",
                           label_list(&shape).text);
        if (copied[i] && in->rank != RANK_UNKNOWN && i >= in->rank)
            return op_fail(infer, ERROR_SHAPE,
                           "a 0 in the shape %s copies axis %d, which %s does not have",
                           label_list(&shape).text, i, label_axes(in).text);
        if (dim_is(item, -1))
            open = i;
        else if (dim_is_unknown(item))
            unknown = i;
        else if (!copied[i] || i < in->rank)
            out->dims[i] = copied[i] ? in->dims[i] : item;
    }
    /* A size that is found at run time has no more choice than a -1. */
    return in->rank == RANK_UNKNOWN ||
           settle_count(infer, &shape, copied, open >= 0 ? open : unknown);
}

static bool flatten_parse(struct op_parse *parse)
{
    struct along *op = parse->params;
    op->axis = attr_int(parse, "axis", 1);
    return true;
}

static bool flatten_infer(struct op_infer *infer)
{
    const struct along *op = infer->params;
    const struct fact *in = infer->in[0];
    int axis = in->rank;
    fact_set_rank(infer->out[0], 2);
    if (in->rank == RANK_UNKNOWN)
        return true;
    if (op->axis != in->rank && !infer_axis(infer, op->axis, in->rank, &axis))
        return false;
    FACT_SET_DIMS(infer->out[0], fact_product(infer->arena, in, 0, axis),
                  fact_product(infer->arena, in, axis, in->rank));
    return true;
}

static bool squeeze_parse(struct op_parse *parse)
{
    struct ints *axes = parse->params;
    if (parse->opset < 13)
        *axes = attr_ints(parse, "axes");
    return true;
}

static bool unsqueeze_parse(struct op_parse *parse)
{
    return squeeze_parse(parse) && (parse->opset >= 13 || attr_require(parse, "axes"));
}

static bool squeeze_infer(struct op_infer *infer)
{
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    if (!infer_expect_type(infer, 1, TYPE(I64)))
        return false;
    struct dim_list axes = infer_list(infer, 1, infer->params);
    bool dropped[MAX_RANK];
    if (in->rank == RANK_UNKNOWN || axes.count < 0)
        return true;
    if (!axes.known)
        return infer_set_rank(infer, out, in->rank - axes.count);
    if (!infer_axis_set(infer, &axes, in->rank, dropped))
        return false;

    int rank = 0;
    for (int i = 0; i < in->rank; i++) {
        bool longer = dim_differ(in->dims[i], dim_of(1));
        if (dropped[i] && longer)
            return infer_fail_on_axis(infer, i,
                                      "axis %d has the size %s, and only 1 can be removed", i,
                                      label_dim(in->dims[i]).text);
        if (!axes.given && !longer && !dim_known(in->dims[i]))
            return true; /* the rank depends on whether it turns out to be 1 */
        if (axes.given ? !dropped[i] : longer)
            out->dims[rank++] = in->dims[i];
    }
    out->rank = rank;
    return true;
}

static bool unsqueeze_infer(struct op_infer *infer)
{
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    if (!infer_expect_type(infer, 1, TYPE(I64)))
        return false;
    struct dim_list axes = infer_list(infer, 1, infer->params);
    bool added[MAX_RANK];
    if (in->rank == RANK_UNKNOWN || axes.count < 0)
        return true;
    if (!infer_set_rank(infer, out, in->rank + axes.count) || !axes.known ||
        !infer_axis_set(infer, &axes, out->rank, added))
        return !op_failed(infer);
    for (int i = 0, next = 0; i < out->rank; i++)
        out->dims[i] = added[i] ? dim_of(1) : in->dims[next++];
    return true;
}

/* clang-format off */
#define VIEW(op, opset, least, most, type, parse, rule, ...) \
    { .name = #op, .since = (opset), .inputs = { least, most }, \
      .flags = OP_MAKES_OUTPUTS | OP_EITHER_SIDE, MOVES_ON_GPU, \
      OP_PARAMS(type, parse), .infer = (rule), .run = run_as_view, .moves = INPUT(0), \
      __VA_ARGS__ }

const struct op_def reshape_ops[] = {
    { .name = "Identity", .traits = TRAIT_PASSES_ON,
      .since = 1, .inputs = { 1, 1 },
      .flags = OP_MAKES_OUTPUTS | OP_CONTAINERS | OP_EITHER_SIDE, MOVES_ON_GPU,
      .infer = infer_like_input, .run = run_as_view, .moves = INPUT(0) },
    { .name = "Shape", .since = 1, .inputs = { 1, 1 }, .flags = OP_SHAPE_ONLY,
      OP_PARAMS(struct axis_range, shape_parse), .infer = shape_infer, .run = shape_run },
    { .name = "Size", .since = 1, .inputs = { 1, 1 }, .flags = OP_SHAPE_ONLY,
      .infer = size_infer, .run = size_run },
    VIEW(Reshape, 1, 1, 1, struct reshape, reshape_parse, reshape_infer, .traits = TRAIT_RESHAPES),
    VIEW(Reshape, 5, 2, 2, struct reshape, reshape_parse, reshape_infer, .traits = TRAIT_RESHAPES),
    VIEW(Flatten, 1, 1, 1, struct along, flatten_parse, flatten_infer),
    VIEW(Squeeze, 1, 1, 1, struct ints, squeeze_parse, squeeze_infer),
    VIEW(Squeeze, 13, 1, 2, struct ints, squeeze_parse, squeeze_infer),
    VIEW(Unsqueeze, 1, 1, 1, struct ints, unsqueeze_parse, unsqueeze_infer),
    VIEW(Unsqueeze, 13, 2, 2, struct ints, unsqueeze_parse, unsqueeze_infer),
    { 0 },
};
/* clang-format on */
