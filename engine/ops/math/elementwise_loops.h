/* The CPU's loops for the expressions in elementwise_list.h. */
#ifndef ENGINE_OPS_MATH_ELEMENTWISE_LOOPS_H
#define ENGINE_OPS_MATH_ELEMENTWISE_LOOPS_H

#include "engine/kernels/array/map.h"
#include "engine/ops/math/elementwise_list.h"

/* Applies a function to as many of `inputs` as it takes, computing in the class of `dtype` (float64
 * where it has no integer form), and rounds the result into `out`. That may lie just where an input
 * of its type and size does. */
void elementwise_apply(const struct machine *machine, enum elementwise_function function,
                       const struct elementwise_constants *constants, enum dtype dtype,
                       struct value *const *inputs, struct value *out);

#endif
