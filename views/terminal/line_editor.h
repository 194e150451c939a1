/* readline with history and completion: on a terminal of its own, or fed keys by the screen.
 *
 * readline is one per process, and so only one editor may be open. */
#ifndef VIEWS_TERMINAL_LINE_EDITOR_H
#define VIEWS_TERMINAL_LINE_EDITOR_H

#include <stdio.h>

#include "views/terminal/host.h"

struct line_editor {
    const struct host *host;
    const struct facts *facts;  /* for completion; the owner keeps it up to date */
    struct completions matches; /* what Tab has found, where that is for the screen to list */

    FILE *sink;        /* takes what readline would write to the screen's terminal */
    const char *input; /* the rest of the key being fed */
    char *line;
    bool finished;
};

/* The prompt is written to `output`; with NULL, the editor is fed and writes nothing. */
bool line_editor_open(struct line_editor *editor, const struct host *host, FILE *output);
void line_editor_close(struct line_editor *editor);

/* Waits for a line, which the caller frees; NULL at the end of input. Where SIGINT sets
 * `*interrupted`, what was typed is dropped and the flag cleared. */
char *line_editor_read(struct line_editor *editor, atomic_bool *interrupted);

/* Takes the bytes of one key. Returns the line that it finishes, to be freed, or NULL. */
char *line_editor_feed(struct line_editor *editor, const char *key);

/* Ends any search, and replaces what was typed. */
void line_editor_reset(struct line_editor *editor, const char *text);

/* What to draw. `point` counts bytes. */
struct line_state {
    const char *prompt, *line;
    int point;
};

struct line_state line_editor_state(void);

#endif
