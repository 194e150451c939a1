/* What padding does to each axis. */
#ifndef ENGINE_KERNELS_ARRAY_PADDING_H
#define ENGINE_KERNELS_ARRAY_PADDING_H

#include "engine/base/memory.h"
#include "engine/tensor/shape.h"

enum pad_mode { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP };

/* A negative amount crops, and only what is left is then reflected, repeated or wrapped. */
struct padding {
    enum pad_mode mode;
    int64_t before[MAX_RANK], after[MAX_RANK];
};

/* The position on an axis of `size` that a position in the result shows, or -1 for the filler. */
ON_ANY_DEVICE int64_t padding_source(const struct padding *padding, int axis, int64_t size,
                                     int64_t position)
{
    int64_t at = position - padding->before[axis];
    if (at >= 0 && at < size)
        return at;
    if (padding->mode == PAD_CONSTANT)
        return -1;
    int64_t first = max_i64(-padding->before[axis], 0);
    int64_t kept = size + min_i64(padding->after[axis], 0) - first;
    if (padding->mode == PAD_EDGE || kept == 1)
        return clamp_i64(at, first, first + kept - 1);
    int64_t period = padding->mode == PAD_WRAP ? kept : 2 * (kept - 1);
    at -= first + floor_divide(at - first, period) * period;
    return first + (at < kept ? at : period - at);
}

#endif
