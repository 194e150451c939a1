/* Holds float tensors in another type, as in a converted model, by the rules of infer/conversion.h.
 *
 * Inputs and weights stay as they are, and each node converts what it reads. So the precision may
 * change between any two nodes. */
#ifndef ENGINE_EXEC_PRECISION_H
#define ENGINE_EXEC_PRECISION_H

#include "engine/exec/runtime.h"
#include "engine/infer/conversion.h"

/* "native" is DTYPE_UNKNOWN. False for a word that is no precision. */
bool precision_from_name(const char *name, enum dtype *precision);
const char *precision_name(enum dtype precision);

struct conversion precision_conversion(const struct runtime *runtime,
                                       const struct run_mode *run_mode);

/* The task's inputs as its node reads them; NULL on failure. They are lent to the run's arena. */
struct value **precision_hold_inputs(const struct runtime *runtime,
                                     const struct conversion *conversion, enum treatment treatment,
                                     const struct node_task *task, const struct device *device);

/* The same for a node with subgraphs. */
struct value **precision_enter(const struct runtime *runtime, const struct run_mode *run_mode,
                               const struct node *node, struct op_run *run,
                               struct value **operands);

/* Replaces each of a task's held inputs with its rounded elements in the input's own type. */
bool precision_widen_inputs(const struct runtime *runtime, const struct node_task *task,
                            struct value **held);

/* Replaces each output with one in `precision`. On failure, all are released. */
bool precision_hold_outputs(const struct runtime *runtime, const struct node *node,
                            struct op_run *run, enum dtype precision, struct value **outputs);

/* Gives a loop's results and what it has gathered one type, so that they can be stacked. */
bool precision_settle_iteration(const struct runtime *runtime, const struct graph_run *finished,
                                struct op_run *run, struct op_iteration *iteration);

/* A reference to the value with its floats, those in sequences too, in the type that the model
 * gives the edge. */
struct value *precision_restore(const struct runtime *runtime, const struct edge *edge,
                                const struct value *value, struct error *error);

#endif
