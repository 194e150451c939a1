#include "views/draw/drawing.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/report/value_text.h"

enum { BLACK, RED, GREEN, YELLOW, BLUE, MAGENTA, CYAN, WHITE };

static int colour_of(const struct picture *picture, struct pixel pixel, int colours)
{
    static const uint8_t rising[] = { BLACK, BLUE, CYAN, GREEN, YELLOW },
                         diverging[] = { CYAN, BLUE, BLACK, GREEN, YELLOW };
    const uint8_t *channels = pixel.channels;
    if (pixel.kind == PIXEL_BLANK)
        return COLOUR_DEFAULT;
    if (colours >= 256)
        return picture_xterm_colour(picture, pixel);
    if (pixel.kind == PIXEL_LEVEL)
        return (picture->diverging ? diverging : rising)[channels[0] * 5 / 256];
    if (pixel.kind == PIXEL_RGB)
        return channels[0] / 128 * RED + channels[1] / 128 * GREEN + channels[2] / 128 * BLUE;
    return pixel.kind == PIXEL_NAN ? MAGENTA : RED;
}

/* From 0 to 255, away from zero. */
static int strength_of(const struct picture *picture, struct pixel pixel)
{
    const uint8_t *channels = pixel.channels;
    if (pixel.kind == PIXEL_RGB)
        return (channels[0] + 2 * channels[1] + channels[2]) / 4;
    return picture->diverging ? abs(2 * channels[0] - 255) : channels[0];
}

static const char *shade_of(const struct picture *picture, struct pixel pixel)
{
    static const char *const blocks[] = { "·", "░", "▒", "▓", "█" },
                             *const plain[] = { ".", ":", "+", "*", "#" },
                             *const negative[] = { ".", "-", "~", "=", "%" };
    if (pixel.kind != PIXEL_LEVEL && pixel.kind != PIXEL_RGB)
        return pixel.kind == PIXEL_NAN ? "N" : pixel.kind == PIXEL_INF ? "I" : " ";
    int step = strength_of(picture, pixel) * 5 / 256;
    if (picture->diverging && pixel.channels[0] < 128)
        return negative[step];
    return (style_has_unicode() ? blocks : plain)[step];
}

/* Where a cell cannot be halved, it shows the more remarkable of its two pixels. */
static void add_cell(struct text *out, const struct picture *picture, struct pixel upper,
                     struct pixel lower, int colours)
{
    bool first = upper.kind != lower.kind
                     ? upper.kind > lower.kind
                     : strength_of(picture, upper) >= strength_of(picture, lower);
    struct pixel one = first ? upper : lower;
    int top = colour_of(picture, upper, colours), bottom = colour_of(picture, lower, colours);
    if (!colours) {
        text_add(out, shade_of(picture, one));
    } else if (top == bottom || !style_has_unicode()) {
        style_add(out, style_painted(COLOUR_DEFAULT, first ? top : bottom));
        text_add(out, " ");
    } else {
        style_add(out,
                  top == COLOUR_DEFAULT ? style_painted(bottom, top) : style_painted(top, bottom));
        text_add(out, top == COLOUR_DEFAULT ? "▄" : "▀");
    }
}

void drawing_add_picture(struct text *out, const struct picture *picture, int colours)
{
    for (int y = 0; y < picture->height; y += 2) {
        const struct pixel *row = &picture->pixels[y * picture->width];
        for (int x = 0; x < picture->width; x++)
            add_cell(out, picture, row[x],
                     y + 1 < picture->height ? row[x + picture->width] : (struct pixel){ 0 },
                     colours);
        style_add(out, STYLE_PLAIN);
        text_add(out, "\n");
    }
}

static void add_mark(struct text *out, const struct picture *picture, struct pixel pixel,
                     int colours)
{
    int64_t count = pixel.kind == PIXEL_NAN ? picture->nan : picture->inf;
    if (!count)
        return;
    text_add(out, "  ");
    add_cell(out, picture, pixel, pixel, colours);
    style_add(out, STYLE_ERROR);
    text_printf(out, " %" PRId64 " %s", count, pixel.kind == PIXEL_NAN ? "NaN" : "Inf");
    style_add(out, STYLE_PLAIN);
}

void drawing_add_legend(struct text *out, const struct picture *picture, int colours)
{
    enum { STEPS = 15 };
    if (isnan(picture->low)) {
        text_add(out, "nothing finite");
    } else if (picture->kind == PICTURE_IMAGE) {
        text_printf(out, "RGB from %s to %s", label_real(picture->low, 3).text,
                    label_real(picture->high, 3).text);
    } else if (picture->low == picture->high) {
        text_printf(out, "all %s", label_real(picture->low, 3).text);
    } else if (picture->kind == PICTURE_LINE) {
        text_printf(out, "from %s up to %s", label_real(picture->low, 3).text,
                    label_real(picture->high, 3).text);
    } else {
        text_printf(out, "%s ", label_real(picture->low, 3).text);
        for (int i = 0; i < STEPS; i++) {
            struct pixel pixel = { PIXEL_LEVEL, { (uint8_t)(i * 255 / (STEPS - 1)) } };
            add_cell(out, picture, pixel, pixel, colours);
        }
        style_add(out, STYLE_PLAIN);
        text_printf(out, " %s%s", label_real(picture->high, 3).text,
                    picture->rooted ? " (sqrt)" : "");
    }
    add_mark(out, picture, (struct pixel){ .kind = PIXEL_NAN }, colours);
    add_mark(out, picture, (struct pixel){ .kind = PIXEL_INF }, colours);
}

