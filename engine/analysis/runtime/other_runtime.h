/* Another runtime as the other side, which serves $other:TENSOR by running the model again. */
#ifndef ENGINE_ANALYSIS_RUNTIME_OTHER_RUNTIME_H
#define ENGINE_ANALYSIS_RUNTIME_OTHER_RUNTIME_H

#include "engine/analysis/diff/other.h"
#include "engine/runtimes/backend.h"

/* It takes the place of the side before, and copies the backend. */
bool other_runtime_open(struct debugger *debugger, const struct backend *backend, int64_t passes,
                        struct error *error);

/* The values of the model's inputs in one pass, lent to `arena`; NULL on failure. */
struct value **other_runtime_inputs(struct runtime *runtime, struct graph_run *root,
                                    struct arena *arena, struct error *error);

#endif
