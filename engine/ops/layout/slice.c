/* Operators that cut tensors apart and join them. */
#include <inttypes.h>

#include "engine/ops/layout/movers.h"

struct slice {
    struct ints starts, ends, axes; /* before opset 10 */
};

static bool slice_parse(struct op_parse *parse)
{
    struct slice *op = parse->params;
    if (parse->opset >= 10)
        return true;
    *op = (struct slice){ attr_ints(parse, "starts"), attr_ints(parse, "ends"),
                          attr_ints(parse, "axes") };
    return attr_require(parse, "starts") && attr_require(parse, "ends");
}

/* The number of elements taken from an axis; `*start` becomes the first of them. */
static int64_t slice_axis(int64_t size, int64_t *start, int64_t end, int64_t step)
{
    if (!size)
        return 0;
    bool back = step < 0;
    *start = clamp_i64(*start < 0 ? *start + size : *start, 0, size - back);
    end = clamp_i64(end < 0 ? end + size : end, -back, size - back);
    return max_i64(0, ceil_divide(end - *start, step));
}

/* A position counted from the start, unclamped; unknown where it could count from either end. */
static struct dim position(struct arena *arena, struct dim index, struct dim size)
{
    int sign = dim_usual_sign(index);
    if (dim_known(index) && (index.size <= -INT32_MAX || index.size >= INT32_MAX))
        return index.size < 0 ? dim_of(-1) : size;
    return sign > 0 ? index : sign < 0 ? dim_add(arena, index, size) : dim_unknown();
}

static struct dim slice_length(struct arena *arena, struct dim size, struct dim start,
                               struct dim end, int64_t step)
{
    struct dim from = position(arena, start, size), to = position(arena, end, size), span;
    if (step > 0) {
        to = dim_min(arena, to, size);
        span = dim_subtract(arena, to, from);
        if (dim_usual_sign(start) < 0) /* it may lie before the first element */
            span = dim_min(arena, span, to);
    } else {
        from = dim_min(arena, dim_max(arena, from, dim_of(0)), dim_add(arena, size, dim_of(-1)));
        span = dim_subtract(arena, from, dim_max(arena, to, dim_of(-1)));
        step = -max_i64(step, -INT64_MAX);
    }
    return dim_ceil_divide(arena, dim_max(arena, span, dim_of(0)), dim_of(step));
}

static struct dim slice_size(struct arena *arena, struct dim size, struct dim start, struct dim end,
                             struct dim step)
{
    struct dim length = dim_unknown();
    if (dim_known(size) && dim_known(start) && dim_known(end) && dim_known(step))
        length = dim_of(slice_axis(size.size, &start.size, end.size, step.size));
    else if (dim_known(step) && !dim_is_unknown(start) && !dim_is_unknown(end))
        length = slice_length(arena, size, start, end, step.size);
    /* A bound that was taken from a shape says more about the result than the axis does. */
    length.origin = end.origin ? end.origin : start.origin ? start.origin : size.origin;
    return length;
}

static struct dim item(const struct dim_list *list, int64_t index, struct dim fallback)
{
    return !list->given ? fallback : list->count < 0 ? dim_unknown() : list->items[index];
}

static bool slice_infer(struct op_infer *infer)
{
    const struct slice *op = infer->params;
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    const struct ints *attributes[] = { &op->starts, &op->ends, &op->axes, NULL };
    static const char *const names[] = { "starts", "ends", "axes", "steps" };
    struct dim_list lists[4], *starts = lists, *ends = lists + 1, *axes = lists + 2,
                              *steps = lists + 3;
    int64_t count = -1;
    for (int i = 0, first = 0; i < 4; i++) {
        if (!infer_expect_type(infer, i + 1, TYPES_INDEX) || !infer_expect_rank(infer, i + 1, 0, 1))
            return false;
        lists[i] = infer_list(infer, i + 1, attributes[i]);
        if (!lists[i].given || lists[i].count < 0)
            continue;
        if (count >= 0 && lists[i].count != count)
            return op_fail(infer, ERROR_SHAPE, "%s is %s and %s is %s, and they must be as long",
                           names[first], label_list(&lists[first]).text, names[i],
                           label_list(&lists[i]).text);
        first = i;
        count = lists[i].count;
    }
    bool sliced[MAX_RANK];
    fact_set_rank(out, in->rank);
    if (in->rank == RANK_UNKNOWN || count < 0 || !axes->known ||
        !infer_axis_set(infer, axes, in->rank, sliced))
        return !op_failed(infer);

    fact_set_dims(out, in->rank, in->dims);
    for (int64_t i = 0; i < count; i++) {
        int axis;
        struct dim step = item(steps, i, dim_of(1));
        if (!infer_axis(infer, item(axes, i, dim_of(i)).size, in->rank, &axis))
            return false;
        if (dim_is(step, 0))
            return op_fail(infer, ERROR_VALUE, "the step on axis %d is 0", axis);
        out->dims[axis] = slice_size(infer->arena, in->dims[axis], item(starts, i, dim_of(0)),
                                     item(ends, i, dim_of(0)), step);
    }
    return true;
}

