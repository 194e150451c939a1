/* Looking into a tensor where it lies. On a GPU the work is done there, and only the answer is
 * copied. These fail only for lack of memory, or where the GPU does. */
#ifndef ENGINE_KERNELS_ARRAY_INSPECT_H
#define ENGINE_KERNELS_ARRAY_INSPECT_H

#include "engine/kernels/array/statistics.h"
#include "engine/kernels/array/strided.h"
#include "engine/kernels/machine.h"

/* As those of statistics.h. */
bool inspect_statistics(const struct machine *machine, const struct value *tensor,
                        struct statistics *statistics, struct error *error);
bool inspect_histogram(const struct machine *machine, const struct value *tensor, double low,
                       double high, int64_t *counts, int bins, struct error *error);
bool inspect_nonfinite(const struct machine *machine, const struct value *value, unsigned *found,
                       struct error *error);

/* A new tensor of the elements along `layout`, on the side where `tensor` is. */
struct value *inspect_part(const struct machine *machine, const struct value *tensor,
                           const struct layout *layout, const struct shape *shape,
                           struct error *error);

#endif
