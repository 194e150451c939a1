/* Pictures as a model's input: decoded, resized, normalised and laid out in the input's shape. */
#ifndef ENGINE_FORMATS_MEDIA_IMAGE_INPUT_H
#define ENGINE_FORMATS_MEDIA_IMAGE_INPUT_H

#include "engine/formats/format.h"

enum image_layout { LAYOUT_FOUND, LAYOUT_CHANNELS_FIRST, LAYOUT_CHANNELS_LAST };
enum image_filter { FILTER_BICUBIC, FILTER_BILINEAR };

/* None, one for all channels, or one for each in the tensor's order. */
struct per_channel {
    int count;
    double of[3];
};

/* An element is (pixel * scale - mean) / deviation. Zero-initialised is what no option asks for. */
struct image_options {
    enum image_layout layout;
    enum image_filter filter;
    bool bgr;
    struct per_channel scale, mean, deviation;
};

/* `format` may be NULL. */
bool image_is_format(const struct format *format);

/* u8[height,width,channels] at another size, with the very pixels that Pillow's `resize` gives. */
struct value *image_resize(const struct value *image, int64_t height, int64_t width,
                           enum image_filter filter, struct pool *pool, struct error *error);

#endif
