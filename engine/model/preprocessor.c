#include "engine/model/preprocessor.h"

#include <string.h>

#include "engine/formats/media/image.h"
#include "engine/formats/text/json_document.h"
#include "engine/formats/text/text_file.h"

const char *preprocessor_find(struct arena *arena, const char *model_path)
{
    static const char *const places[] = { PREPROCESSOR_FILE, "../" PREPROCESSOR_FILE };
    const char *folder = path_folder(arena, model_path);
    for (size_t i = 0; folder && i < COUNT_OF(places); i++) {
        const char *path = path_join(arena, folder, places[i]);
        if (path && path_exists(path))
            return path;
    }
    return NULL;
}

static bool is_on(const json_t *config, const char *key, bool fallback)
{
    const json_t *flag = json_object_get(config, key);
    return json_is_boolean(flag) ? json_is_true(flag) : fallback;
}

/* 0 for what is absent, or no length. */
static int64_t length_of(const json_t *number)
{
    double length = json_number_value(number);
    return length >= 1 && length <= MAX_IMAGE_PIXELS ? (int64_t)length : 0;
}

/* One number, two, or a height and a width. */
static struct image_size size_of(const json_t *size)
{
    if (json_is_number(size))
        return (struct image_size){ length_of(size), length_of(size) };
    struct image_size pair = {
        length_of(json_is_array(size) ? json_array_get(size, 0) : json_object_get(size, "height")),
        length_of(json_is_array(size) ? json_array_get(size, 1) : json_object_get(size, "width")),
    };
    return pair.height && pair.width ? pair : (struct image_size){ 0 };
}

static bool is_of_family(const json_t *config, const char *family)
{
    const char *type = json_string_value(json_object_get(config, "image_processor_type"));
    type = type ? type : json_string_value(json_object_get(config, "feature_extractor_type"));
    return type && text_starts_with(type, family);
}

/* Older files give one number. It is the shortest side where a crop or a longest side goes with it,
 * except for two families that stretch first. */
static void read_sizes(const json_t *config, struct image_options *options)
{
    const json_t *size = is_on(config, "do_resize", true) ? json_object_get(config, "size") : NULL;
    struct image_size crop = size_of(json_object_get(config, "crop_size"));
    bool crops = crop.height && is_on(config, "do_center_crop", true);
    double fraction = json_number_value(json_object_get(config, "crop_pct"));
    options->shortest_side = length_of(json_object_get(size, "shortest_edge"));
    options->longest_side = length_of(json_object_get(size, "longest_edge"));
    if (json_is_number(size) && !is_of_family(config, "DeiT") && !is_of_family(config, "Beit")) {
        options->longest_side = length_of(json_object_get(config, "max_size"));
        if (crops || fraction > 0 || options->longest_side || is_of_family(config, "ConvNext"))
            options->shortest_side = length_of(size);
    }
    int64_t side = options->shortest_side;
    if (side && !crops && (fraction > 0 || is_of_family(config, "ConvNext"))) {
        /* ConvNeXt's rule, which ResNets share: from 384 pixels on, nothing is cropped. */
        options->size = (struct image_size){ side, side };
        options->fit = side < 384 ? FIT_CROP : FIT_STRETCH;
        options->crop_fraction = side >= 384 ? 0 : fraction > 0 ? fraction : 0.875;
    } else if (crops) {
        options->fit = FIT_CROP;
        options->size = crop;
        options->before_crop = size_of(size);
        options->crop_fraction = side ? fraction : 0;
    } else if (!side) {
        options->size = size_of(size);
    }
    options->crop_rounds_down = true;
}

static bool read_numbers(const json_t *config, const char *key, struct per_channel *numbers,
                         struct error *error)
{
    const json_t *given = json_object_get(config, key);
    size_t count = json_is_array(given) ? json_array_size(given) : 1;
    bool ok = count == 1 || count == 3;
    if (!given || json_is_null(given))
        return true;
    for (size_t i = 0; ok && i < count; i++) {
        const json_t *number = json_is_array(given) ? json_array_get(given, i) : given;
        numbers->of[i] = json_number_value(number);
        ok = json_is_number(number) && (numbers->of[i] != 0 || strcmp(key, "image_mean") == 0);
    }
    numbers->count = ok ? (int)count : 0;
    return ok || error_fail(error, ERROR_FILE, "its %s is not one usable number, or three", key);
}

static void read_filter(const json_t *config, const char *path, struct image_options *options,
                        struct text *notes)
{
    enum { PILLOW_BILINEAR = 2, PILLOW_BICUBIC = 3 };
    const json_t *given = json_object_get(config, "resample");
    json_int_t filter = json_is_integer(given) ? json_integer_value(given) : PILLOW_BILINEAR;
    options->filter = filter == PILLOW_BILINEAR ? FILTER_BILINEAR : FILTER_BICUBIC;
    if (filter != PILLOW_BILINEAR && filter != PILLOW_BICUBIC)
        text_printf(notes,
                    "%s asks for Pillow's filter %" JSON_INTEGER_FORMAT
                    ", and bicubic stands in for it\n",
                    path_base(path), filter);
}

static bool read_config(const json_t *config, const char *path, struct image_options *options,
                        struct text *notes, struct error *error)
{
    static const char *const other_steps[] = {
        "do_pad",
        "do_thumbnail",
        "do_align_long_axis",
        "do_image_splitting",
        "keep_aspect_ratio",
        "size_divisor",
        "rescale_offset",
        "include_top",
    };
    if (!json_object_get(config, "image_mean") && !json_object_get(config, "size") &&
        !json_object_get(config, "do_rescale"))
        return error_fail(error, ERROR_FILE, "it says nothing about pictures");
    *options = (struct image_options){ .bgr = is_on(config, "do_flip_channel_order", false) ||
                                              is_on(config, "do_flip_channels", false),
                                       .scale = { 1, { 1 } },
                                       .scale_is_for_bytes = true };
    read_sizes(config, options);
    read_filter(config, path, options, notes);
    for (size_t i = 0; i < COUNT_OF(other_steps); i++) {
        const json_t *step = json_object_get(config, other_steps[i]);
        if (json_is_true(step) || json_number_value(step) > 1)
            text_printf(notes, "%s also asks for %s, which was not done\n", path_base(path),
                        other_steps[i]);
    }
    if (is_on(config, "do_rescale", true)) {
        options->scale.of[0] = 1.0 / 255;
        if (!read_numbers(config, "rescale_factor", &options->scale, error))
            return false;
    }
    return !is_on(config, "do_normalize", true) ||
           (read_numbers(config, "image_mean", &options->mean, error) &&
            read_numbers(config, "image_std", &options->deviation, error));
}

bool preprocessor_read(const char *path, struct image_options *options, struct text *notes,
                       struct error *error)
{
    struct arena arena = { 0 };
    const char *text = text_file_read(path, &arena, error);
    json_t *config = text ? json_document_parse(text, error) : NULL;
    bool ok = config && read_config(config, path, options, notes, error);
    if (!ok && !strstr(error->message, path))
        error_prefix(error, "%s: ", path);
    json_decref(config);
    arena_free(&arena);
    return ok;
}
