#include "engine/kernels/quantized/packed_tiles.h"

#include <stdalign.h>
#include <string.h>

#include "engine/kernels/prepared.h"
#include "engine/kernels/quantized/loops.h"

enum {
    TILE_ROWS = 8 * CODE_STRIP,
    STEP_DEPTH = 512, /* of a tile that is laid out at once, where it is not kept */
    SHORTEST_SPAN = 16,
};

/* The three arrays of a tile. Each comes from a tensor of its own, and is kept with that one. */
enum part { PART_WORDS, PART_SCALES, PART_ZEROS, PARTS };

struct job {
    const struct machine *machine;
    const struct packed_gemm *gemm;
    int span;
    int64_t spans, column_tiles;
    const char *kept[PARTS];     /* for all tiles, or NULL */
    struct rounded_rows rounded; /* without words where A is not rounded */
};

/* Swaps the bits under `mask` with those that are `distance` higher. */
ALWAYS_INLINE uint32_t swap_bits(uint32_t word, uint32_t mask, int distance)
{
    uint32_t differing = (word ^ word >> distance) & mask;
    return word ^ differing ^ differing << distance;
}

/* A word's codes come one after the other. Code i moves to byte i % 4. */
SIMD_CLONES static void sort_into_quads(uint32_t *words, int64_t count, int bits)
{
    for (int64_t i = 0; bits == 4 && i < count; i++)
        words[i] = swap_bits(swap_bits(words[i], 0x0000ff00, 8), 0x00f000f0, 4);
    for (int64_t i = 0; bits == 2 && i < count; i++)
        words[i] = swap_bits(swap_bits(words[i], 0x0000f0f0, 12), 0x00cc00cc, 6);
}

/* The bytes that a span of one tile takes. */
static int64_t span_size(const struct job *job, enum part part)
{
    const int64_t sizes[PARTS] = { job->span * job->gemm->b.bits / 8, sizeof(float), 1 };
    return sizes[part] * CODE_COLUMNS;
}

static void lay_out(const struct job *job, enum part part, void *target, int64_t tile,
                    int64_t first, int64_t spans)
{
    const struct packed_matrix b = job->gemm->b;
    const int64_t columns = min_i64(CODE_COLUMNS, b.columns - tile * CODE_COLUMNS);
    const int64_t span_bytes = job->span * b.bits / 8, words = spans * span_bytes / 4;
    const int shift = __builtin_ctzll((uint64_t)(b.block_size / job->span)); /* to its block */
    if (columns < CODE_COLUMNS)
        memset(target, 0, (size_t)(spans * span_size(job, part)));
    for (int64_t i = 0, column = tile * CODE_COLUMNS; i < columns; i++, column++) {
        const uint8_t *bytes =
            b.bytes + column * (b.blocks * b.block_size * b.bits / 8) + first * span_bytes;
        for (int64_t word = 0; part == PART_WORDS && word < words; word++)
            memcpy((uint32_t *)target + word * CODE_COLUMNS + i, bytes + 4 * word, 4);
        for (int64_t span = 0; part == PART_SCALES && span < spans; span++)
            ((float *)target)[span * CODE_COLUMNS + i] =
                b.scales[column * b.blocks + ((first + span) >> shift)];
        for (int64_t span = 0; part == PART_ZEROS && span < spans; span++)
            ((uint8_t *)target)[span * CODE_COLUMNS + i] =
                (uint8_t)packed_zero(&b, column, (first + span) >> shift, b.bits);
    }
    if (part == PART_WORDS)
        sort_into_quads(target, words * CODE_COLUMNS, b.bits);
}

struct keeping {
    const struct job *job;
    enum part part;
    char *target;
};

static void keep_tiles(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct keeping *keeping = context;
    const struct job *job = keeping->job;
    const int64_t size = span_size(job, keeping->part), step = STEP_DEPTH / job->span;
    for (int64_t tile = begin; tile < end; tile++)
        for (int64_t span = 0; span < job->spans; span += step)
            lay_out(job, keeping->part, keeping->target + (tile * job->spans + span) * size, tile,
                    span, min_i64(step, job->spans - span));
}

static void fill_part(const void *context, void *memory)
{
    struct keeping keeping = *(const struct keeping *)context;
    const struct job *job = keeping.job;
    keeping.target = memory;
    parallel_for(job->machine, job->column_tiles,
                 parallel_tile(job->spans * span_size(job, keeping.part)), keep_tiles, &keeping);
}

static const void *kept_part(const struct job *job, enum part part, const struct value *tensor)
{
    const struct packed_matrix *b = &job->gemm->b;
    if (!tensor)
        return NULL;
    const struct preparation preparation = {
        .form =
            PREPARED_FORM(fill_part, tensor, part, b->bits, b->depth, b->columns, b->block_size),
        .size = (size_t)(job->column_tiles * job->spans * span_size(job, part)),
        .fill = fill_part,
        .context = &(struct keeping){ job, part, NULL },
    };
    return prepared_get(job->machine, tensor, &preparation);
}

static const void *find_part(const struct job *job, enum part part, void *room, int64_t tile,
                             int64_t first, int64_t spans)
{
    if (job->kept[part])
        return job->kept[part] + (tile * job->spans + first) * span_size(job, part);
    lay_out(job, part, room, tile, first, spans);
    return room;
}

