#include "engine/tensor/dim.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/tensor/polynomial.h"

/* No real axis is this long. Exporters write such numbers to mean "to the end". */
#define ENDLESS INT32_MAX

struct dim dim_unknown(void)
{
    static const struct formula unknown = { .anonymous = true };
    return (struct dim){ .formula = &unknown };
}

bool dim_is_unknown(struct dim dim)
{
    return dim.formula && !dim.formula->text;
}

const char *dim_text(struct dim dim)
{
    return dim.formula && !dim.formula->anonymous ? dim.formula->text : NULL;
}

struct label label_dim(struct dim dim)
{
    if (dim_known(dim))
        return label_printf("%" PRId64, dim.size);
    return label_printf("%s", dim_text(dim) ? dim_text(dim) : "?");
}

/* The atom that `dim` consists of, if that is all. */
static const struct atom *lone_atom(struct dim dim)
{
    const struct formula *formula = dim.formula;
    bool lone = formula && formula->count == 1 && formula->denominator == 1 &&
                formula->terms[0].coefficient == 1 && formula->terms[0].degree == 1;
    return lone ? formula->terms[0].factors[0] : NULL;
}

const char *dim_name(struct dim dim)
{
    const struct atom *atom = lone_atom(dim);
    return atom && atom->kind == ATOM_NAME ? atom->text : NULL;
}

bool dim_mentions(struct dim dim, const char *name)
{
    for (int i = 0; dim.formula && i < dim.formula->count; i++) {
        const struct term *term = &dim.formula->terms[i];
        for (int j = 0; j < term->degree; j++) {
            const struct atom *atom = term->factors[j];
            if (atom->kind == ATOM_NAME
                    ? strcmp(atom->text, name) == 0
                    : dim_mentions(atom->a, name) || dim_mentions(atom->b, name))
                return true;
        }
    }
    return false;
}

static struct dim from_atom(struct arena *arena, struct atom atom)
{
    struct term term = { 1, 1, { arena_copy(arena, &atom, 1, sizeof atom) } };
    struct polynomial polynomial = { !atom.text || !term.factors[0], 1, 1, { term } };
    return polynomial_to_dim(arena, &polynomial);
}

static struct dim from_name(struct arena *arena, const char *name, bool anonymous, int64_t usual)
{
    return from_atom(arena, (struct atom){ .kind = ATOM_NAME,
                                           .text = arena_string(arena, name, strlen(name)),
                                           .anonymous = anonymous,
                                           .least = { 0, usual } });
}

struct dim dim_named(struct arena *arena, const char *name, bool anonymous)
{
    return from_name(arena, name, anonymous, 1);
}

struct dim dim_found(struct arena *arena, const char *name)
{
    return from_name(arena, name, true, 0);
}

struct dim dim_from_real(struct arena *arena, double x)
{
    enum { FINEST = 1024 };
    if (!(fabs(x) < 0x1p52) || x * FINEST != floor(x * FINEST))
        return dim_unknown();
    return dim_ratio(arena, dim_of((int64_t)(x * FINEST)), dim_of(FINEST));
}

static struct dim derived(struct dim result, struct dim a, struct dim b)
{
    bool b_tells_more = b.origin && (!a.origin || (dim_known(a) && !dim_known(b)));
    result.origin = b_tells_more ? b.origin : a.origin;
    return result;
}

static struct dim add_multiple(struct arena *arena, struct dim a, int64_t factor, struct dim b)
{
    int64_t sum;
    if (dim_is(b, 0))
        return derived(a, a, b);
    if (dim_known(a) && dim_known(b) && checked_multiply(factor, b.size, &sum) &&
        checked_add(a.size, sum, &sum))
        return derived(dim_of(sum), a, b);
    struct polynomial x = polynomial_of(a), y = polynomial_of(b);
    x = polynomial_add(&x, factor, &y);
    return derived(polynomial_to_dim(arena, &x), a, b);
}

struct dim dim_add(struct arena *arena, struct dim a, struct dim b)
{
    return add_multiple(arena, a, 1, b);
}

struct dim dim_subtract(struct arena *arena, struct dim a, struct dim b)
{
    return add_multiple(arena, a, -1, b);
}

