#include "views/draw/canvas.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void canvas_clear(struct canvas *canvas, int width, int height)
{
    size_t count = (size_t)width * (size_t)height;
    bool ok = array_reserve(&canvas->cells, &canvas->capacity, count, sizeof *canvas->cells);
    canvas->width = ok ? width : 0;
    canvas->height = ok ? height : 0;
    canvas->cursor_x = -1;
    for (size_t i = 0; ok && i < count; i++)
        canvas->cells[i] = (struct cell){ .character = ' ' };
}

void canvas_free(struct canvas *canvas)
{
    free(canvas->cells);
    text_free(&canvas->scratch);
}

struct rect rect_take_top(struct rect *rect, int lines)
{
    struct rect strip = { rect->x, rect->y, rect->width, (int)clamp_i64(lines, 0, rect->height) };
    rect->y += strip.height;
    rect->height -= strip.height;
    return strip;
}

struct rect rect_take_bottom(struct rect *rect, int lines)
{
    lines = (int)clamp_i64(lines, 0, rect->height);
    rect->height -= lines;
    return (struct rect){ rect->x, rect->y + rect->height, rect->width, lines };
}

struct rect rect_take_right(struct rect *rect, int columns)
{
    columns = (int)clamp_i64(columns, 0, rect->width);
    rect->width -= columns;
    return (struct rect){ rect->x + rect->width, rect->y, columns, rect->height };
}

/* On the pen's line; NULL outside its rectangle or the canvas. */
static struct cell *cell_at(const struct pen *pen, int x)
{
    const struct rect *rect = &pen->rect;
    int column = rect->x + x, line = rect->y + pen->y;
    bool inside = x >= 0 && x < rect->width && pen->y >= 0 && pen->y < rect->height &&
                  column >= 0 && line >= 0 && column < pen->canvas->width &&
                  line < pen->canvas->height;
    return inside ? &pen->canvas->cells[line * pen->canvas->width + column] : NULL;
}

static void put_character(struct pen *pen, enum style style, int32_t character)
{
    int width = utf8_character_width(character);
    struct cell *first = cell_at(pen, pen->x), *last = cell_at(pen, pen->x + width - 1);
    if (!width && last) {
        last->accent = character;
    } else if (first && last) {
        *last = (struct cell){ 0, 0, style, pen->tone };
        *first = (struct cell){ character < ' ' ? ' ' : character, 0, style, pen->tone };
    }
    pen->x += width;
}

static void put_bytes(struct pen *pen, enum style style, const char *bytes, const char *end)
{
    while (bytes < end)
        put_character(pen, style, utf8_next(&bytes, end));
}

static struct text *made_visible(struct pen *pen, const char *string, size_t length)
{
    text_truncate(&pen->canvas->scratch, 0);
    text_add_visible(&pen->canvas->scratch, string, length);
    return &pen->canvas->scratch;
}

void pen_put(struct pen *pen, enum style style, const char *string)
{
    const struct text *text = made_visible(pen, string, strlen(string));
    put_bytes(pen, style, text_string(text), text_string(text) + text->length);
}

void pen_printf(struct pen *pen, enum style style, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    pen_put(pen, style, line);
}

/* Passes over as many characters as fit in `width` columns. */
static const char *skip_columns(const char *bytes, const char *end, int width)
{
    for (const char *next = bytes; bytes < end; bytes = next)
        if ((width -= utf8_character_width(utf8_next(&next, end))) < 0)
            break;
    return bytes;
}

/* Cuts a path's words to their initials from the left on, which keeps the numbers of its layers:
 * e.l.0.a.query.bias. Returns the columns that are still too many. */
static int abbreviate_path(struct text *path, int excess)
{
    size_t kept = 0;
    for (size_t at = 0; at < path->length;) {
        size_t word = 0;
        while (isalpha((unsigned char)path->bytes[at + word]) &&
               (unsigned char)path->bytes[at + word] < 0x80)
            word++;
        bool cut = excess > 0 && word > 1 && strpbrk(path->bytes + at + word, "./") &&
                   (!at || path->bytes[at - 1] != '\\');
        size_t length = cut || !word ? 1 : word;
        memmove(path->bytes + kept, path->bytes + at, length);
        kept += length;
        at += word ? word : 1;
        excess -= cut ? (int)word - 1 : 0;
    }
    text_truncate(path, kept);
    return excess;
}

void pen_field(struct pen *pen, enum style style, const char *string, int width, enum fit fit)
{
    if (width <= 0)
        return;
    struct text *text = made_visible(pen, string, strlen(string));
    int after = pen->x + width, excess = utf8_width(text_string(text), text->length) - width;
    if (excess > 0 && fit == FIT_TAIL && text->length < sizeof(struct label))
        excess = abbreviate_path(text, excess);
    const char *bytes = text_string(text), *end = bytes + text->length;
    if (excess <= 0) {
        pen_repeat(pen, style, " ", fit == FIT_RIGHT ? -excess : 0);
        put_bytes(pen, style, bytes, end);
    } else if (fit == FIT_TAIL) {
        bytes = skip_columns(bytes, end, excess + 1);
        if (utf8_width(bytes, (size_t)(end - bytes)) >= width)
            bytes = skip_columns(bytes, end, 2);
        put_character(pen, style, L'…');
        put_bytes(pen, style, bytes, end);
    } else {
        put_bytes(pen, style, bytes, skip_columns(bytes, end, width - 1));
        put_character(pen, style, L'…');
    }
    pen_repeat(pen, style, " ", after - pen->x);
}

