/* Expressions over tensors, evaluated with the operators. docs/commands.md has the language. */
#ifndef ENGINE_EXPR_EXPR_H
#define ENGINE_EXPR_EXPR_H

#include "engine/kernels/machine.h"

/* Where names come from. They include those that start with $. */
struct expr_names {
    bool (*has)(void *context, const char *name);

    /* A reference, which may be remote; or NULL, with a helpful message for a name that it does not
     * have. */
    struct value *(*get)(void *context, const char *name, struct error *error);
    void *context;
};

/* A reference, or NULL. */
struct value *expr_evaluate(const char *text, const struct expr_names *names,
                            struct machine *machine, struct error *error);

/* The same, but a tensor on a GPU stays there where the text only names or slices it. */
struct value *expr_evaluate_in_place(const char *text, const struct expr_names *names,
                                     struct machine *machine, struct error *error);

/* Checks the syntax and the names, and computes nothing. */
bool expr_check(const char *text, const struct expr_names *names, struct error *error);

/* For "NAME[SLICE] = ...": a copy of `whole` in which the part that `slice` selects is `part`,
 * broadcast and converted. `slice` starts with its bracket. */
struct value *expr_assign(const struct value *whole, const char *slice, const struct value *part,
                          const struct expr_names *names, struct machine *machine,
                          struct error *error);

/* Whether `set` can put the value into a tensor of that type: no number may wrap. */
bool expr_check_range(const struct value *value, enum dtype dtype, struct error *error);

/* The functions' names, for completion and help; NULL after the last. */
const char *expr_function_name(size_t index);

#endif
