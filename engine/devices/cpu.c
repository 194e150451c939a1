/* The CPU as a device. It takes every node, and so those that other devices leave. */

#include <string.h>

#include "engine/devices/roofline.h"
#include "engine/ops/execute.h"

static bool is_name(const char *name)
{
    return strcmp(name, cpu_device.name) == 0;
}

static const struct device *open_cpu(struct devices *devices, const char *name, struct error *error)
{
    (void)devices, (void)name, (void)error;
    return &cpu_device;
}

static enum fallback supports(const struct device *device, const struct node_task *task)
{
    (void)device, (void)task;
    return FALLBACK_NONE;
}

static bool run(const struct device *device, const struct node_task *task, double *millis)
{
    (void)device;
    return op_execute(task->op, task->run, task->inputs, task->outputs, millis);
}

const struct device_kind cpu_kind = {
    .noun = "machine",
    .names = "cpu",
    .is_name = is_name,
    .open = open_cpu,
    .supports = supports,
    .run = run,
    .measure = roofline_of_cpu,
};

const struct device cpu_device = { .kind = &cpu_kind, .name = "cpu" };
