#include "engine/ops/refuse.h"

#include <inttypes.h>

bool parse_has_input(const struct op_parse *parse, int input)
{
    const struct node *node = parse->node;
    return input < node->input_count && node->inputs && node->inputs[input];
}

bool parse_has_output(const struct op_parse *parse, int output)
{
    const struct node *node = parse->node;
    return output < node->output_count && node->outputs && node->outputs[output];
}

bool refuse_attribute(struct op_parse *parse, const char *name, int64_t only)
{
    int64_t given = attr_int(parse, name, only);
    return given == only ||
           op_fail(parse, ERROR_UNSUPPORTED, "%s=%" PRId64 " is not implemented", name, given);
}

bool refuse_inputs(struct op_parse *parse, int first, const char *const *names)
{
    for (int input = first; *names; input++, names++)
        if (parse_has_input(parse, input))
            return op_fail(parse, ERROR_UNSUPPORTED, "%s (input %d) is not implemented", *names,
                           input);
    return true;
}
