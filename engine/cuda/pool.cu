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

template <pooling_kind KIND> static __device__ inline float pooled(float total, float value)
{
    if (KIND == POOLING_MEAN)
        return total + value;
    return !(value <= total) && total == total ? value : total;
}

/* K by K taps with a stride of S between rows. Each line is read and pooled once for its strip. */
template <class T, int K, int S, pooling_kind KIND>
static __global__ void pool_strips(T *y, const T *x, divisor_of<int32_t> strips,
                                   const __grid_constant__ pooler<int32_t> how)
{
    const sliding_axis<int32_t> &down = how.window.axes[1], &across = how.window.axes[2];
    const float nothing = KIND == POOLING_MEAN ? 0 : -INFINITY;
    int32_t plane = own_item<int32_t>();
    if (plane >= how.count)
        return;
    int32_t column = across.positions.peel(plane), row = strips.peel(plane) * STRIP;
    int32_t top = row * S - down.before, left = column * across.stride - across.before;
    int32_t corner = plane * how.window.image + left;
    float lines[(STRIP - 1) * S + K];
#pragma unroll
    for (int i = 0; i < (STRIP - 1) * S + K; i++) {
        bool inside = down.holds(top + i);
        const T *line = x + (corner + (inside ? top + i : 0) * across.image);
#pragma unroll
        for (int c = 0; c < K; c++) {
            float value = inside && across.holds(left + c) ? widen(line[c]) : nothing;
            lines[i] = c ? pooled<KIND>(lines[i], value) : value;
        }
    }
    auto counted = [&](const sliding_axis<int32_t> &axis, int32_t start) {
        int32_t low = how.count_padding || start > 0 ? start : 0;
        int32_t high = axis.image + (how.count_padding ? axis.after : 0);
        return (start + K < high ? start + K : high) - low;
    };
    int32_t first = plane * how.window.positions + row * across.positions.value + column;
    int32_t width = counted(across, left);
#pragma unroll
    for (int i = 0; i < STRIP; i++) {
        float total = KIND == POOLING_MEAN ? 0 + lines[i * S] : lines[i * S];
#pragma unroll
        for (int b = 1; b < K; b++)
            total = pooled<KIND>(total, lines[i * S + b]);
        if (row + i < down.positions.value)
            y[first + i * across.positions.value] = narrow<T>(
                KIND == POOLING_MEAN ? total / (float)(width * counted(down, top + i * S)) : total);
    }
}

/* NULL where there is none. These know no window that holds only padding. */
template <class T> static auto strips_kernel(const pooling &job, const window3 &window)
{
    bool plain = !job.indices && job.kind != POOLING_NORM, most = job.kind == POOLING_MAX;
    for (const window_axis &axis : window.axes)
        plain &=
            axis.image && axis.before >= 0 && axis.before < axis.kernel &&
            (double)(axis.positions - 1) * (double)axis.stride < (double)(axis.image + axis.before);
    auto is = [&](int kernel, int stride) { return plain && suits_strips(window, kernel, stride); };
    return is(2, 2)
               ? (most ? &pool_strips<T, 2, 2, POOLING_MAX> : &pool_strips<T, 2, 2, POOLING_MEAN>)
           : is(3, 1)
               ? (most ? &pool_strips<T, 3, 1, POOLING_MAX> : &pool_strips<T, 3, 1, POOLING_MEAN>)
           : is(3, 2)
               ? (most ? &pool_strips<T, 3, 2, POOLING_MAX> : &pool_strips<T, 3, 2, POOLING_MEAN>)
               : nullptr;
}

void run_pool(task &work, const pooling &job)
{
    window3 window(work, job.window);
    int64_t count = ceil_divide(job.planes, PLANES) * window.positions;
    double reach = sliding_reach(window, job.planes, (double)window.positions);
    with_float_type(work, job.dtype, [&](auto type) {
        using T = decltype(type);
        auto kernel = strips_kernel<T>(job, window);
        if (kernel && fits_32_bits(work, reach)) {
            int64_t strips = ceil_divide(window.axes[1].positions, STRIP);
            int64_t threads = job.planes * strips * window.axes[2].positions;
            launch_over(
                work, kernel, threads, (T *)job.y, (const T *)job.x, strips,
                { { window, job.planes }, (int32_t)threads, 0, 0, false, job.count_padding });
            return;
        }
        with_index(work, reach, [&](auto index) {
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
