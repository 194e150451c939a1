/* A debugging run: one model, the user's cursor over it, and all that has been set.
 *
 * It belongs to one thread. Others may set `cancel`, and keep references to its facts and values.
 */
#ifndef ENGINE_DEBUGGER_DEBUGGER_H
#define ENGINE_DEBUGGER_DEBUGGER_H

#include "engine/debugger/breakpoints.h"
#include "engine/debugger/checkpoints.h"
#include "engine/debugger/edits.h"
#include "engine/devices/devices.h"
#include "engine/exec/viewpoint.h"
#include "engine/model/glossary.h"

struct settings {
    int threads;
    size_t memory, gpu_memory; /* the second may be 0: see `struct devices` */
    uint64_t seed;
    const char *python;          /* see `struct child` */
    const struct device *device; /* that a model starts on; NULL stands for the CPU */
    /* For a front end that does not follow the ticks, or NULL. None due ends the work. */
    void (*show_progress)(int64_t done, int64_t due, const char *noun);
    struct devices *devices; /* borrowed; NULL where only the CPU will be asked for */
};

/* What the user's run has seen, which outlasts the values. It holds while `step` lies in this pass
 * and up to the cursor's steps; in a loop it is of the latest iteration. */
struct node_record {
    int64_t step;
    double millis; /* with the nodes inside it */
    struct run_report own;
};

struct edge_record {
    enum value_kind kind;
    enum dtype dtype;
    struct shape shape; /* of a container: one axis, its length */
};

enum stop_reason {
    STOP_DONE,
    STOP_STEP,
    STOP_BREAKPOINT,
    STOP_NAN,
    STOP_INF,
    STOP_EMPTY,
    STOP_ERROR,
    STOP_UNSUPPORTED,
    STOP_INTERRUPT,
};

struct stop {
    enum stop_reason reason;
    const struct node *node; /* that just ran or failed, or that a breakpoint stands before */
    bool before;             /* it has not run yet */
    int breakpoint;          /* its number, or 0 */
    int64_t ran;             /* nodes executed by this move */
    double millis;           /* in them */
    double copy_millis;      /* of the copies to and from a GPU that they needed */
    int64_t fell_back;       /* of them, those that the GPU had no kernel for */
};

/* How far a long piece of work is, such as a sweep over samples. Any thread may read it. */
struct progress {
    atomic_llong done, due;   /* none is due while there is no such work */
    const char *_Atomic noun; /* of one piece, as a literal */
    double shown_at;
};

struct debugger {
    struct settings settings;
    atomic_bool cancel; /* stops the work in hand; whoever set it clears it */
    struct pool pool;
    struct machine machine;
    void (*tick)(void *context); /* see `struct runtime` */
    void *tick_context;

    struct sets *samples; /* or NULL */
    struct variables variables;
    struct progress progress;
    struct glossary glossary;

    struct runtime *runtime; /* NULL until a model is open; so is all that follows */
    struct cursor cursor;
    struct plan *targets; /* the cursor's plan after `run TENSOR`, else NULL */
    struct checkpoints checkpoints;
    struct breakpoints breakpoints;
    struct edit_history edits;
    struct node_record *nodes; /* by id */
    struct edge_record *edges; /* by id; they hold while their producer's record does */

    struct stop stop;      /* the latest */
    bool announced;        /* it has stopped for the breakpoint that it stands before */
    int small_moves;       /* since the last step: into subgraphs, iterations and passes */
    size_t selected_frame; /* whose names count, from the innermost at 0; a move selects that */
    uint64_t revision;     /* changes whenever a value may have, other than by a move */
};

/* It must stay where it is, and outlive every value that came from it. */
void debugger_init(struct debugger *debugger, struct settings settings);
void debugger_destroy(struct debugger *debugger);

/* Says how far the work in hand is, and that it has ended. */
void debugger_progress(struct debugger *debugger, int64_t done, int64_t due, const char *noun);
void debugger_end_progress(struct debugger *debugger);