static struct layout slice_layout(struct op_run *run, const struct shape *out)
{
    const struct slice *op = run->params;
    const struct shape *in = &run->in[0]->shape;
    struct ints starts = op_ints(run, 1, &op->starts), ends = op_ints(run, 2, &op->ends);
    struct ints axes = op_ints(run, 3, &op->axes), steps = op_ints(run, 4, NULL);
    struct layout layout = { 0 };
    int64_t strides[MAX_RANK];
    shape_strides(in, strides);
    for (int64_t i = 0; i < starts.count && !op_failed(run); i++) {
        int axis = axis_position(axes.given ? axes.items[i] : i, in->rank);
        int64_t start = starts.items[i], step = steps.given ? steps.items[i] : 1;
        int64_t length = slice_axis(in->dims[axis], &start, ends.items[i], step);
        layout.offset += start * strides[axis];
        strides[axis] *= length > 1 ? step : 1;
    }
    for (int i = 0; i < in->rank; i++)
        layout_add(&layout, out->dims[i], strides[i]);
    return layout;
}

struct split {
    int64_t axis;
    struct ints sizes; /* before opset 13 */
    bool uneven;       /* the last part may be smaller */
};

static bool split_parse(struct op_parse *parse)
{
    struct split *op = parse->params;
    op->axis = attr_int(parse, "axis", 0);
    if (parse->opset < 13)
        op->sizes = attr_ints(parse, "split");
    op->sizes.given = op->sizes.count > 0;
    op->uneven = parse->opset >= 18;
    if (parse->opset < 18 || !attr_given(parse, "num_outputs"))
        return true;
    int64_t parts = attr_int(parse, "num_outputs", 0);
    if (parse->node->input_count > 1)
        return op_fail(parse, ERROR_ATTRIBUTE, "it has both num_outputs and an input of sizes");
    return parts == parse->node->output_count ||
           op_fail(parse, ERROR_ATTRIBUTE,
                   "the attribute num_outputs is %" PRId64 ", and it has %s", parts,
                   label_plural(parse->node->output_count, "output").text);
}

static bool split_evenly(struct op_infer *infer, int axis)
{
    const struct split *op = infer->params;
    struct arena *arena = infer->arena;
    struct dim size = infer->in[0]->dims[axis], parts = dim_of(infer->out_count);
    struct dim each = (op->uneven ? dim_ceil_divide : dim_floor_divide)(arena, size, parts);
    struct dim last = dim_subtract(arena, size, dim_multiply(arena, each, dim_of(parts.size - 1)));
    if (dim_known(size) && (op->uneven ? !dim_at_least(last, dim_of(0)) : !dim_same(last, each)))
        return infer_fail_on_axis(infer, axis,
                                  "axis %d has the size %" PRId64
                                  ", which does not split into %d equal parts",
                                  axis, size.size, infer->out_count);
    for (int i = 0; i < infer->out_count; i++)
        infer->out[i]->dims[axis] = op->uneven && i == infer->out_count - 1 ? last : each;
    return true;
}

static bool split_infer(struct op_infer *infer)
{
    const struct split *op = infer->params;
    const struct fact *in = infer->in[0];
    if (!infer_expect_type(infer, 1, infer->opset < 2 ? TYPES_NUMBER : TYPE(I64)))
        return false;
    struct dim_list sizes = infer_list(infer, 1, &op->sizes);
    int axis;
    if (op_failed(infer) || in->rank == RANK_UNKNOWN ||
        !infer_axis(infer, op->axis, in->rank, &axis))
        return !op_failed(infer);
    infer_like_input(infer);
    if (!sizes.count)
        return split_evenly(infer, axis);
    if (sizes.count > 0 && sizes.count != infer->out_count)
        return op_fail(infer, ERROR_SHAPE, "the sizes are %s, and it has %s",
                       label_list(&sizes).text, label_plural(infer->out_count, "output").text);

    struct dim sum = dim_of(0);
    bool negative = false;
    for (int i = 0; i < infer->out_count; i++) {
        struct dim size = item(&sizes, i, dim_unknown());
        infer->out[i]->dims[axis] = size;
        negative |= dim_above(dim_of(0), size);
        sum = dim_add(infer->arena, sum, size);
    }
    bool constant = !infer->in[1] || infer->in[1]->value;
    if (negative || dim_differ(sum, in->dims[axis]) || (constant && !dim_known(sum)))
        return infer_fail_on_axis(infer, axis, "axis %d has the size %s, and cannot be cut into %s",
                                  axis, label_dim(in->dims[axis]).text, label_list(&sizes).text);
    return true;
}

