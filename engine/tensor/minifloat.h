/* The bits of the floats narrower than 32 bits. Every encoder rounds to nearest, ties to even. */
#ifndef ENGINE_TENSOR_MINIFLOAT_H
#define ENGINE_TENSOR_MINIFLOAT_H

#include <string.h>

#include "engine/tensor/dtype.h"

static inline uint32_t float_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The 16-bit types select with masks and never branch, so that loops over them vectorise. */
static inline uint32_t select_bits(bool first, uint32_t a, uint32_t b)
{
    uint32_t mask = 0U - first;
    return (a & mask) | (b & ~mask);
}

static inline float f16_decode(uint16_t half)
{
    uint32_t magnitude = half & 0x7fffU;
    uint32_t normal = (magnitude << 13) + ((127U - 15) << 23);
    uint32_t subnormal = float_bits((float)(int32_t)magnitude * 0x1p-24F);
    uint32_t bits = select_bits(magnitude < 0x400, subnormal, normal);
    bits |= select_bits(magnitude >= 0x7c00, 0x7f800000, 0);
    return float_from_bits(bits | (half & 0x8000U) << 16);
}

static inline uint16_t f16_encode(float x)
{
    uint32_t magnitude = float_bits(x) & 0x7fffffff;
    uint32_t normal = (magnitude - ((127U - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* A float's step just above 0.5 is f16's least subnormal, so the sum does the rounding. */
    uint32_t subnormal = float_bits(float_from_bits(magnitude) + 0.5F) - float_bits(0.5F);
    uint32_t bits = select_bits(magnitude < float_bits(0x1p-14F), subnormal, normal);
    bits = select_bits(magnitude >= float_bits(65520.0F), 0x7c00, bits);
    bits = select_bits(magnitude > 0x7f800000, 0x7e00, bits);
    return (uint16_t)(bits | (float_bits(x) >> 16 & 0x8000));
}

static inline float bf16_decode(uint16_t half)
{
    return float_from_bits((uint32_t)half << 16);
}

static inline uint16_t bf16_encode(float x)
{
    uint32_t bits = float_bits(x);
    uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return (uint16_t)select_bits((bits & 0x7fffffff) > 0x7f800000, bits >> 16 | 0x40, rounded);
}

/* For TYPES_MINIFLOAT. What is too large becomes Inf or else NaN; 4 and 6 bits have neither,
 * and clamp. */
float minifloat_decode(enum dtype dtype, uint8_t code);
uint8_t minifloat_encode(enum dtype dtype, float x);

#endif
