/* The user's own values: variables such as $a, and the history $1, $2 ... of what was printed.
 *
 * Small values are copied out of the memory budget and last. Large ones in the history may go. */
#ifndef ENGINE_EXEC_VARIABLES_H
#define ENGINE_EXEC_VARIABLES_H

#include "engine/base/memory.h"
#include "engine/tensor/value.h"

struct variable {
    char *name; /* with its $ */
    struct value *value;
};

/* Zero-initialised is empty. */
struct variables {
    VECTOR(struct variable) named;
    VECTOR(struct value *) history; /* NULL where one was dropped */
    size_t oldest_large;            /* no large value lies before it */
    size_t large_bytes;
};

void variables_destroy(struct variables *variables);

/* Whether it is a $ and then a letter or _, with only those and digits after it. */
bool variables_is_name(const char *name);

/* Whether it is a variable that was set, or has the form of $, $$, $$N or $N. */
bool variables_has(const struct variables *variables, const char *name);

/* A reference, for a name that it has; or NULL. */
struct value *variables_get(const struct variables *variables, const char *name,
                            struct error *error);

/* These take values on the host. */
bool variables_set(struct variables *variables, const char *name, const struct value *value,
                   struct error *error);

/* Adds to the history, and drops its oldest large values beyond `most_bytes`. */
bool variables_remember(struct variables *variables, const struct value *value, size_t most_bytes,
                        struct error *error);

/* False where there is no such variable. */
bool variables_unset(struct variables *variables, const char *name);

/* Drops the oldest large value of the history; false where there is none. */
bool variables_drop_history(struct variables *variables);

#endif
