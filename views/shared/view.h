/* What the screen's parts share: its state, the requests that keys stand for, and the views. */
#ifndef VIEWS_SHARED_VIEW_H
#define VIEWS_SHARED_VIEW_H

#include "views/graph/outline.h"
#include "views/shared/sheet.h"
#include "views/terminal/line_editor.h"
#include "views/terminal/terminal.h"
#include "engine/debugger/worker.h"

enum view_id {
    VIEW_GRAPH,
    VIEW_TENSOR,
    VIEW_WEIGHTS,
    VIEW_PROFILE,
    VIEW_DIFF,
    VIEW_PROBLEMS,
    VIEW_MODEL,
    VIEW_CONSOLE,
    VIEW_HELP,
    VIEW_COUNT
};

enum request {
    REQUEST_NONE,
    REQUEST_UP,
    REQUEST_DOWN,
    REQUEST_LEFT,
    REQUEST_RIGHT,
    REQUEST_PAGE_UP,
    REQUEST_PAGE_DOWN,
    REQUEST_FIRST,
    REQUEST_LAST,
    REQUEST_OPEN,
    REQUEST_BACK,
    REQUEST_SEARCH,
    REQUEST_NEXT_MATCH,
    REQUEST_FORMER_MATCH,
    REQUEST_PROMPT,
    REQUEST_CONSOLE,
    REQUEST_HELP,
    REQUEST_MOUSE,
    REQUEST_INTERRUPT,
    REQUEST_QUIT,
    REQUEST_BREAK,
    REQUEST_UNTIL,
    REQUEST_NEXT_MODE,
    REQUEST_FORMER_MODE,
    REQUEST_FOLD,
    REQUEST_FOLD_ALL,
    REQUEST_UNFOLD_ALL,
    REQUEST_CONSTANTS,
    REQUEST_POSITION,
    REQUEST_PRODUCER,
    REQUEST_READER,
    REQUEST_SIBLING,
    REQUEST_NEXT_PORT,
    REQUEST_FORMER_PORT,
    REQUEST_DETAIL,
    REQUEST_DETAIL_UP,
    REQUEST_DETAIL_DOWN,
    REQUEST_NEXT_PLANE,
    REQUEST_FORMER_PLANE,
    REQUEST_AXIS_DOWN,
    REQUEST_AXIS_ACROSS,
    REQUEST_TRANSPOSE,
    REQUEST_INDEX,
    REQUEST_FORMAT,
    REQUEST_NONFINITE,
    REQUEST_LARGEST,
    REQUEST_SMALLEST,
    REQUEST_PIN,
    REQUEST_EXPRESSION,
    REQUEST_REVERSE,
    REQUEST_MEASURE,
    REQUEST_DIFFERENCE,
};

struct graph_view {
    struct outline outline;
    struct list list;
    int selected;          /* an item */
    int port;              /* the selected node's chosen tensor, inputs first; or -1 */
    struct tally *tallies; /* by item */
    bool tallied;
    double longest;              /* of the rows' times */
    const struct edge *followed; /* by the last jump to a reader */
    int measured_for, title_width,
        type_width; /* the listing's width, and its widest texts so far */
    bool hides_detail;
    int detail_top;
};

enum tensor_mode { MODE_HEAT, MODE_VALUES, MODE_TILES, MODE_IMAGE, MODE_HISTOGRAM, MODE_COUNT };

struct tensor_view {
    const struct edge *edge; /* one of these two, or neither */
    char *expression;
    bool pinned;
    enum tensor_mode mode; /* as chosen; a tensor that it does not suit is shown in another */
    enum tensor_mode shown;
    bool is_chosen; /* else each tensor is shown as suits it best */
    char format;
    enum request seeking; /* an element that is being looked for, or REQUEST_NONE */

    /* Of the value last drawn. */
    bool has_shape, has_numbers;
    struct shape shape;
    struct slicing slicing;
    int64_t top, left;              /* of the grid */
    int64_t page;                   /* rows in sight */
    int64_t step_down, step_across; /* elements that an arrow moves by */
    int64_t wrapped;                /* the length of a row, where a vector is drawn in several */
    int tiles_across;
};

enum grouping { BY_NODE, BY_OPERATOR, BY_SCOPE, GROUPING_COUNT };

/* Where typed characters go. */
enum focus { FOCUS_VIEW, FOCUS_PROMPT, FOCUS_SEARCH, FOCUS_INDEX };

enum { MOST_PLACES = 64 };

