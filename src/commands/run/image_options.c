#include "src/commands/run/image_options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

static bool set_option(struct image_options *options, const char *name, const char *text,
                       struct error *error)
{
    if (strcmp(name, "--layout") == 0) {
        options->layout = text_ends_with(text, "chw")   ? LAYOUT_CHANNELS_FIRST
                          : text_ends_with(text, "hwc") ? LAYOUT_CHANNELS_LAST
                                                        : LAYOUT_FOUND;
        return options->layout || error_fail(error, ERROR_USAGE, "--layout takes nchw or nhwc");
    }
    if (strcmp(name, "--resize") == 0) {
        options->filter = strcmp(text, "bilinear") == 0 ? FILTER_BILINEAR : FILTER_BICUBIC;
        return options->filter == FILTER_BILINEAR || strcmp(text, "bicubic") == 0 ||
               error_fail(error, ERROR_USAGE, "--resize takes bicubic or bilinear");
    }
    struct per_channel *numbers = strcmp(name, "--scale") == 0  ? &options->scale
                                  : strcmp(name, "--mean") == 0 ? &options->mean
                                  : strcmp(name, "--std") == 0  ? &options->deviation
                                                                : NULL;
    if (!numbers)
        return error_fail(error, ERROR_USAGE,
                          "\"%s\" was not expected; a picture takes --layout, --bgr, --resize, "
                          "--scale, --mean, --std and --imagenet",
                          name);
    return read_numbers(text, numbers, numbers == &options->mean) ||
           error_fail(error, ERROR_USAGE,
                      "%s needs one number or three%s, as in 0.5 or 1/2,1/4,1/8", name,
                      numbers == &options->mean ? "" : " other than 0");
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

static bool read_options(struct invocation *words, struct image_options *options)
{
    bool imagenet = false;
    for (char *word; (word = take_word(words));) {
        if (strcmp(word, "--bgr") == 0) {
            options->bgr = true;
        } else if (strcmp(word, "--imagenet") == 0) {
            imagenet = true;
        } else {
            char *equals = strchr(word, '=');
            const char *text = equals ? equals + 1 : take_word(words);
            if (equals)
                *equals = '\0';
            if (!set_option(options, word, text ? text : "", words->error))
                return false;
        }
    }
    if (imagenet)
        use_imagenet(options);
    return true;
}

bool take_image_options(struct invocation *invocation, bool of_folder,
                        const struct image_options **options)
{
    *options = NULL;
    char *source = invocation->arguments;
    /* A file's name may hold dashes too, so they start options only after a whole name. */
    for (char *dashes = source; !path_exists(source) && (dashes = strstr(dashes, " --"));
         dashes++) {
        char *end = dashes;
        while (end > source && end[-1] == ' ')
            end--;
        const char *typed = arena_string(invocation->arena, source, (size_t)(end - source));
        const char *path = typed ? find_path(invocation, typed) : NULL;
        struct image_options *given = ARENA_NEW(invocation->arena, struct image_options, 1);
        if (!path || !given)
            return error_no_memory(invocation->error);
        bool is_folder = path_is_folder(path);
        if (!is_folder && !format_of(path))
            continue;
        if (of_folder ? !is_folder : !image_is_format(format_of(path)))
            return error_fail(invocation->error, ERROR_USAGE,
                              "only a %s takes options, and %s is none",
                              of_folder ? "folder of pictures" : "picture", path);
        struct invocation words = { .arguments = dashes + 1, .error = invocation->error };
        *end = '\0';
        *options = given;
        return read_options(&words, given);
    }
    return true;
}
