/* Elementwise maps with broadcasting, from the expressions that the CPU computes too.
 *
 * Each function of floats has a kernel of its own that works in packs. One more kernel for each
 * compute class takes all that is left: any function, types and strides, an element at a time. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/walk.cuh"

extern "C" {
#include "engine/ops/math/elementwise_list.h"
}

enum { INPUTS = MAP_JOB_INPUTS };

struct operand {
    const void *data;
    uint64_t element; /* where there is no `data` */
    enum dtype dtype;
};

struct mapping {
    map_meaning meaning;
    int input_count;
    operand inputs[INPUTS];
    void *target;
    enum dtype dtype;
    int64_t count;
    walk<INPUTS> path;
};

template <class C> static __device__ inline C element_of(const operand &input)
{
    C x;
    memcpy(&x, &input.element, sizeof x);
    return x;
}

#define FUNCTION(name, inputs, expression, ...) \
    struct name##_of_floats { \
        enum { ARITY = (inputs) }; \
        template <class real> \
        static __device__ real apply([[maybe_unused]] real x, [[maybe_unused]] real y, \
                                     [[maybe_unused]] real z, [[maybe_unused]] real alpha, \
                                     [[maybe_unused]] real beta) \
        { \
            return (real)(expression); \
        } \
    };
#define X(...) FUNCTION(__VA_ARGS__, )
ELEMENTWISE_FLOAT(X)
ELEMENTWISE_NUMBER(X)
#undef X

/* A thread's elements lie in one row, along which each input is dense or stands still. Only the
 * last thread may have fewer than a pack. */
template <class F, class T> static __global__ void map_packs(const __grid_constant__ mapping job)
{
    constexpr int V = PACK<T>;
    int64_t first = own_item() * V, offsets[INPUTS] = { first };
    if (first >= job.count)
        return;
    if (F::ARITY > 1)
        job.path.locate(first, offsets);
    bool whole = first + V <= job.count;
    float x[INPUTS][V] = {}, results[V];
#pragma unroll
    for (int k = 0; k < F::ARITY; k++) {
        const T *source = (const T *)job.inputs[k].data;
        if (F::ARITY > 1 && !job.path.strides[0][k]) {
            float only = source ? widen(source[offsets[k]]) : element_of<float>(job.inputs[k]);
#pragma unroll
            for (int i = 0; i < V; i++)
                x[k][i] = only;
        } else if (whole) {
            load_pack(x[k], source + offsets[k]);
        } else {
#pragma unroll
            for (int i = 0; i < V; i++)
                x[k][i] = first + i < job.count ? widen(source[offsets[k] + i]) : 0;
        }
    }
    float alpha = (float)job.meaning.alpha, beta = (float)job.meaning.beta;
#pragma unroll
    for (int i = 0; i < V; i++)
        results[i] = F::apply(x[0][i], x[1][i], x[2][i], alpha, beta);
    T *target = (T *)job.target + first;
    if (whole) {
        store_pack(target, results);
        return;
    }
#pragma unroll
    for (int i = 0; i < V; i++)
        if (first + i < job.count)
            target[i] = narrow<T>(results[i]);
}

template <class C> static __device__ inline C apply_any(const map_meaning &meaning, C x, C y, C z)
{
    if constexpr (std::is_floating_point_v<C>) {
        C alpha = (C)meaning.alpha, beta = (C)meaning.beta;
        if (meaning.kind == MAP_DEQUANTIZE)
            return (x - z) * y;
        if (meaning.kind == MAP_QUANTIZE) {
            C shifted = rint(x / y) + z;
            return CLAMP(shifted, alpha, beta);
        }
        switch (meaning.function) {
#define X(name, ...) \
    case ELEMENTWISE_##name: \
        return name##_of_floats::apply(x, y, z, alpha, beta);
            ELEMENTWISE_FLOAT(X)
            ELEMENTWISE_NUMBER(X)
#undef X
#define X(name, inputs, expression) \
    case ELEMENTWISE_##name: \
        return (C)(expression);
            ELEMENTWISE_COMPARISON(X)
            ELEMENTWISE_FLOAT_TEST(X)
        }
    } else {
        switch (meaning.function) {
            ELEMENTWISE_COMPARISON(X)
#undef X
#define X(name, inputs, expression) \
    case ELEMENTWISE_##name: \
        return (C)[](uint64_t x, [[maybe_unused]] uint64_t y) \
        { \
            return expression; \
        } \
        (x, y);
            ELEMENTWISE_BITS(X)
#undef X
#define X(name, inputs, of_floats, of_signed, of_unsigned) \
    case ELEMENTWISE_##name: \
        if constexpr (std::is_signed_v<C>) \
            return of_signed; \
        else \
            return of_unsigned;
            ELEMENTWISE_NUMBER(X) /* NOLINT(bugprone-branch-clone): some are the same for both */
#undef X
        }
    }
    return 0;
}