struct place {
    enum view_id view;
    int item;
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
    bool needs_redraw; /* drawing has moved something that was already drawn */

    int commands;                /* sent and not yet back */
    struct label doing;          /* the latest of them */
    double busy_since;           /* of the job in hand */
    bool is_moving;              /* that job has shown the run's progress */
    bool tensor_query_abandoned; /* the open look was cancelled as of no use */
    struct label notice;         /* in place of the hints, until the next key */

    enum view_id view;
    struct graph_view graph;
    struct tensor_view tensor;
    struct sheet sheets[VIEW_COUNT];
    struct reply *replies[VIEW_COUNT]; /* the latest that a view is made from, or NULL */
    bool stale[VIEW_COUNT];            /* inputs or values have changed since that reply */
    uint64_t revision;                 /* the debugger's, when the last command ended */
    enum grouping grouping;
    bool checked;                     /* `check` has been sent for this model */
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

/* All but the name may be NULL. */
struct view {
    const char *name;
    void (*fill)(struct screen *screen, struct sheet *sheet);
    void (*draw)(struct screen *screen, struct rect rect);       /* with its caption */
    bool (*handle)(struct screen *screen, enum request request); /* false hands the request back */
};

extern const struct view view_graph, view_tensor, view_weights, view_profile, view_diff,
    view_problems, view_model, view_console, view_help;
extern const struct view *const views[VIEW_COUNT];

/* screen.c */
void screen_send(struct screen *screen, enum job_kind kind, const char *line);
void screen_interrupt(struct screen *screen);

/* input.c */
void input_handle(struct screen *screen, struct press press);
void screen_show(struct screen *screen, enum view_id view);
void screen_remember_place(struct screen *screen);
void screen_open_prompt(struct screen *screen, const char *text);

/* The view's rows, filled if need be. */
struct sheet *screen_sheet(struct screen *screen, enum view_id view);

/* frame.c */
void frame_draw(struct screen *screen);

/* The view whose tab lies in that column, or VIEW_COUNT. */
enum view_id frame_tab_at(const struct screen *screen, int x);

/* Takes a line off the top for a rule, and returns a pen for the words in it. */
struct pen frame_caption(struct screen *screen, struct rect *rect);

/* A caption with the sheet's filter before it, and a warning where the sheet is stale. */
void frame_sheet_caption(struct screen *screen, struct rect *rect, const char *caption);

/* For a view with nothing to show. */
void frame_explain(struct screen *screen, struct rect rect, enum style style, const char *message);

/* console.c */
void console_add(struct screen *screen, const char *styled);
void console_echo(struct screen *screen, const char *line);
int console_height(const struct screen *screen);
void console_draw(struct screen *screen, struct rect rect);

/* graph_view.c */
bool graph_reset(struct screen *screen);
void graph_free(struct graph_view *graph);
void graph_follow_run(struct screen *screen);
void graph_go_to(struct screen *screen, struct target target);
void graph_select(struct screen *screen, int item);
bool graph_item_matches(const struct screen *screen, int item, const char *text);

/* The selected node, and the tensor that is chosen or else its first output. */
struct target graph_target(const struct screen *screen);

/* tensor_view.c. Either of `edge` and `expression` may be NULL. */
void tensor_set_subject(struct screen *screen, const struct edge *edge, const char *expression);
void tensor_follow_run(struct screen *screen);
void tensor_go_to_index(struct screen *screen, const char *text);
bool tensor_has_mode(const struct tensor_view *view, enum tensor_mode mode);

/* tensor_draw.c and tensor_grid.c */
void tensor_draw(struct screen *screen, struct rect rect);
void tensor_draw_grid(struct screen *screen, struct rect rect, const struct value *tensor,
                      const struct tensor_query *summary);

/* Reading the replies that views are made from; `object` may be NULL. What is missing is NULL, ""
 * or NaN. */
const struct reply *field_first(const struct reply *object, const char *key);
const char *field_text(const struct reply *object, const char *key);
double field_number(const struct reply *object, const char *key);
const struct node *field_node(const struct screen *screen, const struct reply *object,
                              const char *key);

/* A row's "node" and "tensor". */
struct target field_target(const struct screen *screen, const struct reply *object);

/* A node's id for a sheet, which sorts by position. */
struct field field_of_node(struct sheet *sheet, const struct node *node);

/* Its name, or else that of its first output. */
const char *node_title(const struct node *node);
const struct edge *node_first_output(const struct node *node);

#endif
