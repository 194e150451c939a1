/* Replaces what is computed from constants and fixed shapes alone with its result. */
#ifndef ENGINE_EDIT_FOLD_H
#define ENGINE_EDIT_FOLD_H

#include "engine/infer/facts.h"

struct folding {
    struct machine *machine;
    const bool *held; /* by edge id: it is not to be taken for a constant; may be NULL */

    int64_t folded;    /* nodes */
    int64_t too_large; /* nodes that stay, since the file would grow by their results */
};

/* An If with a constant condition gives way to its branch. It drops all that is dead too.
 * Quantisation stays, and so does a weight that is also an input, since a caller may give another
 * value for it. */
struct model *fold_constants(const struct facts *facts, struct folding *folding,
                             struct error *error);

#endif
