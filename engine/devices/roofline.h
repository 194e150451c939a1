/* The `measure` of each kind of device. */
#ifndef ENGINE_DEVICES_ROOFLINE_H
#define ENGINE_DEVICES_ROOFLINE_H

#include "engine/devices/device.h"

void roofline_of_cpu(struct roofline *roofline, struct machine *machine);
void roofline_of_gpu(struct roofline *roofline, struct machine *machine);

#endif
