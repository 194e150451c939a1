/* Products with weights of a few bits. Where A has few rows or is rounded to int8, the weights are
 * read as they are stored. Otherwise some columns at a time are unpacked for cuBLAS. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/products.cuh"
#include "engine/cuda/team.cuh"
#include "engine/cuda/walk.cuh"

extern "C" {
#include "engine/kernels/gpu/quantized_jobs.h"
}

enum {
    LARGEST_CODE = 127,
    LONGEST_SPAN = 256, /* that is rounded with one scale, as on the CPU */
    FLOAT_SPAN = 32,
    CHUNK = 16, /* codes in one load; no block has fewer */

    /* A block makes a tile of the target, and takes TILE_SPANS spans of each column at a time. */
    TILE_ROWS = 8,
    TILE_COLUMNS = WARP,
    TILE_SPANS = 8,
};
static_assert(TILE_ROWS * TILE_COLUMNS == BLOCK && TILE_SPANS * TILE_COLUMNS == BLOCK);

struct alignas(8) rounded_span {
    float scale;
    int sum; /* of its codes */
};

static __device__ inline int code_at(const uint8_t *bytes, int index, int bits)
{
    return bytes[index * bits >> 3] >> (index * bits & 7) & ((1 << bits) - 1);
}

/* The job in the kernels' terms. A span is a block of a column, or an even part of one. */
struct packed_product : packed_product_job {
    int64_t column_bytes, zero_bytes;
    int block_shift; /* from a row of B to its block */
    int span, spans;
    divisor row_tiles;

    /* For each span of each row of A, where that is rounded. */
    int8_t *codes;
    rounded_span *rounded;

    __device__ float scale_of(int64_t column, int block) const
    {
        int64_t at = column * blocks + block;
        return scale_type == DTYPE_F32   ? ((const float *)scales)[at]
               : scale_type == DTYPE_F16 ? widen(((const __half *)scales)[at])
                                         : widen(((const __nv_bfloat16 *)scales)[at]);
    }

    __device__ float zero_of(int64_t column, int block) const
    {
        return packed_zeros ? (float)code_at(packed_zeros + column * zero_bytes, block, bits)
               : zeros      ? zeros[column * blocks + block]
                            : (float)(1 << (bits - 1));
    }
};

/* A warp rounds a span. Its codes are ordered so that a word of them meets a word of the weights
 * that is shifted and masked: first those for the lowest bits of each byte, then the next. */
static __global__ void round_spans(const __grid_constant__ packed_product job, divisor spans)
{
    const int64_t at = own_row();
    int64_t row = at;
    const int first = (int)spans.peel(row) * job.span, lane = (int)threadIdx.x;
    if (row >= job.rows)
        return;
    const float *x = job.a + row * job.depth + first;
    const int count = (int)min_i64(job.span, job.depth - first);
    float peak = 0;
    for (int i = lane; i < count; i += WARP)
        peak = fmaxf(peak, x[i] == x[i] ? fabsf(x[i]) : INFINITY);
    peak = team_greatest(peak);
    const float factor = LARGEST_CODE / peak;
    const bool usable = peak < INFINITY && factor < INFINITY;
    const int shift = job.bits == 2 ? 2 : job.bits == 4, planes = 1 << shift;
    int sum = 0;
    for (int i = lane; i < job.span; i += WARP) {
        int code = usable && i < count ? (int)rintf(x[i] * factor) : 0;
        int place = (i & -4 * planes) + 4 * (i & (planes - 1)) + (i >> shift & 3);
        job.codes[at * job.span + place] = (int8_t)code;
        sum += code;
    }
    sum = team_sum(sum);
    if (!lane)
        job.rounded[at] = { peak < INFINITY ? peak / LARGEST_CODE : NAN, sum };
}

template <int BITS> using code_chunk = pack<uint32_t, CHUNK * BITS / 32>;

/* These two give one span of one column's sum, for each of `rows` rows from `row` on. */

template <int BITS>
static __device__ inline void rounded_terms(float (&terms)[TILE_ROWS], const packed_product &job,
                                            const code_chunk<BITS> *chunks, int64_t row, int rows,
                                            int span, float scale, float zero)
{
    constexpr int PLANES = 8 / BITS, OFFSET = BITS == 8 ? 128 : 0; /* dp4a takes signed bytes */
    constexpr uint32_t ONES = 0x01010101, MASK = ONES * ((1U << BITS) - 1);
    const int64_t at = row * job.spans + span;
    const int per_span = job.span / CHUNK, per_row = job.spans * per_span;
    const pack<int, 4> *codes = (const pack<int, 4> *)job.codes + at * per_span;
    int sums[TILE_ROWS] = {};
    for (int chunk = 0; chunk < per_span; chunk++) {
        const code_chunk<BITS> stored = chunks[chunk];
        int weights[4];
#pragma unroll
        for (int i = 0; i < 4; i++)
            weights[i] =
                (int)((stored.items[i / PLANES] >> i % PLANES * BITS & MASK) ^ ONES * OFFSET);
#pragma unroll
        for (int r = 0; r < TILE_ROWS; r++) {
            if (r >= rows)
                break;
            const pack<int, 4> x = codes[r * per_row + chunk];
#pragma unroll
            for (int i = 0; i < 4; i++)
                sums[r] = __dp4a(x.items[i], weights[i], sums[r]);
        }
    }
#pragma unroll
    for (int r = 0; r < TILE_ROWS; r++) {
        if (r >= rows)
            break;
        const rounded_span own = job.rounded[at + r * job.spans];
        terms[r] = (float)(sums[r] - ((int)zero - OFFSET) * own.sum) * (own.scale * scale);
    }
}

