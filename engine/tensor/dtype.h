/* Element types, and the four classes that arithmetic is done in. */
#ifndef ENGINE_TENSOR_DTYPE_H
#define ENGINE_TENSOR_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Numbered as in TensorProto. */
enum dtype {
    DTYPE_UNKNOWN,
    DTYPE_F32,
    DTYPE_U8,
    DTYPE_I8,
    DTYPE_U16,
    DTYPE_I16,
    DTYPE_I32,
    DTYPE_I64,
    DTYPE_STRING,
    DTYPE_BOOL,
    DTYPE_F16,
    DTYPE_F64,
    DTYPE_U32,
    DTYPE_U64,
    DTYPE_C64,
    DTYPE_C128,
    DTYPE_BF16,
    DTYPE_F8E4M3FN,
    DTYPE_F8E4M3FNUZ,
    DTYPE_F8E5M2,
    DTYPE_F8E5M2FNUZ,
    DTYPE_U4,
    DTYPE_I4,
    DTYPE_F4E2M1,
    DTYPE_F8E8M0,
    DTYPE_U2,
    DTYPE_I2,
    DTYPE_F6E2M3,
    DTYPE_F6E3M2,
    DTYPE_COUNT
};

/* An element of a string tensor: any bytes, with a NUL after them once the tensor is sealed. */
struct string {
    const char *bytes;
    size_t length;
};

/* Compares two `struct string` by their bytes, for qsort and bsearch. */
int string_order(const void *first, const void *second);

/* Sets of types, as bit masks. */
#define TYPE(name) (UINT32_C(1) << DTYPE_##name)
#define TYPES_FLOAT (TYPE(F16) | TYPE(BF16) | TYPE(F32) | TYPE(F64))
#define TYPES_MINIFLOAT \
    (TYPE(F8E4M3FN) | TYPE(F8E4M3FNUZ) | TYPE(F8E5M2) | TYPE(F8E5M2FNUZ) | TYPE(F8E8M0) | \
     TYPE(F6E2M3) | TYPE(F6E3M2) | TYPE(F4E2M1))
#define TYPES_SIGNED (TYPE(I2) | TYPE(I4) | TYPE(I8) | TYPE(I16) | TYPE(I32) | TYPE(I64))
#define TYPES_UNSIGNED (TYPE(U2) | TYPE(U4) | TYPE(U8) | TYPE(U16) | TYPE(U32) | TYPE(U64))
#define TYPES_INTEGER (TYPES_SIGNED | TYPES_UNSIGNED)
#define TYPES_INDEX (TYPE(I32) | TYPE(I64))
#define TYPES_NUMBER (TYPES_FLOAT | TYPES_INTEGER)
#define TYPES_REAL (TYPES_NUMBER | TYPES_MINIFLOAT | TYPE(BOOL)) /* all that `convert` takes */

struct dtype_info {
    const char *name;  /* NumPy's, or ml_dtypes' */
    const char *brief; /* as in f32[1,3] */
    uint8_t size;      /* in memory, where types of under 8 bits take a byte, with signs extended */
    uint8_t bits;      /* in a TensorProto */
    enum dtype compute;     /* F32, F64, I64 or U64; UNKNOWN for strings and complex numbers */
    double lowest, highest; /* finite; rounded for the 64-bit integers */
    double epsilon;         /* floats: the step after 1 */
};

extern const struct dtype_info dtype_table[DTYPE_COUNT];

static inline bool dtype_in(enum dtype dtype, uint32_t types)
{
    return types >> dtype & 1;
}

static inline size_t dtype_size(enum dtype dtype)
{
    return dtype_table[dtype].size;
}

static inline const char *dtype_name(enum dtype dtype)
{
    return dtype_table[dtype].name;
}

static inline enum dtype dtype_compute(enum dtype dtype)
{
    return dtype_table[dtype].compute;
}

static inline bool dtype_is_float(enum dtype dtype)
{
    return dtype_in(dtype, TYPES_FLOAT | TYPES_MINIFLOAT);
}

static inline bool dtype_is_integer(enum dtype dtype)
{
    return dtype_in(dtype, TYPES_INTEGER);
}

/* DTYPE_UNKNOWN for a number or a name (long or brief) that is no type. */
enum dtype dtype_from_onnx(int64_t number);
enum dtype dtype_from_name(const char *name);

#endif
