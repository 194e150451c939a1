/* Does another runtime give the right answer, and if not, which nodes, why, and what cures it? */
#ifndef ENGINE_ANALYSIS_RUNTIME_DIFF_RUNTIME_H
#define ENGINE_ANALYSIS_RUNTIME_DIFF_RUNTIME_H

#include "engine/analysis/diff/other.h"
#include "engine/runtimes/backend.h"

/* As `diff_run` and `diff_samples`. Of the request, `name`, `passes` and `by_sample` count. In each
 * pass the runtime gets our inputs, those that were fed included. */
bool diff_runtime(struct diff *diff, struct debugger *debugger, const struct backend *backend,
                  const struct other_request *request, struct tolerance tolerance,
                  struct arena *arena, struct text *notes, struct error *error);

struct search;
typedef bool search_step(void *context, struct search *search);

/* The same up to the first pass that shows a fault, or else the last. Then `step` takes over from
 * the investigation. Of `start`, the debugger, backend, diff, arena, notes and error count. */
bool diff_runtime_then(const struct search *start, struct tolerance tolerance, search_step *step,
                       void *context);

#endif
