/* cuBLAS's products, with the checks that its documentation lists. Matrices lie by columns. */
#include <cublas_v2.h>
#include <cuda_bf16.h>

#include <algorithm>

#include "tests/cuda/machine.h"

using namespace simulator;

struct cublasContext {
    cudaStream_t stream = nullptr;
    cublasMath_t mode = CUBLAS_DEFAULT_MATH;
};

namespace
{
struct matrices {
    const void *data;
    cudaDataType type;
    int64_t rows, columns; /* as they are stored */
    int64_t leading, step;

    size_t element() const
    {
        return type == CUDA_R_32F ? 4 : 2;
    }
    const allocation *memory(int count) const
    {
        int64_t span = (count - 1) * step + (columns - 1) * leading + rows;
        return (uintptr_t)data % element() || step < 0
                   ? nullptr
                   : find_allocation(data, (size_t)span * element());
    }
    float get(int64_t at) const
    {
        return type == CUDA_R_16F    ? __half2float(((const __half *)data)[at])
               : type == CUDA_R_16BF ? __bfloat162float(((const __nv_bfloat16 *)data)[at])
                                     : ((const float *)data)[at];
    }
    void set(int64_t at, float x) const
    {
        if (type == CUDA_R_16F)
            ((__half *)data)[at] = __float2half_rn(x);
        else if (type == CUDA_R_16BF)
            ((__nv_bfloat16 *)data)[at] = __float2bfloat16_rn(x);
        else
            ((float *)data)[at] = x;
    }
};

/* TF32 has ten bits after the point. */
float to_tf32(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits = x == x ? (bits + 0x1000) & ~0x1fffU : bits;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* One matrix of the batch as it takes part, dense and by columns. */
void unpack(std::vector<float> &dense, const matrices &from, int index, bool transposed, bool tf32)
{
    dense.resize((size_t)(from.rows * from.columns));
    for (int64_t j = 0; j < from.columns; j++) {
        for (int64_t i = 0; i < from.rows; i++) {
            float x = from.get(index * from.step + j * from.leading + i);
            dense[(size_t)(transposed ? i * from.columns + j : j * from.rows + i)] =
                tf32 ? to_tf32(x) : x;
        }
    }
}

/* This loop is nearly all of a model's time, and touches only the simulator's own vectors. */
__attribute__((no_sanitize("address", "undefined"))) void
add_product(float *__restrict sums, const float *a, const float *b, int64_t m, int64_t k)
{
    int64_t p = 0;
    for (; p + 4 <= k; p += 4, a += 4 * m)
        for (int64_t i = 0; i < m; i++)
            sums[i] += (a[i] * b[p] + a[m + i] * b[p + 1]) +
                       (a[2 * m + i] * b[p + 2] + a[3 * m + i] * b[p + 3]);
    for (; p < k; p++, a += m)
        for (int64_t i = 0; i < m; i++)
            sums[i] += a[i] * b[p];
}

bool has_types(const matrices &a, const matrices &b, const matrices &c, cublasComputeType_t compute)
{
    bool singles = a.type == CUDA_R_32F && c.type == CUDA_R_32F;
    bool halves = (a.type == CUDA_R_16F || a.type == CUDA_R_16BF) &&
                  (c.type == a.type || c.type == CUDA_R_32F);
    return a.type == b.type &&
           (compute == CUBLAS_COMPUTE_32F ? singles || halves
                                          : compute == CUBLAS_COMPUTE_32F_FAST_TF32 && singles);
}
} // namespace

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k,
                                          const void *alpha, const void *A, cudaDataType Atype,
                                          int lda, long long strideA, const void *B,
                                          cudaDataType Btype, int ldb, long long strideB,
                                          const void *beta, void *C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount,
                                          cublasComputeType_t computeType, cublasGemmAlgo_t algo)
{
    locked hold(lock);
    bool turn_a = transa != CUBLAS_OP_N, turn_b = transb != CUBLAS_OP_N;
    matrices a = { A, Atype, turn_a ? k : m, turn_a ? m : k, lda, strideA };
    matrices b = { B, Btype, turn_b ? n : k, turn_b ? k : n, ldb, strideB };
    matrices c = { C, Ctype, m, n, ldc, strideC };
    if (!handle || !is_our_stream(handle->stream))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (is_spoilt())
        return CUBLAS_STATUS_EXECUTION_FAILED;
    if (m < 1 || n < 1 || k < 1 || batchCount < 1 || lda < a.rows || ldb < b.rows || ldc < m ||
        !alpha || !beta || (batchCount > 1 && strideC < (int64_t)(n - 1) * ldc + m))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!has_types(a, b, c, computeType) || algo != CUBLAS_GEMM_DEFAULT)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    window view;
    for (const matrices &each : { a, b, c }) {
        if (!each.memory(batchCount)) {
            spoil(cudaErrorIllegalAddress, "a matrix reaches beyond its allocation");
            return CUBLAS_STATUS_SUCCESS;
        }
        view.add(each.memory(batchCount));
    }

    bool tf32 = computeType == CUBLAS_COMPUTE_32F_FAST_TF32 ||
                (Atype == CUDA_R_32F && (handle->mode & 0xf) == CUBLAS_TF32_TENSOR_OP_MATH);
    float scale = *(const float *)alpha, kept = *(const float *)beta;
    std::vector<float> left, right, sums((size_t)m);
    for (int index = 0; index < batchCount; index++) {
        unpack(left, a, index, turn_a, tf32);
        unpack(right, b, index, turn_b, tf32);
        for (int64_t j = 0; j < n; j++) {
            std::fill(sums.begin(), sums.end(), 0.0F);
            add_product(sums.data(), left.data(), right.data() + j * k, m, scale == 0 ? 0 : k);
            for (int64_t i = 0, at = index * c.step + j * ldc; i < m; i++, at++)
                c.set(at, scale * sums[(size_t)i] + (kept == 0 ? 0 : kept * c.get(at)));
        }
    }
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void *alpha,
                            const void *A, cudaDataType Atype, int lda, const void *B,
                            cudaDataType Btype, int ldb, const void *beta, void *C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                            cublasGemmAlgo_t algo)
{
    return cublasGemmStridedBatchedEx(handle, transa, transb, m, n, k, alpha, A, Atype, lda, 0, B,
                                      Btype, ldb, 0, beta, C, Ctype, ldc, 0, 1, computeType, algo);
}

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    if (setting("NO_BLAS_MEMORY", 0))
        return CUBLAS_STATUS_ALLOC_FAILED;
    *handle = new cublasContext;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    handle->mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusName(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_ALLOC_FAILED       ? "CUBLAS_STATUS_ALLOC_FAILED"
           : status == CUBLAS_STATUS_INVALID_VALUE    ? "CUBLAS_STATUS_INVALID_VALUE"
           : status == CUBLAS_STATUS_NOT_SUPPORTED    ? "CUBLAS_STATUS_NOT_SUPPORTED"
           : status == CUBLAS_STATUS_EXECUTION_FAILED ? "CUBLAS_STATUS_EXECUTION_FAILED"
                                                      : "CUBLAS_STATUS_NOT_INITIALIZED";
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_ALLOC_FAILED ? "the resource allocation failed"
                                                : "the simulator refuses the call";
}
