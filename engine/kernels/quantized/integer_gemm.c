#include "engine/kernels/quantized/integer_gemm.h"

#include <assert.h>
#include <stdalign.h>

#include "engine/kernels/prepared.h"
#include "engine/kernels/quantized/loops.h"

static_assert((int)INTEGER_GEMM_COLUMNS == (int)BYTE_COLUMNS, "a call takes one tile");

enum {
    STEP_QUADS = 96, /* of B that are packed at once; they stay in the first-level cache */
    SIGN = 128,      /* flipping this bit moves a byte between the signed and the unsigned range */
};

int64_t integer_gemm_pitch(int64_t depth)
{
    int64_t quads = ceil_divide(depth, 4);
    int64_t tail =
        quads % LINE_QUADS ? (int64_t)sizeof(struct row_tail) : 64; /* keeps rows aligned */
    return quads * quantized_loops()->quad_bytes + tail;
}

int64_t integer_gemm_tile_size(int64_t depth)
{
    return BYTE_COLUMNS / BYTE_PANEL * byte_panel_words(ceil_divide(depth, 4)) *
           (int64_t)sizeof(uint32_t);
}

struct row_packing {
    uint8_t *a;
    const struct value *bytes;
    const int16_t *zeros;
    int64_t depth;
};

static void pack_rows(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct row_packing *job = context;
    const struct quantized_loops *loops = quantized_loops();
    const int64_t pitch = integer_gemm_pitch(job->depth);
    uint8_t flip = job->bytes->dtype == DTYPE_I8 ? SIGN : 0;
    for (int64_t row = begin; row < end; row++)
        loops->pack_row(job->a + row * pitch, pitch, tensor_at(job->bytes, row * job->depth),
                        job->depth, flip, job->zeros[row] + flip);
}

void integer_gemm_pack_rows(const struct machine *machine, uint8_t *a, const struct value *bytes,
                            const int16_t *zeros, int64_t rows, int64_t depth)
{
    parallel_for(machine, rows, parallel_tile(depth / 4), pack_rows,
                 &(struct row_packing){ a, bytes, zeros, depth });
}

struct column_packing {
    const struct machine *machine;
    const struct value *b;
    int64_t depth, columns, tiles;
    char *target;
};

static void pack_tiles(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct column_packing *job = context;
    const int64_t across = ceil_divide(job->columns, BYTE_COLUMNS);
    for (int64_t tile = begin; tile < end; tile++) {
        int64_t column = tile % across * BYTE_COLUMNS;
        quantized_loops()->pack_columns(
            (uint32_t *)(job->target + tile * integer_gemm_tile_size(job->depth)),
            tensor_at(job->b, tile / across * job->depth * job->columns + column), job->columns,
            job->depth, min_i64(BYTE_COLUMNS, job->columns - column),
            job->b->dtype == DTYPE_I8 ? 0 : SIGN);
    }
}

static void fill_tiles(const void *context, void *memory)
{
    struct column_packing job = *(const struct column_packing *)context;
    job.target = memory;
    parallel_for(job.machine, job.tiles, parallel_tile(job.depth * BYTE_COLUMNS), pack_tiles, &job);
}

const void *integer_gemm_prepare(const struct machine *machine, const struct value *b,
                                 int64_t depth, int64_t columns)
{
    if (depth < BYTE_PANEL || columns < BYTE_PANEL) /* it would be mostly padding */
        return NULL;
    int64_t tiles = b->count / depth / columns * ceil_divide(columns, BYTE_COLUMNS);
    const struct preparation preparation = {
        .form = PREPARED_FORM(fill_tiles, b, depth, columns, tiles),
        .size = (size_t)(tiles * integer_gemm_tile_size(depth)),
        .fill = fill_tiles,
        .context = &(struct column_packing){ machine, b, depth, columns, tiles, NULL },
    };
    return prepared_get(machine, b, &preparation);
}

void integer_gemm(const struct integer_gemm *gemm)
{
    const struct quantized_loops *loops = quantized_loops();
    const int64_t quads = ceil_divide(gemm->depth, 4);
    const uint8_t flip = gemm->b_signed ? 0 : SIGN;
    uint32_t zeros[BYTE_COLUMNS] = { 0 }, any_zero = 0;
    for (int64_t i = 0; i < gemm->columns; i++)
        any_zero |= zeros[i] = (uint32_t)(gemm->b_zeros[i] - flip);
    struct byte_tile tile = { .rows = gemm->rows,
                              .columns = gemm->columns,
                              .quads = quads,
                              .a = gemm->a,
                              .b = gemm->prepared,
                              .b_zeros = any_zero ? zeros : NULL,
                              .c = gemm->c,
                              .a_pitch = integer_gemm_pitch(gemm->depth),
                              .c_stride = gemm->c_stride,
                              .fetches_ahead = gemm->prepared };
    if (gemm->prepared) {
        loops->multiply_bytes(&tile);
        return;
    }
    alignas(64) uint32_t panels[(STEP_QUADS + 1) * BYTE_COLUMNS];
    tile.b = panels;
    do {
        int64_t row = 4 * tile.first_quad;
        tile.quads = min_i64(STEP_QUADS, quads - tile.first_quad);
        loops->pack_columns(panels, (const uint8_t *)gemm->b + row * gemm->b_stride, gemm->b_stride,
                            min_i64(4 * tile.quads, gemm->depth - row), gemm->columns, flip);
        loops->multiply_bytes(&tile);
        tile.b_zeros = NULL; /* the first step has taken them out for the whole depth */
        tile.first_quad += tile.quads;
    } while (tile.first_quad < quads);
}
