/* The Diff view, made from the latest reply of `diff`. */
#include <math.h>
#include <string.h>

#include "engine/report/value_text.h"
#include "views/shared/caption.h"
#include "views/shared/reply_fields.h"
#include "views/tensor/tensor_view.h"

extern const struct view view_diff;

enum {
    NODE,
    OPERATOR,
    TENSOR,
    OWN,
    OWN_RATIO,
    OWN_BAR,
    TOTAL,
    TOTAL_RATIO,
    TOTAL_BAR,
    COSINE,
    COLUMN_COUNT
};

static const struct column columns[COLUMN_COUNT] = {
    [NODE] = { "Node", FORM_RANKED, STYLE_DIM, 0 },
    [OPERATOR] = { "Operator", FORM_TEXT, STYLE_OP, 0 },
    [TENSOR] = { "Tensor", FORM_NAME, STYLE_PLAIN, 0 },
    [OWN] = { "Own", FORM_REAL, STYLE_PLAIN, 0 },
    [OWN_RATIO] = { "Own SQNR", FORM_RANKED, STYLE_PLAIN, 0 },
    [OWN_BAR] = { "", FORM_BAR, STYLE_WARNING, IF_ROOM_IS_LEFT },
    [TOTAL] = { "Total error", FORM_REAL, STYLE_PLAIN, 0 },
    [TOTAL_RATIO] = { "Total SQNR", FORM_RANKED, STYLE_PLAIN, 110 },
    [TOTAL_BAR] = { "", FORM_BAR, STYLE_TYPE, IF_ROOM_IS_LEFT },
    [COSINE] = { "Cosine", FORM_PRECISE, STYLE_PLAIN, 180 },
};

/* The keys of a row's own error, or of its total error. */
struct measure {
    const char *max_abs, *sqnr_db;
};

static const struct measure own = { "own_max_abs", "own_sqnr_db" },
                            total = { "max_abs", "sqnr_db" };

/* INFINITY where there is no error, and -INFINITY where a finite number has become none. */
static double decibels(const struct reply *row, struct measure measure)
{
    double sqnr_db = field_number(row, measure.sqnr_db);
    return !isnan(sqnr_db)                             ? sqnr_db
           : isinf(field_number(row, measure.max_abs)) ? -INFINITY
                                                       : INFINITY;
}

static double worst_decibels(const struct reply *reply, struct measure measure)
{
    double worst = INFINITY;
    for (const struct reply *row = field_first(reply, "rows"); row; row = row->next)
        worst = isfinite(decibels(row, measure)) ? fmin(worst, decibels(row, measure)) : worst;
    return worst;
}

/* As long as the error is large against its tensor, so 6 dB more make it half as long. */
static struct field bar_field(double sqnr_db, double worst)
{
    double share = isfinite(sqnr_db) ? pow(10, (worst - sqnr_db) / 20) : sqnr_db < 0;
    return (struct field){ .number = share };
}

/* It sorts as `diff` ranks, with the most loss first. */
static struct field ratio_field(struct sheet *sheet, double sqnr_db, enum style style)
{
    return (struct field){ isfinite(sqnr_db) ? arena_printf(&sheet->arena, "%5.1f dB", sqnr_db)
                                             : " ",
                           sqnr_db, style };
}

/* By node id, in the sheet's arena; or NULL. */
static const bool *find_suspects(struct screen *screen, struct sheet *sheet,
                                 const struct reply *reply)
{
    bool *suspected = ARENA_NEW(&sheet->arena, bool, screen->snapshot->model->nodes.count);
    for (const struct reply *item = field_first(reply, "suspects"); suspected && item;
         item = item->next) {
        const struct node *node = node_of_reply(screen, item);
        if (node)
            suspected[node->id] = true;
    }
    return suspected;
}

static void fill(struct screen *screen, struct sheet *sheet)
{
    const struct reply *reply = screen_tab(screen, &view_diff)->reply;
    const struct node *first = field_node(screen, reply, "first");
    double worst_own = worst_decibels(reply, own), worst_total = worst_decibels(reply, total);
    sheet_start(sheet, columns, COLUMN_COUNT, UNSORTED);
    const bool *suspected = find_suspects(screen, sheet, reply);
    for (const struct reply *row = field_first(reply, "rows"); row; row = row->next) {
        struct target target = field_target(screen, row);
        const struct node *node = target.node;
        enum style style = node && (node == first || (suspected && suspected[node->id]))
                               ? STYLE_ERROR
                               : STYLE_PLAIN;
        if (node && !screen->snapshot->facts->varies[node->id] &&
            field_number(row, total.max_abs) == 0 && !style)
            continue; /* a constant that agrees */
        if (first && node == first && sheet->sorted_by == UNSORTED)
            sheet->list.selected = (int)sheet->rows.count;
        struct field fields[COLUMN_COUNT] = {
            [NODE] = field_of_node(sheet, node),
            [OPERATOR] = { .text = node ? node->op : NULL, .style = style },
            [TENSOR] = { .text = field_text(row, "tensor"), .style = style },
            [OWN] = { .number = field_number(row, own.max_abs), .style = style },
            [OWN_RATIO] = ratio_field(sheet, decibels(row, own), style),
            [OWN_BAR] = bar_field(decibels(row, own), worst_own),
            [TOTAL] = { .number = field_number(row, total.max_abs) },
            [TOTAL_RATIO] = ratio_field(sheet, decibels(row, total), STYLE_PLAIN),
            [TOTAL_BAR] = bar_field(decibels(row, total), worst_total),
            [COSINE] = { .number = field_number(row, "cosine") },
        };
        sheet_add(sheet, target, fields);
    }
}

