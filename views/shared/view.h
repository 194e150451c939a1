/* A view is a table of functions, which the screen calls. views/view_list.h lists them all. */
#ifndef VIEWS_SHARED_VIEW_H
#define VIEWS_SHARED_VIEW_H

#include "engine/report/reply.h"
#include "views/shared/keys.h"
#include "views/shared/sheet.h"

struct screen;

/* How to move in a view that is no sheet. A search goes over places, of which only some need have
 * a row in the list. */
struct navigation {
    const char *search_hint;
    struct list *(*list)(struct screen *screen);
    void (*select_row)(struct screen *screen, int row);
    int (*place_count)(struct screen *screen);
    int (*selected_place)(struct screen *screen);
    void (*select_place)(struct screen *screen, int place);
    bool (*place_matches)(const struct screen *screen, int place, const char *text);
    void (*go_to)(struct screen *screen, struct target target);
};

/* All but `name` and `draw` may be left out. */
struct view {
    const char *name;
    bool unnumbered;        /* it has no label among the tabs, and a key of its own opens it */
    bool seldom_used;       /* a narrow screen leaves its label out until it has a reply to show */
    unsigned key_sets;      /* the keys that it has beside those that work everywhere */
    const char *step_hints; /* the keys of the moves that a narrow screen's hints name */
    size_t state_size;      /* of its own state, which starts zeroed */
    bool outlives_model;    /* its sheet stays when another model is opened */
    const struct navigation *navigation;

    void (*fill)(struct screen *screen, struct sheet *sheet);
    void (*draw)(struct screen *screen, struct rect rect);       /* with its caption */
    bool (*handle)(struct screen *screen, enum request request); /* false hands the request back */
    int (*count)(const struct screen *screen);                   /* for its tab's label, unless 0 */

    bool (*open_model)(struct screen *screen);         /* false means no memory */
    void (*close_model)(struct screen *screen);        /* frees all that its state holds */
    void (*update)(struct screen *screen, bool moved); /* after a new snapshot or a kept reply */
    void (*idle)(struct screen *screen);               /* the worker has nothing to do */

    /* A command's row in the command table names the view that its replies are offered to. One that
     * is accepted is kept in the tab, and brings the view to the front. */
    bool (*accepts)(const struct reply *reply);
    void (*adopt)(struct screen *screen, const struct reply *reply);
    bool draws_afresh; /* it takes only its subject from a reply, so neither that nor its text is
                          kept */

    /* The values have changed since its reply. Unless it renews that unasked and returns true, it
     * is marked as stale, and the caption says to type `renewed_by`. */
    bool (*renew)(struct screen *screen);
    const char *renewed_by;
};

#endif
