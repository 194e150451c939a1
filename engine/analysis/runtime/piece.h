/* Some nodes of one graph as a model of their own, with our values where it was cut.
 *
 * It keeps what a runtime's optimisers go by: constants stay constants, axes keep their names, and
 * declared shapes come along. */
#ifndef ENGINE_ANALYSIS_RUNTIME_PIECE_H
#define ENGINE_ANALYSIS_RUNTIME_PIECE_H

#include "engine/analysis/runtime/allowance.h"
#include "engine/analysis/runtime/backend_trial.h"

struct piece_request {
    struct runtime *runtime;
    struct graph_run *graph_run; /* of the nodes' graph; without `runs`, any */
    struct node_list nodes;      /* in the order of the run */
    struct tolerance asked;
    bool runs;           /* it needs inputs, and not only their types */
    bool exposes;        /* every result is an output */
    bool unjudged;       /* our results are not asked for */
    bool nested;         /* the nodes go inside an If, for faults that only a subgraph has */
    enum dtype from, to; /* unless 0, its inputs and outputs of the one type get the other */
};

struct piece {
    struct backend_trial trial; /* its `outputs` has room, which `piece_free` releases */
    const struct edge **edges;  /* of ours, by output index */
    struct arena arena;
};

/* `piece_free` is to be called whatever the result. */
bool piece_make(struct piece *piece, const struct piece_request *request, struct error *error);
void piece_free(struct piece *piece);

/* The whole model, with the weights and constants that are set in that pass. A reference. */
struct model *piece_whole_model(struct runtime *runtime, struct graph_run *root,
                                struct error *error);

/* A model with these results of its own graph, which are named as ours are, as further outputs. */
struct model *piece_expose(const struct model *model, const struct facts *facts,
                           const struct edge *const *edges, size_t count, struct error *error);

/* Our value in the type that the model gives it, lent to `arena`; NULL on failure. */
struct value *piece_value(struct runtime *runtime, struct graph_run *graph_run,
                          const struct edge *edge, struct arena *arena, struct error *error);

#endif
