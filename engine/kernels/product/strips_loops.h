/* The loops of strips.c, for each WIDTH of vector. */

#define ROWS PANEL_ROWS(WIDTH)
#define STRIP (STRIP_VECTORS * WIDTH)

TARGET static void WIDE(pack)(float *strip, const float *b, int64_t stride, int64_t k,
                              int64_t columns)
{
    WIDE(mask) masks[STRIP_VECTORS];
    UNROLLED
    for (int v = 0; v < STRIP_VECTORS; v++)
        masks[v] = WIDE(mask_of)(lane_bits(0, columns - v * WIDTH));
    for (int64_t i = 0; i < k; i++, strip += STRIP, b += stride) {
        UNROLLED
        for (int v = 0; v < STRIP_VECTORS; v++)
            FLOATS_AT(strip + v * WIDTH) = WIDE(load)(b + v * WIDTH, masks[v]);
    }
}

/* Eight columns of four elements become four rows of eight. */
TARGET ALWAYS_INLINE void WIDE(turn)(float *to, const float *from, int64_t stride)
{
    __m256 x[4], pairs[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        x[i] = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(from + i * stride)),
                                    _mm_loadu_ps(from + (i + 4) * stride), 1);
    UNROLLED
    for (int i = 0; i < 2; i++) {
        pairs[i] = _mm256_unpacklo_ps(x[2 * i], x[2 * i + 1]);
        pairs[i + 2] = _mm256_unpackhi_ps(x[2 * i], x[2 * i + 1]);
    }
    UNROLLED
    for (int i = 0; i < 4; i += 2) {
        _mm256_storeu_ps(to + i * STRIP, _mm256_shuffle_ps(pairs[i], pairs[i + 1], 0x44));
        _mm256_storeu_ps(to + (i + 1) * STRIP, _mm256_shuffle_ps(pairs[i], pairs[i + 1], 0xee));
    }
}

TARGET static void WIDE(pack_transposed)(float *strip, const float *b, int64_t stride, int64_t k,
                                         int64_t columns)
{
    if (columns < STRIP)
        memset(strip, 0, (size_t)k * STRIP * sizeof *strip);
    for (int64_t first = 0; first < columns; first += 8) {
        int64_t i = 0, end = min_i64(first + 8, columns);
        for (; end == first + 8 && i + 4 <= k; i += 4)
            WIDE(turn)(strip + i * STRIP + first, b + first * stride + i, stride);
        for (; i < k; i++)
            for (int64_t j = first; j < end; j++)
                strip[i * STRIP + j] = b[j * stride + i];
    }
}

TARGET ALWAYS_INLINE void WIDE(store_sums)(const struct block *block, int rows, int vectors,
                                           FLOATS sums[ROWS][STRIP_VECTORS])
{
    const struct strip_product *product = block->product;
    const float *bias = block->bias;
    float *c = block->c, alpha = product->alpha, beta = product->beta;
    int64_t c_stride = product->c_stride, bias_stride = product->bias_stride;
    bool ragged = block->columns != vectors * WIDTH;
    WIDE(mask) last = WIDE(mask_of)(lane_bits(0, block->columns - (vectors - 1) * WIDTH));
    UNROLLED
    for (int r = 0; r < rows; r++, c += c_stride) {
        FLOATS start = SPLAT(bias ? bias[r * bias_stride] : 0.0F);
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            float *at = c + v * WIDTH;
            bool masked = v == vectors - 1 && (WIDTH == 16 || ragged); /* free with AVX-512 */
            FLOATS rest = start;
            if (beta != 0)
                rest = beta * (masked ? WIDE(load)(at, last) : FLOATS_AT(at));
            FLOATS total = WIDE(fused)(SPLAT(alpha), sums[r][v], rest);
            if (masked)
                WIDE(store)(at, last, total);
            else
                FLOATS_AT(at) = total;
        }
    }
}

