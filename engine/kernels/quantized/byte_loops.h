/* Bytes times bytes: a part of vector_loops.h.
 *
 * The sum of (a - a_zero)(b - b_zero) is that of a b, less a_zero times the sum of b, less b_zero
 * times the sum of (a - a_zero). All of it wraps at 32 bits, so the result is exact. */

/* The rows and vectors whose sums fit in the registers. */
#if QUAD_BYTES == 4
#define HEIGHT 6
#define VECTORS (WIDTH == 16 ? 4 : 2)
#else
#define HEIGHT (WIDTH == 16 ? 6 : 4)
#define VECTORS 2
#endif

TARGET static void NAMED(pack_row)(uint8_t *restrict row, int64_t pitch,
                                   const uint8_t *restrict bytes, int64_t depth, uint8_t flip,
                                   int zero)
{
    uint32_t *quads = (uint32_t *)row, flips = flip * 0x01010101U;
    uint32_t sum = 0, last = 0;
    for (int64_t i = 0; i < depth; i++)
        sum += (uint8_t)(bytes[i] ^ flip);
    ((struct row_tail *)(row + pitch))[-1] =
        (struct row_tail){ (uint32_t)zero, sum - (uint32_t)zero * (uint32_t)depth };
#if QUAD_BYTES == 4
#define PUT(i, quad) (quads[i] = (quad))
#else
#define PUT(i, quad) \
    (quads[2 * (i)] = (quad)&0x00ff00ff, quads[2 * (i) + 1] = (quad) >> 8 & 0x00ff00ff)
#endif
    for (int64_t i = 0; i < depth / 4; i++)
        PUT(i, word_at(bytes + 4 * i) ^ flips);
    if (depth % 4) { /* B has zeros beyond the depth */
        memcpy(&last, bytes + depth / 4 * 4, (size_t)(depth % 4));
        PUT(depth / 4, last ^ flips);
    }
#undef PUT
}

TARGET static void NAMED(pack_columns)(uint32_t *panels, const uint8_t *bytes, int64_t stride,
                                       int64_t depth, int64_t columns, uint8_t flip)
{
    const int64_t quads = ceil_divide(depth, 4), panel_words = byte_panel_words(quads);
    WORDS sums[BYTE_COLUMNS / WIDTH] = { 0 };
    uint8_t edge[4][BYTE_COLUMNS];
    for (int64_t quad = 0; quad <= quads; quad++) {
        const uint8_t *rows = edge[0];
        int64_t pitch = BYTE_COLUMNS, height = min_i64(4, depth - 4 * quad);
        if (height == 4 && columns == BYTE_COLUMNS) {
            rows = bytes + 4 * quad * stride;
            pitch = stride;
            for (int64_t i = 16; i < 20 && 4 * quad + i < depth; i++)
                __builtin_prefetch(rows + i * stride);
        } else {
            memset(edge, flip, sizeof edge);
            for (int64_t i = 0; i < height; i++)
                memcpy(edge[i], bytes + (4 * quad + i) * stride, (size_t)columns);
        }
        UNROLLED
        for (int64_t at = 0; at < BYTE_COLUMNS; at += WIDTH) {
            WORDS four = NAMED(widen)(rows + at) | NAMED(widen)(rows + pitch + at) << 8 |
                         NAMED(widen)(rows + 2 * pitch + at) << 16 |
                         NAMED(widen)(rows + 3 * pitch + at) << 24;
            four ^= flip * 0x01010101U;
            sums[at / WIDTH] = NAMED(dot)(sums[at / WIDTH], SPLAT(WORDS, 0x01010101), four);
            WORDS_AT(panels + at / BYTE_PANEL * panel_words + quad * BYTE_PANEL + at % BYTE_PANEL) =
                quad < quads ? four : sums[at / WIDTH];
        }
    }
}

