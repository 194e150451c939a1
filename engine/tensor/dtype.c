#include "engine/tensor/dtype.h"

#include <float.h>
#include <string.h>

const struct dtype_info dtype_table[DTYPE_COUNT] = {
    [DTYPE_UNKNOWN] = { "unknown", "?", 0, 0, DTYPE_UNKNOWN, 0, 0, 0 },
    [DTYPE_F64] = { "float64", "f64", 8, 64, DTYPE_F64, -DBL_MAX, DBL_MAX, DBL_EPSILON },
    [DTYPE_F32] = { "float32", "f32", 4, 32, DTYPE_F32, -FLT_MAX, FLT_MAX, FLT_EPSILON },
    [DTYPE_F16] = { "float16", "f16", 2, 16, DTYPE_F32, -65504, 65504, 0x1p-10 },
    [DTYPE_BF16] = { "bfloat16", "bf16", 2, 16, DTYPE_F32, -0x1.fep127, 0x1.fep127, 0x1p-7 },
    [DTYPE_F8E4M3FN] = { "float8_e4m3fn", "f8e4m3fn", 1, 8, DTYPE_F32, -448, 448, 0.125 },
    [DTYPE_F8E4M3FNUZ] = { "float8_e4m3fnuz", "f8e4m3fnuz", 1, 8, DTYPE_F32, -240, 240, 0.125 },
    [DTYPE_F8E5M2] = { "float8_e5m2", "f8e5m2", 1, 8, DTYPE_F32, -57344, 57344, 0.25 },
    [DTYPE_F8E5M2FNUZ] = { "float8_e5m2fnuz", "f8e5m2fnuz", 1, 8, DTYPE_F32, -57344, 57344, 0.25 },
    [DTYPE_F8E8M0] = { "float8_e8m0fnu", "f8e8m0", 1, 8, DTYPE_F32, 0x1p-127, 0x1p127, 1 },
    [DTYPE_F6E2M3] = { "float6_e2m3fn", "f6e2m3", 1, 6, DTYPE_F32, -7.5, 7.5, 0.125 },
    [DTYPE_F6E3M2] = { "float6_e3m2fn", "f6e3m2", 1, 6, DTYPE_F32, -28, 28, 0.25 },
    [DTYPE_F4E2M1] = { "float4_e2m1fn", "f4e2m1", 1, 4, DTYPE_F32, -6, 6, 0.5 },
    [DTYPE_I64] = { "int64", "i64", 8, 64, DTYPE_I64, -0x1p63, 0x1p63, 0 },
    [DTYPE_I32] = { "int32", "i32", 4, 32, DTYPE_I64, INT32_MIN, INT32_MAX, 0 },
    [DTYPE_I16] = { "int16", "i16", 2, 16, DTYPE_I64, INT16_MIN, INT16_MAX, 0 },
    [DTYPE_I8] = { "int8", "i8", 1, 8, DTYPE_I64, INT8_MIN, INT8_MAX, 0 },
    [DTYPE_I4] = { "int4", "i4", 1, 4, DTYPE_I64, -8, 7, 0 },
    [DTYPE_I2] = { "int2", "i2", 1, 2, DTYPE_I64, -2, 1, 0 },
    [DTYPE_U64] = { "uint64", "u64", 8, 64, DTYPE_U64, 0, 0x1p64, 0 },
    [DTYPE_U32] = { "uint32", "u32", 4, 32, DTYPE_U64, 0, UINT32_MAX, 0 },
    [DTYPE_U16] = { "uint16", "u16", 2, 16, DTYPE_U64, 0, UINT16_MAX, 0 },
    [DTYPE_U8] = { "uint8", "u8", 1, 8, DTYPE_U64, 0, UINT8_MAX, 0 },
    [DTYPE_U4] = { "uint4", "u4", 1, 4, DTYPE_U64, 0, 15, 0 },
    [DTYPE_U2] = { "uint2", "u2", 1, 2, DTYPE_U64, 0, 3, 0 },
    [DTYPE_BOOL] = { "bool", "bool", 1, 8, DTYPE_I64, 0, 1, 0 },
    [DTYPE_STRING] = { "str", "str", sizeof(struct string), 0, DTYPE_UNKNOWN, 0, 0, 0 },
    [DTYPE_C64] = { "complex64", "c64", 8, 64, DTYPE_UNKNOWN, 0, 0, 0 },
    [DTYPE_C128] = { "complex128", "c128", 16, 128, DTYPE_UNKNOWN, 0, 0, 0 },
};

enum dtype dtype_from_onnx(int64_t number)
{
    return number > 0 && number < DTYPE_COUNT ? (enum dtype)number : DTYPE_UNKNOWN;
}

enum dtype dtype_from_name(const char *name)
{
    for (int i = 1; i < DTYPE_COUNT; i++)
        if (strcmp(name, dtype_table[i].name) == 0 || strcmp(name, dtype_table[i].brief) == 0)
            return (enum dtype)i;
    return DTYPE_UNKNOWN;
}

int string_order(const void *first, const void *second)
{
    const struct string *a = first, *b = second;
    int order = memcmp(a->bytes, b->bytes, a->length < b->length ? a->length : b->length);
    return order ? order : (a->length > b->length) - (a->length < b->length);
}
