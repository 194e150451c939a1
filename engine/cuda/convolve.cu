/* Convolution and its transpose: products with the unfolded image, a workspace at a time. Where
 * each channel has its own filter, a kernel computes the result directly. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/products.cuh"
#include "engine/cuda/sliding.cuh"

template <class T> struct filtering {
    T *y;
    const T *x, *weights, *bias;
};

template <class T, class I>
static __global__ void depthwise(const filtering<T> arrays, I count, divisor_of<I> filters,
                                 divisor_of<I> multiplier, const __grid_constant__ sliding<I> how)
{
    I index = own_item<I>(), group = index, origin[3], tap = 0;
    if (index >= count)
        return;
    how.peel_origin(group, origin);
    const T *planes[PLANES], *weights[PLANES];
    float sums[PLANES];
#pragma unroll
    for (int i = 0; i < PLANES; i++) {
        I plane = how.plane_at(group * PLANES, i), filter = filters.remainder(plane);
        planes[i] = arrays.x + multiplier.quotient(plane) * how.image;
        weights[i] = arrays.weights + filter * how.taps;
        sums[i] = arrays.bias ? widen(arrays.bias[filter]) : 0;
    }
    how.each_tap(origin, [&](bool inside, I offset) {
#pragma unroll
        for (int i = 0; i < PLANES; i++)
            sums[i] += widen(weights[i][tap]) * (inside ? widen(planes[i][offset]) : 0);
        tap++;
    });
    I first = index + group * (PLANES - 1) * how.positions;
#pragma unroll
    for (int i = 0; i < PLANES; i++)
        if (group * PLANES + i < how.planes)
            arrays.y[first + i * how.positions] = narrow<T>(sums[i]);
}

/* The usual filters, of K by K taps with a stride of S between rows. A thread makes a strip of one
 * column, and reads each element under it once. Its neighbours read the neighbouring columns. */
template <class T, int K, int S>
static __global__ void depthwise_strips(const filtering<T> arrays, int32_t count,
                                        divisor_of<int32_t> filters, divisor_of<int32_t> multiplier,
                                        divisor_of<int32_t> strips,
                                        const __grid_constant__ sliding<int32_t> how)
{
    const sliding_axis<int32_t> &down = how.axes[1], &across = how.axes[2];
    int32_t plane = own_item<int32_t>();
    if (plane >= count)
        return;
    int32_t column = across.positions.peel(plane), row = strips.peel(plane) * STRIP;
    int32_t filter = filters.remainder(plane), top = row * S - down.before;
    int32_t left = column * across.stride - across.before;
    int32_t corner = multiplier.quotient(plane) * how.image + left;
    float weights[K * K], sums[STRIP], bias = arrays.bias ? widen(arrays.bias[filter]) : 0;
#pragma unroll
    for (int tap = 0; tap < K * K; tap++)
        weights[tap] = widen((arrays.weights + filter * (K * K))[tap]);
#pragma unroll
    for (int i = 0; i < STRIP; i++)
        sums[i] = bias;
#pragma unroll
    for (int y = 0; y < (STRIP - 1) * S + K; y++) {
        bool inside = down.holds(top + y);
        const T *line = arrays.x + (corner + (inside ? top + y : 0) * across.image);
#pragma unroll
        for (int c = 0; c < K; c++) {
            float element = widen(inside && across.holds(left + c) ? line[c] : T());
#pragma unroll
            for (int i = 0; i < STRIP; i++)
                if (y - i * S >= 0 && y - i * S < K)
                    sums[i] += weights[(y - i * S) * K + c] * element;
        }
    }
    int32_t first = plane * how.positions + row * across.positions.value + column;
#pragma unroll
    for (int i = 0; i < STRIP; i++)
        if (row + i < down.positions.value)
            arrays.y[first + i * across.positions.value] = narrow<T>(sums[i]);
}

template <class T> static auto strips_kernel(const window3 &window)
{
    auto is = [&](int kernel, int stride) { return suits_strips(window, kernel, stride); };
    return is(3, 1)   ? &depthwise_strips<T, 3, 1>
           : is(3, 2) ? &depthwise_strips<T, 3, 2>
           : is(5, 1) ? &depthwise_strips<T, 5, 1>
           : is(7, 1) ? &depthwise_strips<T, 7, 1>
                      : nullptr;
}

template <class T>
static void convolve_directly(task &work, const convolution &job, const window3 &window)
{
    filtering<T> arrays{ (T *)job.y, (const T *)job.x, (const T *)job.weights,
                         (const T *)job.bias };
    int64_t filters = job.groups * job.outputs, planes = job.images * filters;
    double reach = sliding_reach(window, planes, (double)max_i64(window.positions, window.taps));
    auto kernel = strips_kernel<T>(window);
    if (kernel && fits_32_bits(work, reach)) {
        int64_t strips = ceil_divide(window.axes[1].positions, STRIP);
        int64_t count = planes * strips * window.axes[2].positions;
        launch_over(work, kernel, count, arrays, (int32_t)count, filters, job.outputs, strips,
                    { window, planes });
        return;
    }
    with_index(work, reach, [&](auto index) {
        using I = decltype(index);
        int64_t count = ceil_divide(planes, PLANES) * window.positions;
        launch_over(work, depthwise<T, I>, count, arrays, (I)count, filters, job.outputs,
                    { window, planes });
    });
}

