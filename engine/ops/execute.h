/* Takes a node through the stages of its operator. */
#ifndef ENGINE_OPS_EXECUTE_H
#define ENGINE_OPS_EXECUTE_H

#include "engine/ops/op.h"

/* An output that `run` writes in another type. */
struct op_staging {
    struct value *written, *output;
    struct op_staging *next;
};

/* Parses a node for `def`, which may be NULL. A failure becomes the `problem`. The defaults that
 * were used are linked in at `defaults`, unless that is NULL. */
struct op op_bind(const struct op_def *def, const struct node *node, struct arena *arena,
                  struct op_default **defaults);

/* Checks the inputs and applies the shape rule. The caller sets `arena`, `error` and, for control
 * flow, `subgraph`; the rest of `infer` is filled in, and `infer->out` holds the answer. There is
 * one input per input of the node. Even after a failure `out` is usable, unless memory ran out:
 * then it is NULL. */
bool op_infer(const struct op *op, struct op_infer *infer, const struct fact *const *inputs);

/* Applies the rule to concrete inputs, allocates the outputs and runs the operator. The caller sets
 * `machine`, `arena`, `error` and `seed`. It hands over a reference to each of the node's outputs,
 * or to none. `millis`, unless NULL, gets the CPU's time in `run` alone. */
bool op_execute(const struct op *op, struct op_run *run, struct value *const *inputs,
                struct value **outputs, double *millis);

/* One iteration of an operator with subgraphs; `outputs` are set once `iteration->graph` comes back
 * NULL. */
bool op_advance(const struct op *op, struct op_run *run, struct value *const *inputs,
                struct op_iteration *iteration, struct value **outputs);

#endif
