#include "engine/ops/nn/window.h"

#include <inttypes.h>

/* A list with `per_axis` numbers for each axis, which the first list that is given counts. */
static struct ints read_list(struct op_parse *parse, struct window_params *window, const char *name,
                             int per_axis, int least)
{
    struct ints list = attr_ints(parse, name);
    int64_t rank = list.count / per_axis;
    if (list.count % per_axis || rank > MAX_SPATIAL)
        error_set(parse->error, ERROR_ATTRIBUTE,
                  "the attribute %s is %s, and must have %s for each of at most %d axes", name,
                  label_ints(list.items, list.count).text, label_plural(per_axis, "number").text,
                  MAX_SPATIAL);
    else if (rank && window->rank && rank != window->rank)
        error_set(parse->error, ERROR_ATTRIBUTE,
                  "the attribute %s is %s, and the window has rank %d", name,
                  label_ints(list.items, list.count).text, window->rank);
    for (int64_t i = 0; i < list.count && !op_failed(parse); i++)
        if (list.items[i] < least || list.items[i] > INT32_MAX)
            error_set(parse->error, ERROR_ATTRIBUTE,
                      "the attribute %s is %s, and each must be at %s %d", name,
                      label_ints(list.items, list.count).text,
                      list.items[i] < least ? "least" : "most",
                      list.items[i] < least ? least : INT32_MAX);
    if (op_failed(parse))
        return (struct ints){ 0 };
    window->rank = rank ? (int)rank : window->rank;
    return list;
}

bool window_parse_list(struct op_parse *parse, struct window_params *window, const char *name,
                       int least, int32_t *numbers)
{
    struct ints list = read_list(parse, window, name, 1, least);
    for (int i = 0; i < MAX_SPATIAL; i++)
        numbers[i] = i < list.count ? (int32_t)list.items[i] : least;
    if (!list.count)
        attr_note_default(parse, name, least ? "1 on each axis" : "0 on each axis");
    return !op_failed(parse);
}

bool window_parse(struct op_parse *parse, struct window_params *window)
{
    /* Some exporters write an empty string for NOTSET. */
    const struct attribute *auto_pad = attr_find(parse, "auto_pad", ATTRIBUTE_STRING);
    if (!auto_pad || auto_pad->strings[0].length)
        window->auto_pad = (enum auto_pad)ATTR_CHOICE(parse, "auto_pad", "NOTSET", "SAME_UPPER",
                                                      "SAME_LOWER", "VALID");
    struct ints kernel = read_list(parse, window, "kernel_shape", 1, 1);
    for (int i = 0; i < kernel.count; i++)
        window->kernel[i] = (int32_t)kernel.items[i];
    window_parse_list(parse, window, "strides", 1, window->strides);
    window_parse_list(parse, window, "dilations", 1, window->dilations);
    struct ints pads = read_list(parse, window, "pads", 2, 0);
    if (window->auto_pad != PAD_EXPLICIT)
        return !op_failed(parse);
    for (int i = 0; i < pads.count / 2; i++) {
        window->before[i] = (int32_t)pads.items[i];
        window->after[i] = (int32_t)pads.items[window->rank + i];
    }
    if (!pads.count)
        attr_note_default(parse, "pads", "0 on each side");
    return !op_failed(parse);
}

bool window_input(struct op_infer *infer, const struct window_params *window, int input, int *rank,
                  struct dim dims[MAX_RANK])
{
    const struct fact *in = infer->in[input];
    if (window->rank)
        *rank = window->rank + 2;
    if (!infer_expect_rank(infer, input, *rank < 0 ? 3 : *rank, *rank < 0 ? MAX_RANK : *rank))
        return false;
    *rank = in->rank < 0 ? *rank : in->rank;
    for (int i = 0; i < MAX_RANK; i++)
        dims[i] = i < in->rank ? in->dims[i] : dim_unknown();
    return true;
}

static struct dim span_of(struct arena *arena, const struct window_params *window, int axis,
                          struct dim kernel)
{
    struct dim dilation = dim_of(window->dilations[axis]);
    return dim_add(arena, dim_multiply(arena, kernel, dilation), dim_of(1 - dilation.size));
}

bool window_count(struct op_infer *infer, const struct window_params *window, int axis,
                  struct dim image, struct dim kernel, struct dim *positions)
{
    struct arena *arena = infer->arena;
    int64_t stride = window->strides[axis], before = window->before[axis];
    if (window->auto_pad == PAD_SAME_UPPER || window->auto_pad == PAD_SAME_LOWER) {
        *positions = dim_ceil_divide(arena, image, dim_of(stride));
        return true;
    }
    struct dim span = span_of(arena, window, axis, kernel);
    struct dim slack = dim_subtract(arena, dim_of(window->after[axis] + stride), span);
    /* Rounding up adds a window, unless that would start beyond the image. */
    if (window->ceil_mode && window->auto_pad == PAD_EXPLICIT)
        slack = dim_add(arena, dim_min(arena, slack, dim_of(0)), dim_of(stride - 1));
    struct dim room = dim_add(arena, image, dim_add(arena, slack, dim_of(before)));
    *positions = dim_floor_divide(arena, room, dim_of(stride));
    if (dim_known(*positions) && positions->size < !dim_is(image, 0))
        return infer_fail_on_axis(
            infer, axis + 2,
            "the window spans %s on axis %d, which has %s and %" PRId64 " of padding",
            label_dim(span).text, axis + 2, label_dim(image).text, before + window->after[axis]);
    return true;
}

bool window_count_leniently(struct op_infer *infer, const struct window_params *window, int axis,
                            struct dim image, struct dim *positions)
{
    struct dim kernel = dim_of(window->kernel[axis]);
    if (window_count(infer, window, axis, image, kernel, positions))
        return true;
    int64_t span = span_of(infer->arena, window, axis, kernel).size;
    int64_t padding = (int64_t)window->before[axis] + window->after[axis];
    int64_t count = (image.size + padding - span) / window->strides[axis] + 1;
    if (!dim_known(image) || !image.size || count < 0)
        return false;
    infer_nonstandard(infer, "%s", infer->error->message);
    error_clear(infer->error);
    *positions = dim_of(count);
    return true;
}

struct dim window_cover(struct arena *arena, const struct window_params *window, int axis,
                        struct dim positions, struct dim kernel)
{
    int64_t stride = window->strides[axis];
    struct dim rest = dim_subtract(arena, span_of(arena, window, axis, kernel),
                                   dim_of(stride + window->before[axis] + window->after[axis]));
    return dim_add(arena, dim_multiply(arena, positions, dim_of(stride)), rest);
}

/* Nothing where all are 1, and one number where all are alike. */
static void describe_list(struct text *text, const char *mark, const int32_t *numbers, int count)
{
    bool alike = true;
    for (int i = 1; i < count; i++)
        alike &= numbers[i] == numbers[0];
    for (int i = 0; i < (alike ? numbers[0] != 1 : count); i++)
        text_printf(text, "%s%" PRId32, i ? "x" : mark, numbers[i]);
}

void window_describe(const struct window_params *window, const struct fact *weights,
                     struct text *text)
{
    int rank = window->kernel[0] ? window->rank : weights ? weights->rank - 2 : 0;
    for (int i = 0; i < rank; i++)
        text_printf(
            text, "%s%s", i ? "x" : "",
            label_dim(window->kernel[0] ? dim_of(window->kernel[i]) : weights->dims[2 + i]).text);
    describe_list(text, "/", window->strides, window->rank);
    describe_list(text, " d", window->dilations, window->rank);
}
