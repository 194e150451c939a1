/* The normal form behind a symbolic dimension. Only dim.c uses it. */
#ifndef ENGINE_TENSOR_POLYNOMIAL_H
#define ENGINE_TENSOR_POLYNOMIAL_H

#include "engine/tensor/dim.h"

enum { MAX_TERMS = 12, MAX_FACTORS = 6, LONGEST_FORMULA = 160 };

enum atom_kind { ATOM_NAME, ATOM_FLOOR /* of a / b */, ATOM_MIN, ATOM_MAX };

/* What a polynomial cannot see into. Atoms with the same text are the same. */
struct atom {
    enum atom_kind kind;
    const char *text;
    bool anonymous;
    struct dim a, b;
    int64_t least[2]; /* a lower bound where axes are at least 0, and 1; INT64_MIN for none */
};

struct term {
    int64_t coefficient;
    int degree;
    const struct atom *factors[MAX_FACTORS]; /* sorted by text */
};

/* Terms over a positive denominator: the highest degree first, none zero and no two alike. */
struct polynomial {
    bool failed; /* it stands for an unknown value */
    int count;
    int64_t denominator;
    struct term terms[MAX_TERMS];
};

struct formula {
    const char *text; /* equal formulas have equal texts; NULL when unknown */
    bool anonymous;
    bool is_size; /* and so not negative, whatever its terms */
    int count;
    int64_t denominator;
    const struct term *terms;
};

struct polynomial polynomial_of(struct dim dim);
struct dim polynomial_to_dim(struct arena *arena, const struct polynomial *polynomial);

void polynomial_add_term(struct polynomial *sum, struct term term);

/* a + factor * b */
struct polynomial polynomial_add(const struct polynomial *a, int64_t factor,
                                 const struct polynomial *b);
struct polynomial polynomial_multiply(const struct polynomial *a, const struct polynomial *b);

/* Rewrites the fraction a / b with whole coefficients and no common factor. */
void polynomial_cancel(struct polynomial *a, struct polynomial *b);

/* For whole coefficients: true where `b` divides `a` without a remainder. */
bool polynomial_divide(const struct polynomial *a, const struct polynomial *b,
                       struct polynomial *quotient);

/* A lower bound where every axis is at least `axis_least` (0 or 1), or INT64_MIN. */
int64_t polynomial_least(const struct polynomial *polynomial, int axis_least);

/* True only where it is above 0 for all such sizes. It looks inside floor, min and max. */
bool polynomial_is_positive(const struct polynomial *polynomial, int axis_least);

int64_t greatest_common_divisor(int64_t a, int64_t b);

#endif
