#include "engine/kernels/product/integer_gemm.h"

#include <stdalign.h>
#include <string.h>

#include "engine/base/simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    WIDTH = 16,  /* columns in a panel */
    HEIGHT = 6,  /* rows whose sums fit in the registers */
    PAIRS = 128, /* a panel's depth, in pairs of rows; it stays in the first-level cache */
    PANELS = INTEGER_GEMM_COLUMNS / WIDTH,
};

/* Columns of B less their zero points, with the elements of each two rows side by side. */
struct panel {
    alignas(32) int16_t pairs[PAIRS][2 * WIDTH];
};

/* Adds the product of some rows of A and a panel to `c`, or stores it there. */
struct strip {
    const int16_t *a;
    const struct panel *panel;
    int32_t *c;
    int64_t a_stride, c_stride, rows, pairs;
    bool adds;
};

struct centering {
    int16_t *a;
    const struct value *bytes;
    const int16_t *zeros;
    int64_t depth;
};

/* With `flip` 128 it reads the byte as signed, and with 0 as unsigned. */
ALWAYS_INLINE int16_t centered(uint8_t byte, uint8_t flip, int16_t zero)
{
    return (int16_t)((uint8_t)(byte ^ flip) - flip - zero);
}

SIMD_CLONES static void center_rows(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct centering *job = context;
    int64_t depth = job->depth;
    uint8_t flip = job->bytes->dtype == DTYPE_I8 ? 128 : 0;
    for (int64_t row = begin; row < end; row++) {
        int16_t *restrict target = job->a + row * integer_gemm_pitch(depth), zero = job->zeros[row];
        const uint8_t *source = tensor_at(job->bytes, row * depth);
        for (int64_t i = 0; i < depth; i++)
            target[i] = centered(source[i], flip, zero);
        if (depth % 2)
            target[depth] = 0;
    }
}

void integer_gemm_center(const struct machine *machine, int16_t *a, const struct value *bytes,
                         const int16_t *zeros, int64_t rows, int64_t depth)
{
    parallel_for(machine, rows, parallel_tile(depth), center_rows,
                 &(struct centering){ a, bytes, zeros, depth });
}

ALWAYS_INLINE void pack_pair(int16_t *restrict target, const uint8_t *restrict upper,
                             const uint8_t *restrict lower, const int16_t *restrict zeros,
                             uint8_t flip, int64_t width)
{
#pragma GCC unroll 1
    for (int64_t i = 0; i < width; i++) {
        target[2 * i] = centered(upper[i], flip, zeros[i]);
        target[2 * i + 1] = centered(lower[i], flip, zeros[i]);
    }
}

SIMD_CLONES static void pack(struct panel *panels, const struct integer_gemm *gemm, int64_t row,
                             int64_t pairs, int64_t column, int64_t columns)
{
    uint8_t flip = gemm->b_signed ? 128 : 0;
    const int16_t *zeros = gemm->b_zeros + column;
    alignas(32) int16_t line[2 * INTEGER_GEMM_COLUMNS] = { 0 };
    for (int64_t pair = 0; pair < pairs; pair++, row += 2) {
        const uint8_t *upper = (const uint8_t *)gemm->b + row * gemm->b_stride + column;
        /* A last odd row is paired with itself, and A has a zero there. */
        const uint8_t *lower = row + 1 < gemm->depth ? upper + gemm->b_stride : upper;
        if (row + 17 < gemm->depth) {
            __builtin_prefetch(upper + 16 * gemm->b_stride);
            __builtin_prefetch(lower + 16 * gemm->b_stride);
        }
        pack_pair(line, upper, lower, zeros, flip, columns);
        for (int64_t i = 0; i < PANELS; i++)
            for (int j = 0; j < 2 * WIDTH; j++)
                panels[i].pairs[pair][j] = line[i * 2 * WIDTH + j];
    }
}

