/* Operators that onnxruntime had in its own domain before ONNX took them up. */
#include "engine/ops/inner.h"

/* The operator that it became. */
struct successor {
    const char *name;
    int opset;
};

static bool precursor_parse(struct op_parse *parse)
{
    const struct successor *successor = parse->data;
    return INNER_BIND(parse, successor->name, successor->opset, 0, 1, 2);
}

/* The rules get types and the elements of small inputs too, and not only shapes. */
static bool precursor_infer(struct op_infer *infer)
{
    struct fact **inputs = inner_inputs(infer);
    for (int i = 0; inputs && i < infer->in_count; i++)
        if (inputs[i])
            *inputs[i] = *infer->in[i];
    return inner_infer_from(infer, inputs);
}

static bool precursor_run(struct op_run *run)
{
    return op_output_set(run, 0, inner_run(run, run->in));
}

static bool expand_infer(struct op_infer *infer)
{
    const struct fact *x = infer->in[0];
    struct dim axis = infer_single(infer, 1, dim_unknown());
    int at;
    if (!infer_expect_type(infer, 1, TYPE(I32)) || !infer_expect_single(infer, 1))
        return false;
    if (x->rank == RANK_UNKNOWN)
        return true;
    if (!infer_set_rank(infer, infer->out[0], x->rank + 1))
        return false;
    if (!dim_known(axis))
        return true;
    if (!infer_axis(infer, axis.size, x->rank + 1, &at))
        return false;
    for (int i = 0; i <= x->rank; i++)
        infer->out[0]->dims[i] = i == at ? dim_of(1) : x->dims[i - (i > at)];
    return true;
}

/* clang-format off */
#define CONTRIBUTED .domain = DOMAIN_MICROSOFT, .since = 1, .flags = OP_MAKES_OUTPUTS
#define PRECURSOR(op, opset) .name = (op), CONTRIBUTED, \
    .data = &(const struct successor){ op, opset }, OP_PARAMS(struct inner, precursor_parse), \
    .infer = precursor_infer, .run = precursor_run

const struct op_def precursors_ops[] = {
    { PRECURSOR("GatherND", 11), .inputs = { 2, 2 }, .traits = TRAIT_SELECTS, .lookups = { { 1, 0 } } },
    { PRECURSOR("GridSample", 16), .inputs = { 2, 2 } },
    { PRECURSOR("Pad", 11), .inputs = { 2, 3 } },
    { PRECURSOR("Trilu", 14), .inputs = { 1, 2 }, .traits = TRAIT_SELECTS },
    { .name = "ExpandDims", CONTRIBUTED, .inputs = { 2, 2 }, .infer = expand_infer, .run = run_as_view },
    { 0 },
};
/* clang-format on */
