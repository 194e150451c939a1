/* Carries out command lines against one debugger, for any front end. */
#ifndef SRC_COMMANDS_SESSION_H
#define SRC_COMMANDS_SESSION_H

#include "engine/analysis/policy.h"
#include "engine/debugger/debugger.h"
#include "engine/devices/device.h"
#include "engine/report/reply.h"
#include "src/commands/scripts.h"
#include "src/commands/transcript.h"
#include "views/draw/drawing.h"

/* The highest wins. */
enum exit_code { EXIT_FINE, EXIT_FOUND, EXIT_USAGE, EXIT_NODE };

/* What a shell command may use. A front end that allows none, as the fuzzer, leaves it at 0. */
enum shell_access {
    SHELL_NONE,
    SHELL_CAPTURED, /* its output goes into the reply */
    SHELL_OUTPUT,   /* it writes to our standard output */
    SHELL_TERMINAL, /* and reads our standard input */
};

struct display {
    int number;
    char *expression;
};

/* It belongs to the debugger's thread, and must stay where it is. */
struct session {
    struct devices devices;
    struct debugger debugger;
    struct viewport viewport; /* for pictures; the front end keeps it up to date */
    struct policy policy;     /* borrowed */
    struct roofline roofline;
    enum exit_code code;
    int chosen_code; /* by `exit N`, or -1 */
    bool quitting;
    int quit_grace;    /* typed lines for which `quit` has asked about unsaved edits already */
    bool keep_going;   /* a script goes on after an error */
    bool typed;        /* the line in hand was typed at a prompt, or follows from one that was */
    bool interrupted;  /* the last command was */
    bool is_demo;      /* the model has no file */
    bool said_ignored; /* since the model was opened */
    bool said_made_up; /* since the inputs last changed */
    char *repeated;    /* the line that Enter repeats, or NULL */
    VECTOR(struct display) displays;
    int last_display;
    struct scripts scripts;
    struct log log;
    enum shell_access shell;
    int pipes; /* that the command in hand runs inside */
};

void session_init(struct session *session, struct settings settings);
void session_destroy(struct session *session);

/* Runs one line, and clears the cancel flag afterwards. The reply has "command" and "ok", with
 * "error" and "notes" (a list of strings) where there are any; its own text shows neither. The
 * caller frees it. A line with no command gives NULL; so does a lack of memory, which `code` then
 * shows.
 *
 * Where the reply has "more", commands follow from it: those of a `source` or of a breakpoint. A
 * NULL line runs the next of them, whose reply has its "_line". Any other line gives them up. */
struct reply *session_run(struct session *session, const char *line);

/* The same for a line that was typed: an empty one repeats a step. */
struct reply *session_run_typed(struct session *session, const char *line);

/* The same for a command and its arguments, which are taken as they are, comment signs included. */
struct reply *session_run_command(struct session *session, const char *command,
                                  const char *arguments);

/* The styled text of a reply's notes and error, in whole lines. */
void session_messages(const struct reply *reply, struct text *out);

bool reply_is_ok(const struct reply *reply);
bool reply_has_more(const struct reply *reply);

#endif