/* Keeps a name's first word if it has up to `letters`, or else three of them at most, and puts ?
 * for an axis that is then still longer than `longest`. */
static struct label shorten_axes(const char *type, size_t letters, size_t longest)
{
    size_t opening = strcspn(type, "[");
    struct label label = label_printf("%.*s", (int)opening, type);
    for (type += opening; *type && *type != ']';) {
        struct label axis = { "" };
        size_t kept = 0, run = 0, word = 0;
        char separator = *type++;
        for (int depth = 0; *type && (depth || !strchr(",]", *type)) && kept + 1 < sizeof axis.text;
             type++) {
            bool in_name = isalpha((unsigned char)*type) || *type == '_' ||
                           (run && isdigit((unsigned char)*type));
            depth += (*type == '(') - (*type == ')');
            run = in_name ? run + 1 : 0;
            if (run == 1)
                for (word = 0; isalnum((unsigned char)type[word]) || !word;)
                    word++;
            if (run <= (word <= letters ? word : letters < 3 ? letters : 3))
                axis.text[kept++] = *type;
        }
        bool is_number = strspn(axis.text, "0123456789") == kept;
        label = label_printf("%s%c%s", label.text, separator,
                             is_number || kept <= longest ? axis.text : "?");
    }
    return label_printf("%s%s", label.text, type);
}

void pen_type(struct pen *pen, enum style style, const char *type, int width)
{
    static const size_t steps[][2] = { { 5, 40 }, { 5, 9 }, { 3, 7 }, { 1, 3 } };
    struct label label = label_printf("%s", type);
    for (size_t i = 0; i < COUNT_OF(steps) && visible_width(label.text) > width; i++)
        label = shorten_axes(type, steps[i][0], steps[i][1]);
    pen_field(pen, style, label.text, width, FIT_LEFT);
}

void pen_paragraph(struct pen *pen, enum style style, const char *string)
{
    do {
        size_t length = strcspn(string, "\n");
        const struct text *text = made_visible(pen, string, length);
        const char *bytes = text_string(text), *end = bytes + text->length;
        do {
            const char *cut = skip_columns(bytes, end, (int)max_i64(pen_room(pen), 2));
            const char *space = cut < end ? memrchr(bytes, ' ', (size_t)(cut - bytes) + 1) : NULL;
            put_bytes(pen, style, bytes, space ? space : cut);
            bytes = space ? space + 1 : cut;
            pen_newline(pen);
        } while (bytes < end);
        string += length;
    } while (*string && *++string);
}

void pen_styled(struct pen *pen, const char *styled)
{
    enum style style = STYLE_PLAIN;
    int left = pen->x;
    for (const char *end = styled + strlen(styled); styled < end;) {
        size_t length = style_next_run(&styled, end, &style);
        for (const char *stop = styled + length; styled < stop;) {
            int32_t character = utf8_next(&styled, stop);
            if (character != '\n')
                put_character(pen, style, character);
            else
                pen->x = left, pen->y++;
        }
    }
}

void pen_take(struct pen *pen, struct text *text)
{
    pen_styled(pen, text_string(text));
    text_free(text);
}

void pen_repeat(struct pen *pen, enum style style, const char *glyph, int times)
{
    int32_t character = utf8_next(&glyph, glyph + strlen(glyph));
    for (int i = 0; i < times; i++)
        put_character(pen, style, character);
}

void pen_bar(struct pen *pen, enum style style, double share, int width)
{
    struct text bar = { 0 };
    int after = pen->x + width;
    style_add(&bar, style);
    style_add_bar(&bar, share, width);
    pen_take(pen, &bar);
    pen->x = after;
}

void pen_newline(struct pen *pen)
{
    pen->x = 0;
    pen->y++;
    pen->tone = TONE_NONE;
}

void pen_tone(struct pen *pen, enum tone tone)
{
    pen->tone = tone;
    struct pen filler = *pen;
    filler.x = 0;
    pen_repeat(&filler, STYLE_PLAIN, " ", pen->rect.width);
}

int visible_width(const char *string)
{
    size_t plain = 0;
    while (string[plain] >= ' ' && string[plain] <= '~')
        plain++;
    if (!string[plain])
        return (int)plain;
    struct text text = { 0 };
    text_add_visible(&text, string, strlen(string));
    int width = utf8_width(text_string(&text), text.length);
    text_free(&text);
    return width;
}
