/* Work along the middle axis of [outer, size, inner]: reductions, the positions of extremes, and
 * softmax. A long dense row goes to a team. Otherwise a thread takes a column, so that neighbouring
 * threads read neighbouring elements. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/team.cuh"
#include "engine/cuda/walk.cuh"

enum { SHORT_ROW = 16 };

static bool suits_teams(const axis_split &split)
{
    return split.inner == 1 && split.size > SHORT_ROW;
}

/* Sums and products of integers wrap. */
template <class C> using wrapping = std::conditional_t<std::is_integral_v<C>, uint64_t, C>;

template <class C> static __device__ inline C term(reduction how, C x)
{
    if (how == REDUCTION_SUM_SQUARES)
        return (C)((wrapping<C>)x * (wrapping<C>)x);
    if constexpr (std::is_floating_point_v<C>)
        return how == REDUCTION_SUM_ABS ? fabs(x) : x;
    else if constexpr (std::is_signed_v<C>)
        return how == REDUCTION_SUM_ABS && x < 0 ? (C)(0 - (uint64_t)x) : x;
    else
        return x;
}

template <class C> static __device__ inline C join(reduction how, C a, C b)
{
    if (how == REDUCTION_MIN || how == REDUCTION_MAX)
        return (how == REDUCTION_MIN ? a < b : a > b) || a != a ? a : b;
    return (C)(how == REDUCTION_PRODUCT ? (wrapping<C>)a * (wrapping<C>)b
                                        : (wrapping<C>)a + (wrapping<C>)b);
}

/* What changes no result in a row that starts with `first`. */
template <class C> static __device__ inline C neutral(reduction how, C first)
{
    return how == REDUCTION_MIN || how == REDUCTION_MAX ? first
           : how == REDUCTION_PRODUCT                   ? (C)1
                                                        : (C)-0.0;
}

template <class T, int V>
static __global__ void __launch_bounds__(LARGEST_TEAM)
    reduce_rows(const reduce_job job, int64_t rows, divisor blocks)
{
    using C = compute_class<T>;
    int64_t row = own_row(), outer = row;
    if (row >= rows)
        return;
    int64_t first = blocks.peel(outer) * job.block;
    int64_t length = min_i64(job.block, job.split.size - first);
    const T *source = (const T *)job.source + outer * job.split.size + first;
    reduction how = job.reduction;
    C total = neutral(how, widen(source[0]));
    for (int64_t at = (int64_t)threadIdx.x * V; at < length; at += blockDim.x * V) {
        C x[V];
        load_pack(x, source + at);
#pragma unroll
        for (int i = 0; i < V; i++)
            total = join(how, total, term(how, x[i]));
    }
    total = team_fold(total, [how](C a, C b) { return join(how, a, b); });
    if (threadIdx.x == 0)
        ((C *)job.target)[row] = total;
}

template <class T>
static __global__ void reduce_columns(const reduce_job job, int64_t count, divisor blocks,
                                      divisor inner)
{
    using C = compute_class<T>;
    int64_t index = own_item(), outer = index;
    if (index >= count)
        return;
    int64_t column = inner.peel(outer), first = blocks.peel(outer) * job.block;
    int64_t length = min_i64(job.block, job.split.size - first);
    const T *source =
        (const T *)job.source + (outer * job.split.size + first) * inner.value + column;
    C total = term(job.reduction, widen(source[0]));
    for (int64_t i = 1; i < length; i++)
        total = join(job.reduction, total, term(job.reduction, widen(source[i * inner.value])));
    ((C *)job.target)[index] = total;
}

template <class T> static void reduce(task &work, const reduce_job &job)
{
    const axis_split &split = job.split;
    int64_t blocks = ceil_divide(split.size, job.block), count = split.outer * blocks * split.inner;
    if (!suits_teams(split)) {
        launch_over(work, reduce_columns<T>, count, job, count, blocks, split.inner);
        return;
    }
    with_width<T>(is_aligned(job.source) && (split.size | job.block) % PACK<T> == 0,
                  [&](auto width) {
                      constexpr int V = decltype(width)::value;
                      launch_teams(work, reduce_rows<T, V>, count,
                                   min_i64(split.size, job.block) / V, job, count, blocks);
                  });
}

void run_reduce(task &work, const reduce_job &job)
{
    if (job.dtype == DTYPE_F16)
        reduce<__half>(work, job);
    else if (job.dtype == DTYPE_BF16)
        reduce<__nv_bfloat16>(work, job);
    else
        with_compute_class(work, job.dtype, [&](auto type) { reduce<decltype(type)>(work, job); });
}

