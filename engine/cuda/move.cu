/* Jobs that only move elements, and so know nothing of them but their size. */
#include <stdlib.h>

#include "engine/cuda/elements.cuh"
#include "engine/cuda/walk.cuh"

using widest = pack<uint32_t, 4>;

/* A thread moves several narrow units, to keep as many bytes under way as with a wide one. */
template <class U> constexpr int EACH = sizeof(U) < 4 ? 8 : PACK<U>;

template <class Use> static void with_unit(task &work, size_t size, Use use)
{
    if (size == sizeof(widest))
        use(widest());
    else
        with_size(work, size, use);
}

/* The widest unit that divides each number whose bits are in `bits`. */
static size_t widest_unit(uint64_t bits)
{
    return (size_t)1 << __builtin_ctzll(bits | PACK_BYTES);
}

/* The indices of a thread's units. Each of a block's loads is of neighbouring units. Past the end
 * stands 0, which can be read and must not be written. */
template <class U, class I> struct own_units {
    I first, count, places[EACH<U>];

    __device__ own_units(I all)
        : first((I)blockIdx.x * (BLOCK * EACH<U>)+(I)threadIdx.x), count(all)
    {
#pragma unroll
        for (int i = 0; i < EACH<U>; i++)
            places[i] = first + i * BLOCK < count ? first + i * BLOCK : 0;
    }

    /* Calls `load(i)` and then `store(i, unit)` for each, and all loads before the first store. */
    template <class Load, class Store> __device__ void move(Load load, Store store) const
    {
        U units[EACH<U>];
#pragma unroll
        for (int i = 0; i < EACH<U>; i++)
            units[i] = load(i);
#pragma unroll
        for (int i = 0; i < EACH<U>; i++)
            if (first + i * BLOCK < count)
                store(i, units[i]);
    }

    template <class Load> __device__ void write(U *target, Load load) const
    {
        move(load, [&](int i, U unit) { (target + first)[i * BLOCK] = unit; });
    }
};

template <class U, class... Parameters>
static void launch_units(task &work, void (*kernel)(Parameters...), int64_t count,
                         const typename same<Parameters>::type &...arguments)
{
    launch(work, kernel, ceil_divide(count, BLOCK * EACH<U>), dim3(BLOCK), arguments...);
}

template <class U, class I, bool SCATTER>
static __global__ void copy_along(U *target, const U *source, I count,
                                  const __grid_constant__ walk<1, I> path)
{
    own_units<U, I> dense(count), strided(count);
    path.locate_each(strided.places);
    if (SCATTER)
        dense.move([&](int i) { return source[dense.places[i]]; },
                   [&](int i, U unit) { target[strided.places[i]] = unit; });
    else
        dense.write(target, [&](int i) { return source[strided.places[i]]; });
}

static int64_t count_of(const layout &path)
{
    int64_t count = 1;
    for (int i = 0; i < path.rank; i++)
        count *= path.dims[i];
    return count;
}

/* Dense rows move in the widest units that their lengths and addresses allow. */
template <bool SCATTER> static void copy_strided(task &work, const copy_job &job)
{
    const layout &given = *job.layout;
    int64_t start = given.offset * (int64_t)job.size;
    char *target = (char *)job.target + (SCATTER ? start : 0);
    const char *source = (const char *)job.source + (SCATTER ? 0 : start);
    int last = given.rank - 1;
    size_t unit = job.size;
    if (last >= 0 && given.strides[last] == 1) {
        uint64_t bits = (uintptr_t)target | (uintptr_t)source | given.dims[last] * job.size;
        for (int i = 0; i < last; i++)
            bits |= given.strides[i] * job.size;
        unit = widest_unit(bits);
    }
    int64_t merged = (int64_t)(unit / job.size), count = count_of(given) / merged;
    walk<1> path;
    for (int i = last; i >= 0; i--)
        path.add(given.dims[i] / (i == last ? merged : 1),
                 { given.strides[i] / (i == last ? 1 : merged) });
    with_unit(work, unit, [&](auto type) {
        using U = decltype(type);
        with_index(work, path.reach(), [&](auto index) {
            using I = decltype(index);
            launch_units<U>(work, copy_along<U, I, SCATTER>, count, (U *)target, (const U *)source,
                            (I)count, path.as<I>());
        });
    });
}

