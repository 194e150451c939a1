#include "engine/debugger/edits.h"

#include <stdlib.h>
#include <string.h>

#include "engine/debugger/carry_over.h"

void past_edit_free(struct past_edit *edit)
{
    free(edit->command);
    free(edit->summary);
    breakpoints_clear(&edit->breakpoints);
    runtime_free(edit->runtime);
}

void edit_history_clear(struct edit_history *history)
{
    while (history->list.count)
        past_edit_free(&history->list.items[--history->list.count]);
    free(history->list.items);
    free(history->edited);
    *history = (struct edit_history){ 0 };
}

/* NULL means no memory. */
static bool *find_edited(const struct model *model, const struct model *original)
{
    struct arena arena = { 0 };
    struct model_match match;
    bool *edited = model_match(&match, model, original, &arena)
                       ? calloc(model->nodes.count + 1, sizeof *edited)
                       : NULL;
    for (size_t i = 0; edited && i < model->nodes.count; i++)
        edited[i] = !match.nodes[i] || !node_unchanged(match.nodes[i], model->nodes.items[i]);
    arena_free(&arena);
    return edited;
}

/* It borrows the model. `before` gets what the debugger had, and keeps what was dropped. */
static bool open_revision(struct debugger *debugger, const struct model *model,
                          const struct past_edit *undone, struct past_edit *before,
                          struct text *notes, struct error *error)
{
    struct arena arena = { 0 };
    struct model_match match;
    bool ok =
        (model_match(&match, debugger->runtime->model, model, &arena) || error_no_memory(error)) &&
        debugger_switch(debugger, model_retain(model),
                        &(struct carry_request){ &match, undone, notes }, before, error);
    if (ok)
        carry_keep_dropped(debugger, &match, before);
    arena_free(&arena);
    return ok;
}

bool debugger_push_edit(struct debugger *debugger, struct model *model, const char *command,
                        const char *summary, struct text *notes, struct error *error)
{
    struct edit_history *history = &debugger->edits;
    const struct runtime *first =
        history->list.count ? history->list.items[0].runtime : debugger->runtime;
    struct past_edit edit = { .command = strdup(command), .summary = strdup(summary) };
    bool *edited = find_edited(model, first->model);
    bool ok = (edit.command && edit.summary && edited &&
               array_reserve((void *)&history->list.items, &history->list.capacity,
                             history->list.count + 1, sizeof edit)) ||
              error_no_memory(error);
    ok = ok && open_revision(debugger, model, NULL, &edit, notes, error);
    model_close(model);
    if (!ok) {
        past_edit_free(&edit);
        free(edited);
        return false;
    }
    history->list.items[history->list.count++] = edit;
    free(history->edited);
    history->edited = edited;
    return true;
}

bool debugger_undo_edit(struct debugger *debugger, struct text *notes, struct error *error)
{
    struct edit_history *history = &debugger->edits;
    struct past_edit *last = &history->list.items[history->list.count - 1], undone = { 0 };
    const struct model *model = last->runtime->model;
    bool *edited = NULL;
    if (history->list.count > 1 &&
        !(edited = find_edited(model, history->list.items[0].runtime->model)))
        return error_no_memory(error);
    if (!open_revision(debugger, model, last, &undone, notes, error)) {
        free(edited);
        return false;
    }
    past_edit_free(&undone);
    past_edit_free(last);
    /* No file holds the model as it is now. */
    if (history->saved > --history->list.count)
        history->saved = 0;
    free(history->edited);
    history->edited = edited;
    return true;
}
