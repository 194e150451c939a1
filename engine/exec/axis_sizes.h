/* The size that each named axis of the inputs has, or is made up with. */
#ifndef ENGINE_EXEC_AXIS_SIZES_H
#define ENGINE_EXEC_AXIS_SIZES_H

#include <string.h>

#include "engine/exec/inputs.h"

struct named_axis {
    const char *name;
    const struct edge *first; /* the first input that has it decides its usual size */
    int position;             /* in that input */
    int64_t size;
    bool settled; /* by `dim`, or by an input that was given */
    bool open;    /* it is neither settled nor the sum of others, so `size` is a guess */
};

struct axis_sizes {
    VECTOR(struct named_axis) axes;
    struct table by_name;
    struct dim past, tokens; /* a decoder's lengths, as declared */
    bool has_past, has_tokens;
    const struct edge *measured; /* the first input with several axes, or NULL */
    bool current;                /* whoever changes the inputs clears this */
};

/* NULL for lack of memory. */
struct axis_sizes *axis_sizes_new(const struct graph *graph);
void axis_sizes_free(struct axis_sizes *sizes);

/* Chooses the sizes, unless they are current. It fails only for lack of memory, and then leaves the
 * usual ones. */
bool axis_sizes_update(const struct inputs *inputs);

/* With the sizes as they are. `inputs_shape` updates them first. */
bool axis_sizes_shape(const struct inputs *inputs, const struct edge *edge, struct shape *shape);

/* The length of what a decoder's cache holds; -1 where the model has none. */
int64_t axis_sizes_past(const struct axis_sizes *sizes);

/* In size_search.c. Where the usual sizes break a node's shape rule, it looks for open sizes that
 * break none, and keeps the usual ones if it finds none. False for lack of memory. */
bool axis_sizes_search(const struct inputs *inputs);

/* In made_up.c. Whether the input's name and type alone say that all its elements are `*number`. */
bool made_up_constant(const struct inputs *inputs, const struct edge *edge, int64_t *number);

static inline bool mentions(const char *name, const char *word)
{
    return strcasestr(name, word) != NULL;
}

#endif
