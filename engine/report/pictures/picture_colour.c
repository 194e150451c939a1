/* The colours of pictures, and PNG files. */
#include <math.h>
#include <png.h>
#include <stdlib.h>

#include "engine/formats/file.h"
#include "engine/report/pictures/picture.h"

/* Both scales grow lighter away from 0 and hold no red or magenta, which are for Inf and NaN. */
enum { INF_COLOUR = 196, NAN_COLOUR = 201, STOPS = 15, CUBE = 16, GREYS = 232 };
static const uint8_t rising[STOPS] = { 233, 17, 18,  19,  25,  31,  37, 36,
                                       42,  78, 114, 149, 185, 227, 230 };
static const uint8_t diverging[STOPS] = { 195, 123, 81,  39,  32,  25,  24, 235,
                                          58,  94,  136, 178, 220, 227, 230 };

static uint32_t cube_level(int step)
{
    return step ? 55 + 40 * (uint32_t)step : 0;
}

static uint32_t xterm_rgb(int colour)
{
    if (colour >= GREYS)
        return (uint32_t)(8 + 10 * (colour - GREYS)) * 0x010101;
    colour -= CUBE;
    return cube_level(colour / 36) << 16 | cube_level(colour / 6 % 6) << 8 | cube_level(colour % 6);
}

static int distance(int colour, const uint8_t *channels)
{
    int sum = 0;
    for (int i = 0; i < 3; i++) {
        int apart = (int)(xterm_rgb(colour) >> (16 - 8 * i) & 255) - channels[i];
        sum += apart * apart;
    }
    return sum;
}

static int nearest_xterm(const uint8_t *channels)
{
    int cube = 0, sum = 0;
    for (int i = 0; i < 3; i++) {
        cube = cube * 6 + (channels[i] < 48 ? 0 : channels[i] < 115 ? 1 : (channels[i] - 35) / 40);
        sum += channels[i];
    }
    int grey = GREYS + (int)clamp_i64((sum / 3 - 3) / 10, 0, 23);
    return distance(grey, channels) < distance(CUBE + cube, channels) ? grey : CUBE + cube;
}

int picture_xterm_colour(const struct picture *picture, struct pixel pixel)
{
    if (pixel.kind == PIXEL_LEVEL)
        return (picture->diverging ? diverging
                                   : rising)[(pixel.channels[0] * (STOPS - 1) + 127) / 255];
    return pixel.kind == PIXEL_RGB   ? nearest_xterm(pixel.channels)
           : pixel.kind == PIXEL_NAN ? NAN_COLOUR
                                     : INF_COLOUR;
}

uint32_t picture_rgb(const struct picture *picture, struct pixel pixel)
{
    if (pixel.kind == PIXEL_RGB)
        return (uint32_t)(pixel.channels[0] << 16 | pixel.channels[1] << 8 | pixel.channels[2]);
    if (pixel.kind != PIXEL_LEVEL)
        return xterm_rgb(picture_xterm_colour(picture, pixel));
    const uint8_t *stops = picture->diverging ? diverging : rising;
    double place = pixel.channels[0] * (STOPS - 1) / 255.0;
    int below = (int)fmin(place, STOPS - 2);
    uint32_t from = xterm_rgb(stops[below]), to = xterm_rgb(stops[below + 1]), mixed = 0;
    for (int shift = 0; shift < 24; shift += 8)
        mixed |= (uint32_t)lround((from >> shift & 255) * (below + 1 - place) +
                                  (to >> shift & 255) * (place - below))
                 << shift;
    return mixed;
}

bool picture_write_png(const struct picture *picture, const char *path, struct error *error)
{
    size_t area = (size_t)picture->width * (size_t)picture->height;
    uint8_t *bytes = malloc(area * 3);
    if (!bytes)
        return error_no_memory(error);
    for (size_t i = 0; i < area; i++) {
        struct pixel pixel = picture->pixels[i];
        uint32_t rgb = pixel.kind == PIXEL_BLANK ? 0xffffff : picture_rgb(picture, pixel);
        for (size_t j = 0; j < 3; j++)
            bytes[3 * i + j] = (uint8_t)(rgb >> (16 - 8 * j));
    }
    png_image image = { .version = PNG_IMAGE_VERSION,
                        .width = (png_uint_32)picture->width,
                        .height = (png_uint_32)picture->height,
                        .format = PNG_FORMAT_RGB };
    struct output output;
    bool ok = output_open(&output, path, error);
    if (ok) {
        ok = png_image_write_to_stdio(&image, output.stream, 0, bytes, 0, NULL) ||
             error_fail(error, ERROR_FILE, "cannot write %s: %s", path, image.message);
        ok = output_close(&output, ok, error);
    }
    free(bytes);
    return ok;
}
