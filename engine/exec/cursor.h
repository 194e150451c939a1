/* A position in a run, and the loop over explicit frames that moves it forward.
 *
 * A step is the completion of one node; an If, a Loop or a call completes after the nodes inside
 * it. A cursor owns no values. It pins the entries that it still needs, and where one has been
 * dropped all the same, it has it computed again. */
#ifndef ENGINE_EXEC_CURSOR_H
#define ENGINE_EXEC_CURSOR_H

#include "engine/exec/runtime.h"

struct frame {
    struct graph_run *graph_run;
    const struct plan *plan;
    int position;       /* of the next node; while a frame lies above, of that frame's owner */
    int64_t entered_at; /* the step count when its owner, or its pass, began */
    double millis;      /* spent inside its owner so far */

    int pin_count;
    int *pins;   /* slots */
    int *places; /* by slot: the place in `pins`, plus 1; or 0 */
};

enum cursor_mode {
    CURSOR_EXECUTE, /* every node runs */
    CURSOR_REPLAY,  /* a node whose results are in the store is passed over */
    CURSOR_SKIP,    /* every plain node is passed over: whoever needs a value has it computed */
};

/* The node that completed last. */
struct completion {
    const struct node *node;
    struct graph_run *graph_run;
    double millis;         /* with the nodes inside it */
    struct run_report own; /* without; no device where it was passed over */
};

struct cursor {
    struct runtime *runtime;
    VECTOR(struct frame) frames; /* the outermost first */
    struct graph_run *first;     /* that it started in */
    int64_t passes;              /* of the model, with the feeds applied between them; 1 at first */
    int64_t steps;
    enum cursor_mode mode;
    int64_t horizon; /* a replay passes over a whole loop only if that ends by this step */
    struct completion last;
    bool runs_all;    /* also the nodes whose results are kept with the weights */
    bool overwrites;  /* nobody looks at a node's inputs after it, so a result may replace one */
    bool ran_varying; /* a node has run on a device that `may_vary` */
    struct arena scratch;
};

/* Stands before the first node of `plan`, which it borrows, in `graph_run`, which it retains. */
bool cursor_init(struct cursor *cursor, struct runtime *runtime, struct graph_run *graph_run,
                 const struct plan *plan, struct error *error);
void cursor_destroy(struct cursor *cursor);

static inline struct frame *cursor_top(const struct cursor *cursor)
{
    return &cursor->frames.items[cursor->frames.count - 1];
}

static inline int64_t cursor_pass(const struct cursor *cursor)
{
    return cursor->frames.items[0].graph_run->iteration;
}

/* The node that it stands before; NULL at the end of a graph. */
const struct node *cursor_next(const struct cursor *cursor);
bool cursor_done(const struct cursor *cursor);
void cursor_position(const struct cursor *cursor, struct position *position);

/* The nodes before it in the schedule have run, or will be computed as if they had. */
int frame_schedule_index(const struct cursor *cursor, const struct frame *frame);

/* Does the next small thing: runs a node, enters a subgraph, or ends an iteration of one. Compare
 * `steps` to see whether a node completed. On failure nothing has changed, and `error` blames a
 * node. */
bool cursor_advance(struct cursor *cursor, struct error *error);
bool cursor_finish(struct cursor *cursor, struct error *error);

/* Unpins all that it holds, so that it may be dropped. False where it held nothing. */
bool cursor_spill(struct cursor *cursor);

/* For checkpoints. A pushed frame stands at position 0 with nothing pinned. */
bool cursor_push(struct cursor *cursor, struct graph_run *graph_run, const struct plan *plan);
void frame_pin(struct frame *frame, int slot);
void cursor_set_last(struct cursor *cursor, struct completion last);

/* A reference to the value of any edge as seen from `graph_run`, computed from only the nodes that
 * it needs if it is not at hand. Inside a subgraph that is not running, it is the last iteration's.
 * The first gives it on the host, and the second where it lies, which may be a GPU. */
struct value *fetch_value(struct runtime *runtime, struct graph_run *graph_run,
                          const struct edge *edge, struct error *error);
struct value *fetch_in_place(struct runtime *runtime, struct graph_run *graph_run,
                             const struct edge *edge, struct error *error);

/* A reference to the graph run that `fetch_value` would look in. */
struct graph_run *fetch_graph_run(struct runtime *runtime, struct graph_run *graph_run,
                                  const struct graph *graph, struct error *error);

/* References to a node's inputs, in `arena`, which releases them. */
struct value **fetch_operands(struct runtime *runtime, struct graph_run *graph_run,
                              const struct node *node, struct arena *arena, struct error *error);
struct value **fetch_operands_in_place(struct runtime *runtime, struct graph_run *graph_run,
                                       const struct node *node, struct arena *arena,
                                       struct error *error);

#endif
