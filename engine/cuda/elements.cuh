/* Reading and writing elements: of a type that is known when compiling, in packs of 16 bytes, and
 * of one that is known only when running. */
#ifndef ENGINE_CUDA_ELEMENTS_CUH
#define ENGINE_CUDA_ELEMENTS_CUH

#include <type_traits>

#include "engine/cuda/task.cuh"

template <class T> static __device__ inline T widen(T x)
{
    return x;
}

static __device__ inline float widen(__half x)
{
    return __half2float(x);
}

static __device__ inline float widen(__nv_bfloat16 x)
{
    return __bfloat162float(x);
}

template <class T> using compute_class = decltype(widen(T()));

template <class T> static __device__ inline T narrow(compute_class<T> x)
{
    if constexpr (std::is_same_v<T, __half>)
        return __float2half_rn(x);
    else if constexpr (std::is_same_v<T, __nv_bfloat16>)
        return __float2bfloat16_rn(x);
    else
        return x;
}

enum { PACK_BYTES = 16 };

template <class T> constexpr int PACK = PACK_BYTES / (int)sizeof(T);

/* V elements that move in one instruction. */
template <class T, int V> struct alignas(sizeof(T) * V) pack {
    T items[V];
};

static inline bool is_aligned(const void *address)
{
    return (uintptr_t)address % PACK_BYTES == 0;
}

template <class T, int V>
static __device__ inline void load_pack(compute_class<T> (&x)[V], const T *source)
{
    pack<T, V> read = *reinterpret_cast<const pack<T, V> *>(source);
#pragma unroll
    for (int i = 0; i < V; i++)
        x[i] = widen(read.items[i]);
}

template <class T, int V>
static __device__ inline void store_pack(T *target, const compute_class<T> (&x)[V])
{
    pack<T, V> written;
#pragma unroll
    for (int i = 0; i < V; i++)
        written.items[i] = narrow<T>(x[i]);
    *reinterpret_cast<pack<T, V> *>(target) = written;
}

/* Calls `use` with the width of a pack of T, or with 1, as a type. */
template <class T, class Use> void with_width(bool packed, Use use)
{
    if (packed)
        use(std::integral_constant<int, PACK<T>>());
    else
        use(std::integral_constant<int, 1>());
}

/* As `convert` makes the bits that an integer type is cut from. */
template <class C> static __device__ inline int64_t truncated(enum dtype to, C x)
{
    if constexpr (std::is_integral_v<C>) {
        return (int64_t)x;
    } else {
        if (x != x)
            return 0;
        if (to != DTYPE_I64 && to != DTYPE_U64 && to != DTYPE_U32)
            return x <= (C)-0x1p31 ? INT32_MIN : x >= (C)0x1p31 ? INT32_MAX : (int32_t)x;
        if (to == DTYPE_U64 && x >= (C)0x1p63)
            return x >= (C)0x1p64 ? -1 : (int64_t)(uint64_t)x;
        if (to == DTYPE_U32 && x >= (C)0x1p32)
            return UINT32_MAX;
        return x <= (C)-0x1p63 ? INT64_MIN : x >= (C)0x1p63 ? INT64_MAX : (int64_t)x;
    }
}

/* With one rounding. The bits that a double has no room for leave a trace in its last. */
template <class C> static __device__ inline __nv_bfloat16 nearest_bfloat16(C x)
{
    if constexpr (std::is_same_v<C, float>) {
        return __float2bfloat16_rn(x);
    } else if constexpr (std::is_integral_v<C>) {
        bool negative = std::is_signed_v<C> && (int64_t)x < 0;
        uint64_t size = negative ? 0 - (uint64_t)x : (uint64_t)x;
        if (size >> 53)
            size = (size & ~UINT64_C(0x7ff)) | (size & 0x7ff ? 0x800 : 0);
        return __double2bfloat16(negative ? -(double)size : (double)size);
    } else {
        return __double2bfloat16(x);
    }
}

/* The two that follow take F32, F16, BF16, F64, integers and BOOL. A float is never loaded as an
 * integer class. */

template <class C>
static __device__ inline C load_as(enum dtype dtype, const void *data, int64_t at)
{
    switch (dtype) {
    case DTYPE_F32:
        return (C)((const float *)data)[at];
    case DTYPE_F16:
        return (C)widen(((const __half *)data)[at]);
    case DTYPE_BF16:
        return (C)widen(((const __nv_bfloat16 *)data)[at]);
    case DTYPE_F64:
        return (C)((const double *)data)[at];
    case DTYPE_I64:
        return (C)((const int64_t *)data)[at];
    case DTYPE_U64:
        return (C)((const uint64_t *)data)[at];
    case DTYPE_I32:
        return (C)((const int32_t *)data)[at];
    case DTYPE_U32:
        return (C)((const uint32_t *)data)[at];
    case DTYPE_I16:
        return (C)((const int16_t *)data)[at];
    case DTYPE_U16:
        return (C)((const uint16_t *)data)[at];
    case DTYPE_I8:
    case DTYPE_I4:
    case DTYPE_I2:
        return (C)((const int8_t *)data)[at];
    case DTYPE_BOOL:
        return (C)(((const uint8_t *)data)[at] != 0);
    default:
        return (C)((const uint8_t *)data)[at];
    }
}

template <class C>
static __device__ inline void store_as(enum dtype dtype, void *data, int64_t at, C x)
{
    if (dtype == DTYPE_F32) {
        ((float *)data)[at] = (float)x;
    } else if (dtype == DTYPE_F16) { /* with one rounding: what a double cannot hold is Inf */
        ((__half *)data)[at] =
            std::is_same_v<C, float> ? __float2half_rn((float)x) : __double2half((double)x);
    } else if (dtype == DTYPE_BF16) {
        ((__nv_bfloat16 *)data)[at] = nearest_bfloat16(x);
    } else if (dtype == DTYPE_F64) {
        ((double *)data)[at] = (double)x;
    } else if (dtype == DTYPE_BOOL) {
        ((uint8_t *)data)[at] = x != 0;
    } else {
        uint64_t bits = (uint64_t)truncated(dtype, x);
        unsigned mask = dtype == DTYPE_I4 || dtype == DTYPE_U4   ? 0xf
                        : dtype == DTYPE_I2 || dtype == DTYPE_U2 ? 0x3
                                                                 : 0xff;
        unsigned sign = dtype == DTYPE_I4 || dtype == DTYPE_I2 ? mask / 2 + 1 : 0;
        if (std::is_floating_point_v<C> && mask != 0xff && bits + sign > mask)
            bits = 0; /* a float that 2 or 4 bits cannot hold */
        if (dtype == DTYPE_I64 || dtype == DTYPE_U64)
            ((uint64_t *)data)[at] = bits;
        else if (dtype == DTYPE_I32 || dtype == DTYPE_U32)
            ((uint32_t *)data)[at] = (uint32_t)bits;
        else if (dtype == DTYPE_I16 || dtype == DTYPE_U16)
            ((uint16_t *)data)[at] = (uint16_t)bits;
        else
            ((uint8_t *)data)[at] = (uint8_t)(((bits & mask) ^ sign) - sign);
    }
}

static inline bool is_loadable(enum dtype dtype)
{
    return dtype_in(dtype,
                    TYPE(F32) | TYPE(F16) | TYPE(BF16) | TYPE(F64) | TYPES_INTEGER | TYPE(BOOL));
}

#endif
