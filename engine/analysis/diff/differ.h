/* The comparison that goes on while our run does: it follows each node's results on the other side.
 *
 * Two replays run beside ours. One reads the other side's value wherever there is one, which gives
 * each node's own error. The other takes over only what rounding cannot be blamed for from there
 * on: their random draws, and their integers where ours were tipped. That keeps total errors in
 * step. */
#ifndef ENGINE_ANALYSIS_DIFF_DIFFER_H
#define ENGINE_ANALYSIS_DIFF_DIFFER_H

#include "engine/analysis/diff/history.h"
#include "engine/analysis/diff/other.h"
#include "engine/analysis/diff/replay.h"

/* What is kept for each of our edges besides its history. */
struct edge_notes {
    size_t row;                 /* its index, plus 1; or 0 where it has not been compared */
    int64_t made_at;            /* the latest step that made it */
    struct tolerance tolerance; /* that its own error was over */
};

struct differ {
    struct diff *diff;
    struct other_side *side;
    struct runtime *runtime;
    struct replay own, in_step;
    bool other_is_wider; /* then own errors are taken the other way round: its run of our inputs */
    bool failed;         /* the comparison, and not our run */
    bool counts_passes;  /* as its progress, where no sweep over samples has that */

    struct history *histories; /* by edge id, as are the next two */
    struct edge_notes *edges;
    bool *weighed;      /* NULL where weights are not compared */
    bool *draws_inside; /* by node id */

    /* The first of each kind. */
    bool has_fault;
    struct sighting random;       /* operator */
    struct sighting undrawn;      /* random operator whose draws the other side has not kept */
    struct sighting flip;         /* of integers that we went on from */
    struct sighting drift;        /* that has reached an output, where it began */
    const char *drift_effect;     /* on that output */
    struct sighting token;        /* the scores from which the other side chooses another */
    struct sighting amplified;    /* span whose error is no more than rounding makes */
    const struct node *amplifier; /* the node in it that does */

    struct text *notes;
    struct arena *arena;
    struct arena scratch;
};

/* One result of the node that has just run. */
struct result {
    const struct completion *completion;
    const struct edge *edge;
    struct history *history;
    const struct value *ours;
    const struct value *in_step; /* ours, after the other side's draws and integers; or NULL */
    const struct value *again;   /* of one side for the other's inputs; or NULL */
    const struct value *other;   /* or NULL */
};

/* At the present step. Without a comparison it has no detail. */
struct sighting differ_sight(const struct differ *differ, const struct edge *edge,
                             const struct comparison *comparison);

/* Gets the other side's value, compares with it, and hands it on to the replays. */
bool differ_follow_result(struct differ *differ, struct result *result, struct error *error);

/* Runs from where the debugger stands to the end, and fills in the rows and outputs of `diff`. */
bool differ_run(struct differ *differ, struct error *error);

#endif