static bool split_run(struct op_run *run)
{
    const struct split *op = run->params;
    const struct shape *in = &run->in[0]->shape;
    int axis = axis_position(op->axis, in->rank);
    int64_t start = 0;
    for (int i = 0; i < run->out_count; i++) {
        int64_t length = run->expected[i]->dims[axis].size;
        struct layout layout = layout_band(in, axis, start, length);
        if (!(layout_count(&layout) ? op_output_walk(run, i, &layout)
                                    : op_output_new(run, i, NULL) != NULL))
            return false;
        start += length;
    }
    return true;
}

static bool concat_parse(struct op_parse *parse)
{
    struct along *op = parse->params;
    if (parse->opset >= 4 && !attr_require(parse, "axis"))
        return false;
    op->axis = attr_int(parse, "axis", 1);
    return true;
}

/* ONNX Runtime skips an input that has nothing along the axis, whatever its other axes are. */
static bool adds_nothing(const struct fact *in, int64_t axis)
{
    return axis >= -in->rank && axis < in->rank &&
           dim_is(in->dims[axis_position(axis, in->rank)], 0);
}

static bool is_skipped(struct op_infer *infer, int input, int64_t axis)
{
    const struct fact *in = infer->in[input];
    for (int i = 0; adds_nothing(in, axis) && i < infer->in_count; i++) {
        const struct fact *other = infer->in[i];
        if (other->rank != in->rank || adds_nothing(other, axis))
            continue;
        for (int j = 0; j < in->rank; j++) {
            if (j != axis_position(axis, in->rank) && dim_differ(in->dims[j], other->dims[j])) {
                infer_nonstandard_if_unforeseen(
                    infer, "the empty input %d is %s beside %s, and is skipped", input,
                    label_axes(in).text, label_axes(other).text);
                return true;
            }
        }
        break;
    }
    return false;
}

static bool concat_infer(struct op_infer *infer)
{
    const struct along *op = infer->params;
    struct fact *out = infer->out[0];
    struct dim sum = dim_of(0);
    int axis = 0, first = -1;
    for (int i = 0; i < infer->in_count; i++) {
        const struct fact *in = infer->in[i];
        if (in->rank == RANK_UNKNOWN) {
            sum = dim_unknown();
            continue;
        }
        if (is_skipped(infer, i, op->axis))
            continue;
        if (first < 0) {
            first = i;
            fact_set_dims(out, in->rank, in->dims);
            if (!infer_axis(infer, op->axis, in->rank, &axis))
                return false;
        }
        if (in->rank != out->rank)
            return op_fail(infer, ERROR_SHAPE, "input %d has rank %d and input %d has rank %d",
                           first, out->rank, i, in->rank);
        for (int j = 0; j < in->rank; j++)
            if (j != axis && !dim_unify(out->dims[j], in->dims[j], &out->dims[j]))
                return infer_fail_on_axis(infer, j, "inputs differ on axis %d", j);
        sum = dim_add(infer->arena, sum, in->dims[axis]);
    }
    out->dims[axis] = sum;
    return true;
}

static bool concat_run(struct op_run *run)
{
    const struct along *op = run->params;
    struct value *out = run->out[0];
    int axis = axis_position(op->axis, out->shape.rank);
    int64_t start = 0;
    for (int i = 0; i < run->in_count; i++) {
        const struct value *in = run->in[i];
        struct layout layout = layout_band(&out->shape, axis, start, in->shape.dims[axis]);
        if (in->count)
            strided_scatter(run->machine, out->data, &layout, in->data, dtype_size(out->dtype));
        start += in->shape.dims[axis];
    }
    return true;
}

/* clang-format off */
#define SLICE(opset, least, most) \
    { .name = "Slice", .since = (opset), .inputs = { least, most }, .flags = OP_MAKES_OUTPUTS, \
      OP_PARAMS(struct slice, slice_parse), .infer = slice_infer, .run = walker_run, \
      .data = &(const struct walker){ slice_layout }, .moves = INPUT(0), MOVES_ON_GPU }
#define SPLIT(opset, most) \
    { .name = "Split", .since = (opset), .inputs = { 1, most }, .outputs = { 1, VARIADIC }, \
      .flags = OP_MAKES_OUTPUTS, OP_PARAMS(struct split, split_parse), .infer = split_infer, \
      .run = split_run, .describe = along_describe, .moves = INPUT(0), MOVES_ON_GPU }

const struct op_def slice_ops[] = {
    SLICE(1, 1, 1), SLICE(10, 3, 5),
    SPLIT(1, 2), SPLIT(2, 1), SPLIT(13, 2),
    { .name = "Concat", .traits = TRAIT_JOINS,
      .since = 1, .inputs = { 1, VARIADIC }, .same_type = INPUTS_ALL, .flags = OP_LENIENT,
      OP_PARAMS(struct along, concat_parse), .infer = concat_infer, .run = concat_run,
      .describe = along_describe, .moves = INPUTS_ALL, .gpu_types = GPU_ELEMENTS },
    { 0 },
};
/* clang-format on */
