/* Rows of floats, times codes of a few bits: a part of vector_loops.h. */

#define HEIGHT (WIDTH == 16 ? 8 : 6)
#define FUSED(x, y, sum) ((FLOATS)INTRINSIC(fmadd_ps)(SPLAT(FLOATS, x), y, sum))

/* Turns one span of two vectors of columns into floats. They go into `expanded`, or where there
 * are `sums`, are multiplied with the row `a` at once. */
TARGET ALWAYS_INLINE void NAMED(expand_span)(FLOATS *expanded, const float *a, FLOATS sums[2],
                                             const struct code_tile *tile, int64_t span,
                                             int64_t column, int bits, struct lookahead *ahead)
{
    const int64_t at = span * CODE_COLUMNS + column, span_words = (int64_t)tile->span * bits / 32;
    const uint32_t *words = tile->words + span * span_words * CODE_COLUMNS + column;
    FLOATS scales[2], zeros[2];
    fetch_next_scales(tile, span);
    UNROLLED
    for (int64_t v = 0; v < 2; v++) {
        scales[v] = FLOATS_AT(tile->scales + at + v * WIDTH);
        zeros[v] = SPLAT(FLOATS, (float)(1 << (bits - 1)));
        if (tile->zeros)
            zeros[v] = TO_FLOATS(NAMED(widen)(tile->zeros + at + v * WIDTH));
    }
    const int per_word = 32 / bits;
    ROLLED
    for (int64_t row = 0; row < tile->span; row += per_word, words += CODE_COLUMNS) {
        WORDS both[2] = { WORDS_AT(words), WORDS_AT(words + WIDTH) };
        fetch_ahead(ahead);
        UNROLLED
        for (int i = 0; i < per_word; i++) {
            UNROLLED
            for (int v = 0; v < 2; v++) {
                WORDS codes = both[v] >> (i % 4 * 8 + i / 4 * bits) & ((1U << bits) - 1);
                FLOATS weights = (TO_FLOATS(codes) - zeros[v]) * scales[v];
                if (sums)
                    sums[v] = FUSED(a[row + i], weights, sums[v]);
                else
                    expanded[2 * (row + i) + v] = weights;
            }
        }
    }
}

TARGET ALWAYS_INLINE void NAMED(float_block)(float *totals, const float *a, int64_t a_stride,
                                             int height, const FLOATS *expanded, int64_t depth,
                                             struct lookahead *fetched)
{
    FLOATS sums[HEIGHT][2];
    struct lookahead ahead = *fetched;
    UNROLLED
    for (int64_t r = 0; r < height; r++) {
        sums[r][0] = FLOATS_AT(totals + r * CODE_COLUMNS);
        sums[r][1] = FLOATS_AT(totals + r * CODE_COLUMNS + WIDTH);
    }
    ROLLED
    for (const float *end = a + depth; a != end; a++, expanded += 2) {
        FLOATS first = expanded[0], second = expanded[1];
        __builtin_prefetch(ahead.next, 0, 2);
        ahead.next += ahead.step;
        UNROLLED
        for (int r = 0; r < height; r++) {
            sums[r][0] = FUSED(a[r * a_stride], first, sums[r][0]);
            sums[r][1] = FUSED(a[r * a_stride], second, sums[r][1]);
        }
    }
    UNROLLED
    for (int64_t r = 0; r < height; r++) {
        FLOATS_AT(totals + r * CODE_COLUMNS) = sums[r][0];
        FLOATS_AT(totals + r * CODE_COLUMNS + WIDTH) = sums[r][1];
    }
    *fetched = ahead;
}

TARGET static void NAMED(float_rows)(float *totals, const float *a, int64_t a_stride, int64_t rows,
                                     const FLOATS *expanded, int64_t depth, struct lookahead *ahead)
{
    for (int64_t row = 0, left = rows; left > 0; left = rows - row) {
        float *total = totals + row * CODE_COLUMNS;
        int height = left >= HEIGHT ? HEIGHT : left >= 4 ? 4 : left >= 2 ? 2 : 1;
        if (height == HEIGHT)
            NAMED(float_block)(total, a + row * a_stride, a_stride, HEIGHT, expanded, depth, ahead);
        else if (height == 4)
            NAMED(float_block)(total, a + row * a_stride, a_stride, 4, expanded, depth, ahead);
        else if (height == 2)
            NAMED(float_block)(total, a + row * a_stride, a_stride, 2, expanded, depth, ahead);
        else
            NAMED(float_block)(total, a + row * a_stride, a_stride, 1, expanded, depth, ahead);
        row += height;
    }
}

TARGET ALWAYS_INLINE void NAMED(float_tile)(float *totals, const float *a, int64_t a_stride,
                                            int64_t rows, int64_t depth,
                                            const struct code_tile *tile, int bits)
{
    const int64_t width = 2 * (int64_t)WIDTH, size = tile->span, passes = CODE_COLUMNS / width;
    const int64_t most = max_i64(size, LONGEST_SPAN / 2); /* rows that are expanded at once */
    alignas(64) FLOATS expanded[2 * LONGEST_SPAN];
    struct lookahead nowhere = { (const char *)tile->words, 0 };
    struct lookahead ahead =
        next_words(tile, rows == 1 ? passes : passes * ceil_divide(rows, HEIGHT) * 32 / bits);
    for (int64_t column = 0; column < CODE_COLUMNS; column += width) {
        int64_t span = 0;
        if (rows == 1) { /* which would not repay the way through memory */
            FLOATS sums[2] = { FLOATS_AT(totals + column), FLOATS_AT(totals + column + WIDTH) };
            struct lookahead nearby = ahead;
            for (; (span + 1) * size <= depth; span++)
                NAMED(expand_span)(NULL, a + span * size, sums, tile, span, column, bits, &nearby);
            ahead = nearby;
            FLOATS_AT(totals + column) = sums[0];
            FLOATS_AT(totals + column + WIDTH) = sums[1];
        }
        for (int64_t at = span * size; at < depth; at += most) {
            int64_t count = min_i64(most, depth - at);
            for (int64_t i = 0; i < count; i += size, span++)
                NAMED(expand_span)
            (expanded + 2 * i, NULL, NULL, tile, span, column, bits, &nowhere);
            NAMED(float_rows)(totals + column, a + at, a_stride, rows, expanded, count, &ahead);
        }
    }
}

TARGET static void NAMED(multiply_floats)(float *totals, const float *a, int64_t a_stride,
                                          int64_t rows, int64_t depth,
                                          const struct code_tile *shared)
{
    const struct code_tile tile = *shared; /* which no store to the totals can change */
    if (tile.bits == 4)
        NAMED(float_tile)(totals, a, a_stride, rows, depth, &tile, 4);
    else if (tile.bits == 8)
        NAMED(float_tile)(totals, a, a_stride, rows, depth, &tile, 8);
    else
        NAMED(float_tile)(totals, a, a_stride, rows, depth, &tile, 2);
}

#undef FUSED
#undef HEIGHT
