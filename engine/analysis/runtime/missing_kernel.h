/* Says which type a runtime has no kernel for, and where that type came from. */
#ifndef ENGINE_ANALYSIS_RUNTIME_MISSING_KERNEL_H
#define ENGINE_ANALYSIS_RUNTIME_MISSING_KERNEL_H

#include "engine/analysis/runtime/search.h"

/* Sets the diff's cause. */
bool missing_kernel_explain(struct search *search, const struct fault *fault);

#endif
