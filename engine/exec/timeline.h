/* Which device and precision hold at each position of a run.
 *
 * Every cursor asks here, so a value that is computed again is computed as it was the first time.
 */
#ifndef ENGINE_EXEC_TIMELINE_H
#define ENGINE_EXEC_TIMELINE_H

#include "engine/devices/device.h"
#include "engine/exec/store.h"

/* How nodes run. */
struct run_mode {
    const struct device *device;
    enum dtype precision; /* that float tensors are held in; DTYPE_UNKNOWN for their own types */
    char *except;         /* nodes and patterns, a line each, that keep their types; or NULL */
    bool *excepted;       /* the same by node id */
    bool ignores_schemas; /* every operator takes the precision, as inside some runtimes */
};

/* `except` is copied, and may be NULL. It fails where a line of it matches no node. */
bool run_mode_init(struct run_mode *run_mode, const struct model *model,
                   const struct device *device, enum dtype precision, const char *except,
                   struct error *error);
void run_mode_destroy(struct run_mode *run_mode);

/* The precision that holds for one node. */
static inline enum dtype run_mode_precision(const struct run_mode *run_mode,
                                            const struct node *node)
{
    return run_mode->excepted && run_mode->excepted[node->id] ? DTYPE_UNKNOWN : run_mode->precision;
}

/* A place in a run, which outlasts its graph runs: the pass and the schedule index in the model's
 * own graph, and then an iteration and a schedule index for each graph inside. */
struct position {
    int length;
    int64_t path[2 * MAX_NESTING + 2];
};

/* Before the node that has this schedule index in the graph run's graph. */
void position_at(struct position *position, const struct graph_run *graph_run, int schedule_index);

/* As `strcmp`, in the order of the run. A node comes before all that is inside it. */
int position_compare(const struct position *a, const struct position *b);

struct change {
    struct position from;
    struct run_mode run_mode;
};

struct timeline {
    VECTOR(struct change) changes; /* in the order of the run; the first holds from the start */
};

/* Takes the run mode over, also on failure. It replaces the changes from that position on. */
bool timeline_change(struct timeline *timeline, const struct position *from,
                     struct run_mode *run_mode);

/* Puts the CPU in the place of each device that is lost. Gives why one was, or NULL. */
const char *timeline_replace_lost(struct timeline *timeline);

/* For a new run: the latest run mode holds from the start. */
void timeline_restart(struct timeline *timeline);
void timeline_destroy(struct timeline *timeline);

static inline const struct run_mode *timeline_latest(const struct timeline *timeline)
{
    return &timeline->changes.items[timeline->changes.count - 1].run_mode;
}

/* Valid until the timeline changes. */
const struct run_mode *timeline_run_mode(const struct timeline *timeline,
                                         const struct graph_run *graph_run, int schedule_index);

#endif
