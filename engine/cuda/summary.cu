/* What the user is told of a tensor without its being copied: a block sums up each part. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/team.cuh"

/* Gives how many elements it took: all whole packs, where the part is aligned. */
template <class T, class Use>
static __device__ inline int each_in_packs(const T *part, int size, Use use)
{
    constexpr int V = PACK<T>;
    int end = (uintptr_t)part % PACK_BYTES ? 0 : size / V * V;
#pragma unroll 2
    for (int at = (int)threadIdx.x * V; at < end; at += BLOCK * V) {
        float x[V];
        load_pack(x, part + at);
#pragma unroll
        for (int i = 0; i < V; i++)
            use(at + i, x[i]);
    }
    return end;
}

/* Calls `use(offset in the part, element)` for this thread's share of the block's, in rising order.
 */
template <class Use> static __device__ inline void each_in_part(const summary_job &job, Use use)
{
    int64_t first = blockIdx.x * job.part_size;
    int size = (int)min_i64(job.part_size, job.count - first), done = 0;
    if (job.dtype == DTYPE_F32)
        done = each_in_packs((const float *)job.source + first, size, use);
    else if (job.dtype == DTYPE_F16)
        done = each_in_packs((const __half *)job.source + first, size, use);
    else if (job.dtype == DTYPE_BF16)
        done = each_in_packs((const __nv_bfloat16 *)job.source + first, size, use);
    for (int at = done + (int)threadIdx.x; at < size; at += BLOCK)
        use(at, load_as<float>(job.dtype, job.source, first + at));
}

static __device__ inline bool is_finite(float x)
{
    return fabsf(x) < INFINITY;
}

/* One pass gives the variance too. A thread sums the distances from its first finite element, so
 * that a large mean cancels nothing. */
static __global__ void summarise(const summary_job job)
{
    int finite = 0, nans = 0, infs = 0, zeros = 0, low_at = INT_MAX, high_at = INT_MAX;
    float low = INFINITY, high = -INFINITY;
    double origin = 0, sum = 0, squares = 0;
    each_in_part(job, [&](int at, float x) {
        if (!is_finite(x)) {
            nans += x != x;
            infs += x == x;
            return;
        }
        origin = finite++ ? origin : x;
        zeros += x == 0;
        sum += x;
        squares += (x - origin) * (x - origin);
        low_at = x < low ? at : low_at;
        high_at = x > high ? at : high_at;
        low = fminf(low, x);
        high = fmaxf(high, x);
    });
    int64_t first = blockIdx.x * job.part_size;
    statistics part = {};
    part.finite = team_sum(finite);
    part.nan = team_sum(nans);
    part.inf = team_sum(infs);
    part.zeros = team_sum(zeros);
    part.min = team_least(low);
    part.max = team_greatest(high);
    part.min_at = first + team_least(low == part.min ? low_at : INT_MAX);
    part.max_at = first + team_least(high == part.max ? high_at : INT_MAX);
    double share = part.finite ? 1 / (double)part.finite : 0, total = team_sum(sum);
    part.mean = part.min == part.max ? part.min : total * share;
    double shift = origin - part.mean; /* from the squares about `origin` to those about the mean */
    squares += shift * (2 * (sum - finite * origin) + finite * shift);
    part.std = fmax(team_sum(squares) * share, 0.0);
    if (threadIdx.x == 0)
        ((statistics *)job.parts)[blockIdx.x] = part;
}

static __global__ void find_nonfinite(const summary_job job)
{
    unsigned found = 0;
    each_in_part(job, [&](int, float x) {
        found |= is_finite(x) ? 0 : x != x ? HAS_NAN : HAS_INF;
    });
    found = team_fold(found, [](unsigned a, unsigned b) { return a | b; });
    if (threadIdx.x == 0)
        ((unsigned *)job.parts)[blockIdx.x] = found;
}

static __global__ void count_bins(const summary_job job)
{
    static_assert(MOST_JOB_BINS == BLOCK, "a thread clears and writes one bin");
    __shared__ unsigned counts[MOST_JOB_BINS];
    counts[threadIdx.x] = 0;
    __syncthreads();
    each_in_part(job, [&](int, float x) {
        if (is_finite(x))
            atomicAdd(&counts[statistics_bin(x, job.low, job.high, job.bins)], 1U);
    });
    __syncthreads();
    if ((int)threadIdx.x < job.bins)
        ((unsigned *)job.parts)[(int64_t)blockIdx.x * job.bins + threadIdx.x] = counts[threadIdx.x];
}

static void launch_parts(task &work, void (*kernel)(summary_job), const summary_job &job)
{
    if (!dtype_in(job.dtype, TYPES_SUMMARISED) || job.bins > MOST_JOB_BINS ||
        job.part_size > INT_MAX / 2)
        work.decline();
    launch(work, kernel, ceil_divide(job.count, job.part_size), dim3(BLOCK), job);
}

void run_summarise(task &work, const summary_job &job)
{
    launch_parts(work, summarise, job);
}

void run_find_nonfinite(task &work, const summary_job &job)
{
    launch_parts(work, find_nonfinite, job);
}

void run_count_bins(task &work, const summary_job &job)
{
    launch_parts(work, count_bins, job);
}