/* Takes the model over, also on failure, which leaves the present one open. With `keep`, inputs,
 * axes and breakpoints carry over where they still apply, and a line in `notes` names each that
 * does not. The edits are forgotten. */
bool debugger_open(struct debugger *debugger, struct model *model, bool keep, struct text *notes,
                   struct error *error);

/* What a run is to do. Zero-initialised, it is one whole pass. */
struct run_goal {
    const struct edge *const *targets; /* where there are any, only what they need runs */
    int target_count;
    int64_t passes;
};

/* Forgets all results and stands before the first node. `goal` may be NULL. */
bool debugger_restart(struct debugger *debugger, const struct run_goal *goal, struct error *error);

/* See `inputs_set` and `inputs_fix_axis`. They restart. A weight that is an input may be given too.
 */
bool debugger_set_input(struct debugger *debugger, const struct edge *edge,
                        const struct value *value, const char *source, enum filling filling,
                        struct error *error);
bool debugger_fix_axis(struct debugger *debugger, const char *name, int64_t size,
                       struct error *error);

/* Replaces an edge's value from this pass on, or in this pass alone (NULL undoes all that), and
 * drops what follows from it. The run stays where it is, unless the new value leads it elsewhere or
 * makes it fail sooner. */
bool debugger_override(struct debugger *debugger, const struct edge *edge,
                       const struct value *value, struct error *error);
bool debugger_override_once(struct debugger *debugger, const struct edge *edge,
                            const struct value *value, struct error *error);

/* The device and precision where the run stands, and a change of them from there on. A restart
 * applies the latest from the start. See `run_mode_init` for `except`. */
const struct run_mode *debugger_run_mode(const struct debugger *debugger);
bool debugger_set_run_mode(struct debugger *debugger, const struct device *device,
                           enum dtype precision, const char *except, struct error *error);

/* The same for the device alone. With no model open, it is the one that the next starts on. */
bool debugger_set_device(struct debugger *debugger, const struct device *device,
                         struct error *error);

/* Where a GPU that the run used is lost, puts the CPU in its place from the start, and says so. The
 * run stays where it is, and its values are computed again when they are needed. */
void debugger_recover(struct debugger *debugger, struct text *notes);

enum move_kind {
    MOVE_CONTINUE,
    MOVE_STEP,
    MOVE_NEXT,
    MOVE_FINISH,
    MOVE_UNTIL,
    MOVE_BACK,
    MOVE_REVERSE,
};

struct move {
    enum move_kind kind;
    int64_t count;           /* for step, next and back */
    const struct node *node; /* for until, which stops before it */
    bool unstoppable;        /* it runs past breakpoints */

    /* Called after each node that runs forward, unless NULL. False stops there, with `error` set.
     */
    bool (*watch)(void *context, const struct completion *completion, struct error *error);
    void *context;
};

/* Moves, and sets `debugger->stop`. False after a failure or an interruption, which keeps the
 * state. */
bool debugger_move(struct debugger *debugger, const struct move *move, struct error *error);

/* Goes to just after an earlier step, as `back` does. */
bool debugger_seek(struct debugger *debugger, int64_t steps, struct error *error);

/* Names as they are where the run stands, in the selected frame. Valid until it moves. */
struct viewpoint debugger_viewpoint(struct debugger *debugger);

/* A reference to any edge's value; the run does not move. */
struct value *debugger_value(struct debugger *debugger, const struct edge *edge,
                             struct error *error);

/* NULL where the node has not run, or the edge has not been made. */
const struct node_record *debugger_node_record(const struct debugger *debugger,
                                               const struct node *node);
const struct edge_record *debugger_edge_record(const struct debugger *debugger,
                                               const struct edge *edge);
void edge_record_to_fact(const struct edge_record *record, struct fact *draft);

/* The type and shape that the run has made the edge with, or that an input has; false for neither.
 */
bool debugger_actual_fact(const struct debugger *debugger, const struct edge *edge,
                          struct fact *draft);

const char *stop_reason_name(enum stop_reason reason);

#endif
