/* ONNX Runtime's times on our nodes, from a session that we run or from a file that it wrote. */
#ifndef ENGINE_ANALYSIS_PROFILE_RUNTIME_PROFILE_H
#define ENGINE_ANALYSIS_PROFILE_RUNTIME_PROFILE_H

#include "engine/analysis/profile/imported.h"
#include "engine/runtimes/backend.h"

/* Runs as many passes as `ours` has, after one to warm up. `events` is zero-initialised, is
 * borrowed by the result, and is to be freed whatever that is. */
bool runtime_profile_measure(struct debugger *debugger, const struct backend *backend,
                             const struct profile *ours, struct ort_profile *events,
                             struct arena *arena, struct imported *imported, struct text *notes,
                             struct error *error);

bool runtime_profile_import(const struct runtime *runtime, const struct profile *ours,
                            const struct ort_profile *events, struct arena *arena,
                            struct imported *imported, struct error *error);

#endif
