/* The product of packed weights with rows that are rounded to int8. Each span of a row gets the
 * scale that takes its largest magnitude to 127. A span's sum is exact, in integers, and the spans
 * are added in order, in float32. */
#include <math.h>
#include <string.h>

#include "engine/kernels/product/packed_gemm.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    LARGEST_CODE = 127,
    LONGEST_SPAN = 256, /* a span is a block of the weights, or this much of a longer one */
    USUAL_SPAN = 32,
    TILE_COLUMNS = 16,
};

struct job {
    const struct packed_gemm *gemm;
    int64_t span, spans; /* the length of one, and their number in a row */

    /* For each span of each row. Its codes are in the order in which weights unpack fastest: those
     * that meet the lowest bits of each byte, then those that meet the next bits. */
    int16_t *codes;
    float *scales;
    int32_t *sums;
};

static void round_span(const struct job *job, int64_t at, const float *x, int64_t count)
{
    const int64_t planes = 8 / job->gemm->b.bits, bytes = job->span / planes;
    int16_t *codes = job->codes + at * job->span;
    float peak = 0;
    bool finite = true;
    for (int64_t i = 0; i < count; i++) {
        peak = fabsf(x[i]) > peak ? fabsf(x[i]) : peak;
        finite &= isfinite(x[i]) != 0;
    }
    memset(codes, 0, (size_t)job->span * sizeof *codes);
    job->scales[at] = finite ? peak / LARGEST_CODE : NAN; /* no code could carry it on */
    job->sums[at] = 0;
    float factor = LARGEST_CODE / peak;
    for (int64_t plane = 0; finite && isfinite(factor) && plane < planes; plane++)
        for (int64_t i = plane, byte = 0; i < count; i += planes, byte++)
            job->sums[at] += codes[plane * bytes + byte] = (int16_t)lrintf(x[i] * factor);
}

static void round_rows(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct job *job = context;
    const int64_t depth = job->gemm->b.depth;
    for (int64_t row = begin; row < end; row++)
        for (int64_t i = 0; i < job->spans; i++)
            round_span(job, row * job->spans + i,
                       (const float *)job->gemm->a + row * depth + i * job->span,
                       min_i64(job->span, depth - i * job->span));
}

ALWAYS_INLINE int32_t span_product(const int16_t *codes, const uint8_t *weights, int bits, int span)
{
    const int bytes = span * bits / 8;
    int32_t sum = 0;
#pragma GCC unroll 1
    for (int i = 0; i < bytes; i++) {
        int16_t products = 0; /* at most 127 * 255 */
        for (int plane = 0; plane < 8 / bits; plane++)
            products = (int16_t)(products + codes[plane * bytes + i] *
                                                (weights[i] >> plane * bits & ((1 << bits) - 1)));
        sum += products;
    }
    return sum;
}

