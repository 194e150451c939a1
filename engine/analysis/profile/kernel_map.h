/* Which of our nodes became each kernel of a profile, and which of them gets the kernel's time. */
#ifndef ENGINE_ANALYSIS_PROFILE_KERNEL_MAP_H
#define ENGINE_ANALYSIS_PROFILE_KERNEL_MAP_H

#include "engine/analysis/profile/imported.h"
#include "engine/analysis/runtime/optimized_graph.h"

struct kernel_map_request {
    const struct facts *facts;
    const struct profile *ours;
    const struct optimized_graph *optimized; /* NULL where only the names are known */
    bool wants_accelerator;                  /* the session was known not to be for the CPU */
};

/* Completes the rows that `imported_join` has made. */
bool kernel_map(struct imported *imported, const struct kernel_map_request *request,
                struct arena *arena, struct error *error);

#endif
