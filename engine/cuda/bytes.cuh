/* Arithmetic on four bytes at once. */
#ifndef ENGINE_CUDA_BYTES_CUH
#define ENGINE_CUDA_BYTES_CUH

#include "engine/cuda/task.cuh"

/* The products of four signed bytes with four others, added to `sum`, which wraps. */
static __device__ inline int dot_bytes(int a, int b, int sum)
{
#ifdef __CUDACC__
    return __dp4a(a, b, sum);
#else
    int products = (int8_t)a * (int8_t)b + (int8_t)(a >> 8) * (int8_t)(b >> 8) +
                   (int8_t)(a >> 16) * (int8_t)(b >> 16) + (a >> 24) * (b >> 24);
    return (int)((unsigned)sum + (unsigned)products);
#endif
}

#endif
