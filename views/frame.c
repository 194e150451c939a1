/* All that stands around a view: the title, the tabs, the progress bar and the hints. */
#include "views/frame.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/formats/file.h"
#include "views/console.h"
#include "views/shared/caption.h"

enum { LEAST_WIDTH = 20, LEAST_HEIGHT = 6, PROGRESS_AFTER_MILLIS = 150, GAP = 2 };

static struct label label_position_in_run(const struct snapshot *snapshot)
{
    struct label label = label_printf("%d/%d", snapshot->position, snapshot->length);
    if (snapshot->iteration >= 0)
        label = label_printf("%s, iteration %" PRId64, label.text, snapshot->iteration);
    return snapshot->millis > 0
               ? label_printf("%s  %s", label.text, label_duration(snapshot->millis).text)
               : label;
}

static void put_if_room(struct pen *pen, enum style style, const char *text)
{
    if (visible_width(text) + GAP <= pen_room(pen))
        pen_printf(pen, style, "  %s", text);
}

static void draw_title(struct screen *screen, struct rect rect)
{
    enum { WIDE = 100 };
    const struct snapshot *snapshot = screen->snapshot;
    const struct model *model = snapshot->model;
    struct label position = label_position_in_run(snapshot),
                 device =
                     label_printf("%s%s%s%s  ",
                                  snapshot->precision ? dtype_table[snapshot->precision].brief : "",
                                  snapshot->precision ? " on " : "", snapshot->device->name,
                                  !device_is_cpu(snapshot->device)
                                      ? ""
                                      : label_printf(" ×%d", snapshot->threads).text);
    struct label memory = label_printf(
        "  %s%s%s ", label_bytes((double)snapshot->memory).text, rect.width < WIDE ? "" : " of ",
        rect.width < WIDE ? "" : label_bytes((double)snapshot->budget).text);
    struct pen right =
        pen_in(&screen->canvas,
               rect_take_right(&rect, visible_width(device.text) + visible_width(position.text) +
                                          visible_width(memory.text) + 1));
    pen_tone(&right, TONE_BAR);
    pen_printf(&right, STYLE_DIM, " %s", device.text);
    pen_put(&right, STYLE_BOLD, position.text);
    pen_put(&right, STYLE_DIM, memory.text);

    /* Many models are called model.onnx, and known by their folder. */
    const char *name = path_base(model->path);
    if (text_starts_with(name, "model") && name > model->path)
        for (name--; name > model->path && name[-1] != '/';)
            name--;
    struct pen pen = pen_in(&screen->canvas, rect);
    pen_tone(&pen, TONE_BAR);
    pen.x = 1;
    pen_field(&pen, STYLE_BOLD, name, (int)min_i64(visible_width(name), pen_room(&pen)), FIT_TAIL);
    if (snapshot->unsaved_edits)
        put_if_room(&pen, STYLE_WARNING,
                    label_plural(snapshot->unsaved_edits, "unsaved edit").text);
    put_if_room(&pen, STYLE_PLAIN, label_plural((int64_t)model->nodes.count, "node").text);
    put_if_room(&pen, STYLE_PLAIN,
                label_printf("%s params", label_count(screen->parameters).text).text);
    for (int i = 0; i < model->opset_count; i++)
        if (!*model->opsets[i].domain)
            put_if_room(&pen, STYLE_DIM, label_printf("opset %d", model->opsets[i].version).text);
}

static struct label label_tab(const struct screen *screen, int index)
{
    enum { WIDE = 76, WIDE_FOR_ALL = 90 };
    const struct view *view = screen->tabs[index].view;
    int count = view->count ? view->count(screen) : 0;
    if (screen->canvas.width < WIDE_FOR_ALL && view->seldom_used && !screen->tabs[index].reply &&
        view != screen->front->view)
        return (struct label){ 0 };
    if (screen->canvas.width < WIDE && view != screen->front->view)
        return label_printf(" %d ", index + 1);
    return label_printf(" %d %s%s ", index + 1, view->name,
                        count ? label_printf(" (%d)", count).text : "");
}

