/* The edits that led from the model's file to the open model, and the way back. */
#ifndef ENGINE_DEBUGGER_EDITS_H
#define ENGINE_DEBUGGER_EDITS_H

#include "engine/debugger/breakpoints.h"

struct debugger;

struct past_edit {
    char *command, *summary;

    /* With the model before it. They keep only the inputs, values and breakpoints that the edit
     * dropped, which undoing it brings back. */
    struct runtime *runtime;
    struct breakpoints breakpoints;
};

void past_edit_free(struct past_edit *edit);

/* Zero-initialised is empty. */
struct edit_history {
    VECTOR(struct past_edit) list; /* the oldest first */
    size_t saved;                  /* so many of them are in a file */
    bool *edited; /* by node id: it is new, or differs from the file's; NULL without edits */
};

void edit_history_clear(struct edit_history *history);

static inline size_t edit_history_unsaved(const struct edit_history *history)
{
    return history->list.count - history->saved;
}

/* Opens a revision of the open model, and restarts. Inputs, samples, feeds, values that were set,
 * breakpoints and the run mode carry over, and a line in `notes` names each that cannot. It takes
 * the model over, also on failure, which changes nothing. */
bool debugger_push_edit(struct debugger *debugger, struct model *model, const char *command,
                        const char *summary, struct text *notes, struct error *error);

/* Goes back to the model before the last edit, of which there must be one, in the same way. */
bool debugger_undo_edit(struct debugger *debugger, struct text *notes, struct error *error);

#endif
