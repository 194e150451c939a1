/* How a run stood at one moment: a copy that the screen may read while the run goes on. */
#ifndef ENGINE_DEBUGGER_SNAPSHOT_H
#define ENGINE_DEBUGGER_SNAPSHOT_H

#include "engine/debugger/debugger.h"

struct node_state {
    bool ran, edited;
    uint8_t nonfinite; /* HAS_NAN and HAS_INF, of its outputs */
    int breakpoint;    /* the number of an enabled one, or 0 */
    float millis, copy_millis;
    uint8_t fallback;
    const struct device *device; /* that it ran on, or NULL */
};

struct snapshot {
    struct facts *facts;
    const struct model *model;
    struct node_state *nodes; /* by id */
    size_t *places;        /* by edge id: where its actual type starts in `types`, plus 1; or 0 */
    VECTOR(int64_t) types; /* kind, element type, rank and axes, one edge after another */

    const struct node *next; /* or NULL */
    const struct node *last; /* that just ran or failed, or NULL */
    bool failed, stands_before;
    int64_t steps, iteration; /* the iteration is -1 outside any loop */
    int position, length;     /* in the model's own graph */
    double millis;
    uint64_t revision;
    int64_t unsaved_edits;

    const struct device *device;
    enum dtype precision; /* DTYPE_UNKNOWN for the model's own */
    int threads;
    size_t memory, budget; /* of that device */
};

/* On the debugger's thread, with a model open. `nonfinite` is by node id. NULL means no memory. */
struct snapshot *snapshot_take(const struct debugger *debugger, struct facts *facts,
                               const uint8_t *nonfinite);
void snapshot_free(struct snapshot *snapshot);

/* The edge's type as the run made it, or else as inferred. */
const struct fact *snapshot_fact(const struct snapshot *snapshot, const struct edge *edge,
                                 struct draft *draft);
struct label snapshot_type(const struct snapshot *snapshot, const struct edge *edge);

#endif
