/* Every fault that shows without running. The inputs that the user has given play no part. */
#ifndef ENGINE_ANALYSIS_CHECK_CHECK_H
#define ENGINE_ANALYSIS_CHECK_CHECK_H

#include "engine/analysis/findings.h"
#include "engine/exec/runtime.h"

/* Names, order, operators, missing data, and inputs and outputs that are not connected. */
void check_structure(const struct facts *facts, struct findings *findings);

/* Rules that fail, declarations that are wrong, and constants that pin a dynamic axis. */
void check_shapes(const struct facts *facts, struct findings *findings);

/* Both, and the weights' values, sorted. */
bool check_model(struct runtime *runtime, struct findings *findings, struct error *error);

#endif
