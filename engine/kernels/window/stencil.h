/* Windows over single planes of f32, vectorised: depthwise convolution, and sums and maxima. */
#ifndef ENGINE_KERNELS_WINDOW_STENCIL_H
#define ENGINE_KERNELS_WINDOW_STENCIL_H

#include "engine/kernels/machine.h"
#include "engine/kernels/window/window.h"

enum stencil_kind { STENCIL_WEIGHTED, STENCIL_SUM, STENCIL_MAX };

struct stencil {
    enum stencil_kind kind;
    const struct window *window;
    int64_t planes; /* of `x` */
    const float *x;
    float *y;
    float padding;

    /* For STENCIL_WEIGHTED: each plane makes `multiplier` planes of `y`, which take the `filters`
     * sets of weights in turn. `bias` may be NULL. */
    int64_t multiplier, filters;
    const float *weights, *bias;
};

/* False where padding would make a plane far larger than it is, or the window is very large. */
bool stencil_suits(const struct window *window);

bool stencil_run(const struct machine *machine, const struct stencil *stencil, struct error *error);

#endif
