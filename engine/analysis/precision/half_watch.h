/* What a run in the model's own types shows of each node's prospects in 16 bits.
 *
 * Both functions also give the trials their reference. Their arrays are by node id. */
#ifndef ENGINE_ANALYSIS_PRECISION_HALF_WATCH_H
#define ENGINE_ANALYSIS_PRECISION_HALF_WATCH_H

#include "engine/analysis/precision/half_trials.h"

/* Other inputs give larger values, so those that were seen must be this many times too small to
 * overflow. */
enum { HALF_MARGIN = 4 };

/* Marks the candidates that read or make a value within the margin, or whose running sum could
 * overflow in a kernel that keeps it in the precision. A mask's huge constant is no such value. It
 * also marks the nodes that ran. */
bool half_watch_ranges(struct half_trials *trials, const bool *candidates, bool *at_risk, bool *ran,
                       struct error *error);

/* For each candidate, the share of noise in its result when it alone is converted. */
bool half_watch_errors(struct half_trials *trials, const bool *candidates, double *noise,
                       struct error *error);

#endif
