/* A sheet's rows: adding, filtering and sorting. */
#include "views/shared/sheet.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool has_text(const struct column *column)
{
    return column->form <= FORM_RANKED;
}

void sheet_start(struct sheet *sheet, const struct column *columns, int count, int sorted_by)
{
    if (columns != sheet->columns) {
        sheet->sorted_by = sorted_by;
        sheet->reversed = false;
        sheet->list.selected = 0;
    }
    sheet->filled = true;
    sheet->columns = columns;
    sheet->column_count = count;
    sheet->rows.count = sheet->order.count = 0;
    sheet->list.count = 0;
    arena_reset(&sheet->arena);
    memset(sheet->widths, 0, sizeof sheet->widths);
}

void sheet_add(struct sheet *sheet, struct target target, const struct field *fields)
{
    struct field *copy =
        arena_copy(&sheet->arena, fields, (size_t)sheet->column_count, sizeof *fields);
    if (!copy || !VECTOR_PUSH(&sheet->rows, (struct sheet_row){ target, copy }))
        return;
    for (int i = 0; i < sheet->column_count; i++) {
        copy[i].text = copy[i].text ? copy[i].text : "";
        int width = has_text(&sheet->columns[i]) && !sheet_is_page(sheet)
                        ? visible_width(copy[i].text)
                        : !isnan(copy[i].number);
        sheet->widths[i] = (int)max_i64(sheet->widths[i], width);
    }
}

void sheet_start_page(struct sheet *sheet)
{
    static const struct column page[] = { { "", FORM_STYLED, STYLE_PLAIN, 0 } };
    sheet_start(sheet, page, 1, UNSORTED);
}

void sheet_add_lines(struct sheet *sheet, struct target target, const char *styled)
{
    while (*styled) {
        size_t length = strcspn(styled, "\n");
        sheet_add(sheet, target,
                  &(struct field){ .text = arena_string(&sheet->arena, styled, length) });
        styled += length + (styled[length] == '\n');
    }
}

static bool page_line_matches(const char *styled, const char *text)
{
    struct text plain = { 0 };
    enum style style;
    for (const char *end = styled + strlen(styled); styled < end;) {
        size_t length = style_next_run(&styled, end, &style);
        text_add_bytes(&plain, styled, length);
        styled += length;
    }
    bool found = strcasestr(text_string(&plain), text) != NULL;
    text_free(&plain);
    return found;
}

bool sheet_row_matches(const struct sheet *sheet, int row, const char *text)
{
    const struct field *fields = sheet->rows.items[row].fields;
    if (sheet_is_page(sheet))
        return page_line_matches(fields[0].text, text);
    for (int i = 0; i < sheet->column_count; i++)
        if (strcasestr(fields[i].text, text) || text_matches(text, fields[i].text))
            return true;
    return false;
}

/* Every word must hold. ">1M" and "<4K" are about the column of bytes. */
static bool passes_filter(const struct sheet *sheet, int row)
{
    struct label words = sheet->filter;
    bool passes = true;
    for (char *rest = words.text, *word; passes && (word = strsep(&rest, " "));) {
        int64_t size = 0;
        bool limits = (*word == '<' || *word == '>') && (!word[1] || text_to_size(word + 1, &size));
        passes = !*word || limits || sheet_row_matches(sheet, row, word);
        for (int i = 0; limits && word[1] && i < sheet->column_count; i++) {
            double bytes = sheet->rows.items[row].fields[i].number;
            if (sheet->columns[i].form == FORM_BYTES)
                passes = *word == '<' ? bytes < (double)size : bytes > (double)size;
        }
    }
    return passes;
}

/* Text from A on, and quantities from the largest. */
static int compare_rows(const void *a, const void *b, void *context)
{
    const struct sheet *sheet = context;
    int first = *(const int *)a, second = *(const int *)b, column = sheet->sorted_by;
    const struct field *x = &sheet->rows.items[first].fields[column],
                       *y = &sheet->rows.items[second].fields[column];
    enum form form = sheet->columns[column].form;
    int order =
        form < FORM_RANKED ? strverscmp(x->text, y->text)
        : isnan(x->number) || isnan(y->number)
            ? !!isnan(x->number) - !!isnan(y->number)
            : ((x->number < y->number) - (x->number > y->number)) * (form == FORM_RANKED ? -1 : 1);
    return !order ? first - second : sheet->reversed ? -order : order;
}

void sheet_arrange(struct sheet *sheet)
{
    sheet->order.count = 0;
    for (int i = 0; i < (int)sheet->rows.count; i++)
        if ((!*sheet->filter.text || passes_filter(sheet, i)) && !VECTOR_PUSH(&sheet->order, i))
            break;
    if (sheet->sorted_by != UNSORTED && sheet->order.count)
        qsort_r(sheet->order.items, sheet->order.count, sizeof(int), compare_rows, sheet);
    sheet->list.count = (int)sheet->order.count;
    list_select(&sheet->list, sheet->list.selected);
}

void sheet_free(struct sheet *sheet)
{
    free(sheet->rows.items);
    free(sheet->order.items);
    arena_free(&sheet->arena);
    *sheet = (struct sheet){ 0 };
}

void sheet_sort_by_neighbour(struct sheet *sheet, int step)
{
    int count = sheet->column_count,
        at = sheet->sorted_by == UNSORTED && step < 0 ? 0 : sheet->sorted_by;
    for (int i = 0; i < count; i++) {
        at = (at + step + count) % count;
        const struct column *column = &sheet->columns[at];
        if (*column->title && column->form < FORM_BAR && sheet->widths[at] &&
            column->least_width <= sheet->list.rect.width) {
            sheet->sorted_by = at;
            sheet->reversed = false;
            sheet->list.selected = 0;
            sheet_arrange(sheet);
            return;
        }
    }
}

const struct sheet_row *sheet_selected(const struct sheet *sheet)
{
    return sheet->list.count ? &sheet->rows.items[sheet->order.items[sheet->list.selected]] : NULL;
}
