#include "engine/devices/gpu.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/random.h"
#include "engine/devices/roofline.h"
#include "engine/ops/execute.h"
#include "engine/ops/math/elementwise_list.h"
#include "engine/ops/placement.h"

#define PLUGIN_VARIABLE "ONNXVIEW_CUDA_PLUGIN"
#define TF32 "+tf32"

enum { WARM_SLOTS = 4096 };

/* `plain` stands for both among the open devices. */
struct open_gpu {
    struct gpu gpu; /* first, so that a device leads here */
    int index;
    struct gpu_device plain, tf32;
    uint64_t warm[WARM_SLOTS]; /* see `needs_warming` */
};

const struct gpu_device *gpu_device_of(const struct device *device)
{
    return device->kind == &gpu_kind ? (const struct gpu_device *)device : NULL;
}

/* It is never unloaded: the CUDA runtime in it has work to do when the process ends. */
static bool load_plugin(struct devices *devices, struct error *error)
{
    const char *chosen = getenv(PLUGIN_VARIABLE);
    const char *path = chosen && *chosen ? chosen : PKGLIBDIR "/onnxview-cuda.so";
    if (devices->plugin)
        return true;
    if (!strchr(path, '/')) /* the loader would search for it */
        return error_fail(error, ERROR_DEVICE,
                          PLUGIN_VARIABLE " is \"%s\", and must be the path of the CUDA plug-in",
                          path);
    if (access(path, F_OK) != 0)
        return error_fail(error, ERROR_DEVICE, "there is no CUDA plug-in at %s; %s", path,
                          path == chosen ? "see " PLUGIN_VARIABLE
                                         : "build and install onnxview where there is a CUDA "
                                           "Toolkit, or set " PLUGIN_VARIABLE);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_fail(error, ERROR_DEVICE, "the CUDA plug-in cannot be loaded: %s", dlerror());
    const struct plugin *plugin = dlsym(library, PLUGIN_SYMBOL);
    if (!plugin || plugin->abi != PLUGIN_ABI || plugin->functions != ELEMENTWISE_COUNT)
        return error_fail(error, ERROR_DEVICE, "%s is %s", path,
                          plugin ? "the CUDA plug-in of another version of onnxview"
                                 : "not onnxview's CUDA plug-in");
    devices->plugin = plugin;
    return true;
}

int gpus_count(struct devices *devices, struct error *error)
{
    struct plugin_fault fault;
    int count = 0;
    if (!load_plugin(devices, error))
        return 0;
    if (devices->plugin->count(&count, &fault) == PLUGIN_OK)
        return count;
    error_set(error, ERROR_DEVICE, "%s", fault.text);
    return 0;
}

bool gpus_describe(const struct devices *devices, int index, struct plugin_device *description,
                   struct error *error)
{
    struct plugin_fault fault;
    return devices->plugin->describe(index, description, &fault) == PLUGIN_OK ||
           error_fail(error, ERROR_DEVICE, "%s", fault.text);
}

static bool read_gpu_name(const char *name, int *index, bool *tf32)
{
    enum { MOST_DIGITS = 4 };
    if (!text_starts_with(name, "cuda"))
        return false;
    name += strlen("cuda");
    *index = 0;
    if (name[0] == ':' && isdigit((unsigned char)name[1]))
        for (const char *first = ++name;
             isdigit((unsigned char)*name) && name < first + MOST_DIGITS; name++)
            *index = *index * 10 + (*name - '0');
    *tf32 = strcmp(name, TF32) == 0;
    return *tf32 || !*name;
}

static bool is_name(const char *name)
{
    return read_gpu_name(name, &(int){ 0 }, &(bool){ false });
}

static void name_device(struct gpu_device *device, struct open_gpu *open, bool tf32)
{
    *device = (struct gpu_device){ .device.kind = &gpu_kind, .gpu = &open->gpu, .tf32 = tf32 };
    snprintf(device->device.name, sizeof device->device.name, "cuda%s%s",
             open->index ? label_printf(":%d", open->index).text : "", tf32 ? TF32 : "");
}

