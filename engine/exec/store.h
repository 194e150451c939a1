/* The tensor store: every computed value and every weight is a cache entry, and may be dropped.
 *
 * An entry's key is its edge and its graph run, which is one run of one graph: the model's own, a
 * branch, a call, or one iteration of a loop. A graph run lives while a frame, a checkpoint or an
 * graph run inside it holds on to it, so finished iterations leave nothing behind. */
#ifndef ENGINE_EXEC_STORE_H
#define ENGINE_EXEC_STORE_H

#include "engine/model/model.h"

struct entry {
    struct value *value;         /* NULL while dropped */
    struct entry *older, *newer; /* among those that may be dropped */
    int pins;                    /* frames and checkpoints that want it kept */
    int64_t steps; /* that making it took, subgraphs included; 0 where that is not known */
};

/* Only its entries ever change. */
struct graph_run {
    int references;
    struct store *store;
    const struct graph *graph;
    struct graph_run *parent; /* in which `graph->owner` runs */
    int64_t iteration;        /* of the model's own graph: the pass */
    uint64_t seed;
    bool forgetful; /* it keeps only what is pinned, so that buffers are used again at once */
    const struct run_mode *run_mode; /* that holds in it whatever the timeline says; or NULL */

    struct value **operands;  /* the owner's inputs */
    struct value **arguments; /* the graph's inputs; of the model's own, those that were fed */
    struct value **state;     /* what the owner has gathered in earlier iterations */
    struct entry entries[];   /* by slot */
};

enum { EVERY_ITERATION = -1 };

/* A value that the user has set. It is never dropped. */
struct override {
    const struct edge *edge;
    struct value *value;
    int64_t pass;                        /* the first in which it holds */
    bool once;                           /* and the only one */
    int64_t iterations[MAX_NESTING + 1]; /* by depth: where it holds */
};

struct entry_list {
    struct entry *oldest, *newest;
    size_t bytes;
};

struct store {
    const struct model *model;
    struct pool *pool;
    struct entry *weights;      /* by edge id */
    struct entry_list history;  /* computed values that nothing has pinned */
    struct entry_list loaded;   /* weights, and the results that are kept with them */
    uint64_t override_revision; /* changes with the overrides */
    VECTOR(struct override) overrides;
};

bool store_init(struct store *store, const struct model *model, struct pool *pool);

/* Every graph run must have been released. */
void store_destroy(struct store *store);

/* Each drops its least recently used entry; false where it has none. */
bool store_drop_history(struct store *store);
bool store_drop_weight(struct store *store);

/* A reference to a weight, which is read on first use. */
struct value *store_weight(struct store *store, const struct edge *edge, struct error *error);

/* For kept.h: a reference to a result that is kept with the weights, or NULL; and keeping one, or
 * dropping it for NULL. */
struct value *store_kept(struct store *store, const struct edge *edge);
void store_keep(struct store *store, const struct edge *edge, const struct value *value);

/* Whether the user has set the edge for any pass or iteration. */
bool store_is_ever_set(const struct store *store, const struct edge *edge);

/* `parent` is NULL for the model's own graph. The three arrays start as NULLs. NULL means no
 * memory. */
struct graph_run *graph_run_new(struct store *store, const struct graph *graph,
                                struct graph_run *parent, int64_t iteration);
struct graph_run *graph_run_retain(struct graph_run *graph_run);
void graph_run_release(struct graph_run *graph_run);

/* `graph_run` or the one around it that runs `graph`; NULL where there is none. */
struct graph_run *graph_run_of(struct graph_run *graph_run, const struct graph *graph);

/* The innermost one that is an iteration, and not a branch or a call; NULL outside any loop. */
const struct graph_run *graph_run_loop(const struct graph_run *graph_run);

/* In those that follow, the edge belongs to the graph run's graph. */

/* What the user set, or else the computed value if it is there; borrowed, or NULL. */
struct value *graph_run_find(struct graph_run *graph_run, const struct edge *edge);
struct value *graph_run_override(const struct graph_run *graph_run, const struct edge *edge);

bool graph_run_is_set(const void *graph_run, const struct edge *edge); /* serves as a `plan_has` */

/* Takes over the reference. NULL drops the entry's value. */
void graph_run_put(struct graph_run *graph_run, const struct edge *edge, struct value *value);

void graph_run_pin(struct graph_run *graph_run, int slot);
void graph_run_unpin(struct graph_run *graph_run, int slot);

/* Sets `edge` for the iterations that `graph_run` lies in, and for every iteration of deeper
 * loops: from its pass on (the first, for NULL), or in that pass alone. A NULL value removes all
 * that was set for the edge. What depends on it is the caller's to drop. */
bool store_override(struct store *store, struct graph_run *graph_run, const struct edge *edge,
                    const struct value *value);
bool store_override_once(struct store *store, struct graph_run *graph_run, const struct edge *edge,
                         const struct value *value);

#endif