struct tab *frame_tab_at(const struct screen *screen, int x)
{
    for (int i = 0; i < screen->numbered_count; i++)
        if ((x -= (int)strlen(label_tab(screen, i).text)) < 0)
            return &screen->tabs[i];
    return NULL;
}

static void draw_tabs(struct screen *screen, struct rect rect)
{
    struct pen pen = pen_in(&screen->canvas, rect);
    for (int i = 0; i < screen->numbered_count; i++) {
        struct label tab = label_tab(screen, i);
        pen.tone = &screen->tabs[i] == screen->front ? TONE_SELECTED : TONE_NONE;
        pen_printf(&pen, STYLE_OP, "%.2s", tab.text);
        pen_put(&pen,
                pen.tone                ? STYLE_BOLD
                : strchr(tab.text, '(') ? STYLE_WARNING
                                        : STYLE_PLAIN,
                tab.text + 2);
    }
    pen.tone = TONE_NONE;
    if (pen_room(&pen) >= (int)strlen("? help")) {
        pen.x = (int)max_i64(pen.x, rect.width - (int)strlen("? help "));
        pen_put(&pen, STYLE_OP, "?");
        pen_put(&pen, STYLE_PLAIN, " help");
    }
}

/* A run that moves knows how far it is. Other work is counted in passes over the nodes. */
static void draw_progress(struct screen *screen, struct pen *pen, double millis)
{
    enum { BAR = 20, RUNNER = 4 };
    const struct snapshot *snapshot = screen->snapshot;
    struct worker_progress progress = worker_progress(&screen->worker);
    int64_t ticks = progress.nodes, nodes = max_i64((int64_t)snapshot->model->nodes.count, 1);
    double share = screen->is_moving ? snapshot->position / fmax(snapshot->length, 1)
                                     : (double)(ticks % nodes) / (double)nodes;
    if (progress.due)
        share = (double)progress.done / (double)progress.due;
    int done = ticks > 1 ? (int)ceil(share * BAR) : RUNNER,
        start = ticks > 1 ? 0 : (int)(millis / 100) % (BAR - RUNNER + 1);
    pen_printf(pen, STYLE_BOLD, " %.*s ", (int)strcspn(screen->doing.text, " "),
               screen->commands ? screen->doing.text : "");
    pen_repeat(pen, STYLE_DIM, "·", start);
    pen_repeat(pen, STYLE_TIME, "█", done);
    pen_repeat(pen, STYLE_DIM, "·", BAR - start - done);
    if (progress.due)
        pen_printf(pen, STYLE_PLAIN, " %lld of %s", (long long)progress.done,
                   label_plural(progress.due, progress.noun).text);
    else if (ticks > 1)
        pen_printf(pen, STYLE_PLAIN, " %s nodes", label_count((double)ticks).text);
    pen_printf(pen, STYLE_PLAIN, " %.1f s  ", millis / 1000);
    pen_put(pen, STYLE_WARNING, "Ctrl-C stops ");
}

static void draw_lower_rule(struct screen *screen, struct rect *rect)
{
    struct pen pen = caption_draw(screen, rect);
    const struct canvas *canvas = &screen->canvas;
    if (pen.rect.height && screen->divider >= 0 && screen->divider < canvas->width)
        canvas->cells[pen.rect.y * canvas->width + screen->divider].character = L'┴';
    double millis = clock_millis() - screen->busy_since;
    if ((screen->commands || screen->queries.open) && millis > PROGRESS_AFTER_MILLIS)
        draw_progress(screen, &pen, millis);
}

/* Returns whether it fitted. */
static bool put_hint(struct pen *pen, const char *key, const char *meaning)
{
    if ((int)(strlen(key) + strlen(meaning)) + 1 + GAP > pen_room(pen))
        return false;
    pen_printf(pen, STYLE_OP, " %s", key);
    pen_printf(pen, STYLE_PLAIN, " %s ", meaning);
    return true;
}

static void put_command_hints(const struct screen *screen, struct pen *pen, const char *keys)
{
    struct host_command command;
    for (size_t i = 0; screen->host->command(i, &command); i++)
        if (command.key && strchr(keys, command.key))
            put_hint(pen, label_key(command.key).text, command.name);
}