/* The source is dense along `rows`, and the target along `columns`. */
struct transposition {
    int64_t rows, columns;
    int64_t source_stride, target_stride; /* from one column, and from one row, to the next */
    divisor row_tiles, column_tiles;
    walk<2> others;
};

enum { TILE = WARP, TILE_THREADS = 4 };

/* A tile passes through shared memory, so that both its reads and its writes are dense. */
template <class U>
static __global__ void transpose_tiles(U *target, const U *source,
                                       const __grid_constant__ transposition how)
{
    __shared__ U tile[TILE][TILE + 1];
    int64_t index = blockIdx.x, offsets[2];
    int64_t column = how.column_tiles.peel(index) * TILE, row = how.row_tiles.peel(index) * TILE;
    how.others.locate(index, offsets);
    int x = threadIdx.x, top = threadIdx.y;
    int rows = (int)min_i64(how.rows - row, TILE),
        columns = (int)min_i64(how.columns - column, TILE);
    int64_t from = offsets[0] + (column + top) * how.source_stride + row + x;
    int64_t to = offsets[1] + (row + top) * how.target_stride + column + x;
#pragma unroll
    for (int y = 0; y < TILE; y += TILE_THREADS, from += TILE_THREADS * how.source_stride)
        if (x < rows && top + y < columns)
            tile[top + y][x] = source[from];
    __syncthreads();
#pragma unroll
    for (int y = 0; y < TILE; y += TILE_THREADS, to += TILE_THREADS * how.target_stride)
        if (top + y < rows && x < columns)
            target[to] = tile[x][top + y];
}

static void transpose(task &work, const copy_job &job, int dense)
{
    const layout &given = *job.layout;
    int last = given.rank - 1;
    transposition how{};
    how.rows = given.dims[dense];
    how.columns = given.dims[last];
    how.source_stride = given.strides[last];
    how.row_tiles = ceil_divide(how.rows, TILE);
    how.column_tiles = ceil_divide(how.columns, TILE);
    int64_t stride = how.columns;
    for (int i = last - 1; i >= 0; stride *= given.dims[i--]) {
        if (i == dense)
            how.target_stride = stride;
        else
            how.others.add(given.dims[i], { given.strides[i], stride });
    }
    int64_t tiles = stride / how.rows / how.columns * how.row_tiles.value * how.column_tiles.value;
    with_size(work, job.size, [&](auto type) {
        using U = decltype(type);
        launch(work, transpose_tiles<U>, tiles, dim3(TILE, TILE_THREADS), (U *)job.target,
               (const U *)job.source + given.offset, how);
    });
}

void run_gather(task &work, const copy_job &job)
{
    enum { LEAST_SIDE = 8 };
    const layout &given = *job.layout;
    int last = given.rank - 1, dense = last - 1;
    while (dense >= 0 && given.strides[dense] != 1)
        dense--;
    if (dense >= 0 && llabs(given.strides[last]) > 1 && given.dims[dense] >= LEAST_SIDE &&
        given.dims[last] >= LEAST_SIDE)
        transpose(work, job, dense);
    else
        copy_strided<false>(work, job);
}

void run_duplicate(task &work, const duplicate_job &job)
{
    if (work.start_clock())
        work.check(cudaMemcpyAsync(job.target, job.source, job.size, cudaMemcpyDeviceToDevice,
                                   work.gpu->stream),
                   "a copy");
}

void run_scatter(task &work, const copy_job &job)
{
    copy_strided<true>(work, job);
}

template <class U> static __global__ void fill(U *target, int64_t count, U element)
{
    own_units<U, int64_t>(count).write(target, [&](int) { return element; });
}

void run_fill(task &work, const fill_job &job)
{
    with_size(work, job.size, [&](auto type) {
        using U = decltype(type);
        launch_units<U>(work, fill<U>, job.count, (U *)job.target, job.count, (U)job.element);
    });
}

/* I holds the target's indices. The source, a table of embeddings for one, may be far larger. */
template <class U, class I>
static __global__ void take_rows(U *target, const U *source, const int64_t *indices, I count,
                                 divisor_of<I> width, divisor_of<I> taken, int64_t block_rows)
{
    own_units<U, I> own(count);
    own.write(target, [&](int i) {
        I block = own.places[i], column = width.peel(block);
        int64_t row = indices[taken.peel(block)];
        return source[(block * block_rows + row) * width.value + column];
    });
}