/* How far from the end where the search starts the first match lies, of every `step`th element. */
template <class C>
static __device__ inline int64_t search(const locate_job &job, const C *column, C wanted,
                                        int64_t start, int64_t step)
{
    int64_t size = job.split.size, distance = start;
    for (; distance < size; distance += step) {
        C x = column[(job.last ? size - 1 - distance : distance) * job.split.inner];
        if (x == wanted || x != x)
            break;
    }
    return distance;
}

template <class C, bool TEAMS>
static __global__ void __launch_bounds__(LARGEST_TEAM) locate(const locate_job job, divisor inner)
{
    int64_t index = TEAMS ? own_row() : own_item(), outer = index, size = job.split.size;
    if (index >= job.split.outer * job.split.inner)
        return;
    int64_t column = inner.peel(outer);
    int64_t distance =
        search(job, (const C *)job.source + outer * size * inner.value + column,
               ((const C *)job.wanted)[index], TEAMS ? threadIdx.x : 0, TEAMS ? blockDim.x : 1);
    if (TEAMS)
        distance = team_least(distance);
    if (!TEAMS || threadIdx.x == 0)
        job.positions[index] = job.last ? size - 1 - distance : distance;
}

void run_locate(task &work, const locate_job &job)
{
    const axis_split &split = job.split;
    with_compute_class(work, job.dtype, [&](auto type) {
        using C = wrapping<decltype(type)>;
        if (suits_teams(split))
            launch_teams(work, locate<C, true>, split.outer, split.size, job, split.inner);
        else
            launch_over(work, locate<C, false>, split.outer * split.inner, job, split.inner);
    });
}

/* The passes after the first find the row in the cache. The greatest element may miss a NaN, which
 * then spoils the row through its sum. */
template <class T, int V, bool TEAMS>
static __global__ void __launch_bounds__(LARGEST_TEAM) softmax(const softmax_job job, divisor inner)
{
    int64_t outer = TEAMS ? own_row() : own_item();
    if (outer >= job.split.outer * job.split.inner)
        return;
    int64_t column = TEAMS ? 0 : inner.peel(outer), end = job.split.size * inner.value;
    int64_t first = TEAMS ? threadIdx.x * V : 0, step = TEAMS ? blockDim.x * V : inner.value;
    const T *source = (const T *)job.source + outer * end + column;
    T *target = (T *)job.target + outer * end + column;
    float x[V], peak = -INFINITY, sum = 0;
    for (int64_t at = first; at < end; at += step) {
        load_pack(x, source + at);
#pragma unroll
        for (int i = 0; i < V; i++)
            peak = fmaxf(peak, x[i]);
    }
    peak = TEAMS ? team_greatest(peak) : peak;
    float lost = 0;  /* Kahan's: a column may be long, and one thread sums it all */
    float peaks = 0; /* a logarithm counts them apart, since a 1 would swallow the small terms */
    for (int64_t at = first; at < end; at += step) {
        load_pack(x, source + at);
        float part = -lost;
#pragma unroll
        for (int i = 0; i < V; i++) {
            bool apart = job.logarithm && x[i] - peak == 0;
            peaks += apart;
            part += apart ? 0 : expf(x[i] - peak);
        }
        float next = sum + part;
        lost = next - sum - part;
        sum = next;
    }
    sum = TEAMS ? team_sum(sum) : sum;
    peaks = TEAMS && job.logarithm ? team_sum(peaks) : peaks;
    float factor = job.logarithm ? log1pf(peaks - 1 + sum) : 1 / sum;
    for (int64_t at = first; at < end; at += step) {
        load_pack(x, source + at);
#pragma unroll
        for (int i = 0; i < V; i++)
            x[i] = job.logarithm ? x[i] - peak - factor : expf(x[i] - peak) * factor;
        store_pack(target + at, x);
    }
}

void run_softmax(task &work, const softmax_job &job)
{
    const axis_split &split = job.split;
    with_float_type(work, job.dtype, [&](auto type) {
        using T = decltype(type);
        if (!suits_teams(split)) {
            launch_over(work, softmax<T, 1, false>, split.outer * split.inner, job, split.inner);
            return;
        }
        bool packed = is_aligned(job.source) && is_aligned(job.target) && split.size % PACK<T> == 0;
        with_width<T>(packed, [&](auto width) {
            constexpr int V = decltype(width)::value;
            launch_teams(work, softmax<T, V, true>, split.outer, split.size / V, job, split.inner);
        });
    });
}
