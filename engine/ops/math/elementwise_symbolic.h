/* Elementwise operators on symbolic elements, as exporters use them to compute shapes. */
#ifndef ENGINE_OPS_MATH_ELEMENTWISE_SYMBOLIC_H
#define ENGINE_OPS_MATH_ELEMENTWISE_SYMBOLIC_H

#include "engine/ops/op.h"

/* For any row whose params are a `struct elementwise`. */
struct dim elementwise_symbolic(const struct op_infer *infer, const struct dim *x);
struct dim where_symbolic(const struct op_infer *infer, const struct dim *x);

#endif
