#include "src/commands/run/image_options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/commands/arguments.h"

const struct command_option image_option_table[] = {
    { "--layout", "nchw|nhwc" },
    { "--bgr", NULL },
    { "--resize", "bicubic|bilinear" },
    { "--scale", "S" },
    { "--mean", "M" },
    { "--std", "D" },
    { "--imagenet", NULL },
    { 0 },
};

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

/* Fills in what no other option has given. */
static void use_imagenet(struct image_options *options)
{
    static const double mean[] = { 0.485, 0.456, 0.406 }, deviation[] = { 0.229, 0.224, 0.225 };
    int first = options->bgr ? 2 : 0, last = 2 - first;
    if (!options->scale.count)
        options->scale = (struct per_channel){ 1, { 1.0 / 255 } };
    if (!options->mean.count)
        options->mean = (struct per_channel){ 3, { mean[first], mean[1], mean[last] } };
    if (!options->deviation.count)
        options->deviation =
            (struct per_channel){ 3, { deviation[first], deviation[1], deviation[last] } };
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

static bool read_options(struct invocation *invocation, struct image_options *options)
{
    const char *layout = option_text(invocation, "--layout"),
               *filter = option_text(invocation, "--resize");
    if (layout && !text_ends_with(layout, "chw") && !text_ends_with(layout, "hwc"))
        return error_fail(invocation->error, ERROR_USAGE, "--layout takes nchw or nhwc");
    if (filter && strcmp(filter, "bicubic") != 0 && strcmp(filter, "bilinear") != 0)
        return error_fail(invocation->error, ERROR_USAGE, "--resize takes bicubic or bilinear");
    if (layout)
        options->layout =
            text_ends_with(layout, "chw") ? LAYOUT_CHANNELS_FIRST : LAYOUT_CHANNELS_LAST;
    options->filter = filter && strcmp(filter, "bilinear") == 0 ? FILTER_BILINEAR : FILTER_BICUBIC;
    options->bgr = option_given(invocation, "--bgr");
    if (!read_per_channel(invocation, "--scale", false, &options->scale) ||
        !read_per_channel(invocation, "--mean", true, &options->mean) ||
        !read_per_channel(invocation, "--std", false, &options->deviation))
        return false;
    if (option_given(invocation, "--imagenet"))
        use_imagenet(options);
    return true;
}

bool read_image_options(struct invocation *invocation, const char *path, bool of_folder,
                        const struct image_options **options)
{
    *options = NULL;
    if (!any_option_given(invocation))
        return true;
    if (of_folder ? !path_is_folder(path) : !image_is_format(format_of(path)))
        return error_fail(invocation->error, ERROR_USAGE, "only a %s takes options, and %s is none",
                          of_folder ? "folder of pictures" : "picture", path);
    struct image_options *given = ARENA_NEW(invocation->arena, struct image_options, 1);
    *options = given;
    return given ? read_options(invocation, given) : error_no_memory(invocation->error);
}
