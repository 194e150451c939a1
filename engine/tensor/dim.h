/* Symbolic dimensions: a number, a formula in the inputs' own axes, or unknown.
 *
 * No operation fails. What overflows, divides by zero, grows too long or finds no memory is
 * unknown. Formulas live in the arena given. A result takes the origin of its more telling operand.
 */
#ifndef ENGINE_TENSOR_DIM_H
#define ENGINE_TENSOR_DIM_H

#include "engine/base/memory.h"
#include "engine/base/text.h"

struct formula;
struct origin; /* where a dimension was last seen; filled in by graph inference */

struct dim {
    int64_t size; /* where `formula` is NULL */
    const struct formula *formula;
    const struct origin *origin;
};

static inline struct dim dim_of(int64_t size)
{
    return (struct dim){ .size = size };
}

struct dim dim_unknown(void);

/* An axis that may have any size. An anonymous one is tracked by `name` but shown as unknown. */
struct dim dim_named(struct arena *arena, const char *name, bool anonymous);

/* An anonymous size that depends on data. Unlike an input's axis, it is never taken to be above 0.
 */
struct dim dim_found(struct arena *arena, const char *name);

/* The same formula, known not to be negative since it is the size of an axis, as H-2 may be. */
struct dim dim_as_size(struct arena *arena, struct dim dim);

/* Whole numbers and short binary fractions, such as a scale of 0.5. */
struct dim dim_from_real(struct arena *arena, double x);

/* It is a number. */
static inline bool dim_known(struct dim dim)
{
    return !dim.formula;
}

static inline bool dim_is(struct dim dim, int64_t size)
{
    return !dim.formula && dim.size == size;
}

bool dim_is_unknown(struct dim dim);

/* The formula's text; NULL for a number, and for what is unknown or anonymous. */
const char *dim_text(struct dim dim);

/* The name, also an anonymous one, where the dimension is nothing but one axis; otherwise NULL. */
const char *dim_name(struct dim dim);

/* Whether the axis of that name stands anywhere in the formula. */
bool dim_mentions(struct dim dim, const char *name);

struct label label_dim(struct dim dim); /* 3, 2*n or ? */

struct dim dim_add(struct arena *arena, struct dim a, struct dim b);
struct dim dim_subtract(struct arena *arena, struct dim a, struct dim b);
struct dim dim_multiply(struct arena *arena, struct dim a, struct dim b);
struct dim dim_floor_divide(struct arena *arena, struct dim a, struct dim b);
struct dim dim_ceil_divide(struct arena *arena, struct dim a, struct dim b);
struct dim dim_modulo(struct arena *arena, struct dim a, struct dim b); /* with the sign of `b` */

/* Towards zero, by the operands' `dim_usual_sign`. */
struct dim dim_truncating_divide(struct arena *arena, struct dim a, struct dim b);

/* For shapes computed in floats: the exact quotient, which may be a fraction, and its floor. */
struct dim dim_ratio(struct arena *arena, struct dim a, struct dim b);
struct dim dim_floor(struct arena *arena, struct dim a);

/* These take named axes to be at least 1, so that x[:, :1] has the size 1 and not min(1,seq). */
struct dim dim_min(struct arena *arena, struct dim a, struct dim b);
struct dim dim_max(struct arena *arena, struct dim a, struct dim b);

/* Each is true only where it holds for every size of every axis, 0 included. */
bool dim_same(struct dim a, struct dim b);
bool dim_at_least(struct dim a, struct dim b);
bool dim_above(struct dim a, struct dim b);
bool dim_differ(struct dim a, struct dim b);

/* 1 where it is not negative once the axes are large, -1 where it is negative, and 0 where that
 * depends on their sizes. */
int dim_usual_sign(struct dim dim);

/* `a` and `b` must be equal: false where they cannot be, else the better known goes in `result`. */
bool dim_unify(struct dim a, struct dim b, struct dim *result);

/* The same where either may also be 1. */
bool dim_broadcast(struct arena *arena, struct dim a, struct dim b, struct dim *result);

#endif
