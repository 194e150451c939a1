/* Commands from options, files and pipes. Each returns whether more commands should follow. */
#ifndef SRC_BATCH_H
#define SRC_BATCH_H

#include <stdio.h>

#include "src/commands/session.h"
#include "src/options.h"

/* Opens the model and applies the options that stand for commands. Their messages are added to
 * `said`. */
bool batch_set_up(struct session *session, const struct options *options, struct text *said);

/* The commands of -c, -f and --ex, in the order given. */
bool batch_run_actions(struct session *session, const struct options *options);

/* Each line is answered before the next is read, so a program can drive it through pipes. */
bool batch_run_stream(struct session *session, const struct options *options, FILE *stream);

/* At the end of all commands: reports a `commands` that has swallowed the rest of them. */
void batch_finish(struct session *session);

#endif