/* One step in depth: column `i` of the panel, times the strip's row at `b`. */
TARGET ALWAYS_INLINE void WIDE(add_row)(FLOATS sums[ROWS][STRIP_VECTORS], int rows, int vectors,
                                        const float *const a[ROWS], int i, const float *b,
                                        float *packed, bool packing)
{
    FLOATS x[STRIP_VECTORS];
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        x[v] = FLOATS_AT(b + v * WIDTH);
        if (packing)
            FLOATS_AT(packed + v * WIDTH) = x[v];
    }
    UNROLLED
    for (int r = 0; r < rows; r++) {
        FLOATS factor = SPLAT(a[r][i]);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[r][v] = WIDE(fused)(factor, x[v], sums[r][v]);
    }
}

/* All but `block` are constants, so the sums are registers. */
TARGET ALWAYS_INLINE void WIDE(sum)(struct block *block, int rows, int vectors, bool packing)
{
    const struct strip_product *product = block->product;
    FLOATS sums[ROWS][STRIP_VECTORS];
    const float *a[ROWS], *b = block->b;
    UNROLLED
    for (int r = 0; r < rows; r++) {
        a[r] = block->a + r * product->a_stride;
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = SPLAT(0.0F);
            __builtin_prefetch(block->c + r * product->c_stride + (v + 1) * WIDTH - 1, 1);
        }
    }
    float *packed = block->packed;
    int64_t left = product->k, b_stride = block->b_stride;
    for (; left >= UNROLL; left -= UNROLL) {
        fetch_some(&block->next_a);
        fetch_some(&block->next_b);
        UNROLLED
        for (int i = 0; i < UNROLL; i++, b += b_stride)
            WIDE(add_row)
        (sums, rows, vectors, a, i, b, packing ? packed + i * STRIP : NULL, packing);
        UNROLLED
        for (int r = 0; r < rows; r++)
            a[r] += UNROLL;
        if (packing)
            packed += UNROLL * STRIP;
    }
#pragma GCC unroll 1
    for (int i = 0; i < left; i++, b += b_stride)
        WIDE(add_row)(sums, rows, vectors, a, i, b, packing ? packed + i * STRIP : NULL, packing);
    WIDE(store_sums)(block, rows, vectors, sums);
}

/* Only the first of several panels packs, and it is at least half full. */
#define DEFINE_BLOCK(rows) \
    TARGET static void WIDE(block_##rows)(struct block * block) \
    { \
        if ((rows) > ROWS / 2 && block->packed) \
            WIDE(sum)(block, rows, 3, true); \
        else if (block->columns > 2 * WIDTH) \
            WIDE(sum)(block, rows, 3, false); \
        else if (block->columns > WIDTH) \
            WIDE(sum)(block, rows, 2, false); \
        else \
            WIDE(sum)(block, rows, 1, false); \
    }

/* clang-format off */
DEFINE_BLOCK(1) DEFINE_BLOCK(2) DEFINE_BLOCK(3) DEFINE_BLOCK(4)
#if ROWS == 8
DEFINE_BLOCK(5) DEFINE_BLOCK(6) DEFINE_BLOCK(7) DEFINE_BLOCK(8)
#endif

static void (*const WIDE(blocks)[ROWS])(struct block *) = {
    WIDE(block_1), WIDE(block_2), WIDE(block_3), WIDE(block_4),
#if ROWS == 8
    WIDE(block_5), WIDE(block_6), WIDE(block_7), WIDE(block_8),
#endif
};
/* clang-format on */

/* The sum of DOT_LANES partial sums, in the same order at either width. */
TARGET ALWAYS_INLINE float WIDE(fold)(const FLOATS *parts)
{
#if WIDTH == 16
    __m256 eight =
        _mm512_castps512_ps256(*parts) + (__m256)_mm512_extractf64x4_pd((__m512d)*parts, 1);
#else
    __m256 eight = parts[0] + parts[1];
#endif
    __m128 four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
    __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}

/* The panel times one dense column, which is filled up with zeros. */
TARGET static void WIDE(dot_panel)(const struct block *block, const float *column, float *c)
{
    enum { PARTS = DOT_LANES / WIDTH };
    const struct strip_product *product = block->product;
    FLOATS sums[ROWS][PARTS];
    const float *a[ROWS];
    UNROLLED
    for (int r = 0; r < ROWS; r++) {
        a[r] = block->a + min_i64(r, block->rows - 1) * product->a_stride;
        UNROLLED
        for (int part = 0; part < PARTS; part++)
            sums[r][part] = SPLAT(0.0F);
    }
    for (int64_t i = 0, k = product->k; i < k; i += DOT_LANES) {
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            int64_t at = i + part * WIDTH;
            WIDE(mask) mask = WIDE(mask_of)(lane_bits(0, k - at));
            UNROLLED
            for (int r = 0; r < ROWS; r++)
                sums[r][part] =
                    WIDE(fused)(WIDE(load)(a[r] + at, mask), FLOATS_AT(column + at), sums[r][part]);
        }
    }
    UNROLLED
    for (int r = 0; r < ROWS; r++) {
        if (r >= block->rows)
            break;
        float *at = c + r * product->c_stride;
        float rest = block->bias ? block->bias[r * product->bias_stride] : 0;
        *at = product->alpha * WIDE(fold)(sums[r]) +
              (product->beta != 0 ? product->beta * *at : rest);
    }
}

