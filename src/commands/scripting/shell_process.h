/* Runs one line in the user's shell, and waits for it. */
#ifndef SRC_COMMANDS_SCRIPTING_SHELL_PROCESS_H
#define SRC_COMMANDS_SCRIPTING_SHELL_PROCESS_H

#include "src/commands/session.h"

struct shell_job {
    const char *line;         /* NULL for a shell with its own prompt */
    const struct text *input; /* or NULL */
    enum shell_access access;
    bool captures_errors; /* with the output; otherwise they go to our standard error */
    const atomic_bool *cancel;

    struct text output; /* where it is captured; the caller frees it */
    bool cut_short;     /* it wrote more than is kept */
    int status;         /* 128 and the signal's number, where one ended it */
};

/* False where it could not start or was interrupted; a status other than 0 is no failure. */
bool shell_run(struct shell_job *job, struct error *error);

#endif
