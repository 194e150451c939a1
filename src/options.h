/* The command line. */
#ifndef SRC_OPTIONS_H
#define SRC_OPTIONS_H

#include "engine/analysis/policy.h"
#include "engine/debugger/debugger.h"

/* Something to do at the start, in the order given. */
struct action {
    enum action_kind {
        ACTION_SETTING, /* an option that stands for a command, and prints nothing */
        ACTION_COMMAND,
        ACTION_SCRIPT,
    } kind;
    const char *command; /* of a setting */
    const char *text;
};

struct options {
    const char *model; /* or NULL */
    struct settings settings;
    struct policy policy;
    VECTOR(struct action) actions;
    struct arena arena; /* holds the texts that were joined from several arguments */
    bool batch;         /* -c or -f: exit afterwards */
    bool plain, mouse, json, keep_going;
};

enum options_result { OPTIONS_GO_ON, OPTIONS_DONE, OPTIONS_WRONG };

/* Prints the help, the version or a complaint itself. The strings are borrowed from `argv`. */
enum options_result options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);

#endif
