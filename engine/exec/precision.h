/* Runs nodes with their float tensors held in another type, as in a converted model.
 *
 * Inputs and weights stay as they are, and each node converts what it reads. So the precision may
 * change between any two nodes. */
#ifndef ENGINE_EXEC_PRECISION_H
#define ENGINE_EXEC_PRECISION_H

#include "engine/exec/runtime.h"

/* "native" is DTYPE_UNKNOWN. False for a word that is no precision. */
bool precision_from_name(const char *name, enum dtype *precision);
const char *precision_name(enum dtype precision);

/* By node id, for `free`: whether it only computes shapes or scales. NULL means no memory. */
bool *precision_find_exact(const struct facts *facts);

/* Runs a node without subgraphs on the run mode's device, with the contract of `device_run`. */
bool precision_run(const struct runtime *runtime, const struct run_mode *run_mode,
                   const struct op *op, struct op_run *run, struct value *const *inputs,
                   struct value **outputs, struct run_report *report);

/* Gives a loop's results and what it has gathered one type, so that they can be stacked. */
bool precision_settle_iteration(const struct runtime *runtime, const struct graph_run *finished,
                                struct op_run *run, struct op_iteration *iteration);

/* A reference to the value with its floats, those in sequences too, in the type that the model
 * gives the edge. */
struct value *precision_restore(const struct runtime *runtime, const struct edge *edge,
                                const struct value *value, struct error *error);

#endif
