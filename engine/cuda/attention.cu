/* Attention: two batches of products through cuBLAS, and between them one kernel that takes each
 * row of scores through its masks and the softmax. Heads that share their keys are one matrix. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/products.cuh"
#include "engine/cuda/team.cuh"
#include "engine/cuda/walk.cuh"

extern "C" {
#include "engine/kernels/gpu/attention_jobs.h"
}

/* Consecutive rows of scores, of batch entries that agree in their keys and their past. */
struct score_rows {
    float *scores;
    int64_t first, count; /* `first` counts the rows of all entries and heads */
    int keys, pitch;
    bool causal;
    int64_t past;
    divisor queries, heads;
};

/* What hides keys from one query, and what is added to its scores. */
struct row_masks {
    const float *biases[ATTENTION_BIASES];
    int widths[ATTENTION_BIASES];
    int begin, end; /* the keys that it sees */
    float hidden;

    __device__ bool sees(int key) const
    {
        return key >= begin && key < end;
    }

    __device__ float applied(float score, int key) const
    {
        if (!sees(key))
            return hidden;
#pragma unroll
        for (int i = 0; i < ATTENTION_BIASES; i++)
            if (biases[i])
                score = key < widths[i] ? score + biases[i][key] : -INFINITY;
        return score;
    }
};

static __device__ inline row_masks masks_of(const score_steps &steps, const score_rows &rows,
                                            int64_t entry, int64_t head, int64_t query)
{
    row_masks masks;
#pragma unroll
    for (int i = 0; i < ATTENTION_BIASES; i++) {
        const score_bias &bias = steps.biases[i];
        masks.biases[i] = bias.data ? bias.data + entry * bias.strides[0] + head * bias.strides[1] +
                                          query * bias.strides[2]
                                    : nullptr;
        masks.widths[i] = (int)min_i64(bias.width, rows.keys);
    }
    masks.end = rows.causal ? (int)min_i64(rows.past + query + 1, rows.keys) : rows.keys;
    masks.begin = steps.window ? (int)max_i64(masks.end - steps.window, 0) : 0;
    masks.hidden = steps.hidden;
    return masks;
}

static __device__ inline float rounded_to(enum dtype dtype, float x)
{
    return dtype == DTYPE_F16    ? widen(narrow<__half>(x))
           : dtype == DTYPE_BF16 ? widen(narrow<__nv_bfloat16>(x))
                                 : x;
}

/* A thread keeps to its own scores, so only the folds need a barrier. */
static __global__ void __launch_bounds__(LARGEST_TEAM)
    weigh_scores(const __grid_constant__ score_steps steps, const __grid_constant__ score_rows rows)
{
    if (own_row() >= rows.count)
        return;
    const int64_t index = rows.first + own_row();
    int64_t entry = index, query = rows.queries.peel(entry), head = rows.heads.peel(entry);
    const row_masks masks = masks_of(steps, rows, entry, head, query);
    const int first = (int)threadIdx.x, step = (int)blockDim.x;
    float *scores = rows.scores + own_row() * rows.pitch;
    auto end_stage = [&](attention_stage stage, int key, float x) {
        x = rounded_to(stage == STAGE_SOFTMAX ? steps.softmax_type : steps.score_type, x);
        if (steps.tap && stage == steps.tap_stage)
            store_as(steps.tap_type, steps.tap, index * steps.tap_width + key,
                     steps.tap_hides && !masks.sees(key) ? 0.0F : x);
        return x;
    };

    const float sink = steps.sinks ? steps.sinks[head] : -INFINITY;
    float peak = fmaxf(sink, -INFINITY), total = 0; /* a NaN comes out through `total` */
    int open = 0;
    for (int key = first; key < rows.keys; key += step) {
        float x = end_stage(STAGE_PRODUCT, key, scores[key] * steps.scale);
        if (steps.softcap > 0)
            x = tanhf(x / steps.softcap) * steps.softcap;
        x = end_stage(STAGE_MASKED, key, masks.applied(end_stage(STAGE_CAPPED, key, x), key));
        scores[key] = x = rounded_to(steps.softmax_type, x);
        peak = fmaxf(peak, x);
        if (steps.zero_masked_rows && !open)
            open = masks.applied(0, key) != -INFINITY;
    }
    peak = team_greatest(peak);
    const bool zeroed = steps.zero_masked_rows && !team_greatest(open);
    for (int key = first; key < rows.keys; key += step)
        total += scores[key] = expf(scores[key] - peak);
    total = team_sum(total) + (steps.sinks ? expf(sink - peak) : 0);
    for (int key = first; key < rows.keys; key += step)
        scores[key] = end_stage(STAGE_SOFTMAX, key, zeroed ? 0 : scores[key] / total);
    for (int64_t key = rows.keys + first; steps.tap && key < steps.tap_width; key += step)
        store_as(steps.tap_type, steps.tap, index * steps.tap_width + key, 0.0F);
}

