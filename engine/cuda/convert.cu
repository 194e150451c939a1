/* Changing the element type. */
#include "engine/cuda/elements.cuh"

enum { TOGETHER = PACK<float> };

template <class To, class From>
static __global__ void convert_packs(To *target, const From *source, int64_t count)
{
    int64_t first = own_item() * TOGETHER;
    if (first + TOGETHER <= count) {
        float x[TOGETHER];
        load_pack(x, source + first);
        store_pack(target + first, x);
        return;
    }
    for (int64_t i = first; i < count; i++)
        target[i] = narrow<To>(widen(source[i]));
}

template <class C> static __global__ void convert_any(const convert_job job)
{
    int64_t index = own_item();
    if (index >= job.count)
        return;
    C x = load_as<C>(job.from, job.source, index);
    if constexpr (std::is_same_v<C, double>)
        x = job.most == 0 ? x : magnitude_within(x, job.least, job.most);
    store_as(job.to, job.target, index, x);
}

template <class To, class From> static void convert_in_packs(task &work, const convert_job &job)
{
    launch_over(work, convert_packs<To, From>, ceil_divide(job.count, TOGETHER), (To *)job.target,
                (const From *)job.source, job.count);
}

void run_convert(task &work, const convert_job &job)
{
    bool packed = job.most == 0 && is_aligned(job.target) && is_aligned(job.source);
    enum dtype compute = job.most != 0 || job.from == DTYPE_F64 ? DTYPE_F64
                         : dtype_is_float(job.from)             ? DTYPE_F32
                         : dtype_in(job.from, TYPES_UNSIGNED)   ? DTYPE_U64
                                                                : DTYPE_I64;
    if (!is_loadable(job.to) || !is_loadable(job.from))
        work.decline();
    else if (packed && job.from == DTYPE_F32 && job.to == DTYPE_F16)
        convert_in_packs<__half, float>(work, job);
    else if (packed && job.from == DTYPE_F16 && job.to == DTYPE_F32)
        convert_in_packs<float, __half>(work, job);
    else if (packed && job.from == DTYPE_F32 && job.to == DTYPE_BF16)
        convert_in_packs<__nv_bfloat16, float>(work, job);
    else if (packed && job.from == DTYPE_BF16 && job.to == DTYPE_F32)
        convert_in_packs<float, __nv_bfloat16>(work, job);
    else
        with_compute_class(work, compute, [&](auto type) {
            launch_over(work, convert_any<decltype(type)>, job.count, job);
        });
}
