#include "engine/ops/inner.h"

#include "engine/ops/execute.h"
#include "engine/ops/registry.h"
#include "engine/ops/subgraph.h"

bool inner_bind(struct op_parse *parse, const char *name, int opset, const int *sources, int count)
{
    struct inner *inner = parse->params;
    while (count > 2 && sources[count - 1] >= parse->node->input_count)
        count--;
    inner->sources = arena_copy(parse->arena, sources, (size_t)count, sizeof *sources);
    if (!inner->sources)
        return error_no_memory(parse->error);
    inner->node = (struct node){
        .name = "",
        .op = name,
        .domain = "",
        .opset = opset,
        .input_count = count,
        .output_count = 1,
        .attribute_count = parse->node->attribute_count,
        .attributes = parse->node->attributes,
    };
    inner->op = op_bind(registry_find(&inner->node), &inner->node, parse->arena, parse->defaults);
    parse->asked |= inner->op.asked;
    while (parse->defaults && *parse->defaults)
        parse->defaults = &(*parse->defaults)->next;
    return !inner->op.problem || op_fail(parse, inner->op.problem_kind, "%s", inner->op.problem);
}

/* Where an axis comes from once the channels have moved. */
static int channel_source(int axis, int rank, bool to_last)
{
    if (!axis)
        return 0;
    if (to_last)
        return axis == rank - 1 ? 1 : axis + 1;
    return axis == 1 ? rank - 1 : axis - 1;
}

static void copy_axes(struct fact *target, const struct fact *source, bool moving, bool to_last)
{
    target->rank = source->rank;
    for (int i = 0; i < source->rank; i++)
        target->dims[i] = source->dims[moving ? channel_source(i, source->rank, to_last) : i];
}

struct fact **inner_inputs(const struct op_infer *infer)
{
    const struct inner *inner = infer->params;
    struct op_infer borrowed = *infer;
    struct fact **inputs = subgraph_drafts(&borrowed, inner->node.input_count);
    for (int i = 0; inputs && i < inner->node.input_count; i++) {
        const struct fact *source = infer->in[inner->sources[i]];
        if (source)
            copy_axes(inputs[i], source, inner->channels_last && !i, false);
        else
            inputs[i] = NULL;
    }
    return inputs;
}

bool inner_infer_from(struct op_infer *infer, struct fact *const *inputs)
{
    const struct inner *inner = infer->params;
    struct op_infer nested = { .arena = infer->arena, .error = infer->error };
    if (!inputs || op_failed(infer))
        return false;
    if (!op_infer(&inner->op, &nested, (const struct fact *const *)inputs)) {
        error_prefix(infer->error, "%s: ", inner->node.op);
        infer->error->has_axis = false;
        return false;
    }
    copy_axes(infer->out[0], nested.out[0], inner->channels_last, true);
    return true;
}

bool inner_infer(struct op_infer *infer)
{
    return inner_infer_from(infer, inner_inputs(infer));
}

double inner_cost(const struct op_infer *infer)
{
    const struct inner *inner = infer->params;
    struct arena arena = { 0 };
    struct error error;
    struct op_infer outer = *infer, nested = { .arena = &arena, .error = &error };
    outer.arena = &arena;
    outer.error = &error;
    struct fact **inputs = inner->op.def->cost ? inner_inputs(&outer) : NULL;
    bool known = inputs && op_infer(&inner->op, &nested, (const struct fact *const *)inputs);
    double cost = known ? inner->op.def->cost(&nested) : 0;
    arena_free(&arena);
    return cost;
}

void inner_describe(const struct op_infer *infer, struct text *text)
{
    const struct inner *inner = infer->params;
    const struct fact *inputs[OP_PADDING] = { 0 };
    for (int i = 0; i < inner->node.input_count && i < OP_PADDING; i++)
        inputs[i] = infer->in[inner->sources[i]];
    if (inner->op.def->describe)
        inner->op.def->describe(&(struct op_infer){ .params = inner->op.params, .in = inputs },
                                text);
}

struct value *inner_move_channels(struct op_run *run, struct value *tensor, bool to_last)
{
    const struct inner *inner = run->params;
    if (!tensor || !inner->channels_last)
        return tensor;
    int64_t order[MAX_RANK];
    for (int i = 0; i < tensor->shape.rank; i++)
        order[i] = channel_source(i, tensor->shape.rank, to_last);
    return APPLY_WITH(run, "Transpose", ATTRS(LIST_ATTR("perm", order, tensor->shape.rank)),
                      tensor);
}

struct value *inner_run(struct op_run *run, struct value *const *inputs)
{
    const struct inner *inner = run->params;
    struct op_run nested = { .machine = run->machine, .arena = run->arena, .error = run->error };
    struct value *result = NULL;
    if (op_failed(run) || !op_execute(&inner->op, &nested, inputs, &result, NULL))
        return NULL;
    return value_lend(run->arena, result, run->error);
}
