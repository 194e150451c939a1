/* What the steps of `reduce` share. A candidate is a model with its inputs, and our outputs where
 * we can compute them. */
#ifndef ENGINE_ANALYSIS_REDUCE_REDUCER_H
#define ENGINE_ANALYSIS_REDUCE_REDUCER_H

#include "engine/analysis/reduce/reduce.h"
#include "engine/analysis/runtime/search.h"

struct reducer {
    const struct reduce_request *request;
    struct reduced_case *reduction; /* its outcome is the failure to keep */
    struct search *search;
    struct backend_trial best; /* its `expected` is never NULL */
    struct arena best_arena;
    size_t most_nodes;       /* that a piece may have to become the best */
    struct debugger scratch; /* runs candidates, and so outlives them */
    struct error *error;
};

/* ---- candidate.c ---- */

/* Has the runtime or the user's check judge it. */
bool candidate_try(struct reducer *reducer, const struct backend *backend,
                   const struct backend_trial *candidate, struct outcome *outcome);

/* Makes it the best, with references of its own. */
bool candidate_keep(struct reducer *reducer, const struct backend_trial *candidate);

/* Opens the model in the scratch debugger. Without `inputs`, they are made up. */
bool candidate_open(struct reducer *reducer, const struct model *model,
                    struct value *const *inputs);

/* The scratch debugger's values, lent to `arena`; NULL on failure. */
struct value **candidate_values(struct reducer *reducer, const struct edge *const *edges, int count,
                                struct arena *arena);

bool candidate_write(struct reducer *reducer, const struct backend_trial *candidate,
                     const char *folder);

/* ---- shapes.c ---- */

/* Crops the inputs of the best candidate for as long as it fails in the same way. */
bool shapes_shrink(struct reducer *reducer);

/* ---- script.c ---- */

/* Writes the script that shows the best candidate's fault with the runtime alone. */
bool script_write(struct reducer *reducer);

#endif
