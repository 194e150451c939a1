/* `check`, and then one run that watches everything. */
#ifndef ENGINE_ANALYSIS_DIAGNOSE_DIAGNOSE_H
#define ENGINE_ANALYSIS_DIAGNOSE_DIAGNOSE_H

#include "engine/analysis/policy.h"
#include "engine/debugger/debugger.h"

/* Restarts the run, and runs all that no unknown operator or missing weight blocks; `*blocked`
 * counts the other nodes. A node that fails is a finding. The findings come sorted. */
bool diagnose(struct debugger *debugger, struct findings *findings, int64_t *blocked,
              struct error *error);

/* The same without `check`, which reads every weight. It adds to `findings`. */
bool diagnose_run(struct debugger *debugger, struct findings *findings, int64_t *blocked,
                  struct error *error);

/* The first sample that fails, or else the first with the gravest finding. */
struct guilty_sample {
    int64_t sample;
    int64_t visited, warned; /* samples */
};

/* Goes through the samples, and leaves that one loaded. */
bool diagnose_samples(struct debugger *debugger, const struct policy *policy,
                      struct guilty_sample *guilty, struct error *error);

/* Moves the run to where the finding shows, if it showed in the run. */
bool diagnose_go_to(struct debugger *debugger, const struct finding *finding, struct error *error);

#endif
