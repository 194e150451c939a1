/* Optionals. A plain value may stand for an optional that holds it. */
#include "engine/ops/run.h"

struct optional {
    const struct fact *type;
};

static bool optional_parse(struct op_parse *parse)
{
    const struct attribute *type = attr_find(parse, "type", ATTRIBUTE_TYPE);
    ((struct optional *)parse->params)->type = type ? type->type : NULL;
    return parse->node->input_count || attr_require(parse, "type");
}

static bool optional_infer(struct op_infer *infer)
{
    const struct fact *item =
        infer->in[0] ? infer->in[0] : ((const struct optional *)infer->params)->type;
    struct fact *out = infer->out[0];
    if (item)
        fact_copy(out, item);
    if (out->kind != VALUE_OPTIONAL)
        out->item_kind = out->kind;
    out->kind = VALUE_OPTIONAL;
    return true;
}

static bool optional_run(struct op_run *run)
{
    if (run->in[0] && run->in[0]->kind == VALUE_OPTIONAL)
        return run_as_view(run);
    run->out[0] = container_new(run->machine->pool, VALUE_OPTIONAL, run->expected[0]->dtype,
                                run->in, run->in[0] != NULL, run->error);
    return run->out[0] != NULL;
}

static bool get_infer(struct op_infer *infer)
{
    struct fact *out = infer->out[0];
    fact_copy(out, infer->in[0]);
    if (out->kind == VALUE_OPTIONAL) {
        out->kind = out->item_kind;
        out->item_kind = VALUE_TENSOR;
    }
    return true;
}

static bool get_run(struct op_run *run)
{
    const struct value *in = run->in[0];
    if (in->kind == VALUE_OPTIONAL && !in->count)
        return op_fail(run, ERROR_VALUE, "the optional is empty");
    run->out[0] = value_retain(in->kind == VALUE_OPTIONAL ? in->items[0] : in);
    return true;
}

static bool has_infer(struct op_infer *infer)
{
    infer->out[0]->dtype = DTYPE_BOOL;
    infer->out[0]->rank = 0;
    return true;
}

static bool has_run(struct op_run *run)
{
    const struct value *in = run->in[0];
    *(uint8_t *)run->out[0]->data = in && (in->kind != VALUE_OPTIONAL || in->count);
    return true;
}

/* clang-format off */
const struct op_def optional_ops[] = {
    { .name = "Optional", .since = 15, .inputs = { 0, 1 },
      .flags = OP_CONTAINERS | OP_MAKES_OUTPUTS, OP_PARAMS(struct optional, optional_parse),
      .infer = optional_infer, .run = optional_run },
    { .name = "OptionalGetElement", .since = 15, .inputs = { 1, 1 },
      .flags = OP_CONTAINERS | OP_MAKES_OUTPUTS, .infer = get_infer, .run = get_run },
    { .name = "OptionalHasElement", .since = 15, .inputs = { 0, 1 }, .flags = OP_CONTAINERS,
      .infer = has_infer, .run = has_run },
    { 0 },
};
/* clang-format on */
