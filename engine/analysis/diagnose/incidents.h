/* Each place where a NaN or an Inf first appears, and what becomes of it. */
#ifndef ENGINE_ANALYSIS_DIAGNOSE_INCIDENTS_H
#define ENGINE_ANALYSIS_DIAGNOSE_INCIDENTS_H

#include "engine/analysis/diagnose/taint.h"

struct incidents {
    struct findings *findings;
    struct taint *taints; /* by edge id */
    int *by_node;         /* the number of the node's own incident, from 1; or 0 */
    VECTOR(struct incident) list;
};

/* Starts with those of the inputs and of what the user has set. False means no memory. */
bool incidents_init(struct incidents *incidents, struct runtime *runtime,
                    struct findings *findings);
void incidents_watch(struct incidents *incidents, struct node_event *event);

/* Adds the findings. `failed` is the node that ended the run early, or NULL; `whole` says that
 * every output was computed. */
void incidents_report(struct incidents *incidents, const struct model *model,
                      const struct node *failed, bool whole);
void incidents_destroy(struct incidents *incidents, const struct model *model);

#endif
