/* Strided copies: all of transposing, slicing, broadcasting and tiling, for any element size. */
#ifndef ENGINE_KERNELS_ARRAY_STRIDED_H
#define ENGINE_KERNELS_ARRAY_STRIDED_H

#include "engine/tensor/shape.h"

struct machine;

enum { MAX_LAYOUT_RANK = 2 * MAX_RANK }; /* Tile and DepthToSpace split each axis in two */

/* Where each element of a row-major walk lies in memory. Zero-initialised is a single element. */
struct layout {
    int rank;
    int64_t offset; /* in elements, as are the strides, which may be 0 or negative */
    int64_t dims[MAX_LAYOUT_RANK];
    int64_t strides[MAX_LAYOUT_RANK];
};

/* Adds an inner axis, merged into the one before it where the two run on evenly. */
void layout_add(struct layout *layout, int64_t size, int64_t stride);

/* Walks `source` as if it had been broadcast to `target`, which it must fit. */
struct layout layout_broadcast(const struct shape *source, const struct shape *target);

/* Walks `source` with axis i taken from its axis `order[i]`. */
struct layout layout_transposed(const struct shape *source, const int64_t *order);

int64_t layout_count(const struct layout *layout);

/* The offset of the walk's element `index`. */
int64_t layout_offset(const struct layout *layout, int64_t index);

/* Copies `count` elements of the walk, from `begin` on, out of `source` into a dense `target`. */
void strided_read(void *target, const void *source, const struct layout *layout, size_t size,
                  int64_t begin, int64_t count);

/* The whole walk, on all threads: from `layout` to dense, and from dense into `layout`. */
void strided_gather(const struct machine *machine, void *target, const void *source,
                    const struct layout *layout, size_t size);
void strided_scatter(const struct machine *machine, void *target, const struct layout *layout,
                     const void *source, size_t size);

/* Repeats one element, which is on the host. */
void strided_fill(const struct machine *machine, void *target, const void *element, size_t size,
                  int64_t count);

#endif
