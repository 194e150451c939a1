/* The exported table: finding and opening GPUs, their memory, and the clock around jobs. */
#include <stdio.h>
#include <stdlib.h>

#include "engine/cuda/task.cuh"

extern "C" {
#include "engine/ops/math/elementwise_list.h"
}

enum { OLDEST_CAPABILITY = 75 };

void task::fail(plugin_status how, const char *format, ...)
{
    if (!ok())
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->text, sizeof fault->text, format, arguments);
    va_end(arguments);
    status = how;
}

/* An error that has spoilt the context comes back from every later call; the others do not. */
bool task::check(cudaError_t error, const char *doing)
{
    if (error == cudaSuccess)
        return ok();
    (void)cudaGetLastError();
    bool lost = gpu && gpu->stream && cudaStreamSynchronize(gpu->stream) != cudaSuccess;
    if (error == cudaErrorMemoryAllocation && !lost)
        fail(PLUGIN_NO_MEMORY, "the GPU has no memory left for %s", doing);
    else
        fail(lost ? PLUGIN_LOST : PLUGIN_FAILED, "CUDA failed in %s: %s (%s)", doing,
             cudaGetErrorString(error), cudaGetErrorName(error));
    return false;
}

bool task::start_clock()
{
    if (ok() && !gpu->timing)
        gpu->timing = check(cudaEventRecord(gpu->start, gpu->stream), "starting the clock");
    return ok();
}

void *task::scratch(size_t size)
{
    void *memory = ok() ? options->scratch(options->owner, size) : nullptr;
    if (!memory)
        fail(PLUGIN_NO_MEMORY, "the GPU has no memory left for a workspace");
    return memory;
}

/* The runtime keeps the current GPU for each thread. */
static task begin(plugin_gpu *gpu, plugin_fault *fault)
{
    task work{ gpu, fault };
    work.check(cudaSetDevice(gpu->index), "choosing the GPU");
    return work;
}

static plugin_status count_gpus(int *count, plugin_fault *fault)
{
    task work{ nullptr, fault };
    int driver = 0;
    cudaError_t error = cudaGetDeviceCount(count);
    (void)cudaDriverGetVersion(&driver);
    if (error == cudaErrorStubLibrary || (error != cudaSuccess && !driver))
        work.fail(PLUGIN_FAILED, "there is no NVIDIA driver: libcuda.so.1 %s",
                  error == cudaErrorStubLibrary ? "is the toolkit's stub" : "cannot be loaded");
    else if (error == cudaErrorInsufficientDriver)
        work.fail(PLUGIN_FAILED,
                  "the NVIDIA driver is too old: it is for CUDA %d.%d, and the plug-in needs %d.0",
                  driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    else if (error == cudaErrorNoDevice || (error == cudaSuccess && !*count))
        work.fail(PLUGIN_FAILED, "there is no CUDA device: the NVIDIA driver shows no GPU%s",
                  getenv("CUDA_VISIBLE_DEVICES") ? " (CUDA_VISIBLE_DEVICES is set)" : "");
    else
        work.check(error, "looking for GPUs");
    return work.status;
}

static plugin_status describe(int index, plugin_device *device, plugin_fault *fault)
{
    task work{ nullptr, fault };
    cudaDeviceProp properties;
    *device = {};
    if (!work.check(cudaGetDeviceProperties(&properties, index), "asking about the GPU"))
        return work.status;
    snprintf(device->model, sizeof device->model, "%s", properties.name);
    device->major = properties.major;
    device->minor = properties.minor;
    device->memory = properties.totalGlobalMem;
    device->runtime = CUDART_VERSION;
    (void)cudaDriverGetVersion(&device->driver);
    if (10 * device->major + device->minor < OLDEST_CAPABILITY)
        snprintf(device->unusable.text, sizeof device->unusable.text,
                 "the GPU is too old: %s has compute capability %d.%d, and 7.5 (Turing) is needed",
                 device->model, device->major, device->minor);
    return PLUGIN_OK;
}

static void close_gpu(plugin_gpu *gpu)
{
    (void)cudaSetDevice(gpu->index);
    if (gpu->stream)
        (void)cudaStreamSynchronize(gpu->stream);
    blas_destroy(gpu);
    if (gpu->start)
        (void)cudaEventDestroy(gpu->start);
    if (gpu->stop)
        (void)cudaEventDestroy(gpu->stop);
    if (gpu->stream)
        (void)cudaStreamDestroy(gpu->stream);
    free(gpu);
}

/* The driver's pool keeps what is freed, so that a node never waits for the system's allocator. */
static void open_pool(task &work)
{
    plugin_gpu *gpu = work.gpu;
    int supported = 0;
    uint64_t keep = UINT64_MAX;
    if (work.check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, gpu->index),
                   "asking about the GPU") &&
        supported &&
        work.check(cudaDeviceGetDefaultMemPool(&gpu->pool, gpu->index), "opening a memory pool"))
        work.check(cudaMemPoolSetAttribute(gpu->pool, cudaMemPoolAttrReleaseThreshold, &keep),
                   "opening a memory pool");
}

