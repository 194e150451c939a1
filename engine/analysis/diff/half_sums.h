/* A node's result as a kernel would give it that keeps its running sum in float16. */
#ifndef ENGINE_ANALYSIS_DIFF_HALF_SUMS_H
#define ENGINE_ANALYSIS_DIFF_HALF_SUMS_H

#include "engine/exec/runtime.h"

/* Replaces `*result`, if the node is a matrix product or has summed or averaged neighbouring axes.
 * The sum is rounded after every `terms` terms. The new value is lent to `arena`. */
bool half_sums_redo(const struct runtime *runtime, const struct node *node,
                    struct value *const *operands, int terms, struct value **result,
                    struct arena *arena, struct error *error);

#endif
