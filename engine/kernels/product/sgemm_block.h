/* The inner loop of sgemm.c, which includes this once for each WIDTH of vector. */

typedef float NAMED(vector) __attribute__((vector_size(WIDTH * 4), aligned(4), may_alias));
#define VECTOR_AT(address) (*(NAMED(vector) *)(address))
#define SPLAT(x) ((x) - (NAMED(vector)){ 0 })

TARGET ALWAYS_INLINE void NAMED(store)(const struct block *block, int rows, int64_t vectors,
                                       NAMED(vector) sums[SGEMM_ROWS][2])
{
    const float *bias = block->bias;
    float *c = block->c, alpha = block->alpha, beta = block->beta;
    int64_t c_stride = block->c_stride, bias_stride = block->bias_stride;
    UNROLLED
    for (int r = 0; r < rows; r++, c += c_stride) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            NAMED(vector) rest = SPLAT(bias ? bias[r * bias_stride] : 0.0F);
            if (beta != 0)
                rest = beta * VECTOR_AT(c + v * WIDTH);
            VECTOR_AT(c + v * WIDTH) = FUSED(SPLAT(alpha), sums[r][v], rest);
        }
    }
}

/* All but `block` are constants, so the sums are registers. */
TARGET ALWAYS_INLINE void NAMED(sum)(const struct block *block, int rows, int64_t vectors,
                                     bool packing)
{
    NAMED(vector) sums[SGEMM_ROWS][2];
    UNROLLED
    for (int r = 0; r < rows; r++) {
        sums[r][0] = sums[r][1] = SPLAT(0.0F);
        __builtin_prefetch(block->c + r * block->c_stride + vectors * WIDTH - 1, 1);
    }
    int64_t a_stride = block->a_stride, b_stride = block->b_stride, step = block->ahead_step;
    const float *upper = block->a, *lower = rows > 3 ? upper + 3 * a_stride : upper,
                *end = upper + block->depth, *b = block->b, *ahead = block->ahead;
    float *packed = block->packed;
#pragma GCC unroll 1
    for (; upper != end; upper++, lower++, b += b_stride, ahead += step) {
        /* Left to itself, the compiler keeps a pointer for each row and runs out of registers. */
        __asm__("" : "+r"(upper), "+r"(lower), "+r"(b), "+r"(ahead));
        __builtin_prefetch(ahead, 0, 2);
        NAMED(vector) x[2] = { VECTOR_AT(b), VECTOR_AT(b + (vectors - 1) * WIDTH) };
        if (packing) {
            VECTOR_AT(packed) = x[0];
            VECTOR_AT(packed + WIDTH) = x[1];
            packed += vectors * WIDTH;
        }
        UNROLLED
        for (int r = 0; r < rows; r++) {
            NAMED(vector) factor = SPLAT((r < 3 ? upper : lower)[r % 3 * a_stride]);
            UNROLLED
            for (int64_t v = 0; v < vectors; v++)
                sums[r][v] = FUSED(factor, x[v], sums[r][v]);
        }
    }
    NAMED(store)(block, rows, vectors, sums);
}

TARGET static void NAMED(multiply_block)(const struct block *block)
{
#define ROWS_CASE(count) \
    case count: \
        if ((count) == SGEMM_ROWS && block->packed) \
            NAMED(sum)(block, count, 2, true); \
        else if (block->columns > WIDTH) \
            NAMED(sum)(block, count, 2, false); \
        else \
            NAMED(sum)(block, count, 1, false); \
        break
    switch (block->rows) {
        ROWS_CASE(1);
        ROWS_CASE(2);
        ROWS_CASE(3);
        ROWS_CASE(4);
        ROWS_CASE(5);
        ROWS_CASE(6);
    default:
        break;
    }
}

#undef ROWS_CASE
#undef VECTOR_AT
#undef SPLAT
#undef WIDTH
#undef NAMED
#undef TARGET
#undef FUSED
