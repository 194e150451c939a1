/* What the screen and the line editor need from the program around them. */
#ifndef VIEWS_TERMINAL_HOST_H
#define VIEWS_TERMINAL_HOST_H

#include "engine/debugger/worker.h"
#include "views/draw/drawing.h"

#define PROMPT "(onnxview) "

struct host_command {
    const char *group, *name, *alias, *summary;
    char key; /* that runs it, or 0 */
};

/* Zero-initialised is empty. The strings are malloc'd. */
struct completions {
    VECTOR(char *) list;
};

/* Adds a copy. */
bool completions_add(struct completions *strings, const char *string);
void completions_free(struct completions *strings);

struct host {
    struct debugger *debugger;
    void *context;

    /* On the debugger's thread. To a reply it adds "_view", the name of the view that the command
     * feeds; "_computes", whether the command may run nodes; and "_quit" where the session ends. */
    line_runner *run;

    /* On any thread: adds what could stand for `word`, which follows `before` on the line. `facts`
     * may be NULL. */
    void (*complete)(const struct facts *facts, const char *before, const char *word,
                     struct completions *matches);

    /* On any thread: the command table, by position; false after the last. */
    bool (*command)(size_t index, struct host_command *command);

    const char *history_path; /* or NULL */
};

#endif
