/* The screen's loop: keys and finished jobs come in, and a frame and the next query go out. */
#include "views/screen.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/clock.h"
#include "views/console.h"
#include "views/frame.h"
#include "views/input.h"
#include "views/shared/reply_fields.h"
#include "views/view_list.h"

enum {
    SETTLE_MILLIS = 6, /* a frame waits this long for quick answers, so that it does not flicker */
    BUSY_MILLIS = 100,
    IDLE_MILLIS = 2000,
};

static void forget_model(struct screen *screen)
{
    tensor_queries_clear(&screen->queries);
    for (struct tab *tab = screen->tabs; tab < screen->tabs + screen->tab_count; tab++) {
        if (tab->view->close_model)
            tab->view->close_model(screen);
        if (!tab->view->outlives_model)
            sheet_free(&tab->sheet);
        reply_free(tab->reply);
        tab->reply = NULL;
        tab->stale = false;
    }
    screen->place_count = 0;
}

static void open_model(struct screen *screen)
{
    screen->parameters = (double)model_parameters(screen->snapshot->model);
    for (struct tab *tab = screen->tabs; tab < screen->tabs + screen->tab_count; tab++)
        if (tab->view->open_model && !tab->view->open_model(screen))
            console_add(
                screen,
                label_printf("there is not enough memory for the %s view\n", tab->view->name).text);
}

static void update_views(struct screen *screen, bool moved)
{
    for (struct tab *tab = screen->tabs; tab < screen->tabs + screen->tab_count; tab++)
        if (tab->view->update)
            tab->view->update(screen, moved);
}

static void adopt_snapshot(struct screen *screen, struct snapshot *fresh, bool was_move)
{
    struct snapshot *former = screen->snapshot;
    bool is_new = !former || former->model != fresh->model;
    was_move |= !is_new && (former->steps != fresh->steps || former->next != fresh->next);
    if (is_new)
        forget_model(screen);
    screen->snapshot = fresh;
    screen->editor.facts = fresh->facts;
    screen->queries.revision = fresh->revision;
    if (is_new)
        open_model(screen);
    update_views(screen, was_move);
    snapshot_free(former);
}

/* A run that starts again changes the revision too, but no value unless it takes another sample. */
static void mark_stale(struct screen *screen, const struct reply *reply)
{
    bool only_moved = reply_get(reply, "stop") && !reply_get(reply, "samples");
    bool changed = screen->revision != screen->snapshot->revision && !only_moved;
    screen->revision = screen->snapshot->revision;
    for (struct tab *tab = screen->tabs; changed && tab < screen->tabs + screen->tab_count; tab++)
        if (tab->reply && !(tab->view->renew && tab->view->renew(screen)))
            tab->stale = true;
}

/* The tab that a reply names, if its view accepts the reply; else NULL. */
static struct tab *tab_fed_by(const struct screen *screen, const struct reply *reply)
{
    const char *name = field_text(reply, "_view");
    for (struct tab *tab = screen->tabs; tab < screen->tabs + screen->tab_count; tab++)
        if (strcmp(tab->view->name, name) == 0 && tab->view->accepts && tab->view->accepts(reply))
            return tab;
    return NULL;
}

/* Keeps what a view is made from, and shows the view that says it better than the console could. */
static void adopt_reply(struct screen *screen, struct job *job)
{
    const struct reply *reply = job->reply;
    struct tab *tab = tab_fed_by(screen, reply);
    screen->quitting |= field_is_true(reply, "_quit");
    if (job->kind != JOB_QUIET) {
        console_echo(screen, *job->line ? job->line : field_text(reply, "command"));
        console_add(screen, tab && tab->view->draws_afresh ? "" : text_string(&job->said));
        screen->shows_error = *field_text(reply, "error") != '\0';
    }
    if (!tab)
        return;
    if (job->kind != JOB_QUIET) {
        screen_show(screen, tab->view);
        screen->latest_lines = 0;
    }
    if (tab->view->adopt)
        tab->view->adopt(screen, reply);
    if (tab->view->draws_afresh)
        return;
    reply_free(tab->reply);
    tab->reply = job->reply;
    job->reply = NULL;
    tab->stale = tab->sheet.filled = false;
    update_views(screen, false);
}

static bool receive_jobs(struct screen *screen)
{
    bool any = false;
    for (struct job *job; (job = worker_receive(&screen->worker)); job_free(job), any = true) {
        screen->is_moving = job->kind == JOB_PROGRESS;
        if (job->snapshot)
            adopt_snapshot(screen, job->snapshot, job->reply && reply_get(job->reply, "stop"));
        job->snapshot = NULL;
        if (job->kind == JOB_QUERY) {
            tensor_queries_receive(&screen->queries,
                                   job->query->answered &&
                                       !(screen->query_abandoned && job->query->failure));
        } else if (job->kind != JOB_PROGRESS) {
            screen->commands--;
            screen->queries.epoch++;
            screen->busy_since = clock_millis();
        }
        if (job->reply) {
            mark_stale(screen, job->reply);
            adopt_reply(screen, job);
        }
    }
    return any;
}

