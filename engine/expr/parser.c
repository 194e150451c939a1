/* The grammar, from the loosest binding to the tightest: or, and, not, comparisons, + -, * / // %,
 * unary -, **, subscripts. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/expr/evaluator.h"
#include "engine/kernels/gpu/gpu.h"

enum { DEEPEST = 64 };

#define OPERATOR_SIGNS "+-*/%<>=!"

static const struct operand nothing = { NULL, false };

static bool failed(const struct evaluator *evaluator)
{
    return op_failed(&evaluator->run);
}

static void skip_blanks(struct evaluator *evaluator)
{
    evaluator->at += strspn(evaluator->at, " \t");
}

static size_t word_length(const struct evaluator *evaluator)
{
    return strcspn(evaluator->at, evaluator->in_subscript ? " \t()[],:" : " \t()[],");
}

bool evaluator_accept(struct evaluator *evaluator, const char *token)
{
    skip_blanks(evaluator);
    size_t length = strlen(token);
    if (failed(evaluator) || strncmp(evaluator->at, token, length) != 0 ||
        (isalpha((unsigned char)token[length - 1]) && word_length(evaluator) != length))
        return false;
    evaluator->at += length;
    return true;
}

static struct operand unexpected(struct evaluator *evaluator, const char *wanted)
{
    if (failed(evaluator))
        return nothing;
    if (*evaluator->at)
        error_set(evaluator->run.error, ERROR_USAGE, "expected %s before \"%.40s\"", wanted,
                  evaluator->at);
    else
        error_set(evaluator->run.error, ERROR_USAGE, "expected %s at the end of \"%.80s\"", wanted,
                  evaluator->text);
    return nothing;
}

bool evaluator_expect(struct evaluator *evaluator, const char *token)
{
    if (!evaluator_accept(evaluator, token))
        unexpected(evaluator, token);
    return !failed(evaluator);
}

static const char *copy_ahead(struct evaluator *evaluator, size_t length)
{
    const char *copy = arena_string(evaluator->run.arena, evaluator->at, length);
    if (!copy)
        (void)error_no_memory(evaluator->run.error);
    return copy ? copy : "";
}

static bool has_name(const struct evaluator *evaluator, const char *name)
{
    return evaluator->names->has(evaluator->names->context, name);
}

/* Takes the next `length` bytes as a name. */
static struct operand take_name(struct evaluator *evaluator, size_t length)
{
    const char *name = copy_ahead(evaluator, length);
    evaluator->at += length;
    if (failed(evaluator) || (evaluator->checking && has_name(evaluator, name)))
        return nothing;
    struct error *error = evaluator->run.error;
    struct value *value = evaluator->names->get(evaluator->names->context, name, error);
    return (struct operand){ value_lend(evaluator->run.arena, value, error), false };
}

static struct operand literal(struct evaluator *evaluator, enum dtype dtype, const void *element)
{
    struct op_run *run = &evaluator->run;
    if (evaluator->checking || failed(evaluator))
        return nothing;
    struct value *value = tensor_from(run->machine->pool, dtype, SHAPE_SCALAR, element, run->error);
    return (struct operand){ value_lend(run->arena, value, run->error), true };
}

/* How much of `text` is a number that ends at `limit` or before an operator; 0 for none. */
static size_t number_length(const char *text, size_t limit)
{
    char *end;
    if (!isdigit((unsigned char)text[text[0] == '.']) && !text_starts_with(text, "nan") &&
        !text_starts_with(text, "inf"))
        return 0;
    strtod(text, &end);
    size_t length = (size_t)(end - text);
    return length == limit || (length < limit && strchr(OPERATOR_SIGNS, *end)) ? length : 0;
}

