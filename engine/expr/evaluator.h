/* What the parts of the expression language share. It is evaluated as it is parsed.
 *
 * Values are lent to `run.arena`. A NULL value means a failure, which is in `run.error`, or that
 * the text is only being checked; either way every operation passes it on. */
#ifndef ENGINE_EXPR_EVALUATOR_H
#define ENGINE_EXPR_EVALUATOR_H

#include "engine/expr/expr.h"
#include "engine/kernels/array/strided.h"
#include "engine/ops/run.h"

struct operand {
    struct value *value;
    bool literal; /* typed in, so that it takes the type of what it meets */
};

struct evaluator {
    struct op_run run;
    const struct expr_names *names;
    const char *text, *at;
    bool checking;
    int depth;
    bool in_subscript; /* where a colon ends a name */
};

/* Syntax. `accept` skips blanks, and the token if it is next; `expect` fails where it is not. */
bool evaluator_accept(struct evaluator *evaluator, const char *token);
bool evaluator_expect(struct evaluator *evaluator, const char *token);
struct operand evaluator_expression(struct evaluator *evaluator);

/* Reads subscripts up to and with the closing bracket. */
struct operand evaluator_subscript(struct evaluator *evaluator, struct operand operand);
struct value *evaluator_assign(struct evaluator *evaluator, const struct value *whole,
                               const struct value *part);

/* Reads the arguments of a function up to and with the closing parenthesis. */
bool evaluator_is_function(const char *name);
struct operand evaluator_call(struct evaluator *evaluator, const char *name);

/* The type in which an operand's arithmetic is done: never narrower than float32 or int64, so that
 * looking at a tensor does not overflow it. */
struct value *operand_widened(struct evaluator *evaluator, struct operand operand);

/* Whether every element keeps its value in that type, apart from the rounding of a float. */
bool operand_fits(struct operand operand, enum dtype dtype);

/* The type that two operands meet in, as in NumPy, or a wider one where a number needs it. */
enum dtype operands_type(struct operand a, struct operand b);

/* An operator such as "Add" or "Less" on two operands. */
struct operand operands_apply(struct evaluator *evaluator, const char *op, struct operand a,
                              struct operand b);

/* Operands of one shape, stacked along a new first axis. */
struct operand operands_stack(struct evaluator *evaluator, const struct operand *items,
                              size_t count);

/* Reads an operand that must be one integer. */
bool operand_to_int(struct evaluator *evaluator, struct operand operand, const char *what,
                    int64_t *number);

#endif