struct dim dim_multiply(struct arena *arena, struct dim a, struct dim b)
{
    int64_t product = 0;
    if (dim_is(a, 1) || dim_is(b, 1))
        return derived(dim_is(a, 1) ? b : a, a, b);
    if (dim_is(a, 0) || dim_is(b, 0) ||
        (dim_known(a) && dim_known(b) && checked_multiply(a.size, b.size, &product)))
        return derived(dim_of(product), a, b);
    struct polynomial x = polynomial_of(a), y = polynomial_of(b);
    x = polynomial_multiply(&x, &y);
    return derived(polynomial_to_dim(arena, &x), a, b);
}

static int64_t least(struct dim dim, int axis_least)
{
    struct polynomial polynomial = polynomial_of(dim);
    return polynomial_least(&polynomial, axis_least);
}

struct dim dim_as_size(struct arena *arena, struct dim dim)
{
    if (dim_known(dim) || dim_is_unknown(dim) || dim.formula->is_size || least(dim, 0) >= 0)
        return dim;
    struct formula *marked = arena_copy(arena, dim.formula, 1, sizeof *marked);
    if (marked) {
        marked->is_size = true;
        dim.formula = marked;
    }
    return dim;
}

/* With brackets where the formula holds one of `signs` outside any. */
static struct label operand(struct dim dim, const char *signs)
{
    if (dim_known(dim))
        return label_dim(dim);
    bool several = dim.formula->count > 1 && strchr(signs, '+');
    bool product = !lone_atom(dim) && strchr(signs, '*');
    bool odd_name = dim_name(dim) && strchr(signs, '+') && strpbrk(dim_name(dim), " +-*/");
    return label_printf(several || product || odd_name ? "(%s)" : "%s", dim.formula->text);
}

static struct dim from_function(struct arena *arena, enum atom_kind kind, struct dim a,
                                struct dim b)
{
    if (dim_is_unknown(a) || dim_is_unknown(b))
        return dim_unknown();
    struct atom atom = { .kind = kind, .a = a, .b = b };
    atom.anonymous = (a.formula && a.formula->anonymous) || (b.formula && b.formula->anonymous);
    if (kind == ATOM_FLOOR) {
        atom.text =
            arena_printf(arena, "floor(%s/%s)", operand(a, "+").text, operand(b, "+*").text);
    } else {
        struct label x = operand(a, ""), y = operand(b, "");
        bool sorted = strcmp(x.text, y.text) < 0;
        atom.text = arena_printf(arena, "%s(%s,%s)", kind == ATOM_MIN ? "min" : "max",
                                 sorted ? x.text : y.text, sorted ? y.text : x.text);
    }
    for (int i = 0; i < 2; i++) {
        int64_t x = least(a, i), y = least(b, i);
        if (kind != ATOM_FLOOR)
            atom.least[i] = kind == ATOM_MIN ? min_i64(x, y) : max_i64(x, y);
        else if (dim_known(b) && x != INT64_MIN)
            atom.least[i] = floor_divide(x, b.size);
        else
            atom.least[i] = x >= 0 && y >= 0 ? 0 : INT64_MIN;
    }
    return from_atom(arena, atom);
}

/* floor(top / divisor) for a positive divisor, with every whole multiple taken out of the floor. */
static struct dim floor_by_number(struct arena *arena, const struct polynomial *top,
                                  int64_t divisor)
{
    struct polynomial whole = { .denominator = 1 }, rest = whole;
    int64_t constant = 0, common = divisor;
    for (int i = 0; i < top->count; i++) {
        struct term quotient = top->terms[i], remainder = quotient;
        /* A factor stays whole: floor(3*n/2) reads better than n+floor(n/2). */
        bool splits = !quotient.degree || quotient.coefficient % divisor == 0;
        quotient.coefficient = splits ? floor_divide(quotient.coefficient, divisor) : 0;
        remainder.coefficient = splits ? remainder.coefficient % divisor : remainder.coefficient;
        polynomial_add_term(&whole, quotient);
        if (remainder.degree) {
            polynomial_add_term(&rest, remainder);
            common = greatest_common_divisor(common, remainder.coefficient);
        } else {
            constant = remainder.coefficient + (remainder.coefficient < 0 ? divisor : 0);
        }
    }
    struct dim sum = polynomial_to_dim(arena, &whole);
    if (!rest.count)
        return sum;

    rest.denominator = common;
    struct dim inner = polynomial_to_dim(arena, &rest), bottom = dim_of(divisor / common);
    struct dim offset = dim_of(constant / common);
    const struct atom *atom = lone_atom(inner);
    if (!atom || atom->kind != ATOM_FLOOR || !dim_known(atom->b))
        return dim_add(arena, sum,
                       from_function(arena, ATOM_FLOOR, dim_add(arena, inner, offset), bottom));
    /* floor((floor(a/b)+k)/c) is floor((a+k*b)/(b*c)), which keeps chains of strides short. */
    inner = dim_add(arena, atom->a, dim_multiply(arena, offset, atom->b));
    return dim_add(arena, sum,
                   dim_floor_divide(arena, inner, dim_multiply(arena, atom->b, bottom)));
}

