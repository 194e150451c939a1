/* What the screen's own keys mean. The hints and the help come from the same table. */
#ifndef VIEWS_SHARED_KEYS_H
#define VIEWS_SHARED_KEYS_H

#include "views/shared/request.h"
#include "views/terminal/terminal.h"

enum key_set {
    KEYS_EVERYWHERE = 1,
    KEYS_GRAPH = 2,
    KEYS_TENSOR = 4,
    KEYS_TABLE = 8, /* opening, filtering and sorting rows */
    KEYS_PAGE = 16, /* opening them only */
    KEYS_PROFILE = 32,
    KEYS_DIFF = 64,
    KEYS_PROBLEMS = 128,
};

struct binding {
    int32_t keys[3];
    enum request request;
    unsigned key_sets; /* that it belongs to */
    const char *hint;  /* a word for the bottom line, or NULL */
    const char *help;
};

struct binding_group {
    const char *title;
    const struct binding *bindings; /* ending with an empty one */
};

/* Ends with an empty one. Hints are shown in this order, as far as they fit. */
extern const struct binding_group binding_groups[];

static inline bool binding_is_in(const struct binding *binding, unsigned key_sets)
{
    return binding->key_sets & (key_sets | KEYS_EVERYWHERE);
}

enum request keys_request(unsigned key_sets, int32_t key);
struct label label_key(int32_t key);

#endif
