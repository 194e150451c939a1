/* `diff --all`: the worst of each tensor over all samples, and the sample that shows it best. */
#ifndef ENGINE_ANALYSIS_DIFF_DIFF_SAMPLES_H
#define ENGINE_ANALYSIS_DIFF_DIFF_SAMPLES_H

#include "engine/analysis/diff/diff.h"

/* As `diff_run` on the guilty sample, but the rows and outputs have the figures of them all. */
bool diff_samples(struct diff *diff, struct debugger *debugger, const struct other_request *request,
                  struct tolerance tolerance, struct arena *arena, struct text *notes,
                  struct error *error);

#endif
