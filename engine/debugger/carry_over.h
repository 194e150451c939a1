/* What the user has set up, on its way to a model that was read again. */
#ifndef ENGINE_DEBUGGER_CARRY_OVER_H
#define ENGINE_DEBUGGER_CARRY_OVER_H

#include "engine/debugger/debugger.h"

/* Gives `runtime` the debugger's run mode, inputs and feeds, and `breakpoints` its breakpoints. A
 * line in `notes` names each that no longer applies. It fails only for lack of memory. */
bool carry_over(const struct debugger *debugger, struct runtime *runtime,
                struct breakpoints *breakpoints, struct text *notes, struct error *error);

#endif
