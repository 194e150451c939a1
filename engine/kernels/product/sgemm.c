#include "engine/kernels/product/sgemm.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#include <string.h>

#include "engine/base/simd.h"

#define UNROLLED _Pragma("GCC unroll 6")

/* A panel of a few rows of A, times a strip of B that is one or two vectors wide. */
struct block {
    int64_t rows, columns, depth;
    const float *a, *b, *bias;
    float *c;
    int64_t a_stride, b_stride, c_stride, bias_stride;
    float alpha, beta;
    float *packed; /* where a full panel also copies a full strip to; or NULL */

    /* Memory that is fetched meanwhile, `ahead_step` floats on for each step in depth. All at once,
     * the fetches would wait for one another and hold up the sums. */
    const float *ahead;
    int64_t ahead_step;
};

typedef void block_function(const struct block *block);

#define WIDTH 8
#define NAMED(name) name##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define FUSED _mm256_fmadd_ps
#include "engine/kernels/product/sgemm_block.h"

#define WIDTH 16
#define NAMED(name) name##_avx512
#define TARGET __attribute__((target("avx512f")))
#define FUSED _mm512_fmadd_ps
#include "engine/kernels/product/sgemm_block.h"

const char *sgemm_instructions(void)
{
    if (__builtin_cpu_supports("avx512f"))
        return "AVX-512";
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? "AVX2" : NULL;
}

/* A block whose vectors reach beyond C works on a copy. */
static void multiply_edge(block_function *multiply, const struct block *block)
{
    float copy[SGEMM_ROWS * SGEMM_COLUMNS] = { 0 };
    struct block copied = *block;
    copied.c = copy;
    copied.c_stride = SGEMM_COLUMNS;
    size_t size = (size_t)block->columns * sizeof(float);
    for (int64_t r = 0; block->beta != 0 && r < block->rows; r++)
        memcpy(copy + r * SGEMM_COLUMNS, block->c + r * block->c_stride, size);
    multiply(&copied);
    for (int64_t r = 0; r < block->rows; r++)
        memcpy(block->c + r * block->c_stride, copy + r * SGEMM_COLUMNS, size);
}

/* Packs the columns from `first` on, a few rows at a time. The last strip is filled with zeros. */
ALWAYS_INLINE void pack_from(const struct gemm *g, float *packed, int64_t first, int64_t strip)
{
    const float *b = g->b.data;
    int64_t k = g->k, stride = g->b.stride, whole = g->n - g->n % strip;
    for (int64_t top = 0; first < whole && top < k; top += 8)
        for (int64_t j = first; j < whole; j += strip)
            for (int64_t i = top; i < min_i64(k, top + 8); i++)
                memcpy(packed + j * k + i * strip, b + i * stride + j, (size_t)strip * sizeof *b);
    for (int64_t i = 0; whole < g->n && i < k; i++) {
        float *to = packed + whole * k + i * strip;
        memset(to, 0, (size_t)strip * sizeof *b);
        memcpy(to, b + i * stride + whole, (size_t)(g->n - whole) * sizeof *b);
    }
}

/* A panel stays in the first cache while all of B passes by from the second. The first panel packs
 * the `unpacked` columns for the others, and fetches its next strip; they fetch the next panel. */
ALWAYS_INLINE void multiply_panel(const struct gemm *g, struct block *block, int64_t row,
                                  float *packed, int64_t unpacked, block_function *multiply,
                                  int64_t strip)
{
    int64_t next = row + block->rows;
    for (int64_t j = 0; j < g->n; j += strip) {
        block->columns = min_i64(strip, g->n - j);
        bool fresh = row == 0 && j < unpacked;
        block->b = fresh ? (const float *)g->b.data + j : packed + j * g->k;
        block->b_stride = fresh ? g->b.stride : strip;
        block->c = (float *)g->c + row * g->c_stride + j;
        block->packed = fresh && g->m > SGEMM_ROWS ? packed + j * g->k : NULL;
        if (fresh) {
            block->ahead = block->b + strip;
            block->ahead_step = g->b.stride;
        } else {
            int64_t wanted = min_i64(next + min_i64(j / strip, SGEMM_ROWS - 1), g->m - 1);
            block->ahead = (const float *)g->a.data + wanted * g->a.stride;
            block->ahead_step = 1;
        }
        if (block->columns % (strip / 2))
            multiply_edge(multiply, block);
        else
            multiply(block);
    }
}

ALWAYS_INLINE void multiply_panels(const struct gemm *g, float *packed, block_function *multiply,
                                   int64_t strip)
{
    struct block block = { .depth = g->k,
                           .a_stride = g->a.stride,
                           .c_stride = g->c_stride,
                           .bias_stride = g->bias.stride,
                           .alpha = (float)g->alpha,
                           .beta = (float)g->beta };
    /* Rows that lie a multiple of 2 KB apart compete for a few places in the cache, and a strip of
     * them would not stay there. */
    bool crowded = g->b.stride % 512 == 0 && g->m > SGEMM_ROWS;
    int64_t unpacked = crowded ? 0 : g->n - g->n % strip;
    pack_from(g, packed, unpacked, strip);
    for (int64_t row = 0; row < g->m; row += block.rows) {
        /* Fewer than four rows cannot keep the multipliers busy, so the last two panels share. */
        int64_t left = g->m - row;
        block.rows =
            row && left > SGEMM_ROWS && left < SGEMM_ROWS + 4 ? 4 : min_i64(left, SGEMM_ROWS);
        block.a = (const float *)g->a.data + row * g->a.stride;
        block.bias = g->bias.data ? (const float *)g->bias.data + row * g->bias.stride : NULL;
        multiply_panel(g, &block, row, packed, unpacked, multiply, strip);
    }
}

void sgemm_multiply(const struct gemm *gemm, float *packed)
{
    if (__builtin_cpu_supports("avx512f"))
        multiply_panels(gemm, packed, multiply_block_avx512, 32);
    else
        multiply_panels(gemm, packed, multiply_block_avx2, 16);
}
#else
const char *sgemm_instructions(void)
{
    return NULL;
}

void sgemm_multiply(const struct gemm *gemm, float *packed)
{
    (void)gemm, (void)packed;
}
#endif

bool sgemm_takes(const struct gemm *gemm)
{
    return gemm->dtype == DTYPE_F32 && gemm->k > 0 && !gemm->a.transposed && !gemm->b.transposed &&
           sgemm_instructions();
}
