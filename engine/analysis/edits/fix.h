/* Repairs the findings that have one safe repair, and checks again until none is left. */
#ifndef ENGINE_ANALYSIS_EDITS_FIX_H
#define ENGINE_ANALYSIS_EDITS_FIX_H

#include "engine/analysis/edits/series.h"
#include "engine/analysis/findings.h"

/* What `fix` would do about a finding, as a phrase; NULL where it has no repair. */
const char *fix_describe(const struct facts *facts, const struct finding *finding);

struct fix_request {
    bool (*wants)(void *context, const struct model *model, const struct finding *finding);

    /* Told of each finding that was repaired, with the phrase, and in the end of each that is left,
     * with the reason. A finding is of the model as it was at that point. */
    void (*fixed)(void *context, const struct finding *finding, const char *what);
    void (*left)(void *context, const struct finding *finding, const char *why);
    void *context;
};

/* Each kind of repair is a step of the series. One that is refused leaves its findings, so it fails
 * only where the work could not be done. */
bool fix_model(struct series *series, const struct fix_request *request, struct error *error);

#endif
