/* Jobs in which a thread sums up a few neighbouring elements: pooling, and Resize's blends. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/sliding.cuh"

template <class I> struct pooler {
    sliding<I> window;
    I count;
    float lowest, power;
    int column_major, count_padding;
};

template <class I> static __device__ inline I by_columns(const sliding_axis<I> *axes, I offset)
{
    I line = offset / axes[2].image;
    return (offset % axes[2].image * axes[1].image + line % axes[1].image) * axes[0].image +
           line / axes[1].image;
}

/* Only the taps within the image are visited. A sum is taken line by line, as on the CPU. */
template <class T, class I, pooling_kind KIND>
static __global__ void pool(T *y, int64_t *indices, const T *x,
                            const __grid_constant__ pooler<I> how)
{
    const sliding<I> &window = how.window;
    const sliding_axis<I> *axes = window.axes;
    I index = own_item<I>(), group = index, start[3], taps[3];
    if (index >= how.count)
        return;
    window.peel_origin(group, start);
    float shares = 1;
#pragma unroll
    for (int i = 0; i < 3; i++) {
        I skipped = axes[i].taps_below(start[i], 0);
        taps[i] = axes[i].taps_below(start[i], axes[i].image) - skipped;
        if (KIND == POOLING_MEAN)
            shares *= (float)(how.count_padding
                                  ? axes[i].taps_below(start[i], axes[i].image + axes[i].after)
                                  : taps[i]);
        start[i] = taps[i] ? start[i] + skipped * axes[i].dilation.value : 0;
    }

    bool empty = !taps[0] || !taps[1] || !taps[2];
    I corner = (start[0] * axes[1].image + start[1]) * axes[2].image + start[2], best[PLANES];
    const T *planes[PLANES];
    float totals[PLANES];
#pragma unroll
    for (int i = 0; i < PLANES; i++) {
        planes[i] = x + window.plane_at(group * PLANES, i) * window.image;
        totals[i] = KIND != POOLING_MAX ? 0 : empty ? how.lowest : -INFINITY;
        best[i] = corner;
    }
#pragma unroll 1
    for (I a = 0; a < taps[0]; a++) {
#pragma unroll 1
        for (I b = 0; b < taps[1]; b++) {
            I line = a * axes[0].dilation.value * axes[1].image + b * axes[1].dilation.value;
            I offset = corner + line * axes[2].image;
            float parts[PLANES] = {};
#pragma unroll 1
            for (I c = 0; c < taps[2]; c++, offset += axes[2].dilation.value) {
#pragma unroll
                for (int i = 0; i < PLANES; i++) {
                    float value = widen(planes[i][offset]);
                    if (KIND == POOLING_MEAN) {
                        parts[i] += value;
                    } else if (KIND == POOLING_NORM) {
                        parts[i] += how.power == 2 ? value * value : powf(fabsf(value), how.power);
                    } else if (!(value <= totals[i]) && totals[i] == totals[i]) {
                        totals[i] = value;
                        best[i] = offset;
                    }
                }
            }
#pragma unroll
            for (int i = 0; KIND != POOLING_MAX && i < PLANES; i++)
                totals[i] += parts[i];
        }
    }
#pragma unroll
    for (int i = 0; i < PLANES; i++) {
        I plane = group * PLANES + i, at = index + (plane - group) * window.positions;
        if (plane >= window.planes)
            return;
        y[at] = narrow<T>(KIND == POOLING_MEAN  ? totals[i] / shares
                          : KIND == POOLING_MAX ? totals[i]
                          : how.power == 2      ? sqrtf(totals[i])
                                                : powf(totals[i], 1 / how.power));
        if (KIND == POOLING_MAX && indices)
            indices[at] = empty ? -1
                                : plane * window.image +
                                      (how.column_major ? by_columns(axes, best[i]) : best[i]);
    }
}

void run_pool(task &work, const pooling &job)
{
    window3 window(work, job.window);
    int64_t count = ceil_divide(job.planes, PLANES) * window.positions;
    double reach = sliding_reach(window, job.planes, (double)window.positions);
    with_float_type(work, job.dtype, [&](auto type) {
        with_index(work, reach, [&](auto index) {
            using T = decltype(type);
            using I = decltype(index);
            launch_over(work,
                        job.kind == POOLING_MAX    ? &pool<T, I, POOLING_MAX>
                        : job.kind == POOLING_MEAN ? &pool<T, I, POOLING_MEAN>
                                                   : &pool<T, I, POOLING_NORM>,
                        count, (T *)job.y, job.indices, (const T *)job.x,
                        { { window, job.planes },
                          (I)count,
                          (float)job.lowest,
                          (float)job.power,
                          job.column_major,
                          job.count_padding });
        });
    });
}

template <class I>
static __global__ void blend(const blend_job job, I count, divisor_of<I> to, divisor_of<I> inner)
{
    I index = own_item<I>(), outer = index, taps = (I)job.taps;
    if (index >= count)
        return;
    I column = inner.peel(outer), first = to.peel(outer) * taps;
    const float *source = (const float *)job.source + (outer * (I)job.from * inner.value + column);
    float sum = -0.0F;
#pragma unroll 1
    for (I i = first; i < first + taps; i++)
        sum += ((const float *)job.weights)[i] * source[(I)job.sources[i] * inner.value];
    ((float *)job.target)[index] = sum;
}

void run_blend(task &work, const blend_job &job)
{
    int64_t count = job.outer * job.to * job.inner;
    int64_t reach = max_i64(max_i64(count, job.outer * job.from * job.inner), job.to * job.taps);
    if (job.dtype != DTYPE_F32)
        work.decline();
    with_index(work, (double)reach, [&](auto index) {
        using I = decltype(index);
        launch_over(work, blend<I>, count, job, (I)count, job.to, job.inner);
    });
}
