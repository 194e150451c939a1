/* For an operator's `parse`: stops at what a node asks for and we lack, and names it. */
#ifndef ENGINE_OPS_REFUSE_H
#define ENGINE_OPS_REFUSE_H

#include "engine/ops/parse.h"

/* These are false for a node that `op_apply` made, whose operands only the rule can see. */
bool parse_has_input(const struct op_parse *parse, int input);
bool parse_has_output(const struct op_parse *parse, int output);

/* Fails unless the integer attribute is absent or has the value `only`. */
bool refuse_attribute(struct op_parse *parse, const char *name, int64_t only);

/* Fails where the node has one of the inputs from `first` on, whose names end with NULL. */
bool refuse_inputs(struct op_parse *parse, int first, const char *const *names);
#define REFUSE_INPUTS(parse, first, ...) \
    refuse_inputs(parse, first, (const char *const[]){ __VA_ARGS__, NULL })

#endif
