/* The one symbol that a GPU plug-in exports.
 *
 * All work on a GPU is done in the order in which it was asked for. One thread at a time calls
 * these, except that any may call `release`. */
#ifndef ENGINE_KERNELS_GPU_PLUGIN_H
#define ENGINE_KERNELS_GPU_PLUGIN_H

#include "engine/kernels/gpu/jobs.h"

#define PLUGIN_SYMBOL "onnxview_plugin"

enum { PLUGIN_ABI = 2 };

enum plugin_status {
    PLUGIN_OK,
    PLUGIN_DECLINED, /* there is no kernel for these types or sizes */
    PLUGIN_NO_MEMORY,
    PLUGIN_FAILED,
    PLUGIN_LOST, /* it failed, and nothing on this GPU can be read or run again */
};

/* Filled in with any status but PLUGIN_OK. */
struct plugin_fault {
    char text[400];
};

struct plugin_device {
    char model[256];
    int major, minor; /* its compute capability */
    size_t memory;
    int driver, runtime;          /* CUDA versions, as 12040 for 12.4 */
    struct plugin_fault unusable; /* empty where it can be opened */
};

struct plugin_options {
    bool tf32;

    /* Memory that lasts until the job is done, or NULL. A job that can work in pieces takes about
     * `workspace` bytes at most. */
    void *(*scratch)(void *owner, size_t size);
    void *owner;
    size_t workspace;
};

struct plugin_gpu;

struct plugin {
    int abi;
    int functions; /* in elementwise_list.h, whose numbers are part of the ABI */

    /* Fails where there is no driver or no GPU. */
    enum plugin_status (*count)(int *count, struct plugin_fault *fault);
    enum plugin_status (*describe)(int index, struct plugin_device *device,
                                   struct plugin_fault *fault);
    enum plugin_status (*open)(int index, struct plugin_gpu **gpu, size_t *free_memory,
                               struct plugin_fault *fault);
    void (*close)(struct plugin_gpu *gpu);

    enum plugin_status (*allocate)(struct plugin_gpu *gpu, size_t size, void **memory,
                                   struct plugin_fault *fault);
    void (*release)(struct plugin_gpu *gpu, void *memory);

    /* These two return once the bytes have arrived. */
    enum plugin_status (*upload)(struct plugin_gpu *gpu, void *target, const void *source,
                                 size_t size, struct plugin_fault *fault);
    enum plugin_status (*download)(struct plugin_gpu *gpu, void *target, const void *source,
                                   size_t size, struct plugin_fault *fault);

    /* Starts a job. `wait` ends those that were started, and gives their time and their failure. */
    enum plugin_status (*run)(struct plugin_gpu *gpu, enum gpu_job kind, const void *job,
                              const struct plugin_options *options, struct plugin_fault *fault);
    enum plugin_status (*wait)(struct plugin_gpu *gpu, double *millis, struct plugin_fault *fault);
};

#endif
