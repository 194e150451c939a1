/* Where nodes run. Each kind of device is one table of functions, in a file of its own. */
#ifndef ENGINE_DEVICES_DEVICE_H
#define ENGINE_DEVICES_DEVICE_H

#include "engine/ops/op.h"

/* Why a node ran on the CPU although another device was chosen. */
enum fallback { FALLBACK_NONE, FALLBACK_SHAPES, FALLBACK_OPERATOR, FALLBACK_OPERANDS };

/* "shapes", "operator" or "operands", and the same as a clause; NULL for none. */
const char *fallback_name(enum fallback fallback);
const char *fallback_reason(enum fallback fallback);

/* One run of a node without subgraphs, with the contract of `op_execute`. */
struct node_task {
    const struct model *model;
    const struct op *op;
    struct op_run *run;
    struct value *const *inputs;
    struct value **outputs;
    bool only_shapes; /* shape rules will read its result, so it is best left on the host */
    uint32_t stored;  /* the inputs that are weights, just as the file holds them */
};

/* How a device stands now. All that does not apply is zero. */
struct device_state {
    const struct pool *memory; /* its own, where that is not the host's */
    int64_t uploaded, downloaded;
    int64_t fell_back; /* runs of nodes that it had no kernel for */
    const char *loss;  /* the failure after which it cannot be used */
};

/* How fast a device multiplies and copies, which is what a node's speed is held against. */
struct roofline {
    const struct device *device; /* NULL while it is not measured */
    int threads;
    double gflops;   /* of a float32 matrix product */
    double gb_per_s; /* read plus written, by a copy too large for the caches */
};

struct devices;

struct device_kind {
    const char *noun;  /* as in "This GPU reaches" */
    const char *names; /* that it goes by, for messages */
    bool may_vary;     /* it does not promise the same bits for the same inputs */

    /* Whether the name is one of this kind, whether or not that device can be had. */
    bool (*is_name)(const char *name);

    /* Finds it among `devices->open`, or adds it there. NULL with the reason. */
    const struct device *(*open)(struct devices *devices, const char *name, struct error *error);

    /* FALLBACK_NONE where it can take the task, as far as that shows without trying. */
    enum fallback (*supports)(const struct device *device, const struct node_task *task);

    /* ERROR_UNSUPPORTED hands the task to the CPU. `millis` is NULL where nobody wants the time. */
    bool (*run)(const struct device *device, const struct node_task *task, double *millis);

    /* The rest may be NULL. */
    void (*note_fallback)(const struct device *device);
    struct device_state (*describe)(const struct device *device);
    void (*measure)(struct roofline *roofline, struct machine *machine); /* NaN on failure */
    void (*close)(struct device *device);
};

/* A kind puts this first in a struct of its own. */
struct device {
    const struct device_kind *kind;
    char name[40];

    /* Of a device such as cpu+ort: `own` runs what it can, and `lender` the rest. Otherwise NULL.
     */
    const struct device *own, *lender;

    struct device *next; /* among those that are open */
};

extern const struct device cpu_device;

struct device_state device_describe(const struct device *device);

static inline bool device_is_cpu(const struct device *device)
{
    return device == &cpu_device;
}

/* Whether it may be able to run an operator that we lack. */
bool device_runs_unknown(const struct device *device);

/* The CPU takes the place of a device that is lost. */
const struct device *device_at_work(const struct device *device);

/* How a node ran. */
struct run_report {
    const struct device *device;
    enum fallback fallback;
    double millis;      /* of its kernels */
    double copy_millis; /* of copies between the host and a GPU that it needed */
    bool kept;          /* it did not run, since its results were kept: see exec/kept.h */
};

/* Runs the task on the device where that can, and else on the CPU. `report` may be NULL. */
bool device_run(const struct device *device, const struct node_task *task,
                struct run_report *report);

/* Takes about a tenth of a second, unless it is known for this device and number of threads. False
 * where the device cannot be measured, memory is short or the machine is cancelled. */
bool roofline_measure(struct roofline *roofline, const struct device *device,
                      struct machine *machine);

/* A reference to a float tensor in another type; `clamped` keeps it within a 16-bit type's range.
 * It is converted on the GPU that holds it, or else on `device`, where that has both types. */
struct value *device_convert(const struct device *device, const struct machine *machine,
                             const struct value *tensor, enum dtype dtype, bool clamped,
                             struct error *error);

#endif
