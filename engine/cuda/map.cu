/* Elementwise maps with broadcasting, from the expressions that the CPU computes too.
 *
 * What models spend their time on has a kernel for each function and type, which works in packs:
 * functions and comparisons of floats, logic, Where, and quantising to and from bytes. One more
 * kernel for each compute class takes all that is left, an element at a time. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/walk.cuh"
#include "engine/cuda/whole_power.cuh"

extern "C" {
#include "engine/ops/math/elementwise_list.h"
}

enum { INPUTS = MAP_JOB_INPUTS };

struct operand {
    const void *data;
    uint64_t element; /* where there is no `data` */
    enum dtype dtype;
};

template <class I> struct mapping {
    map_meaning meaning;
    int input_count;
    operand inputs[INPUTS];
    void *target;
    enum dtype dtype;
    I count;
    walk<INPUTS, I> path;
};

/* Where an input has the elements for one pack of the target. */
enum pack_source {
    FROM_ELEMENT,   /* there is no `data` */
    FROM_SAME_PACK, /* it is not broadcast */
    FROM_UNALIGNED, /* nor here, but it cannot be read in packs */
    FROM_ONE_PACK,  /* somewhere along its path, as are the two that follow */
    FROM_ONE_PLACE,
    FROM_ANYWHERE,
};

struct packed_input {
    operand own;
    pack_source from;
    walk<1, int32_t> path;
};

/* The kernel's argument holds only as many inputs as its function takes. */
template <int ARITY> struct packed_mapping {
    void *target;
    int64_t count;
    float alpha, beta;
    packed_input inputs[ARITY];
};

template <class C> static __device__ inline C element_of(const operand &input)
{
    C x;
    memcpy(&x, &input.element, sizeof x);
    return x;
}

/* A function takes its inputs as floats, or else as they are stored. */
#define FUNCTION(name, inputs, expression, ...) \
    struct name##_of_floats { \
        enum { ARITY = (inputs), TAKES_FLOATS = true }; \
        template <class real> \
        static __device__ auto apply([[maybe_unused]] real x, [[maybe_unused]] real y, \
                                     [[maybe_unused]] real z, [[maybe_unused]] real alpha, \
                                     [[maybe_unused]] real beta) \
        { \
            return expression; \
        } \
    };
#define X(...) FUNCTION(__VA_ARGS__, )
ELEMENTWISE_FLOAT(X)
ELEMENTWISE_NUMBER(X)
ELEMENTWISE_COMPARISON(X)
ELEMENTWISE_FLOAT_TEST(X)
X(Dequantize, 3, (x - z) * y)
X(Quantize, 3, CLAMP(rint(x / y) + z, alpha, beta))
#undef X

/* For a negative x, 1 + erf and 1 + tanh cancel, and leave little but the two units in the last
 * place by which a GPU's functions may be off. These are the same functions without that sum. */
template <> __device__ inline auto Gelu_of_floats::apply(float x, float, float, float, float)
{
    return x / 2 * erfcf(x * -0.70710678118654752F);
}

template <> __device__ inline auto GeluTanh_of_floats::apply(float x, float, float, float, float)
{
    return x / (1 + expf(-2 * 0.79788456080286536F * (x + 0.044715F * x * x * x)));
}

#define X(name, inputs, expression) \
    struct name##_of_bits { \
        enum { ARITY = (inputs), TAKES_FLOATS = false }; \
        template <class C, class U> \
        static __device__ U apply(C x, [[maybe_unused]] U y, [[maybe_unused]] U z, float, float) \
        { \
            return (U)(expression); \
        } \
    };
ELEMENTWISE_BITS(X)
X(Select, 3, x ? y : z)
#undef X

template <class T, bool BROADCASTS, class C, int V>
static __device__ inline void read_input(C (&x)[V], const packed_input &input, int64_t first,
                                         int left)
{
    const T *source = (const T *)input.own.data;
    pack<T, V> read;
    if (input.from == FROM_SAME_PACK && left == V) {
        read = *reinterpret_cast<const pack<T, V> *>(source + first);
    } else if (!BROADCASTS || input.from == FROM_SAME_PACK || input.from == FROM_UNALIGNED) {
#pragma unroll
        for (int i = 0; i < V; i++)
            read.items[i] = i < left ? source[first + i] : T();
    } else if (input.from == FROM_ANYWHERE) {
        int32_t places[V];
#pragma unroll
        for (int i = 0; i < V; i++)
            places[i] = (int32_t)first + (i < left ? i : 0);
        input.path.locate_each(places);
#pragma unroll
        for (int i = 0; i < V; i++)
            read.items[i] = source[places[i]];
    } else {
        int32_t place[] = { (int32_t)first };
        if (source)
            input.path.locate_each(place);
        if (input.from != FROM_ONE_PACK) {
            C only = source ? (C)widen(source[place[0]]) : element_of<C>(input.own);
#pragma unroll
            for (int i = 0; i < V; i++)
                x[i] = only;
            return;
        }
        read = *reinterpret_cast<const pack<T, V> *>(source + place[0]);
    }
#pragma unroll
    for (int i = 0; i < V; i++)
        x[i] = (C)widen(read.items[i]);
}