/* Writes [planes, taps, leading] for `span` positions from `first` on. U is as large as an element.
 */
template <class U, class I>
static __global__ void unfold(U *matrix, const U *x, I count, I first, divisor_of<I> span,
                              I leading, const __grid_constant__ sliding<I> how)
{
    I group = own_item<I>(), origin[3];
    if (group >= count)
        return;
    I column = span.peel(group), position = first + column;
    how.peel_origin(position, origin);
    const U *planes[PLANES];
    U *rows[PLANES];
#pragma unroll
    for (int i = 0; i < PLANES; i++) {
        I plane = how.plane_at(group * PLANES, i);
        planes[i] = x + plane * how.image;
        rows[i] = matrix + plane * how.taps * leading;
    }
    how.each_tap(origin, [&](bool inside, I offset) {
        U elements[PLANES];
#pragma unroll
        for (int i = 0; i < PLANES; i++)
            elements[i] = inside ? planes[i][offset] : 0;
#pragma unroll
        for (int i = 0; i < PLANES; i++)
            rows[i][column] = elements[i];
        column += leading;
    });
}

template <class T>
static void unfold_planes(task &work, T *matrix, const T *x, const window3 &window, int64_t planes,
                          int64_t first, int64_t span, int64_t leading)
{
    using U = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
    double per_plane = fmax((double)window.taps * (double)leading, (double)window.positions);
    with_index(work, sliding_reach(window, planes, per_plane), [&](auto index) {
        using I = decltype(index);
        int64_t count = ceil_divide(planes, PLANES) * span;
        launch_over(work, unfold<U, I>, count, (U *)matrix, (const U *)x, (I)count, (I)first, span,
                    (I)leading, { window, planes });
    });
}

static size_t size_of(const convolution &job)
{
    return job.dtype == DTYPE_F32 ? sizeof(float) : sizeof(__half);
}

static void start_from_bias(task &work, const convolution &job, int64_t positions)
{
    layout spread = { 3, 0, { job.images, job.groups * job.outputs, positions }, { 0, 1, 0 } };
    run_gather(work, { job.y, job.bias, &spread, size_of(job) });
}

static bool reads_image_as_it_is(const window3 &window)
{
    for (const window_axis &axis : window.axes)
        if (axis.kernel != 1 || axis.stride != 1 || axis.before || axis.image != axis.positions)
            return false;
    return true;
}

/* How many parts of `size` bytes to take at once, of `count`: at least one. */
static int64_t parts_at_once(const task &work, double size, int64_t count)
{
    return (int64_t)fmax(1, fmin((double)work.options->workspace / size, (double)count));
}

template <class T>
static void convolve_by_products(task &work, const convolution &job, const window3 &window)
{
    int64_t channels = job.groups * job.inputs, depth = job.inputs * window.taps;
    int64_t positions = window.positions, span = positions, together = job.images, leading = span;
    T *matrix = nullptr;
    if (!reads_image_as_it_is(window)) {
        double column = (double)job.groups * (double)depth * sizeof(T);
        span = parts_at_once(work, column, positions);
        span -= span < positions && span > PACK<T> ? span % PACK<T> : 0;
        leading = span > PACK<T> ? ceil_divide(span, PACK<T>) * PACK<T> : span;
        together = parts_at_once(work, column * (double)max_i64(positions, leading), job.images);
        matrix = (T *)work.scratch((size_t)(together * job.groups * depth * leading) * sizeof(T));
    }
    if (job.bias)
        start_from_bias(work, job, positions);
    for (int64_t image = 0; image < job.images && work.ok(); image += together) {
        int64_t images = min_i64(together, job.images - image);
        const T *x = (const T *)job.x + image * channels * window.image;
        T *y = (T *)job.y + image * job.groups * job.outputs * positions;
        for (int64_t first = 0; first < positions && work.ok(); first += span) {
            int64_t n = min_i64(span, positions - first);
            if (matrix)
                unfold_planes(work, matrix, x, window, images * channels, first, n, leading);
            int64_t result = job.outputs * positions;
            multiply(work,
                     { job.outputs,
                       n,
                       depth,
                       { images, job.groups },
                       { job.weights, job.dtype, depth, { 0, job.outputs * depth }, false },
                       { matrix ? matrix : x,
                         job.dtype,
                         leading,
                         { job.groups * depth * leading, depth * leading },
                         false },
                       { y + first, job.dtype, positions, { job.groups * result, result }, false },
                       1,
                       job.bias ? 1.0F : 0.0F });
        }
    }
}

