/* Drawing a sheet's rows and charts. */
#include <math.h>
#include <string.h>

#include "engine/report/value_text.h"
#include "views/shared/sheet.h"

enum {
    GAP = 2,
    WIDEST_TEXT = 28,
    LEAST_NAME = 12,
    LEAST_BAR = 6,
    WIDEST_BAR = 30,
    LEAST_GLANCE = 26,
    WIDEST_GLANCE = 72
};

/* A column with nothing in it does not show. */
static int least_width(const struct sheet *sheet, int index, int room)
{
    static const int of_form[] = {
        [FORM_INTEGER] = 5, [FORM_COUNT] = 5,       [FORM_BYTES] = 7,
        [FORM_MILLIS] = 8,  [FORM_PERCENT] = 6,     [FORM_REAL] = 8,
        [FORM_PRECISE] = 9, [FORM_BAR] = LEAST_BAR, [FORM_GLANCE] = LEAST_GLANCE
    };
    const struct column *column = &sheet->columns[index];
    int64_t width =
        of_form[column->form]
            ? of_form[column->form]
            : min_i64(sheet->widths[index],
                      column->form == FORM_NAME ? LEAST_NAME : min_i64(WIDEST_TEXT, room / 4));
    return room < column->least_width || !sheet->widths[index]
               ? 0
               : (int)max_i64(width, (int64_t)strlen(column->title) + 1);
}

/* Widens the columns of text, or else those that are drawn, in turn. Returns what is left. */
static int widen(const struct sheet *sheet, bool texts, int spare, int *widths)
{
    for (int before = spare + 1; spare > 0 && spare < before;) {
        before = spare;
        for (int i = 0; i < sheet->column_count && spare > 0; i++) {
            enum form form = sheet->columns[i].form;
            int most = texts                 ? (form <= FORM_NAME ? sheet->widths[i] : 0)
                       : form == FORM_BAR    ? WIDEST_BAR
                       : form == FORM_GLANCE ? WIDEST_GLANCE
                                             : 0;
            if (widths[i] && widths[i] < most)
                widths[i]++, spare--;
        }
    }
    return spare;
}

/* Names are whole before any bar grows, and before the optional columns show at all. */
static void share_width(const struct sheet *sheet, int room, int *widths)
{
    int spare = room;
    for (int i = 0; i < sheet->column_count; i++) {
        bool optional = sheet->columns[i].least_width == IF_ROOM_IS_LEFT;
        widths[i] = optional ? 0 : least_width(sheet, i, room);
        spare -= widths[i] ? widths[i] + GAP : 0;
    }
    spare = widen(sheet, true, spare, widths);
    for (int i = 0; i < sheet->column_count; i++) {
        int width = least_width(sheet, i, room);
        if (!widths[i] && width && width + GAP <= spare) {
            widths[i] = width;
            spare -= width + GAP;
        }
    }
    widen(sheet, false, spare, widths);
}

static struct label label_number(enum form form, double x)
{
    return isnan(x)               ? label_printf("%s", "")
           : form == FORM_INTEGER ? label_printf("%.0f", x)
           : form == FORM_COUNT   ? label_count(x)
           : form == FORM_BYTES   ? label_bytes(x)
           : form == FORM_MILLIS  ? label_duration(x)
           : form == FORM_PERCENT ? label_printf("%.1f%%", 100 * x)
           : form == FORM_PRECISE ? label_printf("%.6f", x)
                                  : label_real(x, 3);
}

static void draw_field(struct pen *pen, const struct column *column, const struct sheet_row *row,
                       const struct field *field, int width, struct tensor_queries *queries)
{
    enum style style = field->style ? field->style : column->style;
    if (column->form == FORM_BAR) {
        pen_bar(pen, style, field->number, width);
    } else if (column->form == FORM_GLANCE) {
        const struct tensor_query *query = tensor_queries_ask(
            queries, &(struct question){ QUERY_GLANCE, .edge = row->target.edge });
        struct text summary = { 0 };
        if (query)
            tensor_query_add_summary(&summary, query, width, true);
        pen_take(pen, &summary);
    } else if (column->form > FORM_RANKED) {
        pen_field(pen, style, label_number(column->form, field->number).text, width, FIT_RIGHT);
    } else {
        pen_field(pen, style, field->text, width, column->form == FORM_NAME ? FIT_TAIL : FIT_LEFT);
    }
}

static void draw_titles(const struct sheet *sheet, struct pen pen, const int *widths)
{
    pen.x = 1;
    for (int i = 0; i < sheet->column_count; i++) {
        const struct column *column = &sheet->columns[i];
        bool is_number = column->form > FORM_RANKED && column->form < FORM_BAR;
        const char *arrow = i != sheet->sorted_by ? "" : is_number != sheet->reversed ? "▾" : "▴";
        pen_field(&pen, *arrow ? STYLE_BOLD : STYLE_DIM,
                  label_printf("%s%s", column->title, arrow).text, widths[i],
                  is_number ? FIT_RIGHT : FIT_LEFT);
        pen.x += widths[i] ? GAP : 0;
    }
}

void sheet_draw(struct sheet *sheet, struct canvas *canvas, struct rect rect,
                struct tensor_queries *queries)
{
    int widths[MOST_COLUMNS] = { 0 };
    struct list *list = &sheet->list;
    if (!sheet_is_page(sheet)) {
        share_width(sheet, rect.width, widths);
        draw_titles(sheet, pen_in(canvas, rect_take_top(&rect, 1)), widths);
    }
    list_place(list, rect);
    struct pen pen = pen_in(canvas, rect);
    for (int at = list->top; at < list->count && pen.y < rect.height; at++, pen_newline(&pen)) {
        const struct sheet_row *row = &sheet->rows.items[sheet->order.items[at]];
        pen_tone(&pen, at == list->selected && !list->scrolls_only ? TONE_SELECTED : TONE_NONE);
        pen.x = 1;
        if (sheet_is_page(sheet))
            pen_styled(&pen, row->fields[0].text);
        for (int i = 0; i < sheet->column_count; i++) {
            if (widths[i]) {
                draw_field(&pen, &sheet->columns[i], row, &row->fields[i], widths[i], queries);
                pen.x += GAP;
            }
        }
    }
}

void sheet_draw_chart(const struct sheet *sheet, struct canvas *canvas, struct rect rect,
                      int column, double highest)
{
    static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    int64_t count = (int64_t)sheet->rows.count,
            selected = sheet->list.count ? sheet->order.items[sheet->list.selected] : -1;
    struct pen pen = pen_in(canvas, rect);
    for (int x = 0; count && x < rect.width; x++) {
        int64_t first = x * count / rect.width,
                end = max_i64((x + 1) * count / rect.width, first + 1);
        double most = 0;
        for (int64_t i = first; i < end; i++)
            most = fmax(most, sheet->rows.items[i].fields[column].number);
        bool marked = selected >= first && selected < end;
        int64_t eighths = max_i64(
            highest > 0 ? (int64_t)ceil(8 * rect.height * fmin(most / highest, 1)) : 0, marked);
        for (int line = 0; line < rect.height; line++) {
            int64_t part = clamp_i64(eighths - 8 * line, 0, 8);
            pen.x = x;
            pen.y = rect.height - 1 - line;
            pen_put(&pen, marked ? STYLE_OP : sheet->columns[column].style,
                    style_has_unicode() ? blocks[part]
                    : part > 4          ? "#"
                    : part              ? "_"
                                        : " ");
        }
    }
}