static batched matrices(const float *data, int64_t stride, int64_t step, bool transposed = false)
{
    return { data, DTYPE_F32, stride, { 0, step }, transposed };
}

/* `height` rows of each of `count` matrices: whole matrices, or a part of one. */
static void attend_piece(task &work, const attention_job &job, score_rows rows, int64_t count,
                         int64_t height)
{
    int64_t matrix = rows.first / (job.heads / job.kv_heads * job.queries);
    int64_t size = job.size, width = job.value_size;
    batched scores = matrices(rows.scores, rows.pitch, height * rows.pitch);
    batched q = matrices(job.q + rows.first * size, size, height * size);
    batched k = matrices(job.k + matrix * job.keys * size, size, job.keys * size, true);
    batched v = matrices(job.v + matrix * job.keys * width, width, job.keys * width);
    batched target = matrices(job.target + rows.first * width, width, height * width);
    rows.count = count * height;
    multiply(work, { height, rows.keys, size, { 1, count }, q, k, scores, 1, 0 });
    launch_teams(work, weigh_scores, rows.count, rows.keys, job.steps, rows);
    multiply(work, { height, width, rows.keys, { 1, count }, scores, v, target, 1, 0 });
}

static bool are_alike(const attention_job &job, int64_t entry, int64_t other)
{
    return (!job.lengths || job.lengths[entry] == job.lengths[other]) &&
           (!job.pasts || job.pasts[entry] == job.pasts[other]);
}

/* Rows start at multiples of 16 bytes, which cuBLAS's fastest kernels need. */
static int64_t pitch_for(int64_t keys)
{
    return ceil_divide(keys, PACK<float>) * PACK<float>;
}

void run_attention(task &work, const attention_job &job)
{
    if (job.keys > INT_MAX / 2)
        return work.decline();
    int64_t height = job.heads / job.kv_heads * job.queries; /* of one matrix */
    int64_t row_bytes = pitch_for(job.keys) * (int64_t)sizeof(float);
    int64_t fitting = min_i64(max_i64((int64_t)work.options->workspace / row_bytes, 1),
                              job.batch * job.kv_heads * height);
    int64_t together = max_i64(fitting / height, 1);
    score_rows rows = {};
    rows.scores = (float *)work.scratch((size_t)(fitting * row_bytes));
    rows.causal = job.pasts != nullptr;
    rows.queries = job.queries;
    rows.heads = job.heads;
    for (int64_t entry = 0, end = 0; entry < job.batch && work.ok(); entry = end) {
        while (end < job.batch && are_alike(job, entry, end))
            end++;
        rows.keys = (int)(job.lengths ? job.lengths[entry] : job.keys);
        rows.pitch = (int)pitch_for(rows.keys);
        rows.past = job.pasts ? job.pasts[entry] : 0;
        for (int64_t at = entry * job.kv_heads; at < end * job.kv_heads; at += together) {
            for (int64_t row = 0; row < height && work.ok(); row += fitting) {
                rows.first = at * height + row;
                attend_piece(work, job, rows, min_i64(together, end * job.kv_heads - at),
                             min_i64(fitting, height - row));
            }
        }
    }
}
