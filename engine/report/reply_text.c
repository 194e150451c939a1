/* A reply as styled text: layouts are filled in, and then their columns are aligned. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/report/reply.h"
#include "engine/report/style.h"
#include "engine/report/value_text.h"

enum {
    MAX_COLUMNS = 16,
    WIDEST_COLUMN = 56, /* a longer cell pushes the rest of its own line aside instead */
    COLUMN_GAP = 2,
    BAR_WIDTH = 12,
};

static void render(struct text *out, const struct reply *item, const char *form, int width);

static void render_number(struct text *out, const struct reply *item, const char *form)
{
    double x = item->kind == REPLY_INT ? (double)item->integer : item->real;
    if (strcmp(form, "count") == 0)
        text_add(out, label_count(x).text);
    else if (strcmp(form, "bytes") == 0)
        text_add(out, label_bytes(x).text);
    else if (strcmp(form, "ms") == 0)
        text_add(out, label_duration(x).text);
    else if (strcmp(form, "percent") == 0)
        text_printf(out, "%.1f%%", 100 * x);
    else if (strcmp(form, "bar") == 0)
        style_add_bar(out, x, BAR_WIDTH);
    else if (item->kind == REPLY_REAL)
        text_add(out, label_real(x, 5).text);
    else if (form[0] == '+')
        text_add(out, label_plural(item->integer, form + 1).text);
    else
        text_printf(out, "%" PRId64, item->integer);
}

static void render_string(struct text *out, const char *string, const char *form)
{
    if (strcmp(form, "raw") == 0) {
        text_add(out, string);
        return;
    }
    for (const char *end; strcmp(form, "text") == 0 && (end = strchr(string, '\n'));) {
        text_add_visible(out, string, (size_t)(end - string));
        text_add(out, "\n");
        string = end + 1;
    }
    text_add_visible(out, string, strlen(string));
}

static void render_items(struct text *out, const struct reply *parent, const char *form, int width)
{
    bool lines = strcmp(form, "lines") == 0;
    for (const struct reply *item = parent->first; item; item = item->next) {
        text_add(out, lines || item == parent->first ? "" : ", ");
        if (parent->kind == REPLY_OBJECT) {
            text_add(out, lines ? "  " : "");
            render_string(out, item->key, "");
            text_add(out, lines ? "\t" : " ");
        }
        size_t start = out->length;
        render(out, item, lines ? "" : form, width);
        if (lines && out->length > start && out->bytes[out->length - 1] != '\n')
            text_add(out, "\n");
    }
}

static bool is_empty(const struct reply *item)
{
    return !item || item->kind == REPLY_NULL || (item->kind == REPLY_BOOL && !item->integer) ||
           (item->kind == REPLY_STRING && !*item->string) ||
           ((item->kind == REPLY_LIST || item->kind == REPLY_OBJECT) && !item->first);
}

/* Renders from `layout` to its end or to the "?}" of the group that it is in, and returns what
 * follows. Clears `*whole` where a field is empty. */
static const char *render_layout(struct text *out, const struct reply *object, const char *layout,
                                 int width, bool *whole)
{
    while (*layout && !text_starts_with(layout, "?}")) {
        if (*layout != '{') {
            text_add_bytes(out, layout++, 1);
        } else if (layout[1] == '?') {
            size_t start = out->length;
            bool group_whole = true;
            layout = render_layout(out, object, layout + 2, width, &group_whole);
            if (!group_whole)
                text_truncate(out, start);
        } else {
            size_t length = strcspn(++layout, "}");
            char key[48] = { 0 };
            memcpy(key, layout, length < sizeof key ? length : sizeof key - 1);
            layout += length + 1;
            char *form = key;
            strsep(&form, ":");
            if (key[0] == '@') {
                style_add(out, style_from_name(key + 1, length - 1));
                continue;
            }
            const struct reply *field = reply_get(object, key);
            *whole &= !is_empty(field);
            if (field && !(form && strcmp(form, "flag") == 0))
                render(out, field, form ? form : "", width);
        }
    }
    return *layout ? layout + 2 : layout;
}

static void render(struct text *out, const struct reply *item, const char *form, int width)
{
    if (item->kind == REPLY_BOOL)
        text_add(out, item->integer ? "yes" : "no");
    else if (item->kind == REPLY_INT || item->kind == REPLY_REAL)
        render_number(out, item, form);
    else if (item->kind == REPLY_STRING)
        render_string(out, item->string, form);
    else if (item->kind == REPLY_VALUE)
        value_text(out, item->value, item->format, width);
    else if (item->kind == REPLY_OBJECT && item->layout)
        render_layout(out, item, item->layout, width, &(bool){ true });
    else if (item->kind != REPLY_NULL)
        render_items(out, item, form, width);
}

static bool has_columns(const char *line)
{
    char found = line[strcspn(line, "\t\v\n")];
    return found && found != '\n';
}

/* Measures the lines with columns that start at `line`, and returns where they end. */
static const char *measure_block(const char *line, int *widths)
{
    do {
        for (int column = 0;; column++) {
            size_t length = strcspn(line, "\t\v\n");
            bool last = line[length] == '\n';
            int width = style_width(line, length);
            /* What trails off at the end of a line takes no room from the others. */
            if (column < MAX_COLUMNS && (!last || (column && line[-1] == '\v')))
                widths[column] = (int)max_i64(widths[column], min_i64(width, WIDEST_COLUMN));
            line += length + 1;
            if (last)
                break;
        }
    } while (has_columns(line));
    return line;
}

static const char *align_line(struct text *out, const char *line, const int *widths)
{
    int written = 0, start = 0;
    for (int column = 0;; column++) {
        size_t length = strcspn(line, "\t\v\n");
        int width = style_width(line, length), room = column < MAX_COLUMNS ? widths[column] : 0;
        int place = column && line[-1] == '\v' ? start + room - width : start;
        if (width) {
            int padding = (int)max_i64(place - written, written ? COLUMN_GAP : 0);
            text_repeat(out, " ", padding);
            written += padding + width;
        }
        text_add_bytes(out, line, length);
        start += room ? room + COLUMN_GAP : 0;
        line += length + 1;
        if (line[-1] == '\n')
            break;
    }
    text_add(out, "\n");
    return line;
}

void reply_text(const struct reply *reply, int width, struct text *out)
{
    struct text filled = { 0 };
    render(&filled, reply, "", width);
    if (filled.length && filled.bytes[filled.length - 1] != '\n')
        text_add(&filled, "\n");

    for (const char *line = text_string(&filled); *line && !filled.failed;) {
        int widths[MAX_COLUMNS] = { 0 };
        const char *end = has_columns(line) ? measure_block(line, widths) : line + 1;
        while (line < end)
            line = align_line(out, line, widths);
    }
    out->failed |= filled.failed;
    text_free(&filled);
}
