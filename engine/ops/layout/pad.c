/* Operators that surround, crop or mask a tensor. */
#include <inttypes.h>
#include <string.h>

#include "engine/kernels/array/padding.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/layout/movers.h"

#define LARGEST_PAD (INT64_C(1) << 60) /* so that sums of pads and sizes cannot overflow */

struct padder {
    const struct padding *padding;
    const struct value *in;
    struct value *out;
    const void *filler;
};

static int64_t source_position(const struct padder *padder, int axis, int64_t position)
{
    return padding_source(padder->padding, axis, padder->in->shape.dims[axis], position);
}

/* The columns from `begin` to `end`, outside the input; `source` is NULL for a row of filler. */
static void pad_margin(const struct padder *padder, char *target, const char *source, int64_t begin,
                       int64_t end)
{
    size_t size = dtype_size(padder->in->dtype);
    if (padder->padding->mode == PAD_CONSTANT && size == sizeof(float)) {
        for (int64_t i = begin; i < end; i++)
            memcpy(target + (size_t)i * sizeof(float), padder->filler, sizeof(float));
        return;
    }
    if (padder->padding->mode == PAD_CONSTANT) {
        struct layout repeated = { .rank = 1, .dims = { end - begin } };
        strided_read(target + (size_t)begin * size, padder->filler, &repeated, size, 0,
                     end - begin);
        return;
    }
    for (int64_t i = begin; source && i < end; i++)
        memcpy(target + (size_t)i * size,
               source + (size_t)source_position(padder, padder->in->shape.rank - 1, i) * size,
               size);
}

static void pad_rows(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct padder *padder = context;
    const struct shape *in = &padder->in->shape;
    struct shape rows = padder->out->shape;
    int last = --rows.rank;
    int64_t width = rows.dims[last], before = padder->padding->before[last], index[MAX_RANK];
    int64_t left = clamp_i64(before, 0, width),
            right = clamp_i64(before + in->dims[last], 0, width);
    shape_unravel(&rows, begin, index);
    for (int64_t row = begin; row < end; row++, shape_next(&rows, index)) {
        int64_t from = 0;
        for (int axis = 0; axis < last && from >= 0; axis++) {
            int64_t position = source_position(padder, axis, index[axis]);
            from = position < 0 ? -1 : from * in->dims[axis] + position;
        }
        char *target = tensor_at(padder->out, row * width);
        if (from < 0) {
            pad_margin(padder, target, NULL, 0, width);
            continue;
        }
        from *= in->dims[last];
        pad_margin(padder, target, tensor_at(padder->in, from), 0, left);
        if (right > left)
            memcpy(tensor_at(padder->out, row * width + left),
                   tensor_at(padder->in, from + left - before),
                   (size_t)(right - left) * dtype_size(padder->in->dtype));
        pad_margin(padder, target, tensor_at(padder->in, from), right, width);
    }
}

/* Zero, or the empty string. */
static const void *blank(enum dtype dtype)
{
    static const struct string empty = { "", 0 };
    static const double zeros[2];
    return dtype == DTYPE_STRING ? (const void *)&empty : zeros;
}

static void apply_padding(struct op_run *run, const struct padding *padding, const void *filler)
{
    struct value *out = run->out[0];
    struct padder padder = { padding, run->in[0], out, filler ? filler : blank(out->dtype) };
    if (run->machine->offload) {
        size_t size = dtype_size(out->dtype);
        offload_run(run->machine, JOB_pad,
                    &(struct pad_job){ out->data, padder.in->data, &padder.in->shape, &out->shape,
                                       padding, size, element_bits(padder.filler, size) });
        return;
    }
    if (!out->shape.rank) {
        memcpy(out->data, run->in[0]->data, value_bytes(out));
        return;
    }
    int64_t width = out->shape.dims[out->shape.rank - 1];
    parallel_for(run->machine, out->count / width, parallel_tile(width), pad_rows, &padder);
}

struct pad {
    enum pad_mode mode;
    struct ints pads; /* before opset 11, as is `value` */
    float value;
};

static bool pad_parse(struct op_parse *parse)
{
    struct pad *op = parse->params;
    op->mode = ATTR_CHOICE(parse, "mode", "constant", "reflect", "edge", "wrap");
    if (parse->opset >= 11)
        return true;
    const char *name = parse->opset < 2 ? "paddings" : "pads";
    op->pads = attr_ints(parse, name);
    op->value = attr_float(parse, "value", 0);
    return attr_require(parse, name);
}

