/* The other side over several passes of a model whose inputs are fed.
 *
 * It carries its own floats, such as a cache, from pass to pass, so that errors add up as they
 * would in use. It takes our integers, such as tokens, so that both sides go on with the same text.
 */
#ifndef ENGINE_ANALYSIS_DIFF_PASSES_H
#define ENGINE_ANALYSIS_DIFF_PASSES_H

#include "engine/analysis/diff/other_run.h"

bool passes_are_fed(const struct runtime *runtime);

/* For a kind that runs a model: those that were asked for, or else those of the user's last run. */
int64_t passes_wanted(const struct debugger *debugger, const struct other_request *request);

/* The other side's graph run for the pass after `finished`, or NULL. `ours` is ours of that pass,
 * or NULL where that lies behind us. */
struct graph_run *passes_next(struct other_run *run, struct graph_run *finished,
                              const struct graph_run *ours, struct error *error);

/* After each pass of a decoder: notes whether the other side would go on with the same token. */
bool passes_compare_tokens(struct other_side *side, struct graph_run *finished, struct diff *diff,
                           struct error *error);

#endif
