/* Several edits, each checked and tried, that are opened and undone as one. */
#ifndef ENGINE_ANALYSIS_EDITS_SERIES_H
#define ENGINE_ANALYSIS_EDITS_SERIES_H

#include "engine/analysis/edits/apply.h"
#include "engine/analysis/edits/mixing.h"
#include "engine/edit/axes/axes.h"

struct series {
    struct debugger *debugger;
    bool untried;        /* nothing is run */
    struct facts *facts; /* of the model so far */
    struct proof proof;  /* the least reassuring so far */
    int steps;
};

/* It starts from the open model, and is to be ended after a failure too. */
bool series_begin(struct series *series, struct debugger *debugger, bool untried,
                  struct error *error);
void series_end(struct series *series);

static inline const struct model *series_model(const struct series *series)
{
    return series->facts->program->model;
}

/* Goes on to an edit of the model so far, and takes that over; NULL stands for one that has failed.
 * A failure leaves the series as it was. `axes` are as for `edit_prove`. */
bool series_add(struct series *series, struct model *model, enum edit_effect expectation,
                const struct assumptions *axes, struct error *error);

/* The same for `free_axis`, and then `find_mixing`, whose node is of the new model. With `strict`,
 * it fails where the samples of a batch mix. */
bool series_free_axis(struct series *series, struct freeing *freeing, bool strict,
                      struct mixing *mixing, struct error *error);

/* Opens the model so far, as `edit_apply` does. */
bool series_open(struct series *series, const char *command, const char *summary,
                 struct edit_outcome *outcome, struct text *notes, struct error *error);

#endif
