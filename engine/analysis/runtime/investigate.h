/* From the outcome of the whole model to a verdict. */
#ifndef ENGINE_ANALYSIS_RUNTIME_INVESTIGATE_H
#define ENGINE_ANALYSIS_RUNTIME_INVESTIGATE_H

#include "engine/analysis/runtime/search.h"

/* Sets the diff's verdict, suspects, cause and message. `*where` gets the graph run that `first`
 * ran in, or NULL. An outcome that agrees is taken to have outputs that could hide a fault.
 * `ours`, unless NULL, is how our own run has failed. */
bool investigate(struct search *search, const struct error *ours, struct graph_run **where);

#endif
