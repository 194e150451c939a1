/* Resize and Upsample: attributes and sizes. resize_loops.c computes them. */
#include "engine/ops/vision/resize.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { ROI = 1, SIZES = 3 };

static bool upsample_parse(struct op_parse *parse)
{
    struct resize *op = parse->params;
    op->mode = ATTR_CHOICE(parse, "mode", "nearest", "linear", "bilinear") ? RESIZE_LINEAR
                                                                           : RESIZE_NEAREST;
    op->transform = RESIZE_ASYMMETRIC;
    op->rounding = RESIZE_BY_DIRECTION;
    op->scales_input = 1;
    if (parse->opset >= 9)
        return true;
    if (parse->opset >= 7 || attr_given(parse, "scales")) {
        op->scales = attr_floats(parse, "scales");
        return attr_require(parse, "scales");
    }
    float scales[] = { 1, 1, attr_float(parse, "height_scale", 1),
                       attr_float(parse, "width_scale", 1) };
    op->scales = (struct floats){ arena_copy(parse->arena, scales, 4, sizeof *scales), 4, true };
    return (op->scales.items || error_no_memory(parse->error)) &&
           attr_require(parse, "height_scale") && attr_require(parse, "width_scale");
}

static bool resize_parse(struct op_parse *parse)
{
    struct resize *op = parse->params;
    op->scales_input = 2;
    op->mode = ATTR_CHOICE(parse, "mode", "nearest", "linear", "cubic");
    op->transform = ATTR_CHOICE(parse, "coordinate_transformation_mode", "half_pixel",
                                "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize");
    if (op->mode == RESIZE_NEAREST)
        op->rounding = ATTR_CHOICE(parse, "nearest_mode", "round_prefer_floor", "round_prefer_ceil",
                                   "floor", "ceil");
    else
        op->exclude_outside = attr_flag(parse, "exclude_outside", false);
    if (op->mode == RESIZE_CUBIC)
        op->cubic_a = attr_float(parse, "cubic_coeff_a", -0.75F);
    if (op->transform == RESIZE_CROP)
        op->extrapolation = attr_float(parse, "extrapolation_value", 0);
    if (parse->opset >= 18) {
        op->antialias = op->mode != RESIZE_NEAREST && attr_flag(parse, "antialias", false);
        op->axes = attr_ints(parse, "axes");
        op->policy =
            ATTR_CHOICE(parse, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller");
    }
    return true;
}

/* The axis that item `index` of the scales, the sizes or the region is for. */
static int listed_axis(const struct resize *op, int64_t index, int rank)
{
    return op->axes.count ? axis_position(op->axes.items[index], rank) : (int)index;
}

/* An empty input stands for an omitted one. */
static struct dim item_count(struct op_infer *infer, int input)
{
    return infer->in[input] ? fact_count(infer->arena, infer->in[input]) : dim_of(0);
}

static bool expect_items(struct op_infer *infer, const char *name, struct dim count, int64_t wanted)
{
    return !dim_known(count) || !count.size || count.size == wanted ||
           op_fail(infer, ERROR_SHAPE, "%s has %s, and needs %" PRId64, name,
                   label_plural(count.size, "element").text, wanted);
}

/* The product is rounded to a float, as the scale was: 10 times 0.7 is 7. The region of interest
 * plays no part, as in ONNX's own shape inference. */
static bool scale_size(struct op_infer *infer, struct dim *size, double scale)
{
    if (!(scale > 0) || isinf(scale))
        return op_fail(infer, ERROR_VALUE, "a scale is %g, and must be above 0 and finite", scale);
    struct dim exact = dim_floor(
        infer->arena, dim_multiply(infer->arena, *size, dim_from_real(infer->arena, scale)));
    if (dim_known(*size) && !dim_known(exact)) {
        float scaled = (float)size->size * (float)scale;
        if (!(scaled < 0x1p62F))
            return op_fail(infer, ERROR_SHAPE, "a size of %" PRId64 " times %g is too large",
                           size->size, scale);
        exact = (struct dim){ .size = (int64_t)scaled, .origin = size->origin };
    }
    *size = exact;
    return true;
}

static bool infer_from_scales(struct op_infer *infer, int64_t count)
{
    const struct resize *op = infer->params;
    const struct fact *scales = infer->in[op->scales_input];
    struct fact *out = infer->out[0];
    for (int64_t i = 0; i < count; i++) {
        struct dim *size = &out->dims[listed_axis(op, i, out->rank)];
        if (!op->scales.given && !scales->value)
            *size = dim_floor(infer->arena, dim_multiply(infer->arena, *size,
                                                         fact_element(infer->arena, scales, i)));
        else if (!scale_size(infer, size,
                             op->scales.given ? op->scales.items[i] : tensor_f64(scales->value, i)))
            return false;
    }
    return true;
}

/* Of the listed axes, the one whose scale all take in order to keep the aspect ratio. */
static int64_t leading_item(const struct resize *op, const struct shape *in, const int64_t *sizes,
                            int64_t count)
{
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++) {
        double own = (double)sizes[i] * (double)in->dims[listed_axis(op, best, in->rank)];
        double other = (double)sizes[best] * (double)in->dims[listed_axis(op, i, in->rank)];
        if (op->policy == RESIZE_NOT_LARGER ? own < other : own > other)
            best = i;
    }
    return best;
}