/* A float that is stored as an integer has been held within its range, but may be NaN. */
template <class T, class C> static __device__ inline T stored_as(C x)
{
    if constexpr (std::is_integral_v<T> && std::is_floating_point_v<C>)
        return x == x ? (T)x : 0;
    else
        return narrow<T>(x);
}

template <class F, class T> using input_class = std::conditional_t<(bool)F::TAKES_FLOATS, float, T>;

template <class Out, class X>
constexpr int PACK_OF_BOTH = PACK<Out> < PACK<X> ? PACK<Out> : PACK<X>;

/* A thread makes one pack of the target. Only the last may have fewer elements left. */
template <class F, class Out, class X, class Y, class Z>
static __global__ void map_packs(const __grid_constant__ packed_mapping<F::ARITY> job)
{
    constexpr int V = PACK_OF_BOTH<Out, X>;
    int64_t first = own_item() * V;
    if (first >= job.count)
        return;
    int left = (int)min_i64(job.count - first, V);
    input_class<F, X> x[V];
    input_class<F, Y> y[V] = {};
    input_class<F, Z> z[V] = {};
    read_input<X, (F::ARITY > 1)>(x, job.inputs[0], first, left);
    if constexpr (F::ARITY > 1)
        read_input<Y, true>(y, job.inputs[1], first, left);
    if constexpr (F::ARITY > 2)
        read_input<Z, true>(z, job.inputs[2], first, left);
    pack<Out, V> results;
#pragma unroll
    for (int i = 0; i < V; i++)
        results.items[i] = stored_as<Out>(F::apply(x[i], y[i], z[i], job.alpha, job.beta));
    Out *target = (Out *)job.target + first;
    if (left == V) {
        *reinterpret_cast<pack<Out, V> *>(target) = results;
        return;
    }
#pragma unroll
    for (int i = 0; i < V; i++)
        if (i < left)
            target[i] = results.items[i];
}

