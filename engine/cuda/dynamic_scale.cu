/* A tensor's range, for DynamicQuantizeLinear. As on the CPU it is found in the floats' bits, which
 * keeps NaN: the highest is the greatest signed number, and the lowest the greatest unsigned. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/team.cuh"

extern "C" {
#include "engine/kernels/gpu/quantized_jobs.h"
}

enum { MOST_BLOCKS = 1024, PACKS_PER_THREAD = 4 };

/* Each block finds the range of its share of the elements. With `ends` it leaves the two there, as
 * elements for a second launch. Without, it is the only block. */
template <int V> static __global__ void find_range(const dynamic_scale_job job, uint32_t *ends)
{
    uint32_t lowest = 0x80000000; /* -0 */
    int32_t highest = 0;
    auto take = [&](uint32_t bits) {
        lowest = bits > lowest ? bits : lowest;
        highest = (int32_t)bits > highest ? (int32_t)bits : highest;
    };
    const int64_t packs = job.count / V, rest = packs * V + own_item();
    for (int64_t at = own_item(); at < packs; at += gridDim.x * BLOCK) {
        const pack<uint32_t, V> read = ((const pack<uint32_t, V> *)job.source)[at];
#pragma unroll
        for (int i = 0; i < V; i++)
            take(read.items[i]);
    }
    if (rest < job.count)
        take(((const uint32_t *)job.source)[rest]);
    lowest = team_greatest(lowest);
    highest = team_greatest(highest);
    if (threadIdx.x)
        return;
    if (ends) {
        ends[2 * blockIdx.x] = lowest;
        ends[2 * blockIdx.x + 1] = (uint32_t)highest;
        return;
    }
    float low, high;
    memcpy(&low, &lowest, sizeof low);
    memcpy(&high, &highest, sizeof high);
    scale_for_range(low, high, job.scale, job.zero);
}

void run_dynamic_scale(task &work, const dynamic_scale_job &job)
{
    int64_t blocks = ceil_divide(job.count, BLOCK * PACKS_PER_THREAD * PACK<float>);
    blocks = min_i64(max_i64(blocks, 1), MOST_BLOCKS);
    void *ends = blocks > 1 ? work.scratch((size_t)blocks * 2 * sizeof(float)) : nullptr;
    launch(work, is_aligned(job.source) ? find_range<PACK<float>> : find_range<1>, blocks,
           dim3(BLOCK), job, (uint32_t *)ends);
    if (ends)
        run_dynamic_scale(work, { job.scale, job.zero, (const float *)ends, 2 * blocks });
}
