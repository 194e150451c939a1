/* Batches of matrix products through cuBLAS, on row-major matrices. */
#ifndef ENGINE_CUDA_PRODUCTS_CUH
#define ENGINE_CUDA_PRODUCTS_CUH

#include "engine/cuda/task.cuh"

/* All in elements. */
struct batched {
    const void *data;
    enum dtype dtype; /* F32, F16 or BF16; the result's may be F32 whatever the factors' is */
    int64_t stride;   /* from one stored row to the next */
    int64_t steps[2]; /* from one matrix to the next, along each axis of the batch */
    bool transposed;
};

/* C = alpha * A * B + beta * C, summed in float32. A is m by k, and B is k by n. */
struct products {
    int64_t m, n, k;
    int64_t counts[2];
    batched a, b, c;
    float alpha, beta;
};

void multiply(task &work, const products &job);

static inline char *element_at(const void *data, enum dtype dtype, int64_t offset)
{
    return (char *)data + offset * (dtype == DTYPE_F32 ? 4 : 2);
}

#endif
