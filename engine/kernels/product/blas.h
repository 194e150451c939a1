/* OpenBLAS, loaded when the first product needs it, and always called single-threaded. */
#ifndef ENGINE_KERNELS_PRODUCT_BLAS_H
#define ENGINE_KERNELS_PRODUCT_BLAS_H

#include "engine/kernels/machine.h"
#include "engine/kernels/product/gemm.h"

/* Makes `machine->blas` ready for all of the machine's threads. Cheap once it is. */
bool blas_open(struct machine *machine, struct error *error);

/* The kernel that it chose for this processor, as in "OpenBLAS 0.3.21 Zen". */
struct label blas_describe(const struct blas *blas);

/* Whether it can take the product: f32 or f64, with sizes that fit its integers. */
bool blas_takes(const struct gemm *gemm);

/* One plain product on the calling thread: no batches, bias or gathering. */
void blas_multiply(struct blas *blas, const struct gemm *gemm);

#endif
