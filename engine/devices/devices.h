/* Devices by their names. */
#ifndef ENGINE_DEVICES_DEVICES_H
#define ENGINE_DEVICES_DEVICES_H

#include "engine/devices/device.h"
#include "engine/runtimes/child.h"

/* Zero-initialised has nothing open. It must outlive every value that a GPU has seen. */
struct devices {
    size_t budget;               /* of each GPU; 0 for most of what is free on it */
    const struct plugin *plugin; /* CUDA's, once it is loaded */
    struct child child;          /* for other runtimes; it starts when one is first needed */
    struct device *open;         /* the latest first; the CPU is not among them */
};

void devices_close(struct devices *devices);

/* Whether the word is `auto` or names a device that runs our own kernels, if only in part. It says
 * nothing on whether that can be had. */
bool device_is_name(const char *name);

/* NULL with the reason. A line in `notes` says what `auto` had to do without. */
const struct device *devices_find(struct devices *devices, const char *name, struct text *notes,
                                  struct error *error);

extern const struct device_kind cpu_kind, gpu_kind, foreign_kind;

#endif