static struct open_gpu *find_open(const struct devices *devices, int index)
{
    for (const struct device *device = devices->open; device; device = device->next) {
        struct open_gpu *open =
            gpu_device_of(device) ? (struct open_gpu *)gpu_device_of(device)->gpu : NULL;
        if (open && open->index == index)
            return open;
    }
    return NULL;
}

static struct open_gpu *open_anew(struct devices *devices, int index, struct error *error)
{
    int count = gpus_count(devices, error);
    if (count && index >= count)
        error_set(error, ERROR_DEVICE, "there is no cuda:%d; this machine has %s", index,
                  label_plural(count, "GPU").text);
    struct open_gpu *open = index < count ? calloc(1, sizeof *open) : NULL;
    if (index < count && !open)
        (void)error_no_memory(error);
    if (!open || !gpu_open(&open->gpu, devices->plugin, index, devices->budget, error)) {
        free(open);
        return NULL;
    }
    open->index = index;
    name_device(&open->plain, open, false);
    name_device(&open->tf32, open, true);
    open->plain.device.next = devices->open;
    devices->open = &open->plain.device;
    return open;
}

static const struct device *open_device(struct devices *devices, const char *name,
                                        struct error *error)
{
    int index = 0;
    bool tf32 = false;
    read_gpu_name(name, &index, &tf32);
    struct open_gpu *open = find_open(devices, index);
    if (open && open->gpu.lost) {
        error_set(error, ERROR_DEVICE,
                  "cuda:%d has failed, and stays unusable until onnxview starts again", index);
        return NULL;
    }
    if (!open && !(open = open_anew(devices, index, error)))
        return NULL;
    return tf32 ? &open->tf32.device : &open->plain.device;
}

static void close_device(struct device *device)
{
    struct gpu *gpu = gpu_device_of(device)->gpu;
    gpu_close(gpu);
    free(gpu);
}

static enum fallback supports(const struct device *device, const struct node_task *task)
{
    (void)device;
    if (task->only_shapes)
        return FALLBACK_SHAPES;
    if (task->op->problem || !task->op->def->gpu_types)
        return FALLBACK_OPERATOR;
    return op_suits_gpu(task->op, task->inputs) ? FALLBACK_NONE : FALLBACK_OPERANDS;
}

static uint64_t mix_bytes(uint64_t key, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        key = random_mix(key, ((const unsigned char *)bytes)[i]);
    return random_mix(key, size);
}

static uint64_t mix_attribute(uint64_t key, const struct attribute *attribute)
{
    enum attribute_kind kind = attribute->kind;
    size_t count = (size_t)attribute->count;
    key = mix_bytes(key, attribute->name, strlen(attribute->name));
    if (kind == ATTRIBUTE_FLOAT || kind == ATTRIBUTE_FLOATS)
        return mix_bytes(key, attribute->floats, count * sizeof *attribute->floats);
    if (kind == ATTRIBUTE_INT || kind == ATTRIBUTE_INTS)
        return mix_bytes(key, attribute->ints, count * sizeof *attribute->ints);
    for (size_t i = 0; (kind == ATTRIBUTE_STRING || kind == ATTRIBUTE_STRINGS) && i < count; i++)
        key = mix_bytes(key, attribute->strings[i].bytes, attribute->strings[i].length);
    return kind == ATTRIBUTE_TENSOR ? random_mix(key, attribute->tensor->dtype) : key;
}

/* A few numbers on the host, such as axes, pads or an exponent, choose kernels as attributes do. */
static uint64_t mix_operand(uint64_t key, const struct value *operand)
{
    if (!operand)
        return random_mix(key, DTYPE_UNKNOWN);
    key = random_mix(key, operand->dtype);
    for (int axis = 0; axis < operand->shape.rank; axis++)
        key = random_mix(key, (uint64_t)operand->shape.dims[axis]);
    if (operand->kind != VALUE_TENSOR || value_is_remote(operand) || operand->shape.rank > 1 ||
        operand->count > 2 * MAX_RANK)
        return key;
    return mix_bytes(key, operand->data, (size_t)operand->count * dtype_size(operand->dtype));
}

