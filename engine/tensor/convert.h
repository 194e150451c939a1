/* Conversion of elements between any two of TYPES_REAL, with a single rounding.
 *
 * Integers wrap. A float loses its fraction on the way to an integer; NaN becomes 0, and what is
 * out of range stops at the ends of int32 (of the type itself where that is wider) and then wraps.
 */
#ifndef ENGINE_TENSOR_CONVERT_H
#define ENGINE_TENSOR_CONVERT_H

#include "engine/tensor/dtype.h"

/* The two arrays must not overlap. */
void convert(enum dtype to, void *target, enum dtype from, const void *source, int64_t count);

/* The same, but a float target takes its largest finite value for anything larger, Inf included. */
void convert_saturating(enum dtype to, void *target, enum dtype from, const void *source,
                        int64_t count);

/* One element of an array. These are for single values: use `convert` in loops. */
double element_f64(enum dtype dtype, const void *data, int64_t index);
int64_t element_i64(enum dtype dtype, const void *data, int64_t index);

#endif
