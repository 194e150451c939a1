#include "engine/formats/media/image_input.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/formats/arrays/raw.h"
#include "engine/formats/media/image.h"

struct plan {
    struct image_options options; /* with the layout and the scale settled */
    int rank, channels;
    struct dim height, width;
};

/* How much an axis looks like the channels; negative where it cannot be them. */
static int channel_likeness(struct dim dim)
{
    if (dim_known(dim))
        return dim.size == 3 ? 3 : dim.size == 1 ? 2 : -1;
    return dim_name(dim) && strcasestr(dim_name(dim), "chan") ? 1 : 0;
}

static bool plan_axes(struct plan *plan, const struct fact *expected, struct error *error)
{
    int rank = plan->rank = expected->rank == RANK_UNKNOWN ? 4 : expected->rank;
    if (rank < 2)
        return error_fail(error, ERROR_USAGE, "%s has too few axes for a picture",
                          label_fact(expected).text);
    struct dim first = rank > 2 ? fact_axis(expected, rank - 3) : dim_of(1);
    struct dim last = fact_axis(expected, rank - 1);
    if (rank == 2 || !plan->options.layout)
        plan->options.layout = rank > 2 && channel_likeness(last) >
                                               max_i64(channel_likeness(first), rank == 3 ? 0 : -1)
                                   ? LAYOUT_CHANNELS_LAST
                                   : LAYOUT_CHANNELS_FIRST;
    bool is_last = plan->options.layout == LAYOUT_CHANNELS_LAST;
    struct dim channels = is_last ? last : first;
    plan->height = fact_axis(expected, rank - 2 - is_last);
    plan->width = fact_axis(expected, rank - 1 - is_last);
    if (channel_likeness(channels) < 0)
        return error_fail(error, ERROR_USAGE,
                          "a picture has 1 or 3 channels, and %s has %" PRId64 " with channels %s",
                          label_fact(expected).text, channels.size, is_last ? "last" : "first");
    /* [batch,28,28] holds grey pictures. */
    bool is_batch = rank == 3 && !is_last && channel_likeness(channels) == 0;
    plan->channels = dim_is(channels, 1) || is_batch ? 1 : 3;

    bool is_rows =
        rank == 2 && (dim_is(plan->height, 1) || dim_known(plan->height) != dim_known(plan->width));
    if (is_rows || dim_is(plan->height, 0) || dim_is(plan->width, 0))
        return error_fail(error, ERROR_USAGE, "%s has no height and width for a picture",
                          label_fact(expected).text);
    return true;
}

static double of_channel(const struct per_channel *numbers, int channel, double otherwise)
{
    return numbers->count ? numbers->of[numbers->count == 1 ? 0 : channel] : otherwise;
}

static bool plan_numbers(struct plan *plan, const struct fact *expected, struct error *error)
{
    struct image_options *options = &plan->options;
    if (options->scale.count > plan->channels || options->mean.count > plan->channels ||
        options->deviation.count > plan->channels)
        return error_fail(error, ERROR_USAGE, "%s is grey, so it takes one number and not three",
                          label_fact(expected).text);
    /* A mean such as 127.5 speaks of pixels from 0 to 255. */
    bool in_bytes = dtype_is_integer(expected->dtype);
    for (int i = 0; i < plan->channels; i++)
        in_bytes |=
            of_channel(&options->mean, i, 0) > 1 || of_channel(&options->deviation, i, 1) > 1;
    if (!options->scale.count && !in_bytes)
        options->scale = (struct per_channel){ 1, { 1.0 / 255 } };
    return true;
}

/* A dynamic side keeps the picture's proportions. */
static int64_t side_length(struct dim side, struct dim other, int64_t own, int64_t others)
{
    if (dim_known(side) || !dim_known(other))
        return dim_known(side) ? side.size : own;
    double length = round((double)own * (double)other.size / (double)others);
    return (int64_t)fmin(fmax(length, 1), MAX_IMAGE_PIXELS);
}

static struct value *lay_out(const struct value *image, const struct plan *plan, enum dtype dtype,
                             struct pool *pool, struct error *error)
{
    const struct image_options *options = &plan->options;
    bool is_last = options->layout == LAYOUT_CHANNELS_LAST;
    struct shape shape = { .rank = plan->rank };
    for (int i = 0; i < shape.rank; i++) {
        int axis = i - (shape.rank - 3);
        shape.dims[i] = axis < 0 ? 1 : image->shape.dims[is_last ? axis : (axis + 2) % 3];
    }
    struct value *tensor = tensor_new(pool, dtype, &shape, error);
    int64_t area = image->count / plan->channels;
    size_t size = dtype_size(dtype);
    for (int channel = 0; tensor && channel < plan->channels; channel++) {
        double levels[256];
        uint64_t elements[256];
        for (int i = 0; i < 256; i++)
            levels[i] = (i * of_channel(&options->scale, channel, 1) -
                         of_channel(&options->mean, channel, 0)) /
                        of_channel(&options->deviation, channel, 1);
        convert(dtype, elements, DTYPE_F64, levels, 256);
        const uint8_t *pixels = tensor_at(image, channel);
        for (int64_t i = 0; i < area; i++)
            memcpy(tensor_at(tensor, is_last ? i * plan->channels + channel : channel * area + i),
                   (const char *)elements + pixels[i * plan->channels] * size, size);
    }
    return tensor;
}

