/* Packed weights in the layout of a `code_tile`, kept beside the weights or made as they are
 * needed, and the products that run on them. */
#ifndef ENGINE_KERNELS_QUANTIZED_PACKED_TILES_H
#define ENGINE_KERNELS_QUANTIZED_PACKED_TILES_H

#include "engine/kernels/quantized/packed_gemm.h"

/* Whether the layout can hold the product's weights, and its other side is float32. */
bool packed_tiles_fit(const struct packed_gemm *gemm);

/* With A rounded to int8 by spans, or as it is; the latter needs `multiply_floats`. */
bool packed_tiles_multiply(struct machine *machine, const struct packed_gemm *gemm, bool rounds,
                           struct error *error);

#endif
