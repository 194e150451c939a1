/* An experiment on the suspects: they run again from the other side's inputs, with one thing
 * changed, to see whether that gives the other side's result. */
#ifndef ENGINE_ANALYSIS_DIFF_TRIAL_H
#define ENGINE_ANALYSIS_DIFF_TRIAL_H

#include "engine/analysis/diff/other.h"
#include "engine/analysis/diff/replay.h"

struct trial {
    struct runtime *runtime;
    struct graph_run *graph_run; /* ours, in which the nodes ran */
    struct node_list nodes;
    struct value **given;    /* by edge id: what they read in place of ours, or NULL; borrowed */
    const struct edge *edge; /* a result of the last node */
    const struct value *other;
    struct tolerance tolerance; /* that our result is over */
};

/* What is changed. Zero-initialised, nothing is. */
struct variation {
    enum dtype precision; /* that floats are held in, unless it is DTYPE_UNKNOWN */

    /* Unless NULL, it runs each node without subgraphs, as `replay_node_on` would. */
    bool (*run)(const struct variation *variation, const struct trial *trial,
                const struct node *node, struct value **operands, struct value **outputs,
                struct arena *arena, struct error *error);
    void *context;
};

/* For the suspects of a diff whose run stands at `first`. All lives in `arena`. */
bool trial_open(struct trial *trial, struct other_side *side, const struct diff *diff,
                struct arena *arena, struct error *error);

/* Sets `*result` to a reference, in the other side's type; or to NULL where a node fails. */
bool trial_run(const struct trial *trial, const struct variation *variation, struct value **result,
               struct error *error);

/* The same, compared with the other side's. A node that fails gives a mismatch. */
bool trial_compare(const struct trial *trial, const struct variation *variation,
                   struct comparison *comparison, struct error *error);

/* For a variation's `run`: the node as it is, on these operands. */
bool trial_run_node(const struct trial *trial, const struct node *node,
                    struct value *const *operands, struct value **outputs, struct arena *arena,
                    struct error *error);

/* Whether a failure was only that of the memory budget. The verdict then stands without its cause,
 * and a line in `notes`, which may be NULL, says so. */
bool trial_lacked_room(struct error *error, struct text *notes);

#endif
