/* A grid of styled cells, and a pen that writes into a part of it and never outside. */
#ifndef VIEWS_DRAW_CANVAS_H
#define VIEWS_DRAW_CANVAS_H

#include "engine/base/memory.h"
#include "engine/report/style.h"

/* What lies behind the text. */
enum tone { TONE_NONE, TONE_SELECTED, TONE_BAR };

struct cell {
    int32_t character; /* 0 in the second half of a wide one */
    int32_t accent;    /* a character of no width that goes with it, or 0 */
    enum style style;
    enum tone tone;
};

struct canvas {
    int width, height;
    int colours; /* 0, 8 or 256 */
    struct cell *cells;
    size_t capacity;
    int cursor_x, cursor_y; /* x is -1 for none */
    struct text scratch;
};

struct rect {
    int x, y, width, height;
};

/* Blank, at this size; without memory, it is empty. */
void canvas_clear(struct canvas *canvas, int width, int height);
void canvas_free(struct canvas *canvas);

/* Each cuts a strip off `*rect`, as much of it as there is, and returns the strip. */
struct rect rect_take_top(struct rect *rect, int lines);
struct rect rect_take_bottom(struct rect *rect, int lines);
struct rect rect_take_right(struct rect *rect, int columns);

struct pen {
    struct canvas *canvas;
    struct rect rect;
    int x, y; /* within `rect`; what lies outside is not drawn */
    enum tone tone;
};

static inline struct pen pen_in(struct canvas *canvas, struct rect rect)
{
    return (struct pen){ .canvas = canvas, .rect = rect };
}

static inline int pen_room(const struct pen *pen)
{
    return pen->rect.width - pen->x;
}

/* Text from anywhere: control bytes are shown as escapes. */
void pen_put(struct pen *pen, enum style style, const char *string);
void pen_printf(struct pen *pen, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same in exactly `width` columns, with an ellipsis where it is too long. */
enum fit { FIT_LEFT, FIT_RIGHT, FIT_TAIL /* a path, which keeps its end */ };
void pen_field(struct pen *pen, enum style style, const char *string, int width, enum fit fit);

/* A type such as f32[batch_size,seq+1], which gives up the spelling of its axes before its numbers.
 */
void pen_type(struct pen *pen, enum style style, const char *type, int width);

/* Text from anywhere over as many lines as it needs, which it ends. */
void pen_paragraph(struct pen *pen, enum style style, const char *string);

/* Our own styled text, whose further lines start where its first did. */
void pen_styled(struct pen *pen, const char *styled);

/* The same, after which `text` is freed. */
void pen_take(struct pen *pen, struct text *text);

void pen_repeat(struct pen *pen, enum style style, const char *glyph, int times);
void pen_bar(struct pen *pen, enum style style, double share, int width);
void pen_newline(struct pen *pen);

/* Takes up a tone, and fills the pen's line with it. */
void pen_tone(struct pen *pen, enum tone tone);

/* The columns that `pen_put` would take. */
int visible_width(const char *string);

#endif
