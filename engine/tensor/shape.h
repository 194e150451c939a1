/* The concrete shape of a tensor, whose elements lie in row-major order. */
#ifndef ENGINE_TENSOR_SHAPE_H
#define ENGINE_TENSOR_SHAPE_H

#include "engine/base/text.h"

enum { MAX_RANK = 16 };

struct shape {
    int rank;
    int64_t dims[MAX_RANK];
};

/* A pointer to a temporary: SHAPE(2, 3). */
#define SHAPE(...) \
    (&(struct shape){ sizeof((int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t), { __VA_ARGS__ } })
#define SHAPE_SCALAR (&(struct shape){ 0 })

/* False where an axis is negative or the product of the nonzero axes overflows. Every value's
 * shape has passed this, so products over its axes need no further check. */
bool shape_count(const struct shape *shape, int64_t *count);

/* The product of the axes from `begin` up to, and without, `end`. */
int64_t shape_product(const struct shape *shape, int begin, int end);

/* In elements. */
void shape_strides(const struct shape *shape, int64_t *strides);

bool shape_equal(const struct shape *a, const struct shape *b);

/* By NumPy's rule; false where they do not fit. `result` may be `a` or `b`. */
bool shape_broadcast(const struct shape *a, const struct shape *b, struct shape *result);

/* Advances `index` like an odometer; false once it has wrapped round to zeros. */
bool shape_next(const struct shape *shape, int64_t *index);

void shape_unravel(const struct shape *shape, int64_t offset, int64_t *index);

struct label label_ints(const int64_t *numbers, int64_t count);         /* [1,3,224] */
struct label label_shape(const struct shape *shape);                    /* the same */
struct label label_position(const struct shape *shape, int64_t offset); /* an element's index */

#endif
