#include "engine/tensor/polynomial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

static int compare_terms(const struct term *a, const struct term *b)
{
    int order = b->degree - a->degree;
    for (int i = 0; !order && i < a->degree; i++)
        order = strcmp(a->factors[i]->text, b->factors[i]->text);
    return order;
}

void polynomial_add_term(struct polynomial *sum, struct term term)
{
    int at = 0, order = 1;
    while (at < sum->count && (order = compare_terms(&sum->terms[at], &term)) < 0)
        at++;
    if (at < sum->count && order == 0) {
        sum->failed |=
            !checked_add(term.coefficient, sum->terms[at].coefficient, &term.coefficient);
        sum->count--;
        memmove(sum->terms + at, sum->terms + at + 1, (size_t)(sum->count - at) * sizeof term);
    }
    /* Without the minimum, every coefficient can be negated. */
    sum->failed |= term.coefficient == INT64_MIN || (term.coefficient && sum->count == MAX_TERMS);
    if (!term.coefficient || sum->failed)
        return;
    memmove(sum->terms + at + 1, sum->terms + at, (size_t)(sum->count - at) * sizeof term);
    sum->terms[at] = term;
    sum->count++;
}

struct polynomial polynomial_of(struct dim dim)
{
    struct polynomial polynomial = { .denominator = 1, .failed = dim_is_unknown(dim) };
    if (dim_known(dim)) {
        polynomial_add_term(&polynomial, (struct term){ .coefficient = dim.size });
    } else if (!polynomial.failed) {
        polynomial.count = dim.formula->count;
        polynomial.denominator = dim.formula->denominator;
        memcpy(polynomial.terms, dim.formula->terms,
               (size_t)polynomial.count * sizeof(struct term));
    }
    return polynomial;
}

static bool term_multiply(const struct term *a, const struct term *b, struct term *product)
{
    *product = (struct term){ .degree = a->degree + b->degree };
    if (product->degree > MAX_FACTORS)
        return false;
    for (int i = 0, j = 0; i + j < product->degree;) {
        const struct atom **next = &product->factors[i + j];
        bool from_a = j == b->degree ||
                      (i < a->degree && strcmp(a->factors[i]->text, b->factors[j]->text) < 0);
        *next = from_a ? a->factors[i++] : b->factors[j++];
    }
    return checked_multiply(a->coefficient, b->coefficient, &product->coefficient);
}

/* sum += factor * polynomial, without regard to denominators. */
static void add_multiple(struct polynomial *sum, struct term factor,
                         const struct polynomial *polynomial)
{
    sum->failed |= polynomial->failed;
    for (int i = 0; i < polynomial->count && !sum->failed; i++) {
        struct term product;
        if (term_multiply(&factor, &polynomial->terms[i], &product))
            polynomial_add_term(sum, product);
        else
            sum->failed = true;
    }
}

static int64_t common_coefficient(const struct polynomial *polynomial, int64_t divisor)
{
    for (int i = 0; i < polynomial->count; i++)
        divisor = greatest_common_divisor(divisor, polynomial->terms[i].coefficient);
    return divisor;
}

static void divide_coefficients(struct polynomial *polynomial, int64_t divisor)
{
    for (int i = 0; i < polynomial->count; i++)
        polynomial->terms[i].coefficient /= divisor;
}

static struct polynomial over_both(const struct polynomial *a, const struct polynomial *b)
{
    struct polynomial zero = { .failed = a->failed || b->failed };
    if (!checked_multiply(a->denominator, b->denominator, &zero.denominator))
        zero = (struct polynomial){ .failed = true, .denominator = 1 };
    return zero;
}

struct polynomial polynomial_add(const struct polynomial *a, int64_t factor,
                                 const struct polynomial *b)
{
    struct polynomial sum = over_both(a, b);
    sum.failed |= !checked_multiply(factor, a->denominator, &factor);
    add_multiple(&sum, (struct term){ .coefficient = b->denominator }, a);
    add_multiple(&sum, (struct term){ .coefficient = factor }, b);
    return sum;
}

struct polynomial polynomial_multiply(const struct polynomial *a, const struct polynomial *b)
{
    struct polynomial product = over_both(a, b);
    for (int i = 0; i < a->count; i++)
        add_multiple(&product, a->terms[i], b);
    return product;
}

