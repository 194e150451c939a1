#include "engine/tensor/convert.h"

#include <math.h>

#include "engine/base/memory.h"
#include "engine/base/simd.h"
#include "engine/tensor/minifloat.h"

enum { BLOCK = 512 };

union block {
    float f32[BLOCK];
    double f64[BLOCK];
    int64_t i64[BLOCK];
};

/* Sets each element of `target` to an expression in `x`, the matching element of `source`. */
#define EACH(target_type, source_type, expression) \
    do { \
        for (int64_t i = 0; i < count; i++) { \
            source_type x = ((const source_type *)source)[i]; \
            ((target_type *)target)[i] = (target_type)(expression); \
        } \
        return; \
    } while (0)

/* Into the type's own compute class, which is exact. */
SIMD_CLONES static void widen(void *restrict target, enum dtype from, const void *restrict source,
                              int64_t count)
{
    switch (from) {
    case DTYPE_F16:
        EACH(float, uint16_t, f16_decode(x));
    case DTYPE_BF16:
        EACH(float, uint16_t, bf16_decode(x));
    case DTYPE_I32:
        EACH(int64_t, int32_t, x);
    case DTYPE_I16:
        EACH(int64_t, int16_t, x);
    case DTYPE_I8:
    case DTYPE_I4:
    case DTYPE_I2:
        EACH(int64_t, int8_t, x);
    case DTYPE_U32:
        EACH(uint64_t, uint32_t, x);
    case DTYPE_U16:
        EACH(uint64_t, uint16_t, x);
    case DTYPE_U8:
    case DTYPE_U4:
    case DTYPE_U2:
        EACH(uint64_t, uint8_t, x);
    case DTYPE_BOOL:
        EACH(int64_t, uint8_t, x != 0);
    default:
        EACH(float, uint8_t, minifloat_decode(from, x));
    }
}

SIMD_CLONES static void narrow_float(enum dtype to, void *restrict target,
                                     const void *restrict source, int64_t count)
{
    switch (to) {
    case DTYPE_F16:
        EACH(uint16_t, float, f16_encode(x));
    case DTYPE_BF16:
        EACH(uint16_t, float, bf16_encode(x));
    default:
        EACH(uint8_t, float, minifloat_encode(to, x));
    }
}

SIMD_CLONES static void narrow_integer(enum dtype to, void *restrict target,
                                       const void *restrict source, int64_t count)
{
    unsigned bits = dtype_table[to].bits;
    uint64_t mask = bits < 8 ? (1U << bits) - 1 : 0xff;
    uint64_t sign = bits < 8 && dtype_in(to, TYPES_SIGNED) ? mask / 2 + 1 : 0;
    switch (bits) {
    case 64:
        EACH(uint64_t, uint64_t, x);
    case 32:
        EACH(uint32_t, uint64_t, x);
    case 16:
        EACH(uint16_t, uint64_t, x);
    default:
        EACH(uint8_t, uint64_t, ((x & mask) ^ sign) - sign);
    }
}

/* Rounding to odd keeps the trace of what was lost, so a second, coarser rounding is right. */
static float round_to_odd(double x)
{
    float nearest = (float)x;
    if (isnan(x) || nearest == x)
        return nearest;
    return float_from_bits((float_bits(nearest) - (fabsf(nearest) > fabs(x))) | 1);
}

static float unsigned_to_odd(uint64_t x)
{
    if (x >> 53)
        x = (x & ~UINT64_C(0x7ff)) | (x & 0x7ff ? 0x800 : 0);
    return round_to_odd((double)x);
}

static void to_odd_f32(void *target, enum dtype from, const void *source, int64_t count)
{
    if (from == DTYPE_F64)
        EACH(float, double, round_to_odd(x));
    if (from == DTYPE_U64)
        EACH(float, uint64_t, unsigned_to_odd(x));
    EACH(float, int64_t, x < 0 ? -unsigned_to_odd(0 - (uint64_t)x) : unsigned_to_odd((uint64_t)x));
}

static int64_t truncate_for(enum dtype to, double x)
{
    const struct dtype_info *range = &dtype_table[to];
    if (isnan(x) || (range->bits < 8 && (x <= range->lowest - 1 || x >= range->highest + 1)))
        return 0;
    if (dtype_size(to) < 8 && to != DTYPE_U32)
        return x <= INT32_MIN ? INT32_MIN : x >= INT32_MAX ? INT32_MAX : (int32_t)x;
    if (to == DTYPE_U64 && x >= 0x1p63)
        return x >= 0x1p64 ? -1 : (int64_t)(uint64_t)x;
    if (to == DTYPE_U32 && x >= UINT32_MAX)
        return UINT32_MAX;
    return x <= -0x1p63 ? INT64_MIN : x >= 0x1p63 ? INT64_MAX : (int64_t)x;
}

#define FROM_ANY_CLASS(target_type, expression) \
    switch (from) { \
    case DTYPE_F32: \
        EACH(target_type, float, expression); \
    case DTYPE_F64: \
        EACH(target_type, double, expression); \
    case DTYPE_I64: \
        EACH(target_type, int64_t, expression); \
    default: \
        EACH(target_type, uint64_t, expression); \
    }

