/* Two lesser things that `diagnose` follows: empty tensors, and float32 values beyond float16's
 * range. */
#ifndef ENGINE_ANALYSIS_DIAGNOSE_SYMPTOMS_H
#define ENGINE_ANALYSIS_DIAGNOSE_SYMPTOMS_H

#include "engine/analysis/diagnose/node_event.h"

struct symptoms {
    struct findings *findings;
    struct emptiness **empty; /* by edge id: where its emptiness began, or NULL */
    struct excess **over;     /* by edge id: where its range was first passed, or NULL */
    struct excess *excesses;  /* the latest first */
    bool *told_empty;         /* by edge id */
};

/* All lives in the findings' arena. False means no memory. */
bool symptoms_init(struct symptoms *symptoms, const struct model *model, struct findings *findings);
void symptoms_watch(struct symptoms *symptoms, struct node_event *event);

/* `failed` is the node that ended the run early, or NULL. */
void symptoms_report(struct symptoms *symptoms, const struct node *failed);

#endif