static struct operand take_number(struct evaluator *evaluator, size_t length, bool negative)
{
    const char *digits = copy_ahead(evaluator, length);
    evaluator->at += length;
    char *end;
    errno = 0;
    uint64_t whole = strtoull(digits, &end, 10);
    if (!*end && !errno && (!negative || whole <= UINT64_C(1) << 63)) {
        enum dtype dtype = !negative && whole > INT64_MAX ? DTYPE_U64 : DTYPE_I64;
        return literal(evaluator, dtype, &(uint64_t){ negative ? 0 - whole : whole });
    }
    double real = strtod(digits, NULL);
    return literal(evaluator, DTYPE_F64, &(double){ negative ? -real : real });
}

static struct operand take_quoted(struct evaluator *evaluator)
{
    char quote = *evaluator->at++;
    const char *end = strchr(evaluator->at, quote);
    if (!end) {
        evaluator->at = strchr(evaluator->at, '\0');
        return unexpected(evaluator, (char[]){ quote, '\0' });
    }
    struct string string = { evaluator->at, (size_t)(end - evaluator->at) };
    struct operand operand = quote == '`' ? take_name(evaluator, string.length)
                                          : literal(evaluator, DTYPE_STRING, &string);
    evaluator->at = end + 1;
    return operand;
}

/* A name may hold operators' signs, brackets and parentheses, so the longest stretch that is a name
 * wins. Where none is, the whole word is reported. */
static size_t name_length(struct evaluator *evaluator)
{
    enum { LONGEST_TRIED = 512 };
    char tried[LONGEST_TRIED + 1] = "";
    memcpy(tried, evaluator->at, strnlen(evaluator->at, LONGEST_TRIED));
    size_t word = word_length(evaluator);
    /* A list of numbers may be very long, and is no name. */
    bool is_item = evaluator->at[word] == ',' && strspn(tried, "0123456789.e+-") == word;
    for (size_t length = is_item ? word : strcspn(tried, " \t"); length; length--) {
        tried[length] = '\0';
        if (strchr(" \t()[],:" OPERATOR_SIGNS, evaluator->at[length]) &&
            (length >= word || !strchr("/:", evaluator->at[length]) ||
             isdigit((unsigned char)evaluator->at[length + 1]) || evaluator->at[0] == '$') &&
            (length >= word || evaluator->at[length] != ':') && has_name(evaluator, tried))
            return length;
    }
    return 0;
}

static struct operand take_list(struct evaluator *evaluator)
{
    VECTOR(struct operand) items = { 0 };
    while (!failed(evaluator) && !evaluator_accept(evaluator, "]")) {
        struct operand item = evaluator_expression(evaluator);
        if (!VECTOR_PUSH(&items, item))
            (void)error_no_memory(evaluator->run.error);
        if (!evaluator_accept(evaluator, ",") && *evaluator->at != ']')
            unexpected(evaluator, ", or ]");
    }
    struct operand list =
        evaluator->checking ? nothing : operands_stack(evaluator, items.items, items.count);
    free(items.items);
    return list;
}

static struct operand take_word(struct evaluator *evaluator)
{
    size_t word = word_length(evaluator), number = number_length(evaluator->at, word);
    const char *spelt = copy_ahead(evaluator, word);
    if (failed(evaluator))
        return nothing;
    if (evaluator->at[word] == '(' && evaluator_is_function(spelt)) {
        evaluator->at += word + 1;
        return evaluator_call(evaluator, spelt);
    }
    /* Digits are a name only where they cannot be a number: before a subscript, or as part of one.
     */
    size_t name = name_length(evaluator);
    if (number && (name <= number || !name) &&
        !(name && (evaluator->at[name] == '[' || isalpha((unsigned char)*evaluator->at))))
        return take_number(evaluator, number, false);
    if (name)
        return take_name(evaluator, name);
    if (strcasecmp(spelt, "true") == 0 || strcasecmp(spelt, "false") == 0) {
        evaluator->at += word;
        return literal(evaluator, DTYPE_BOOL, &(uint8_t){ word == strlen("true") });
    }
    if (word && evaluator->at[word] == '(') {
        evaluator->at += word + 1;
        return evaluator_call(evaluator, spelt);
    }
    return word ? take_name(evaluator, word) : unexpected(evaluator, "a tensor or a number");
}

