/* Runs of a model aside from the user's: on the CPU, in its own types, and with nothing set. */
#ifndef ENGINE_ANALYSIS_EDITS_DRY_RUN_H
#define ENGINE_ANALYSIS_EDITS_DRY_RUN_H

#include "engine/debugger/debugger.h"

/* It must stay where it is. Dry runs are closed in the opposite order to that of opening them. */
struct dry_run {
    struct runtime *runtime;
    struct arena arena; /* holds the runs and values that were handed out */

    bool (*outer_reclaim)(void *owner);
    void *outer_owner;
};

/* It has the user's inputs and fixed axes where they fit the model; the others are made up. It is
 * to be closed after a failure too. */
bool dry_run_open(struct dry_run *dry_run, struct debugger *debugger, const struct model *model,
                  struct error *error);
void dry_run_close(struct dry_run *dry_run);

/* The value of an input, which is made up if need be; or NULL. */
struct value *dry_run_input(struct dry_run *dry_run, const struct edge *input, struct error *error);

/* Gives an input this value. False, with ERROR_USAGE, where it does not take it as it is. */
bool dry_run_give(struct dry_run *dry_run, const struct edge *input, const struct value *value,
                  struct error *error);

/* A run in which nothing has been computed yet. `inputs` are by index, and are taken in place of
 * its own; they may be NULL. NULL means no memory. */
struct graph_run *dry_run_start(struct dry_run *dry_run, struct value *const *inputs,
                                struct error *error);

/* The values of edges of the model's own graph; NULL where the work could not be done. An item is
 * NULL where the model fails before it, and `failure` then tells why for the first. */
struct value **dry_run_values(struct dry_run *dry_run, struct graph_run *run,
                              const struct edge *const *edges, int count, struct error *failure,
                              struct error *error);

#endif
