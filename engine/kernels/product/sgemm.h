/* Our own f32 product, for processors with AVX2 and FMA or with AVX-512.
 *
 * A BLAS copies both matrices on every call, which costs most on the thin ones of convolutions.
 * This reads A where it lies, and copies B while it multiplies. Each element of C is one
 * chain of fused multiply-adds, so its bits do not depend on the rows and columns around it. */
#ifndef ENGINE_KERNELS_PRODUCT_SGEMM_H
#define ENGINE_KERNELS_PRODUCT_SGEMM_H

#include "engine/kernels/machine.h"
#include "engine/kernels/product/gemm.h"

enum {
    SGEMM_ROWS = 6,     /* of A that it takes at once */
    SGEMM_COLUMNS = 32, /* a multiple of the columns of B that it takes at once */
};

/* "AVX2" or "AVX-512"; NULL where the processor has neither. */
const char *sgemm_instructions(void);

bool sgemm_takes(const struct gemm *gemm);

/* One product on the calling thread, with its bias but no batches or gathering. `packed` has room
 * for B in whole multiples of SGEMM_COLUMNS. */
void sgemm_multiply(const struct gemm *gemm, float *packed);

#endif
