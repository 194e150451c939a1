/* C += A * B, where B holds codes of a few bits, with a scale for each block of a column. B is
 * never unpacked as a whole. */
#ifndef ENGINE_KERNELS_QUANTIZED_PACKED_GEMM_H
#define ENGINE_KERNELS_QUANTIZED_PACKED_GEMM_H

#include "engine/base/simd.h"
#include "engine/kernels/machine.h"

/* Stored column by column, each padded to whole blocks. An element is (code - zero) * scale. */
struct packed_matrix {
    int bits; /* 2, 4 or 8 */
    int64_t depth, columns, block_size, blocks;
    const uint8_t *bytes;
    const float *scales;

    /* For each block, as codes or as numbers. With neither, it is the middle code. */
    const uint8_t *packed_zeros;
    const float *zeros;

    const int32_t *groups; /* optional: for each row, its block */
};

struct packed_gemm {
    enum dtype dtype; /* of the dense A and C: F32 or F64 */
    int64_t rows;
    const void *a;
    struct packed_matrix b;
    void *c;
    bool overwrites; /* C = A * B, and C is not read */

    /* Optional: what B's arrays come from. Beside weights, a faster layout of them is kept. */
    struct {
        const struct value *bytes, *scales, *zeros;
    } tensors;
};

bool packed_gemm_run(struct machine *machine, const struct packed_gemm *gemm, struct error *error);

/* onnxruntime's `accuracy_level` that asks for the product below. */
enum { ACCURACY_INT8 = 4 };

/* The product with A rounded to int8 by blocks. It has a kernel just where onnxruntime has one. */
bool packed_gemm_has_int8(const struct packed_gemm *gemm);
bool packed_gemm_int8(struct machine *machine, const struct packed_gemm *gemm, struct error *error);

static inline int64_t packed_bytes(int64_t count, int bits)
{
    return ceil_divide(count, 8 / bits);
}

/* The first code of a byte is in its lowest bits. */
ALWAYS_INLINE int packed_code(const uint8_t *bytes, int64_t index, int bits)
{
    return bytes[index * bits >> 3] >> (index * bits & 7) & ((1 << bits) - 1);
}

/* `bits` is the matrix's own, for callers that have it as a constant. */
ALWAYS_INLINE float packed_zero(const struct packed_matrix *b, int64_t column, int64_t block,
                                int bits)
{
    if (b->packed_zeros)
        return (float)packed_code(b->packed_zeros + column * packed_bytes(b->blocks, bits), block,
                                  bits);
    return b->zeros ? b->zeros[column * b->blocks + block] : (float)(1 << (bits - 1));
}

#endif
