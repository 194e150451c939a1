/* Decodes PNG, JPEG, WebP, TIFF, JPEG 2000, BMP and PNM images that are in memory. */
#ifndef ENGINE_FORMATS_MEDIA_IMAGE_H
#define ENGINE_FORMATS_MEDIA_IMAGE_H

#include "engine/tensor/value.h"

enum { MAX_IMAGE_PIXELS = 1 << 28 };

enum pixel_format { PIXELS_RGB, PIXELS_BGR, PIXELS_GREY };

struct image_decoding {
    enum pixel_format format;
    bool deep;       /* a PNG of 16 bits gives u16 */
    bool upright;    /* the picture is turned as its EXIF data says */
    int orientation; /* set to EXIF's number, from 2 to 8, where it was turned */
};

/* What was done for such a number, as in "turned right". */
const char *image_turn_name(int orientation);

/* u8[height,width,3], or [height,width,1] in grey, without any alpha. The bytes tell the format.
 * It fails with ERROR_FILE on what is damaged or no image, and with ERROR_UNSUPPORTED on an image
 * that is too large or of another format. */
struct value *image_decode(const void *bytes, size_t length, struct image_decoding *how,
                           struct pool *pool, struct error *error);

/* Elements of a picture of u8 or u16. */
static inline uint32_t image_sample(const struct value *image, int64_t at)
{
    return image->dtype == DTYPE_U8 ? ((uint8_t *)image->data)[at] : ((uint16_t *)image->data)[at];
}

static inline void image_set_sample(struct value *image, int64_t at, uint32_t sample)
{
    if (image->dtype == DTYPE_U8)
        ((uint8_t *)image->data)[at] = (uint8_t)sample;
    else
        ((uint16_t *)image->data)[at] = (uint16_t)sample;
}

#endif
