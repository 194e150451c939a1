/* What the steps of `diff RUNTIME` share, once the untouched model has shown a fault.
 *
 * scan.c says where to look, locate.c finds the fewest nodes that still show the fault, and cause.c
 * and cure.c find why. Every answer is that of a trial. */
#ifndef ENGINE_ANALYSIS_RUNTIME_SEARCH_H
#define ENGINE_ANALYSIS_RUNTIME_SEARCH_H

#include "engine/analysis/runtime/piece.h"
#include "engine/debugger/debugger.h"

struct fault;

struct search {
    struct debugger *debugger;
    struct runtime *runtime;
    const struct backend *backend; /* with the user's options */
    struct diff *diff;
    struct graph_run *root;            /* of the pass that showed the fault */
    struct backend_trial whole;        /* of that pass, with the outputs that it gave */
    const struct expectation *lenient; /* see `struct allowances` */
    struct outcome outcome;            /* of the whole */
    int64_t trials;
    struct arena *arena; /* the diff's */
    struct text *notes;
    struct error *error;

    /* Unless NULL, it makes and tries each piece in place of `search_try_piece`. */
    bool (*try_piece)(void *context, const struct fault *fault, const struct piece_request *request,
                      struct piece *piece, struct outcome *outcome);
    void *context;
};

/* Some nodes, and the options with which they show a fault. */
struct fault {
    struct backend backend;
    struct node_list nodes;  /* none stands for the whole model */
    struct node_list origin; /* from which `locate_fault` has cut them down */
    struct graph_run
        *graph_run;       /* lent to the search's arena; NULL for a graph that does not run */
    bool nested, exposes; /* see `struct piece_request` */
    struct outcome outcome;
};

/* Shows progress before a trial. False after Ctrl-C. */
bool search_count_trial(struct search *search);

/* Cuts the nodes out, and tries them. `piece` is to be freed whatever the result. */
bool search_try_piece(struct search *search, const struct fault *fault, bool runs,
                      struct piece *piece, struct outcome *outcome);
bool search_try(struct search *search, const struct fault *fault, struct outcome *outcome);

/* The same fault with every optimiser off. */
struct fault fault_unoptimized(const struct fault *fault);
bool fault_is_optimized(const struct fault *fault);

/* The nodes of a graph without its constants, in the search's arena; `items` is NULL for no memory.
 */
struct node_list search_nodes_of(struct search *search, const struct graph *graph);

enum { MOST_LEADS = 8 };

struct scan {
    struct node_list leads[MOST_LEADS]; /* spans whose own error is over its tolerance */
    size_t lead_count;

    /* Of spans with any error of their own: the nodes up to each dequantised tensor. Cut out, they
     * show whether it is off by a part of a step, which the nodes after it may hide. */
    struct node_list doubts[MOST_LEADS];
    size_t doubt_count;

    bool faithful;               /* it gave the untouched outputs, so it has missed no fault */
    const struct diff_row *lead; /* the first at which the total error is over, or NULL */
};

/* Compares every tensor that can be seen, and adds their rows to the diff. */
bool scan_run(struct search *search, struct scan *scan);

/* Tries the fault's nodes and, if they show a fault of the kind that it holds, cuts them down to
 * the fewest that show that one, in whichever subgraph. Otherwise `*shown` is false. */
bool locate_fault(struct search *search, struct fault *fault, bool *shown);

/* Adds the nodes next to the fault's, since a fusion may depend on them. */
bool locate_widen(struct search *search, struct fault *fault);

/* Sets the diff's cause, and may move the fault. `*rounding` is set where the nodes differ only as
 * two right implementations may. */
bool cause_find(struct search *search, struct fault *fault, bool *rounding);

/* Sets the diff's cause where a wider type between float16 nodes gives the runtime's outputs. */
bool cause_of_drift(struct search *search);

/* For a node at which our own run has failed with `ours`, as the runtime's has. */
bool cause_of_shared_failure(struct search *search, const struct fault *fault,
                             const struct error *ours);

/* These set the diff's cause where they find a cure. The first is for a fault that comes out as
 * `unoptimized` with every optimiser off, and may move it. */
bool cure_by_optimizers(struct search *search, struct fault *fault,
                        const struct outcome *unoptimized);
bool cure_by_remedy(struct search *search, const struct fault *fault);

#endif
