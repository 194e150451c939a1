/* The Problems view, made from the latest reply of `check` or `diagnose`. */
#include "views/tables/problems_view.h"

#include <string.h>

#include "views/shared/caption.h"
#include "views/shared/reply_fields.h"

enum { SEVERITY, CODE, NODE, SUMMARY, MESSAGE, FIX, COLUMN_COUNT };

static const struct column columns[COLUMN_COUNT] = {
    { "Severity", FORM_RANKED, STYLE_PLAIN, 0 }, { "Code", FORM_TEXT, STYLE_BOLD, 0 },
    { "Node", FORM_RANKED, STYLE_DIM, 0 },       { "Message", FORM_TEXT, STYLE_PLAIN, 0 },
    { "", FORM_TEXT, STYLE_PLAIN, INT32_MAX }, /* whole, for the pane below */
    { "", FORM_TEXT, STYLE_PLAIN, INT32_MAX }, /* what `fix` would do, likewise */
};

struct problems_view {
    enum coverage { UNCHECKED, ALL_BUT_WEIGHTS, CHECKED } sent; /* the `check` for this model */
};

static struct problems_view *problems_view_of(const struct screen *screen)
{
    return screen_tab(screen, &view_problems)->state;
}

const struct reply *problems_first_finding(const struct screen *screen)
{
    return field_first(screen_tab(screen, &view_problems)->reply, "findings");
}

static void fill(struct screen *screen, struct sheet *sheet)
{
    sheet_start(sheet, columns, COLUMN_COUNT, UNSORTED);
    for (const struct reply *finding = problems_first_finding(screen); finding;
         finding = finding->next) {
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
            [FIX] = { .text = field_text(finding, "fix") },
        };
        sheet_add(sheet, target, fields);
    }
}

static void draw_finding(struct screen *screen, struct rect rect, const struct sheet_row *row)
{
    struct pen pen = caption_draw(screen, &rect);
    pen_printf(&pen, row->fields[SEVERITY].style, " %s ", row->fields[CODE].text);
    if (row->target.node || row->target.edge)
        pen_printf(&pen, STYLE_BOLD, "%s ",
                   row->target.node ? label_node(row->target.node).text : row->target.edge->name);
    if (*row->fields[FIX].text)
        pen_printf(&pen, STYLE_OP, " F: %s ", row->fields[FIX].text);
    pen = pen_in(&screen->canvas, (struct rect){ rect.x + 1, rect.y, rect.width - 2, rect.height });
    pen_paragraph(&pen, STYLE_PLAIN, row->fields[MESSAGE].text);
}

static void draw(struct screen *screen, struct rect rect)
{
    const struct reply *reply = screen_tab(screen, &view_problems)->reply;
    struct sheet *sheet = screen_sheet(screen, &view_problems);
    bool ran = field_is_true(reply, "_computes");
    caption_draw_for_sheet(
        screen, &rect,
        !reply ? "Problems"
               : label_printf("%s %s", label_plural((int64_t)sheet->rows.count, "finding").text,
                              ran ? "in the model and its run" : "without running")
                     .text);
    if (!sheet->rows.count) {
        caption_explain(screen, rect, STYLE_PLAIN,
                        problems_view_of(screen)->sent != CHECKED || (!reply && screen->commands)
                            ? "checking…"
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

static void fix_selected(struct screen *screen)
{
    const struct sheet_row *row = sheet_selected(screen_sheet(screen, &view_problems));
    if (!row || !*row->fields[FIX].text) {
        screen->notice = label_printf("there is no safe repair for this");
        return;
    }
    const struct node *node = row->target.node;
    screen_send(screen, JOB_COMMAND,
                label_printf("fix %s%s%s", row->fields[CODE].text, node ? " --node " : "",
                             node ? label_node_id(node).text : "")
                    .text);
}

static bool handle(struct screen *screen, enum request request)
{
    if (request == REQUEST_MEASURE)
        screen_send(screen, JOB_COMMAND, "diagnose");
    else if (request == REQUEST_FIX)
        fix_selected(screen);
    return request == REQUEST_MEASURE || request == REQUEST_FIX;
}

static int count_findings(const struct screen *screen)
{
    int count = 0;
    for (const struct reply *item = problems_first_finding(screen); item; item = item->next)
        count++;
    return count;
}

static void close_model(struct screen *screen)
{
    problems_view_of(screen)->sent = UNCHECKED;
}

/* Every model is checked unasked, but a large one's weights are read only when the view is opened.
 */
static void check_when_idle(struct screen *screen)
{
    enum { SMALL_PARAMETERS = 1000000 };
    enum coverage due =
        screen->parameters <= SMALL_PARAMETERS || screen->front->view == &view_problems
            ? CHECKED
            : ALL_BUT_WEIGHTS;
    if (problems_view_of(screen)->sent < due) {
        problems_view_of(screen)->sent = due;
        screen_send(screen, JOB_QUIET, due == CHECKED ? "check" : "check --no-weights");
    }
}

static bool accepts(const struct reply *reply)
{
    return reply_get(reply, "findings") != NULL;
}

static void adopt(struct screen *screen, const struct reply *reply)
{
    problems_view_of(screen)->sent =
        field_is_true(reply, "_no_weights") ? ALL_BUT_WEIGHTS : CHECKED;
}

/* Findings that took no run cost little, so they are made again. */
static bool renew(struct screen *screen)
{
    if (field_is_true(screen_tab(screen, &view_problems)->reply, "_computes"))
        return false;
    problems_view_of(screen)->sent = UNCHECKED;
    return true;
}

const struct view view_problems = {
    .name = "Problems",
    .key_sets = KEYS_TABLE | KEYS_PROBLEMS,
    .state_size = sizeof(struct problems_view),
    .fill = fill,
    .draw = draw,
    .handle = handle,
    .count = count_findings,
    .close_model = close_model,
    .idle = check_when_idle,
    .accepts = accepts,
    .adopt = adopt,
    .renew = renew,
    .renewed_by = "D",
};
