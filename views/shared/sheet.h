/* A table of rows that lead to a node or a tensor, which can be sorted and filtered. With a single
 * column of styled text, it is a page. */
#ifndef VIEWS_SHARED_SHEET_H
#define VIEWS_SHARED_SHEET_H

#include "engine/model/model.h"
#include "views/draw/list.h"
#include "views/shared/tensor_queries.h"

enum form {
    FORM_STYLED,
    FORM_TEXT,
    FORM_NAME,    /* text that gives up room first, and keeps its end */
    FORM_RANKED,  /* text that is sorted by its number, the least first */
    FORM_INTEGER, /* the rest are numbers, and blank where they are NaN */
    FORM_COUNT,
    FORM_BYTES,
    FORM_MILLIS,
    FORM_PERCENT,
    FORM_REAL,
    FORM_PRECISE,
    FORM_BAR,    /* from 0 to 1 */
    FORM_GLANCE, /* at the row's tensor */
};

struct column {
    const char *title; /* "" for one that cannot be sorted by */
    enum form form;
    enum style style;
    int least_width; /* of the screen, for it to show; or IF_ROOM_IS_LEFT by whole names */
};

enum { MOST_COLUMNS = 16, UNSORTED = -1, IF_ROOM_IS_LEFT = -1 };

struct field {
    const char *text; /* borrowed from the model, a reply or the sheet's arena; or NULL */
    double number;
    enum style style; /* in place of the column's, unless plain */
};

/* Either may be NULL. */
struct target {
    const struct node *node;
    const struct edge *edge;
};

struct sheet_row {
    struct target target;
    struct field *fields;
};

/* Zero-initialised is empty, and not filled. */
struct sheet {
    bool filled;
    const struct column *columns;
    int column_count;
    int widths[MOST_COLUMNS]; /* that the text needs */
    VECTOR(struct sheet_row) rows;
    struct arena arena;

    int sorted_by;
    bool reversed;
    struct label filter;
    VECTOR(int) order; /* the rows that show */
    struct list list;
};

/* Drops the rows. With the same columns as before, the order and the place stay. */
void sheet_start(struct sheet *sheet, const struct column *columns, int count, int sorted_by);
void sheet_add(struct sheet *sheet, struct target target, const struct field *fields);

/* For a page: a row for each line of styled text. */
void sheet_start_page(struct sheet *sheet);
void sheet_add_lines(struct sheet *sheet, struct target target, const char *styled);

/* Filters and sorts: after adding rows, and after a change of either. */
void sheet_arrange(struct sheet *sheet);
void sheet_free(struct sheet *sheet);

static inline bool sheet_is_page(const struct sheet *sheet)
{
    return sheet->column_count == 1;
}

/* By the next or the former column. */
void sheet_sort_by_neighbour(struct sheet *sheet, int step);

/* Whether a row's text holds `text` in any letter case, or matches it as a glob. */
bool sheet_row_matches(const struct sheet *sheet, int row, const char *text);

/* NULL where no row shows. */
const struct sheet_row *sheet_selected(const struct sheet *sheet);

void sheet_draw(struct sheet *sheet, struct canvas *canvas, struct rect rect,
                struct tensor_queries *queries);

/* One column's numbers as upright bars in the order that the rows were added, from 0 to `highest`,
 * with the selected row's marked. */
void sheet_draw_chart(const struct sheet *sheet, struct canvas *canvas, struct rect rect,
                      int column, double highest);

#endif
