#include "engine/kernels/quantized/packed_gemm.h"

#include "engine/kernels/product/gemm.h"
#include "engine/kernels/quantized/loops.h"
#include "engine/kernels/quantized/packed_tiles.h"

typedef uint32_t eight_words __attribute__((vector_size(32)));
typedef int32_t eight_ints __attribute__((vector_size(32)));
typedef float eight_floats __attribute__((vector_size(32), aligned(4), may_alias));

/* Eight numbers, which fill `bits` bytes. */
ALWAYS_INLINE void unpack_eight(float *target, const uint8_t *bytes, int bits, float zero,
                                float scale)
{
    eight_words codes;
    if (bits == 8) {
        codes = (eight_words){ bytes[0], bytes[1], bytes[2], bytes[3],
                               bytes[4], bytes[5], bytes[6], bytes[7] };
    } else {
        uint32_t word = bytes[0] | (uint32_t)bytes[1] << 8;
        word |= bits == 4 ? (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24 : 0;
        codes =
            word >> (eight_words){ 0, 1, 2, 3, 4, 5, 6, 7 } * (uint32_t)bits & ((1U << bits) - 1);
    }
    *(eight_floats *)target =
        (__builtin_convertvector((eight_ints)codes, eight_floats) - zero) * scale;
}

ALWAYS_INLINE void unpack_columns(const struct packed_matrix *weights,
                                  const struct gemm_block *part, const int bits)
{
    const int64_t blocks = weights->blocks, size = weights->block_size;
    const int64_t first = part->row, end = first + part->rows;
    const int64_t first_block = first / size;
    for (int64_t column = part->column; column < part->column + part->columns; column++) {
        const uint8_t *bytes = weights->bytes + column * packed_bytes(blocks * size, bits);
        float *target = (float *)part->data + (column - part->column) * part->stride;
        for (int64_t row = first, next = first_block; row < end; next++) {
            int64_t block = weights->groups ? weights->groups[row] : next;
            int64_t stop = weights->groups ? row + 1 : min_i64((block + 1) * size, end);
            float scale = weights->scales[column * blocks + block];
            float zero = packed_zero(weights, column, block, bits);
            if (row % 8 == 0)
                for (; row + 8 <= stop; row += 8)
                    unpack_eight(target + (row - first), bytes + (row >> 3) * bits, bits, zero,
                                 scale);
            for (; row < stop; row++)
                target[row - first] = ((float)packed_code(bytes, row, bits) - zero) * scale;
        }
    }
}

SIMD_CLONES static void unpack_part(const void *context, const struct gemm_block *part)
{
    const struct packed_matrix *weights = context;
    if (weights->bits == 2)
        unpack_columns(weights, part, 2);
    else if (weights->bits == 4)
        unpack_columns(weights, part, 4);
    else
        unpack_columns(weights, part, 8);
}

static void unpack_doubles(const void *context, const struct gemm_block *part)
{
    const struct packed_matrix *weights = context;
    const int bits = weights->bits;
    for (int64_t column = part->column; column < part->column + part->columns; column++) {
        const uint8_t *bytes =
            weights->bytes + column * packed_bytes(weights->blocks * weights->block_size, bits);
        double *target = (double *)part->data + (column - part->column) * part->stride;
        for (int64_t row = part->row; row < part->row + part->rows; row++) {
            int64_t block = weights->groups ? weights->groups[row] : row / weights->block_size;
            double zero = packed_zero(weights, column, block, bits);
            target[row - part->row] = (packed_code(bytes, row, bits) - zero) *
                                      weights->scales[column * weights->blocks + block];
        }
    }
}

bool packed_gemm_run(struct machine *machine, const struct packed_gemm *packed, struct error *error)
{
    if (packed_tiles_fit(packed) && quantized_loops()->multiply_floats)
        return packed_tiles_multiply(machine, packed, false, error);
    struct gemm gemm = gemm_dense(packed->dtype, packed->rows, packed->b.columns, packed->b.depth,
                                  packed->a, NULL, packed->c);
    gemm.b = (struct matrix){ .stride = packed->b.depth, .transposed = true };
    gemm.gather = packed->dtype == DTYPE_F64 ? unpack_doubles : unpack_part;
    gemm.context = &packed->b;
    gemm.beta = !packed->overwrites;
    return gemm_run(machine, &gemm, error);
}

bool packed_gemm_has_int8(const struct packed_gemm *gemm)
{
    int64_t size = gemm->b.block_size;
    return packed_tiles_fit(gemm) && (gemm->b.bits != 2 || (size >= 32 && size <= 128));
}

bool packed_gemm_int8(struct machine *machine, const struct packed_gemm *gemm, struct error *error)
{
    return packed_tiles_multiply(machine, gemm, true, error);
}
