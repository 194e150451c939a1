/* A run of another runtime in which the tensors inside the model can be seen.
 *
 * Asking for a tensor switches fusions off. So with ONNX Runtime it is the optimised graph that
 * runs again, as it is, and only the tensors that it still has can be seen. They stay in the child.
 */
#ifndef ENGINE_ANALYSIS_RUNTIME_EXPOSURE_H
#define ENGINE_ANALYSIS_RUNTIME_EXPOSURE_H

#include "engine/infer/facts.h"
#include "engine/runtimes/backend.h"

struct exposure {
    struct backend_session session; /* `backend_kept` gives the values */
    bool *shows;                    /* by edge id; NULL where the runtime could not do this */
    struct model *model;
    struct arena arena;
};

/* `model` has the names of the facts' own. Only `wanted` is shown besides the outputs, unless it is
 * NULL. `exposure_close` is to be called whatever the result. */
bool exposure_open(struct exposure *exposure, const struct backend *backend,
                   const struct model *model, const struct facts *facts,
                   struct value *const *inputs, const struct edge *wanted, struct error *error);
void exposure_close(struct exposure *exposure);

#endif
