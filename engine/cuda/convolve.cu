/* Convolution and its transpose: products with the unfolded image, a workspace at a time. Where
 * each channel has its own filter, a kernel computes the result directly. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/products.cuh"
#include "engine/cuda/walk.cuh"

/* Calls `use(tap, element)` for each tap of the window at a position; padding is 0. */
template <class T, class Use>
static __device__ inline void each_tap(const window3 &window, const int64_t (&at)[3],
                                       const T *plane, Use use)
{
    const window_axis *axes = window.axes;
    int64_t tap = 0, z = at[0] * axes[0].stride - axes[0].before;
    for (int a = 0; a < (int)axes[0].kernel; a++, z += axes[0].dilation) {
        int64_t y = at[1] * axes[1].stride - axes[1].before;
        for (int b = 0; b < (int)axes[1].kernel; b++, y += axes[1].dilation) {
            bool inside =
                (uint64_t)z < (uint64_t)axes[0].image && (uint64_t)y < (uint64_t)axes[1].image;
            int64_t line = inside ? (z * axes[1].image + y) * axes[2].image : 0;
            int64_t x = at[2] * axes[2].stride - axes[2].before;
            for (int c = 0; c < (int)axes[2].kernel; c++, x += axes[2].dilation)
                use(tap++, inside && (uint64_t)x < (uint64_t)axes[2].image ? plane[line + x]
                                                                           : narrow<T>(0));
        }
    }
}

struct sliding {
    window3 window;
    grid3 grid;
    int64_t count; /* of threads */
};

template <class T>
static __global__ void depthwise(T *y, const T *x, const T *weights, const T *bias, divisor filters,
                                 divisor multiplier, const __grid_constant__ sliding how)
{
    int64_t index = own_item(), plane = index, at[3];
    if (index >= how.count)
        return;
    how.grid.peel(plane, at);
    int64_t filter = filters.remainder(plane);
    weights += filter * how.window.taps;
    float sum = bias ? widen(bias[filter]) : 0;
    each_tap(how.window, at, x + multiplier.quotient(plane) * how.window.image,
             [&](int64_t tap, T element) { sum += widen(weights[tap]) * widen(element); });
    y[index] = narrow<T>(sum);
}

/* Writes [planes, taps, span] for the positions from `first` on. */
template <class T>
static __global__ void unfold(T *matrix, const T *x, int64_t first, divisor span,
                              const __grid_constant__ sliding how)
{
    int64_t plane = own_item(), at[3];
    if (plane >= how.count)
        return;
    int64_t column = span.peel(plane), position = first + column;
    how.grid.peel(position, at);
    matrix += plane * how.window.taps * span.value + column;
    each_tap(how.window, at, x + plane * how.window.image,
             [&](int64_t tap, T element) { matrix[tap * span.value] = element; });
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
    int64_t positions = window.positions, span = positions, together = job.images;
    T *matrix = nullptr;
    if (!reads_image_as_it_is(window)) {
        double column = (double)job.groups * (double)depth * sizeof(T);
        span = parts_at_once(work, column, positions);
        together = parts_at_once(work, column * (double)positions, job.images);
        matrix = (T *)work.scratch((size_t)(together * job.groups * depth * span) * sizeof(T));
    }
    if (job.bias)
        start_from_bias(work, job, positions);
    for (int64_t image = 0; image < job.images && work.ok(); image += together) {
        int64_t images = min_i64(together, job.images - image);
        const T *x = (const T *)job.x + image * channels * window.image;
        T *y = (T *)job.y + image * job.groups * job.outputs * positions;
        for (int64_t first = 0; first < positions && work.ok(); first += span) {
            int64_t n = min_i64(span, positions - first), count = images * channels * n;
            if (matrix)
                launch_over(work, unfold<T>, count, matrix, x, first, n,
                            { window, grid3(window, &window_axis::positions), count });
            int64_t result = job.outputs * positions;
            multiply(work,
                     { job.outputs,
                       n,
                       depth,
                       { images, job.groups },
                       { job.weights, job.dtype, depth, { 0, job.outputs * depth }, false },
                       { matrix ? matrix : x,
                         job.dtype,
                         n,
                         { job.groups * depth * n, depth * n },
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
        int64_t filters = job.groups * job.outputs, count = job.images * filters * window.positions;
        if (job.inputs > 1 || (job.groups == 1 && job.outputs > 4))
            convolve_by_products<T>(work, job, window);
        else
            launch_over(work, depthwise<T>, count, (T *)job.y, (const T *)job.x,
                        (const T *)job.weights, (const T *)job.bias, filters, job.outputs,
                        { window, grid3(window, &window_axis::positions), count });
    });
}

/* The matrix is [images, groups, channels, taps, positions], for a stretch of each group's output
 * channels. */
struct folding {
    sliding pixels;
    divisor strides[3];
    divisor channels, groups;
    int64_t first_channel, outputs;
};

/* The position whose tap lands on a pixel, or -1. */
static __device__ inline int64_t position_for(const folding &how, int i, int64_t pixel, int64_t tap)
{
    const window_axis &axis = how.pixels.window.axes[i];
    int64_t position = pixel + axis.before - tap * axis.dilation;
    return position >= 0 && !how.strides[i].peel(position) && position < axis.positions ? position
                                                                                        : -1;
}

/* Each pixel gathers its terms, so that no two threads write one and the order is fixed. */
template <class T>
static __global__ void fold(T *y, const float *matrix, const T *bias,
                            const __grid_constant__ folding how)
{
    const window3 &window = how.pixels.window;
    const window_axis *axes = window.axes;
    int64_t plane = own_item(), at[3];
    if (plane >= how.pixels.count)
        return;
    how.pixels.grid.peel(plane, at);
    matrix += plane * window.taps * window.positions;
    int64_t channel = how.first_channel + how.channels.peel(plane);
    float sum = bias ? widen(bias[how.groups.remainder(plane) * how.outputs + channel]) : 0;
    for (int64_t a = 0; a < axes[0].kernel; a++) {
        int64_t depth = position_for(how, 0, at[0], a);
        for (int64_t b = 0; depth >= 0 && b < axes[1].kernel; b++) {
            int64_t row = position_for(how, 1, at[1], b);
            for (int64_t c = 0; row >= 0 && c < axes[2].kernel; c++) {
                int64_t column = position_for(how, 2, at[2], c);
                int64_t tap = (a * axes[1].kernel + b) * axes[2].kernel + c;
                if (column >= 0)
                    sum += matrix[tap * window.positions +
                                  (depth * axes[1].positions + row) * axes[2].positions + column];
            }
        }
    }
    int64_t pixel = (at[0] * axes[1].image + at[1]) * axes[2].image + at[2];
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
            launch_over(work, fold<T>, count, y, matrix, (const T *)job.bias,
                        { { window, grid3(window, &window_axis::image), count },
                          { window.axes[0].stride, window.axes[1].stride, window.axes[2].stride },
                          channels,
                          job.groups,
                          first,
                          job.outputs });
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