ALWAYS_INLINE void multiply_tile(const struct job *job, int64_t begin, int64_t end, int bits,
                                 int span)
{
    const struct packed_matrix *b = &job->gemm->b;
    const int block_shift = __builtin_ctzll((uint64_t)(b->block_size / span));
    const int64_t column_bytes = packed_bytes(b->blocks * b->block_size, bits);
    for (int64_t row = 0; row < job->gemm->rows; row++) {
        for (int64_t column = begin; column < end; column++) {
            const uint8_t *weights = b->bytes + column * column_bytes;
            float total = 0;
            for (int64_t i = 0, at = row * job->spans; i < job->spans; i++, at++) {
                int64_t block = i >> block_shift;
                int32_t sum = span_product(job->codes + at * span, weights + i * (span * bits / 8),
                                           bits, span) -
                              (int32_t)packed_zero(b, column, block, bits) * job->sums[at];
                total += (float)sum * (job->scales[at] * b->scales[column * b->blocks + block]);
            }
            ((float *)job->gemm->c)[row * b->columns + column] += total;
        }
    }
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

enum { LANES = 8, TILE_ROWS = 16 };

/* The sum of each of eight vectors. */
AVX2 ALWAYS_INLINE __m256i sum_each(const __m256i *x)
{
    __m256i low = _mm256_hadd_epi32(_mm256_hadd_epi32(x[0], x[1]), _mm256_hadd_epi32(x[2], x[3]));
    __m256i high = _mm256_hadd_epi32(_mm256_hadd_epi32(x[4], x[5]), _mm256_hadd_epi32(x[6], x[7]));
    return _mm256_add_epi32(_mm256_permute2x128_si256(low, high, 0x20),
                            _mm256_permute2x128_si256(low, high, 0x31));
}

/* `multiply_tile` for 4 bits in the usual span, to the bit, with a column in each lane. */
AVX2 static void multiply_eight(const struct job *job, int64_t column, int64_t row, int64_t rows)
{
    const struct packed_matrix *b = &job->gemm->b;
    __m256 totals[TILE_ROWS] = { 0 };
    for (int64_t span = 0; span < job->spans; span++) {
        __m256i low[LANES], high[LANES], products[LANES];
        __v8sf scales = { 0 };
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++) {
            int64_t block = (column + lane) * b->blocks + span;
            __m256i bytes = _mm256_cvtepu8_epi16(
                _mm_loadu_si128((const void *)(b->bytes + block * (USUAL_SPAN / 2))));
            __m256i zero = _mm256_set1_epi16((int16_t)packed_zero(b, column + lane, span, 4));
            low[lane] = _mm256_sub_epi16(_mm256_and_si256(bytes, _mm256_set1_epi16(15)), zero);
            high[lane] = _mm256_sub_epi16(_mm256_srli_epi16(bytes, 4), zero);
            scales[lane] = b->scales[block];
        }
        for (int64_t i = 0, at = row * job->spans + span; i < rows; i++, at += job->spans) {
            const int16_t *codes = job->codes + at * USUAL_SPAN;
            __m256i first = _mm256_loadu_si256((const void *)codes);
            __m256i second = _mm256_loadu_si256((const void *)(codes + USUAL_SPAN / 2));
#pragma GCC unroll 8
            for (int lane = 0; lane < LANES; lane++)
                products[lane] = _mm256_add_epi32(_mm256_madd_epi16(first, low[lane]),
                                                  _mm256_madd_epi16(second, high[lane]));
            totals[i] += _mm256_cvtepi32_ps(sum_each(products)) * (job->scales[at] * scales);
        }
    }
    for (int64_t i = 0; i < rows; i++) {
        float *c = (float *)job->gemm->c + (row + i) * b->columns + column;
        _mm256_storeu_ps(c, _mm256_loadu_ps(c) + totals[i]);
    }
}
#endif

SIMD_CLONES static void multiply_columns(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct job *job = context;
    const int bits = job->gemm->b.bits, span = (int)job->span;
#ifdef __x86_64__
    bool in_lanes = bits == 4 && span == USUAL_SPAN && __builtin_cpu_supports("avx2");
    for (; in_lanes && begin + LANES <= end; begin += LANES)
        for (int64_t row = 0; row < job->gemm->rows; row += TILE_ROWS)
            multiply_eight(job, begin, row, min_i64(TILE_ROWS, job->gemm->rows - row));
#endif
    if (bits == 4 && span == USUAL_SPAN)
        multiply_tile(job, begin, end, 4, USUAL_SPAN);
    else if (bits == 4)
        multiply_tile(job, begin, end, 4, span);
    else if (bits == 8)
        multiply_tile(job, begin, end, 8, span);
    else
        multiply_tile(job, begin, end, 2, span);
}

bool packed_gemm_has_int8(const struct packed_gemm *gemm)
{
    const struct packed_matrix *b = &gemm->b;
    int64_t size = b->block_size;
    return gemm->dtype == DTYPE_F32 && !b->zeros && !b->groups && !(size & (size - 1)) &&
           (b->bits == 2 ? size >= 32 && size <= 128 : size >= 16);
}

bool packed_gemm_int8(struct machine *machine, const struct packed_gemm *gemm, struct error *error)
{
    struct job job = { .gemm = gemm, .span = min_i64(gemm->b.block_size, LONGEST_SPAN) };
    job.spans = ceil_divide(gemm->b.depth, job.span);
    struct value *room[] = {
        tensor_new(machine->pool, DTYPE_I16, SHAPE(gemm->rows, job.spans, job.span), error),
        tensor_new(machine->pool, DTYPE_F32, SHAPE(gemm->rows, job.spans), error),
        tensor_new(machine->pool, DTYPE_I32, SHAPE(gemm->rows, job.spans), error),
    };
    bool ok = room[0] && room[1] && room[2];
    if (ok) {
        job.codes = room[0]->data;
        job.scales = room[1]->data;
        job.sums = room[2]->data;
        parallel_for(machine, gemm->rows, parallel_tile(gemm->b.depth), round_rows, &job);
        parallel_for(machine, gemm->b.columns, TILE_COLUMNS, multiply_columns, &job);
    }
    values_release(room, COUNT_OF(room));
    return ok && (!machine_cancelled(machine) || error_interrupted(error));
}