static struct label label_verdict(const struct reply *reply)
{
    enum { LONGEST_PATH = 32 };
    const char *verdict = field_text(reply, "verdict"), *other = field_text(reply, "other");
    while (strlen(other) > LONGEST_PATH && strchr(other, '/'))
        other = strchr(other, '/') + 1;
    return strcmp(verdict, "agrees") == 0 ? label_printf("Agrees with %s, within tolerance", other)
           : strcmp(verdict, "differs") == 0 ? label_printf("Differs from %s", other)
           : strcmp(verdict, "drifts") == 0
               ? label_printf("Drifts from %s: no node is at fault", other)
               : label_printf("Fails: %s cannot run the model", other);
}

static void draw_suspects(struct screen *screen, struct pen *pen, const struct reply *reply)
{
    const struct node *first = field_node(screen, reply, "first");
    const struct reply *suspect = field_first(reply, "suspects"), *last = suspect;
    bool fails = strcmp(field_text(reply, "verdict"), "fails") == 0;
    int count = suspect != NULL;
    for (; last && last->next; last = last->next)
        count++;
    struct label words =
        count > 1 ? label_printf("The fault lies among %d nodes, from %s %s to %s %s", count,
                                 field_text(suspect, "id"), field_text(suspect, "op"),
                                 field_text(last, "id"), field_text(last, "op"))
        : first   ? label_printf(fails ? "It fails at %s" : "First over tolerance: %s",
                               label_node(first).text)
                : label_printf("%s", "");
    if (*words.text) {
        pen_field(pen, count ? STYLE_ERROR : STYLE_WARNING, words.text, pen_room(pen), FIT_LEFT);
        pen_newline(pen);
    }
}

/* The output with the lowest SQNR. */
static void draw_output(struct pen *pen, const struct reply *reply)
{
    const struct reply *worst = field_first(reply, "outputs");
    for (const struct reply *output = worst; output; output = output->next)
        worst = decibels(output, total) < decibels(worst, total) ? output : worst;
    double apart = field_number(worst, "max_abs"), top1 = field_number(worst, "top1");
    if (!(apart > 0))
        return;
    struct text words = { 0 };
    text_printf(&words, "The output %s differs by up to %s", field_text(worst, "tensor"),
                label_real(apart, 3).text);
    if (isfinite(decibels(worst, total)))
        text_printf(&words, ", at %.1f dB", decibels(worst, total));
    if (!isnan(top1))
        text_printf(&words, "; top-1 agrees in %g%%", floor(1e3 * top1) / 10);
    pen_paragraph(pen, STYLE_PLAIN, text_string(&words));
    text_free(&words);
}

/* The cause, the suspects and what it does to the outputs. A table leaves them half of the lines.
 */
static void draw_summary(struct screen *screen, struct rect *rect, const struct reply *reply)
{
    const struct reply *cause = reply_get(reply, "cause");
    int most = field_first(reply, "rows") ? rect->height / 2 : rect->height;
    struct pen pen =
        pen_in(&screen->canvas, (struct rect){ rect->x + 1, rect->y, rect->width - 2, most });
    if (cause && cause->kind == REPLY_OBJECT) {
        struct text words = { 0 };
        text_printf(&words, "Cause (%s): %s", field_text(cause, "kind"),
                    field_text(cause, "message"));
        pen_paragraph(&pen, STYLE_BOLD, text_string(&words));
        text_free(&words);
        if (*field_text(cause, "cure"))
            pen_paragraph(&pen, STYLE_GOOD, field_text(cause, "cure"));
    }
    draw_suspects(screen, &pen, reply);
    if (!field_first(reply, "rows"))
        pen_paragraph(&pen, STYLE_PLAIN, field_text(reply, "message"));
    draw_output(&pen, reply);
    rect_take_top(rect, (int)min_i64(pen.y, most));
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
    caption_draw_for_sheet(screen, &rect, reply ? label_verdict(reply).text : "Diff");
    if (!reply) {
        caption_explain(screen, rect, STYLE_PLAIN,
                        "Press Enter, and say what to compare with, node by node:\n\n"
                        "  diff f16          another precision\n"
                        "  diff other.onnx   another model, such as a quantised one\n"
                        "  diff saved.npz    tensors from another runtime\n"
                        "  diff cuda         another device");
        return;
    }
    draw_summary(screen, &rect, reply);
    if (!field_first(reply, "rows"))
        return;
    int lines = 1 + (int)clamp_i64(rect.height / 9, 1, 6);
    if (rect.height >= 16)
        draw_chart(screen, rect_take_bottom(&rect, lines), TOTAL_BAR, "Total error");
    if (rect.height >= 10)
        draw_chart(screen, rect_take_bottom(&rect, lines + (rect.height >= 12 && lines == 2)),
                   OWN_BAR, "Each node's own error along the graph, against its tensor's size");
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
    return reply_get(reply, "verdict") != NULL;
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
