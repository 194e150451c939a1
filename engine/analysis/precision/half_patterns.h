/* Describes a set of nodes by a few of the patterns that `except` takes. */
#ifndef ENGINE_ANALYSIS_PRECISION_HALF_PATTERNS_H
#define ENGINE_ANALYSIS_PRECISION_HALF_PATTERNS_H

#include "engine/model/model.h"

/* What it means for a pattern to match a node. */
enum node_role {
    ROLE_INDIFFERENT,
    ROLE_NEEDED,
    ROLE_SPARE, /* a pattern that covers many needed nodes may take in some of these */
    ROLE_FORBIDDEN,
};

struct node_patterns {
    const char **items;
    size_t count;
    bool *matched; /* by node id */
};

/* `roles` are by node id. A node that no pattern covers is given by its name or id. The result is
 * in `arena`; false means no memory. */
bool half_patterns_find(const struct model *model, const enum node_role *roles, struct arena *arena,
                        struct node_patterns *patterns);

#endif
