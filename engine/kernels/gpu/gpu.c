#include "engine/kernels/gpu/gpu.h"

#include <string.h>

#include "engine/base/clock.h"

#define MOST_WORKSPACE ((size_t)256 << 20)

static bool succeeded(struct gpu *gpu, enum plugin_status status, const struct plugin_fault *fault,
                      struct error *error)
{
    if (status == PLUGIN_LOST && !gpu->lost)
        gpu->loss = *fault;
    gpu->lost |= status == PLUGIN_LOST;
    return status == PLUGIN_OK || error_fail(error,
                                             status == PLUGIN_DECLINED    ? ERROR_UNSUPPORTED
                                             : status == PLUGIN_NO_MEMORY ? ERROR_MEMORY
                                                                          : ERROR_DEVICE,
                                             "%s", fault->text);
}

static void *allocate(struct pool *pool, size_t size, struct error *error)
{
    struct gpu *gpu = (struct gpu *)pool;
    struct plugin_fault fault;
    void *memory = NULL;
    enum plugin_status status;
    /* Other programs may have taken what was free when the budget was set. */
    do
        status = gpu->plugin->allocate(gpu->handle, size ? size : 1, &memory, &fault);
    while (status == PLUGIN_NO_MEMORY && pool->live && pool->reclaim && pool->reclaim(pool->owner));
    if (status == PLUGIN_NO_MEMORY)
        error_set(error, ERROR_MEMORY, "the GPU has no memory left for a tensor of %s",
                  label_bytes((double)size).text);
    return status != PLUGIN_NO_MEMORY && succeeded(gpu, status, &fault, error) ? memory : NULL;
}

static void release(struct pool *pool, void *memory)
{
    struct gpu *gpu = (struct gpu *)pool;
    gpu->plugin->release(gpu->handle, memory);
}

bool gpu_open(struct gpu *gpu, const struct plugin *plugin, int index, size_t budget,
              struct error *error)
{
    static const struct remote_memory memory = { allocate, release };
    struct plugin_fault fault;
    size_t free_memory = 0;
    *gpu = (struct gpu){ .plugin = plugin };
    if (!succeeded(gpu, plugin->open(index, &gpu->handle, &free_memory, &fault), &fault, error))
        return false;
    pool_init(&gpu->pool, budget ? budget : free_memory / 10 * 9);
    gpu->pool.remote = &memory;
    return true;
}

void gpu_close(struct gpu *gpu)
{
    pool_destroy(&gpu->pool);
    gpu->plugin->close(gpu->handle);
}

static bool gpu_wait(struct gpu *gpu, struct error *error)
{
    struct plugin_fault fault;
    double millis = 0;
    if (!gpu->busy)
        return true;
    gpu->busy = false;
    enum plugin_status status = gpu->plugin->wait(gpu->handle, &millis, &fault);
    gpu->kernel_millis += millis;
    return succeeded(gpu, status, &fault, error);
}

/* The kernels' clock stops first, so that no copy is in their time. */
static bool gpu_copy(struct gpu *gpu, void *target, const void *source, size_t size, bool up,
                     struct error *error)
{
    struct plugin_fault fault;
    if (!size)
        return true;
    if (!gpu_wait(gpu, error))
        return false;
    double start = clock_millis();
    enum plugin_status status = (up ? gpu->plugin->upload : gpu->plugin->download)(
        gpu->handle, target, source, size, &fault);
    gpu->copy_millis += clock_millis() - start;
    *(up ? &gpu->uploaded : &gpu->downloaded) += (int64_t)size;
    return succeeded(gpu, status, &fault, error);
}

struct value *value_on_host(struct pool *pool, const struct value *value, struct error *error)
{
    if (!value || !value_is_remote(value))
        return value_retain(value);
    struct value *kept = value_retain(value); /* making room may drop it from the store */
    struct value *copy = tensor_new(pool, value->dtype, &value->shape, error);
    if (copy && !gpu_copy(gpu_of(kept), copy->data, kept->data, value_bytes(kept), false, error))
        values_release(&copy, 1);
    value_release(kept);
    return copy;
}

struct value *value_move_to_host(struct pool *pool, struct value *value, struct error *error)
{
    if (!value || !value_is_remote(value))
        return value;
    struct value *copy = value_on_host(pool, value, error);
    value_release(value);
    return copy;
}

