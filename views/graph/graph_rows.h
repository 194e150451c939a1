/* The Graph view's own state, which only its files see. */
#ifndef VIEWS_GRAPH_GRAPH_ROWS_H
#define VIEWS_GRAPH_GRAPH_ROWS_H

#include "views/graph/graph_view.h"
#include "views/graph/outline.h"
#include "views/shared/caption.h"
#include "views/shared/reply_fields.h"

enum mark {
    MARK_NAN = HAS_NAN,
    MARK_INF = HAS_INF,
    MARK_NEXT = 4,
    MARK_BREAKPOINT = 8,
    MARK_WARNING = 16,
    MARK_ERROR = 32,
    MARK_EDITED = 64,
};

/* How the run stands with an item and all inside it. */
struct tally {
    float millis;
    int ran, timed; /* nodes */
    uint8_t own_marks, marks;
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
    bool shows_other_times; /* those of the runtime in the latest profile */
    int detail_top;
};

static inline struct graph_view *graph_view_of(const struct screen *screen)
{
    return screen_tab(screen, &view_graph)->state;
}

/* The rows of the latest profile, where that has another runtime's times; or NULL. */
const struct reply *graph_other_times(const struct screen *screen);

/* Brings the tallies, the rows and the list's selection up to date. */
void graph_update(struct screen *screen);

void graph_draw(struct screen *screen, struct rect rect);
/* Beside the listing the pane is tall, and below it wide. */
void graph_draw_detail(struct screen *screen, struct rect rect, bool beside);

/* The inputs, and then the outputs. NULL for one that is left out. */
static inline const struct edge *node_port(const struct node *node, int port)
{
    return port < node->input_count ? node->inputs[port] : node->outputs[port - node->input_count];
}

#endif
