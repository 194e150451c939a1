#include "engine/devices/devices.h"

#include <string.h>

#include "engine/runtimes/backend.h"

static const struct device_kind *const kinds[] = { &cpu_kind, &gpu_kind, &foreign_kind };

void devices_close(struct devices *devices)
{
    while (devices->open) {
        struct device *device = devices->open;
        devices->open = device->next;
        device->kind->close(device);
    }
    child_stop(&devices->child);
}

static const struct device_kind *kind_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i]->is_name(name))
            return kinds[i];
    return NULL;
}

bool device_is_name(const char *name)
{
    return strcmp(name, "auto") == 0 || (kind_of(name) && !backend_find(name));
}

static const struct device *find_automatic(struct devices *devices, struct text *notes)
{
    struct error reason;
    const struct device *gpu = gpu_kind.open(devices, "cuda", &reason);
    if (!gpu)
        text_printf(notes, "the CPU is used: %s\n", reason.message);
    return gpu ? gpu : &cpu_device;
}

const struct device *devices_find(struct devices *devices, const char *name, struct text *notes,
                                  struct error *error)
{
    if (strcmp(name, "auto") == 0)
        return find_automatic(devices, notes);
    const struct device_kind *kind = kind_of(name);
    if (kind)
        return kind->open(devices, name, error);
    error_set(error, ERROR_USAGE, "there is no device \"%s\"; there are ", name);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        error_append(error, "%s%s", i ? ", " : "", kinds[i]->names);
    error_append(error, " and auto");
    return NULL;
}