static void draw_view_hints(struct screen *screen, struct rect rect)
{
    enum { WIDE = 100 };
    struct pen last =
        pen_in(&screen->canvas, rect_take_right(&rect, (int)strlen(" : command  q quit ")));
    put_hint(&last, ":", "command");
    put_hint(&last, "q", "quit");
    struct pen pen = pen_in(&screen->canvas, rect);
    if (*screen->search.text) {
        pen_printf(&pen, screen->search_failed ? STYLE_ERROR : STYLE_WARNING, " /%s ",
                   screen->search.text);
        put_hint(&pen, "n N", "next and former match");
        put_hint(&pen, "Esc", "end the search");
        return;
    }
    const struct view *view = screen->front->view;
    if (view->step_hints)
        put_command_hints(screen, &pen, rect.width >= WIDE ? "sSc" : view->step_hints);
    uint64_t hinted = 0;
    for (const struct binding_group *group = binding_groups; group->title; group++) {
        for (const struct binding *binding = group->bindings; binding->request; binding++) {
            if (!binding->hint || !binding_is_in(binding, view->key_sets) ||
                hinted >> binding->request & 1)
                continue;
            if (!put_hint(&pen, label_key(binding->keys[0]).text, binding->hint))
                return;
            hinted |= UINT64_C(1) << binding->request;
        }
    }
}

static void draw_typing(struct screen *screen, struct pen *pen)
{
    bool searching = screen->focus == FOCUS_SEARCH;
    pen_put(pen, STYLE_OP, searching ? " /" : " index: ");
    pen_put(pen, searching && screen->search_failed ? STYLE_ERROR : STYLE_BOLD, screen->typed.text);
    screen->canvas.cursor_x = (int)min_i64(pen->x, pen->rect.width - 1);
    screen->canvas.cursor_y = pen->rect.y;
    pen_put(pen, STYLE_DIM, searching && screen->search_failed ? "   nothing matches   " : "   ");
    const struct navigation *navigation = screen->front->view->navigation;
    if (searching && navigation && !*screen->typed.text)
        pen_printf(pen, STYLE_DIM, "%s  ", navigation->search_hint);
    put_hint(pen, "Enter", "done");
    put_hint(pen, "Esc", "cancel");
    if (searching)
        put_hint(pen, "Up Down", "other matches");
}

static void draw_hints(struct screen *screen, struct rect rect)
{
    struct pen pen = pen_in(&screen->canvas, rect);
    if (*screen->notice.text) {
        pen_printf(&pen, STYLE_WARNING, " %s", screen->notice.text);
    } else if (screen->focus == FOCUS_PROMPT) {
        put_hint(&pen, "Esc", "leave");
        put_hint(&pen, "Tab", "complete");
        put_hint(&pen, "Up", "history");
        put_hint(&pen, "PgUp PgDn", "scroll");
        put_hint(&pen, "help", "lists the commands");
    } else if (screen->focus != FOCUS_VIEW) {
        draw_typing(screen, &pen);
    } else {
        draw_view_hints(screen, rect);
    }
}

void frame_draw(struct screen *screen)
{
    struct canvas *canvas = &screen->canvas;
    terminal_prepare(canvas);
    tensor_queries_begin_frame(&screen->queries);
    struct rect rect = { 0, 0, canvas->width, canvas->height };
    if (rect.width < LEAST_WIDTH || rect.height < LEAST_HEIGHT) {
        struct pen pen = pen_in(canvas, rect);
        pen_paragraph(&pen, STYLE_PLAIN, "too small; q quits");
        return;
    }
    draw_title(screen, rect_take_top(&rect, 1));
    draw_tabs(screen, rect_take_top(&rect, 1));
    struct rect hints = rect_take_bottom(&rect, 1),
                console = rect_take_bottom(&rect, console_height(screen) + 1);
    screen->divider = -1;
    screen->front->view->draw(screen, rect);
    draw_lower_rule(screen, &console);
    console_draw(screen, console);
    draw_hints(screen, hints);
    tensor_queries_end_frame(&screen->queries);
}
