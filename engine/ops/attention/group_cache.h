/* GroupQueryAttention's cache of keys or values: growing or windowed, in floats or quantised. */
#ifndef ENGINE_OPS_ATTENTION_GROUP_CACHE_H
#define ENGINE_OPS_ATTENTION_GROUP_CACHE_H

#include "engine/ops/run.h"

struct group_cache {
    const struct value *past; /* [batch, heads, rows, size], or NULL */

    /* For each batch entry, the tokens that were cached before this step, and those that it adds.
     */
    const int64_t *old, *added;
    int64_t rows; /* enough for all tokens of any entry */

    /* Unless 0, the cache keeps its size, and drops rows that have left a window of this size. */
    int64_t window;

    const struct value *scale; /* one, or one per head and channel; NULL for a cache of floats */
    bool nibbles;              /* two codes to a byte */
};

/* Adds `recent`, and sets the node's `output` to the present cache. Gives all tokens as floats,
 * each in the row of its position, and zeros in the other rows; or NULL. */
const struct value *group_cache_update(struct op_run *run, const struct group_cache *cache,
                                       const struct value *recent, int output);

#endif
