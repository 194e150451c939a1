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

static bool range_infer(struct op_infer *infer)
{
    FACT_SET_DIMS(infer->out[0], dim_unknown());
    return infer_expect_single(infer, 0) && infer_expect_single(infer, 1) &&
           infer_expect_single(infer, 2);
}

/* The step may be left out. */
static bool range_run(struct op_run *run)
{
    const struct value *step = run->in[2] ? run->in[2] : op_scalar(run, run->in[0]->dtype, 1);
    return op_output_set(run, 0, APPLY(run, "Range", run->in[0], run->in[1], step));
}

static bool unique_infer(struct op_infer *infer)
{
    const struct fact *x = infer->in[0];
    for (int i = 0; i < 3; i++) {
        FACT_SET_DIMS(infer->out[i], i == 1 && x->rank == 1 ? x->dims[0] : dim_unknown());
        infer->out[i]->dtype = i ? DTYPE_I64 : x->dtype;
    }
    return infer_expect_rank(infer, 0, 1, 1);
}

/* ONNX's has the first positions as a further output. */
static bool unique_run(struct op_run *run)
{
    struct value *results[4] = { 0 };
    op_apply(run, "Unique", ATTRS(INT_ATTR("sorted", 0)), VALUES(run->in[0]), results, 4);
    return op_output_set(run, 0, results[0]) && op_output_set(run, 1, results[2]) &&
           op_output_set(run, 2, results[3]);
}

/* clang-format off */
#define CONTRIBUTED .domain = DOMAIN_MICROSOFT, .since = 1, .flags = OP_MAKES_OUTPUTS
#define PRECURSOR(op, opset) .name = (op), CONTRIBUTED, \
    .data = &(const struct successor){ op, opset }, OP_PARAMS(struct inner, precursor_parse), \
    .infer = precursor_infer, .run = precursor_run

const struct op_def precursors_ops[] = {
    { PRECURSOR("GatherND", 11), .inputs = { 2, 2 }, .traits = TRAIT_SELECTS | TRAIT_GATHERS_POINTS,
      .lookups = { { 1, 0 } } },
    { PRECURSOR("GridSample", 16), .inputs = { 2, 2 } },
    { PRECURSOR("Pad", 11), .inputs = { 2, 3 } },
    { PRECURSOR("Trilu", 14), .inputs = { 1, 2 }, .traits = TRAIT_SELECTS },
    { .name = "ExpandDims", CONTRIBUTED, .inputs = { 2, 2 }, .infer = expand_infer, .run = run_as_view },
    { .name = "Range", CONTRIBUTED, .inputs = { 2, 3 }, .same_type = INPUTS_ALL,
      .exact_inputs = INPUTS_ALL, .infer = range_infer, .run = range_run },
    { .name = "Unique", CONTRIBUTED, .inputs = { 1, 1 }, .outputs = { 3, 3 },
      .infer = unique_infer, .run = unique_run },
    { 0 },
};
/* clang-format on */
