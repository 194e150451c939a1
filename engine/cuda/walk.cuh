/* From a flat index to positions and offsets, without the GPU's slow division. The type I of an
 * index is int32_t or int64_t: see `with_index`. */
#ifndef ENGINE_CUDA_WALK_CUH
#define ENGINE_CUDA_WALK_CUH

#include "engine/cuda/task.cuh"

/* Divides any I from 0 up with a multiplication (Granlund and Montgomery). */
template <class I> struct divisor_of {
    using U = std::make_unsigned_t<I>;
    I value;
    U magic;
    I shift;

    divisor_of() = default;
    divisor_of(int64_t number) : value((I)max_i64(number, 1))
    {
        shift = value > 1 ? 64 - __builtin_clzll((uint64_t)value - 1) : 0;
        unsigned __int128 excess = (UINT64_C(1) << shift) - (uint64_t)value;
        magic = (U)((excess << 8 * sizeof(I)) / (uint64_t)value) + 1;
    }

    __device__ I quotient(I n) const
    {
        if constexpr (sizeof(I) == 4)
            return (I)((__umulhi((U)n, magic) + (U)n) >> shift);
        else
            return (I)((__umul64hi((U)n, magic) + (U)n) >> shift);
    }

    /* Gives the remainder, and leaves the quotient in `n`. */
    __device__ I peel(I &n) const
    {
        I whole = n;
        n = quotient(whole);
        return whole - n * value;
    }

    __device__ I remainder(I n) const
    {
        return peel(n);
    }
};

using divisor = divisor_of<int64_t>;

/* N arrays that are walked together, each with its own strides. Axis 0 is the innermost. */
template <int N, class I = int64_t> struct walk {
    I rank = 0;
    divisor_of<I> dims[MAX_LAYOUT_RANK] = {};
    I strides[MAX_LAYOUT_RANK][N] = {};

    /* Adds an outer axis, merged into the last one where all arrays run on evenly. */
    void add(int64_t size, const int64_t (&steps)[N])
    {
        if (size == 1)
            return;
        bool even = rank > 0;
        for (int i = 0; even && i < N; i++)
            even = steps[i] == (int64_t)strides[rank - 1][i] * dims[rank - 1].value;
        if (even) {
            dims[rank - 1] = dims[rank - 1].value * size;
            return;
        }
        for (int i = 0; i < N; i++)
            strides[rank][i] = (I)steps[i];
        dims[rank++] = size;
    }

    /* The same walk with another type of index, which must hold `reach`. */
    template <class J> walk<N, J> as() const
    {
        walk<N, J> other;
        other.rank = (J)rank;
        for (int axis = 0; axis < rank; axis++) {
            other.dims[axis] = dims[axis].value;
            for (int i = 0; i < N; i++)
                other.strides[axis][i] = (J)strides[axis][i];
        }
        return other;
    }

    /* No index and no offset is larger in magnitude. */
    double reach() const
    {
        double count = 1, far = 0;
        for (int axis = 0; axis < rank; axis++) {
            count *= (double)dims[axis].value;
            for (int i = 0; i < N; i++)
                far += fabs((double)strides[axis][i]) * (double)(dims[axis].value - 1);
        }
        return fmax(count, far);
    }

    __device__ void locate(I index, I (&offsets)[N]) const
    {
        for (int i = 0; i < N; i++)
            offsets[i] = 0;
#pragma unroll 1
        for (int axis = 0; axis < rank; axis++) {
            I at = axis + 1 < rank ? dims[axis].peel(index) : index;
            for (int i = 0; i < N; i++)
                offsets[i] += at * strides[axis][i];
        }
    }

    /* Turns V indices into offsets in the first array. They share the loop and its constants. */
    template <int V> __device__ void locate_each(I (&places)[V]) const
    {
        I offsets[V] = {};
        int axis = 0;
#pragma unroll 1
        for (; axis + 1 < rank; axis++) {
#pragma unroll
            for (int i = 0; i < V; i++)
                offsets[i] += dims[axis].peel(places[i]) * strides[axis][0];
        }
#pragma unroll
        for (int i = 0; i < V; i++)
            places[i] = offsets[i] + places[i] * strides[axis][0];
    }
};

/* A window with three spatial axes, of which the first may be of size 1. */
struct window3 {
    window_axis axes[3];
    int64_t image, positions, taps; /* products over the axes */

    window3(task &work, const struct window &window) : image(1), positions(1), taps(1)
    {
        if (window.rank > 3)
            work.decline();
        for (int i = 0, from = window.rank - 3; i < 3; i++, from++) {
            axes[i] = from < 0 ? window_axis{ 1, 1, 1, 1, 1, 0, 0 } : window.axes[from];
            image *= axes[i].image;
            positions *= axes[i].positions;
            if (__builtin_mul_overflow(taps, axes[i].kernel, &taps))
                work.decline();
        }
    }
};

#endif
