/* Rows that are rounded to int8, times codes of a few bits: a part of vector_loops.h. */

/* The rows whose sums, two vectors each, fit in the registers. It divides CODE_STRIP. */
#define HEIGHT (WIDTH == 16 ? 12 : 4)

TARGET ALWAYS_INLINE void NAMED(round_span)(uint32_t *record, int64_t height, const float *x,
                                            int span)
{
    int8_t codes[LONGEST_SPAN];
    int32_t peak_bits = 0, sum = 0; /* as bits, NaN is the greatest magnitude */
    ROLLED
    for (int i = 0; i < span; i++) {
        int32_t magnitude = (int32_t)(float_bits(x[i]) & INT32_MAX);
        peak_bits = magnitude > peak_bits ? magnitude : peak_bits;
    }
    float peak = float_from_bits((uint32_t)peak_bits), factor = LARGEST_CODE / peak;
    if (isfinite(peak) && isfinite(factor)) {
        ROLLED
        for (int i = 0; i < span; i++) {
            /* Adding 1.5 * 2^23 rounds to even, and leaves the integer in the low bits. */
            int32_t code = (int32_t)(float_bits(x[i] * factor + 0x1.8p23F) - float_bits(0x1.8p23F));
            codes[i] = (int8_t)code;
            sum += code;
        }
    } else {
        memset(codes, 0, sizeof codes);
    }
#pragma GCC unroll 8
    for (int i = 0; i < span; i += 4, record += height)
        *record = word_at(codes + i);
    record[0] = float_bits(isfinite(peak) ? peak / LARGEST_CODE : NAN); /* no code could carry it */
    record[height] = (uint32_t)-sum;
}

TARGET static void NAMED(round_row)(const struct rounded_rows *rounded, int64_t row, const float *x,
                                    int64_t depth, int span)
{
    const int64_t height = rounded->height;
    uint32_t *record = rounded->words + row / height * rounded->strip_words + row % height;
    float last[LONGEST_SPAN];
    for (int64_t at = 0; at < depth; at += span, record += rounded_span_words(span, height)) {
        const float *numbers = x + at;
        if (at + span > depth) {
            memset(last, 0, sizeof last);
            numbers = memcpy(last, numbers, (size_t)(depth - at) * sizeof *x);
        }
        if (span == USUAL_SPAN)
            NAMED(round_span)(record, height, numbers, USUAL_SPAN);
        else
            NAMED(round_span)(record, height, numbers, span);
    }
}

/* Starts a span's sums with the zero points' share, which is their product with minus A's sum. */
TARGET ALWAYS_INLINE void NAMED(start_sums)(WORDS sums[HEIGHT][2], int height,
                                            const uint32_t *minus_sums, const uint8_t *zeros,
                                            int bits)
{
    if (zeros) {
        WORDS left = NAMED(widen)(zeros), right = NAMED(widen)(zeros + WIDTH);
        UNROLLED
        for (int r = 0; r < height; r++) {
            sums[r][0] = left * minus_sums[r];
            sums[r][1] = right * minus_sums[r];
        }
        return;
    }
    UNROLLED
    for (int r = 0; r < height; r++)
        sums[r][0] = sums[r][1] = SPLAT(WORDS, minus_sums[r]) << (bits - 1);
}

/* `height` rows by two vectors. That and `bits` are constants, so the sums are registers. */
TARGET ALWAYS_INLINE void NAMED(code_block)(float *totals, const uint32_t *a, int64_t pitch,
                                            int height, const struct code_tile *tile,
                                            int64_t column, int bits, struct lookahead *fetched)
{
    const uint32_t *words = tile->words + column, mask = ((1U << bits) - 1) * 0x01010101U;
    const int64_t span_words = (int64_t)tile->span * bits / 32;
    struct lookahead ahead = *fetched;
    for (int64_t span = 0, at = column; span < tile->spans; span++, at += CODE_COLUMNS) {
        WORDS sums[HEIGHT][2];
        fetch_next_scales(tile, span);
        NAMED(start_sums)
        (sums, height, a + rounded_span_words(tile->span, pitch) - pitch,
         tile->zeros ? tile->zeros + at : NULL, bits);
        int64_t left = span_words;
        ROLLED
        do {
            fetch_ahead(&ahead);
            UNROLLED
            for (int shift = 0; shift < 8; shift += bits) {
                WORDS first = WORDS_AT(words) >> shift & mask;
                WORDS second = WORDS_AT(words + WIDTH) >> shift & mask;
                UNROLLED
                for (int r = 0; r < height; r++) {
                    sums[r][0] = NAMED(dot_codes)(sums[r][0], first, SPLAT(WORDS, a[r]), bits);
                    sums[r][1] = NAMED(dot_codes)(sums[r][1], second, SPLAT(WORDS, a[r]), bits);
                    IN_REGISTER(sums[r][1]);
                }
                a += pitch;
            }
            words += CODE_COLUMNS;
        } while (--left);
        FLOATS scales[2] = { FLOATS_AT(tile->scales + at), FLOATS_AT(tile->scales + at + WIDTH) };
        UNROLLED
        for (int64_t r = 0; r < height; r++) {
            float *total = totals + r * CODE_COLUMNS + column, scale = float_from_bits(a[r]);
            FLOATS_AT(total) += TO_FLOATS(sums[r][0]) * (scale * scales[0]);
            FLOATS_AT(total + WIDTH) += TO_FLOATS(sums[r][1]) * (scale * scales[1]);
        }
        a += 2 * pitch;
    }
    *fetched = ahead;
}

TARGET ALWAYS_INLINE void NAMED(code_rows)(float *totals, const struct rounded_rows *a,
                                           int64_t rows, const struct code_tile *tile, int bits)
{
    const int64_t width = 2 * (int64_t)WIDTH, pitch = a->height;
    struct lookahead ahead = next_words(tile, ceil_divide(rows, HEIGHT) * (CODE_COLUMNS / width));
    for (int64_t row = 0, left = rows; left > 0; left = rows - row) {
        const uint32_t *strip = a->words + row / CODE_STRIP * a->strip_words + row % CODE_STRIP;
        float *total = totals + row * CODE_COLUMNS;
        int height = left >= HEIGHT ? HEIGHT : left >= 4 ? 4 : 1;
        for (int64_t column = 0; column < CODE_COLUMNS; column += width) {
            if (height == HEIGHT)
                NAMED(code_block)(total, strip, pitch, HEIGHT, tile, column, bits, &ahead);
            else if (height > 1)
                NAMED(code_block)(total, strip, pitch, 4, tile, column, bits, &ahead);
            else
                NAMED(code_block)(total, strip, pitch, 1, tile, column, bits, &ahead);
        }
        row += height;
    }
}

TARGET static void NAMED(multiply_rounded)(float *totals, const struct rounded_rows *a,
                                           int64_t rows, const struct code_tile *shared)
{
    const struct code_tile tile = *shared; /* which no store to the totals can change */
    if (tile.bits == 4)
        NAMED(code_rows)(totals, a, rows, &tile, 4);
    else if (tile.bits == 8)
        NAMED(code_rows)(totals, a, rows, &tile, 8);
    else
        NAMED(code_rows)(totals, a, rows, &tile, 2);
}

#undef HEIGHT
