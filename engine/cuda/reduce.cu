/* Work along the middle axis of [outer, size, inner]: reductions, the positions of extremes, and
 * softmax. A long dense row goes to a team. Otherwise a thread takes a column, so that neighbouring
 * threads read neighbouring elements. */
#include "engine/cuda/rows.cuh"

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

/* The greatest element may miss a NaN, which then spoils the row through its sum. */
struct exponentials {
    float peak, sum; /* of exp(x - peak) */
    float peaks;     /* a logarithm counts them apart, since a 1 would swallow the small terms */

    __device__ float factor(bool logarithm) const
    {
        return logarithm ? log1pf(peaks - 1 + sum) : 1 / sum;
    }
};

template <class T, int V, row_stage STAGE>
static __global__ void __launch_bounds__(LARGEST_TEAM)
    softmax_rows(const softmax_job job, const row_plan plan, exponentials *summaries)
{
    held_piece<T, V> own;
    if (!own.load(plan, job.source, STAGE == WHOLE_ROW))
        return;
    exponentials all = { -INFINITY, 0, 0 };
    if (STAGE == WRITE_PIECE) {
        all = summaries[own.row * plan.pieces.value];
    } else {
        own.each([&](float x) { all.peak = fmaxf(all.peak, x); });
        all.peak = team_greatest(all.peak);
    }
    /* A piece that is all masked adds nothing to its row. */
    float shift = STAGE == SUMMARISE_PIECE && all.peak == -INFINITY ? 0 : all.peak, sum = 0,
          peaks = 0;
    if (job.logarithm)
        own.each([&](float &x) {
            x -= shift;
            peaks += x == 0;
            sum += x == 0 ? 0 : expf(x);
        });
    else
        own.each([&](float &x) { sum += x = expf(x - shift); });
    if (STAGE != WRITE_PIECE) {
        all.sum = team_sum(sum);
        all.peaks = job.logarithm ? team_sum(peaks) : 0;
    }
    if (STAGE == SUMMARISE_PIECE) {
        if (threadIdx.x == 0)
            summaries[own_row()] = all;
        return;
    }
    float factor = all.factor(job.logarithm);
    own.each([&](float &x) { x = job.logarithm ? x - factor : x * factor; });
    own.store(plan, job.target);
}

static __global__ void merge_exponentials(const softmax_job, const row_plan plan,
                                          exponentials *summaries)
{
    exponentials *pieces = summaries + own_row() * plan.pieces.value;
    float peak = -INFINITY;
    double sum = 0, peaks = 0;
    for (int64_t i = threadIdx.x; i < plan.pieces.value; i += BLOCK)
        peak = fmaxf(peak, pieces[i].peak);
    peak = team_greatest(peak);
    for (int64_t i = threadIdx.x; i < plan.pieces.value; i += BLOCK) {
        exponentials piece = pieces[i];
        bool highest = piece.peak == peak;
        sum += highest ? piece.sum : (piece.sum + piece.peaks) * expf(piece.peak - peak);
        peaks += highest ? piece.peaks : 0;
    }
    exponentials all = { peak, (float)team_sum(sum), (float)team_sum(peaks) };
    if (threadIdx.x == 0)
        pieces[0] = all;
}

/* The passes after the first find the column in the cache. */
template <class T> static __global__ void softmax_columns(const softmax_job job, divisor inner)
{
    int64_t outer = own_item();
    if (outer >= job.split.outer * job.split.inner)
        return;
    int64_t column = inner.peel(outer), end = job.split.size * inner.value;
    const T *source = (const T *)job.source + outer * end + column;
    T *target = (T *)job.target + outer * end + column;
    exponentials all = { -INFINITY, 0, 0 };
    for (int64_t at = 0; at < end; at += inner.value)
        all.peak = fmaxf(all.peak, widen(source[at]));
    float lost = 0; /* Kahan's: a column may be long, and one thread sums it all */
    for (int64_t at = 0; at < end; at += inner.value) {
        float x = widen(source[at]) - all.peak;
        bool apart = job.logarithm && x == 0;
        float part = (apart ? 0 : expf(x)) - lost, next = all.sum + part;
        all.peaks += apart;
        lost = next - all.sum - part;
        all.sum = next;
    }
    float factor = all.factor(job.logarithm);
    for (int64_t at = 0; at < end; at += inner.value) {
        float x = widen(source[at]) - all.peak;
        target[at] = narrow<T>(job.logarithm ? x - factor : expf(x) * factor);
    }
}

void run_softmax(task &work, const softmax_job &job)
{
    const axis_split &split = job.split;
    with_float_type(work, job.dtype, [&](auto type) {
        using T = decltype(type);
        if (!suits_teams(split)) {
            launch_over(work, softmax_columns<T>, split.outer * split.inner, job, split.inner);
            return;
        }
        bool packed = is_aligned(job.source) && is_aligned(job.target) && split.size % PACK<T> == 0;
        with_width<T>(packed, [&](auto width) {
            constexpr int V = decltype(width)::value;
            launch_rows(work, job, plan_rows<V>(split.outer, split.size),
                        softmax_rows<T, V, WHOLE_ROW>, softmax_rows<T, V, SUMMARISE_PIECE>,
                        merge_exponentials, softmax_rows<T, V, WRITE_PIECE>);
        });
    });
}
