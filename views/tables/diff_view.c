/* The Diff view, made from the latest reply of `diff`. */
#include <math.h>

#include "views/shared/caption.h"
#include "views/shared/reply_fields.h"
#include "views/tensor/tensor_view.h"

extern const struct view view_diff;

enum { NODE, OPERATOR, TENSOR, OWN, OWN_BAR, TOTAL, TOTAL_BAR, COSINE, RATIO, COLUMN_COUNT };
enum { DECADES = 6 }; /* that the bars span, below the largest error */

static const struct column columns[COLUMN_COUNT] = {
    { "Node", FORM_RANKED, STYLE_DIM, 0 },      { "Operator", FORM_TEXT, STYLE_OP, 0 },
    { "Tensor", FORM_NAME, STYLE_PLAIN, 0 },    { "Own", FORM_REAL, STYLE_PLAIN, 0 },
    { "", FORM_BAR, STYLE_WARNING, 70 },        { "Total error", FORM_REAL, STYLE_PLAIN, 0 },
    { "", FORM_BAR, STYLE_TYPE, 70 },           { "Cosine", FORM_PRECISE, STYLE_PLAIN, 110 },
    { "SQNR dB", FORM_REAL, STYLE_PLAIN, 100 },
};

static double largest_error(const struct reply *reply)
{
    double largest = 0;
    for (const struct reply *row = field_first(reply, "rows"); row; row = row->next) {
        double error = fmax(field_number(row, "max_abs"), field_number(row, "own_max_abs"));
        largest = isfinite(error) ? fmax(largest, error) : largest;
    }
    return largest;
}

static double bar_for(double error, double largest)
{
    return isinf(error) ? 1 : error > 0 ? fmax(1 + log10(error / largest) / DECADES, 0.02) : error;
}

static void fill(struct screen *screen, struct sheet *sheet)
{
    const struct reply *reply = screen_tab(screen, &view_diff)->reply;
    const struct node *first = field_node(screen, reply, "first");
    double largest = largest_error(reply);
    sheet_start(sheet, columns, COLUMN_COUNT, UNSORTED);
    for (const struct reply *row = field_first(reply, "rows"); row; row = row->next) {
        struct target target = field_target(screen, row);
        enum style style = first && target.node == first ? STYLE_ERROR : STYLE_PLAIN;
        double own = field_number(row, "own_max_abs"), total = field_number(row, "max_abs");
        if (target.node && !screen->snapshot->facts->varies[target.node->id] && total == 0 &&
            !style)
            continue; /* a constant that agrees */
        if (style == STYLE_ERROR && sheet->sorted_by == UNSORTED)
            sheet->list.selected = (int)sheet->rows.count;
        struct field fields[COLUMN_COUNT] = {
            [NODE] = field_of_node(sheet, target.node),
            [OPERATOR] = { .text = target.node ? target.node->op : NULL, .style = style },
            [TENSOR] = { .text = field_text(row, "tensor"), .style = style },
            [OWN] = { .number = own, .style = style },
            [OWN_BAR] = { .number = bar_for(own, largest) },
            [TOTAL] = { .number = total },
            [TOTAL_BAR] = { .number = bar_for(total, largest) },
            [COSINE] = { .number = field_number(row, "cosine") },
            [RATIO] = { .number = field_number(row, "sqnr_db") },
        };
        sheet_add(sheet, target, fields);
    }
}

static void draw_chart(struct screen *screen, struct rect rect, int column, const char *title)
{
    struct pen pen = caption_draw(screen, &rect);
    pen_printf(&pen, STYLE_PLAIN, " %s ", title);
    sheet_draw_chart(&screen_tab(screen, &view_diff)->sheet, &screen->canvas,
                     (struct rect){ rect.x + 1, rect.y, rect.width - 2, rect.height }, column, 1);
}

static void draw(struct screen *screen, struct rect rect)
{
    const struct reply *reply = screen_tab(screen, &view_diff)->reply;
    const struct node *first = field_node(screen, reply, "first");
    caption_draw_for_sheet(
        screen, &rect,
        !reply  ? "Diff"
        : first ? label_printf("First over tolerance: %s", label_node(first).text).text
                : "All within tolerance");
    if (!reply) {
        caption_explain(screen, rect, STYLE_PLAIN,
                        "Press Enter, and say what to compare with, node by node:\n\n"
                        "  diff f16          another precision\n"
                        "  diff other.onnx   another model, such as a quantised one\n"
                        "  diff saved.npz    tensors from another runtime\n"
                        "  diff cuda         another device");
        return;
    }
    if (rect.height >= 12) {
        int lines = 1 + (int)clamp_i64(rect.height / 9, 1, 6);
        draw_chart(screen, rect_take_bottom(&rect, lines), TOTAL_BAR, "With what it inherits");
        draw_chart(screen, rect_take_bottom(&rect, lines), OWN_BAR,
                   "Each node's own error along the graph (log scale)");
    }
    sheet_draw(screen_sheet(screen, &view_diff), &screen->canvas, rect, &screen->queries);
}

static bool handle(struct screen *screen, enum request request)
{
    const struct sheet_row *row = sheet_selected(screen_sheet(screen, &view_diff));
    if (request == REQUEST_OPEN && !screen_tab(screen, &view_diff)->reply) {
        screen_open_prompt(screen, "diff ");
    } else if (request == REQUEST_DIFFERENCE && row) {
        struct text expression = { 0 };
        text_printf(&expression, "`%s` - `$other:%s`", row->fields[TENSOR].text,
                    row->fields[TENSOR].text);
        tensor_show_expression(screen, text_string(&expression));
        text_free(&expression);
    } else {
        return false;
    }
    return true;
}

static bool accepts(const struct reply *reply)
{
    return field_first(reply, "rows") != NULL;
}

const struct view view_diff = {
    .name = "Diff",
    .key_sets = KEYS_TABLE | KEYS_DIFF,
    .fill = fill,
    .draw = draw,
    .handle = handle,
    .accepts = accepts,
    .renewed_by = ":diff",
};
