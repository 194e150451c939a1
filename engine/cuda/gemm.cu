/* All calls of cuBLAS, and the job for MatMul and Gemm. */
#include <cublas_v2.h>

#include "engine/cuda/elements.cuh"
#include "engine/cuda/products.cuh"
#include "engine/cuda/walk.cuh"

static bool check_blas(task &work, cublasStatus_t status)
{
    if (status == CUBLAS_STATUS_SUCCESS)
        return work.ok();
    /* cuBLAS is often only the first to notice that a kernel has failed. */
    if (work.check(cudaStreamSynchronize(work.gpu->stream), "a kernel"))
        work.fail(status == CUBLAS_STATUS_ALLOC_FAILED ? PLUGIN_NO_MEMORY : PLUGIN_FAILED,
                  "cuBLAS failed: %s (%s)", cublasGetStatusString(status),
                  cublasGetStatusName(status));
    return false;
}

void blas_destroy(plugin_gpu *gpu)
{
    if (gpu->blas)
        (void)cublasDestroy(gpu->blas);
    gpu->blas = nullptr;
}

/* By default cuBLAS may add up the parts of a 16-bit product in 16 bits. */
static bool blas_ready(task &work)
{
    plugin_gpu *gpu = work.gpu;
    auto mode =
        (cublasMath_t)(CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    if (gpu->blas || !work.ok())
        return work.ok();
    cublasHandle_t handle = nullptr;
    if (!check_blas(work, cublasCreate(&handle)))
        return false;
    gpu->blas = handle;
    if (!check_blas(work, cublasSetStream(handle, gpu->stream)) ||
        !check_blas(work, cublasSetMathMode(handle, mode)))
        blas_destroy(gpu);
    return work.ok();
}

static cudaDataType_t type_of(const batched &matrix)
{
    return matrix.dtype == DTYPE_F16    ? CUDA_R_16F
           : matrix.dtype == DTYPE_BF16 ? CUDA_R_16BF
                                        : CUDA_R_32F;
}

static cublasOperation_t operation_on(const batched &matrix)
{
    return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* cuBLAS reads by columns, and so sees each matrix transposed: it is asked for C' = B' * A'. The
 * longer axis of the batch is its batch, and the other a loop. */
static void call_blas(task &work, const products &job)
{
    const batched &a = job.a, &b = job.b, &c = job.c;
    int inner = job.counts[1] >= job.counts[0], outer = !inner;
    const int64_t sizes[] = {
        job.m, job.n, job.k, job.counts[inner], a.stride, b.stride, c.stride
    };
    for (int64_t size : sizes)
        if (size < 1 || size > INT_MAX)
            work.decline();
    if (!dtype_in(a.dtype, TYPE(F32) | TYPE(F16) | TYPE(BF16)))
        work.decline();
    if (!blas_ready(work) || !work.start_clock())
        return;
    cublasComputeType_t compute = work.options->tf32 && a.dtype == DTYPE_F32
                                      ? CUBLAS_COMPUTE_32F_FAST_TF32
                                      : CUBLAS_COMPUTE_32F;
    int m = (int)job.m, n = (int)job.n, k = (int)job.k, count = (int)job.counts[inner];
    for (int64_t i = 0; i < job.counts[outer] && work.ok(); i++) {
        auto at = [&](const batched &x) { return element_at(x.data, x.dtype, i * x.steps[outer]); };
        check_blas(work,
                   count == 1
                       ? cublasGemmEx(work.gpu->blas, operation_on(b), operation_on(a), n, m, k,
                                      &job.alpha, at(b), type_of(b), (int)b.stride, at(a),
                                      type_of(a), (int)a.stride, &job.beta, at(c), type_of(c),
                                      (int)c.stride, compute, CUBLAS_GEMM_DEFAULT)
                       : cublasGemmStridedBatchedEx(
                             work.gpu->blas, operation_on(b), operation_on(a), n, m, k, &job.alpha,
                             at(b), type_of(b), (int)b.stride, b.steps[inner], at(a), type_of(a),
                             (int)a.stride, a.steps[inner], &job.beta, at(c), type_of(c),
                             (int)c.stride, c.steps[inner], count, compute, CUBLAS_GEMM_DEFAULT));
    }
}

static __global__ void copy_matrices(uint16_t *target, const uint16_t *source, int32_t count,
                                     const __grid_constant__ walk<2, int32_t> path)
{
    int32_t index = own_item<int32_t>(), offsets[2];
    if (index >= count)
        return;
    path.locate(index, offsets);
    target[offsets[0]] = source[offsets[1]];
}

/* A batch of 16-bit matrices, and a copy of it in which every row starts on a pack. */
struct padded_copy {
    batched *matrices;
    batched given, padded;
    int64_t sizes[4]; /* of a stored row, a matrix and the two axes of the batch */
    int64_t elements; /* 0 where it needs no copy */

    padded_copy(batched &x, int64_t rows, int64_t columns, const int64_t (&counts)[2])
        : matrices(&x), given(x),
          padded(x), sizes{ x.transposed ? rows : columns, x.transposed ? columns : rows,
                            x.steps[1] ? counts[1] : 1, x.steps[0] ? counts[0] : 1 }
    {
        constexpr int V = PACK<uint16_t>;
        padded.stride = ceil_divide(sizes[0], V) * V;
        padded.steps[1] = sizes[2] > 1 ? padded.stride * sizes[1] : 0;
        padded.steps[0] = sizes[3] > 1 ? padded.stride * sizes[1] * sizes[2] : 0;
        bool suits = is_aligned(x.data) && (x.stride | x.steps[0] | x.steps[1]) % V == 0;
        elements =
            suits || x.dtype == DTYPE_F32 ? 0 : padded.stride * sizes[1] * sizes[2] * sizes[3];
    }

    walk<2> path(const batched &to, const batched &from) const
    {
        walk<2> both;
        both.add(sizes[0], { 1, 1 });
        both.add(sizes[1], { to.stride, from.stride });
        both.add(sizes[2], { to.steps[1], from.steps[1] });
        both.add(sizes[3], { to.steps[0], from.steps[0] });
        return both;
    }

    void copy(task &work, const batched &to, const batched &from) const
    {
        int64_t count = elements ? sizes[0] * sizes[1] * sizes[2] * sizes[3] : 0;
        launch_over(work, copy_matrices, count, (uint16_t *)to.data, (const uint16_t *)from.data,
                    (int32_t)count, path(to, from).as<int32_t>());
    }
};

/* cuBLAS's fastest 16-bit kernels need rows that start on 16 bytes. Others are copied first, where
 * the product does enough work on each element and the copies fit in the workspace. */
void multiply(task &work, const products &given)
{
    enum { LEAST_SIDE = 64 };
    if (given.m < LEAST_SIDE || given.n < LEAST_SIDE || given.k < LEAST_SIDE) {
        call_blas(work, given);
        return;
    }
    products job = given;
    padded_copy copies[] = { { job.a, job.m, job.k, job.counts },
                             { job.b, job.k, job.n, job.counts },
                             { job.c, job.m, job.n, job.counts } };
    size_t size = 0;
    bool fits = true;
    for (const padded_copy &each : copies) {
        size += (size_t)each.elements * sizeof(uint16_t);
        fits &= fits_32_bits(work, each.path(each.padded, each.given).reach());
    }
    if (!size || !fits || size > work.options->workspace) {
        call_blas(work, given);
        return;
    }
    if (size > work.padding_size)
        work.padding = work.scratch(work.padding_size = size);
    uint16_t *next = (uint16_t *)work.padding;
    for (padded_copy &each : copies) {
        if (!each.elements || !work.ok())
            continue;
        each.padded.data = next;
        next += each.elements;
        *each.matrices = each.padded;
        if (each.matrices != &job.c || job.beta != 0)
            each.copy(work, each.padded, each.given);
    }
    call_blas(work, job);
    copies[2].copy(work, copies[2].given, copies[2].padded);
}

static int64_t start_of(const layout *batch, int64_t index)
{
    int64_t offset = batch ? batch->offset : 0;
    for (int i = batch ? batch->rank - 1 : -1; i >= 0; index /= batch->dims[i--])
        offset += index % batch->dims[i] * batch->strides[i];
    return offset;
}

/* Broadcasting may leave the matrices unevenly spaced. Each stretch in which all three are even is
 * one batch. */
void run_gemm(task &work, const gemm &job)
{
    const layout *batches[] = { job.a.batch, job.b.batch, job.batch };
    int64_t count = 1, stretch = 0;
    for (int i = 0; job.batch && i < job.batch->rank; i++)
        count *= job.batch->dims[i];
    for (const layout *batch : batches) {
        int64_t even = batch && batch->rank ? batch->dims[batch->rank - 1] : count;
        stretch = stretch ? min_i64(stretch, even) : even;
    }
    /* With an alpha of 0 cuBLAS reads neither factor, and would hide a NaN in them. */
    if (job.gather || job.bias.data || job.alpha == 0)
        work.decline();
    for (int64_t first = 0; first < count && work.ok(); first += stretch) {
        auto matrices = [&](const void *data, int64_t stride, bool transposed,
                            const layout *batch) {
            int64_t start = start_of(batch, first);
            return batched{ element_at(data, job.dtype, start),
                            job.dtype,
                            stride,
                            { 0, stretch > 1 ? start_of(batch, first + 1) - start : 0 },
                            transposed };
        };
        multiply(work, { job.m,
                         job.n,
                         job.k,
                         { 1, stretch },
                         matrices(job.a.data, job.a.stride, job.a.transposed, job.a.batch),
                         matrices(job.b.data, job.b.stride, job.b.transposed, job.b.batch),
                         matrices(job.c, job.c_stride, false, job.batch),
                         (float)job.alpha,
                         (float)job.beta });
    }
}
