/* The console: what commands have printed, in a strip with the prompt and as a view of its own. */
#include "views/console.h"

#include <string.h>

#include "views/shared/caption.h"
#include "views/view_list.h"

enum { KEPT_LINES = 10000, MOST_MATCH_LINES = 8, GAP = 2 };

static void drop_old_lines(struct sheet *sheet)
{
    if (sheet->rows.count < 2 * KEPT_LINES)
        return;
    struct sheet recent = { 0 };
    sheet_start_page(&recent);
    for (size_t i = sheet->rows.count - KEPT_LINES; i < sheet->rows.count; i++)
        sheet_add(&recent, (struct target){ 0 },
                  &(struct field){ .text = arena_printf(&recent.arena, "%s",
                                                        sheet->rows.items[i].fields[0].text) });
    recent.list = sheet->list;
    sheet_free(sheet);
    *sheet = recent;
}

/* Long lines are broken, at a space if there is one, and each part starts in its style. */
static void add_wrapped(struct text *out, const char *styled, int width)
{
    enum style style = STYLE_PLAIN;
    int column = 0;
    for (const char *end = styled + strlen(styled); styled < end;) {
        size_t length = style_next_run(&styled, end, &style);
        style_add(out, style);
        for (const char *stop = styled + length; styled < stop;) {
            const char *start = styled;
            int32_t character = utf8_next(&styled, stop);
            int needed = character == ' ' ? 1 + style_width(styled, strcspn(styled, " \n"))
                                          : utf8_character_width(character);
            bool breaks = character == '\n' ||
                          (column + needed > width && (needed < width / 2 || column >= width));
            if (breaks) {
                text_add(out, "\n");
                column = 0;
                if (styled < stop || character != '\n')
                    style_add(out, style);
            }
            if (!breaks || character > ' ') {
                text_add_bytes(out, start, (size_t)(styled - start));
                column += utf8_character_width(character);
            }
        }
    }
    /* A change of style after the last line's end would count as one more line. */
    const char *last = strrchr(text_string(out), '\n');
    if (last && !column)
        text_truncate(out, (size_t)(last + 1 - text_string(out)));
}

void console_add(struct screen *screen, const char *styled)
{
    struct sheet *sheet = &screen_tab(screen, &view_console)->sheet;
    struct text wrapped = { 0 };
    size_t before = sheet->rows.count;
    add_wrapped(&wrapped, styled, (int)max_i64(screen->canvas.width - 1, 20));
    sheet_add_lines(sheet, (struct target){ 0 }, text_string(&wrapped));
    text_free(&wrapped);
    screen->latest_lines += (int)(sheet->rows.count - before);
    screen->console_offset = 0;
    drop_old_lines(sheet);
    sheet_arrange(sheet);
    list_select(&sheet->list, sheet->list.count);
}

void console_echo(struct screen *screen, const char *line)
{
    struct text echo = { 0 };
    style_add(&echo, STYLE_DIM);
    text_add(&echo, PROMPT);
    style_add(&echo, STYLE_BOLD);
    text_add_visible(&echo, line, strlen(line));
    screen->latest_lines = 0;
    console_add(screen, text_string(&echo));
    text_free(&echo);
}

static int match_width(const struct screen *screen)
{
    int width = 0;
    for (size_t i = 0; i < screen->editor.matches.list.count; i++)
        width = (int)max_i64(width, visible_width(screen->editor.matches.list.items[i]));
    return (int)clamp_i64(width + GAP, 1, max_i64(screen->canvas.width - 1, 1));
}

static int match_lines(const struct screen *screen)
{
    int across = (int)max_i64((screen->canvas.width - 1) / match_width(screen), 1);
    return (int)min_i64(ceil_divide((int64_t)screen->editor.matches.list.count, across),
                        MOST_MATCH_LINES);
}

