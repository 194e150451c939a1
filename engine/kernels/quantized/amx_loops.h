/* Bytes times bytes on AMX, whose registers each hold 16 rows of 64 bytes. loops.c includes this
 * after the loops for AVX-512 VNNI, with which it shares its layouts and its last step.
 *
 * Registers 0 to 3 hold sums, 4 and 5 rows of A, and 6 and 7 quads of B. It is assembly because gcc
 * 12's intrinsics do not say which memory they read. */

#define AMX_LOAD(number, address, stride) \
    __asm__ volatile("tileloadd (%0,%1), %%tmm" #number ::"r"(address), "r"((int64_t)(stride)) \
                     : "memory")
#define AMX_STORE(number, address, stride) \
    __asm__ volatile("tilestored %%tmm" #number ", (%0,%1)" ::"r"(address), "r"((int64_t)(stride)) \
                     : "memory")
#define AMX_DOT(sums, a, b) __asm__ volatile("tdpbusd %%tmm" #b ", %%tmm" #a ", %%tmm" #sums ::)
#define AMX_TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))

enum {
    AMX_ROWS = 16,
    AMX_ROW_BYTES = 64,
    AMX_COLUMNS = 2 * BYTE_PANEL,
    AMX_FETCHES = 6 /* for each line of A */
};

static const struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} amx_shapes = { .palette = 1,
                 .row_bytes = { 64, 64, 64, 64, 64, 64, 64, 64 },
                 .rows = { 16, 16, 16, 16, 16, 16, 16, 16 } };

/* Two panels times the 16 rows from `upper`, and those from `lower` unless they are the same. */
AMX_TARGET ALWAYS_INLINE void amx_sums(uint32_t sums[2 * AMX_ROWS][AMX_COLUMNS],
                                       const struct byte_tile *tile, int64_t upper, int64_t lower,
                                       const uint32_t *b, struct lookahead *ahead)
{
    const int64_t pitch = tile->a_pitch, panel_words = byte_panel_words(tile->quads);
    const uint8_t *a = tile->a + 4 * tile->first_quad;
    __asm__ volatile("tilezero %%tmm0; tilezero %%tmm1; tilezero %%tmm2; tilezero %%tmm3" ::);
    for (int64_t quad = 0; quad < tile->quads; quad += LINE_QUADS) {
        AMX_LOAD(4, a + upper * pitch + 4 * quad, pitch);
        AMX_LOAD(6, b + quad * BYTE_PANEL, AMX_ROW_BYTES);
        AMX_DOT(0, 4, 6);
        AMX_LOAD(7, b + quad * BYTE_PANEL + panel_words, AMX_ROW_BYTES);
        AMX_DOT(1, 4, 7);
        if (lower != upper) {
            AMX_LOAD(5, a + lower * pitch + 4 * quad, pitch);
            AMX_DOT(2, 5, 6);
            AMX_DOT(3, 5, 7);
        }
        UNROLLED
        for (int i = 0; i < AMX_FETCHES; i++)
            fetch_ahead(ahead);
    }
    AMX_STORE(0, sums[0], sizeof *sums);
    AMX_STORE(1, sums[0] + BYTE_PANEL, sizeof *sums);
    if (lower != upper) {
        AMX_STORE(2, sums[lower - upper], sizeof *sums);
        AMX_STORE(3, sums[lower - upper] + BYTE_PANEL, sizeof *sums);
    }
}

AMX_TARGET static void multiply_bytes_amx(const struct byte_tile *shared)
{
    const struct byte_tile tile = *shared; /* which no store to C can change */
    if (tile.rows < AMX_ROWS || tile.quads % LINE_QUADS || tile.columns % AMX_COLUMNS) {
        multiply_bytes_avx512_vnni(shared);
        return;
    }
    const int64_t panel_words = byte_panel_words(tile.quads), height = 2 * (int64_t)AMX_ROWS;
    const int64_t fetches =
        tile.rows + ceil_divide(tile.rows, height) * (tile.quads / LINE_QUADS) * AMX_FETCHES;
    struct lookahead ahead = next_bytes(&tile, fetches * (BYTE_COLUMNS / AMX_COLUMNS));
    alignas(64) uint32_t sums[2 * AMX_ROWS][AMX_COLUMNS];
    __asm__ volatile("ldtilecfg %0" ::"m"(amx_shapes));
    for (int64_t column = 0; column < tile.columns; column += AMX_COLUMNS) {
        const uint32_t *b = tile.b + column / BYTE_PANEL * panel_words;
        words_avx512_vnni left = *(const words_avx512_vnni *)(b + panel_words - BYTE_PANEL);
        words_avx512_vnni right = *(const words_avx512_vnni *)(b + 2 * panel_words - BYTE_PANEL);
        for (int64_t row = 0; row < tile.rows; row += height) {
            /* The last register starts early, and sums some rows a second time. */
            int64_t end = min_i64(row + height, tile.rows), upper = min_i64(row, end - AMX_ROWS);
            amx_sums(sums, &tile, upper, end - AMX_ROWS, b, &ahead);
            for (int64_t r = row; r < end; r++) {
                const words_avx512_vnni *line = (const words_avx512_vnni *)sums[r - upper];
                fetch_ahead(&ahead);
                store_sums_avx512_vnni(&tile, r, column, line[0], left, true);
                store_sums_avx512_vnni(&tile, r, column + BYTE_PANEL, line[1], right, true);
            }
        }
    }
    __asm__ volatile("tilerelease" ::);
}

static const struct quantized_loops loops_amx = {
    .quad_bytes = 4,
    .pack_row = pack_row_avx512_vnni,
    .pack_columns = pack_columns_avx512_vnni,
    .multiply_bytes = multiply_bytes_amx,
    .round_row = round_row_avx512_vnni,
    .multiply_rounded = multiply_rounded_avx512_vnni,
    .multiply_floats = multiply_floats_avx512_vnni,
};
