/* Products a row at a time: for one row or few elements, and for integers. */
#ifndef ENGINE_KERNELS_PRODUCT_GEMV_H
#define ENGINE_KERNELS_PRODUCT_GEMV_H

#include "engine/kernels/product/gemm.h"

enum { GEMV_COLUMNS = 2048 }; /* the most that it takes */

/* One plain product on the calling thread: no batches, bias or gathering. */
void gemv_multiply(const struct gemm *gemm);

#endif
