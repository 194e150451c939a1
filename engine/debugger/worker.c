#include "engine/debugger/worker.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/kernels/array/inspect.h"

enum { PROGRESS_MILLIS = 100 };

void job_free(struct job *job)
{
    free(job->line);
    reply_free(job->reply);
    text_free(&job->said);
    snapshot_free(job->snapshot);
    free(job);
}

static void append(struct job **list, struct job *job)
{
    while (*list)
        list = &(*list)->next;
    job->next = NULL;
    *list = job;
}

static void hand_back(struct worker *worker, struct job *job)
{
    pthread_mutex_lock(&worker->lock);
    append(&worker->finished, job);
    if (job == worker->current)
        worker->current = NULL;
    pthread_mutex_unlock(&worker->lock);
    ssize_t written = write(worker->wake[1], "", 1);
    (void)written; /* a full pipe wakes the screen as well */
}

static void note_outputs(struct worker *worker, const struct node *node,
                         struct graph_run *graph_run)
{
    unsigned found = 0;
    for (int i = 0; graph_run && i < node->output_count; i++) {
        const struct value *value =
            node->outputs[i] ? graph_run_find(graph_run, node->outputs[i]) : NULL;
        unsigned own = 0;
        struct error ignored;
        if (value)
            inspect_nonfinite(&worker->setup.debugger->machine, value, &own, &ignored);
        found |= own;
    }
    worker->nonfinite[node->id] = (uint8_t)found;
}

/* Notes NaN and Inf while a node's outputs are at hand, which they may not be later. */
static bool follow_run(struct worker *worker)
{
    const struct debugger *debugger = worker->setup.debugger;
    const struct cursor *cursor = &debugger->cursor;
    const struct model *model = debugger->runtime->model;
    if (worker->program != debugger->runtime->program) {
        uint8_t *nonfinite = calloc(model->nodes.count + 1, 1);
        if (!nonfinite)
            return false;
        free(worker->nonfinite);
        program_release(worker->program);
        worker->nonfinite = nonfinite;
        worker->program = program_retain(debugger->runtime->program);
    }
    if (!cursor->frames.count)
        return false;
    for (size_t i = 0; worker->seen_revision != debugger->revision && i < model->nodes.count; i++)
        note_outputs(worker, model->nodes.items[i],
                     graph_run_of(cursor_top(cursor)->graph_run, model->nodes.items[i]->graph));
    if (cursor->last.node && cursor->steps != worker->seen_steps && cursor->mode == CURSOR_EXECUTE)
        note_outputs(worker, cursor->last.node, cursor->last.graph_run);
    worker->seen_steps = cursor->steps;
    worker->seen_revision = debugger->revision;
    return true;
}

/* Once the user has given the inputs, the shapes ahead of the run are known as numbers. */
static void infer_from_given(struct worker *worker)
{
    struct debugger *debugger = worker->setup.debugger;
    struct runtime *runtime = debugger->runtime;
    const struct graph *graph = runtime->model->graph;
    bool all_given = true, any_symbolic = false;
    for (int i = 0; i < graph->input_count; i++) {
        all_given &= runtime->inputs.items[i].source != NULL;
        any_symbolic |=
            !fact_shape(&runtime->facts->of[graph->inputs[i]->id], &(struct shape){ 0 });
    }
    if (worker->given && worker->given->program == runtime->program &&
        worker->given_revision == debugger->revision)
        return;
    facts_release(worker->given);
    worker->given =
        all_given && any_symbolic ? runtime_actual_facts(runtime, &(struct error){ 0 }) : NULL;
    worker->given_revision = debugger->revision;
}

static struct snapshot *take_snapshot(struct worker *worker)
{
    const struct debugger *debugger = worker->setup.debugger;
    bool has_given = worker->given && worker->given->program == debugger->runtime->program;
    struct snapshot *snapshot =
        follow_run(worker)
            ? snapshot_take(debugger, has_given ? worker->given : debugger->runtime->facts,
                            worker->nonfinite)
            : NULL;
    worker->shown_steps = worker->seen_steps;
    worker->shown_at = clock_millis();
    return snapshot;
}

static void on_tick(void *context)
{
    struct worker *worker = context;
    worker->ticks++;
    if (!follow_run(worker) || worker->shown_steps == worker->seen_steps ||
        clock_millis() < worker->shown_at + PROGRESS_MILLIS)
        return;
    struct job *job = malloc(sizeof *job);
    if (job) {
        *job = (struct job){ .kind = JOB_PROGRESS, .snapshot = take_snapshot(worker) };
        hand_back(worker, job);
    }
}