template <int BITS>
static __device__ inline void float_terms(float (&terms)[TILE_ROWS], const packed_product &job,
                                          const code_chunk<BITS> *chunks, int64_t row, int rows,
                                          int span, float scale, float zero)
{
    constexpr int V = PACK<float>, PER_WORD = 32 / BITS;
    const int first = span * job.span, depth = (int)job.depth;
    const float *a = job.a + row * depth + first;
    for (int at = 0; at < job.span && first + at < depth; at += CHUNK) {
        const code_chunk<BITS> stored = chunks[at / CHUNK];
        float weights[CHUNK];
#pragma unroll
        for (int i = 0; i < CHUNK; i++) {
            uint32_t code = stored.items[i / PER_WORD] >> i % PER_WORD * BITS & ((1U << BITS) - 1);
            weights[i] = ((float)code - zero) * scale;
        }
#pragma unroll
        for (int r = 0; r < TILE_ROWS; r++) {
            if (r >= rows)
                break;
#pragma unroll
            for (int part = 0; part < CHUNK; part += V) {
                float x[V];
                load_pack(x, a + (r * depth + at + part));
#pragma unroll
                for (int i = 0; i < V; i++)
                    terms[r] = fmaf(x[i], weights[part + i], terms[r]);
            }
        }
    }
}

/* A thread has two roles. It multiplies one span of one column, so that its neighbours read the
 * weights that follow. And it adds up the spans of one element of the target, in their order. */
template <int BITS, bool ROUNDED>
static __global__ void __launch_bounds__(BLOCK)
    multiply_spans(const __grid_constant__ packed_product job)
{
    /* The padding puts a warp's writes into 32 different banks. */
    __shared__ float shared[TILE_ROWS][TILE_SPANS][TILE_COLUMNS + WARP / TILE_SPANS];
    const int thread = (int)threadIdx.x;
    const int own_span = thread % TILE_SPANS, span_column = thread / TILE_SPANS;
    const int sum_row = thread / TILE_COLUMNS, sum_column = thread % TILE_COLUMNS;
    int64_t tile = blockIdx.x;
    const int64_t row = job.row_tiles.peel(tile) * TILE_ROWS, first_column = tile * TILE_COLUMNS;
    const int64_t column = first_column + span_column;
    const int rows = (int)min_i64(job.rows - row, TILE_ROWS);
    float total = 0;
    for (int first = 0; first < job.spans; first += TILE_SPANS) {
        const int span = first + own_span, block = span * job.span >> job.block_shift;
        float terms[TILE_ROWS] = {};
        if (span < job.spans && column < job.columns) {
            auto chunks = (const code_chunk<BITS> *)(job.bytes + column * job.column_bytes) +
                          span * (job.span / CHUNK);
            float scale = job.scale_of(column, block), zero = job.zero_of(column, block);
            if constexpr (ROUNDED)
                rounded_terms<BITS>(terms, job, chunks, row, rows, span, scale, zero);
            else
                float_terms<BITS>(terms, job, chunks, row, rows, span, scale, zero);
        }
#pragma unroll
        for (int r = 0; r < TILE_ROWS; r++)
            if (r < rows)
                shared[r][own_span][span_column] = terms[r];
        __syncthreads();
        if (sum_row < rows) {
#pragma unroll
            for (int i = 0; i < TILE_SPANS; i++)
                total += shared[sum_row][i][sum_column];
        }
        __syncthreads();
    }
    const int64_t place = first_column + sum_column;
    if (sum_row < rows && place < job.columns)
        job.c[(row + sum_row) * job.columns + place] = job.bias ? job.bias[place] + total : total;
}

