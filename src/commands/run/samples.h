/* Going through all samples, for the commands that take --all. */
#ifndef SRC_COMMANDS_RUN_SAMPLES_H
#define SRC_COMMANDS_RUN_SAMPLES_H

#include "src/commands/command.h"

/* Loads each sample from `first` on and calls `visit`, until that fails or sets `*stop`. The one
 * visited last stays loaded. Adds "samples", the number that were visited. */
bool samples_visit(struct invocation *invocation, int64_t first,
                   bool (*visit)(struct invocation *invocation, void *context, bool *stop),
                   void *context);

/* Loads one without a word on its conversions, which `samples` has told. What a `diff` has opened
 * stays open. */
bool samples_load_quietly(struct invocation *invocation, int64_t index);

#endif
