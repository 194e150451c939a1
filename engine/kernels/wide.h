/* Vectors of floats in AVX2's and AVX-512's registers, with one set of operations on both.
 *
 * A kernel is written once, in a header that each_width.h compiles for both. There WIDE(name) is
 * the name for the width at hand. A mask chooses lanes, and the others touch no memory. */
#ifndef ENGINE_KERNELS_WIDE_H
#define ENGINE_KERNELS_WIDE_H

#include "engine/base/memory.h"
#include "engine/base/simd.h"
#include "engine/kernels/instructions.h"

/* The floats in a vector on this processor; 0 where it has neither set. */
static inline int wide_lanes(void)
{
    if (instructions_usable(INSTRUCTIONS_AVX512))
        return 16;
    return instructions_usable(INSTRUCTIONS_AVX2) ? 8 : 0;
}

#ifdef __x86_64__
#include <immintrin.h>

/* The version of a kernel's function for this processor, whose `wide_lanes` must not be 0. */
#define WIDEST(name) (wide_lanes() == 16 ? name##_avx512 : name##_avx2)

#define FOR_AVX2 __attribute__((target("avx2,fma")))
#define FOR_AVX512 __attribute__((target("avx512f")))

typedef float floats_avx2 __attribute__((vector_size(32), aligned(4), may_alias));
typedef int32_t ints_avx2 __attribute__((vector_size(32), aligned(4), may_alias));
typedef __m256i mask_avx2;

typedef float floats_avx512 __attribute__((vector_size(64), aligned(4), may_alias));
typedef int32_t ints_avx512 __attribute__((vector_size(64), aligned(4), may_alias));
typedef __mmask16 mask_avx512;

/* A bit for each lane from `begin` up to, and without, `end`. Both may lie outside the vector. */
ALWAYS_INLINE unsigned lane_bits(int64_t begin, int64_t end)
{
    return ((1U << clamp_i64(end, 0, 16)) - 1) & ~((1U << clamp_i64(begin, 0, 16)) - 1);
}

FOR_AVX2 ALWAYS_INLINE mask_avx2 mask_of_avx2(unsigned bits)
{
    const ints_avx2 each = { 1, 2, 4, 8, 16, 32, 64, 128 };
    return (mask_avx2)((each & (int32_t)bits) == each);
}

FOR_AVX512 ALWAYS_INLINE mask_avx512 mask_of_avx512(unsigned bits)
{
    return (mask_avx512)bits;
}

/* A bit for each lane that is at least 0 and below `limit`, which is positive. */
FOR_AVX2 ALWAYS_INLINE unsigned within_avx2(ints_avx2 x, int32_t limit)
{
    return (unsigned)_mm256_movemask_ps((__m256)((x >= 0) & (x < limit)));
}

FOR_AVX512 ALWAYS_INLINE unsigned within_avx512(ints_avx512 x, int32_t limit)
{
    return _mm512_cmplt_epu32_mask((__m512i)x, _mm512_set1_epi32(limit));
}

/* The other lanes are 0. */
FOR_AVX2 ALWAYS_INLINE floats_avx2 load_avx2(const float *from, mask_avx2 mask)
{
    return _mm256_maskload_ps(from, mask);
}

FOR_AVX512 ALWAYS_INLINE floats_avx512 load_avx512(const float *from, mask_avx512 mask)
{
    return _mm512_maskz_loadu_ps(mask, from);
}

FOR_AVX2 ALWAYS_INLINE void store_avx2(float *to, mask_avx2 mask, floats_avx2 x)
{
    _mm256_maskstore_ps(to, mask, x);
}

FOR_AVX512 ALWAYS_INLINE void store_avx512(float *to, mask_avx512 mask, floats_avx512 x)
{
    _mm512_mask_storeu_ps(to, mask, x);
}

/* a * b + c, rounded once. */
FOR_AVX2 ALWAYS_INLINE floats_avx2 fused_avx2(floats_avx2 a, floats_avx2 b, floats_avx2 c)
{
    return _mm256_fmadd_ps(a, b, c);
}

FOR_AVX512 ALWAYS_INLINE floats_avx512 fused_avx512(floats_avx512 a, floats_avx512 b,
                                                    floats_avx512 c)
{
    return _mm512_fmadd_ps(a, b, c);
}

/* Each chosen lane takes the lane of `x` that `lanes` names. The others are those of `rest`. */
FOR_AVX2 ALWAYS_INLINE floats_avx2 pick_avx2(floats_avx2 rest, mask_avx2 mask, floats_avx2 x,
                                             ints_avx2 lanes)
{
    return _mm256_blendv_ps(rest, _mm256_permutevar8x32_ps(x, (__m256i)lanes), (__m256)mask);
}

FOR_AVX512 ALWAYS_INLINE floats_avx512 pick_avx512(floats_avx512 rest, mask_avx512 mask,
                                                   floats_avx512 x, ints_avx512 lanes)
{
    return _mm512_mask_permutexvar_ps(rest, mask, (__m512i)lanes, x);
}

/* Every second lane of `low` and then of `high`, starting with lane `odd`. */
FOR_AVX2 ALWAYS_INLINE floats_avx2 alternate_avx2(floats_avx2 low, floats_avx2 high, bool odd)
{
    __m256 mixed = odd ? _mm256_shuffle_ps(low, high, 0xdd) : _mm256_shuffle_ps(low, high, 0x88);
    return (floats_avx2)_mm256_permute4x64_pd((__m256d)mixed, 0xd8);
}

FOR_AVX512 ALWAYS_INLINE floats_avx512 alternate_avx512(floats_avx512 low, floats_avx512 high,
                                                        bool odd)
{
    const ints_avx512 even = { 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30 };
    return _mm512_permutex2var_ps(low, (__m512i)(even + (int32_t)odd), high);
}

#else
#define WIDEST(name) NULL
#endif

#endif