template <bool ROUNDED> static void multiply_stored(task &work, packed_product job)
{
    job.span = (int)min_i64(job.block_size, ROUNDED ? LONGEST_SPAN : FLOAT_SPAN);
    job.spans = (int)ceil_divide(job.depth, job.span);
    job.row_tiles = ceil_divide(job.rows, TILE_ROWS);
    if (!is_aligned(job.bytes)) {
        size_t size = (size_t)(job.columns * job.column_bytes);
        void *copy = work.scratch(size);
        run_duplicate(work, { copy, job.bytes, size });
        job.bytes = (const uint8_t *)copy;
    }
    if (ROUNDED) {
        int64_t all = job.rows * job.spans;
        job.codes = (int8_t *)work.scratch((size_t)(all * job.span));
        job.rounded = (rounded_span *)work.scratch((size_t)all * sizeof(rounded_span));
        launch(work, round_spans, ceil_divide(all, BLOCK / WARP), dim3(WARP, BLOCK / WARP), job,
               job.spans);
    }
    launch(work,
           job.bits == 2   ? multiply_spans<2, ROUNDED>
           : job.bits == 4 ? multiply_spans<4, ROUNDED>
                           : multiply_spans<8, ROUNDED>,
           job.row_tiles.value * ceil_divide(job.columns, TILE_COLUMNS), dim3(BLOCK), job);
}

/* A thread makes one pack of a column, which has `packs` of them. */
static __global__ void unpack_columns(const __grid_constant__ packed_product job, float *target,
                                      int64_t first_column, int count, divisor_of<int> packs)
{
    constexpr int V = PACK<float>;
    const int index = own_item<int>();
    if (index >= count)
        return;
    int place = index, first = packs.peel(place) * V;
    const int64_t column = first_column + place;
    const uint8_t *bytes = job.bytes + column * job.column_bytes;
    float weights[V] = {}, scale = 0, zero = 0;
#pragma unroll
    for (int i = 0; i < V; i++) {
        if (first + i >= job.depth)
            break;
        if (!i || job.groups) {
            int block = job.groups ? job.groups[first + i] : first >> job.block_shift;
            scale = job.scale_of(column, block);
            zero = job.zero_of(column, block);
        }
        weights[i] = ((float)code_at(bytes, first + i, job.bits) - zero) * scale;
    }
    store_pack(target + index * V, weights);
}

static void multiply_unpacked(task &work, const packed_product &job)
{
    int64_t packs = ceil_divide(job.depth, PACK<float>), pitch = packs * PACK<float>;
    int64_t fitting = (int64_t)work.options->workspace / PACK_BYTES / packs;
    fitting = min_i64(max_i64(fitting / PACK<float> * PACK<float>, 1), job.columns);
    float *unpacked = (float *)work.scratch((size_t)(fitting * packs) * PACK_BYTES);
    layout rows_of_bias = { 2, 0, { job.rows, job.columns }, { 0, 1 } };
    if (job.bias)
        run_gather(work, { job.c, job.bias, &rows_of_bias, sizeof(float) });
    for (int64_t first = 0; first < job.columns && work.ok(); first += fitting) {
        int64_t count = min_i64(fitting, job.columns - first);
        launch_over(work, unpack_columns, count * packs, job, unpacked, first, (int)(count * packs),
                    packs);
        batched a = { job.a, DTYPE_F32, job.depth, {}, false };
        batched b = { unpacked, DTYPE_F32, pitch, {}, true };
        batched c = { job.c + first, DTYPE_F32, job.columns, {}, false };
        multiply(work,
                 { job.rows, count, job.depth, { 1, 1 }, a, b, c, 1, job.bias ? 1.0F : 0.0F });
    }
}

void run_packed_product(task &work, const packed_product_job &given)
{
    packed_product job = {};
    (packed_product_job &)job = given;
    int64_t padded = job.blocks * job.block_size;
    job.column_bytes = padded * job.bits / 8;
    job.zero_bytes = ceil_divide(job.blocks * job.bits, 8);
    job.block_shift = __builtin_ctzll((uint64_t)job.block_size);
    if (!padded || padded > INT_MAX / 16) /* a column's bits, and a tile of A, count in 32 bits */
        work.decline();
    else if (job.rounds_input)
        multiply_stored<true>(work, job);
    else if (job.rows <= TILE_ROWS && !job.groups && job.depth % CHUNK == 0 && is_aligned(job.a))
        multiply_stored<false>(work, job);
    else
        multiply_unpacked(work, job);
}

template <class I>
static __global__ void unpack_codes(const unpack_job job, I count, divisor_of<I> width)
{
    const I index = own_item<I>();
    if (index >= count)
        return;
    I row = index, column = width.peel(row);
    job.target[index] = (uint8_t)code_at(job.source + (row * (I)job.stored + column / 8 * job.bits),
                                         (int)(column % 8), job.bits);
}

void run_unpack(task &work, const unpack_job &job)
{
    int64_t count = job.rows * job.width;
    with_index(work, (double)job.rows * (double)max_i64(job.width, job.stored), [&](auto index) {
        using I = decltype(index);
        launch_over(work, unpack_codes<I>, count, job, (I)count, job.width);
    });
}
