/* `check`, and then one run that watches everything. */
#ifndef ENGINE_ANALYSIS_DIAGNOSE_DIAGNOSE_H
#define ENGINE_ANALYSIS_DIAGNOSE_DIAGNOSE_H

#include "engine/analysis/findings.h"
#include "engine/debugger/debugger.h"

/* Restarts the run, and runs all that no unknown operator or missing weight blocks; `*blocked`
 * counts the other nodes. A node that fails is a finding. The findings come sorted. */
bool diagnose(struct debugger *debugger, struct findings *findings, int64_t *blocked,
              struct error *error);

/* The same without `check`, which reads every weight. It adds to `findings`. */
bool diagnose_run(struct debugger *debugger, struct findings *findings, int64_t *blocked,
                  struct error *error);

/* Moves the run to where the finding shows, if it showed in the run. */
bool diagnose_go_to(struct debugger *debugger, const struct finding *finding, struct error *error);

#endif
