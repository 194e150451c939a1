/* Exact products and convolutions of bytes, four at a time with dp4a.
 *
 * Unsigned bytes have their top bit flipped, which makes them signed and takes 128 from them and
 * from their zero points. The zero points are applied last, from the sums of rows and columns:
 * sum (a - p)(b - q) = sum ab - q sum a - p sum b + depth pq, which also holds modulo 2^32. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/walk.cuh"

extern "C" {
#include "engine/kernels/gpu/quantized_jobs.h"
}

/* A block makes a square tile of the target, and each of its threads OWN by OWN elements of that.
 * It takes TILE bytes of depth at a time, which are SIDE words. */
enum { SIDE = 16, OWN = 4, TILE = SIDE * OWN, WORD = 4 };
static_assert(SIDE * SIDE == BLOCK && OWN == WORD);

constexpr int ONES = 0x01010101;
constexpr uint32_t TOP_BITS = 0x80808080;

using four_words = pack<int, OWN>;

struct byte_products {
    int32_t *target; /* its matrices are `rows` times `target_stride` apart */
    byte_factor a, b;
    int rows, columns, depth;
    int b_stride;
    int64_t target_stride;
    bool a_in_words, b_in_words; /* each row starts at a multiple of 4 bytes */
    divisor row_tiles, column_tiles;
    walk<2> matrices; /* the numbers of A's and B's, for each of the target's */
};

/* Four bytes, made signed. Those from `left` on are 0, and are not read. */
static __device__ inline uint32_t signed_word(const uint8_t *bytes, int left, bool aligned,
                                              bool is_signed)
{
    uint32_t flip = is_signed ? 0 : TOP_BITS, word = 0;
    if (aligned && left >= WORD)
        return *(const uint32_t *)bytes ^ flip;
#pragma unroll
    for (int i = 0; i < WORD; i++)
        if (i < left)
            word |= (bytes[i] ^ (flip & 0xff)) << 8 * i;
    return word;
}

static __device__ inline uint32_t signed_zero(const byte_factor &side, int64_t line)
{
    int zero = side.zeros ? side.zeros[side.zero_per_line ? line : 0] : 0;
    return (uint32_t)(side.is_signed ? (int8_t)zero : zero - 128);
}

/* Word j of the result holds byte j of each of the words. */
static __device__ inline four_words transposed(const uint32_t (&words)[WORD])
{
    four_words columns;
#pragma unroll
    for (int j = 0; j < WORD; j++) {
        uint32_t column = 0;
#pragma unroll
        for (int i = 0; i < WORD; i++)
            column |= (words[i] >> 8 * j & 0xff) << 8 * i;
        columns.items[j] = (int)column;
    }
    return columns;
}

/* A tile's factors, in words that run along the depth. */
struct byte_tiles {
    four_words a[TILE][SIDE / OWN]; /* by row, then depth */
    four_words b[SIDE][SIDE];       /* by depth, then column */

    __device__ int &word_of_a(int row, int word)
    {
        return a[row][word / OWN].items[word % OWN];
    }
};

/* Thread (x, y) has the rows y + SIDE * i and the columns OWN * x + j. */
static __device__ inline void add_products(int (&sums)[OWN][OWN], const byte_tiles &tiles, int x,
                                           int y)
{
#pragma unroll
    for (int part = 0; part < SIDE / OWN; part++) {
        four_words a[OWN];
#pragma unroll
        for (int i = 0; i < OWN; i++)
            a[i] = tiles.a[y + SIDE * i][part];
#pragma unroll
        for (int word = 0; word < OWN; word++) {
            four_words b = tiles.b[part * OWN + word][x];
#pragma unroll
            for (int i = 0; i < OWN; i++)
#pragma unroll
                for (int j = 0; j < OWN; j++)
                    sums[i][j] = __dp4a(a[i].items[word], b.items[j], sums[i][j]);
        }
    }
}

