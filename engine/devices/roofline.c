#include "engine/devices/roofline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/devices/gpu.h"
#include "engine/kernels/product/gemm.h"

enum {
    SIDE = 384,
    MOST_BLOCKS = 32,
    COPIED = 64 << 20,
    COPY_TILE = 1 << 20,
    LEAST_TRIES = 3,
    AIMED_MILLIS = 30,
};

/* The shortest of several tries, since whatever else the machine does only adds time. */
static double best_millis(struct machine *machine, bool (*work)(struct machine *, void *),
                          void *context)
{
    double best = INFINITY, begin = clock_millis();
    for (int i = 0; i < LEAST_TRIES || clock_millis() - begin < AIMED_MILLIS; i++) {
        double start = clock_millis();
        if (!work(machine, context) || machine_cancelled(machine))
            return NAN;
        best = fmin(best, clock_millis() - start);
    }
    return best;
}

static bool multiply(struct machine *machine, void *gemm)
{
    struct error error;
    return gemm_run(machine, gemm, &error);
}

static double measure_product(struct machine *machine)
{
    int64_t rows = SIDE * min_i64(machine->threads, MOST_BLOCKS), count = rows * SIDE;
    float *numbers = malloc(2 * (size_t)count * sizeof *numbers);
    if (!numbers)
        return NAN;
    for (int64_t i = 0; i < count; i++)
        numbers[i] = (float)(i % 7) - 2.5F;
    struct gemm gemm = gemm_dense(DTYPE_F32, rows, SIDE, SIDE, numbers, numbers, numbers + count);
    double millis = best_millis(machine, multiply, &gemm);
    free(numbers);
    return 2e-6 * (double)count * SIDE / millis;
}

static void copy_tile(void *bytes, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    memcpy((char *)bytes + COPIED + begin, (char *)bytes + begin, (size_t)(end - begin));
}

static bool copy(struct machine *machine, void *bytes)
{
    parallel_for(machine, COPIED, COPY_TILE, copy_tile, bytes);
    return true;
}

static double measure_copy(struct machine *machine)
{
    struct error error;
    struct buffer *buffer = buffer_new(NULL, 2 * (size_t)COPIED, &error);
    if (!buffer)
        return NAN;
    /* Pages that were never written are all one page, which stays in the cache. */
    memset(buffer->data, 1, COPIED);
    double millis = best_millis(machine, copy, buffer->data);
    buffer_release(buffer);
    return 2e-6 * COPIED / millis;
}

/* The best time on a GPU of a product of two squares, or else of a copy of one; NaN on failure. */
static double best_on_gpu(const struct gpu_device *device, const struct machine *host, int64_t side,
                          bool product)
{
    struct error error;
    struct offload offload;
    double best = INFINITY;
    offload_begin(&offload, device->gpu, host, device->tf32, &error);
    struct value *both = tensor_new(offload.machine.pool, DTYPE_F32, SHAPE(2, side, side), &error);
    if (both)
        strided_fill(&offload.machine, both->data, &(float){ 0.7F }, sizeof(float), both->count);
    bool ok = offload_end(&offload) && both;
    for (int i = 0; ok && i <= LEAST_TRIES; i++) {
        void *first = both->data, *second = tensor_at(both, side * side);
        struct gemm gemm = gemm_dense(DTYPE_F32, side, side, side, first, first, second);
        struct duplicate_job job = { second, first, value_bytes(both) / 2 };
        double before = device->gpu->kernel_millis;
        offload_run(&offload.machine, product ? JOB_gemm : JOB_duplicate,
                    product ? (void *)&gemm : &job);
        ok = offload_end(&offload) && !machine_cancelled(host);
        best = fmin(best, device->gpu->kernel_millis - before);
    }
    value_release(both);
    return ok ? best : NAN;
}

/* Per nanosecond. The squares grow until the work takes long enough to time, within what is free.
 */
static double measure_on_gpu(const struct gpu_device *device, const struct machine *host,
                             bool product)
{
    enum { LEAST_SIDE = 256, MOST_SIDE = 8192, ENOUGH_MILLIS = 1 };
    const struct pool *pool = &device->gpu->pool;
    double rate = NAN, millis = 0;
    for (int64_t side = LEAST_SIDE; side <= MOST_SIDE && millis < ENOUGH_MILLIS; side *= 2) {
        double bytes = 2.0 * sizeof(float) * (double)(side * side);
        if (bytes >= (double)pool->budget - (double)pool->live)
            return NAN;
        millis = best_on_gpu(device, host, side, product);
        rate = 1e-6 * (product ? 2 * pow((double)side, 3) : bytes) / millis;
    }
    return rate;
}

void roofline_of_cpu(struct roofline *roofline, struct machine *machine)
{
    /* The copy keeps to the budget, though it takes nothing from the pool, which would keep it. */
    bool fits = !machine->pool || machine->pool->budget >= 2 * (size_t)COPIED;
    roofline->gflops = fits ? measure_product(machine) : NAN;
    roofline->gb_per_s = fits ? measure_copy(machine) : NAN;
}

void roofline_of_gpu(struct roofline *roofline, struct machine *machine)
{
    roofline->gflops = measure_on_gpu(gpu_device_of(roofline->device), machine, true);
    roofline->gb_per_s = measure_on_gpu(gpu_device_of(roofline->device), machine, false);
}
