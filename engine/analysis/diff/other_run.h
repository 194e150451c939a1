/* What the kinds of other side that run a model share: a cursor that follows ours. */
#ifndef ENGINE_ANALYSIS_DIFF_OTHER_RUN_H
#define ENGINE_ANALYSIS_DIFF_OTHER_RUN_H

#include "engine/analysis/diff/other.h"

struct other_run {
    struct other_side side;
    struct runtime *runtime; /* ours, or the other model's */
    struct run_mode run_mode;
    struct pairing pairing;        /* of another model; all NULL for our own */
    struct cursor cursor;          /* it has no frames until it is needed */
    uint64_t revision;             /* the debugger's, when the cursor began */
    VECTOR(struct value *) taught; /* our integer inputs, by pass and input; see passes.h */
};

/* These serve as the functions of a `struct other_kind`. */
bool other_run_covers(const struct other_side *side, const struct graph *graph);
bool other_run_follow(struct other_side *side, struct graph_run *graph_run, const struct edge *edge,
                      struct value **value, struct error *error);
struct value *other_run_fetch(struct other_side *side, struct graph_run *graph_run,
                              const struct edge *edge, struct error *error);
bool other_run_reclaim(struct other_side *side);
void other_run_close(struct other_side *side);

/* As `follow`, for an edge of the other side's own, once its run has come to that schedule index.
 */
bool other_run_value(struct other_run *run, const struct graph_run *ours, int schedule_index,
                     const struct edge *edge, struct value **value, struct error *error);

/* As `fetch`, for an edge of the other side's own that the match of our `graph` can see. */
struct value *other_run_fetch_own(struct other_run *run, struct graph_run *graph_run,
                                  const struct graph *graph, const struct edge *edge,
                                  struct error *error);

/* The other side's edge that stands for ours, or NULL. */
const struct edge *other_run_match(const struct other_run *run, const struct edge *edge);

/* Says on which side the node is that the message names. It yields false. */
bool other_run_fail(const struct other_run *run, struct error *error);

#endif
