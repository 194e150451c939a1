/* Unfolds float32 images straight into the strips that a product reads (product/strips.h). */
#ifndef ENGINE_KERNELS_WINDOW_UNFOLD_STRIPS_H
#define ENGINE_KERNELS_WINDOW_UNFOLD_STRIPS_H

#include "engine/kernels/window/window.h"

/* It needs vectors (wide.h), and offsets that fit their lanes. */
bool unfold_strips_suits(const struct window *window);

/* `window_unfold` into strips of `matrix->stride` columns, one after another. The last one is
 * filled up with zeros to a whole vector. */
void unfold_strips(const struct window *window, const float *image, const struct unfolded *matrix);

#endif