bool tensor_read(const struct value *tensor, int64_t index, void *element, struct error *error)
{
    size_t size = dtype_size(tensor->dtype);
    if (value_is_remote(tensor))
        return gpu_copy(gpu_of(tensor), element, tensor_at(tensor, index), size, false, error);
    memcpy(element, tensor_at(tensor, index), size);
    return true;
}

void offload_begin(struct offload *offload, struct gpu *gpu, const struct machine *host, bool tf32,
                   struct error *error)
{
    *offload = (struct offload){
        .machine = { .threads = 1,
                     .cancel = host->cancel,
                     .pool = &gpu->pool,
                     .offload = offload,
                     .decline = offload_decline },
        .gpu = gpu,
        .host_pool = host->pool,
        .tf32 = tf32,
        .error = error,
    };
    gpu->pool.reclaim = host->pool ? host->pool->reclaim : NULL;
    gpu->pool.owner = host->pool ? host->pool->owner : NULL;
    error_clear(error);
}

bool offload_end(struct offload *offload)
{
    offload->gpu->pool.reclaim = NULL;
    return gpu_wait(offload->gpu, offload->error) && !offload->error->kind;
}

struct scratch {
    struct offload *offload;
    struct arena arena;
};

static void *take_scratch(void *owner, size_t size)
{
    struct scratch *scratch = owner;
    struct error *error = scratch->offload->error;
    struct value *bytes = value_lend(
        &scratch->arena,
        tensor_new(&scratch->offload->gpu->pool, DTYPE_U8, SHAPE((int64_t)size), error), error);
    return bytes ? bytes->data : NULL;
}

bool offload_run(const struct machine *machine, enum gpu_job kind, const void *job)
{
    struct offload *offload = machine->offload;
    struct gpu *gpu = offload->gpu;
    if (offload->error->kind)
        return false;
    /* Pieces must not depend on what is free, or a value computed again would differ. */
    size_t workspace = gpu->pool.budget / 8;
    struct scratch scratch = { .offload = offload };
    struct plugin_options options = { offload->tf32, take_scratch, &scratch,
                                      workspace < MOST_WORKSPACE ? workspace : MOST_WORKSPACE };
    struct plugin_fault fault;
    gpu->busy = true;
    enum plugin_status status = gpu->plugin->run(gpu->handle, kind, job, &options, &fault);
    arena_free(&scratch.arena);
    return !offload->error->kind && succeeded(gpu, status, &fault, offload->error);
}

bool offload_decline(const struct machine *machine)
{
    struct error *error = machine->offload->error;
    return !error->kind && error_fail(error, ERROR_UNSUPPORTED, "the GPU has no kernel for it");
}

struct value *offload_bytes(const struct machine *machine, const void *bytes, size_t size)
{
    struct offload *offload = machine->offload;
    struct error *error = offload->error;
    struct value *copy =
        error->kind ? NULL : tensor_new(machine->pool, DTYPE_U8, SHAPE((int64_t)size), error);
    if (copy && !gpu_copy(offload->gpu, copy->data, bytes, size, true, error))
        values_release(&copy, 1);
    return copy;
}

/* The whole buffer is copied, so that all views of a weight share one copy. */
static struct value *mirrored(const struct machine *machine, const struct value *tensor)
{
    struct buffer *buffer = tensor->buffer;
    if (!buffer->mirror || buffer->mirror->pool != machine->pool ||
        buffer->mirror->filled < buffer->filled) {
        struct value *bytes = offload_bytes(machine, buffer->data, buffer->filled);
        if (!bytes)
            return NULL;
        buffer_release(buffer->mirror);
        buffer->mirror = buffer_retain(bytes->buffer);
        value_release(bytes);
    }
    return tensor_in_mirror(tensor, machine->offload->error);
}

struct value *offload_tensor(const struct machine *machine, const struct value *tensor)
{
    struct offload *offload = machine->offload;
    if (offload->error->kind)
        return NULL;
    if (gpu_of(tensor) == offload->gpu)
        return value_retain(tensor);
    struct value *on_host = value_on_host(offload->host_pool, tensor, offload->error);
    struct value *result = on_host ? mirrored(machine, on_host) : NULL;
    value_release(on_host);
    return result;
}