static void multiply_portably(const struct strip *strip, int64_t width)
{
    for (int64_t row = 0; row < strip->rows; row++) {
        const int16_t *a = strip->a + row * strip->a_stride;
        int32_t *c = strip->c + row * strip->c_stride, sums[WIDTH] = { 0 };
        for (int64_t pair = 0; pair < strip->pairs; pair++) {
            const int16_t *b = strip->panel->pairs[pair];
            for (int64_t i = 0; i < WIDTH; i++)
                sums[i] += a[2 * pair] * b[2 * i] + a[2 * pair + 1] * b[2 * i + 1];
        }
        for (int64_t i = 0; i < width; i++)
            c[i] = (int32_t)((uint32_t)sums[i] + (strip->adds ? (uint32_t)c[i] : 0));
    }
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

/* It multiplies 16-bit numbers, because the instruction for bytes saturates. */
AVX2 ALWAYS_INLINE void multiply_rows(const struct strip *strip, int64_t first, const int height,
                                      const __m256i *masks, bool whole)
{
    const int16_t *a = strip->a + first * strip->a_stride;
    const int64_t stride = strip->a_stride, pairs = strip->pairs;
    const __m256i *b = (const __m256i *)strip->panel->pairs;
    __m256i sums[HEIGHT][2];
#pragma GCC unroll 6
    for (int row = 0; row < height; row++)
        sums[row][0] = sums[row][1] = _mm256_setzero_si256();
    for (int64_t pair = 0; pair < pairs; pair++) {
#pragma GCC unroll 6
        for (int row = 0; row < height; row++) {
            int32_t both;
            memcpy(&both, a + row * stride + 2 * pair, sizeof both);
            __m256i x = _mm256_set1_epi32(both);
            sums[row][0] = _mm256_add_epi32(sums[row][0], _mm256_madd_epi16(x, b[2 * pair]));
            sums[row][1] = _mm256_add_epi32(sums[row][1], _mm256_madd_epi16(x, b[2 * pair + 1]));
            /* Without this, gcc orders the products so that the sums spill. */
            __asm__ volatile("" : "+x"(sums[row][0]), "+x"(sums[row][1]));
        }
    }
#pragma GCC unroll 12
    for (int i = 0; i < 2 * height; i++) {
        int32_t *c = strip->c + (first + i / 2) * strip->c_stride + (int64_t)(i % 2) * 8;
        __m256i sum = sums[i / 2][i % 2];
        if (strip->adds)
            sum = _mm256_add_epi32(sum, _mm256_maskload_epi32(c, masks[i % 2]));
        if (whole)
            _mm256_storeu_si256((__m256i *)c, sum);
        else
            _mm256_maskstore_epi32(c, masks[i % 2], sum);
    }
}

AVX2 static void multiply_avx2(const struct strip *strip, int64_t width)
{
    const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    const __m256i masks[2] = { _mm256_cmpgt_epi32(_mm256_set1_epi32((int)width), lanes),
                               _mm256_cmpgt_epi32(_mm256_set1_epi32((int)width - 8), lanes) };
    int64_t row = 0;
    for (; row + HEIGHT <= strip->rows; row += HEIGHT)
        multiply_rows(strip, row, HEIGHT, masks, width == WIDTH);
    for (; row + 2 <= strip->rows; row += 2)
        multiply_rows(strip, row, 2, masks, width == WIDTH);
    if (row < strip->rows)
        multiply_rows(strip, row, 1, masks, width == WIDTH);
}
#endif

static void multiply(const struct strip *strip, int64_t width)
{
#ifdef __x86_64__
    if (width > 2 && __builtin_cpu_supports("avx2")) {
        multiply_avx2(strip, width);
        return;
    }
#endif
    multiply_portably(strip, width);
}

void integer_gemm(const struct integer_gemm *gemm)
{
    struct panel panels[PANELS];
    int64_t pitch = integer_gemm_pitch(gemm->depth);
    struct strip strip = { .a_stride = pitch, .c_stride = gemm->c_stride, .rows = gemm->rows };
    for (int64_t column = 0; column < gemm->columns; column += INTEGER_GEMM_COLUMNS) {
        int64_t columns = min_i64(INTEGER_GEMM_COLUMNS, gemm->columns - column);
        for (int64_t row = 0; !row || row < pitch; row += (int64_t)2 * PAIRS) {
            strip.a = gemm->a + row;
            strip.pairs = min_i64(PAIRS, (pitch - row) / 2);
            strip.adds = row > 0;
            pack(panels, gemm, row, strip.pairs, column, columns);
            for (int64_t at = 0; at < columns; at += WIDTH) {
                strip.panel = &panels[at / WIDTH];
                strip.c = gemm->c + column + at;
                multiply(&strip, min_i64(WIDTH, columns - at));
            }
        }
    }
}