/* From a compute class to f32, f64 or bool; or to the 64 bits that an integer type is cut from. */
SIMD_CLONES static void change_class(enum dtype to, void *restrict target, enum dtype from,
                                     const void *restrict source, int64_t count)
{
    if (to == DTYPE_F32)
        FROM_ANY_CLASS(float, x)
    if (to == DTYPE_F64)
        FROM_ANY_CLASS(double, x)
    if (to == DTYPE_BOOL)
        FROM_ANY_CLASS(uint8_t, x != 0)
    if (from == DTYPE_F32)
        EACH(int64_t, float, truncate_for(to, x));
    EACH(int64_t, double, truncate_for(to, x));
}

/* Quantised models go between f32 and these all the time, and a detour through 64 bits would not
 * vectorise. */
#define TYPES_SHORT (TYPE(I8) | TYPE(U8) | TYPE(I16) | TYPE(U16) | TYPE(I32))

SIMD_CLONES static void short_to_f32(void *restrict target, enum dtype from,
                                     const void *restrict source, int64_t count)
{
    switch (from) {
    case DTYPE_I32:
        EACH(float, int32_t, x);
    case DTYPE_I16:
        EACH(float, int16_t, x);
    case DTYPE_U16:
        EACH(float, uint16_t, x);
    case DTYPE_I8:
        EACH(float, int8_t, x);
    default:
        EACH(float, uint8_t, x);
    }
}

ALWAYS_INLINE uint32_t truncate_to_i32(float x)
{
    float inside = fabsf(x) < 0x1p31F ? x : 0;
    return (uint32_t)(int32_t)inside | select_bits(x >= 0x1p31F, INT32_MAX, 0) |
           select_bits(x <= -0x1p31F, (uint32_t)INT32_MIN, 0);
}

SIMD_CLONES static void f32_to_short(enum dtype to, void *restrict target,
                                     const void *restrict source, int64_t count)
{
    if (dtype_size(to) == 4)
        EACH(uint32_t, float, truncate_to_i32(x));
    if (dtype_size(to) == 2)
        EACH(uint16_t, float, truncate_to_i32(x));
    EACH(uint8_t, float, truncate_to_i32(x));
}

static void convert_block(enum dtype to, void *target, enum dtype from, const void *source,
                          int64_t count)
{
    union block wide, changed;
    enum dtype wide_type = dtype_compute(from);
    if (from != wide_type) {
        widen(to == wide_type ? target : &wide, from, source, count);
        if (to == wide_type)
            return;
        source = &wide;
    }

    if (to == DTYPE_F32 || to == DTYPE_F64 || to == DTYPE_BOOL) {
        change_class(to, target, wide_type, source, count);
    } else if (dtype_is_float(to)) {
        if (wide_type != DTYPE_F32)
            to_odd_f32(&changed, wide_type, source, count);
        narrow_float(to, target, wide_type == DTYPE_F32 ? source : &changed, count);
    } else {
        if (dtype_is_float(wide_type))
            change_class(to, &changed, wide_type, source, count);
        narrow_integer(to, target, dtype_is_float(wide_type) ? &changed : source, count);
    }
}

void convert(enum dtype to, void *target, enum dtype from, const void *source, int64_t count)
{
    if (to == from && count > 0) {
        memcpy(target, source, (size_t)count * dtype_size(to));
        return;
    }
    if (to == DTYPE_F32 && dtype_in(from, TYPES_SHORT)) {
        short_to_f32(target, from, source, count);
        return;
    }
    if (from == DTYPE_F32 && dtype_in(to, TYPES_SHORT)) {
        f32_to_short(to, target, source, count);
        return;
    }
    for (int64_t done = 0; done < count; done += BLOCK)
        convert_block(to, (char *)target + (size_t)done * dtype_size(to), from,
                      (const char *)source + (size_t)done * dtype_size(from),
                      min_i64(BLOCK, count - done));
}

void convert_saturating(enum dtype to, void *target, enum dtype from, const void *source,
                        int64_t count)
{
    if (!dtype_is_float(to)) {
        convert(to, target, from, source, count);
        return;
    }
    double low = dtype_table[to].lowest, high = dtype_table[to].highest;
    double block[BLOCK] = { 0 };
    for (int64_t done = 0; done < count; done += BLOCK) {
        int64_t length = min_i64(BLOCK, count - done);
        convert(DTYPE_F64, block, from, (const char *)source + (size_t)done * dtype_size(from),
                length);
        for (int64_t i = 0; i < length; i++)
            block[i] = block[i] < low ? low : block[i] > high ? high : block[i];
        convert(to, (char *)target + (size_t)done * dtype_size(to), DTYPE_F64, block, length);
    }
}

double element_f64(enum dtype dtype, const void *data, int64_t index)
{
    double x = 0;
    convert(DTYPE_F64, &x, dtype, (const char *)data + (size_t)index * dtype_size(dtype), 1);
    return x;
}

int64_t element_i64(enum dtype dtype, const void *data, int64_t index)
{
    int64_t x = 0;
    convert(DTYPE_I64, &x, dtype, (const char *)data + (size_t)index * dtype_size(dtype), 1);
    return x;
}
