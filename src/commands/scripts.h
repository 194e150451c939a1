/* Lines that wait to be run, from `source` and from a breakpoint's commands, and the lines that are
 * being recorded between `commands` and `end`. */
#ifndef SRC_COMMANDS_SCRIPTS_H
#define SRC_COMMANDS_SCRIPTS_H

#include <sys/stat.h>

#include "engine/base/memory.h"
#include "engine/base/text.h"

#define BLANKS " \t\r\n"

struct script {
    struct arena arena;
    char *rest;       /* from its next command on */
    const char *path; /* NULL for a breakpoint's commands */
    struct stat file;
    int line, next_line; /* the numbers of the one that runs, and of `rest` */
};

struct recording {
    bool on;
    bool typed;   /* then the keys of the full screen are not recorded */
    size_t depth; /* of the scripts, where it began */
    int nesting;  /* of further `commands` inside it */
    VECTOR(int) breakpoints;
    struct text lines;
};

/* Zero-initialised is empty. */
struct scripts {
    VECTOR(struct script) stack; /* the innermost last */
    size_t floor;                /* those below it wait for a `pipe` to end */
    struct recording recording;
};

void scripts_destroy(struct scripts *scripts);

/* A line's length up to a comment: a # with blanks or ends on both sides, outside quotes, or at the
 * start. #12 is a node. */
size_t script_code_length(const char *line);

/* Their lines come before all that wait. A file that is already running is refused. */
bool scripts_add_file(struct scripts *scripts, const char *path, struct error *error);
bool scripts_add_lines(struct scripts *scripts, const char *lines, struct error *error);

/* The script whose line is running, or NULL. */
struct script *scripts_current(const struct scripts *scripts);
bool scripts_have_more(const struct scripts *scripts);

/* The next command, or NULL. It lasts until the scripts change. */
const char *scripts_next(struct scripts *scripts);

/* Gives up the current script, or all. */
void scripts_drop_current(struct scripts *scripts);
void scripts_drop_all(struct scripts *scripts);

void recording_end(struct recording *recording);

#endif
