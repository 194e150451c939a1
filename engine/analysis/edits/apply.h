/* Puts an edited model in the place of the open one, once it has been checked and tried. */
#ifndef ENGINE_ANALYSIS_EDITS_APPLY_H
#define ENGINE_ANALYSIS_EDITS_APPLY_H

#include "engine/debugger/debugger.h"

enum edit_effect {
    EXPECT_SAME,     /* the edit is refused where a run shows other outputs */
    EXPECT_ANYTHING, /* a run only shows how far they moved */
    EXPECT_UNTRIED,  /* nothing is run */
};

/* What a run of both models showed. The later, the less reassuring. */
enum proof_result { OUTPUTS_IDENTICAL, OUTPUTS_CLOSE, OUTPUTS_UNKNOWN, OUTPUTS_CHANGED };

struct proof {
    enum proof_result result;
    double max_abs;      /* NaN where nothing was compared */
    struct label detail; /* why it is unknown, or what changed */
    bool still_fails;    /* it is unknown since neither model runs */
};

/* Nodes at any depth. */
struct node_changes {
    int64_t added, removed, changed;
};

struct edit_request {
    struct model *model;           /* the result of the edit: see engine/edit/edit.h */
    const char *command, *summary; /* for the list of edits */
    enum edit_effect expectation;
};

struct edit_outcome {
    struct node_changes nodes;
    struct proof proof;
};

/* `edit_admit`, `edit_prove` and `debugger_push_edit`. It takes the model over, also on failure,
 * which changes nothing. The old model lives on until the edit is undone. */
bool edit_apply(struct debugger *debugger, const struct edit_request *request,
                struct edit_outcome *outcome, struct text *notes, struct error *error);

/* Fails where `model` has a fault that runtimes refuse and that `old` had not. */
bool edit_admit(const struct model *old, const struct model *model, struct error *error);

/* Runs both on the user's inputs, or on made-up ones with the sizes in `axes`, and compares each
 * output with the old model's tensor of that name. It fails where the new model cannot run and the
 * old one can, and where `expectation` is not met. */
bool edit_prove(struct debugger *debugger, const struct model *old, const struct model *model,
                enum edit_effect expectation, const struct assumptions *axes, struct proof *proof,
                struct error *error);

/* False means no memory. */
bool edit_count_changes(const struct model *old, const struct model *model,
                        struct node_changes *changes);

#endif
