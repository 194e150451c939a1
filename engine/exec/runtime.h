/* What all cursors over one model share. */
#ifndef ENGINE_EXEC_RUNTIME_H
#define ENGINE_EXEC_RUNTIME_H

#include "engine/exec/inputs.h"
#include "engine/exec/kept.h"
#include "engine/exec/plan.h"
#include "engine/exec/timeline.h"

/* What the model was last compared with, for $other:TENSOR. See analysis/diff/other.h. */
struct other_values {
    /* A reference to the other side's value of our edge, as seen from our graph run. */
    struct value *(*get)(struct other_values *other, struct graph_run *graph_run,
                         const struct edge *edge, struct error *error);
    bool (*reclaim)(struct other_values *other); /* as the pool's */
    void (*destroy)(struct other_values *other);
    bool is_current;    /* our inputs are those that it has */
    const char *remark; /* on a value that `get` has given, until the user has been told; or NULL */
};

struct runtime {
    const struct model *model;
    struct program *program;
    struct facts *facts; /* from the declared inputs and the fixed axes */
    struct store store;
    struct kept kept;
    struct inputs inputs;
    struct machine *machine;
    struct timeline timeline;
    uint32_t precisions;        /* the types that values may be held in besides their own */
    bool *exact;                /* see shape_nodes.h; NULL while there are no `precisions` */
    struct other_values *other; /* or NULL */
    bool may_have_varied;       /* a value was computed on demand by a device that `may_vary` */
    struct plan **plans;        /* by graph id, made when first needed */

    /* Called between nodes, by any cursor, so that a front end can show progress. May be NULL. */
    void (*tick)(void *context);
    void *tick_context;
};

/* Takes the model over, also on failure. The result is released with `runtime_free`. */
struct runtime *runtime_new(struct model *model, struct machine *machine, uint64_t seed,
                            struct error *error);
void runtime_free(struct runtime *runtime);

/* To be called before a run mode with that precision is used. */
bool runtime_allow_precision(struct runtime *runtime, enum dtype precision, struct error *error);

/* Changes the timeline; a NULL position is the start. What lies beyond is the caller's to drop. */
bool runtime_change(struct runtime *runtime, const struct position *from,
                    const struct device *device, enum dtype precision, const char *except,
                    struct error *error);

/* Takes it over, and destroys the one before. It may be NULL. */
void runtime_set_other(struct runtime *runtime, struct other_values *other);

/* NULL means no memory. */
const struct plan *runtime_plan(struct runtime *runtime, const struct graph *graph);

/* A fresh graph run of the model's own graph, for the first pass or for any; or NULL. */
struct graph_run *runtime_root(struct runtime *runtime);
struct graph_run *runtime_pass(struct runtime *runtime, int64_t pass);

/* Infers `facts` again after an axis has been fixed. */
bool runtime_refresh_facts(struct runtime *runtime, struct error *error);

/* Facts for the shapes that the inputs really have, the made-up ones included. */
struct facts *runtime_actual_facts(struct runtime *runtime, struct error *error);

/* Puts the node's name in front of the message, and its operands (which may be NULL) after it. An
 * error that already blames a node, and an interruption, stay as they are. */
void runtime_blame(struct runtime *runtime, const struct node *node, struct value *const *operands,
                   struct error *error);

#endif
