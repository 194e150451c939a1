/* The other side of a `diff`: our model on another device or in another precision, another model,
 * or saved tensors. Each kind is one table of functions, in a file of its own.
 *
 * The runtime owns it, until the next `diff` or model. Its values count against our memory budget.
 */
#ifndef ENGINE_ANALYSIS_DIFF_OTHER_H
#define ENGINE_ANALYSIS_DIFF_OTHER_H

#include "engine/analysis/diff/verdict.h"
#include "engine/analysis/pairing/name_map.h"
#include "engine/debugger/debugger.h"

struct other_request {
    const char *name;   /* a device, a precision or a path */
    const char *except; /* of a precision, or NULL */
    const char *map;    /* the path of a file of name pairs, or NULL */
    int64_t passes;     /* to compare where inputs are fed, or 0 where the user has not said */
    const struct other_kind *kind; /* NULL where the name decides */
    bool by_sample;                /* saved tensors have a set for each of the debugger's samples */
};

/* A kind puts this first in a struct of its own. */
struct other_side {
    struct other_values values;
    const struct other_kind *kind;
    struct debugger *debugger;
    struct arena arena;
    const char *name;
    const char **names; /* by our edge id: that of its match, or NULL */
    int64_t passes;     /* over 1 only where inputs are fed */

    /* Where it is our own model, how that runs there; otherwise NULL. Then both sides draw the same
     * random numbers, and both see what the user has set. */
    const struct run_mode *run_mode;

    bool quantized;                     /* one side is, and the other is not */
    const struct module_call **modules; /* by our edge id, where PyTorch's were saved; or NULL */
};

struct other_kind {
    size_t size; /* of its struct */
    bool (*is_name)(const char *name);

    /* Fills in `names`. `map` is empty unless the user gave one. */
    bool (*open)(struct other_side *side, const struct other_request *request,
                 const struct name_map *map, struct text *notes, struct error *error);

    /* Whether the nodes of this graph of ours can have matches at all. */
    bool (*covers)(const struct other_side *side, const struct graph *graph);

    /* For an edge that has a match: sets `*value` to a reference, or leaves it NULL where the other
     * run does not come to that place. The calls come in the order of the run. */
    bool (*follow)(struct other_side *side, struct graph_run *graph_run, const struct edge *edge,
                   struct value **value, struct error *error);

    /* The same at any time, for $other:TENSOR. NULL on failure. */
    struct value *(*fetch)(struct other_side *side, struct graph_run *graph_run,
                           const struct edge *edge, struct error *error);

    /* Also after `open` has failed. */
    void (*close)(struct other_side *side);

    /* The rest may be NULL. This is called once another sample has been loaded. */
    bool (*follow_sample)(struct other_side *side, struct text *notes, struct error *error);

    /* Adds what differs in the two files: all but the weights, and the weights that a node reads.
     * `weighed` is by our edge id, and marks those that are done. */
    bool (*compare_nodes)(struct other_side *side, struct changes *changes, struct error *error);
    bool (*compare_weights)(struct other_side *side, const struct completion *completion,
                            bool *weighed, struct changes *changes, struct text *notes,
                            struct error *error);

    /* Sets `other` and `other_count`, in `arena`. False means no memory. */
    bool (*list_unmatched)(const struct other_side *side, struct arena *arena,
                           struct unmatched *unmatched);

    /* Called last, where the run stands after `diff->first` or at its end. It may add the cause and
     * the other side's suspects, or overrule the verdict. */
    bool (*explain)(struct other_side *side, struct diff *diff, struct arena *arena,
                    struct text *notes, struct error *error);

    bool (*reclaim)(struct other_side *side); /* as the pool's */
};

extern const struct other_kind other_run_mode_kind, other_saved_kind, other_model_kind;

/* Saved tensors give the inputs that the user has not, and a line in `notes` says so. */
struct other_side *other_open(struct debugger *debugger, const struct other_request *request,
                              struct text *notes, struct error *error);

/* To be called once another sample has been loaded. The pairs stay as they are. */
bool other_follow_sample(struct other_side *side, struct text *notes, struct error *error);

/* As the kind's `follow`, for any edge. */
bool other_value(struct other_side *side, struct graph_run *graph_run, const struct edge *edge,
                 struct value **value, struct error *error);

/* The lists live in `arena`. False means no memory. */
bool other_list_unmatched(const struct other_side *side, struct arena *arena,
                          struct unmatched *unmatched);

/* For the kinds: the pass that one of our graph runs lies in. */
int64_t other_pass_of(const struct other_side *side, struct graph_run *graph_run);

#endif