static void describe_numbers(struct text *note, const char *step, const struct per_channel *numbers)
{
    for (int i = 0; i < numbers->count; i++) {
        double x = numbers->of[i];
        text_printf(note, "%s%s", i ? "," : step,
                    x == 1.0 / 255 ? "1/255" : label_printf("%g", x).text);
    }
}

static void describe(struct text *note, const struct plan *plan, const struct shape *before,
                     const struct shape *after)
{
    const struct image_options *options = &plan->options;
    text_printf(note, "%" PRId64 "x%" PRId64, before->dims[1], before->dims[0]);
    if (!shape_equal(before, after))
        text_printf(note, " resized to %" PRId64 "x%" PRId64 " (%s)", after->dims[1],
                    after->dims[0], options->filter == FILTER_BILINEAR ? "bilinear" : "bicubic");
    if (plan->channels == 1)
        text_add(note, ", grey");
    else
        text_printf(note, ", %s, channels %s", options->bgr ? "BGR" : "RGB",
                    options->layout == LAYOUT_CHANNELS_LAST ? "last" : "first");
    text_add(note, ", 0 to 255");
    describe_numbers(note, " times ", &options->scale);
    describe_numbers(note, " minus ", &options->mean);
    describe_numbers(note, " over ", &options->deviation);
}

static struct value *prepare(const struct adaptation *request, const struct plan *plan,
                             const struct value *image)
{
    const struct image_options *options = &plan->options;
    const int64_t *own = image->shape.dims;
    struct value *resized =
        image_resize(image, side_length(plan->height, plan->width, own[0], own[1]),
                     side_length(plan->width, plan->height, own[1], own[0]), options->filter,
                     request->pool, request->error);
    if (!resized)
        return NULL;
    describe(request->note, plan, &image->shape, &resized->shape);
    /* Whether other integers can hold the result is for the caller to check. */
    enum dtype wanted = request->expected->dtype;
    bool as_stored = !options->scale.count && !options->mean.count && !options->deviation.count;
    enum dtype dtype = dtype_is_float(wanted) ? wanted : as_stored ? DTYPE_U8 : DTYPE_F32;
    struct value *tensor = lay_out(resized, plan, dtype, request->pool, request->error);
    value_release(resized);
    return tensor;
}

static struct value *image_adapt(const struct adaptation *request)
{
    const struct fact *expected = request->expected;
    struct plan plan = { .options =
                             request->image ? *request->image : (struct image_options){ 0 } };
    bool is_encoded = expected->dtype == DTYPE_U8 && expected->rank == 1 && !request->image;
    if (!is_encoded && !(plan_axes(&plan, expected, request->error) &&
                         plan_numbers(&plan, expected, request->error)))
        return NULL;
    struct value *bytes = raw_load(request->file, 0, DTYPE_U8, SHAPE(request->file->seen.st_size),
                                   request->pool, request->error);
    if (is_encoded)
        text_add(request->note, "the file's bytes, for the model to decode");
    if (is_encoded || !bytes)
        return bytes;
    enum pixel_format format = plan.channels == 1 ? PIXELS_GREY
                               : plan.options.bgr ? PIXELS_BGR
                                                  : PIXELS_RGB;
    struct value *image =
        image_decode(bytes->data, (size_t)bytes->count,
                     &(struct image_decoding){ .format = format }, request->pool, request->error);
    value_release(bytes);
    struct value *tensor = image ? prepare(request, &plan, image) : NULL;
    value_release(image);
    return tensor;
}

const struct format png_format = { .extension = ".png", .adapt = image_adapt };
const struct format jpg_format = { .extension = ".jpg", .adapt = image_adapt };
const struct format jpeg_format = { .extension = ".jpeg", .adapt = image_adapt };
const struct format bmp_format = { .extension = ".bmp", .adapt = image_adapt };
const struct format webp_format = { .extension = ".webp", .adapt = image_adapt };

bool image_is_format(const struct format *format)
{
    return format && format->adapt == image_adapt;
}
