/* What a `diff` has found. Its reply is built from `struct diff` alone, so any search may fill one
 * in: `diff_run` does, and a search that asks another runtime may add to that or stand in its
 * place.
 *
 * A tensor's total error is between the two runs. Its own error is what is left when both sides
 * have the same inputs, which tells the node that causes an error from those that inherit it. */
#ifndef ENGINE_ANALYSIS_DIFF_VERDICT_H
#define ENGINE_ANALYSIS_DIFF_VERDICT_H

#include <math.h>

#include "engine/analysis/compare.h"
#include "engine/analysis/diff/modules.h"
#include "engine/analysis/metrics.h"
#include "engine/analysis/pairing/changes.h"

enum verdict {
    VERDICT_AGREES,
    VERDICT_DIFFERS, /* there are suspects */
    VERDICT_DRIFTS,  /* each node is right, yet the outputs differ */
    VERDICT_FAILS,   /* the other side cannot load or run the model */
};

enum cause_kind {
    CAUSE_UNKNOWN,
    CAUSE_OPTIMIZER,
    CAUSE_KERNEL,
    CAUSE_MISSING_KERNEL,
    CAUSE_PRECISION,
    CAUSE_MODEL,
    CAUSE_CRASH,
};

/* It is given only where an experiment has shown it. */
struct cause {
    enum cause_kind kind;
    const char *message;
    const char *const *optimizers; /* a smallest list whose disabling was seen to cure it */
    size_t optimizer_count;
    const char *cure; /* lines for the user to paste, or NULL */
};

/* NaN stands for what is undefined. */
struct diff_error {
    double max_abs, cosine, sqnr_db;
    int64_t over_at;    /* the first step at which it was over its tolerance, or 0 */
    const char *detail; /* what was over then */
};

#define DIFF_NO_ERROR ((struct diff_error){ NAN, NAN, NAN, 0, NULL })

/* One tensor; in a loop or over several passes, the worst of them. */
struct diff_row {
    const struct edge *edge;
    const char *other_name;
    struct diff_error total, own;
    bool alone; /* `own` is of its node, and not also of unpaired ones before it */
    bool over;
};

#define DIFF_ROW(edge, other_name) \
    ((struct diff_row){ (edge), (other_name), DIFF_NO_ERROR, DIFF_NO_ERROR, true, false })

/* One of the model's outputs, over all passes and samples. Ours is the reference. */
struct diff_output {
    const struct edge *edge;
    struct metrics metrics; /* of no pairs where the other side lacks it */
    bool over;
    int again; /* where the model lists the same edge next, plus 1; or 0 */
};

/* How often both sides make the same choice in the first output: the place of the largest value
 * along its last axis or, where it holds integers, the value itself. */
struct top_one {
    const struct edge *edge;
    int64_t count, agreeing;
};

/* The first pass after which a decoder goes on with another token on the other side. */
struct diff_token {
    bool differs;
    int64_t pass, ours, other;
    const struct edge *scores; /* that it is chosen from, or NULL */
};

/* The names of the results that have no match, on each side. */
struct unmatched {
    size_t our_count, other_count;
    const char **ours, **other;
};

/* All but the vectors lives in the arena that `diff_init` was given, or in the other side's. */
struct diff {
    const char *other; /* its name */
    enum verdict verdict;
    struct node_list suspects;       /* one where it was tested alone, and else the whole span */
    struct node_list other_suspects; /* the nodes of another model that stand for them */
    struct cause cause;

    /* Where the sides diverge: the last suspect, or where rounding was amplified. */
    const struct node *first;         /* or NULL */
    const struct edge *tensor;        /* in which it was seen, or NULL */
    struct tolerance judged_by;       /* that the suspects' error in that tensor is over */
    const char *message;              /* what was seen there, or how the other side failed */
    int64_t pass, iteration;          /* the second is -1 outside a loop */
    const struct module_call *module; /* of PyTorch's, whose result that is; or NULL */
    bool stands_at_first;             /* the debugger's run has been left there */

    struct diff_output *outputs; /* one for each of the model's */
    int output_count;
    int *output_places; /* by edge id: where it first stands among them, plus 1 */
    struct top_one top_one;
    int64_t passes;
    bool has_tokens; /* the passes were a decoder's */
    struct diff_token token;

    VECTOR(struct diff_row) rows; /* in the order of the run */
    struct unmatched unmatched;
    struct changes changes;
    bool quantized;                  /* one side is, and the other is not */
    bool narrowed;                   /* one side has a 16-bit type where the other has not */
    struct tolerance asked, passing; /* the second is one that all would have met, or Inf */
    int64_t ran;

    /* Of `diff --all`, and otherwise 0. The guilty sample is the one that is left loaded. */
    int64_t samples, samples_over, guilty_sample;
};

/* A diff that agrees, with nothing compared yet. `diff_free` is to be called whatever the result.
 */
bool diff_init(struct diff *diff, const struct model *model, const char *other,
               struct tolerance asked, struct arena *arena, struct error *error);
void diff_free(struct diff *diff);

/* Adds one pair of values to the figures of the model's output `edge`. */
void diff_add_output(struct diff *diff, const struct facts *facts, const struct edge *edge,
                     const struct value *ours, const struct value *other, bool over);

/* "y: 3 of 12 elements differ; the worst, [0,1], is 2 here and 1.5 there". NULL means no memory. */
const char *diff_describe(struct arena *arena, const struct edge *edge,
                          const struct comparison *comparison);

const char *verdict_name(enum verdict verdict);
const char *cause_kind_name(enum cause_kind kind);

#endif