static void add_bars(struct text *out, const struct histogram *histogram, int line, int lines,
                     int bar)
{
    static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    static const char *const plain[] = { " ", "_", "_", ".", ".", ":", ":", "#", "#" };
    style_add(out, STYLE_DIM);
    text_printf(out, "%*s ", HISTOGRAM_MARGIN - 2,
                line == lines - 1 ? label_count((double)histogram->tallest).text
                : line == lines - 2 && histogram->logarithmic ? "(log)"
                                                              : "");
    style_add_glyphs(out, line == lines - 1 ? "┤" : "│");
    style_add(out, STYLE_TIME);
    for (int i = 0; i < histogram->bins; i++) {
        int64_t eighths = (int64_t)ceil(8 * lines * histogram_height(histogram, i)) - 8 * line;
        text_repeat(out, (style_has_unicode() ? blocks : plain)[clamp_i64(eighths, 0, 8)],
                    bar - (bar > 2));
        text_add(out, bar > 2 ? " " : "");
    }
    style_add(out, STYLE_PLAIN);
    text_add(out, "\n");
}

/* Ticks at round numbers, which are whole where the bins lie between whole numbers. */
static void add_axis(struct text *out, const struct histogram *histogram, int width)
{
    enum { TICK_ROOM = 10 };
    double half_span = histogram->high / 2 - histogram->low / 2;
    double least = fmax(half_span / fmax(width, 2 * TICK_ROOM) * 2 * TICK_ROOM,
                        histogram->low < histogram->statistics.min);
    double step = pow(10, floor(log10(least)));
    step *= step >= least ? 1 : 2 * step >= least ? 2 : 5 * step >= least ? 5 : 10;
    double tick = step > 0 ? ceil(histogram->low / step) : 0;
    struct text labels = { 0 };
    style_add(out, STYLE_DIM);
    text_repeat(out, " ", HISTOGRAM_MARGIN - 1);
    style_add_glyphs(out, "╰");
    for (int x = 0; x < width; x++) {
        double value = half_span > 0 ? tick * step + 0.0 : histogram->low;
        double place =
            half_span > 0 ? (value / 2 - histogram->low / 2) / half_span * width : width / 2.0;
        struct label label = label_real(value, 7);
        int64_t padding = HISTOGRAM_MARGIN + x - (int64_t)(strlen(label.text) / 2 + labels.length);
        bool due = place < x + 1 && (half_span > 0 || !labels.length),
             fits = due && padding > 0 && x + (int)(strlen(label.text) + 1) / 2 <= width + 1;
        style_add_glyphs(out, fits ? "┬" : "─");
        text_repeat(&labels, " ", fits ? padding : 0);
        text_add(&labels, fits ? label.text : "");
        tick += due;
    }
    style_add(out, STYLE_PLAIN);
    text_printf(out, "\n%s\n", text_string(&labels));
    text_free(&labels);
}

void drawing_add_histogram(struct text *out, const struct histogram *histogram,
                           struct viewport viewport)
{
    enum { WIDEST_BAR = 12 };
    if (!histogram->bins)
        return;
    int lines = (int)max_i64(viewport.lines - 2, 1);
    int bar =
        (int)clamp_i64((viewport.columns - HISTOGRAM_MARGIN - 1) / histogram->bins, 1, WIDEST_BAR);
    for (int line = lines; line-- > 0;)
        add_bars(out, histogram, line, lines, bar);
    add_axis(out, histogram, bar * histogram->bins);
}

struct label label_picture_part(const struct picture *picture, const struct slicing *slicing,
                                const struct shape *shape)
{
    int64_t planes = slicing_plane_count(slicing, shape);
    struct label label = label_printf("[");
    for (int axis = 0; axis < shape->rank; axis++) {
        bool whole =
            axis == slicing->down || axis == slicing->across ||
            (picture->kind == PICTURE_IMAGE && axis == slicing_colour_axis(slicing, shape));
        label = label_printf("%s%s%s", label.text, axis ? "," : "",
                             whole ? ":" : label_printf("%" PRId64, slicing->index[axis]).text);
    }
    label = picture->kind != PICTURE_TILES
                ? label_printf("%s]", label.text)
                : label_printf("planes %" PRId64 "-%" PRId64 " of %" PRId64, picture->first_plane,
                               picture->first_plane + picture->planes - 1, planes);
    if (picture->kind == PICTURE_LINE && picture->columns > picture->width)
        return label_printf("%s, %" PRId64 " a column", label.text,
                            ceil_divide(picture->columns, picture->width));
    if (slicing->across == NO_AXIS && picture->rows > 1)
        label = label_printf("%s, %" PRId64 " a row", label.text, picture->columns);
    if (picture->tile_width < picture->columns || picture->tile_height < picture->rows)
        label = label_printf("%s, shrunk to %dx%d", label.text, picture->tile_height,
                             picture->tile_width);
    return label;
}
