/* An NVIDIA GPU as a device. The CUDA plug-in is loaded, and a GPU opened, when first asked for. */
#ifndef ENGINE_DEVICES_GPU_H
#define ENGINE_DEVICES_GPU_H

#include "engine/devices/devices.h"
#include "engine/kernels/gpu/gpu.h"

/* One GPU is two devices: with TF32 and without. */
struct gpu_device {
    struct device device;
    struct gpu *gpu;
    bool tf32;
};

/* NULL for a device of another kind. */
const struct gpu_device *gpu_device_of(const struct device *device);

/* How many GPUs there are; 0 with the reason. */
int gpus_count(struct devices *devices, struct error *error);

/* For an index below that count. */
bool gpus_describe(const struct devices *devices, int index, struct plugin_device *description,
                   struct error *error);

#endif