/* It is low while the view has the keys, and grows with a long answer or an error. */
int console_height(const struct screen *screen)
{
    int height = screen->canvas.height, at_prompt = screen->focus == FOCUS_PROMPT;
    int64_t usual = height < 16   ? 0
                    : height < 30 ? 2
                                  : height / 10,
            most = max_i64(at_prompt ? height * 2 / 3 - 3 : height / 3, 0);
    int64_t wanted = at_prompt ? max_i64(screen->console_offset ? most : screen->latest_lines,
                                         match_lines(screen))
                     : screen->shows_error ? screen->latest_lines - 1
                                           : 0;
    if (screen->front->view == &view_console || (screen->front->view == &view_help && !at_prompt))
        return at_prompt + match_lines(screen);
    return (int)min_i64(max_i64(usual, wanted), most) + at_prompt;
}

static void draw_matches(struct screen *screen, struct rect rect)
{
    const struct completions *matches = &screen->editor.matches;
    struct pen pen = pen_in(&screen->canvas, rect);
    size_t width = (size_t)match_width(screen),
           across = (size_t)max_i64((rect.width - 1) / (int)width, 1);
    size_t count = matches->list.count, room = across * (size_t)rect.height;
    for (size_t i = 0; i < count && i < room; i++) {
        pen.x = (int)(1 + i % across * width);
        pen.y = (int)(i / across);
        if (i + 1 == room && count > room)
            pen_printf(&pen, STYLE_DIM, "%zu more", count - i);
        else
            pen_field(&pen, STYLE_OP, matches->list.items[i], (int)width - 1, FIT_TAIL);
    }
}

static void draw_prompt(struct screen *screen, struct rect rect)
{
    struct line_state state = line_editor_state();
    struct text before = { 0 };
    text_add_bytes(&before, state.line, (size_t)state.point);
    int point = 1 + visible_width(state.prompt) + visible_width(text_string(&before));
    text_free(&before);
    struct pen pen = pen_in(&screen->canvas, rect);
    int shift = (int)max_i64(point - (rect.width - 2), 0);
    pen.x = 1 - shift;
    pen_put(&pen, STYLE_OP, state.prompt);
    pen_put(&pen, STYLE_PLAIN, state.line);
    screen->canvas.cursor_x = point - shift;
    screen->canvas.cursor_y = rect.y;
}

void console_draw(struct screen *screen, struct rect rect)
{
    const struct sheet *sheet = &screen_tab(screen, &view_console)->sheet;
    int count = (int)sheet->rows.count;
    struct pen rule = pen_in(&screen->canvas, (struct rect){ rect.x, rect.y - 1, rect.width, 1 });
    if (screen->focus == FOCUS_PROMPT) {
        draw_prompt(screen, rect_take_bottom(&rect, 1));
        draw_matches(screen, rect_take_bottom(&rect, match_lines(screen)));
    }
    screen->console_offset =
        (int)clamp_i64(screen->console_offset, 0, max_i64(count - rect.height, 0));
    /* Of an answer that does not fit, a key shows the start and the prompt the end. */
    bool at_prompt = screen->focus == FOCUS_PROMPT;
    int hidden = screen->latest_lines - 1 - rect.height - screen->console_offset;
    int first =
        count - rect.height - screen->console_offset - (at_prompt || hidden < 0 ? 0 : hidden);
    struct pen pen = pen_in(&screen->canvas, rect);
    for (int row = first; pen.y < rect.height; row++, pen_newline(&pen)) {
        pen.x = 1;
        if (row >= 0)
            pen_styled(&pen, sheet->rows.items[row].fields[0].text);
        else if (!count && row == -1 && !at_prompt)
            pen_put(&pen, STYLE_DIM, "Press s to run a node, then Enter to see what it made.");
    }
    struct label more = label_printf(" %s %s ", label_plural(hidden, "line").text,
                                     at_prompt ? "above: PgUp" : "more: o");
    rule.x = rect.width - 1 - (int)strlen(more.text);
    if (hidden > 0 && rect.height && !screen->commands)
        pen_put(&rule, STYLE_DIM, more.text);
}

static void draw_scrollback(struct screen *screen, struct rect rect)
{
    caption_draw_for_sheet(screen, &rect, "Console");
    sheet_draw(&screen_tab(screen, &view_console)->sheet, &screen->canvas, rect, &screen->queries);
}

const struct view view_console = {
    .name = "Console",
    .unnumbered = true,
    .outlives_model = true,
    .draw = draw_scrollback,
};