/* Takes the zero points out of one vector of sums, and puts it into C. */
TARGET ALWAYS_INLINE void NAMED(store_sums)(const struct byte_tile *tile, int64_t row,
                                            int64_t column, WORDS sums, WORDS column_sums,
                                            bool whole)
{
    const struct row_tail *tail =
        (const struct row_tail *)(tile->a + (row + 1) * tile->a_pitch) - 1;
    int32_t *c = tile->c + row * tile->c_stride + column;
    sums -= tail->zero * column_sums;
    if (tile->b_zeros)
        sums -= tail->sum * WORDS_AT(tile->b_zeros + column);
    if (whole) {
        if (tile->first_quad)
            sums += WORDS_AT(c);
        WORDS_AT(c) = sums;
        return;
    }
    uint32_t lanes[WIDTH];
    WORDS_AT(lanes) = sums;
    for (int64_t i = 0; i < min_i64(WIDTH, tile->columns - column); i++)
        c[i] = (int32_t)(lanes[i] + (tile->first_quad ? (uint32_t)c[i] : 0));
}

/* `height` and `vectors` are constants, so the sums are registers. */
TARGET ALWAYS_INLINE void NAMED(byte_block)(const struct byte_tile *tile, int64_t row, int height,
                                            int64_t column, int vectors, struct lookahead *fetched)
{
    const int64_t pitch = tile->a_pitch, panel_words = byte_panel_words(tile->quads);
    const uint8_t *a = tile->a + row * pitch + tile->first_quad * QUAD_BYTES;
    const uint32_t *b = tile->b + column / BYTE_PANEL * panel_words + column % BYTE_PANEL;
    const uint32_t *end = b + tile->quads * BYTE_PANEL;
    struct lookahead ahead = *fetched;
    WORDS sums[HEIGHT][VECTORS];
#define B_VECTOR(v) WORDS_AT(b + (v)*WIDTH / BYTE_PANEL * panel_words + (v)*WIDTH % BYTE_PANEL)
    UNROLLED
    for (int r = 0; r < height; r++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            sums[r][v] = (WORDS){ 0 };
            __builtin_prefetch(tile->c + (row + r) * tile->c_stride + column + v * WIDTH, 1);
        }
    }
    ROLLED
    for (; b != end; b += BYTE_PANEL, a += QUAD_BYTES) {
        WORDS quads[VECTORS];
        fetch_ahead(&ahead);
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            quads[v] = B_VECTOR(v);
        UNROLLED
        for (int r = 0; r < height; r++) {
            WORDS x = SPLAT(WORDS, word_at(a + r * pitch));
            UNROLLED
            for (int64_t v = 0; v < vectors; v++)
#if QUAD_BYTES == 4
                sums[r][v] = NAMED(dot)(sums[r][v], x, quads[v]);
#else
                sums[r][v] = NAMED(dot_split)(sums[r][v], x,
                                              SPLAT(WORDS, word_at(a + r * pitch + 4)), quads[v]);
#endif
        }
    }
    *fetched = ahead;
    UNROLLED
    for (int r = 0; r < height; r++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            NAMED(store_sums)
        (tile, row + r, column + v * WIDTH, sums[r][v], B_VECTOR(v), vectors > 1);
    }
#undef B_VECTOR
}

TARGET ALWAYS_INLINE void NAMED(byte_strip)(const struct byte_tile *tile, int64_t column,
                                            int vectors, struct lookahead *ahead)
{
    int64_t row = 0;
    for (; row + HEIGHT <= tile->rows; row += HEIGHT)
        NAMED(byte_block)(tile, row, HEIGHT, column, vectors, ahead);
    for (; row + 2 <= tile->rows; row += 2)
        NAMED(byte_block)(tile, row, 2, column, vectors, ahead);
    if (row < tile->rows)
        NAMED(byte_block)(tile, row, 1, column, vectors, ahead);
}

TARGET static void NAMED(multiply_bytes)(const struct byte_tile *shared)
{
    const struct byte_tile tile = *shared; /* which no store to C can change */
    const int64_t width = (int64_t)VECTORS * WIDTH;
    struct lookahead ahead =
        next_bytes(&tile, tile.quads * ceil_divide(tile.rows, HEIGHT) * (BYTE_COLUMNS / width));
    int64_t column = 0;
    for (; column + width <= tile.columns; column += width)
        NAMED(byte_strip)(&tile, column, VECTORS, &ahead);
    for (; column < tile.columns; column += WIDTH)
        NAMED(byte_strip)(&tile, column, 1, &ahead);
}

#undef HEIGHT
#undef VECTORS