static bool pad_axis_infer(struct op_infer *infer, int axis, struct dim before, struct dim after)
{
    const struct pad *op = infer->params;
    struct arena *arena = infer->arena;
    struct dim size = infer->in[0]->dims[axis], zero = dim_of(0);
    struct dim padded = dim_add(arena, dim_add(arena, size, before), after);
    struct dim kept = dim_add(arena, dim_add(arena, size, dim_min(arena, before, zero)),
                              dim_min(arena, after, zero));
    for (int i = 0; i < 2; i++) {
        struct dim pad = i ? after : before;
        if (dim_known(pad) && (pad.size > LARGEST_PAD || pad.size < -LARGEST_PAD))
            return op_fail(infer, ERROR_SHAPE, "axis %d cannot be padded by %" PRId64, axis,
                           pad.size);
    }
    if (dim_above(zero, padded) ||
        (op->mode != PAD_CONSTANT && dim_at_least(zero, kept) && dim_above(padded, zero)))
        return infer_fail_on_axis(
            infer, axis, "axis %d has the size %s, and pads of %s and %s %s", axis,
            label_dim(size).text, label_dim(before).text, label_dim(after).text,
            dim_above(zero, padded) ? "remove more than that" : "leave nothing to repeat");
    infer->out[0]->dims[axis] = padded;
    return true;
}

/* Checks a list of axes, which means all where it is absent, and counts them. */
static bool count_axes(struct op_infer *infer, const struct dim_list *axes, int64_t *count)
{
    bool marked[MAX_RANK];
    *count = axes->given ? axes->count : infer->in[0]->rank;
    return infer_axis_set(infer, axes, infer->in[0]->rank, marked);
}

static bool pad_infer(struct op_infer *infer)
{
    const struct pad *op = infer->params;
    const struct fact *in = infer->in[0];
    if (!infer_expect_type(infer, 1, TYPE(I64)) || !infer_expect_single(infer, 2) ||
        !infer_expect_type(infer, 3, TYPES_INDEX))
        return false;
    struct dim_list pads = infer_list(infer, 1, &op->pads), axes = infer_list(infer, 3, NULL);
    int64_t count;
    fact_set_rank(infer->out[0], in->rank);
    if (in->rank == RANK_UNKNOWN || !axes.known || !count_axes(infer, &axes, &count))
        return !op_failed(infer);
    if (pads.count >= 0 && pads.count != 2 * count)
        return op_fail(infer, ERROR_SHAPE, "the pads are %s, and must be %" PRId64 ": two an axis",
                       label_list(&pads).text, 2 * count);
    fact_set_dims(infer->out[0], in->rank, in->dims);
    for (int64_t i = 0; i < count; i++)
        if (!pad_axis_infer(infer, axis_position(axes.given ? axes.items[i].size : i, in->rank),
                            pads.count < 0 ? dim_unknown() : pads.items[i],
                            pads.count < 0 ? dim_unknown() : pads.items[count + i]))
            return false;
    return true;
}

static bool pad_run(struct op_run *run)
{
    const struct pad *op = run->params;
    struct ints pads = op_ints(run, 1, &op->pads), axes = op_ints(run, 3, NULL);
    const struct value *filler =
        run->opset < 11 ? op_scalar(run, run->in[0]->dtype, op->value) : run->in[2];
    if (op_failed(run))
        return false;
    struct padding padding = { .mode = op->mode };
    for (int64_t i = 0; i < pads.count / 2; i++) {
        int axis = axis_position(axes.given ? axes.items[i] : i, run->in[0]->shape.rank);
        padding.before[axis] = pads.items[i];
        padding.after[axis] = pads.items[pads.count / 2 + i];
    }
    apply_padding(run, &padding, filler ? filler->data : NULL);
    return true;
}

static void pad_describe(const struct op_infer *infer, struct text *text)
{
    static const char *const names[] = { "", "reflect", "edge", "wrap" };
    text_add(text, names[((const struct pad *)infer->params)->mode]);
}

static bool center_parse(struct op_parse *parse)
{
    *(struct ints *)parse->params = attr_ints(parse, "axes");
    return true;
}

