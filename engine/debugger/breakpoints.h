/* Where and when a run stops. */
#ifndef ENGINE_DEBUGGER_BREAKPOINTS_H
#define ENGINE_DEBUGGER_BREAKPOINTS_H

#include "engine/exec/cursor.h"

enum breakpoint_kind { BREAK_NODE, BREAK_NAN, BREAK_INF, BREAK_EMPTY };

struct breakpoint {
    int number;
    enum breakpoint_kind kind;
    char *where;     /* as it was typed */
    char *condition; /* or NULL */
    bool after;      /* it is tested once the node has run */
    bool enabled;
    int64_t hits;
    bool *at;       /* BREAK_NODE: by node id */
    int node_count; /* how many of those are set */
};

/* Zero-initialised is empty. */
struct breakpoints {
    VECTOR(struct breakpoint) list;
    int last_number;
};

/* `where` is a node, a pattern, or nan, inf or empty. The result is valid until the list changes.
 */
struct breakpoint *breakpoints_add(struct breakpoints *breakpoints, struct runtime *runtime,
                                   const char *where, const char *condition, struct error *error);
struct breakpoint *breakpoints_find(const struct breakpoints *breakpoints, int64_t number);
void breakpoints_remove(struct breakpoints *breakpoints, struct breakpoint *breakpoint);
void breakpoints_clear(struct breakpoints *breakpoints);

/* Whether an enabled breakpoint is set at the node, whatever its condition. */
bool breakpoints_at(const struct breakpoints *breakpoints, const struct node *node);

/* The first breakpoint that holds for `node` in `graph_run`, before it runs or `after`. `*hit` is
 * NULL where none does. False where a condition could not be evaluated. */
bool breakpoints_test(const struct breakpoints *breakpoints, struct runtime *runtime,
                      struct graph_run *graph_run, const struct node *node, bool after,
                      struct breakpoint **hit, struct error *error);

#endif
