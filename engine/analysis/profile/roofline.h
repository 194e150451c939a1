/* How fast a device multiplies and copies, which is what a node's speed is held against. */
#ifndef ENGINE_ANALYSIS_PROFILE_ROOFLINE_H
#define ENGINE_ANALYSIS_PROFILE_ROOFLINE_H

#include "engine/devices/device.h"

/* Zero-initialised is not measured. */
struct roofline {
    const struct device *device;
    int threads;
    double gflops;   /* of a float32 matrix product */
    double gb_per_s; /* read plus written, by a copy too large for the caches */
};

/* Takes about a tenth of a second, unless they are known for this device and number of threads.
 * False where memory is short or the machine is cancelled. */
bool roofline_measure(struct roofline *roofline, const struct device *device,
                      struct machine *machine);

#endif
