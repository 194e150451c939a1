/* Convolution and its transpose, on tensors laid out as images, channels, spatial axes. */
#ifndef ENGINE_KERNELS_WINDOW_CONVOLVE_H
#define ENGINE_KERNELS_WINDOW_CONVOLVE_H

#include "engine/kernels/window/window.h"

struct machine;

struct convolution {
    enum dtype dtype; /* F32 or F64; for `convolve` also I64 */
    struct window window;
    int64_t images, groups;
    int64_t inputs, outputs; /* channels of `x` and `y` in one group */
    const void *x, *weights;
    const void *bias; /* may be NULL */
    void *y;          /* not empty */
};

/* The window slides over `x`. The weights are [groups, outputs, inputs, taps]. */
bool convolve(struct machine *machine, const struct convolution *convolution, struct error *error);

/* The window slides over `y`, with a position for each element in a plane of `x`. The weights are
 * [groups, inputs, outputs, taps]. */
bool convolve_transposed(struct machine *machine, const struct convolution *convolution,
                         struct error *error);

#endif
