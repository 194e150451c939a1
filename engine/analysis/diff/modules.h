/* Which of our tensors stand for the outputs of PyTorch's modules, as onnxview.capture saves them.
 *
 * The array MODULE_INDEX has a row of strings for each call of a module, the first to return first:
 * the name of its output's array, its path, its class, where it was called, and the array that was
 * its first input. */
#ifndef ENGINE_ANALYSIS_DIFF_MODULES_H
#define ENGINE_ANALYSIS_DIFF_MODULES_H

#include "engine/exec/runtime.h"
#include "engine/formats/format.h"

#define MODULE_INDEX "onnxview:modules"

struct module_call {
    size_t member;
    const char *path, *type, *source;
    const struct module_call *feeder; /* or NULL */
    const struct edge *edge;          /* the last tensor of its scope, or NULL */
    bool folded;                      /* the BatchNorm after it has become a part of its weights */
};

/* In `arena`; NULL on failure. `index` is the member that has the name MODULE_INDEX. The inputs
 * must be those that were recorded, since shapes tell a module's result from its by-products. */
const struct module_call *modules_pair(struct runtime *runtime, const struct archive *archive,
                                       size_t index, size_t *count, struct arena *arena,
                                       struct error *error);

#endif