static bool infer_from_sizes(struct op_infer *infer, int64_t count)
{
    const struct resize *op = infer->params;
    struct fact *out = infer->out[0];
    struct arena *arena = infer->arena;
    struct shape in = { .rank = out->rank };
    int64_t sizes[MAX_RANK] = { 0 };
    bool known = true;
    for (int64_t i = 0; i < count; i++) {
        int axis = listed_axis(op, i, out->rank);
        struct dim size = fact_element(arena, infer->in[SIZES], i);
        if (dim_known(size) && (size.size < 0 || (size.size && dim_is(out->dims[axis], 0))))
            return op_fail(infer, ERROR_SHAPE, "axis %d cannot be resized from %s to %" PRId64,
                           axis, label_dim(out->dims[axis]).text, size.size);
        known &= dim_known(size) && dim_known(out->dims[axis]);
        in.dims[axis] = out->dims[axis].size;
        sizes[i] = size.size;
        out->dims[axis] = op->policy == RESIZE_STRETCH ? size : dim_unknown();
    }
    if (op->policy == RESIZE_STRETCH || !known)
        return true;
    int64_t lead = leading_item(op, &in, sizes, count);
    struct dim bottom = dim_of(max_i64(in.dims[listed_axis(op, lead, in.rank)], 1));
    for (int64_t i = 0; i < count; i++) {
        int axis = listed_axis(op, i, in.rank);
        struct dim top = dim_multiply(arena, dim_of(in.dims[axis]), dim_of(sizes[lead]));
        out->dims[axis] =
            dim_floor_divide(arena, dim_add(arena, top, dim_of(bottom.size / 2)), bottom);
    }
    return true;
}

static bool resize_infer(struct op_infer *infer)
{
    const struct resize *op = infer->params;
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    bool crops = op->transform == RESIZE_CROP, marked[MAX_RANK];
    if (!infer_expect_type(infer, op->scales_input, TYPES_FLOAT) ||
        !infer_expect_type(infer, SIZES, TYPES_INDEX) ||
        (crops && !infer_expect_type(infer, ROI, TYPES_FLOAT)) ||
        (op->mode != RESIZE_NEAREST && !infer_expect_type(infer, 0, TYPES_NUMBER)))
        return false;
    struct dim scales =
        op->scales.given ? dim_of(op->scales.count) : item_count(infer, op->scales_input);
    struct dim sizes = item_count(infer, SIZES);
    bool by_scales = dim_known(scales) && scales.size, by_sizes = dim_known(sizes) && sizes.size;
    if ((by_scales && by_sizes) || (dim_is(scales, 0) && dim_is(sizes, 0) && in->rank > 0))
        return op_fail(infer, ERROR_ATTRIBUTE, "it needs either scales or sizes, and has %s",
                       by_scales ? "both" : "neither");
    if (in->rank == RANK_UNKNOWN)
        return true;

    struct dim_list axes = infer_list(infer, OP_PADDING - 1, &op->axes);
    int64_t count = op->axes.count ? op->axes.count : in->rank;
    if (op_failed(infer) || !infer_axis_set(infer, &axes, in->rank, marked) ||
        !expect_items(infer, "scales", scales, count) ||
        !expect_items(infer, "sizes", sizes, count) ||
        (crops && !expect_items(infer, "roi", item_count(infer, ROI), 2 * count)))
        return false;
    fact_copy(out, in);
    if (by_scales || by_sizes)
        return by_scales ? infer_from_scales(infer, count) : infer_from_sizes(infer, count);
    for (int64_t i = 0; i < count; i++)
        out->dims[listed_axis(op, i, in->rank)] = dim_unknown();
    return true;
}

void resize_axes(const struct op_run *run, struct resize_axis *axes)
{
    const struct resize *op = run->params;
    const struct shape *in = &run->in[0]->shape;
    const struct value *roi = op->transform == RESIZE_CROP ? run->in[ROI] : NULL;
    bool by_sizes = run->in[SIZES] && run->in[SIZES]->count;
    int64_t count = op->axes.count ? op->axes.count : in->rank, sizes[MAX_RANK] = { 0 };
    for (int i = 0; i < in->rank; i++)
        axes[i] = (struct resize_axis){ in->dims[i], run->out[0]->shape.dims[i], 1, 1, 0, 1 };
    for (int64_t i = 0; by_sizes && i < count; i++)
        sizes[i] = tensor_i64(run->in[SIZES], i);

    for (int64_t i = 0; i < count; i++) {
        struct resize_axis *axis = &axes[listed_axis(op, i, in->rank)];
        if (by_sizes) {
            int64_t lead = op->policy == RESIZE_STRETCH ? i : leading_item(op, in, sizes, count);
            axis->top = (double)sizes[lead];
            axis->bottom = (double)in->dims[listed_axis(op, lead, in->rank)];
        } else {
            axis->top =
                op->scales.given ? op->scales.items[i] : tensor_f64(run->in[op->scales_input], i);
        }
        if (roi && roi->count) {
            axis->start = tensor_f64(roi, i);
            axis->end = tensor_f64(roi, count + i);
        }
    }
}

static void resize_describe(const struct op_infer *infer, struct text *text)
{
    static const char *const names[] = { "nearest", "linear", "cubic" };
    text_add(text, names[((const struct resize *)infer->params)->mode]);
}

#define RESIZE(op, version, least, most, parser) \
    { \
        .name = (op), .since = (version), .inputs = { least, most }, \
        OP_PARAMS(struct resize, parser), .infer = resize_infer, .run = resize_run, \
        .describe = resize_describe, .gpu_types = GPU_FLOATS, .host_inputs = ~INPUT(0), \
        .exact_inputs = INPUT(1) | INPUT(2) \
    }

const struct op_def resize_ops[] = {
    RESIZE("Upsample", 1, 1, 1, upsample_parse),
    RESIZE("Upsample", 9, 2, 2, upsample_parse),
    RESIZE("Resize", 10, 2, 2, upsample_parse),
    RESIZE("Resize", 11, 1, 4, resize_parse),
    { 0 },
};
