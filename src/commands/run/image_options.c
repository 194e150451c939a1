#include "src/commands/run/image_options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/model/preprocessor.h"
#include "src/commands/arguments.h"

/* One number or three, each of which may be a fraction. */
static bool read_numbers(const char *text, struct per_channel *numbers, bool may_be_zero)
{
    for (numbers->count = 0; numbers->count < 3;) {
        char *end;
        double x = strtod(text, &end);
        if (end != text && *end == '/')
            x /= strtod(end + 1, &end);
        if (end == text || !isfinite(x) || (x == 0 && !may_be_zero))
            return false;
        numbers->of[numbers->count++] = x;
        if (*end != ',')
            return !*end && numbers->count != 2;
        text = end + 1;
    }
    return false;
}

static void use_imagenet(struct image_options *options)
{
    static const double mean[] = { 0.485, 0.456, 0.406 }, deviation[] = { 0.229, 0.224, 0.225 };
    int first = options->bgr ? 2 : 0, last = 2 - first;
    options->scale = (struct per_channel){ 1, { 1.0 / 255 } };
    options->scale_is_for_bytes = true;
    options->mean = (struct per_channel){ 3, { mean[first], mean[1], mean[last] } };
    options->deviation =
        (struct per_channel){ 3, { deviation[first], deviation[1], deviation[last] } };
}

static bool use_preprocessor(struct invocation *invocation, struct image_options *options)
{
    const char *typed = option_text(invocation, "--preprocessor");
    if (!typed)
        return true;
    const char *path = *typed ? find_path(invocation, typed)
                              : preprocessor_find(invocation->arena, invocation->model->path);
    if (!path)
        return invocation->arena->failed
                   ? error_no_memory(invocation->error)
                   : error_fail(
                         invocation->error, ERROR_FILE,
                         "there is no " PREPROCESSOR_FILE
                         " beside the model or one folder up; name it with --preprocessor FILE");
    return preprocessor_read(path, options, &invocation->notes, invocation->error);
}

static bool read_fit(struct invocation *invocation, struct image_options *options)
{
    const char *crop = option_text(invocation, "--crop");
    struct per_channel fraction = { 1, { 1 } };
    if (crop && *crop &&
        (!read_numbers(crop, &fraction, false) || fraction.count != 1 || fraction.of[0] < 0.01 ||
         fraction.of[0] > 1))
        return error_fail(
            invocation->error, ERROR_USAGE,
            "--crop takes the share that it keeps, from 0.01 to 1, as in 0.875 or 224/256");
    if (crop) {
        options->fit = FIT_CROP;
        options->crop_fraction = fraction.of[0];
    }
    if (!option_given(invocation, "--letterbox"))
        return true;
    options->fit = FIT_LETTERBOX;
    options->filter = FILTER_OPENCV;
    options->crop_rounds_down = false;
    return !crop ||
           error_fail(invocation->error, ERROR_USAGE, "--crop and --letterbox exclude each other");
}

static bool read_filter(struct invocation *invocation, struct image_options *options)
{
    const char *name = option_text(invocation, "--resize");
    for (int i = 0; name && i < FILTER_COUNT; i++) {
        if (strcmp(name, image_filter_names[i]) == 0) {
            options->filter = (enum image_filter)i;
            return true;
        }
    }
    return !name || error_fail(invocation->error, ERROR_USAGE,
                               "--resize takes bicubic or bilinear, or opencv");
}

static bool read_per_channel(struct invocation *invocation, const char *name, bool may_be_zero,
                             struct per_channel *numbers)
{
    const char *text = option_text(invocation, name);
    return !text || read_numbers(text, numbers, may_be_zero) ||
           error_fail(invocation->error, ERROR_USAGE,
                      "%s needs one number or three%s, as in 0.5 or 1/2,1/4,1/8", name,
                      may_be_zero ? "" : " other than 0");
}

/* Each step overrides the wider ones before it. */
static bool read_options(struct invocation *invocation, struct image_options *options)
{
    const char *layout = option_text(invocation, "--layout");
    if (layout && !text_ends_with(layout, "chw") && !text_ends_with(layout, "hwc"))
        return error_fail(invocation->error, ERROR_USAGE, "--layout takes nchw or nhwc");
    if (!use_preprocessor(invocation, options) || !read_fit(invocation, options) ||
        !read_filter(invocation, options))
        return false;
    if (layout)
        options->layout =
            text_ends_with(layout, "chw") ? LAYOUT_CHANNELS_FIRST : LAYOUT_CHANNELS_LAST;
    options->bgr |= option_given(invocation, "--bgr");
    options->ignores_exif = option_given(invocation, "--no-exif");
    if (option_given(invocation, "--imagenet"))
        use_imagenet(options);
    options->scale_is_for_bytes &= !option_given(invocation, "--scale");
    return read_per_channel(invocation, "--scale", false, &options->scale) &&
           read_per_channel(invocation, "--mean", true, &options->mean) &&
           read_per_channel(invocation, "--std", false, &options->deviation);
}

bool any_image_option_given(const struct invocation *invocation)
{
    static const struct command_option options[] = { IMAGE_OPTIONS };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (option_given(invocation, options[i].name))
            return true;
    return false;
}

bool read_image_options(struct invocation *invocation, const char *path, bool of_folder,
                        const struct image_options **options)
{
    *options = NULL;
    if (!any_image_option_given(invocation))
        return true;
    if (of_folder ? !path_is_folder(path) : !image_is_format(format_of(path)))
        return error_fail(
            invocation->error, ERROR_USAGE, "only a %s takes options, and %s is none%s",
            of_folder ? "folder of pictures" : "picture", path,
            of_folder ? "" : ": its name must end in .png, .jpg, .jpeg, .webp or .bmp");
    struct image_options *given = ARENA_NEW(invocation->arena, struct image_options, 1);
    *options = given;
    return given ? read_options(invocation, given) : error_no_memory(invocation->error);
}
