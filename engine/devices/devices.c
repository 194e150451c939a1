#include "engine/devices/devices.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/ops/math/elementwise_list.h"

#define PLUGIN_VARIABLE "ONNXVIEW_CUDA_PLUGIN"
#define TF32 "+tf32"

struct open_gpu {
    struct gpu gpu; /* first, so that a device leads here */
    int index;
    struct device plain, tf32;
    uint64_t warm[WARM_SLOTS];
    struct open_gpu *next;
};

/* The plug-in is never unloaded: the CUDA runtime in it has work to do when the process ends. */
void devices_close(struct devices *devices)
{
    while (devices->open) {
        struct open_gpu *open = devices->open;
        devices->open = open->next;
        gpu_close(&open->gpu);
        free(open);
    }
}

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

int devices_count_gpus(struct devices *devices, struct error *error)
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

bool devices_describe(const struct devices *devices, int index, struct plugin_device *description,
                      struct error *error)
{
    struct plugin_fault fault;
    return devices->plugin->describe(index, description, &fault) == PLUGIN_OK ||
           error_fail(error, ERROR_DEVICE, "%s", fault.text);
}

const struct device *devices_next(const struct devices *devices, const struct device *device)
{
    const struct open_gpu *next = device ? ((struct open_gpu *)device->gpu)->next : devices->open;
    return next ? &next->plain : NULL;
}

static void name_device(struct device *device, struct open_gpu *open, bool tf32)
{
    *device = (struct device){ .gpu = &open->gpu, .tf32 = tf32, .warm = open->warm };
    snprintf(device->name, sizeof device->name, "cuda%s%s",
             open->index ? label_printf(":%d", open->index).text : "", tf32 ? TF32 : "");
}

static struct open_gpu *open_gpu(struct devices *devices, int index, struct error *error)
{
    for (struct open_gpu *open = devices->open; open; open = open->next) {
        if (open->index == index && open->gpu.lost)
            error_set(error, ERROR_DEVICE,
                      "cuda:%d has failed, and stays unusable until "
                      "onnxview starts again",
                      index);
        if (open->index == index)
            return open->gpu.lost ? NULL : open;
    }
    int count = devices_count_gpus(devices, error);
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
    open->next = devices->open;
    return devices->open = open;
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

bool device_is_name(const char *name)
{
    return strcmp(name, "cpu") == 0 || strcmp(name, "auto") == 0 ||
           read_gpu_name(name, &(int){ 0 }, &(bool){ false });
}

const struct device *devices_find(struct devices *devices, const char *name, struct text *notes,
                                  struct error *error)
{
    bool automatic = strcmp(name, "auto") == 0, tf32 = false;
    int index = 0;
    if (strcmp(name, "cpu") == 0)
        return &cpu_device;
    if (!automatic && !read_gpu_name(name, &index, &tf32)) {
        error_set(error, ERROR_USAGE,
                  "there is no device \"%s\"; there are cpu, cuda, cuda:N, cuda" TF32 " and auto",
                  name);
        return NULL;
    }
    struct open_gpu *open = open_gpu(devices, index, error);
    if (open)
        return tf32 ? &open->tf32 : &open->plain;
    if (!automatic)
        return NULL;
    text_printf(notes, "the CPU is used: %s\n", error->message);
    error_clear(error);
    return &cpu_device;
}
