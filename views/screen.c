/* The screen's loop: keys and finished jobs come in, and a frame and the next look go out. */
#include "views/screen.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/clock.h"
#include "views/shared/view.h"

enum {
    SETTLE_MILLIS = 6, /* a frame waits this long for quick answers, so that it does not flicker */
    BUSY_MILLIS = 100,
    IDLE_MILLIS = 2000,
    SMALL_NODES = 5000, /* a model within these two is checked unasked */
    SMALL_PARAMETERS = 1000000,
};

void screen_send(struct screen *screen, enum job_kind kind, const char *line)
{
    const struct canvas *canvas = &screen->canvas;
    struct viewport viewport = { (int)max_i64(canvas->width - 2, 20), canvas->height,
                                 canvas->colours };
    if (screen->queries.open) {
        screen->tensor_query_abandoned = true;
        worker_cancel(&screen->worker, false);
    }
    if (!worker_send(&screen->worker,
                     (struct job){ .kind = kind, .line = (char *)line, .viewport = viewport })) {
        screen->notice = label_printf("out of memory");
        return;
    }
    if (!screen->commands++)
        screen->busy_since = clock_millis();
    screen->doing = label_printf("%s", line);
}

void screen_interrupt(struct screen *screen)
{
    if (screen->commands || screen->queries.open)
        worker_cancel(&screen->worker, true);
    else
        screen->notice = label_printf("nothing is running; q quits");
}

static void forget_model(struct screen *screen)
{
    tensor_queries_clear(&screen->queries);
    graph_free(&screen->graph);
    tensor_set_subject(screen, NULL, NULL);
    for (int view = 0; view < VIEW_COUNT; view++) {
        if (view != VIEW_CONSOLE)
            sheet_free(&screen->sheets[view]);
        reply_free(screen->replies[view]);
        screen->replies[view] = NULL;
        screen->stale[view] = false;
    }
    screen->place_count = 0;
    screen->checked = false;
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
    screen->graph.tallied = screen->sheets[VIEW_MODEL].filled = false;
    if (is_new)
        screen->parameters = (double)model_parameters(fresh->model);
    if (is_new && !graph_reset(screen))
        console_add(screen, "there is not enough memory to list the graph\n");
    if (was_move) {
        graph_follow_run(screen);
        tensor_follow_run(screen);
    }
    snapshot_free(former);
}

/* A run that starts again changes the revision too, but no value unless it takes another sample.
 * `check` costs little, so it is made again. */
static void mark_stale(struct screen *screen, const struct reply *reply)
{
    bool only_moved = reply_get(reply, "stop") && !reply_get(reply, "samples");
    bool changed = screen->revision != screen->snapshot->revision && !only_moved;
    screen->revision = screen->snapshot->revision;
    for (int view = 0; changed && view < VIEW_COUNT; view++) {
        if (strcmp(field_text(screen->replies[view], "command"), "check") == 0)
            screen->checked = false;
        else
            screen->stale[view] = screen->replies[view] != NULL;
    }
}

/* Keeps what a view is made from, and shows the view that says it better than the console could. */
static void adopt_reply(struct screen *screen, struct job *job)
{
    const struct reply *reply = job->reply;
    const char *command = field_text(reply, "command");
    bool ok = !*field_text(reply, "error"), is_heat = strcmp(command, "heat") == 0;
    enum view_id view = reply_get(reply, "findings") &&
                                (strcmp(command, "check") == 0 || strcmp(command, "diagnose") == 0)
                            ? VIEW_PROBLEMS
                        : strcmp(command, "profile") == 0 && field_first(reply, "nodes")
                            ? VIEW_PROFILE
                        : strcmp(command, "diff") == 0 && field_first(reply, "rows") ? VIEW_DIFF
                        : ok && (is_heat || strcmp(command, "hist") == 0)            ? VIEW_TENSOR
                                                                                     : VIEW_COUNT;
    screen->quitting |= ok && strcmp(command, "quit") == 0;
    if (job->kind != JOB_QUIET) {
        console_echo(screen, *job->line ? job->line : command);
        console_add(screen, view == VIEW_TENSOR ? "" : text_string(&job->said));
        screen->shows_error = !ok;
    }
    if (view == VIEW_COUNT)
        return;
    if (job->kind != JOB_QUIET) {
        screen_show(screen, view);
        screen->latest_lines = 0;
        screen->focus = screen->focus == FOCUS_PROMPT && !*line_editor_state().line ? FOCUS_VIEW
                                                                                    : screen->focus;
    }
    if (view == VIEW_TENSOR) {
        const char *picture = field_text(reply, "picture");
        tensor_set_subject(screen, NULL, field_text(reply, "expression"));
        screen->tensor.is_chosen = true;
        screen->tensor.mode = !is_heat                        ? MODE_HISTOGRAM
                              : strcmp(picture, "tiles") == 0 ? MODE_TILES
                              : strcmp(picture, "image") == 0 ? MODE_IMAGE
                                                              : MODE_HEAT;
        return;
    }
    reply_free(screen->replies[view]);
    screen->replies[view] = job->reply;
    screen->stale[view] = false;
    job->reply = NULL;
    screen->checked |= view == VIEW_PROBLEMS;
    screen->graph.tallied = screen->sheets[view].filled = false;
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
                                       !(screen->tensor_query_abandoned && job->query->failure));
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
    const struct model *model = screen->snapshot->model;
    if (queries->open && !queries->open_wanted && !screen->tensor_query_abandoned) {
        screen->tensor_query_abandoned = true;
        worker_cancel(&screen->worker, false);
    }
    if (queries->open || screen->commands)
        return;
    if (queries->waiting &&
        worker_send(&screen->worker,
                    (struct job){ .kind = JOB_QUERY, .query = queries->waiting })) {
        queries->open = queries->waiting;
        queries->waiting = NULL;
        screen->tensor_query_abandoned = false;
        screen->busy_since = clock_millis();
    } else if (!screen->checked &&
               (screen->view == VIEW_PROBLEMS ||
                (model->nodes.count <= SMALL_NODES && screen->parameters <= SMALL_PARAMETERS))) {
        screen->checked = true;
        screen_send(screen, JOB_QUIET, "check");
    }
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
    sheet_start_page(&screen->sheets[VIEW_CONSOLE]);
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
    sheet_free(&screen->sheets[VIEW_CONSOLE]);
    snapshot_free(screen->snapshot);
    canvas_free(&screen->canvas);
}

bool screen_run(const struct host *host, const char *said, const struct completions *first,
                bool mouse, struct error *error)
{
    struct screen screen = { .host = host, .has_mouse = mouse };
    if (!terminal_open(error))
        return false;
    struct snapshot *snapshot = worker_start(&screen.worker, host);
    if (snapshot && line_editor_open(&screen.editor, host, NULL)) {
        run_with_worker(&screen, snapshot, said, first);
        line_editor_close(&screen.editor);
        return true;
    }
    if (snapshot)
        worker_stop(&screen.worker);
    snapshot_free(snapshot);
    terminal_close();
    return error_fail(error, ERROR_MEMORY, "the screen could not start");
}
