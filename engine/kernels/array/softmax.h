/* Softmax and its logarithm along one axis. */
#ifndef ENGINE_KERNELS_ARRAY_SOFTMAX_H
#define ENGINE_KERNELS_ARRAY_SOFTMAX_H

#include "engine/kernels/array/reduce.h"
#include "engine/tensor/dtype.h"

/* `dtype` is F32 or F64, and the two arrays must not overlap. A row that holds NaN or +Inf, or
 * nothing but -Inf, becomes NaN. */
void softmax_along(const struct machine *machine, enum dtype dtype, void *target,
                   const void *source, struct axis_split split, bool logarithm);

#endif