static struct operand parse_primary(struct evaluator *evaluator)
{
    bool in_subscript = evaluator->in_subscript;
    struct operand operand;
    bool first = evaluator->at == evaluator->text + strspn(evaluator->text, " \t");
    if (evaluator_accept(evaluator, "(")) {
        evaluator->in_subscript = false;
        operand = evaluator_expression(evaluator);
        evaluator_expect(evaluator, ")");
    } else if (evaluator_accept(evaluator, "[")) {
        evaluator->in_subscript = false;
        operand = take_list(evaluator);
    } else if (*evaluator->at && strchr("`\"'", *evaluator->at)) {
        operand = take_quoted(evaluator);
    } else if (evaluator_accept(evaluator, "@")) {
        size_t name = name_length(evaluator);
        operand = take_name(evaluator, name ? name : word_length(evaluator));
    } else {
        operand = take_word(evaluator);
    }
    evaluator->in_subscript = true;
    while (*evaluator->at == '[' && evaluator_accept(evaluator, "["))
        operand = evaluator_subscript(evaluator, operand);
    evaluator->in_subscript = in_subscript;
    /* Only now, so that no more is copied than the subscripts have left. */
    if (!first || evaluator->at[strspn(evaluator->at, " \t")])
        operand.value = op_on_host(&evaluator->run, operand.value);
    return operand;
}

static struct operand parse_unary(struct evaluator *evaluator)
{
    if (evaluator->depth == DEEPEST) {
        error_set(evaluator->run.error, ERROR_USAGE, "the expression is nested over %d deep",
                  DEEPEST);
        return nothing;
    }
    evaluator->depth++;
    struct operand operand;
    skip_blanks(evaluator);
    if (*evaluator->at == '-' && !name_length(evaluator) && evaluator_accept(evaluator, "-")) {
        size_t number = number_length(evaluator->at, word_length(evaluator));
        const char *after = evaluator->at + number + strspn(evaluator->at + number, " \t");
        if (number && isdigit((unsigned char)*evaluator->at) && !text_starts_with(after, "**")) {
            operand = take_number(evaluator, number, true);
        } else {
            operand = parse_unary(evaluator);
            struct value *value = operand_widened(evaluator, operand);
            operand.value = value ? APPLY(&evaluator->run, "Neg", value) : NULL;
        }
    } else {
        operand = parse_primary(evaluator);
        if (evaluator_accept(evaluator, "**"))
            operand = operands_apply(evaluator, "Pow", operand, parse_unary(evaluator));
    }
    evaluator->depth--;
    return operand;
}

enum level { LEVEL_OR, LEVEL_AND, LEVEL_COMPARISON, LEVEL_SUM, LEVEL_PRODUCT };

static const struct {
    enum level level;
    const char *token, *op;
} infixes[] = {
    { LEVEL_OR, "or", "Or" },
    { LEVEL_AND, "and", "And" },
    { LEVEL_COMPARISON, "==", "Equal" },
    { LEVEL_COMPARISON, "!=", "NotEqual" },
    { LEVEL_COMPARISON, "<=", "LessOrEqual" },
    { LEVEL_COMPARISON, ">=", "GreaterOrEqual" },
    { LEVEL_COMPARISON, "<", "Less" },
    { LEVEL_COMPARISON, ">", "Greater" },
    { LEVEL_SUM, "+", "Add" },
    { LEVEL_SUM, "-", "Sub" },
    { LEVEL_PRODUCT, "*", "Mul" },
    { LEVEL_PRODUCT, "//", "FloorDiv" },
    { LEVEL_PRODUCT, "/", "Div" },
    { LEVEL_PRODUCT, "%", "Mod" },
    { LEVEL_PRODUCT, "@ ", "MatMul" },
};

