/* Many sets of tensors under one path, such as a set for each sample or for each pass: the files or
 * sub-folders of a folder, Polygraphy's iterations, or the rows of arrays that are stacked. */
#ifndef ENGINE_FORMATS_ARRAYS_SETS_H
#define ENGINE_FORMATS_ARRAYS_SETS_H

#include "engine/formats/format.h"

struct sets {
    struct arena arena;
    const char *path;
    int64_t count;                     /* at least 1 */
    const struct image_options *image; /* for entries that are pictures, in `arena`; or NULL */

    /* One of these three is set. */
    const char **entries; /* paths, in natural order */
    const struct archive *iterations;
    const struct archive *stacked;
    struct stack *stacks; /* by the index in `stacked` */
};

/* NULL on failure. It must be freed before `pool` is. */
struct sets *sets_open(const char *path, struct pool *pool, struct error *error);
void sets_free(struct sets *sets);

/* Whether the path holds whole sets, and not the tensors of one. */
bool sets_are_listed(const char *path);

/* It lives as long as both `arena` and the sets do. A row keeps a first axis of 1 where the tensor
 * that is expected has room for it. */
const struct archive *sets_get(const struct sets *sets, int64_t index, struct arena *arena,
                               struct error *error);

/* A file's path, or the path with the index after it. NULL means no memory. */
const char *sets_name(const struct sets *sets, int64_t index, struct arena *arena);

#endif
