/* Which findings give exit code 1, and which are waived: --fail-on and --ignore. */
#ifndef ENGINE_ANALYSIS_POLICY_H
#define ENGINE_ANALYSIS_POLICY_H

#include "engine/analysis/findings.h"

struct waiver {
    enum finding_code code;
    const char *pattern; /* borrowed; NULL for everywhere */
};

/* Zero-initialised, it fails on errors and waives nothing. */
struct policy {
    bool by_severity_given;
    enum severity least_failing;
    bool failing_codes[FINDING_CODE_COUNT];
    VECTOR(struct waiver) waivers;
};

/* SEVERITY or CODE, and CODE[:PATTERN]. A code fails as well as what the severity lets fail. */
bool policy_fail_on(struct policy *policy, const char *text, struct error *error);
bool policy_ignore(struct policy *policy, const char *text, struct error *error);

bool policy_waives(const struct policy *policy, const struct model *model,
                   const struct finding *finding);
bool policy_fails(const struct policy *policy, const struct finding *finding);

#endif
