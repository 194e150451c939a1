/* `diff --all`: the worst of each tensor over all samples, and the sample that shows it best. */
#ifndef ENGINE_ANALYSIS_DIFF_DIFF_SAMPLES_H
#define ENGINE_ANALYSIS_DIFF_DIFF_SAMPLES_H

#include "engine/analysis/diff/diff.h"

struct survey {
    int64_t visited, over; /* samples */
    int64_t guilty;        /* the one that is left loaded */
    struct top_one top_one;
};

/* As `diff_run` on the guilty sample, but the rows have the worst figures of them all. */
bool diff_samples(struct diff *diff, struct survey *survey, struct debugger *debugger,
                  const struct other_request *request, struct tolerance tolerance,
                  struct arena *arena, struct text *notes, struct error *error);

#endif
