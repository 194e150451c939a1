/* What the user has set up, on its way to a model that was read again or edited. */
#ifndef ENGINE_DEBUGGER_CARRY_OVER_H
#define ENGINE_DEBUGGER_CARRY_OVER_H

#include "engine/debugger/debugger.h"
#include "engine/model/write/match.h"

struct carry_request {
    /* From the open model to a revision of it, in which things follow their node and values that
     * were set stay. NULL for a model that was read again, in which they go by what was typed. */
    const struct model_match *match;
    const struct past_edit *undone; /* what this had dropped comes back; or NULL */
    struct text *notes;             /* a line names each thing that no longer applies */
};

/* Gives `runtime` the debugger's run mode, inputs and feeds, and `breakpoints` its breakpoints. It
 * fails only for lack of memory. */
bool carry_over(const struct debugger *debugger, struct runtime *runtime,
                struct breakpoints *breakpoints, const struct carry_request *request,
                struct error *error);

/* Once the debugger has opened the revision: leaves in `edit` only what was not carried over. */
void carry_keep_dropped(const struct debugger *debugger, const struct model_match *match,
                        struct past_edit *edit);

/* Opens the model and takes it over, as `debugger_open` does. Without a `request`, nothing carries
 * over. The runtime and the breakpoints that it had go to `before`, unless it fails. */
bool debugger_switch(struct debugger *debugger, struct model *model,
                     const struct carry_request *request, struct past_edit *before,
                     struct error *error);

#endif
