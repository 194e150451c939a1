/* Our own f32 product, for processors with AVX2 and FMA or with AVX-512.
 *
 * A BLAS copies both matrices on every call, which costs most on thin ones. This reads A where it
 * lies. B is read in strips: a weight's are kept, and others are made as the product goes.
 *
 * An element of C is a sum of chains of fused multiply-adds, whose length follows from the depth
 * alone. So its bits depend neither on the tiles nor on where the strips come from. */
#ifndef ENGINE_KERNELS_PRODUCT_SGEMM_H
#define ENGINE_KERNELS_PRODUCT_SGEMM_H

#include "engine/kernels/machine.h"
#include "engine/kernels/product/gemm.h"

/* "AVX2" or "AVX-512"; NULL where the processor has neither. */
const char *sgemm_instructions(void);

bool sgemm_takes(const struct gemm *gemm);

/* `gemm_run` for a product that it takes and that is not empty. */
bool sgemm_run(const struct machine *machine, const struct gemm *gemm, struct error *error);

#endif