/* A query waits until no command does, so it always meets the model that it was asked about. */
static void start_background_work(struct screen *screen)
{
    struct tensor_queries *queries = &screen->queries;
    if (queries->open && !queries->open_wanted && !screen->query_abandoned) {
        screen->query_abandoned = true;
        worker_cancel(&screen->worker, false);
    }
    if (queries->open || screen->commands)
        return;
    if (queries->waiting &&
        worker_send(&screen->worker,
                    (struct job){ .kind = JOB_QUERY, .query = queries->waiting })) {
        queries->open = queries->waiting;
        queries->waiting = NULL;
        screen->query_abandoned = false;
        screen->busy_since = clock_millis();
        return;
    }
    for (struct tab *tab = screen->tabs; tab < screen->tabs + screen->tab_count; tab++)
        if (tab->view->idle && !screen->commands)
            tab->view->idle(screen);
}

static void run_loop(void *context)
{
    struct screen *screen = context;
    double due = 0; /* when the frame must show; 0 while it is as shown */
    for (bool changed = true; !screen->quitting; changed = false) {
        for (struct press press; !screen->quitting && terminal_read(&press); changed = true) {
            receive_jobs(screen);
            input_handle(screen, press);
        }
        changed |= receive_jobs(screen);
        double now = clock_millis();
        bool busy = screen->commands || screen->queries.open;
        if (changed || (busy && due == 0)) {
            due = due == 0 ? now + SETTLE_MILLIS : due;
            frame_draw(screen);
            if (screen->needs_redraw)
                frame_draw(screen);
            screen->needs_redraw = false;
            start_background_work(screen);
            busy = screen->commands || screen->queries.open;
        }
        now = clock_millis();
        if (due != 0 && (!busy || now >= due || now > screen->busy_since + BUSY_MILLIS)) {
            terminal_show(&screen->canvas);
            due = 0;
        }
        if (!screen->quitting &&
            !terminal_wait(screen->worker.wake[0], due != 0 ? (int)ceil(due - now)
                                                   : busy   ? BUSY_MILLIS
                                                            : IDLE_MILLIS))
            screen->quitting = true;
    }
}

static void run_with_worker(struct screen *screen, struct snapshot *snapshot, const char *said,
                            const struct completions *first)
{
    terminal_prepare(&screen->canvas);
    terminal_take_mouse(screen->has_mouse);
    sheet_start_page(&screen_tab(screen, &view_console)->sheet);
    console_add(screen, said);
    adopt_snapshot(screen, snapshot, false);
    screen->revision = snapshot->revision;
    for (size_t i = 0; i < first->list.count; i++)
        screen_send(screen, JOB_COMMAND, first->list.items[i]);
    terminal_guard(run_loop, screen);

    terminal_close(); /* at once, however long the work in hand takes to stop */
    worker_stop(&screen->worker);
    tensor_queries_receive(&screen->queries, false);
    forget_model(screen);
    sheet_free(&screen_tab(screen, &view_console)->sheet);
    snapshot_free(screen->snapshot);
    canvas_free(&screen->canvas);
}

/* False means no memory, and the states are still to be freed. */
static bool make_tabs(struct screen *screen)
{
    for (struct tab *tab = screen->tabs; tab < screen->tabs + screen->tab_count; tab++) {
        screen->numbered_count += !tab->view->unnumbered;
        if (tab->view->state_size && !(tab->state = calloc(1, tab->view->state_size)))
            return false;
    }
    return true;
}

bool screen_run(const struct host *host, const char *said, const struct completions *first,
                bool mouse, struct error *error)
{
#define TAB(name) { .view = &(name) },
    struct tab tabs[] = { EACH_VIEW(TAB) };
    struct screen screen = { .host = host,
                             .has_mouse = mouse,
                             .tabs = tabs,
                             .front = tabs,
                             .tab_count = (int)COUNT_OF(tabs) };
    if (!terminal_open(error))
        return false;
    struct worker_setup setup = { host->debugger, host->run, host->context, terminal_guard };
    struct snapshot *snapshot = make_tabs(&screen) ? worker_start(&screen.worker, setup) : NULL;
    bool started = snapshot && line_editor_open(&screen.editor, host, NULL);
    if (started) {
        run_with_worker(&screen, snapshot, said, first);
        line_editor_close(&screen.editor);
    } else {
        if (snapshot)
            worker_stop(&screen.worker);
        snapshot_free(snapshot);
        terminal_close();
    }
    for (size_t i = 0; i < COUNT_OF(tabs); i++)
        free(tabs[i].state);
    return started || error_fail(error, ERROR_MEMORY, "the screen could not start");
}
