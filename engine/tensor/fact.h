/* What is known of a value, from nothing at all up to its very elements. */
#ifndef ENGINE_TENSOR_FACT_H
#define ENGINE_TENSOR_FACT_H

#include "engine/tensor/dim.h"
#include "engine/tensor/value.h"

enum {
    RANK_UNKNOWN = -1,
    SMALL_TENSOR = 64, /* the most elements whose contents are followed through the graph */
};

/* For a container, `dtype`, `rank` and `dims` hold of every tensor inside it. A fact of which
 * nothing is known is a tensor of DTYPE_UNKNOWN, so test `dtype` before trusting `kind`. */
struct fact {
    enum value_kind kind;
    enum value_kind item_kind; /* of a sequence or an optional */
    enum dtype dtype;
    enum dtype key_dtype; /* of a map */
    int rank;
    struct dim *dims;
    struct dim length; /* of a sequence */

    /* The contents: all of them, or else a small tensor's elements one by one, or neither. */
    const struct value *value;
    const struct dim *elements;
};

/* A fact with room for its own axes, to be written to. Copy one with `fact_copy`, never with =. */
struct draft {
    struct fact fact;
    struct dim dims[MAX_RANK];
};

/* Starts a draft that knows nothing. */
struct fact *draft_init(struct draft *draft);

/* Everything about `value`, which the fact borrows; of a remote one, all but the contents. */
void fact_from_value(struct fact *fact, const struct value *value);

/* Kind, type and shape, without the contents. `target` is a draft, here and below. */
void fact_copy(struct fact *target, const struct fact *source);

/* Sets the rank, with every axis unknown. */
void fact_set_rank(struct fact *target, int rank);
void fact_set_shape(struct fact *target, const struct shape *shape);

/* Keeps only what also holds of `other`. Returns whether anything was lost. */
bool fact_widen(struct fact *target, const struct fact *other);

/* A copy, contents included, whose axes live in `arena`. */
bool fact_keep(struct arena *arena, struct fact *kept, const struct fact *source);

/* Unknown where there is no such axis. */
static inline struct dim fact_axis(const struct fact *fact, int axis)
{
    return axis < fact->rank ? fact->dims[axis] : dim_unknown();
}

/* False unless every axis is a number. */
bool fact_shape(const struct fact *fact, struct shape *shape);

/* The product of the axes from `begin` up to, and without, `end`; and of all of them. */
struct dim fact_product(struct arena *arena, const struct fact *fact, int begin, int end);
struct dim fact_count(struct arena *arena, const struct fact *fact);

/* An element, by its offset, which must be in range. Unknown where the contents are. */
struct dim fact_element(struct arena *arena, const struct fact *fact, int64_t index);

/* False where the two cannot describe the same value. */
bool fact_compatible(const struct fact *a, const struct fact *b);

struct label label_axes(const struct fact *fact); /* [batch,3] */
struct label label_fact(const struct fact *fact); /* f32[batch,3] */

#endif