void run_take_rows(task &work, const rows_job &job)
{
    size_t unit = widest_unit((uintptr_t)job.target | (uintptr_t)job.source | (uint64_t)job.bytes);
    int64_t width = job.bytes / (int64_t)unit, count = job.rows * width;
    with_unit(work, unit, [&](auto type) {
        using U = decltype(type);
        with_index(work, (double)count, [&](auto index) {
            using I = decltype(index);
            launch_units<U>(work, take_rows<U, I>, count, (U *)job.target, (const U *)job.source,
                            job.indices, (I)count, width, job.count, job.block_rows);
        });
    });
}

/* Its axes start with the innermost, and neighbours without padding are merged. */
template <class I> struct padder {
    struct padding padding;
    int rank;
    I from[MAX_RANK];
    divisor_of<I> to[MAX_RANK];
};

template <class U, class I>
static __global__ void pad(U *target, const U *source, I count, U filler,
                           const __grid_constant__ padder<I> how)
{
    using unsigned_index = std::make_unsigned_t<I>;
    own_units<U, I> own(count);
    I offsets[EACH<U>] = {}, stride = 1;
    unsigned filled = 0;
#pragma unroll 1
    for (int axis = 0; axis < how.rank; stride *= how.from[axis++]) {
        I before = (I)how.padding.before[axis], size = how.from[axis], at[EACH<U>];
        unsigned outside = 0;
#pragma unroll
        for (int i = 0; i < EACH<U>; i++) {
            at[i] = how.to[axis].peel(own.places[i]) - before;
            outside |= (unsigned_index)at[i] >= (unsigned_index)size ? 1U << i : 0;
        }
        if (how.padding.mode == PAD_CONSTANT) {
            filled |= outside;
        } else if (outside) {
#pragma unroll
            for (int i = 0; i < EACH<U>; i++)
                at[i] = (I)padding_source(&how.padding, axis, size, at[i] + before);
        }
#pragma unroll
        for (int i = 0; i < EACH<U>; i++) /* it may wrap where the filler is taken */
            offsets[i] = (I)((unsigned_index)offsets[i] + (unsigned_index)at[i] * stride);
    }
    own.write(target, [&](int i) { return filled >> i & 1 ? filler : source[offsets[i]]; });
}

template <class I> static padder<I> plan_padding(const pad_job &job)
{
    padder<I> how{};
    how.padding.mode = job.padding->mode;
    bool last_is_plain = false;
    for (int i = job.to->rank - 1; i >= 0; i--) {
        bool plain = !job.padding->before[i] && !job.padding->after[i];
        bool merges = plain && last_is_plain;
        int axis = merges ? how.rank - 1 : how.rank++;
        how.from[axis] = (I)(job.from->dims[i] * (merges ? how.from[axis] : 1));
        how.to[axis] = plain ? how.from[axis] : job.to->dims[i];
        how.padding.before[axis] = job.padding->before[i];
        how.padding.after[axis] = job.padding->after[i];
        last_is_plain = plain;
    }
    return how;
}

void run_pad(task &work, const pad_job &job)
{
    int64_t count = 1;
    double sources = 1, shifts = 0;
    for (int i = 0; i < job.to->rank; i++) {
        count *= job.to->dims[i];
        sources *= fmax((double)job.from->dims[i], 1);
        shifts += fabs((double)job.padding->before[i]);
    }
    with_size(work, job.size, [&](auto type) {
        with_index(work, fmax((double)count, sources) + shifts, [&](auto index) {
            using U = decltype(type);
            using I = decltype(index);
            launch_units<U>(work, pad<U, I>, count, (U *)job.target, (const U *)job.source,
                            (I)count, (U)job.filler, plan_padding<I>(job));
        });
    });
}

template <class U>
static __global__ void triangle(U *target, const U *source, int64_t count, divisor rows,
                                divisor columns, int64_t diagonal, bool upper)
{
    own_units<U, int64_t> own(count);
    own.write(target, [&](int i) {
        int64_t rest = own.places[i], column = columns.peel(rest),
                beyond = column - rows.peel(rest);
        return (upper ? beyond >= diagonal : beyond <= diagonal) ? source[own.places[i]] : U();
    });
}

void run_triangle(task &work, const triangle_job &job)
{
    with_size(work, job.size, [&](auto type) {
        using U = decltype(type);
        launch_units<U>(work, triangle<U>, job.count, (U *)job.target, (const U *)job.source,
                        job.count, job.rows, job.columns, job.diagonal, job.upper);
    });
}
