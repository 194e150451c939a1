/* Runs the model beside another side, and finds the nodes at which they diverge. */
#ifndef ENGINE_ANALYSIS_DIFF_DIFF_H
#define ENGINE_ANALYSIS_DIFF_DIFF_H

#include "engine/analysis/diff/other.h"

/* Restarts the run, passes all breakpoints, and leaves it after `diff->first` or at the end. The
 * result lives in `arena`, and `diff_free` is to be called whatever the result. Where a node fails
 * after the sides have diverged, that is only told in `notes`. Without `explains`, no weights are
 * compared and no cause is sought. */
bool diff_run(struct diff *diff, struct other_side *side, struct tolerance tolerance, bool explains,
              struct arena *arena, struct text *notes, struct error *error);

#endif
