/* One `struct quantized_loops`. loops.c includes this once for each instruction set, with its
 * TARGET, the WIDTH of its vectors in 32-bit lanes, and its DOT_INSTRUCTION if it has one. */

#define WORDS NAMED(words)
#define INTS NAMED(ints)
#define HALVES NAMED(halves)
#define SHORTS NAMED(shorts)
#define FLOATS NAMED(floats)
typedef uint32_t WORDS __attribute__((vector_size(WIDTH * 4), aligned(4), may_alias));
typedef int32_t INTS __attribute__((vector_size(WIDTH * 4)));
typedef uint16_t HALVES __attribute__((vector_size(WIDTH * 4)));
typedef int16_t SHORTS __attribute__((vector_size(WIDTH * 4)));
typedef float FLOATS __attribute__((vector_size(WIDTH * 4), aligned(4), may_alias));
#define WORDS_AT(address) (*(WORDS *)(address))
#define FLOATS_AT(address) (*(FLOATS *)(address))
#define SPLAT(type, x) ((x) - (type){ 0 })
#define TO_FLOATS(words) __builtin_convertvector((INTS)(words), FLOATS)

/* IN_REGISTER keeps gcc from ordering the products so that the sums spill. */
#if WIDTH == 16
#define INTRINSIC(name) _mm512_##name
#define NATIVE __m512i
#define IN_REGISTER(x) __asm__ volatile("" : "+v"(x))
#elif WIDTH == 8
#define INTRINSIC(name) _mm256_##name
#define NATIVE __m256i
#define IN_REGISTER(x) __asm__ volatile("" : "+x"(x))
#else
#define IN_REGISTER(x) (void)(x)
#endif

/* A byte for each lane. */
TARGET ALWAYS_INLINE WORDS NAMED(widen)(const uint8_t *bytes)
{
#ifdef INTRINSIC
    __m128i narrow = { 0 };
    memcpy(&narrow, bytes, WIDTH);
    return (WORDS)INTRINSIC(cvtepu8_epi32)(narrow);
#else
    return (WORDS){ bytes[0], bytes[1], bytes[2], bytes[3] };
#endif
}

#ifdef DOT_INSTRUCTION
#define QUAD_BYTES 4

/* Adds to each lane the products of its four unsigned and four signed bytes. gcc 12 would surround
 * the intrinsic with moves. */
TARGET ALWAYS_INLINE WORDS NAMED(dot)(WORDS sum, WORDS unsigned_quads, WORDS signed_quads)
{
#if WIDTH == 16
    __asm__(DOT_INSTRUCTION " %2, %1, %0" : "+v"(sum) : "v"(unsigned_quads), "v"(signed_quads));
#else
    __asm__(DOT_INSTRUCTION " %2, %1, %0" : "+x"(sum) : "x"(unsigned_quads), "x"(signed_quads));
#endif
    return sum;
}
#else
#define QUAD_BYTES 8

/* Each lane's two products of 16-bit numbers, added. Each product must fit in 16 bits. */
TARGET ALWAYS_INLINE WORDS NAMED(pair_products)(WORDS x, WORDS y)
{
#ifdef INTRINSIC
    return (WORDS)INTRINSIC(madd_epi16)((NATIVE)x, (NATIVE)y);
#else
    WORDS products = (WORDS)((HALVES)x * (HALVES)y);
    return (WORDS)(((INTS)(products << 16) >> 16) + ((INTS)products >> 16));
#endif
}

/* `dot`, with the unsigned quads as their even and their odd bytes. It multiplies 16-bit numbers,
 * because AVX2's instruction for bytes saturates. */
TARGET ALWAYS_INLINE WORDS NAMED(dot_split)(WORDS sum, WORDS even, WORDS odd, WORDS signed_quads)
{
    sum += NAMED(pair_products)(even, (WORDS)((SHORTS)((HALVES)signed_quads << 8) >> 8));
    sum += NAMED(pair_products)(odd, (WORDS)((SHORTS)signed_quads >> 8));
    IN_REGISTER(sum);
    return sum;
}

TARGET ALWAYS_INLINE WORDS NAMED(dot)(WORDS sum, WORDS unsigned_quads, WORDS signed_quads)
{
    return NAMED(dot_split)(sum, unsigned_quads & 0x00ff00ff, (WORDS)((HALVES)unsigned_quads >> 8),
                            signed_quads);
}
#endif

/* `dot` for unsigned codes of so many bits. Below 8, the instruction for bytes cannot saturate. */
TARGET ALWAYS_INLINE WORDS NAMED(dot_codes)(WORDS sum, WORDS codes, WORDS signed_quads, int bits)
{
#if defined INTRINSIC && !defined DOT_INSTRUCTION
    if (bits < 8) {
        WORDS pairs = (WORDS)INTRINSIC(maddubs_epi16)((NATIVE)codes, (NATIVE)signed_quads);
        sum += NAMED(pair_products)(pairs, SPLAT(WORDS, 0x00010001));
        IN_REGISTER(sum);
        return sum;
    }
#endif
    (void)bits;
    return NAMED(dot)(sum, codes, signed_quads);
}

#include "engine/kernels/quantized/byte_loops.h"
#include "engine/kernels/quantized/code_loops.h"
#ifdef INTRINSIC
#include "engine/kernels/quantized/float_loops.h"
#endif

static const struct quantized_loops NAMED(loops) = {
    .quad_bytes = QUAD_BYTES,
    .pack_row = NAMED(pack_row),
    .pack_columns = NAMED(pack_columns),
    .multiply_bytes = NAMED(multiply_bytes),
    .round_row = NAMED(round_row),
    .multiply_rounded = NAMED(multiply_rounded),
#ifdef INTRINSIC
    .multiply_floats = NAMED(multiply_floats),
#endif
};

#undef DOT_INSTRUCTION
#undef IN_REGISTER
#undef INTRINSIC
#undef NAMED
#undef NATIVE
#undef QUAD_BYTES
#undef TARGET
#undef WIDTH
