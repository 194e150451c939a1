/* Sorting nodes into groups by operator or scope, for reports that sum over them. */
#ifndef ENGINE_ANALYSIS_PROFILE_GROUPING_H
#define ENGINE_ANALYSIS_PROFILE_GROUPING_H

#include "engine/model/model.h"

enum grouping { BY_NODE, BY_OP, BY_SCOPE, GROUPING_COUNT };

struct group {
    const char *name; /* the operator or the scope, borrowed; NULL by node */
    size_t index;     /* from 0, in the order in which the groups were first met */
    int members;
};

/* With only `by` set, it is empty. */
struct groups {
    enum grouping by;
    VECTOR(struct group *) list; /* by index */
    struct table by_name;
    struct arena arena;
};

/* Counts a node in its group, which is new where `members` is then 1. NULL means no memory. */
const struct group *groups_add(struct groups *groups, const struct node *node);

/* The same for a member that is no node of the model. A NULL name has a group to itself. */
const struct group *groups_add_named(struct groups *groups, const char *name);

void groups_free(struct groups *groups);

#endif