/* The totals go on from step to step, so the length of a step changes no bit. */
static void multiply_tile(const struct job *job, float *totals, int64_t row, int64_t rows,
                          int64_t tile)
{
    const struct quantized_loops *loops = quantized_loops();
    const struct packed_matrix *b = &job->gemm->b;
    alignas(64) uint32_t words[STEP_DEPTH / 4 * CODE_COLUMNS];
    alignas(64) float scales[STEP_DEPTH / SHORTEST_SPAN * CODE_COLUMNS];
    alignas(64) uint8_t zeros[STEP_DEPTH / SHORTEST_SPAN * CODE_COLUMNS];
    bool all_kept = job->kept[PART_WORDS] && job->kept[PART_SCALES] &&
                    (job->kept[PART_ZEROS] || !b->packed_zeros);
    struct code_tile codes = { .bits = b->bits, .span = job->span, .fetches_ahead = all_kept };
    for (int64_t first = 0; first < job->spans; first += codes.spans) {
        int64_t done = first * job->span;
        codes.spans = all_kept ? job->spans : min_i64(STEP_DEPTH / job->span, job->spans - first);
        codes.words = find_part(job, PART_WORDS, words, tile, first, codes.spans);
        codes.scales = find_part(job, PART_SCALES, scales, tile, first, codes.spans);
        if (b->packed_zeros)
            codes.zeros = find_part(job, PART_ZEROS, zeros, tile, first, codes.spans);
        struct rounded_rows a = job->rounded;
        if (a.words) {
            a.words +=
                row / CODE_STRIP * a.strip_words + first * rounded_span_words(job->span, a.height);
            loops->multiply_rounded(totals, &a, rows, &codes);
        } else {
            loops->multiply_floats(totals, (const float *)job->gemm->a + row * b->depth + done,
                                   b->depth, rows,
                                   min_i64(codes.spans * job->span, b->depth - done), &codes);
        }
    }
}

SIMD_CLONES static void store_totals(const struct packed_gemm *gemm, const float *restrict totals,
                                     int64_t row, int64_t rows, int64_t column)
{
    const int64_t stride = gemm->b.columns, columns = min_i64(CODE_COLUMNS, stride - column);
    const bool overwrites = gemm->overwrites;
    float *restrict c = (float *)gemm->c + row * stride + column;
    for (int64_t r = 0; r < rows; r++, c += stride, totals += CODE_COLUMNS)
        for (int64_t i = 0; i < columns; i++)
            c[i] = (overwrites ? 0 : c[i]) + totals[i];
}

static void multiply_tiles(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct job *job = context;
    alignas(64) float totals[TILE_ROWS * CODE_COLUMNS];
    for (int64_t i = begin; i < end; i++) {
        int64_t tile = i % job->column_tiles, row = i / job->column_tiles * TILE_ROWS;
        int64_t rows = min_i64(TILE_ROWS, job->gemm->rows - row);
        memset(totals, 0, (size_t)rows * CODE_COLUMNS * sizeof *totals);
        multiply_tile(job, totals, row, rows, tile);
        store_totals(job->gemm, totals, row, rows, tile * CODE_COLUMNS);
    }
}

static void round_rows(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct job *job = context;
    const int64_t depth = job->gemm->b.depth;
    for (int64_t row = begin; row < end; row++)
        quantized_loops()->round_row(&job->rounded, row, (const float *)job->gemm->a + row * depth,
                                     depth, job->span);
}

bool packed_tiles_fit(const struct packed_gemm *gemm)
{
    const struct packed_matrix *b = &gemm->b;
    return gemm->dtype == DTYPE_F32 && !b->zeros && !b->groups && b->block_size >= SHORTEST_SPAN &&
           !(b->block_size & (b->block_size - 1));
}

bool packed_tiles_multiply(struct machine *machine, const struct packed_gemm *gemm, bool rounds,
                           struct error *error)
{
    const struct packed_matrix *b = &gemm->b;
    if (!gemm->rows)
        return true;
    struct job job = { .machine = machine,
                       .gemm = gemm,
                       .span = (int)min_i64(b->block_size, LONGEST_SPAN),
                       .column_tiles = ceil_divide(b->columns, CODE_COLUMNS) };
    job.spans = ceil_divide(b->depth, job.span);
    struct value *room = NULL;
    if (rounds) {
        job.rounded.height = min_i64(gemm->rows, CODE_STRIP);
        job.rounded.strip_words = job.spans * rounded_span_words(job.span, job.rounded.height);
        room =
            tensor_new(machine->pool, DTYPE_U32,
                       SHAPE(ceil_divide(gemm->rows, CODE_STRIP), job.rounded.strip_words), error);
        if (!room)
            return false;
        job.rounded.words = room->data;
        parallel_for(machine, gemm->rows, CODE_STRIP * parallel_tile(CODE_STRIP * b->depth),
                     round_rows, &job);
    }
    job.kept[PART_WORDS] = kept_part(&job, PART_WORDS, gemm->tensors.bytes);
    job.kept[PART_SCALES] = kept_part(&job, PART_SCALES, gemm->tensors.scales);
    if (b->packed_zeros)
        job.kept[PART_ZEROS] = kept_part(&job, PART_ZEROS, gemm->tensors.zeros);
    parallel_for(machine, ceil_divide(gemm->rows, TILE_ROWS) * job.column_tiles,
                 parallel_tile(min_i64(gemm->rows, TILE_ROWS) * b->depth * CODE_COLUMNS),
                 multiply_tiles, &job);
    value_release(room);
    return !machine_cancelled(machine) || error_interrupted(error);
}