template <class C> static __global__ void map_any(const __grid_constant__ mapping job)
{
    int64_t index = own_item(), offsets[INPUTS];
    if (index >= job.count)
        return;
    job.path.locate(index, offsets);
    C x[INPUTS] = {};
#pragma unroll
    for (int k = 0; k < INPUTS; k++) {
        const operand &input = job.inputs[k];
        if (k < job.input_count)
            x[k] =
                input.data ? load_as<C>(input.dtype, input.data, offsets[k]) : element_of<C>(input);
    }
    store_as(job.dtype, job.target, index, apply_any(job.meaning, x[0], x[1], x[2]));
}

template <class U> static __device__ inline U read_unit(const operand &input, int64_t offset)
{
    return input.data ? ((const U *)input.data)[offset] : element_of<U>(input);
}

template <class U> static __global__ void select_units(const __grid_constant__ mapping job)
{
    int64_t index = own_item(), offsets[INPUTS];
    if (index >= job.count)
        return;
    job.path.locate(index, offsets);
    U x = read_unit<U>(job.inputs[1], offsets[1]), y = read_unit<U>(job.inputs[2], offsets[2]);
    ((U *)job.target)[index] = read_unit<uint8_t>(job.inputs[0], offsets[0]) ? x : y;
}

static mapping plan(const map_job &job)
{
    mapping how{};
    how.meaning = job.meaning;
    how.input_count = job.input_count;
    how.target = job.target;
    how.dtype = job.dtype;
    how.count = 1;
    int64_t spans[INPUTS] = { 1, 1, 1 };
    for (int k = 0; k < job.input_count; k++)
        how.inputs[k] = { job.inputs[k].data, job.inputs[k].element, job.inputs[k].dtype };
    for (int back = 1; back <= job.shape->rank; back++) {
        int64_t strides[INPUTS] = {}, size = job.shape->dims[job.shape->rank - back];
        for (int k = 0; k < job.input_count; k++) {
            const shape &own = *job.inputs[k].shape;
            if (back <= own.rank && own.dims[own.rank - back] != 1) {
                strides[k] = spans[k];
                spans[k] *= size;
            }
        }
        how.path.add(size, strides);
        how.count *= size;
    }
    return how;
}

template <class T> static bool suits_packs(const mapping &how)
{
    const walk<INPUTS> &path = how.path;
    bool suits = path.rank && is_aligned(how.target) &&
                 (path.rank == 1 || path.dims[0].value % PACK<T> == 0);
    for (int k = 0; suits && k < how.input_count; k++) {
        const operand &input = how.inputs[k];
        suits = !input.data ||
                (input.dtype == how.dtype && (!path.strides[0][k] || is_aligned(input.data)));
    }
    return suits && (how.input_count > 1 || (path.rank == 1 && path.strides[0][0]));
}

template <class T> static bool launch_packs(task &work, const mapping &how)
{
    if (!suits_packs<T>(how))
        return false;
    switch (how.meaning.function) {
#define X(name, ...) \
    case ELEMENTWISE_##name: \
        launch_over(work, map_packs<name##_of_floats, T>, ceil_divide(how.count, PACK<T>), how); \
        return true;
        ELEMENTWISE_FLOAT(X)
        ELEMENTWISE_NUMBER(X)
#undef X
    }
    return false;
}

static size_t size_of(enum dtype dtype)
{
    return dtype_in(dtype, TYPE(F64) | TYPE(I64) | TYPE(U64))   ? 8
           : dtype_in(dtype, TYPE(F32) | TYPE(I32) | TYPE(U32)) ? 4
           : dtype_in(dtype, TYPE(F16) | TYPE(I16) | TYPE(U16)) ? 2
                                                                : 1;
}

void run_map(task &work, const map_job &job)
{
    mapping how = plan(job);
    bool loadable = is_loadable(job.dtype);
    for (int k = 0; k < job.input_count; k++)
        loadable &= is_loadable(job.inputs[k].dtype);
    bool of_floats = job.meaning.kind == MAP_ELEMENTWISE && job.compute == DTYPE_F32;
    if (!loadable)
        work.decline();
    else if (job.meaning.kind == MAP_SELECT)
        with_size(work, size_of(job.dtype), [&](auto type) {
            launch_over(work, select_units<decltype(type)>, how.count, how);
        });
    else if (!(of_floats && job.dtype == DTYPE_F32 && launch_packs<float>(work, how)) &&
             !(of_floats && job.dtype == DTYPE_F16 && launch_packs<__half>(work, how)))
        with_compute_class(
            work, job.compute == DTYPE_BOOL ? DTYPE_U64 : job.compute,
            [&](auto type) { launch_over(work, map_any<decltype(type)>, how.count, how); });
}
