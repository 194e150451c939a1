/* Each node's time, measured in passes of their own that leave the user's run where it is. */
#ifndef ENGINE_ANALYSIS_PROFILE_PROFILE_H
#define ENGINE_ANALYSIS_PROFILE_PROFILE_H

#include "engine/debugger/debugger.h"

struct profile_row {
    const struct node *node;
    const struct device *device; /* that it ran on */
    enum fallback fallback;
    double copy_millis; /* as `millis`, of the copies to and from a GPU that it needed */
    double millis; /* the median over the passes of its own time in a pass, all iterations summed */
    bool kept;     /* its results depend on weights alone, so a pass does not compute them */
    double once_millis;   /* what computing them took */
    int64_t calls;        /* in a pass */
    double multiply_adds; /* in a pass, for the shapes that it really had */
    double bytes;         /* read and written in a pass */
    int64_t live_bytes;   /* of the results that are alive while it runs, at most */
};

struct profile {
    int runs;
    double total_millis; /* the median wall time of a pass */
    size_t row_count;
    struct profile_row *rows; /* the nodes that ran, by id */
};

/* One pass to warm up, which also reads the weights, and then `runs`; 0 for as many as a second or
 * so allows. The rows live in `arena`. */
bool profile_measure(struct debugger *debugger, int runs, struct arena *arena,
                     struct profile *profile, struct error *error);

struct bench {
    int runs;
    struct profile_row sum; /* with the nodes inside it; its time is the median */
    double least, lower_quartile, upper_quartile, most;
};

/* One node again and again, on the values that `print` would show for its inputs. 0 `runs` is as
 * many as half a second allows. */
bool profile_bench(struct debugger *debugger, const struct node *node, int runs,
                   struct arena *arena, struct bench *bench, struct error *error);

/* A cursor before a pass in which nothing is kept beyond its last use, as in a runtime. It is to be
 * destroyed after a failure too. */
bool profile_cursor(struct cursor *cursor, struct runtime *runtime, struct error *error);

/* Sorts the times, of which there is at least one. */
double profile_median(double *times, size_t count);

#endif