/* The driver and cuBLAS load a kernel when it is first used, and cuBLAS chooses one by the sizes.
 * So an operator runs once untimed whenever its attributes or its operands' types and shapes are
 * new. */
static bool needs_warming(const struct gpu_device *device, const struct op *op,
                          struct value *const *inputs)
{
    const struct node *node = op->node;
    uint64_t key = random_mix((uintptr_t)op->def + device->tf32, (uint64_t)node->output_count);
    key = random_mix(key, (uint64_t)node->opset);
    for (int i = 0; i < node->attribute_count; i++)
        key = mix_attribute(key, &node->attributes[i]);
    for (int i = 0; i < node->input_count; i++)
        key = mix_operand(key, inputs[i]);
    uint64_t *slot = &((struct open_gpu *)device->gpu)->warm[key % WARM_SLOTS], before = *slot;
    *slot = key;
    return before != key && op->node->input_count;
}

/* What the operator left on the host, as Constant does, is copied for the nodes that follow. */
static void copy_ahead(const struct machine *machine, struct value *const *outputs, int count)
{
    for (int i = 0; i < count; i++)
        if (outputs[i] && !value_is_remote(outputs[i]))
            value_release(offload_tensor(machine, outputs[i]));
}

static bool run_on_gpu(const struct gpu_device *device, const struct op *op,
                       const struct op_run *run, struct value *const *inputs,
                       struct value **outputs, double *millis)
{
    struct arena arena = { 0 };
    struct offload offload;
    struct op_run there = {
        .machine = &offload.machine, .arena = &arena, .error = run->error, .seed = run->seed
    };
    double before = device->gpu->kernel_millis;
    offload_begin(&offload, device->gpu, run->machine, device->tf32, run->error);
    bool ran = op_execute(op, &there, inputs, outputs, NULL);
    if (ran)
        copy_ahead(&offload.machine, outputs, op->node->output_count);
    bool ok = offload_end(&offload) && ran;
    if (ran && !ok)
        values_release(outputs, (size_t)op->node->output_count);
    *millis = device->gpu->kernel_millis - before;
    arena_free(&arena);
    return ok;
}

static bool run_warm(const struct device *device, const struct node_task *task, double *millis)
{
    const struct gpu_device *own = gpu_device_of(device);
    const struct op *op = task->op;
    struct error *error = task->run->error;
    double untimed;
    bool ok = true;
    if (millis && needs_warming(own, op, task->inputs) &&
        (ok = run_on_gpu(own, op, task->run, task->inputs, task->outputs, &untimed)))
        values_release(task->outputs, (size_t)op->node->output_count);
    ok = ok &&
         run_on_gpu(own, op, task->run, task->inputs, task->outputs, millis ? millis : &untimed);
    if (!ok && error->kind == ERROR_DEVICE && !own->gpu->lost)
        error_append(error, "; `device cpu` goes on with the CPU");
    return ok;
}

static void note_fallback(const struct device *device)
{
    gpu_device_of(device)->gpu->fell_back++;
}

static struct device_state describe(const struct device *device)
{
    const struct gpu *gpu = gpu_device_of(device)->gpu;
    return (struct device_state){ .memory = &gpu->pool,
                                  .uploaded = gpu->uploaded,
                                  .downloaded = gpu->downloaded,
                                  .fell_back = gpu->fell_back,
                                  .loss = gpu->lost ? gpu->loss.text : NULL };
}

const struct device_kind gpu_kind = {
    .noun = "GPU",
    .names = "cuda, cuda:N, cuda" TF32,
    .is_name = is_name,
    .open = open_device,
    .supports = supports,
    .run = run_warm,
    .note_fallback = note_fallback,
    .describe = describe,
    .measure = roofline_of_gpu,
    .close = close_device,
};
