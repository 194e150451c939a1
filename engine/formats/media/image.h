/* Decodes PNG, JPEG, BMP and PNM images that are in memory. */
#ifndef ENGINE_FORMATS_MEDIA_IMAGE_H
#define ENGINE_FORMATS_MEDIA_IMAGE_H

#include "engine/tensor/value.h"

enum { MAX_IMAGE_PIXELS = 1 << 28 };

enum pixel_format { PIXELS_RGB, PIXELS_BGR, PIXELS_GREY };

/* u8[height,width,3], or [height,width,1] in grey, without any alpha. The bytes tell the format.
 * It fails with ERROR_FILE on what is damaged or no image, and with ERROR_UNSUPPORTED on an image
 * that is too large or of another format. */
struct value *image_decode(const void *bytes, size_t length, enum pixel_format format,
                           struct pool *pool, struct error *error);

#endif