static __global__ void __launch_bounds__(BLOCK)
    multiply_bytes(const __grid_constant__ byte_products job)
{
    __shared__ byte_tiles tiles;
    const int x = (int)threadIdx.x % SIDE, y = (int)threadIdx.x / SIDE;
    int64_t matrix = blockIdx.x, sides[2];
    const int row = (int)job.row_tiles.peel(matrix) * TILE + y;
    const int column = (int)job.column_tiles.peel(matrix) * TILE + OWN * x;
    job.matrices.locate(matrix, sides);
    const int64_t a_row = sides[0] * job.rows + row;
    const uint8_t *a = job.a.bytes + a_row * job.depth + WORD * x;
    const uint8_t *b = job.b.bytes + (sides[1] * job.depth + WORD * y) * job.b_stride + column;

    int sums[OWN][OWN] = {}, row_parts[OWN] = {};
    four_words column_parts = {}; /* these two are of the words that this thread has loaded */
    for (int left = job.depth; left > 0;
         left -= TILE, a += TILE, b += (int64_t)TILE * job.b_stride) {
        uint32_t b_rows[WORD];
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            int word = (int)signed_word(a + (int64_t)SIDE * i * job.depth,
                                        row + SIDE * i < job.rows ? left - WORD * x : 0,
                                        job.a_in_words, job.a.is_signed);
            tiles.word_of_a(y + SIDE * i, x) = word;
            row_parts[i] = __dp4a(word, ONES, row_parts[i]);
            b_rows[i] = signed_word(b + (int64_t)i * job.b_stride,
                                    WORD * y + i < left ? job.columns - column : 0, job.b_in_words,
                                    job.b.is_signed);
        }
        const four_words b_columns = transposed(b_rows);
        tiles.b[y][x] = b_columns;
#pragma unroll
        for (int j = 0; j < OWN; j++)
            column_parts.items[j] = __dp4a(b_columns.items[j], ONES, column_parts.items[j]);
        __syncthreads();
        add_products(sums, tiles, x, y);
        __syncthreads();
    }

    /* The tiles' memory now serves to add up the threads' parts. */
#pragma unroll
    for (int i = 0; i < OWN; i++)
        tiles.word_of_a(y + SIDE * i, x) = row_parts[i];
    tiles.b[y][x] = column_parts;
    __syncthreads();
    uint32_t row_sums[OWN] = {}, column_sums[OWN] = {};
    for (int part = 0; part < SIDE; part++) {
#pragma unroll
        for (int i = 0; i < OWN; i++) {
            row_sums[i] += (uint32_t)tiles.word_of_a(y + SIDE * i, part);
            column_sums[i] += (uint32_t)tiles.b[part][x].items[i];
        }
    }
#pragma unroll
    for (int i = 0; i < OWN; i++) {
        if (row + SIDE * i >= job.rows)
            break;
        uint32_t p = signed_zero(job.a, a_row + SIDE * i);
        int32_t *target = job.target + (matrix * job.rows + row + SIDE * i) * job.target_stride;
#pragma unroll
        for (int j = 0; j < OWN; j++) {
            if (column + j >= job.columns)
                break;
            uint32_t q = signed_zero(job.b, sides[1] * job.columns + column + j);
            target[column + j] = (int32_t)((uint32_t)sums[i][j] - q * row_sums[i] -
                                           p * (column_sums[j] - (uint32_t)job.depth * q));
        }
    }
}

/* `job` comes with its arrays and its walk. */
static void launch_products(task &work, byte_products job, int64_t count, int64_t rows,
                            int64_t columns, int64_t depth, int64_t b_stride)
{
    if (max_i64(max_i64(rows, b_stride), depth) > INT_MAX - TILE)
        return work.decline();
    job.rows = (int)rows;
    job.columns = (int)columns;
    job.depth = (int)depth;
    job.b_stride = (int)b_stride;
    job.a_in_words = ((uintptr_t)job.a.bytes | (uintptr_t)depth) % WORD == 0;
    job.b_in_words = ((uintptr_t)job.b.bytes | (uintptr_t)b_stride) % WORD == 0;
    job.row_tiles = ceil_divide(rows, TILE);
    job.column_tiles = ceil_divide(columns, TILE);
    launch(work, multiply_bytes, count * job.row_tiles.value * job.column_tiles.value, dim3(BLOCK),
           job);
}

void run_integer_product(task &work, const integer_product_job &job)
{
    byte_products products = {};
    products.target = job.target;
    products.target_stride = job.columns;
    products.a = job.a;
    products.b = job.b;
    const shape *sides[] = { job.a_batch, job.b_batch };
    int64_t count = 1, spans[] = { 1, 1 };
    for (int back = 1; back <= job.batch->rank; back++) {
        int64_t steps[2] = {}, size = job.batch->dims[job.batch->rank - back];
        for (int i = 0; i < 2; i++) {
            if (back <= sides[i]->rank && sides[i]->dims[sides[i]->rank - back] != 1) {
                steps[i] = spans[i];
                spans[i] *= size;
            }
        }
        products.matrices.add(size, steps);
        count *= size;
    }
    launch_products(work, products, count, job.rows, job.columns, job.depth, job.columns);
}

/* Some positions of some channels, whose taps become the rows of the right factor. */
struct byte_unfolding {
    uint8_t *target; /* [planes, taps, words] */
    const uint8_t *image, *zero;
    int planes, first; /* the positions from `first` on, in whole words */
    int image_size;
    struct {
        int image, kernel, stride, dilation, before;
    } axes[3];
    divisor_of<int> words, positions[2]; /* `positions` of the last two axes */
};