static struct dim divide(struct arena *arena, struct dim a, struct dim b, bool floored)
{
    struct polynomial top = polynomial_of(a), bottom = polynomial_of(b), quotient;
    polynomial_cancel(&top, &bottom);
    if (top.failed)
        return dim_unknown();
    if (!bottom.terms[0].degree && floored)
        return floor_by_number(arena, &top, bottom.terms[0].coefficient);
    if (!bottom.terms[0].degree) {
        top.denominator = bottom.terms[0].coefficient;
        return polynomial_to_dim(arena, &top);
    }
    if (polynomial_divide(&top, &bottom, &quotient))
        return polynomial_to_dim(arena, &quotient);
    if (!floored)
        return dim_unknown();
    return from_function(arena, ATOM_FLOOR, polynomial_to_dim(arena, &top),
                         polynomial_to_dim(arena, &bottom));
}

static int64_t denominator_of(struct dim dim)
{
    return dim_known(dim) || dim_is_unknown(dim) ? 1 : dim.formula->denominator;
}

struct dim dim_floor_divide(struct arena *arena, struct dim a, struct dim b)
{
    if (dim_is(b, 1) && denominator_of(a) == 1)
        return derived(a, a, b);
    if (dim_known(a) && dim_known(b) && b.size > 0)
        return derived(dim_of(floor_divide(a.size, b.size)), a, b);
    return derived(divide(arena, a, b, true), a, b);
}

static struct dim negated(struct arena *arena, struct dim dim)
{
    return dim_subtract(arena, dim_of(0), dim);
}

struct dim dim_ceil_divide(struct arena *arena, struct dim a, struct dim b)
{
    if (dim_known(a) && dim_known(b) && b.size > 0)
        return derived(dim_of(ceil_divide(a.size, b.size)), a, b);
    if (dim_known(b) && b.size < 0 && b.size != INT64_MIN)
        return dim_ceil_divide(arena, negated(arena, a), dim_of(-b.size));
    if (!dim_known(b) || b.size < 1)
        return negated(arena, dim_floor_divide(arena, negated(arena, a), b));
    struct dim least_step = dim_ratio(arena, dim_of(1), dim_of(denominator_of(a)));
    return dim_floor_divide(arena, dim_add(arena, a, dim_subtract(arena, b, least_step)), b);
}

struct dim dim_truncating_divide(struct arena *arena, struct dim a, struct dim b)
{
    int top = dim_usual_sign(a), bottom = dim_usual_sign(b);
    if (dim_is(b, 1) && denominator_of(a) == 1)
        return a;
    if (!bottom)
        return dim_unknown();
    if (top)
        return top == bottom ? dim_floor_divide(arena, a, b) : dim_ceil_divide(arena, a, b);
    /* One of the two parts is 0. */
    struct dim above = dim_max(arena, a, dim_of(0)), below = dim_min(arena, a, dim_of(0));
    return dim_add(arena, dim_floor_divide(arena, bottom > 0 ? above : below, b),
                   dim_ceil_divide(arena, bottom > 0 ? below : above, b));
}

struct dim dim_modulo(struct arena *arena, struct dim a, struct dim b)
{
    return dim_subtract(arena, a, dim_multiply(arena, dim_floor_divide(arena, a, b), b));
}

struct dim dim_ratio(struct arena *arena, struct dim a, struct dim b)
{
    return derived(divide(arena, a, b, false), a, b);
}

struct dim dim_floor(struct arena *arena, struct dim a)
{
    return dim_known(a) ? a : derived(divide(arena, a, dim_of(1), true), a, a);
}

