/* A vector as a line, as sound and other signals are drawn. */
#include <math.h>
#include <stdlib.h>

#include "engine/report/pictures/picture.h"

enum { LEAST_ASPECT = 3 }; /* of the width to the height */

/* The elements under one column. */
struct span {
    double low, high, first, last; /* of the finite ones; `low` is above `high` where none is */
    bool nan, inf;
};

static struct span span_of(struct picture *picture, const struct value *tensor, int x)
{
    int64_t begin = x * tensor->count / picture->width,
            end = (x + 1) * tensor->count / picture->width;
    struct span span = { .low = INFINITY, .high = -INFINITY };
    for (int64_t i = begin; i < max_i64(end, begin + 1); i++) {
        double value = tensor_f64(tensor, i);
        if (!isfinite(value)) {
            *(isnan(value) ? &span.nan : &span.inf) = true;
            *(isnan(value) ? &picture->nan : &picture->inf) += end > begin;
            continue;
        }
        span.first = span.low > span.high ? value : span.first;
        span.last = value;
        span.low = value < span.low ? value : span.low;
        span.high = value > span.high ? value : span.high;
    }
    picture->low = fmin(picture->low, span.low);
    picture->high = fmax(picture->high, span.high);
    return span;
}

static int row_of(const struct picture *picture, double value)
{
    double half_span = picture->high / 2 - picture->low / 2;
    double share = half_span > 0 ? (picture->high / 2 - value / 2) / half_span : 0.5;
    return (int)lround(fmax(0, fmin(share, 1)) * (picture->height - 1));
}

/* It reaches to the end of the column before it, so that the line has no gaps. A NaN or an Inf
 * takes the whole height. */
static void draw_column(struct picture *picture, const struct span *spans, int x)
{
    const struct span *span = &spans[x];
    double before = x && spans[x - 1].low <= spans[x - 1].high ? spans[x - 1].last : span->first;
    struct pixel ink = { PIXEL_RGB, { 0, 215, 175 } };
    int top = 0, bottom = picture->height - 1;
    if (span->nan || span->inf) {
        ink.kind = span->nan ? PIXEL_NAN : PIXEL_INF;
    } else {
        top = (int)min_i64(row_of(picture, span->high), row_of(picture, before) + 1);
        bottom = (int)max_i64(row_of(picture, span->low), row_of(picture, before) - 1);
    }
    for (int y = top; y <= bottom; y++)
        picture->pixels[y * picture->width + x] = ink;
}

bool picture_draw_line(const struct machine *machine, const struct value *tensor,
                       const struct picture_request *request, struct picture *picture,
                       struct error *error)
{
    int width = request->width, height = (int)clamp_i64(width / LEAST_ASPECT, 1, request->height);
    *picture = (struct picture){ .kind = PICTURE_LINE,
                                 .width = width,
                                 .height = height,
                                 .low = INFINITY,
                                 .high = -INFINITY,
                                 .rows = 1,
                                 .columns = tensor->count,
                                 .tile_width = width,
                                 .tile_height = height,
                                 .tiles_across = 1,
                                 .planes = 1 };
    if (request->slicing.across != NO_AXIS)
        return error_fail(error, ERROR_USAGE,
                          "a line needs a vector, which %s is not; choose one with a subscript",
                          label_value(tensor).text);
    struct span *spans = calloc((size_t)width, sizeof *spans);
    for (int x = 0; spans && x < width && !machine_cancelled(machine); x++)
        spans[x] = span_of(picture, tensor, x);
    bool cancelled = machine_cancelled(machine);
    if (spans && !cancelled)
        picture->pixels = calloc((size_t)width * (size_t)height, sizeof *picture->pixels);
    if (picture->low > picture->high)
        picture->low = picture->high = NAN;
    for (int x = 0; spans && picture->pixels && x < width; x++)
        draw_column(picture, spans, x);
    free(spans);
    return picture->pixels || (cancelled ? error_interrupted(error) : error_no_memory(error));
}
