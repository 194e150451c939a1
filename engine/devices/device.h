/* Where nodes run. */
#ifndef ENGINE_DEVICES_DEVICE_H
#define ENGINE_DEVICES_DEVICE_H

#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/op.h"

struct device {
    char name[24];
    struct gpu *gpu; /* NULL for the CPU */
    bool tf32;
    uint64_t *warm; /* see run.c */
};

enum { WARM_SLOTS = 4096 };

extern const struct device cpu_device;

/* The CPU takes the place of a GPU that is lost. */
static inline const struct device *device_at_work(const struct device *device)
{
    return device->gpu && device->gpu->lost ? &cpu_device : device;
}

/* Why a node ran on the CPU although a GPU was chosen. */
enum fallback { FALLBACK_NONE, FALLBACK_SHAPES, FALLBACK_OPERATOR, FALLBACK_OPERANDS };

/* "shapes", "operator" or "operands", and the same as a clause; NULL for none. */
const char *fallback_name(enum fallback fallback);
const char *fallback_reason(enum fallback fallback);

/* How a node ran. */
struct run_report {
    const struct device *device;
    enum fallback fallback;
    double millis;      /* of its kernels */
    double copy_millis; /* of copies between the host and a GPU that it needed */
};

/* Runs a node without subgraphs, with the contract of `op_execute`: on the device where that can,
 * and else on the CPU, where one that `only_shapes` always runs. `report` may be NULL. */
bool device_run(const struct device *device, const struct op *op, struct op_run *run,
                struct value *const *inputs, struct value **outputs, bool only_shapes,
                struct run_report *report);

/* What this process may use, by its affinity, its resource limits and its control group. */
int cpu_usable_cores(void);
size_t cpu_usable_memory(void);

struct label cpu_model_name(void);

#endif
