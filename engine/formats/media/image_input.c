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

double image_level(const struct image_options *options, int channel, double pixel)
{
    return (pixel * of_channel(&options->scale, channel, 1) -
            of_channel(&options->mean, channel, 0)) /
           of_channel(&options->deviation, channel, 1);
}

static bool expect_channels(const struct plan *plan, const struct fact *expected,
                            struct error *error)
{
    const struct image_options *options = &plan->options;
    if (options->scale.count > plan->channels || options->mean.count > plan->channels ||
        options->deviation.count > plan->channels)
        return error_fail(error, ERROR_USAGE, "%s is grey, so it takes one number and not three",
                          label_fact(expected).text);
    return true;
}

/* A mean such as 127.5 speaks of pixels from 0 to 255, and a larger one of pixels as they are. */
static void plan_scale(struct plan *plan, enum dtype pixels, enum dtype wanted)
{
    struct image_options *options = &plan->options;
    double largest = 0, highest = dtype_table[pixels].highest;
    for (int i = 0; i < plan->channels; i++)
        largest = fmax(
            largest, fmax(of_channel(&options->mean, i, 0), of_channel(&options->deviation, i, 1)));
    if (options->scale.count) {
        for (int i = 0; options->scale_is_for_bytes && i < options->scale.count; i++)
            options->scale.of[i] /= highest / UINT8_MAX;
    } else if (!dtype_is_integer(wanted) && largest <= 1) {
        options->scale = (struct per_channel){ 1, { 1 / highest } };
    } else if (pixels == DTYPE_U16 && largest > 1 && largest <= UINT8_MAX) {
        options->scale = (struct per_channel){ 1, { UINT8_MAX / highest } };
    }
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
    int64_t level_count = (int64_t)dtype_table[image->dtype].highest + 1;
    struct value *levels = tensor ? tensor_new(pool, dtype, SHAPE(level_count), error) : NULL;
    for (int channel = 0; levels && channel < plan->channels; channel++) {
        for (int i = 0; i < level_count; i++) {
            double level = image_level(options, channel, i);
            convert(dtype, tensor_at(levels, i), DTYPE_F64, &level, 1);
        }
        for (int64_t i = 0; i < area; i++)
            memcpy(tensor_at(tensor, is_last ? i * plan->channels + channel : channel * area + i),
                   tensor_at(levels, image_sample(image, i * plan->channels + channel)), size);
    }
    if (!levels)
        values_release(&tensor, 1);
    value_release(levels);
    return tensor;
}

static void describe_numbers(struct text *note, const char *step, const struct per_channel *numbers)
{
    for (int i = 0; i < numbers->count; i++) {
        double x = numbers->of[i];
        double inverse = round(1 / x);
        bool is_fraction = inverse >= UINT8_MAX && fabs(x * inverse - 1) < 1e-12;
        text_printf(note, "%s%s%g", i ? "," : step, is_fraction ? "1/" : "",
                    is_fraction ? inverse : x);
    }
}

static void describe(struct text *note, const struct plan *plan, enum dtype pixels)
{
    const struct image_options *options = &plan->options;
    if (plan->channels == 1)
        text_add(note, ", grey");
    else
        text_printf(note, ", %s, channels %s", options->bgr ? "BGR" : "RGB",
                    options->layout == LAYOUT_CHANNELS_LAST ? "last" : "first");
    text_printf(note, ", 0 to %g", dtype_table[pixels].highest);
    describe_numbers(note, " times ", &options->scale);
    describe_numbers(note, " minus ", &options->mean);
    describe_numbers(note, " over ", &options->deviation);
}

static int64_t fixed_size(struct dim side)
{
    return dim_known(side) ? side.size : 0;
}

static struct value *prepare(const struct adaptation *request, struct plan *plan,
                             const struct value *image, int orientation)
{
    const struct image_options *options = &plan->options;
    text_printf(request->note, "%" PRId64 "x%" PRId64, image->shape.dims[1], image->shape.dims[0]);
    if (orientation)
        text_printf(request->note, " (%s as its EXIF data says; see --no-exif)",
                    image_turn_name(orientation));
    struct image_size target = { fixed_size(plan->height), fixed_size(plan->width) };
    struct value *resized =
        image_fit(image, target, options, request->note, request->pool, request->error);
    if (!resized)
        return NULL;
    plan_scale(plan, image->dtype, request->expected->dtype);
    describe(request->note, plan, image->dtype);
    /* Whether other integers can hold the result is for the caller to check. */
    enum dtype wanted = request->expected->dtype;
    bool as_stored = !options->scale.count && !options->mean.count && !options->deviation.count;
    enum dtype dtype = dtype_is_float(wanted) ? wanted : as_stored ? image->dtype : DTYPE_F32;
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
                         expect_channels(&plan, expected, request->error)))
        return NULL;
    struct value *bytes = raw_load(request->file, 0, DTYPE_U8, SHAPE(request->file->seen.st_size),
                                   request->pool, request->error);
    if (is_encoded)
        text_add(request->note, "the file's bytes, for the model to decode");
    if (is_encoded || !bytes)
        return bytes;
    struct image_decoding how = {
        .format = plan.channels == 1 ? PIXELS_GREY
                  : plan.options.bgr ? PIXELS_BGR
                                     : PIXELS_RGB,
        .deep = dtype_size(expected->dtype) != 1,
        .upright = !plan.options.ignores_exif,
    };
    struct value *image =
        image_decode(bytes->data, (size_t)bytes->count, &how, request->pool, request->error);
    value_release(bytes);
    struct value *tensor = image ? prepare(request, &plan, image, how.orientation) : NULL;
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