static bool remove_factor(struct term *term, const struct atom *atom)
{
    for (int i = 0; i < term->degree; i++) {
        if (strcmp(term->factors[i]->text, atom->text) != 0)
            continue;
        for (term->degree--; i < term->degree; i++)
            term->factors[i] = term->factors[i + 1];
        return true;
    }
    return false;
}

static bool remove_from_all(struct polynomial *polynomial, const struct atom *atom)
{
    for (int i = 0; i < polynomial->count; i++)
        if (!remove_factor(&polynomial->terms[i], atom))
            return false;
    return true;
}

void polynomial_cancel(struct polynomial *a, struct polynomial *b)
{
    struct polynomial top = { .denominator = 1 }, bottom = top;
    int64_t sign = b->count && b->terms[0].coefficient < 0 ? -1 : 1;
    add_multiple(&top, (struct term){ .coefficient = sign * b->denominator }, a);
    add_multiple(&bottom, (struct term){ .coefficient = sign * a->denominator }, b);
    top.failed |= bottom.failed || !bottom.count;
    *a = top;
    *b = bottom;
    if (a->failed)
        return;

    int64_t divisor = common_coefficient(a, common_coefficient(b, 0));
    divide_coefficients(a, divisor);
    divide_coefficients(b, divisor);
    struct term candidates = b->terms[0];
    for (int i = 0; i < candidates.degree; i++) {
        top = *a;
        bottom = *b;
        if (remove_from_all(&top, candidates.factors[i]) &&
            remove_from_all(&bottom, candidates.factors[i])) {
            *a = top;
            *b = bottom;
        }
    }
}

bool polynomial_divide(const struct polynomial *a, const struct polynomial *b,
                       struct polynomial *quotient)
{
    struct polynomial rest = *a;
    *quotient = (struct polynomial){ .denominator = 1 };
    while (rest.count && !rest.failed && !quotient->failed) {
        struct term next = rest.terms[0];
        for (int i = 0; i < b->terms[0].degree; i++)
            if (!remove_factor(&next, b->terms[0].factors[i]))
                return false;
        if (next.coefficient % b->terms[0].coefficient)
            return false;
        next.coefficient /= b->terms[0].coefficient;
        polynomial_add_term(quotient, next);
        next.coefficient = -next.coefficient;
        add_multiple(&rest, next, b);
    }
    return !rest.failed && !quotient->failed;
}

int64_t polynomial_least(const struct polynomial *polynomial, int axis_least)
{
    int64_t sum = 0;
    for (int i = 0; i < polynomial->count; i++) {
        const struct term *term = &polynomial->terms[i];
        int64_t product = term->coefficient;
        for (int j = 0; j < term->degree; j++) {
            int64_t least = term->factors[j]->least[axis_least];
            if (term->coefficient < 0 || least == INT64_MIN || (least < 0 && term->degree > 1) ||
                !checked_multiply(product, least, &product))
                return INT64_MIN;
        }
        if (!checked_add(sum, product, &sum))
            return INT64_MIN;
    }
    return polynomial->failed ? INT64_MIN : floor_divide(sum, polynomial->denominator);
}

static bool prove_positive(const struct polynomial *polynomial, int axis_least, int *tries);

/* The same with the function in term `at`, which stands alone there, replaced by `bound`. */
static bool prove_with(const struct polynomial *polynomial, int at, const struct polynomial *bound,
                       int axis_least, int *tries)
{
    struct polynomial rest = *polynomial;
    struct term term = rest.terms[at];
    term.coefficient = -term.coefficient;
    polynomial_add_term(&rest, term);
    rest.denominator = 1; /* the sign is the numerator's */
    rest = polynomial_add(&rest, -term.coefficient, bound);
    return prove_positive(&rest, axis_least, tries);
}

