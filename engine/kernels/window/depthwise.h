/* The usual depthwise convolutions in float32, read straight from the image: square windows of 3 or
 * 5 on two axes, with a stride of 1 or 2. stencil.h takes the others. */
#ifndef ENGINE_KERNELS_WINDOW_DEPTHWISE_H
#define ENGINE_KERNELS_WINDOW_DEPTHWISE_H

#include "engine/kernels/machine.h"
#include "engine/kernels/window/convolve.h"

bool depthwise_suits(const struct convolution *convolution);
void depthwise_run(const struct machine *machine, const struct convolution *convolution);

#endif
