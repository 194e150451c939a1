/* Cutting a tensor into pieces, for SplitToSequence and Scan. */
#ifndef ENGINE_OPS_CONTROL_SEQUENCE_H
#define ENGINE_OPS_CONTROL_SEQUENCE_H

#include "engine/ops/run.h"

/* `size` positions along `axis`, which must be in range; 1 where the axis is dropped. It hands over
 * a reference, and shares the elements where they lie together. */
struct value *tensor_piece(struct op_run *run, const struct value *tensor, int axis, int64_t start,
                           int64_t size, bool keep_axis);

#endif
