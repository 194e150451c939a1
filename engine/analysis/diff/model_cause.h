/* Why another model gives another result: experiments with its weights and its nodes. */
#ifndef ENGINE_ANALYSIS_DIFF_MODEL_CAUSE_H
#define ENGINE_ANALYSIS_DIFF_MODEL_CAUSE_H

#include "engine/analysis/diff/other_run.h"

/* The `explain` of another model. It also lists that model's nodes that stand for the suspects. */
bool model_cause_explain(struct other_side *side, struct diff *diff, struct arena *arena,
                         struct text *notes, struct error *error);

#endif
