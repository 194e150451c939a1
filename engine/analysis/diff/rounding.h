/* Experiments on whether the way in which numbers are rounded explains a difference. */
#ifndef ENGINE_ANALYSIS_DIFF_ROUNDING_H
#define ENGINE_ANALYSIS_DIFF_ROUNDING_H

#include "engine/analysis/diff/trial.h"

/* Tries TF32, wider and narrower types and float16 sums. Where one of them gives the other side's
 * result, it sets `cause`. */
bool rounding_find_cause(const struct trial *trial, struct cause *cause, struct error *error);

/* The same for the suspects of a diff. It serves as the `explain` of a `struct other_kind`. */
bool rounding_explain(struct other_side *side, struct diff *diff, struct arena *arena,
                      struct text *notes, struct error *error);

/* Whether a change in the last bits of the suspects' results moves the last of them as far as the
 * other side is. If so, `*amplifier` is the first node whose integers that changes. */
bool rounding_find_amplifier(struct other_side *side, const struct diff *diff,
                             const struct node **amplifier, struct error *error);

#endif