template <class C> static __device__ inline C apply_any(const map_meaning &meaning, C x, C y, C z)
{
    if constexpr (std::is_floating_point_v<C>) {
        C alpha = (C)meaning.alpha, beta = (C)meaning.beta;
        if (meaning.kind == MAP_DEQUANTIZE)
            return Dequantize_of_floats::apply(x, y, z, alpha, beta);
        if (meaning.kind == MAP_QUANTIZE)
            return Quantize_of_floats::apply(x, y, z, alpha, beta);
        switch (meaning.function) {
#define X(name, ...) \
    case ELEMENTWISE_##name: \
        return (C)name##_of_floats::apply(x, y, z, alpha, beta);
            ELEMENTWISE_FLOAT(X)
            ELEMENTWISE_NUMBER(X)
            ELEMENTWISE_COMPARISON(X)
            ELEMENTWISE_FLOAT_TEST(X)
#undef X
        }
    } else {
        switch (meaning.function) {
#define X(name, inputs, expression) \
    case ELEMENTWISE_##name: \
        return (C)(expression);
            ELEMENTWISE_COMPARISON(X)
#undef X
#define X(name, ...) \
    case ELEMENTWISE_##name: \
        return (C)name##_of_bits::apply((uint64_t)x, (uint64_t)y, (uint64_t)z, 0, 0);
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

/* With WHOLE_POWER it is Pow of an integer to a float's power, whose result is cut to an integer.
 */
template <class C, class I, bool WHOLE_POWER = false>
static __global__ void map_any(const __grid_constant__ mapping<I> job)
{
    I index = own_item<I>(), offsets[INPUTS];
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
    if constexpr (WHOLE_POWER)
        store_as(job.dtype, job.target, index, whole_power(x[0], x[1]));
    else
        store_as(job.dtype, job.target, index, apply_any(job.meaning, x[0], x[1], x[2]));
}

template <class U> static __device__ inline U read_unit(const operand &input, int64_t offset)
{
    return input.data ? ((const U *)input.data)[offset] : element_of<U>(input);
}

template <class U> static __global__ void select_any(const __grid_constant__ mapping<int64_t> job)
{
    int64_t index = own_item(), offsets[INPUTS];
    if (index >= job.count)
        return;
    job.path.locate(index, offsets);
    U x = read_unit<U>(job.inputs[1], offsets[1]), y = read_unit<U>(job.inputs[2], offsets[2]);
    ((U *)job.target)[index] = read_unit<uint8_t>(job.inputs[0], offsets[0]) ? x : y;
}

static int64_t count_of(const map_job &job)
{
    int64_t count = 1;
    for (int i = 0; i < job.shape->rank; i++)
        count *= job.shape->dims[i];
    return count;
}

/* The walk through N inputs, from number `first` on. */
template <int N, class I> static walk<N, I> path_through(const map_job &job, int first)
{
    walk<N> path;
    int64_t spans[N];
    for (int64_t &span : spans)
        span = 1;
    for (int back = 1; back <= job.shape->rank; back++) {
        int64_t strides[N] = {}, size = job.shape->dims[job.shape->rank - back];
        for (int k = 0; k < N && first + k < job.input_count; k++) {
            const shape &own = *job.inputs[first + k].shape;
            if (back <= own.rank && own.dims[own.rank - back] != 1) {
                strides[k] = spans[k];
                spans[k] *= size;
            }
        }
        path.add(size, strides);
    }
    return path.template as<I>();
}

static operand operand_of(const map_job &job, int k)
{
    return k < job.input_count
               ? operand{ job.inputs[k].data, job.inputs[k].element, job.inputs[k].dtype }
               : operand{};
}

template <class I> static mapping<I> plan(const map_job &job)
{
    return { job.meaning,
             job.input_count,
             { operand_of(job, 0), operand_of(job, 1), operand_of(job, 2) },
             job.target,
             job.dtype,
             (I)count_of(job),
             path_through<INPUTS, I>(job, 0) };
}

/* For packs of `width` elements. Fails for a broadcast that needs 64-bit indices. */
static bool plan_input(const task &work, const map_job &job, int k, int width, packed_input &input)
{
    input.own = operand_of(job, k);
    input.from = FROM_ELEMENT;
    if (!input.own.data)
        return true;
    walk<1> path = path_through<1, int64_t>(job, k);
    bool aligned = is_aligned(input.own.data), in_one_row = path.dims[0].value % width == 0;
    if (path.rank == 0 || (path.rank == 1 && path.strides[0][0])) {
        input.from = aligned ? FROM_SAME_PACK : FROM_UNALIGNED;
        return true;
    }
    if (!fits_32_bits(work, path.reach()))
        return false;
    input.path = path.as<int32_t>();
    input.from = !path.strides[0][0] && (in_one_row || path.rank == 1) ? FROM_ONE_PLACE
                 : in_one_row && aligned                               ? FROM_ONE_PACK
                                                                       : FROM_ANYWHERE;
    return true;
}

/* This and the functions that call it return whether the job has been dealt with. */
template <int ARITY>
static bool launch_planned(task &work, const map_job &job, void (*kernel)(packed_mapping<ARITY>),
                           int width)
{
    packed_mapping<ARITY> how{
        job.target, count_of(job), (float)job.meaning.alpha, (float)job.meaning.beta, {}
    };
    bool suits = is_aligned(job.target);
    for (int k = 0; suits && k < ARITY; k++)
        suits = plan_input(work, job, k, width, how.inputs[k]);
    pack_source from = how.inputs[0].from;
    suits &= ARITY > 1 || from == FROM_SAME_PACK || from == FROM_UNALIGNED;
    if (suits)
        launch_over(work, kernel, ceil_divide(how.count, width), how);
    return suits;
}

template <class F, class Out, class X, class Y = X, class Z = Y>
static bool launch_packs(task &work, const map_job &job)
{
    return launch_planned<F::ARITY>(work, job, map_packs<F, Out, X, Y, Z>, PACK_OF_BOTH<Out, X>);
}

static bool has_type(const map_job &job, int k, enum dtype dtype)
{
    return k >= job.input_count || !job.inputs[k].data || job.inputs[k].dtype == dtype;
}

static bool all_have_type(const map_job &job, enum dtype dtype)
{
    return has_type(job, 0, dtype) && has_type(job, 1, dtype) && has_type(job, 2, dtype);
}

/* FiniteOrZero only follows a reduction, whose result is never of 16 bits. */
template <class T> static bool launch_function(task &work, const map_job &job, enum dtype real)
{
    if (!all_have_type(job, real))
        return false;
    switch (job.meaning.function) {
#define X(name, ...) \
    case ELEMENTWISE_##name: \
        if constexpr (ELEMENTWISE_##name != ELEMENTWISE_FiniteOrZero || sizeof(T) == 4) \
            return job.dtype == real && launch_packs<name##_of_floats, T, T>(work, job); \
        break;
        ELEMENTWISE_FLOAT(X)
        ELEMENTWISE_NUMBER(X)
#undef X
#define X(name, ...) \
    case ELEMENTWISE_##name: \
        return job.dtype == DTYPE_BOOL && launch_packs<name##_of_floats, uint8_t, T>(work, job);
        ELEMENTWISE_COMPARISON(X)
        ELEMENTWISE_FLOAT_TEST(X)
#undef X
    }
    return false;
}

template <class T, class Byte> static bool launch_quantized(task &work, const map_job &job)
{
    return job.meaning.kind == MAP_QUANTIZE
               ? launch_packs<Quantize_of_floats, Byte, T, T, Byte>(work, job)
               : launch_packs<Dequantize_of_floats, T, Byte, T, Byte>(work, job);
}

static bool launch_floats(task &work, const map_job &job)
{
    bool restores = job.meaning.kind == MAP_DEQUANTIZE, done = false;
    enum dtype real = restores ? job.dtype : job.inputs[0].dtype;
    enum dtype code = restores ? job.inputs[0].dtype : job.dtype;
    if (job.compute != DTYPE_F32 || !dtype_is_float(real) || real == DTYPE_F64)
        return false;
    with_float_type(work, real, [&](auto type) {
        using T = decltype(type);
        if (job.meaning.kind == MAP_ELEMENTWISE)
            done = launch_function<T>(work, job, real);
        else if (!has_type(job, 1, real) || !has_type(job, 2, code))
            done = false;
        else if (dtype_in(code, TYPE(I8) | TYPE(I4) | TYPE(I2)))
            done = launch_quantized<T, int8_t>(work, job);
        else if (dtype_in(code, TYPE(U8) | TYPE(U4) | TYPE(U2)))
            done = launch_quantized<T, uint8_t>(work, job);
    });
    return done;
}

static bool launch_logic(task &work, const map_job &job)
{
    if (job.dtype != DTYPE_BOOL || !all_have_type(job, DTYPE_BOOL))
        return false;
    switch (job.meaning.function) {
#define X(name) \
    case ELEMENTWISE_##name: \
        return launch_packs<name##_of_bits, uint8_t, uint8_t>(work, job);
        X(And)
        X(Not)
        X(Or)
        X(Xor)
#undef X
    }
    return false;
}

static size_t size_of(enum dtype dtype)
{
    return dtype_in(dtype, TYPE(F64) | TYPE(I64) | TYPE(U64))                ? 8
           : dtype_in(dtype, TYPE(F32) | TYPE(I32) | TYPE(U32))              ? 4
           : dtype_in(dtype, TYPE(F16) | TYPE(BF16) | TYPE(I16) | TYPE(U16)) ? 2
                                                                             : 1;
}

void run_map(task &work, const map_job &job)
{
    int64_t count = count_of(job);
    bool loadable = is_loadable(job.dtype), elementwise = job.meaning.kind == MAP_ELEMENTWISE;
    for (int k = 0; k < job.input_count; k++)
        loadable &= is_loadable(job.inputs[k].dtype);
    if (!loadable)
        work.decline();
    else if (job.meaning.kind == MAP_SELECT)
        with_size(work, size_of(job.dtype), [&](auto type) {
            using U = decltype(type);
            if (!launch_packs<Select_of_bits, U, uint8_t, U>(work, job))
                launch_over(work, select_any<U>, count, plan<int64_t>(job));
        });
    else if (elementwise && job.meaning.function == ELEMENTWISE_Pow &&
             dtype_is_float(job.compute) && !dtype_is_float(job.dtype))
        launch_over(work, map_any<double, int64_t, true>, count, plan<int64_t>(job));
    else if (!launch_floats(work, job) && !(elementwise && launch_logic(work, job)))
        with_compute_class(
            work, job.compute == DTYPE_BOOL ? DTYPE_U64 : job.compute, [&](auto type) {
                with_index(work, (double)count, [&](auto index) {
                    using I = decltype(index);
                    launch_over(work, map_any<decltype(type), I>, count, plan<I>(job));
                });
            });
}
