/* Pictures and histograms as lines of styled text, the same in the screen and at the prompt. */
#ifndef VIEWS_DRAW_DRAWING_H
#define VIEWS_DRAW_DRAWING_H

#include "engine/report/pictures/picture.h"
#include "engine/report/style.h"
#include "engine/report/viewport.h"

enum {
    DRAWING_ZOOM = 8,     /* pixels along an element's side, at most */
    HISTOGRAM_MARGIN = 8, /* columns left of the bars */
};

/* A column per pixel and a line per two: half blocks in colour, and else shades. */
void drawing_add_picture(struct text *out, const struct picture *picture, int colours);

/* The scale with its ends, and the marks of NaN and Inf, without a line's end. */
void drawing_add_legend(struct text *out, const struct picture *picture, int colours);

/* Bars and their axes, filling the viewport. */
void drawing_add_histogram(struct text *out, const struct histogram *histogram,
                           struct viewport viewport);

/* As in [0,3,:,:], or [:,:,:,:] with "planes 0-11 of 64" after it. */
struct label label_picture_part(const struct picture *picture, const struct slicing *slicing,
                                const struct shape *shape);

#endif
