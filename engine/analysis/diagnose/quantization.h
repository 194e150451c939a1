/* Finds a QuantizeLinear that loses a tensor, or a part of one, that matters. */
#ifndef ENGINE_ANALYSIS_DIAGNOSE_QUANTIZATION_H
#define ENGINE_ANALYSIS_DIAGNOSE_QUANTIZATION_H

#include "engine/analysis/diagnose/node_event.h"

/* True where it has added a finding. */
bool quantization_watch(struct node_event *event, struct findings *findings);

#endif
