/* What all views share of the screen, and what they may ask of it. */
#ifndef VIEWS_SHARED_SCREEN_STATE_H
#define VIEWS_SHARED_SCREEN_STATE_H

#include "engine/debugger/worker.h"
#include "views/shared/view.h"
#include "views/terminal/line_editor.h"
#include "views/terminal/terminal.h"

/* Where typed characters go. */
enum focus { FOCUS_VIEW, FOCUS_PROMPT, FOCUS_SEARCH, FOCUS_INDEX };

enum { MOST_PLACES = 64, NO_PLACE = -1 };

/* A view, with what the screen keeps for it. */
struct tab {
    const struct view *view;
    void *state; /* the view's own */
    struct sheet sheet;
    struct reply *reply; /* the latest that it is made from, or NULL */
    bool stale;          /* inputs or values have changed since that reply */
};

struct place {
    struct tab *tab;
    int place;
};

struct screen {
    const struct host *host;
    struct canvas canvas;
    struct worker worker;
    struct line_editor editor;
    struct tensor_queries queries;
    struct snapshot *snapshot;
    double parameters; /* of the model */
    bool quitting, has_mouse;
    int quit_grace;    /* keys for which q has asked about unsaved edits already */
    bool needs_redraw; /* drawing has moved something that was already drawn */

    int commands;         /* sent and not yet back */
    struct label doing;   /* the latest of them */
    double busy_since;    /* of the job in hand */
    bool is_moving;       /* that job has shown the run's progress */
    bool query_abandoned; /* the open query was cancelled as of no use */
    struct label notice;  /* in place of the hints, until the next key */

    struct tab *tabs, *front;
    int tab_count, numbered_count; /* the numbered tabs come first */
    int divider;       /* the column in which the view in front drew an upright rule, or -1 */
    uint64_t revision; /* the debugger's, when the last command ended */
    struct place places[MOST_PLACES]; /* to go back to */
    int place_count;

    enum focus focus;
    struct label typed;  /* a search or an index */
    struct label search; /* that n repeats, or "" */
    int search_origin;
    bool search_failed;
    int latest_lines;   /* in the console, since the last command began */
    int console_offset; /* lines scrolled back at the prompt */
    bool shows_error;   /* the last command failed, and no key has been pressed since */
};

/* `view` is one of the screen's. */
struct tab *screen_tab(const struct screen *screen, const struct view *view);

/* The view's rows, filled if need be. */
struct sheet *screen_sheet(struct screen *screen, const struct view *view);

/* Brings a view to the front, and remembers the way back. */
void screen_show(struct screen *screen, const struct view *view);

/* Shows a node or a tensor in the first view, which lists the graph. */
void screen_go_to(struct screen *screen, struct target target);

/* Esc will return to the view in front and, unless it is NO_PLACE, to that place in it. */
void screen_remember_place(struct screen *screen, int place);

void screen_open_prompt(struct screen *screen, const char *text);

/* Has the worker run a command. */
void screen_send(struct screen *screen, enum job_kind kind, const char *line);
void screen_interrupt(struct screen *screen);

#endif