/* Hands back what one command has said, and leaves the job to the command that follows from it. */
static bool run_next_command(struct worker *worker, struct job *job)
{
    const struct worker_setup *setup = &worker->setup;
    struct job *done = malloc(sizeof *done);
    if (!done)
        return false;
    *done = (struct job){ .kind = JOB_PROGRESS,
                          .line = job->line,
                          .reply = job->reply,
                          .said = job->said,
                          .snapshot = take_snapshot(worker) };
    hand_back(worker, done);
    job->said = (struct text){ 0 };
    job->reply = setup->run(setup->context, NULL, false, job->viewport, &job->said);
    const struct reply *line = reply_get(job->reply, "_line");
    if (!(job->line = strdup(line ? line->string : ""))) {
        reply_free(job->reply);
        job->reply = NULL;
    }
    return true;
}

static void carry_out(struct worker *worker, struct job *job)
{
    const struct worker_setup *setup = &worker->setup;
    worker->ticks = 0;
    worker->shown_at = clock_millis();
    if (job->kind == JOB_QUERY) {
        tensor_query_answer(job->query, setup->debugger);
        return;
    }
    job->reply =
        setup->run(setup->context, job->line, job->kind == JOB_TYPED, job->viewport, &job->said);
    while (reply_get(job->reply, "more") && run_next_command(worker, job))
        continue;
    infer_from_given(worker);
    job->snapshot = take_snapshot(worker);
}

static void take_jobs(void *context)
{
    struct worker *worker = context;
    for (;;) {
        pthread_mutex_lock(&worker->lock);
        while (!worker->waiting && !worker->stopping)
            pthread_cond_wait(&worker->has_work, &worker->lock);
        struct job *job = worker->current = worker->waiting;
        bool wanted = job && !job->cancelled;
        worker->waiting = job ? job->next : NULL;
        worker->setup.debugger->cancel = false;
        pthread_mutex_unlock(&worker->lock);
        if (!job)
            return;
        if (wanted)
            carry_out(worker, job);
        hand_back(worker, job);
    }
}

static void *run_thread(void *context)
{
    struct worker *worker = context;
    worker->setup.guard(take_jobs, worker);
    return NULL;
}

static void release(struct worker *worker)
{
    worker->setup.debugger->tick = NULL;
    facts_release(worker->given);
    for (struct job *job; (job = worker_receive(worker));)
        job_free(job);
    close(worker->wake[0]);
    close(worker->wake[1]);
    program_release(worker->program);
    free(worker->nonfinite);
}

struct snapshot *worker_start(struct worker *worker, struct worker_setup setup)
{
    *worker = (struct worker){ .setup = setup,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .has_work = PTHREAD_COND_INITIALIZER,
                               .seen_revision = setup.debugger->revision };
    if (pipe2(worker->wake, O_CLOEXEC | O_NONBLOCK) != 0)
        return NULL;
    setup.debugger->tick = on_tick;
    setup.debugger->tick_context = worker;
    infer_from_given(worker);
    struct snapshot *snapshot = take_snapshot(worker);
    if (snapshot && pthread_create(&worker->thread, NULL, run_thread, worker) == 0)
        return snapshot;
    snapshot_free(snapshot);
    release(worker);
    return NULL;
}

void worker_stop(struct worker *worker)
{
    worker_cancel(worker, true);
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->has_work);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    release(worker);
}

bool worker_send(struct worker *worker, struct job job)
{
    struct job *copy = malloc(sizeof *copy);
    if (!copy || (job.line && !(job.line = strdup(job.line)))) {
        free(copy);
        return false;
    }
    *copy = job;
    pthread_mutex_lock(&worker->lock);
    append(&worker->waiting, copy);
    pthread_cond_signal(&worker->has_work);
    pthread_mutex_unlock(&worker->lock);
    return true;
}

void worker_cancel(struct worker *worker, bool everything)
{
    pthread_mutex_lock(&worker->lock);
    for (struct job *job = worker->waiting; job; job = job->next)
        job->cancelled |= everything || job->kind == JOB_QUERY;
    if (worker->current && (everything || worker->current->kind == JOB_QUERY))
        worker->setup.debugger->cancel = true;
    pthread_mutex_unlock(&worker->lock);
}

struct worker_progress worker_progress(const struct worker *worker)
{
    const struct progress *progress = &worker->setup.debugger->progress;
    int64_t due = progress->due; /* first, since the noun is set before it */
    return (struct worker_progress){ worker->ticks, progress->done, due, progress->noun };
}

struct job *worker_receive(struct worker *worker)
{
    for (char bytes[64]; read(worker->wake[0], bytes, sizeof bytes) > 0;)
        continue;
    pthread_mutex_lock(&worker->lock);
    struct job *job = worker->finished;
    worker->finished = job ? job->next : NULL;
    pthread_mutex_unlock(&worker->lock);
    return job;
}
