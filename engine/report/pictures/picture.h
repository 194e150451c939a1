/* Tensors as pictures, for the terminal and for PNG files alike: heat maps, images, histograms. */
#ifndef ENGINE_REPORT_PICTURES_PICTURE_H
#define ENGINE_REPORT_PICTURES_PICTURE_H

#include "engine/kernels/array/statistics.h"
#include "engine/kernels/machine.h"

enum { NO_AXIS = -1 };

/* A plane through a tensor, and a place in it. With no axis across, it is a vector. */
struct slicing {
    int down, across;
    int64_t index[MAX_RANK];
};

/* The last two axes that are longer than 1, an image's channels aside, at index 0. */
struct slicing slicing_default(const struct shape *shape);

int64_t slicing_offset(const struct slicing *slicing, const struct shape *shape);

/* The planes are counted over all the other axes. */
int64_t slicing_plane_count(const struct slicing *slicing, const struct shape *shape);
int64_t slicing_plane(const struct slicing *slicing, const struct shape *shape);
void slicing_set_plane(struct slicing *slicing, const struct shape *shape, int64_t plane);

/* The last other axis of length 3, or NO_AXIS. */
int slicing_colour_axis(const struct slicing *slicing, const struct shape *shape);

enum picture_kind { PICTURE_PLANE, PICTURE_TILES, PICTURE_IMAGE, PICTURE_LINE };

/* A line for a long vector, an image for what looks like one, tiles for several planes, and else
 * the plane. */
enum picture_kind picture_default_kind(const struct shape *shape);

struct pixel {
    enum __attribute__((packed)) { PIXEL_BLANK, PIXEL_LEVEL, PIXEL_RGB, PIXEL_INF, PIXEL_NAN } kind;
    uint8_t channels[3]; /* a level from `low` to `high` is in the first */
};

struct picture_request {
    enum picture_kind kind;
    struct slicing slicing;
    int width, height; /* the most pixels */
    int zoom;          /* the most pixels along an element's side */
};

struct picture {
    enum picture_kind kind;
    int width, height;
    struct pixel *pixels;
    double low, high; /* the ends of the scale; NaN where nothing is finite */
    bool diverging;   /* there are both signs, and 0 lies in the middle */
    bool rooted; /* levels follow the square root, since a few values would darken all the rest */
    int64_t nan, inf; /* among the elements shown */

    int64_t rows, columns; /* of a plane; a vector is wrapped into rows */
    int tile_width, tile_height, tiles_across;
    int64_t first_plane, planes; /* those shown */
};

/* For a tensor of TYPES_REAL that is not empty. Where a pixel stands for several elements, it shows
 * a NaN or an Inf if there is one, and else the largest in magnitude (in an image, the mean). Tiles
 * are the page that holds the slicing's plane. The caller frees `pixels`. */
bool picture_draw(const struct machine *machine, const struct value *tensor,
                  const struct picture_request *request, struct picture *picture,
                  struct error *error);

/* The part of `picture_draw` for PICTURE_LINE: a vector's values from left to right. A column
 * spans all those that it stands for. */
bool picture_draw_line(const struct machine *machine, const struct value *tensor,
                       const struct picture_request *request, struct picture *picture,
                       struct error *error);

/* The pixel that shows the slicing's element. */
void picture_locate(const struct picture *picture, const struct slicing *slicing,
                    const struct shape *shape, int *x, int *y);

/* A pixel that is not blank, among xterm's 256 colours and as 0xRRGGBB. */
int picture_xterm_colour(const struct picture *picture, struct pixel pixel);
uint32_t picture_rgb(const struct picture *picture, struct pixel pixel);

enum { MOST_BINS = 256 };

struct histogram {
    struct statistics statistics;
    int bins;         /* 0 where nothing is finite */
    double low, high; /* the outer edges */
    int64_t counts[MOST_BINS];
    int64_t tallest;
    bool logarithmic; /* one bin would dwarf the rest */
};

/* Integers get bins of a whole width, and so perhaps fewer than `bins`. */
void histogram_count(const struct machine *machine, const struct value *tensor, int bins,
                     struct histogram *histogram);

/* From 0 to 1. */
double histogram_height(const struct histogram *histogram, int bin);

/* Draws its bars. The caller frees `pixels`. */
bool histogram_draw(const struct histogram *histogram, struct picture *picture,
                    struct error *error);

/* The file appears whole, or not at all. */
bool picture_write_png(const struct picture *picture, const char *path, struct error *error);

#endif