void run_convolve(task &work, const convolution &job)
{
    window3 window(work, job.window);
    if (!job.inputs)
        work.decline();
    with_float_type(work, work.ok() ? job.dtype : DTYPE_UNKNOWN, [&](auto type) {
        using T = decltype(type);
        if (job.inputs > 1 || (job.groups == 1 && job.outputs > 4))
            convolve_by_products<T>(work, job, window);
        else
            convolve_directly<T>(work, job, window);
    });
}

/* The matrix is [images, groups, channels, taps, positions], for a stretch of each group's output
 * channels. */
template <class I> struct folding {
    sliding<I> window;
    divisor_of<I> pixels[3], strides[3];
    divisor_of<I> channels, groups;
    I first_channel, outputs, count;
};

/* The position whose tap lands on a pixel, or -1. */
template <class I>
static __device__ inline I position_for(const folding<I> &how, int i, I pixel, I tap)
{
    const sliding_axis<I> &axis = how.window.axes[i];
    I position = pixel + axis.before - tap * axis.dilation.value;
    bool lands = position >= 0 && !how.strides[i].peel(position);
    return lands && position < axis.positions.value ? position : -1;
}

/* Each pixel gathers its terms, so that no two threads write one and the order is fixed. */
template <class T, class I>
static __global__ void fold(T *y, const float *matrix, const T *bias,
                            const __grid_constant__ folding<I> how)
{
    const sliding<I> &window = how.window;
    const sliding_axis<I> *axes = window.axes;
    I index = own_item<I>(), plane = index, at[3];
    if (index >= how.count)
        return;
#pragma unroll
    for (int i = 2; i >= 0; i--)
        at[i] = how.pixels[i].peel(plane);
    I pixel = index - plane * window.image;
    matrix += plane * window.taps * window.positions;
    I channel = how.first_channel + how.channels.peel(plane);
    float sum = bias ? widen(bias[how.groups.remainder(plane) * how.outputs + channel]) : 0;
#pragma unroll 1
    for (I a = 0; a < axes[0].kernel; a++) {
        I depth = position_for(how, 0, at[0], a);
#pragma unroll 1
        for (I b = 0; depth >= 0 && b < axes[1].kernel; b++) {
            I row = position_for(how, 1, at[1], b);
            I line = (depth * axes[1].positions.value + row) * axes[2].positions.value;
#pragma unroll 1
            for (I c = 0; row >= 0 && c < axes[2].kernel; c++) {
                I column = position_for(how, 2, at[2], c);
                I tap = (a * axes[1].kernel + b) * axes[2].kernel + c;
                if (column >= 0)
                    sum += matrix[tap * window.positions + line + column];
            }
        }
    }
    y[(plane * how.outputs + channel) * window.image + pixel] = narrow<T>(sum);
}

template <class T>
static void convolve_backwards(task &work, const convolution &job, const window3 &window)
{
    int64_t positions = window.positions, width = job.outputs * window.taps;
    double channel_size =
        (double)job.groups * (double)window.taps * (double)positions * sizeof(float);
    int64_t span = parts_at_once(work, channel_size, job.outputs);
    int64_t together = parts_at_once(work, channel_size * (double)job.outputs, job.images);
    float *matrix =
        (float *)work.scratch((size_t)fmin((double)(together * span) * channel_size, 0x1p62));
    for (int64_t image = 0; image < job.images && work.ok(); image += together) {
        int64_t images = min_i64(together, job.images - image), plane = job.inputs * positions;
        const T *x = (const T *)job.x + image * job.groups * plane;
        T *y = (T *)job.y + image * job.groups * job.outputs * window.image;
        for (int64_t first = 0; first < job.outputs && work.ok(); first += span) {
            int64_t channels = min_i64(span, job.outputs - first), rows = channels * window.taps;
            int64_t count = images * job.groups * channels * window.image;
            multiply(work, { rows,
                             positions,
                             job.inputs,
                             { images, job.groups },
                             { (const T *)job.weights + first * window.taps,
                               job.dtype,
                               width,
                               { 0, job.inputs * width },
                               true },
                             { x, job.dtype, positions, { job.groups * plane, plane }, false },
                             { matrix,
                               DTYPE_F32,
                               positions,
                               { job.groups * rows * positions, rows * positions },
                               false },
                             1,
                             0 });
            int64_t planes = images * job.groups * job.outputs;
            double reach = sliding_reach(window, planes, (double)window.taps * (double)positions);
            with_index(work, reach, [&](auto index) {
                using I = decltype(index);
                const window_axis *axes = window.axes;
                launch_over(work, fold<T, I>, count, y, matrix, (const T *)job.bias,
                            { { window, planes },
                              { axes[0].image, axes[1].image, axes[2].image },
                              { axes[0].stride, axes[1].stride, axes[2].stride },
                              channels,
                              job.groups,
                              (I)first,
                              (I)job.outputs,
                              (I)count });
            });
        }
    }
}

void run_convolve_transposed(task &work, const convolution &job)
{
    window3 window(work, job.window);
    if (!job.inputs || !window.positions)
        work.decline();
    with_float_type(work, work.ok() ? job.dtype : DTYPE_UNKNOWN,
                    [&](auto type) { convolve_backwards<decltype(type)>(work, job, window); });
}