/* Whether a > b, or else a >= b, where every axis is at least `axis_least`. */
static bool exceeds(struct dim a, struct dim b, bool strictly, int axis_least)
{
    if (dim_known(a) && dim_known(b))
        return strictly ? a.size > b.size : a.size >= b.size;
    if (dim_is_unknown(a) || dim_is_unknown(b))
        return false;
    if (dim_same(a, b))
        return !strictly;
    if ((dim_known(a) && a.size >= ENDLESS) || (dim_known(b) && b.size <= -ENDLESS) ||
        (dim_known(b) && a.formula->is_size && b.size <= -strictly))
        return true;
    struct polynomial x = polynomial_of(a), y = polynomial_of(b);
    x = polynomial_add(&x, -1, &y);
    /* The numerator is a whole number, so it is at least 0 where it is above -1. */
    polynomial_add_term(&x, (struct term){ .coefficient = !strictly });
    return polynomial_is_positive(&x, axis_least);
}

static struct dim extreme(struct arena *arena, enum atom_kind kind, struct dim a, struct dim b)
{
    struct dim high = kind == ATOM_MAX ? a : b, low = kind == ATOM_MAX ? b : a;
    if (exceeds(high, low, false, 1))
        return derived(a, a, b);
    if (exceeds(low, high, false, 1))
        return derived(b, b, a);
    /* An atom stands for a whole number, so fractions stay outside it. */
    struct dim scale = dim_multiply(arena, dim_of(denominator_of(a)), dim_of(denominator_of(b)));
    struct dim whole =
        from_function(arena, kind, dim_multiply(arena, a, scale), dim_multiply(arena, b, scale));
    return derived(dim_is(scale, 1) ? whole : dim_ratio(arena, whole, scale), a, b);
}

struct dim dim_min(struct arena *arena, struct dim a, struct dim b)
{
    return extreme(arena, ATOM_MIN, a, b);
}

struct dim dim_max(struct arena *arena, struct dim a, struct dim b)
{
    return extreme(arena, ATOM_MAX, a, b);
}

bool dim_same(struct dim a, struct dim b)
{
    if (dim_known(a) || dim_known(b))
        return dim_known(a) && dim_is(b, a.size);
    return a.formula->text && b.formula->text && strcmp(a.formula->text, b.formula->text) == 0;
}

bool dim_at_least(struct dim a, struct dim b)
{
    return exceeds(a, b, false, 0);
}

bool dim_above(struct dim a, struct dim b)
{
    return exceeds(a, b, true, 0);
}

bool dim_differ(struct dim a, struct dim b)
{
    return dim_above(a, b) || dim_above(b, a);
}

/* Whether it is a number plus terms that all grow without bound with the axes. */
static bool grows(struct dim dim)
{
    for (int i = 0; dim.formula && i < dim.formula->count; i++) {
        const struct term *term = &dim.formula->terms[i];
        for (int j = 0; j < term->degree; j++) {
            const struct atom *atom = term->factors[j];
            bool unbounded = atom->kind == ATOM_NAME ||
                             (atom->kind == ATOM_FLOOR && dim_known(atom->b) && grows(atom->a));
            if (term->coefficient < 0 || !unbounded)
                return false;
        }
    }
    return true;
}

int dim_usual_sign(struct dim dim)
{
    if (exceeds(dim, dim_of(0), false, 1))
        return 1;
    if (exceeds(dim_of(0), dim, true, 1))
        return -1;
    return !dim_is_unknown(dim) && dim.formula->terms[0].degree && grows(dim);
}

/* How little a dimension says: a number, then a named formula, an anonymous one, and nothing. */
static size_t vagueness(struct dim dim)
{
    if (dim_known(dim))
        return 0;
    if (dim_is_unknown(dim))
        return SIZE_MAX;
    return strlen(dim.formula->text) + (dim.formula->anonymous ? LONGEST_FORMULA : 1);
}

bool dim_unify(struct dim a, struct dim b, struct dim *result)
{
    if (dim_differ(a, b))
        return false;
    *result = vagueness(b) < vagueness(a) ? b : a;
    return true;
}

bool dim_broadcast(struct arena *arena, struct dim a, struct dim b, struct dim *result)
{
    if (dim_is(b, 1) || dim_same(a, b))
        *result = a;
    else if (dim_is(a, 1))
        *result = b;
    else if (dim_known(a) || dim_known(b))
        *result = dim_known(a) ? a : b;
    else
        *result = dim_max(arena, a, b);
    return !dim_known(a) || !dim_known(b) || a.size == b.size || a.size == 1 || b.size == 1;
}
