/* What this process may use, by its affinity, its resource limits and its control group. */
#ifndef ENGINE_DEVICES_HOST_H
#define ENGINE_DEVICES_HOST_H

#include "engine/base/text.h"

int cpu_usable_cores(void);
size_t cpu_usable_memory(void);
struct label cpu_model_name(void);

#endif
