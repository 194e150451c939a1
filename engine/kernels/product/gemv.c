#include "engine/kernels/product/gemv.h"

#include <string.h>

#include "engine/base/simd.h"

enum {
    STREAMS = 8, /* rows of B read at once, which keeps the memory busy */
    LANES = 32,  /* partial sums of a dot product */
    LEAD = 1024, /* elements by which fetching leads there */
};

/* The sums of `x`, whose elements lie `step` apart, against B: as a combination of its rows, or as
 * a dot product with each stored row where it is transposed. */
#define DEFINE_ROW(name, T, scale_type) \
    ALWAYS_INLINE void name##_combine(T *restrict sums, const T *x, int64_t step, \
                                      const struct gemm *g) \
    { \
        const T *b = g->b.data; \
        int64_t n = g->n, stride = g->b.stride, i = 0; \
        memset(sums, 0, (size_t)n * sizeof(T)); \
        for (; i + STREAMS <= g->k; i += STREAMS) { \
            T factors[STREAMS]; \
            for (int s = 0; s < STREAMS; s++) \
                factors[s] = x[(i + s) * step]; \
            for (int64_t j = 0; j < n; j++) { \
                T sum = factors[0] * b[i * stride + j]; \
                _Pragma("GCC unroll 8") for (int s = 1; s < STREAMS; s++) sum += \
                    factors[s] * b[(i + s) * stride + j]; \
                sums[j] += sum; \
            } \
        } \
        for (; i < g->k; i++) \
            for (int64_t j = 0; j < n; j++) \
                sums[j] += x[i * step] * b[i * stride + j]; \
    } \
\
    ALWAYS_INLINE T name##_dot(const T *x, int64_t step, const T *y, int64_t count) \
    { \
        T sum = 0; \
        int64_t i = 0; \
        if (step == 1 && count >= LANES) { \
            typedef T part __attribute__((vector_size(32), aligned(sizeof(T)), may_alias)); \
            enum { PARTS = LANES * sizeof(T) / sizeof(part) }; \
            part parts[PARTS] = { 0 }; \
            for (; i + LANES <= count; i += LANES) { \
                __builtin_prefetch(y + i + LEAD, 0, 2); \
                __builtin_prefetch(y + i + LEAD + LANES / 2, 0, 2); \
                _Pragma("GCC unroll 8") for (int p = 0; p < PARTS; p++) parts[p] += \
                    ((const part *)(x + i))[p] * ((const part *)(y + i))[p]; \
            } \
            T lanes[LANES]; \
            memcpy(lanes, parts, sizeof lanes); \
            for (int l = 0; l < LANES / 4; l++) \
                sum += (lanes[l] + lanes[l + 8]) + (lanes[l + 16] + lanes[l + 24]); \
        } \
        for (; i < count; i++) \
            sum += x[i * step] * y[i]; \
        return sum; \
    } \
\
    SIMD_CLONES static void name(const struct gemm *g, int64_t row) \
    { \
        T sums[GEMV_COLUMNS]; \
        T alpha = (T)(scale_type)g->alpha, beta = (T)(scale_type)g->beta; \
        const T *x = (const T *)g->a.data + row * (g->a.transposed ? 1 : g->a.stride); \
        int64_t step = g->a.transposed ? g->a.stride : 1, n = g->n; \
        if (g->b.transposed) \
            for (int64_t j = 0; j < n; j++) \
                sums[j] = name##_dot(x, step, (const T *)g->b.data + j * g->b.stride, g->k); \
        else \
            name##_combine(sums, x, step, g); \
        __typeof__(T) *c = (T *)g->c + row * g->c_stride; \
        for (int64_t j = 0; j < n; j++) \
            c[j] = beta != 0 ? alpha * sums[j] + beta * c[j] : alpha * sums[j]; \
    }

DEFINE_ROW(row_f32, float, double)
DEFINE_ROW(row_f64, double, double)
DEFINE_ROW(row_integer, uint64_t, int64_t)

void gemv_multiply(const struct gemm *gemm)
{
    for (int64_t row = 0; row < gemm->m; row++) {
        if (gemm->dtype == DTYPE_F32)
            row_f32(gemm, row);
        else if (gemm->dtype == DTYPE_F64)
            row_f64(gemm, row);
        else
            row_integer(gemm, row);
    }
}