/* A thread takes four positions of one channel, and writes a word for each tap. */
static __global__ void unfold_bytes(const __grid_constant__ byte_unfolding job)
{
    int plane = own_item<int>();
    const int word = job.words.peel(plane);
    if (plane >= job.planes)
        return;
    int starts[WORD][3];
#pragma unroll
    for (int i = 0; i < WORD; i++) {
        int rest = job.first + WORD * word + i;
#pragma unroll
        for (int axis = 2; axis >= 0; axis--)
            starts[i][axis] =
                (axis ? job.positions[axis - 1].peel(rest) : rest) * job.axes[axis].stride -
                job.axes[axis].before;
    }
    const auto &deep = job.axes[0], &high = job.axes[1], &wide = job.axes[2];
    const uint8_t *image = job.image + (int64_t)plane * job.image_size;
    const uint32_t padding = job.zero ? *job.zero : 0;
    uint32_t *target = (uint32_t *)job.target + word +
                       (int64_t)plane * deep.kernel * high.kernel * wide.kernel * job.words.value;
    for (int d = 0; d < deep.kernel; d++) {
        for (int h = 0; h < high.kernel; h++) {
            for (int w = 0; w < wide.kernel; w++, target += job.words.value) {
                uint32_t bytes = 0;
#pragma unroll
                for (int i = 0; i < WORD; i++) {
                    int z = starts[i][0] + d * deep.dilation, y = starts[i][1] + h * high.dilation;
                    int x = starts[i][2] + w * wide.dilation;
                    bool inside = (unsigned)z < (unsigned)deep.image &&
                                  (unsigned)y < (unsigned)high.image &&
                                  (unsigned)x < (unsigned)wide.image;
                    bytes |= (inside ? image[(z * high.image + y) * wide.image + x] : padding)
                             << 8 * i;
                }
                *target = bytes;
            }
        }
    }
}

/* Everything within one channel is counted in 32 bits. */
static byte_unfolding plan_unfolding(task &work, const window3 &window)
{
    constexpr int64_t LIMIT = 1 << 29; /* the last piece counts up to twice as far as it needs */
    byte_unfolding job = {};
    if (window.image > LIMIT || window.positions > LIMIT || window.taps > LIMIT)
        work.decline();
    job.image_size = (int)window.image;
    for (int i = 0; i < 3 && work.ok(); i++) {
        const window_axis &axis = window.axes[i];
        if ((double)(axis.positions + WORD) * (double)axis.stride +
                (double)axis.kernel * (double)axis.dilation + fabs((double)axis.before) >
            LIMIT)
            work.decline();
        job.axes[i] = { (int)axis.image, (int)axis.kernel, (int)axis.stride, (int)axis.dilation,
                        (int)axis.before };
        if (i)
            job.positions[i - 1] = axis.positions;
    }
    return job;
}

/* A piece is some whole images, or else some positions of one. */
void run_integer_convolution(task &work, const integer_convolution_job &job)
{
    const window3 window(work, *job.window);
    byte_unfolding unfolding = plan_unfolding(work, window);
    int64_t channels = job.groups * job.inputs, depth = job.inputs * window.taps;
    if (!work.ok() || !depth || channels > INT_MAX / 2)
        return work.decline();
    int64_t fitting = max_i64((int64_t)work.options->workspace / (job.groups * depth * WORD), 1);
    int64_t words = min_i64(fitting, ceil_divide(window.positions, WORD)), pitch = words * WORD;
    int64_t together = min_i64(fitting / words, job.images);
    unfolding.target = (uint8_t *)work.scratch((size_t)(together * job.groups * depth * pitch));
    unfolding.zero = job.image.zeros;
    unfolding.words = words;

    byte_products products = {};
    products.target_stride = window.positions;
    products.a = job.weights;
    products.b = job.image;
    products.b.bytes = unfolding.target;
    products.matrices.add(job.groups, { 1, 1 });
    products.matrices.add(together, { 0, job.groups });
    for (int64_t image = 0; image < job.images; image += together) {
        int64_t count = min_i64(together, job.images - image);
        unfolding.image = job.image.bytes + image * channels * window.image;
        unfolding.planes = (int)(count * channels);
        for (int64_t first = 0; first < window.positions && work.ok(); first += pitch) {
            unfolding.first = (int)first;
            launch_over(work, unfold_bytes, count * channels * words, unfolding);
            products.target =
                job.target + image * job.groups * job.outputs * window.positions + first;
            launch_products(work, products, count * job.groups, job.outputs,
                            min_i64(pitch, window.positions - first), depth, pitch);
        }
    }
}
