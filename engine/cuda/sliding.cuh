/* A window as its kernels see it. A thread takes one position in several neighbouring planes, which
 * share all the work on indices and padding. */
#ifndef ENGINE_CUDA_SLIDING_CUH
#define ENGINE_CUDA_SLIDING_CUH

#include "engine/cuda/walk.cuh"

constexpr int PLANES = 4;

template <class I> struct sliding_axis {
    I image, kernel, stride, before, after;
    divisor_of<I> dilation, positions;

    sliding_axis(const window_axis &axis)
        : image((I)axis.image), kernel((I)axis.kernel), stride((I)axis.stride),
          before((I)axis.before), after((I)axis.after), dilation(axis.dilation),
          positions(axis.positions)
    {
    }

    __device__ bool holds(I at) const
    {
        return (std::make_unsigned_t<I>)at < (std::make_unsigned_t<I>)image;
    }

    /* How many taps lie below `bound`, for a window that starts at `origin`. */
    __device__ I taps_below(I origin, I bound) const
    {
        I taps = bound > origin ? dilation.quotient(bound - origin - 1) + 1 : 0;
        return taps < kernel ? taps : kernel;
    }
};

template <class I> struct sliding {
    sliding_axis<I> axes[3];
    I image, positions, taps, planes;

    sliding(const window3 &window, int64_t plane_count)
        : axes{ window.axes[0], window.axes[1], window.axes[2] }, image((I)window.image),
          positions((I)window.positions), taps((I)window.taps), planes((I)plane_count)
    {
    }

    /* Where a position's window starts in the image. Leaves in `index` what lies beyond the axes.
     */
    __device__ void peel_origin(I &index, I (&origin)[3]) const
    {
#pragma unroll
        for (int i = 2; i >= 0; i--)
            origin[i] = axes[i].positions.peel(index) * axes[i].stride - axes[i].before;
    }

    /* The last thread of a position may have fewer planes than the others, and repeats its last. */
    __device__ I plane_at(I first, int i) const
    {
        return first + i < planes ? first + i : planes - 1;
    }

    /* Calls `use(inside, offset)` for each tap in turn. The offset means nothing in the padding. */
    template <class Use> __device__ void each_tap(const I (&origin)[3], Use use) const
    {
#pragma unroll 1
        for (I a = 0, z = origin[0]; a < axes[0].kernel; a++, z += axes[0].dilation.value) {
#pragma unroll 1
            for (I b = 0, y = origin[1]; b < axes[1].kernel; b++, y += axes[1].dilation.value) {
                bool inside = axes[0].holds(z) && axes[1].holds(y);
                I line = inside ? (z * axes[1].image + y) * axes[2].image : 0;
#pragma unroll 1
                for (I c = 0, x = origin[2]; c < axes[2].kernel; c++, x += axes[2].dilation.value)
                    use(inside && axes[2].holds(x), line + x);
            }
        }
    }
};

/* The usual square windows have kernels in which a thread makes a strip of rows in one column. */
constexpr int STRIP = 8;

static inline bool suits_strips(const window3 &window, int kernel, int stride)
{
    const window_axis &deep = window.axes[0], &down = window.axes[1], &across = window.axes[2];
    bool flat = deep.image == 1 && deep.positions == 1 && deep.kernel == 1 && !deep.before;
    return flat && down.kernel == kernel && across.kernel == kernel && down.stride == stride &&
           down.dilation == 1 && across.dilation == 1;
}

/* For `with_index`, where a kernel reads or writes `per_plane` elements for each of its planes. */
static inline double sliding_reach(const window3 &window, int64_t planes, double per_plane)
{
    double reach = (double)(planes + PLANES) * fmax(per_plane, (double)window.image);
    for (const window_axis &axis : window.axes)
        reach += (double)axis.positions * (double)axis.stride + fabs((double)axis.before) +
                 (double)axis.kernel * (double)axis.dilation + fabs((double)axis.after);
    return reach + (double)window.taps;
}

#endif
