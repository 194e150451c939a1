/* A GPU behind a plug-in: its memory, copies to and from it, and a machine that sends it jobs.
 *
 * A remote tensor's `data` is an address on the GPU, which the host must not read. Containers and
 * strings are never remote. */
#ifndef ENGINE_KERNELS_GPU_GPU_H
#define ENGINE_KERNELS_GPU_GPU_H

#include <string.h>

#include "engine/kernels/gpu/plugin.h"
#include "engine/kernels/machine.h"

/* It must stay where it is, and outlive every tensor that is on it or was copied to it. */
struct gpu {
    struct pool pool; /* first, so that a buffer leads here */
    const struct plugin *plugin;
    struct plugin_gpu *handle;
    bool busy;                /* with jobs that have not been waited for */
    bool lost;                /* to a failure, with all that was on it */
    struct plugin_fault loss; /* that failure */

    /* Since it was opened. */
    double kernel_millis, copy_millis;
    int64_t uploaded, downloaded;
    int64_t fell_back; /* runs of nodes that it had no kernel for */
};

/* A budget of 0 is most of the memory that is free. */
bool gpu_open(struct gpu *gpu, const struct plugin *plugin, int index, size_t budget,
              struct error *error);
void gpu_close(struct gpu *gpu);

/* NULL for a value on the host. */
static inline struct gpu *gpu_of(const struct value *value)
{
    return value_is_remote(value) ? (struct gpu *)value->buffer->pool : NULL;
}

/* A reference to the value on the host: itself where it is there. NULL stays NULL. */
struct value *value_on_host(struct pool *pool, const struct value *value, struct error *error);

/* The same, taking over the reference to `value`. */
struct value *value_move_to_host(struct pool *pool, struct value *value, struct error *error);

/* Copies one element of a tensor on either side. */
bool tensor_read(const struct value *tensor, int64_t index, void *element, struct error *error);

/* A stretch of work on a GPU. Kernels that are given its `machine` become jobs, and allocate there.
 * The first failure is kept in `error`, and makes all that follows do nothing. A kernel that the
 * GPU lacks fails with ERROR_UNSUPPORTED. */
struct offload {
    struct machine machine;
    struct gpu *gpu;
    struct pool *host_pool;
    bool tf32;
    struct error *error;
};

/* Clears `error`. The GPU's memory is reclaimed from whoever owns the host's. */
void offload_begin(struct offload *offload, struct gpu *gpu, const struct machine *host, bool tf32,
                   struct error *error);

/* Waits for the jobs; false if anything failed. */
bool offload_end(struct offload *offload);

static inline struct pool *machine_host_pool(const struct machine *machine)
{
    return machine->offload ? machine->offload->host_pool : machine->pool;
}

/* An element of up to 8 bytes, as a job holds it. */
static inline uint64_t element_bits(const void *element, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, element, size < sizeof bits ? size : sizeof bits);
    return bits;
}

/* Those that follow take the machine of an offload. */

/* They yield false after a failure. */
bool offload_run(const struct machine *machine, enum gpu_job kind, const void *job);
bool offload_decline(const struct machine *machine);

/* A reference to the tensor on the GPU. The copy of a host's tensor lives as long as that does. */
struct value *offload_tensor(const struct machine *machine, const struct value *tensor);

/* Copies bytes into a new tensor of uint8 on the GPU. */
struct value *offload_bytes(const struct machine *machine, const void *bytes, size_t size);

#endif
