/* What the host side of every job has: the GPU's stream, a place for its failure, and `launch`. */
#ifndef ENGINE_CUDA_TASK_CUH
#define ENGINE_CUDA_TASK_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include <type_traits>

extern "C" {
#include "engine/kernels/array/normalize.h"
#include "engine/kernels/array/padding.h"
#include "engine/kernels/array/reduce.h"
#include "engine/kernels/array/statistics.h"
#include "engine/kernels/gpu/plugin.h"
#include "engine/kernels/product/gemm.h"
#include "engine/kernels/window/convolve.h"
#include "engine/kernels/window/pooling.h"
}

struct plugin_gpu {
    int index;
    cudaStream_t stream;
    cudaEvent_t start, stop;
    bool timing;                /* `start` has been recorded */
    bool wide_indices;          /* for tensors of any size: see `fits_32_bits` */
    cudaMemPool_t pool;         /* NULL where the GPU has no pools */
    struct cublasContext *blas; /* NULL until a product needs it */
};

/* One call into the plug-in. It keeps the first failure, after which it does nothing. */
struct task {
    plugin_gpu *gpu;
    plugin_fault *fault;
    const plugin_options *options = nullptr;
    plugin_status status = PLUGIN_OK;
    void *padding = nullptr; /* scratch memory that all of a job's calls of `multiply` share */
    size_t padding_size = 0;

    bool ok() const
    {
        return status == PLUGIN_OK;
    }
    void fail(plugin_status how, const char *format, ...) PRINTF_LIKE(3, 4);
    bool check(cudaError_t error, const char *doing);
    void decline()
    {
        fail(PLUGIN_DECLINED, "the GPU has no kernel for these types or sizes");
    }

    /* To be called before work is put on the stream. */
    bool start_clock();
    void *scratch(size_t size);
};

#define X(kind, type) void run_##kind(task &work, const struct type &job);
JOBS(X)
#undef X

void blas_destroy(plugin_gpu *gpu);

constexpr int WARP = 32, BLOCK = 256;

template <class T> struct same {
    using type = T;
};

/* Every kernel starts here. Nothing is launched for no blocks. */
template <class... Parameters>
void launch(task &work, void (*kernel)(Parameters...), int64_t blocks, dim3 threads,
            const typename same<Parameters>::type &...arguments)
{
    if (blocks > INT_MAX)
        work.decline();
    if (!blocks || !work.start_clock())
        return;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3((unsigned)blocks);
    config.blockDim = threads;
    config.stream = work.gpu->stream;
    work.check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

/* For a kernel with a thread for each item, which it finds with `own_item`. */
template <class... Parameters>
void launch_over(task &work, void (*kernel)(Parameters...), int64_t items,
                 const typename same<Parameters>::type &...arguments)
{
    launch(work, kernel, ceil_divide(items, BLOCK), dim3(BLOCK), arguments...);
}

template <class I = int64_t> static __device__ inline I own_item()
{
    return (I)blockIdx.x * BLOCK + (I)threadIdx.x;
}

/* Whether a kernel whose indices and offsets go up to `reach` may keep them in 32 bits, which takes
 * a third of the instructions. The margin is for the last block's threads, which count past the
 * end. ONNXVIEW_CUDA_WIDE_INDICES=1 forbids it, so that small tensors can test the 64-bit kernels.
 */
static inline bool fits_32_bits(const task &work, double reach)
{
    return reach < 0x1p31 - 0x1p20 && !work.gpu->wide_indices;
}

/* Each calls `use` with a value of the C++ type that stands for the argument, or declines. */
/* NOLINTBEGIN(bugprone-branch-clone): it cannot tell the types apart */

template <class Use> void with_float_type(task &work, enum dtype dtype, Use use)
{
    if (dtype == DTYPE_F32)
        use(float());
    else if (dtype == DTYPE_F16)
        use(__half());
    else if (dtype == DTYPE_BF16)
        use(__nv_bfloat16());
    else
        work.decline();
}

template <class Use> void with_compute_class(task &work, enum dtype dtype, Use use)
{
    if (dtype == DTYPE_F32)
        use(float());
    else if (dtype == DTYPE_F64)
        use(double());
    else if (dtype == DTYPE_I64)
        use(int64_t());
    else if (dtype == DTYPE_U64)
        use(uint64_t());
    else
        work.decline();
}

template <class Use> void with_index(task &work, double reach, Use use)
{
    if (fits_32_bits(work, reach))
        use(int32_t());
    else
        use(int64_t());
}

template <class Use> void with_size(task &work, size_t size, Use use)
{
    if (size == 1)
        use(uint8_t());
    else if (size == 2)
        use(uint16_t());
    else if (size == 4)
        use(uint32_t());
    else if (size == 8)
        use(uint64_t());
    else
        work.decline();
}
/* NOLINTEND(bugprone-branch-clone) */

#endif
