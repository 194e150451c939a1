/* Runs the model beside another side, and finds the node at which they diverge.
 *
 * A tensor's total error is between the two runs. Its own error is what is left when both sides
 * have the same inputs, which tells the node that causes an error from those that inherit it. */
#ifndef ENGINE_ANALYSIS_DIFF_DIFF_H
#define ENGINE_ANALYSIS_DIFF_DIFF_H

#include <math.h>

#include "engine/analysis/compare.h"
#include "engine/analysis/diff/changes.h"
#include "engine/analysis/diff/other.h"

/* NaN stands for what is undefined. */
struct diff_error {
    double max_abs, cosine, sqnr_db;
    int64_t over_at;    /* the first step at which it was over its tolerance, or 0 */
    int64_t iteration;  /* of the loop around it then, or -1 */
    const char *detail; /* what was over then */
};

#define DIFF_NO_ERROR ((struct diff_error){ NAN, NAN, NAN, 0, -1, NULL })

/* How often both sides make the same choice in the first output: the place of the largest value
 * along its last axis or, where it holds integers, the value itself. */
struct top_one {
    const struct edge *edge;
    int64_t count, agreeing;
};

/* One tensor; in a loop or over several passes, the worst of them. */
struct diff_row {
    const struct edge *edge;
    struct diff_error total, own;
    bool over;
};

struct diff {
    const struct other_side *side;
    VECTOR(struct diff_row) rows; /* in the order of the run */
    const struct diff_row *first; /* over tolerance, or NULL */
    bool first_is_own;            /* and not only inherited */
    bool narrowed;                /* one side has a 16-bit type where the other has not */
    const struct node *flipped;   /* the first whose integers differ only by what it inherits */
    const struct node *random;    /* the first random operator, which cannot agree */
    struct tolerance passing;     /* that all would have met; Inf where there is none */
    struct top_one top_one;
    struct changes changes;
    int64_t ran;
};

/* Restarts the run, passes all breakpoints, and leaves it after the first node over tolerance or at
 * the end. Strings are put in `arena`, and `diff_free` is to be called whatever the result. Where a
 * node fails after the sides have diverged, that is only told in `notes`. */
bool diff_run(struct diff *diff, struct other_side *side, struct tolerance tolerance,
              bool with_weights, struct arena *arena, struct text *notes, struct error *error);
void diff_free(struct diff *diff);

#endif
