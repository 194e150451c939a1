/* Where and when a run stops. */
#ifndef ENGINE_DEBUGGER_BREAKPOINTS_H
#define ENGINE_DEBUGGER_BREAKPOINTS_H

#include "engine/exec/viewpoint.h"

enum breakpoint_kind { BREAK_NODE, BREAK_NAN, BREAK_INF, BREAK_EMPTY };

struct breakpoint {
    int number;
    enum breakpoint_kind kind;
    char *where;     /* as it was typed */
    char *condition; /* or NULL */
    bool after;      /* it is tested once the node has run */
    bool watches;    /* `where` names tensors, and it stops when one has been made */
    bool enabled;
    bool temporary; /* it goes when it has stopped the run */
    bool holds;     /* at the place that was tested last */
    int64_t hits;
    int64_t ignored; /* so many more hits do not stop the run */
    char *commands;  /* for a front end to run at a stop, each with a line end; or NULL */
    bool *at;        /* BREAK_NODE: by node id */
    int node_count;  /* how many of those are set */
};

/* Zero-initialised is empty. */
struct breakpoints {
    VECTOR(struct breakpoint) list;
    int last_number;
    const struct variables *variables; /* for conditions; borrowed */
    struct text due; /* the commands of those that stopped the run, until a front end takes them */
    bool silent; /* the commands of each of those start with `silent`, which is left out of `due` */
};

/* `where` is a node, a pattern, a scope, or nan, inf or empty; for the second, a tensor or a
 * pattern. The result is valid until the list changes. */
struct breakpoint *breakpoints_add(struct breakpoints *breakpoints, struct runtime *runtime,
                                   const char *where, const char *condition, struct error *error);
struct breakpoint *breakpoints_watch(struct breakpoints *breakpoints, struct runtime *runtime,
                                     const char *where, const char *condition, struct error *error);

/* Adds one like `old`, which is of another model, at `where`. Its hits count from 0. */
struct breakpoint *breakpoints_add_like(struct breakpoints *breakpoints, struct runtime *runtime,
                                        const struct breakpoint *old, const char *where,
                                        struct error *error);

/* NULL removes the condition. A failure changes nothing. */
bool breakpoints_set_condition(const struct breakpoints *breakpoints, struct breakpoint *breakpoint,
                               struct runtime *runtime, const char *condition, struct error *error);

/* Removes those that would stop at a place that `where` names, or that watch what it names. */
bool breakpoints_remove_at(struct breakpoints *breakpoints, struct runtime *runtime,
                           const char *where, struct error *error);

struct breakpoint *breakpoints_find(const struct breakpoints *breakpoints, int64_t number);
void breakpoints_remove(struct breakpoints *breakpoints, struct breakpoint *breakpoint);
void breakpoints_clear(struct breakpoints *breakpoints);

/* Whether an enabled breakpoint is set at the node, whatever its condition. */
bool breakpoints_at(const struct breakpoints *breakpoints, const struct node *node);

/* Finds which breakpoints hold for `node` in `graph_run`, before it runs or `after`, and whether
 * `any` does. False where a condition could not be evaluated. */
bool breakpoints_test(struct breakpoints *breakpoints, struct runtime *runtime,
                      struct graph_run *graph_run, const struct node *node, bool after, bool *any,
                      struct error *error);

/* The breakpoint that a run stops for, with the number 0 for none. */
struct hit {
    int number;
    enum breakpoint_kind kind;
    bool after;
};

/* For a run that has come to the place that was tested last. It counts a hit for each that holds.
 * Of those that are not ignored, the commands become due and the temporary ones go. */
struct hit breakpoints_hit(struct breakpoints *breakpoints);

#endif
