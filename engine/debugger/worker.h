/* The thread that owns the debugger while the screen is up. It takes jobs in order, and hands them
 * back. */
#ifndef ENGINE_DEBUGGER_WORKER_H
#define ENGINE_DEBUGGER_WORKER_H

#include "engine/debugger/snapshot.h"
#include "engine/debugger/tensor_query.h"
#include "engine/report/reply.h"
#include "engine/report/viewport.h"

enum job_kind {
    JOB_COMMAND, /* from a key or a start-up file */
    JOB_TYPED,
    JOB_QUIET, /* the screen's own, which the console does not show */
    JOB_QUERY,
    JOB_PROGRESS, /* never sent: a snapshot from the middle of a run, or a reply that more follow */
};

struct job {
    struct job *next;
    enum job_kind kind;
    bool cancelled; /* before it started, if it has no results */
    char *line;
    struct viewport viewport;
    struct tensor_query *query; /* borrowed */

    struct reply *reply;
    struct text said;
    struct snapshot *snapshot;
};

/* Runs a line, and adds all that it has to say to `said` as styled text. An empty line that was
 * `typed` repeats a step. NULL where there was no command. After a reply with "more", a NULL line
 * runs the next command, whose reply has its "_line". */
typedef struct reply *line_runner(void *context, const char *line, bool typed,
                                  struct viewport viewport, struct text *said);

struct worker_setup {
    struct debugger *debugger;
    line_runner *run; /* called on the worker's thread, with `context` */
    void *context;
    void (*guard)(void (*work)(void *),
                  void *argument); /* the thread does all its work inside it */
};

struct worker {
    struct worker_setup setup;
    pthread_t thread;
    int wake[2];        /* a pipe that can be read when a job is back */
    atomic_llong ticks; /* nodes started by the job in hand */

    pthread_mutex_t lock; /* over these */
    pthread_cond_t has_work;
    struct job *waiting, *current, *finished;
    bool stopping;

    /* The thread's own. */
    struct program *program; /* that `nonfinite` is for */
    struct facts *given;     /* for the shapes of the inputs, as of `given_revision`; or NULL */
    uint64_t given_revision;
    uint8_t *nonfinite; /* by node id */
    int64_t seen_steps, shown_steps;
    uint64_t seen_revision;
    double shown_at;
};

/* The first snapshot, or NULL where the thread could not start. */
struct snapshot *worker_start(struct worker *worker, struct worker_setup setup);

/* Cancels all work, and waits for the thread. */
void worker_stop(struct worker *worker);

/* Copies the job and its line. */
bool worker_send(struct worker *worker, struct job job);

/* Stops and drops queries, or every job. Each still comes back. */
void worker_cancel(struct worker *worker, bool everything);

/* How far the job in hand is. See `struct progress` for the last three. */
struct worker_progress {
    int64_t nodes, done, due;
    const char *noun;
};

struct worker_progress worker_progress(const struct worker *worker);

/* The next job that is back, or NULL. */
struct job *worker_receive(struct worker *worker);
void job_free(struct job *job);

#endif
