/* Pictures that were not prepared as the model's preprocessor_config.json says. */
#ifndef ENGINE_ANALYSIS_DIAGNOSE_INPUT_RANGE_H
#define ENGINE_ANALYSIS_DIAGNOSE_INPUT_RANGE_H

#include "engine/analysis/findings.h"
#include "engine/exec/runtime.h"

/* Looks only at inputs that were given. Without a usable file, it finds nothing. */
void input_range_report(const struct runtime *runtime, struct findings *findings);

#endif
