/* Results that depend on weights alone, such as a transposed or dequantised table. They are
 * computed once and kept beside the weights, so that they are dropped and computed again as those
 * are.
 *
 * Only a run that is wholly on the CPU and in the model's own types keeps them. */
#ifndef ENGINE_EXEC_KEPT_H
#define ENGINE_EXEC_KEPT_H

#include "engine/exec/timeline.h"
#include "engine/ops/program.h"

/* Zero-initialised has looked at nothing yet. */
struct kept {
    bool *is_fixed;    /* by edge id: it is the same in every pass, and nothing before it is set */
    bool *is_set;      /* by edge id: the user has set it, for any pass or iteration */
    double *millis;    /* by node id: what computing it took */
    uint64_t revision; /* of the store's overrides, when `is_fixed` was found */
};

void kept_destroy(struct kept *kept);

/* Whether the node's results are of this kind. It drops those that a `set` has made stale. */
bool kept_applies(struct kept *kept, struct store *store, const struct program *program,
                  const struct node *node);

/* Hands over a reference to each of the node's outputs, or yields false where one is not there. */
bool kept_take(struct store *store, const struct node *node, struct value **outputs);

void kept_put(struct kept *kept, struct store *store, const struct node *node,
              struct value *const *outputs, double millis);

#endif
