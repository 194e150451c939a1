/* What lies before a tensor, and so how far the two sides of a `diff` may honestly be apart in it.
 */
#ifndef ENGINE_ANALYSIS_DIFF_HISTORY_H
#define ENGINE_ANALYSIS_DIFF_HISTORY_H

#include "engine/analysis/compare.h"
#include "engine/exec/cursor.h"

/* A difference that was seen after one step of the run. */
struct sighting {
    const struct edge *edge; /* NULL where there is none */
    int64_t step;
    const char *detail;
};

struct history {
    enum dtype coarsest; /* float type on either side */

    /* Of the nodes since the last comparison, whose errors count as this tensor's own. */
    int unpaired;          /* the longest chain of them */
    bool spans;            /* there are any, shape arithmetic included */
    bool quantizes;        /* one of them rounds to codes */
    bool lost;             /* one could not be run on the other side's values */
    struct sighting drawn; /* one is random */

    bool random; /* any node before it is */
    bool codes;  /* it holds the integers of a quantisation, or sums of them */
    double step; /* of that quantisation, where it holds codes or what they stand for; or 0 */

    bool tipped;             /* it holds whole numbers, and they differ by what it inherits */
    struct sighting tip;     /* the latest node before it at which that began */
    struct sighting resized; /* the tip that first gave a tensor before it another length */
    struct sighting adopted; /* where what led us to go on from their integers began */
    struct sighting drift;   /* where the total error rose over its tolerance, and stayed there */
};

/* Adds what holds of the edges. `histories` is by edge id. */
void history_merge(struct history *history, const struct history *histories,
                   const struct edge *const *edges, int count);

/* What holds of all the results of a node that has just run. */
struct history history_of_node(const struct history *histories, const struct node *node);

/* Adds what the node does to a quantisation, in one of its results. */
bool history_add_result(struct history *history, const struct history *histories,
                        struct runtime *runtime, const struct completion *completion,
                        const struct value *result, struct error *error);
void history_add_type(struct history *history, enum dtype dtype);

/* The tensor has been compared, so the next comparison starts from it. */
void history_end_span(struct history *history);

/* The default tolerances of a tensor's own and total error. With `forgives_step`, a tie that a
 * quantisation breaks the other way is within them. */
struct tolerance history_own_tolerance(const struct history *history, enum dtype dtype,
                                       bool forgives_step);
struct tolerance history_total_tolerance(const struct history *history, enum dtype dtype,
                                         bool forgives_step);

#endif
