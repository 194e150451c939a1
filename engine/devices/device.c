/* What holds for every kind of device: above all, that the CPU runs what it leaves. */
#include "engine/devices/device.h"

#include <math.h>

#include "engine/devices/gpu.h"
#include "engine/kernels/array/map.h"

const char *fallback_name(enum fallback fallback)
{
    static const char *const names[] = { NULL, "shapes", "operator", "operands" };
    return names[fallback];
}

const char *fallback_reason(enum fallback fallback)
{
    static const char *const reasons[] = { NULL, "shape arithmetic",
                                           "the device has no kernel for this operator",
                                           "the device has no kernel for these operands" };
    return reasons[fallback];
}

static const struct device *own_part(const struct device *device)
{
    return device->own ? device->own : device;
}

bool device_runs_unknown(const struct device *device)
{
    return device->kind == &foreign_kind;
}

struct device_state device_describe(const struct device *device)
{
    device = own_part(device);
    return device->kind->describe ? device->kind->describe(device) : (struct device_state){ 0 };
}

const struct device *device_at_work(const struct device *device)
{
    return device_describe(device).loss ? &cpu_device : device;
}

static struct gpu *gpu_behind(const struct device *device)
{
    device = own_part(device);
    return gpu_device_of(device) ? gpu_device_of(device)->gpu : NULL;
}

/* The GPU whose copies a node may need. */
static const struct gpu *gpu_involved(const struct device *device, const struct node_task *task)
{
    const struct gpu *gpu = gpu_behind(device);
    for (int i = 0; !gpu && i < task->op->node->input_count; i++)
        gpu = task->inputs[i] ? gpu_of(task->inputs[i]) : NULL;
    return gpu;
}

bool device_run(const struct device *device, const struct node_task *task,
                struct run_report *report)
{
    device = device_at_work(device);
    if (device->lender)
        return device_run(device->own, task, report) ||
               (task->run->error->kind == ERROR_UNSUPPORTED &&
                device_run(device->lender, task, report));
    const struct gpu *gpu = gpu_involved(device, task);
    double copies_before = gpu ? gpu->copy_millis : 0;
    struct run_report own = { .device = device, .fallback = device->kind->supports(device, task) };
    double *millis = report ? &own.millis : NULL;

    bool ok = !own.fallback && device->kind->run(device, task, millis);
    if (!ok && !own.fallback && !device_is_cpu(device) && !task->op->problem &&
        task->run->error->kind == ERROR_UNSUPPORTED)
        own.fallback = FALLBACK_OPERANDS;
    if (own.fallback > FALLBACK_SHAPES && device->kind->note_fallback)
        device->kind->note_fallback(device);
    if (own.fallback) {
        own.device = &cpu_device;
        ok = cpu_kind.run(&cpu_device, task, millis);
    }
    own.copy_millis = gpu ? gpu->copy_millis - copies_before : 0;
    if (report)
        *report = own;
    return ok;
}

bool roofline_measure(struct roofline *roofline, const struct device *device,
                      struct machine *machine)
{
    device = own_part(device);
    if (roofline->device == device && roofline->threads == machine->threads)
        return true;
    struct roofline found = { device, machine->threads, NAN, NAN };
    if (device->kind->measure)
        device->kind->measure(&found, machine);
    if (!isfinite(found.gflops) || !isfinite(found.gb_per_s))
        return false;
    *roofline = found;
    return true;
}

static struct value *converted(const struct machine *machine, const struct value *tensor,
                               enum dtype dtype, bool clamped, struct error *error)
{
    struct value *held = tensor_new(machine->pool, dtype, &tensor->shape, error);
    if (held)
        (clamped && dtype_size(dtype) == 2 ? map_convert_clamped : map_convert)(machine, held,
                                                                                tensor);
    if (!machine_cancelled(machine))
        return held;
    value_release(held);
    (void)error_interrupted(error);
    return NULL;
}

struct value *device_convert(const struct device *device, const struct machine *machine,
                             const struct value *tensor, enum dtype dtype, bool clamped,
                             struct error *error)
{
    struct gpu *gpu = value_is_remote(tensor) ? gpu_of(tensor) : gpu_behind(device);
    struct value *held = NULL;
    if (gpu && dtype_in(tensor->dtype, GPU_NUMBERS) && dtype_in(dtype, GPU_NUMBERS)) {
        struct offload offload;
        offload_begin(&offload, gpu, machine, false, error);
        held = converted(&offload.machine, tensor, dtype, clamped, error);
        if (!offload_end(&offload))
            values_release(&held, 1);
        return held;
    }
    struct value *on_host = value_on_host(machine->pool, tensor, error);
    held = on_host ? converted(machine, on_host, dtype, clamped, error) : NULL;
    value_release(on_host);
    return held;
}
