/* The command table, from which dispatch, completion, help and the manual's reference all come. */
#ifndef SRC_COMMANDS_COMMAND_H
#define SRC_COMMANDS_COMMAND_H

#include "engine/report/reply.h"
#include "src/commands/session.h"

/* One command being carried out. */
struct invocation {
    struct session *session;
    struct debugger *debugger;
    const struct model *model; /* NULL only for a command that needs none */
    const struct command *command;
    char *arguments;    /* what is left of the line, without blanks around it */
    const char *format; /* what follows the slash in print/x; "" for none */
    char **options;     /* see options.h */
    struct reply *reply;
    struct text notes;   /* a line each; they go to standard error, and into "notes" */
    struct arena *arena; /* lives as long as the reply */
    struct error *error;
    enum exit_code code; /* for a command that found something; a failure sets its own */
};

enum command_flags {
    COMMAND_NO_MODEL = 1,  /* it works with no model open */
    COMMAND_REPEATS = 2,   /* Enter on an empty line does it again */
    COMMAND_FORMAT = 4,    /* it takes /FORMAT */
    COMMAND_COMPUTES = 8,  /* it may run nodes, so it says when inputs were made up */
    COMMAND_VERBATIM = 16, /* a # in its arguments starts no comment */
};

/* What Tab offers for its arguments. */
enum completion_flags {
    COMPLETE_NODES = 1,
    COMPLETE_TENSORS = 2,
    COMPLETE_FILES = 4,
    COMPLETE_INPUTS = 8,
    COMPLETE_AXES = 16,
    COMPLETE_COMMANDS = 32,
    COMPLETE_SHELL = 64, /* only files whose names mean nothing else to a shell */
    COMPLETE_PIPE = 128, /* as a command line, and after a | as for a shell */
};

struct command_option {
    const char *name; /* with its dashes */
    const char
        *value; /* as the usage shows it; NULL where it takes none. Tab offers each of a|b. */
};

/* A table of them, for a command's row. */
#define OPTIONS(...) ((const struct command_option[]){ __VA_ARGS__, { 0 } })

struct command {
    const char *name;
    const char *alias;                    /* gdb's short form, or NULL */
    char key;                             /* that runs it in the full screen, or 0 */
    const char *usage;                    /* of the arguments, without the options */
    const struct command_option *options; /* ending with an empty one; or NULL */
    int release; /* that brought it, counted from 0: an abbreviation keeps meaning the oldest */
    const char *summary; /* a few words, for the list */
    const char *help;    /* sentences, in plain text */
    const char *example;
    unsigned flags;
    unsigned completes;
    const char *words; /* keywords among the arguments, separated by spaces; or NULL */
    const char *view;  /* the name of the full screen's view that its reply feeds, or NULL */

    /* Commands of two words, such as "edit dim", that its handler hands over to. They end with
     * NULL, and most commands have no such list. */
    const struct command *const *kinds;

    /* Fills in the reply and its layout. After a failure, what it had added is still shown. */
    bool (*handler)(struct invocation *invocation);
};

/* Groups stand in the order of the help, and several tables may share a title. */
struct command_group {
    const char *title;
    const struct command *commands; /* ending with an empty one */
};

/* Ends with an empty one. */
extern const struct command_group command_groups[];

/* By name, alias, or a prefix that only one command of the oldest release with such commands has.
 */
const struct command *command_find(const char *word, struct error *error);

/* One of the command's kinds, by its second word or a prefix of that; or NULL with the choices. */
const struct command *command_find_kind(const struct command *command, const char *word,
                                        struct error *error);
const char *command_kind_word(const struct command *kind);

#endif
