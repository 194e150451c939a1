/* Sums, products and extremes over any set of axes, in an order that the shape alone decides. */
#ifndef ENGINE_KERNELS_ARRAY_REDUCE_H
#define ENGINE_KERNELS_ARRAY_REDUCE_H

#include "engine/kernels/axis_split.h"

struct machine;
struct value;

/* Reduces the axes marked in `reduced`, which may be none. `source` is not empty, and `target` has
 * its compute class. A GPU reads only those classes, F16 and BF16. Integers wrap. Fails only for
 * lack of memory. */
bool reduce_axes(const struct machine *machine, enum reduction reduction, void *target,
                 const struct value *source, const bool *reduced, struct error *error);

/* The first or last position along the middle axis at which `source` equals `wanted`, which is
 * [outer, inner] as `positions` is, has the compute class of `source`, and must occur. A NaN
 * equals a NaN. */
void reduce_locate(const struct machine *machine, int64_t *positions, const struct value *source,
                   struct axis_split split, const void *wanted, bool last);

#endif
