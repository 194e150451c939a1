/* What the screen's own keys mean. The hints and the help come from the same table. */
#ifndef VIEWS_SHARED_KEYS_H
#define VIEWS_SHARED_KEYS_H

#include "views/shared/view.h"

struct binding {
    int32_t keys[3];
    enum request request;
    unsigned views;   /* a bit for each view that it works in */
    const char *hint; /* a word for the bottom line, or NULL */
    const char *help;
};

struct binding_group {
    const char *title;
    const struct binding *bindings; /* ending with an empty one */
};

/* Ends with an empty one. Hints are shown in this order, as far as they fit. */
extern const struct binding_group binding_groups[];

enum request keys_request(enum view_id view, int32_t key);
struct label label_key(int32_t key);

#endif
