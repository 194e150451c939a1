/* Another runtime as a device, which gets each node as a model of its own: `ort`, and as a lender
 * of the operators that we lack, `cpu+ort` and `cuda+ort`. */
#ifndef ENGINE_DEVICES_FOREIGN_H
#define ENGINE_DEVICES_FOREIGN_H

#include "engine/devices/devices.h"
#include "engine/runtimes/backend.h"

/* The runtime in such a name; NULL for any other. */
const struct backend_kind *foreign_runtime_in(const char *name);

/* The device of that name, for a runtime whose options have been checked. They are copied. */
const struct device *foreign_open(struct devices *devices, const char *name,
                                  const struct backend *backend, struct error *error);

#endif