static plugin_status open_gpu(int index, plugin_gpu **opened, size_t *free_memory,
                              plugin_fault *fault)
{
    const char *doing = "opening it";
    plugin_device device;
    task work{ (plugin_gpu *)calloc(1, sizeof(plugin_gpu)), fault };
    plugin_gpu *gpu = work.gpu;
    size_t total = 0;
    if (!gpu) {
        work.fail(PLUGIN_NO_MEMORY, "out of memory");
        return work.status;
    }
    const char *wide = getenv("ONNXVIEW_CUDA_WIDE_INDICES");
    gpu->index = index;
    gpu->wide_indices = wide && strcmp(wide, "1") == 0;
    work.status = describe(index, &device, fault);
    if (work.ok() && *device.unusable.text)
        work.fail(PLUGIN_FAILED, "%s", device.unusable.text);
    if (work.ok() && work.check(cudaSetDevice(index), doing) &&
        work.check(cudaStreamCreateWithFlags(&gpu->stream, cudaStreamNonBlocking), doing) &&
        work.check(cudaEventCreate(&gpu->start), doing) &&
        work.check(cudaEventCreate(&gpu->stop), doing) &&
        work.check(cudaMemGetInfo(free_memory, &total), doing))
        open_pool(work);
    if (work.ok())
        *opened = gpu;
    else
        close_gpu(gpu);
    return work.status;
}

static plugin_status allocate(plugin_gpu *gpu, size_t size, void **memory, plugin_fault *fault)
{
    task work = begin(gpu, fault);
    if (work.ok())
        work.check(gpu->pool ? cudaMallocAsync(memory, size, gpu->stream)
                             : cudaMalloc(memory, size),
                   "a tensor");
    return work.status;
}

/* Both wait for the kernels that may still use it. */
static void release(plugin_gpu *gpu, void *memory)
{
    (void)cudaSetDevice(gpu->index);
    (void)(gpu->pool ? cudaFreeAsync(memory, gpu->stream) : cudaFree(memory));
}

template <cudaMemcpyKind DIRECTION>
static plugin_status copy(plugin_gpu *gpu, void *target, const void *source, size_t size,
                          plugin_fault *fault)
{
    task work = begin(gpu, fault);
    if (work.ok() &&
        work.check(cudaMemcpyAsync(target, source, size, DIRECTION, gpu->stream), "a copy"))
        work.check(cudaStreamSynchronize(gpu->stream), "a copy");
    return work.status;
}

static plugin_status run(plugin_gpu *gpu, gpu_job kind, const void *job,
                         const plugin_options *options, plugin_fault *fault)
{
    task work = begin(gpu, fault);
    work.options = options;
    switch (kind) {
#define X(kind, type) \
    case JOB_##kind: \
        run_##kind(work, *(const struct type *)job); \
        break;
        JOBS(X)
#undef X
    }
    /* Here and not in `wait`, so that what the engine does in between is no part of the time. */
    if (gpu->timing)
        work.check(cudaEventRecord(gpu->stop, gpu->stream), "a kernel");
    return work.status;
}

static plugin_status wait_for_jobs(plugin_gpu *gpu, double *millis, plugin_fault *fault)
{
    task work = begin(gpu, fault);
    float elapsed = 0;
    if (gpu->timing && work.ok() && work.check(cudaStreamSynchronize(gpu->stream), "a kernel"))
        work.check(cudaEventElapsedTime(&elapsed, gpu->start, gpu->stop), "reading the clock");
    gpu->timing = false;
    *millis = elapsed;
    return work.status;
}

extern "C" {
extern const plugin onnxview_plugin;
const plugin onnxview_plugin = {
    PLUGIN_ABI,
    ELEMENTWISE_COUNT,
    count_gpus,
    describe,
    open_gpu,
    close_gpu,
    allocate,
    release,
    copy<cudaMemcpyHostToDevice>,
    copy<cudaMemcpyDeviceToHost>,
    run,
    wait_for_jobs,
};
}
