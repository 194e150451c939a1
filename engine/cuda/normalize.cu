/* Normalisation by a row's own statistics, by given ones, and by the neighbouring channels. */
#include "engine/cuda/rows.cuh"

/* V numbers of a scale, a bias or the like, for elements that share one or have one each. */
template <class T, int V>
static __device__ inline void load_spread(float (&x)[V], const void *data, int64_t at, bool shared)
{
    if (data && !shared) {
        load_pack(x, (const T *)data + at);
        return;
    }
    float only = data ? widen(((const T *)data)[at]) : 0;
#pragma unroll
    for (int i = 0; i < V; i++)
        x[i] = only;
}

template <class T> static bool suits_packs(const normalization &job)
{
    bool rows = is_aligned(job.source) && is_aligned(job.target) && job.size % PACK<T> == 0;
    if (job.span > 1)
        return rows && job.span % PACK<T> == 0;
    return rows && is_aligned(job.scale) && is_aligned(job.bias) &&
           (!job.variances || (is_aligned(job.means) && is_aligned(job.variances)));
}

struct row_normalizer {
    normalization job;
    divisor span, period;
};

/* As on the CPU, the squares are those of the distances from the mean. */
struct moments {
    float mean, squares;
};

template <class T, int V, row_stage STAGE>
static __global__ void __launch_bounds__(LARGEST_TEAM)
    normalize_own(const row_normalizer how, const row_plan plan, moments *summaries)
{
    const normalization &job = how.job;
    held_piece<T, V> own;
    if (!own.load(plan, job.source, STAGE == WHOLE_ROW))
        return;
    moments all = {};
    if (STAGE == WRITE_PIECE) {
        all = summaries[own.row * plan.pieces.value];
    } else if (job.centered) {
        own.each([&](float x) { all.mean += x; });
        all.mean = team_sum(all.mean) / (float)own.length;
    }
    own.each([&](float &x) { x -= all.mean; });
    if (STAGE != WRITE_PIECE) {
        own.each([&](float x) { all.squares += x * x; });
        all.squares = team_sum(all.squares);
    }
    if (STAGE == SUMMARISE_PIECE) {
        if (threadIdx.x == 0)
            summaries[own_row()] = all;
        return;
    }
    float inverse = 1 / sqrtf(all.squares / (float)job.size + (float)job.epsilon);
    int64_t first = how.period.remainder(own.row * how.span.quotient(job.size));
    bool shared = how.span.value > 1;
    own.each_pack([&](float(&x)[V], int at) {
        float scale[V], bias[V];
        int64_t place = first + (shared ? how.span.quotient(own.start + at) : own.start + at);
        load_spread<T>(scale, job.scale, place, shared);
        load_spread<T>(bias, job.bias, place, shared);
#pragma unroll
        for (int i = 0; i < V; i++)
            x[i] = x[i] * inverse * scale[i] + bias[i];
    });
    own.store(plan, job.target);
    if (threadIdx.x == 0 && !own.start && job.means)
        ((float *)job.means)[own.row] = all.mean;
    if (threadIdx.x == 0 && !own.start && job.inverse_roots)
        ((float *)job.inverse_roots)[own.row] = inverse;
}

static __global__ void merge_moments(const row_normalizer, const row_plan plan, moments *summaries)
{
    moments *pieces = summaries + own_row() * plan.pieces.value;
    double sum = 0, squares = 0;
    for (int64_t i = threadIdx.x; i < plan.pieces.value; i += BLOCK)
        sum += (double)pieces[i].mean * plan.length_of(i);
    double mean = team_sum(sum) / (double)plan.size;
    for (int64_t i = threadIdx.x; i < plan.pieces.value; i += BLOCK) {
        double distance = pieces[i].mean - mean;
        squares += pieces[i].squares + distance * distance * plan.length_of(i);
    }
    squares = team_sum(squares);
    if (threadIdx.x == 0)
        pieces[0] = { (float)mean, (float)squares };
}

void run_normalize_rows(task &work, const normalization &job)
{
    with_float_type(work, job.dtype, [&](auto type) {
        using T = decltype(type);
        with_width<T>(suits_packs<T>(job), [&](auto width) {
            constexpr int V = decltype(width)::value;
            launch_rows(work, row_normalizer{ job, job.span, job.period },
                        plan_rows<V>(job.rows, job.size), normalize_own<T, V, WHOLE_ROW>,
                        normalize_own<T, V, SUMMARISE_PIECE>, merge_moments,
                        normalize_own<T, V, WRITE_PIECE>);
        });
    });
}

template <class T, int V>
static __global__ void normalize_by(const normalization job, divisor span, divisor period)
{
    int64_t first = own_item() * V;
    if (first >= job.rows * job.size)
        return;
    int64_t place = period.remainder(span.quotient(first));
    bool shared = span.value > 1;
    float x[V], scale[V], bias[V], mean[V], variance[V];
    load_pack(x, (const T *)job.source + first);
    load_spread<T>(scale, job.scale, place, shared);
    load_spread<T>(bias, job.bias, place, shared);
    load_spread<T>(mean, job.means, place, shared);
    load_spread<T>(variance, job.variances, place, shared);
    float factor = 0;
#pragma unroll
    for (int i = 0; i < V; i++) {
        if (!i || !shared)
            factor = scale[i] / sqrtf(variance[i] + (float)job.epsilon);
        x[i] = (x[i] - mean[i]) * factor + bias[i];
    }
    store_pack((T *)job.target + first, x);
}

void run_normalize_given(task &work, const normalization &job)
{
    with_float_type(work, job.dtype, [&](auto type) {
        using T = decltype(type);
        with_width<T>(suits_packs<T>(job), [&](auto width) {
            constexpr int V = decltype(width)::value;
            launch_over(work, normalize_by<T, V>, job.rows * job.size / V, job, job.span,
                        job.period);
        });
    });
}

template <class T>
static __global__ void respond(const response_job job, int64_t count, divisor channels,
                               divisor inner)
{
    int64_t index = own_item();
    if (index >= count)
        return;
    int64_t channel = channels.remainder(inner.quotient(index));
    int64_t last = min_i64(job.after, channels.value - 1 - channel);
    const T *source = (const T *)job.source + index;
    float squares = 0;
    for (int64_t i = -min_i64(job.before, channel); i <= last; i++) {
        float x = widen(source[i * inner.value]);
        squares += x * x;
    }
    float scale = powf((float)job.bias + (float)job.weight * squares, (float)job.power);
    ((T *)job.target)[index] = narrow<T>(widen(*source) / scale);
}

void run_local_response(task &work, const response_job &job)
{
    int64_t count = job.split.outer * job.split.size * job.split.inner;
    with_float_type(work, job.dtype, [&](auto type) {
        launch_over(work, respond<decltype(type)>, count, job, count, job.split.size,
                    job.split.inner);
    });
}
