/* The Problems view, made from the latest reply of `check` or `diagnose`. */
#include <string.h>

#include "views/shared/view.h"

enum { SEVERITY, CODE, NODE, SUMMARY, MESSAGE, COLUMN_COUNT };

static const struct column columns[COLUMN_COUNT] = {
    { "Severity", FORM_RANKED, STYLE_PLAIN, 0 }, { "Code", FORM_TEXT, STYLE_BOLD, 0 },
    { "Node", FORM_RANKED, STYLE_DIM, 0 },       { "Message", FORM_TEXT, STYLE_PLAIN, 0 },
    { "", FORM_TEXT, STYLE_PLAIN, INT32_MAX }, /* whole, for the pane below */
};

static void fill(struct screen *screen, struct sheet *sheet)
{
    sheet_start(sheet, columns, COLUMN_COUNT, UNSORTED);
    for (const struct reply *finding = field_first(screen->replies[VIEW_PROBLEMS], "findings");
         finding; finding = finding->next) {
        const char *severity = field_text(finding, "severity"),
                   *message = field_text(finding, "message");
        int rank = strcmp(severity, "error") == 0 ? 0 : strcmp(severity, "warning") == 0 ? 1 : 2;
        struct target target = field_target(screen, finding);
        struct field fields[COLUMN_COUNT] = {
            [SEVERITY] = { severity, rank,
                           (const enum style[]){ STYLE_ERROR, STYLE_WARNING, STYLE_DIM }[rank] },
            [CODE] = { .text = field_text(finding, "code") },
            [NODE] = field_of_node(sheet, target.node),
            [SUMMARY] = { .text = arena_string(&sheet->arena, message, strcspn(message, "\n")) },
            [MESSAGE] = { .text = message },
        };
        sheet_add(sheet, target, fields);
    }
}

static void draw_finding(struct screen *screen, struct rect rect, const struct sheet_row *row)
{
    struct pen pen = frame_caption(screen, &rect);
    pen_printf(&pen, row->fields[SEVERITY].style, " %s ", row->fields[CODE].text);
    if (row->target.node || row->target.edge)
        pen_printf(&pen, STYLE_BOLD, "%s ",
                   row->target.node ? label_node(row->target.node).text : row->target.edge->name);
    pen = pen_in(&screen->canvas, (struct rect){ rect.x + 1, rect.y, rect.width - 2, rect.height });
    pen_paragraph(&pen, STYLE_PLAIN, row->fields[MESSAGE].text);
}

static void draw(struct screen *screen, struct rect rect)
{
    const struct reply *reply = screen->replies[VIEW_PROBLEMS];
    struct sheet *sheet = screen_sheet(screen, VIEW_PROBLEMS);
    bool ran = strcmp(field_text(reply, "command"), "diagnose") == 0;
    frame_sheet_caption(
        screen, &rect,
        !reply ? "Problems"
               : label_printf("%s %s", label_plural((int64_t)sheet->rows.count, "finding").text,
                              ran ? "in the model and its run" : "without running")
                     .text);
    if (!sheet->rows.count) {
        frame_explain(screen, rect, STYLE_PLAIN,
                      !reply && (screen->commands || !screen->checked) ? "checking…"
                      : ran   ? "Nothing is wrong with the model or with its run."
                      : reply ? "Nothing is wrong that shows without running. Press D to run the "
                                "model and watch for NaN, overflow and failing nodes."
                              : "The check did not finish. Press D to diagnose.");
        return;
    }
    struct rect pane =
        rect_take_bottom(&rect, (int)max_i64(rect.height / 2, rect.height - sheet->list.count - 2));
    sheet_draw(sheet, &screen->canvas, rect, &screen->queries);
    if (sheet_selected(sheet))
        draw_finding(screen, pane, sheet_selected(sheet));
}

static bool handle(struct screen *screen, enum request request)
{
    if (request == REQUEST_MEASURE)
        screen_send(screen, JOB_COMMAND, "diagnose");
    return request == REQUEST_MEASURE;
}

const struct view view_problems = {
    .name = "Problems", .fill = fill, .draw = draw, .handle = handle
};