static bool center_infer(struct op_infer *infer)
{
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    if (!infer_expect_type(infer, 1, TYPES_INDEX))
        return false;
    struct dim_list sizes = infer_list(infer, 1, NULL), axes = infer_list(infer, 2, infer->params);
    int64_t count;
    if (in->rank == RANK_UNKNOWN || op_failed(infer) || !count_axes(infer, &axes, &count))
        return !op_failed(infer);
    if (sizes.count >= 0 && sizes.count != count)
        return op_fail(infer, ERROR_SHAPE, "the sizes are %s, and must be %" PRId64 ": one an axis",
                       label_list(&sizes).text, count);
    fact_set_dims(out, in->rank, in->dims);
    for (int64_t i = 0; i < count; i++)
        out->dims[axis_position(axes.given ? axes.items[i].size : i, in->rank)] =
            sizes.count < 0 ? dim_unknown() : sizes.items[i];
    return true;
}

/* An odd element is added at the end, or taken from there. */
static bool center_run(struct op_run *run)
{
    struct padding padding = { .mode = PAD_CONSTANT };
    for (int i = 0; i < run->in[0]->shape.rank; i++) {
        int64_t growth = run->out[0]->shape.dims[i] - run->in[0]->shape.dims[i];
        padding.before[i] = growth / 2;
        padding.after[i] = growth - growth / 2;
    }
    apply_padding(run, &padding, NULL);
    return true;
}

static bool triangle_parse(struct op_parse *parse)
{
    *(bool *)parse->params = attr_flag(parse, "upper", true);
    return true;
}

static bool triangle_infer(struct op_infer *infer)
{
    return infer_expect_rank(infer, 0, 2, MAX_RANK) && infer_expect_type(infer, 1, TYPE(I64)) &&
           infer_expect_single(infer, 1) && infer_like_input(infer);
}

static bool triangle_run(struct op_run *run)
{
    bool upper = *(const bool *)run->params;
    const struct value *in = run->in[0];
    struct value *out = run->out[0];
    int64_t rows = in->shape.dims[in->shape.rank - 2], width = in->shape.dims[in->shape.rank - 1];
    int64_t diagonal = clamp_i64(op_int(run, 1, 0), -rows, width);
    size_t size = dtype_size(in->dtype);
    if (run->machine->offload)
        return offload_run(run->machine, JOB_triangle,
                           &(struct triangle_job){ out->data, in->data, in->count, rows, width,
                                                   diagonal, size, upper });
    strided_fill(run->machine, out->data, blank(in->dtype), size, out->count);
    for (int64_t row = 0; row < in->count / width; row++) {
        int64_t border = clamp_i64(row % rows + diagonal + !upper, 0, width);
        int64_t first = row * width + (upper ? border : 0);
        memcpy(tensor_at(out, first), tensor_at(in, first),
               (size_t)(upper ? width - border : border) * size);
    }
    return true;
}

static void triangle_describe(const struct op_infer *infer, struct text *text)
{
    text_add(text, *(const bool *)infer->params ? "upper" : "lower");
}

/* clang-format off */
#define PAD(opset, least, most) \
    .name = "Pad", .traits = TRAIT_SELECTS, \
      .since = (opset), .inputs = { least, most }, .same_type = INPUT(2), \
    MOVES_ON_GPU, \
    OP_PARAMS(struct pad, pad_parse), .infer = pad_infer, .run = pad_run, .describe = pad_describe

const struct op_def pad_ops[] = {
    { PAD(1, 1, 1), .types = TYPES_NUMBER },
    { PAD(11, 2, 3), .moves = INPUT(0) | INPUT(2) },
    { PAD(18, 2, 4), .moves = INPUT(0) | INPUT(2) },
    { .name = "CenterCropPad", .since = 18, .inputs = { 2, 2 }, MOVES_ON_GPU,
      OP_PARAMS(struct ints, center_parse), .infer = center_infer, .run = center_run },
    { .name = "Trilu", .traits = TRAIT_SELECTS,
      .since = 14, .inputs = { 1, 2 }, OP_PARAMS(bool, triangle_parse),
      .infer = triangle_infer, .run = triangle_run, .describe = triangle_describe, MOVES_ON_GPU },
    { 0 },
};
/* clang-format on */
