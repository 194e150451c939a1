/* A plane of a tensor as a grid of numbers. It reads only the elements that show. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/report/value_text.h"
#include "views/tensor/tensor_state.h"

enum { WIDEST_CELL = 40, WIDEST_BAR = 40, GAP = 2 };

struct grid {
    const struct value *tensor;
    struct slicing slicing;
    char format;
    int decimals; /* of the short format, or -1 where fixed decimals do not suit */
    int64_t rows, columns;
};

static int64_t offset_of(struct grid *grid, int64_t row, int64_t column)
{
    if (grid->slicing.down != NO_AXIS)
        grid->slicing.index[grid->slicing.down] = row;
    if (grid->slicing.across != NO_AXIS)
        grid->slicing.index[grid->slicing.across] = column;
    return slicing_offset(&grid->slicing, &grid->tensor->shape);
}

static struct label label_cell(const struct grid *grid, int64_t offset)
{
    if (!grid->format && dtype_is_float(grid->tensor->dtype)) {
        double x = tensor_f64(grid->tensor, offset);
        return grid->decimals < 0 || !isfinite(x) || x == 0
                   ? label_real(x, 4)
                   : label_printf("%.*f", grid->decimals, x);
    }
    struct text text = { 0 };
    element_text(&text, grid->tensor, offset, grid->format);
    struct label label = label_printf("%s", text_string(&text));
    text_free(&text);
    return label;
}

/* With the same decimals throughout, the points line up. */
static int choose_decimals(const struct tensor_query *summary)
{
    double largest =
        summary ? fmax(fabs(summary->statistics.min), fabs(summary->statistics.max)) : NAN;
    return largest >= 0.01 && largest < 1e4
               ? (int)fmin(4 - floor(log10(largest)) - (largest >= 1), 5)
               : -1;
}

static int measure_cells(struct grid *grid, int64_t top, int64_t left, struct rect rect)
{
    int width = (int)strlen(label_printf("%" PRId64, grid->columns - 1).text);
    for (int64_t column = left;
         column < grid->columns && (column - left) * (width + GAP) < rect.width; column++)
        for (int64_t row = top; row < min_i64(top + rect.height, grid->rows); row++)
            width = (int)max_i64(
                width, visible_width(label_cell(grid, offset_of(grid, row, column)).text));
    return (int)min_i64(width, WIDEST_CELL);
}

static int64_t scrolled(int64_t first, int64_t cursor, int64_t shown, int64_t count)
{
    shown = max_i64(shown, 1);
    if (cursor < first - 1 || cursor > first + shown)
        first = cursor - shown / 2;
    return clamp_i64(clamp_i64(first, cursor + 1 - shown, cursor), 0, max_i64(count - shown, 0));
}

static void draw_cell(struct pen *pen, const struct grid *grid, int64_t offset, int width,
                      const struct tensor_query *summary)
{
    double x = value_is_real(grid->tensor) ? tensor_f64(grid->tensor, offset) : 1;
    enum style style = !isfinite(x) ? STYLE_ERROR
                       : x == 0     ? STYLE_DIM
                       : x < 0      ? STYLE_TYPE
                                    : STYLE_PLAIN;
    pen_put(pen, style, " ");
    pen_field(pen, style, label_cell(grid, offset).text, width,
              grid->tensor->dtype == DTYPE_STRING ? FIT_LEFT : FIT_RIGHT);
    pen_put(pen, style, " ");
    pen->tone = TONE_NONE;
    if (grid->columns == 1 && grid->rows > 1 && summary && isfinite(x))
        pen_bar(pen, x < 0 ? STYLE_TYPE : STYLE_TIME,
                fabs(x) / fmax(fabs(summary->statistics.min), fabs(summary->statistics.max)),
                (int)min_i64(pen_room(pen) - 1, WIDEST_BAR));
}

void tensor_draw_grid(struct screen *screen, struct rect rect, const struct value *tensor,
                      const struct tensor_query *summary)
{
    struct tensor_view *view = tensor_view_of(screen);
    const struct slicing *slicing = &view->slicing;
    bool has_rows = slicing->down != NO_AXIS, has_columns = slicing->across != NO_AXIS;
    struct grid grid = { tensor,
                         *slicing,
                         view->format,
                         choose_decimals(summary),
                         has_rows ? tensor->shape.dims[slicing->down] : 1,
                         has_columns ? tensor->shape.dims[slicing->across] : 1 };
    int64_t at_row = has_rows ? slicing->index[slicing->down] : 0,
            at_column = has_columns ? slicing->index[slicing->across] : 0;
    int margin = (int)strlen(label_printf("%" PRId64, grid.rows - 1).text) + 1;
    struct pen heading = pen_in(&screen->canvas, rect_take_top(&rect, has_columns)),
               pen = pen_in(&screen->canvas, rect);

    view->top = scrolled(view->top, at_row, rect.height, grid.rows);
    int width = 1;
    int64_t shown = 1;
    for (int pass = 0; pass < 2;
         pass++) { /* which columns show depends on their width, and the reverse */
        width = (int)max_i64(
            width,
            measure_cells(&grid, view->top,
                          pass ? view->left
                               : clamp_i64(view->left, at_column - rect.width / 8, at_column),
                          rect));
        shown = clamp_i64((rect.width - margin - 1) / (width + GAP), 1, grid.columns);
        view->left = scrolled(view->left, at_column, shown, grid.columns);
    }
    heading.x = margin;
    for (int64_t column = view->left; column < view->left + shown; column++)
        pen_field(&heading, column == at_column ? STYLE_OP : STYLE_DIM,
                  label_printf("%" PRId64, column).text, width + GAP, FIT_RIGHT);
    for (int64_t row = view->top; row < grid.rows && pen.y < rect.height;
         row++, pen_newline(&pen)) {
        pen_field(&pen, row == at_row ? STYLE_OP : STYLE_DIM, label_printf("%" PRId64, row).text,
                  margin, FIT_RIGHT);
        pen.x++;
        for (int64_t column = view->left; column < view->left + shown; column++) {
            pen.tone = row == at_row && column == at_column ? TONE_SELECTED : TONE_NONE;
            draw_cell(&pen, &grid, offset_of(&grid, row, column), width, summary);
        }
    }
}
