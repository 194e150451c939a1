/* Brings a node's inputs to the side where its operator reads them. */
#ifndef ENGINE_OPS_PLACEMENT_H
#define ENGINE_OPS_PLACEMENT_H

#include "engine/ops/op.h"

/* Whether a GPU's machine can take the operator with these inputs, as far as their types tell. */
bool op_suits_gpu(const struct op *op, struct value *const *inputs);

/* Replaces those of `run->in` that are on the wrong side for `run->machine`. */
bool op_place_inputs(const struct op *op, struct op_run *run);

/* A tensor's elements where the machine's kernels can read them, until the node ends. NULL for
 * NULL, and after a failure. */
const void *op_placed_data(struct op_run *run, const struct value *tensor);

#endif
