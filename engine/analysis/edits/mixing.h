/* Runs two different samples together and apart, to see whether they stay apart along an axis. */
#ifndef ENGINE_ANALYSIS_EDITS_MIXING_H
#define ENGINE_ANALYSIS_EDITS_MIXING_H

#include "engine/debugger/debugger.h"

struct mixing {
    enum { SAMPLES_UNTRIED, SAMPLES_APART, SAMPLES_MIX } result;
    const struct node *node; /* the first at which they mix; it may be NULL even then */
    struct label reason;     /* why they were not tried */
};

/* The first of `sizes` is the axis, with the size of one sample; the rest are held as they are. It
 * fails where the model runs on each sample alone, and not on both. */
bool find_mixing(struct debugger *debugger, const struct model *model,
                 const struct assumptions *sizes, struct mixing *mixing, struct error *error);

/* Whether an axis looks like one of samples. Along a sequence or a picture, mixing is meant. */
bool axis_is_batch(const struct model *model, const char *name);

#endif