TARGET static void WIDE(copy_dots)(const struct strip_product *product,
                                   float columns[][STRIP_MOST_DEPTH + DOT_LANES])
{
    for (int64_t d = 0; d < product->dots; d++) {
        int64_t j = product->n - product->dots + d, stride = product->b ? product->b_stride : STRIP;
        const float *from = product->b
                                ? product->b + j
                                : product->strips + j / STRIP * product->strip_stride + j % STRIP;
        for (int64_t i = 0; i < product->k; i++)
            columns[d][i] = from[i * stride];
        memset(columns[d] + product->k, 0, DOT_LANES * sizeof(float));
    }
}

/* A panel stays in the first cache while all strips pass by from the second. The first panel packs
 * the `unpacked` columns for the others. */
TARGET ALWAYS_INLINE void WIDE(multiply_panel)(struct block *block, int64_t row, int64_t unpacked)
{
    const struct strip_product *product = block->product;
    float *strip = product->strips;
    for (int64_t j = 0, n = product->n - product->dots; j < n; j += STRIP) {
        bool fresh = row == 0 && j < unpacked;
        block->columns = min_i64(STRIP, n - j);
        block->b = fresh ? product->b + j : strip;
        block->b_stride = fresh ? product->b_stride : STRIP;
        block->packed = fresh && product->m > ROWS ? strip : NULL;
        block->c = product->c + row * product->c_stride + j;
        WIDE(blocks)[block->rows - 1](block);
        strip += product->strip_stride;
    }
}

TARGET static void WIDE(multiply)(const struct strip_product *product)
{
    _Alignas(CACHE_LINE) float dots[STRIP_MOST_DOTS][STRIP_MOST_DEPTH + DOT_LANES];
    WIDE(copy_dots)(product, dots);
    int64_t m = product->m, k = product->k, n = product->n - product->dots;
    int64_t unpacked = product->b ? n - n % STRIP : 0;
    if (product->b && unpacked < n)
        WIDE(pack)
    (product->strips + n / STRIP * product->strip_stride, product->b + unpacked, product->b_stride,
     k, n - unpacked);

    int64_t panels = ceil_divide(m, ROWS), turns = ceil_divide(n, STRIP) * (k / UNROLL);
    struct block block = { .product = product,
                           .next_b = fetcher_for(product->next_b, panels * turns) };
    /* A panel of few rows cannot keep the multipliers busy, so all are nearly equal. */
    for (int64_t row = 0, least = m / panels, panel = 0; row < m; row += block.rows, panel++) {
        block.rows = least + (panel < m % panels);
        block.a = product->a + row * product->a_stride;
        block.bias = product->bias ? product->bias + row * product->bias_stride : NULL;
        int64_t after = min_i64(ROWS, m - row - block.rows);
        block.next_a =
            fetcher_for(after ? (struct region){ block.a + block.rows * product->a_stride, after, k,
                                                 product->a_stride }
                              : product->next_a,
                        turns);
        WIDE(multiply_panel)(&block, row, unpacked);
        for (int64_t d = 0; d < product->dots; d++)
            WIDE(dot_panel)(&block, dots[d], product->c + row * product->c_stride + n + d);
    }
}

#undef DEFINE_BLOCK
#undef ROWS
#undef STRIP