static const char *accept_infix(struct evaluator *evaluator, enum level level)
{
    for (size_t i = 0; i < COUNT_OF(infixes); i++)
        if (infixes[i].level == level && evaluator_accept(evaluator, infixes[i].token))
            return infixes[i].op;
    return NULL;
}

static struct operand parse_level(struct evaluator *evaluator, enum level level)
{
    if (level > LEVEL_PRODUCT)
        return parse_unary(evaluator);
    int negations = 0;
    while (level == LEVEL_COMPARISON && evaluator_accept(evaluator, "not"))
        negations++;

    struct operand left = parse_level(evaluator, level + 1), previous = left;
    bool chained = false;
    for (const char *op; (op = accept_infix(evaluator, level)); chained = true) {
        struct operand right = parse_level(evaluator, level + 1);
        if (level == LEVEL_COMPARISON && chained) /* 0 < x < 1, as in Python */
            left = operands_apply(evaluator, "And", left,
                                  operands_apply(evaluator, op, previous, right));
        else
            left = operands_apply(evaluator, op, left, right);
        previous = right;
    }
    for (; negations && left.value; negations--)
        left.value =
            APPLY(&evaluator->run, "Not", op_convert(&evaluator->run, left.value, DTYPE_BOOL));
    return left;
}

struct operand evaluator_expression(struct evaluator *evaluator)
{
    return parse_level(evaluator, LEVEL_OR);
}

static void expect_end(struct evaluator *evaluator)
{
    skip_blanks(evaluator);
    if (*evaluator->at)
        unexpected(evaluator, "an operator");
}

static struct evaluator evaluator_for(const char *text, const struct expr_names *names,
                                      struct machine *machine, struct arena *arena,
                                      struct error *error)
{
    error_clear(error);
    return (struct evaluator){ .run = { .machine = machine, .arena = arena, .error = error },
                               .names = names,
                               .text = text,
                               .at = text,
                               .checking = !machine };
}

static struct value *finish(struct evaluator *evaluator, const struct value *value)
{
    struct error *error = evaluator->run.error;
    expect_end(evaluator);
    if (machine_cancelled(evaluator->run.machine))
        (void)error_interrupted(error);
    struct value *result = failed(evaluator) ? NULL : value_retain(value);
    arena_free(evaluator->run.arena);
    return result;
}

static struct operand parse_whole(struct evaluator *evaluator)
{
    /* The whole text may be one name, whatever it holds. */
    return has_name(evaluator, evaluator->at) ? take_name(evaluator, strlen(evaluator->at))
                                              : evaluator_expression(evaluator);
}

struct value *expr_evaluate_in_place(const char *text, const struct expr_names *names,
                                     struct machine *machine, struct error *error)
{
    /* A slip at the end is found before anything is computed. */
    if (!expr_check(text, names, error))
        return NULL;
    struct arena arena = { 0 };
    struct evaluator evaluator = evaluator_for(text, names, machine, &arena, error);
    return finish(&evaluator, parse_whole(&evaluator).value);
}

struct value *expr_evaluate(const char *text, const struct expr_names *names,
                            struct machine *machine, struct error *error)
{
    return value_move_to_host(machine->pool, expr_evaluate_in_place(text, names, machine, error),
                              error);
}

bool expr_check(const char *text, const struct expr_names *names, struct error *error)
{
    struct arena arena = { 0 };
    struct evaluator evaluator = evaluator_for(text, names, NULL, &arena, error);
    parse_whole(&evaluator);
    expect_end(&evaluator);
    arena_free(&arena);
    return !failed(&evaluator);
}

struct value *expr_assign(const struct value *whole, const char *slice, const struct value *part,
                          const struct expr_names *names, struct machine *machine,
                          struct error *error)
{
    struct arena arena = { 0 };
    struct evaluator evaluator = evaluator_for(slice, names, machine, &arena, error);
    evaluator.in_subscript = true;
    return finish(&evaluator, evaluator_expect(&evaluator, "[")
                                  ? evaluator_assign(&evaluator, whole, part)
                                  : NULL);
}
