/* NumPy's array encoding, which .npy files and the members of .npz files share. */
#ifndef ENGINE_FORMATS_ARRAYS_NPY_H
#define ENGINE_FORMATS_ARRAYS_NPY_H

#include "engine/tensor/value.h"

/* Bytes that are read from `position` on. Going back may be slow. */
struct npy_source {
    bool (*read)(struct npy_source *source, void *bytes, size_t length, struct error *error);
    void *state;
    int64_t position, size; /* `read` leaves both alone */
};

struct value *npy_decode(struct npy_source *source, struct pool *pool, struct error *error);

/* An array that is read a row of its first axis at a time. It borrows `source`. */
struct npy_rows *npy_open_rows(struct npy_source *source, struct arena *arena, struct error *error);

/* Of the whole array; NULL where it is in Fortran's order, which scatters the rows. */
const struct shape *npy_rows_shape(const struct npy_rows *rows);

/* With a first axis of 1. */
struct value *npy_read_row(struct npy_rows *rows, int64_t index, struct pool *pool,
                           struct error *error);

/* The file is `header` and then the bytes of `body`. Types that NumPy lacks are widened exactly. */
struct npy_encoding {
    struct text header;
    struct value *body;
};

bool npy_encode(const struct value *value, struct pool *pool, struct npy_encoding *encoding,
                struct error *error);
void npy_encoding_free(struct npy_encoding *encoding);

#endif
