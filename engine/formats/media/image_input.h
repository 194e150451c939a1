/* Pictures as a model's input: decoded, resized, normalised and laid out in the input's shape. */
#ifndef ENGINE_FORMATS_MEDIA_IMAGE_INPUT_H
#define ENGINE_FORMATS_MEDIA_IMAGE_INPUT_H

#include "engine/formats/format.h"

enum image_layout { LAYOUT_FOUND, LAYOUT_CHANNELS_FIRST, LAYOUT_CHANNELS_LAST };
enum image_fit { FIT_STRETCH, FIT_CROP, FIT_LETTERBOX };

/* Pillow's two filters, and OpenCV's INTER_LINEAR, which does not widen as a picture shrinks. */
enum image_filter { FILTER_BICUBIC, FILTER_BILINEAR, FILTER_OPENCV, FILTER_COUNT };
extern const char *const image_filter_names[FILTER_COUNT];

struct image_size {
    int64_t height, width;
};

/* None, one for all channels, or one for each in the tensor's order. */
struct per_channel {
    int count;
    double of[3];
};

/* An element is (pixel * scale - mean) / deviation. Zero-initialised is what no option asks for. */
struct image_options {
    enum image_layout layout;
    enum image_filter filter;
    bool bgr, ignores_exif;
    struct per_channel scale, mean, deviation;
    bool scale_is_for_bytes; /* so a picture of 16 bits is first brought to 0 to 255 */

    enum image_fit fit;
    double crop_fraction; /* of the shorter side that the crop keeps */

    /* What a preprocessor_config.json says, or 0. */
    struct image_size size;              /* for an input whose height and width are dynamic */
    struct image_size before_crop;       /* the picture is stretched to it */
    int64_t shortest_side, longest_side; /* or it keeps its proportions, within these */
    bool crop_rounds_down;               /* as transformers does, and torchvision does not */
};

/* The element that a pixel becomes. */
double image_level(const struct image_options *options, int channel, double pixel);

/* `format` may be NULL. */
bool image_is_format(const struct format *format);

/* The picture as the options bring it to `target`, in which 0 stands for a dynamic side. Adds what
 * was done to `note`. */
struct value *image_fit(const struct value *image, struct image_size target,
                        const struct image_options *options, struct text *note, struct pool *pool,
                        struct error *error);

/* [height,width,channels] at another size, with the very pixels that the filter's library gives. */
struct value *image_resize(const struct value *image, int64_t height, int64_t width,
                           enum image_filter filter, struct pool *pool, struct error *error);

#endif