static bool prove_positive(const struct polynomial *polynomial, int axis_least, int *tries)
{
    struct polynomial numerator = *polynomial;
    numerator.denominator = 1;
    if (polynomial->failed || --*tries < 0)
        return false;
    if (polynomial_least(&numerator, axis_least) > 0)
        return true;
    for (int i = 0; i < polynomial->count; i++) {
        const struct term *term = &polynomial->terms[i];
        if (term->degree != 1 || term->factors[0]->kind == ATOM_NAME)
            continue;
        const struct atom *atom = term->factors[0];
        struct polynomial a = polynomial_of(atom->a), b = polynomial_of(atom->b);
        bool added = term->coefficient > 0, proved = false;
        if (atom->kind != ATOM_FLOOR) {
            /* A maximum that is added is at least either operand; a minimum is one of the two. */
            bool either = added == (atom->kind == ATOM_MAX);
            proved = prove_with(polynomial, i, &a, axis_least, tries);
            if (proved != either)
                proved = prove_with(polynomial, i, &b, axis_least, tries);
        } else if (dim_known(atom->b)) { /* floor(a/b) lies from (a-b+1)/b to a/b */
            polynomial_add_term(&a, (struct term){ .coefficient = added ? 1 - atom->b.size : 0 });
            a.denominator = atom->b.size;
            proved = prove_with(polynomial, i, &a, axis_least, tries);
        }
        if (proved)
            return true;
    }
    return false;
}

bool polynomial_is_positive(const struct polynomial *polynomial, int axis_least)
{
    int tries = 32; /* the cases double with each function */
    return prove_positive(polynomial, axis_least, &tries);
}

static void spell_term(struct text *text, const struct term *term, bool first, bool alone)
{
    text_add(text, term->coefficient < 0 ? "-" : first ? "" : "+");
    bool numbered = llabs(term->coefficient) != 1 || !term->degree;
    if (numbered)
        text_printf(text, "%lld", llabs(term->coefficient));
    for (int i = 0; i < term->degree; i++) {
        const struct atom *atom = term->factors[i];
        /* Exporters write whole formulas as names: "past + 1". */
        bool bracket = !alone && atom->kind == ATOM_NAME && strpbrk(atom->text, " +-*/");
        text_printf(text, bracket ? "%s(%s)" : "%s%s", i || numbered ? "*" : "", atom->text);
    }
}

static const char *spell(struct arena *arena, const struct polynomial *polynomial)
{
    const struct term *terms = polynomial->terms;
    bool alone = polynomial->count == 1 && polynomial->denominator == 1 &&
                 terms[0].coefficient == 1 && terms[0].degree == 1;
    bool bracket = polynomial->count > 1 && polynomial->denominator > 1;
    struct text text = { 0 };
    text_add(&text, bracket ? "(" : "");
    int spelt = 0;
    for (int negative = 0; negative < 2; negative++)
        for (int i = 0; i < polynomial->count; i++)
            if ((terms[i].coefficient < 0) == negative)
                spell_term(&text, &terms[i], spelt++ == 0, alone);
    text_add(&text, bracket ? ")" : "");
    if (polynomial->denominator > 1)
        text_printf(&text, "/%" PRId64, polynomial->denominator);

    bool usable = !text.failed && text.length <= LONGEST_FORMULA;
    const char *copy = usable ? arena_string(arena, text_string(&text), text.length) : NULL;
    text_free(&text);
    return copy;
}

struct dim polynomial_to_dim(struct arena *arena, const struct polynomial *polynomial)
{
    if (polynomial->failed)
        return dim_unknown();
    struct polynomial lowest = *polynomial;
    int64_t divisor = common_coefficient(&lowest, lowest.denominator);
    divide_coefficients(&lowest, divisor);
    lowest.denominator /= divisor;
    if (!lowest.count)
        return dim_of(0);
    if (!lowest.terms[0].degree && lowest.denominator == 1)
        return dim_of(lowest.terms[0].coefficient);

    struct formula formula = {
        .text = spell(arena, &lowest),
        .count = lowest.count,
        .denominator = lowest.denominator,
        .terms = arena_copy(arena, lowest.terms, (size_t)lowest.count, sizeof(struct term)),
    };
    for (int i = 0; i < lowest.count; i++)
        for (int j = 0; j < lowest.terms[i].degree; j++)
            formula.anonymous |= lowest.terms[i].factors[j]->anonymous;
    const struct formula *kept = arena_copy(arena, &formula, 1, sizeof formula);
    return kept && formula.text && formula.terms ? (struct dim){ .formula = kept } : dim_unknown();
}
