/* Operators that make a tensor from attributes and a few numbers. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/layout/movers.h"
#include "engine/report/value_text.h"

struct constant {
    const struct stored_tensor *stored; /* read each time that it runs, so it is never kept twice */
    const void *elements;               /* where the attribute is no tensor */
    enum dtype dtype;
    struct shape shape;
};

static bool constant_parse(struct op_parse *parse)
{
    static const struct {
        const char *name;
        enum attribute_kind kind;
        enum dtype dtype;
        int rank;
    } forms[] = {
        { "value", ATTRIBUTE_TENSOR, DTYPE_UNKNOWN, 0 },
        { "sparse_value", ATTRIBUTE_TENSOR, DTYPE_UNKNOWN, 0 },
        { "value_float", ATTRIBUTE_FLOAT, DTYPE_F32, 0 },
        { "value_floats", ATTRIBUTE_FLOATS, DTYPE_F32, 1 },
        { "value_int", ATTRIBUTE_INT, DTYPE_I64, 0 },
        { "value_ints", ATTRIBUTE_INTS, DTYPE_I64, 1 },
        { "value_string", ATTRIBUTE_STRING, DTYPE_STRING, 0 },
        { "value_strings", ATTRIBUTE_STRINGS, DTYPE_STRING, 1 },
    };
    struct constant *op = parse->params;
    int given = 0;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (!attr_given(parse, forms[i].name))
            continue;
        given++;
        const struct attribute *found = attr_find(parse, forms[i].name, forms[i].kind);
        if (found && !forms[i].dtype)
            *op = (struct constant){ found->tensor, NULL, found->tensor->dtype,
                                     found->tensor->shape };
        else
            *op = (struct constant){ NULL,
                                     found ? found->ints : NULL,
                                     forms[i].dtype,
                                     { forms[i].rank, { found ? found->count : 0 } } };
    }
    if (given != 1)
        return op_fail(parse, ERROR_ATTRIBUTE, "it has %s, and needs exactly one",
                       label_plural(given, "value attribute").text);
    if (op->stored && op->stored->problem &&
        (!op->dtype || op->stored->problem_kind == ERROR_SHAPE))
        return op_fail(parse, op->stored->problem_kind, "%s", op->stored->problem);
    return true;
}

static bool constant_infer(struct op_infer *infer)
{
    const struct constant *op = infer->params;
    infer->out[0]->dtype = op->dtype;
    fact_set_shape(infer->out[0], &op->shape);
    return true;
}

static bool constant_run(struct op_run *run)
{
    const struct constant *op = run->params;
    struct pool *pool = machine_host_pool(run->machine);
    run->out[0] = op->stored ? stored_load(op->stored, pool, run->error)
                             : tensor_from(pool, op->dtype, &op->shape, op->elements, run->error);
    return run->out[0] != NULL;
}

struct fill {
    enum dtype dtype;
    const void *element;
};

static bool fill_parse(struct op_parse *parse)
{
    static const float zero = 0;
    struct fill *op = parse->params;
    const struct value *value = attr_tensor(parse, "value");
    *op = value ? (struct fill){ value->dtype, value->data } : (struct fill){ DTYPE_F32, &zero };
    if (!value)
        attr_note_default(parse, "value", "0 in float32");
    return !value || value->count == 1 ||
           op_fail(parse, ERROR_ATTRIBUTE, "the attribute value is %s, and must hold one element",
                   label_value(value).text);
}

static bool fill_infer(struct op_infer *infer)
{
    const struct fill *op = infer->params;
    struct dim_list shape = infer_list(infer, 0, NULL);
    infer->out[0]->dtype = op->dtype;
    infer_excuse_list(infer, 0);
    return infer_shape_from_list(infer, infer->out[0], &shape);
}

static bool fill_run(struct op_run *run)
{
    const struct fill *op = run->params;
    strided_fill(run->machine, run->out[0]->data, op->element, dtype_size(op->dtype),
                 run->out[0]->count);
    return true;
}

static bool range_count_exactly(struct op_infer *infer, const struct value *start,
                                const struct value *limit, const struct value *delta)
{
    double count = ceil((tensor_f64(limit, 0) - tensor_f64(start, 0)) / tensor_f64(delta, 0));
    int64_t steps = count > 0 && count < 0x1p62 ? (int64_t)count : 0;
    if (!(count < 0x1p62))
        return op_fail(infer, ERROR_VALUE, "a range from %s to %s in steps of %s has no end",
                       label_element(start, 0).text, label_element(limit, 0).text,
                       label_element(delta, 0).text);
    if (dtype_is_integer(start->dtype)) {
        int64_t from = tensor_i64(start, 0), to = tensor_i64(limit, 0), by = tensor_i64(delta, 0);
        uint64_t span = by > 0 ? (uint64_t)to - (uint64_t)from : (uint64_t)from - (uint64_t)to;
        uint64_t step = by > 0 ? (uint64_t)by : 0 - (uint64_t)by;
        steps = (by > 0 ? to > from : to < from) ? (int64_t)((span - 1) / step + 1) : 0;
    }
    infer->out[0]->dims[0] = dim_of(steps);
    return true;
}

static bool range_infer(struct op_infer *infer)
{
    const struct fact *const *in = infer->in;
    struct fact *out = infer->out[0];
    struct arena *arena = infer->arena;
    for (int i = 0; i < 3; i++)
        if (!infer_expect_single(infer, i))
            return false;
    struct dim start = infer_single(infer, 0, dim_unknown());
    struct dim limit = infer_single(infer, 1, dim_unknown());
    struct dim delta = infer_single(infer, 2, dim_unknown());
    if (dim_is(delta, 0))
        return op_fail(infer, ERROR_VALUE, "input 2, the step, is 0");

    struct dim span = dim_subtract(arena, limit, start);
    FACT_SET_DIMS(out, dim_max(arena, dim_ceil_divide(arena, span, delta), dim_of(0)));
    if (in[0]->value && in[1]->value && in[2]->value) {
        if (!range_count_exactly(infer, in[0]->value, in[1]->value, in[2]->value))
            return false;
        out->dims[0].origin = span.origin;
    } else if (dtype_in(out->dtype, TYPES_INDEX)) {
        struct dim *elements = infer_elements(infer, out);
        for (int64_t i = 0; elements && i < out->dims[0].size; i++)
            elements[i] = dim_add(arena, start, dim_multiply(arena, dim_of(i), delta));
    }
    return true;
}

/* Each element is computed afresh and rounded once, which is all that `stash_type` asks for. */
static bool range_run(struct op_run *run)
{
    int64_t count = run->out[0]->count;
    if (dtype_is_integer(run->out[0]->dtype)) {
        uint64_t *out = op_output_as(run, 0, DTYPE_I64);
        uint64_t start = (uint64_t)op_int(run, 0, 0), delta = (uint64_t)op_int(run, 2, 1);
        for (int64_t i = 0; out && i < count; i++)
            out[i] = start + (uint64_t)i * delta;
    } else {
        double *out = op_output_as(run, 0, DTYPE_F64);
        double start = op_real(run, 0, 0), delta = op_real(run, 2, 1);
        for (int64_t i = 0; out && i < count; i++)
            out[i] = start + (double)i * delta;
    }
    return true;
}

struct eye {
    enum dtype dtype;
    int64_t diagonal;
};

static bool eye_parse(struct op_parse *parse)
{
    struct eye *op = parse->params;
    op->dtype = attr_dtype(parse, "dtype", DTYPE_UNKNOWN);
    op->diagonal = attr_int(parse, "k", 0);
    return !op->dtype || dtype_in(op->dtype, TYPES_NUMBER | TYPE(BOOL)) ||
           op_fail(parse, ERROR_ATTRIBUTE,
                   "the attribute dtype is %s, and must be a number or bool",
                   dtype_name(op->dtype));
}

static bool eye_infer(struct op_infer *infer)
{
    const struct eye *op = infer->params;
    struct fact *out = infer->out[0];
    fact_copy(out, infer->in[0]);
    if (out->rank == RANK_UNKNOWN)
        fact_set_rank(out, 2);
    out->dtype = op->dtype ? op->dtype : out->dtype;
    return infer_expect_rank(infer, 0, 2, 2);
}

static bool eye_run(struct op_run *run)
{
    const struct eye *op = run->params;
    struct value *out = run->out[0];
    int64_t rows = out->shape.dims[0], columns = out->shape.dims[1];
    int64_t diagonal = clamp_i64(op->diagonal, -rows, columns), one = 1;
    memset(out->data, 0, value_bytes(out));
    for (int64_t row = max_i64(0, -diagonal); row < min_i64(rows, columns - diagonal); row++)
        convert(out->dtype, tensor_at(out, row * columns + row + diagonal), DTYPE_I64, &one, 1);
    return true;
}

static bool one_hot_parse(struct op_parse *parse)
{
    struct along *op = parse->params;
    op->axis = attr_int(parse, "axis", -1);
    return true;
}

static bool one_hot_infer(struct op_infer *infer)
{
    const struct along *op = infer->params;
    const struct fact *indices = infer->in[0];
    struct fact *out = infer->out[0];
    out->dtype = infer->in[2]->dtype;
    if (!infer_expect_type(infer, 1, TYPES_NUMBER) || !infer_expect_single(infer, 1) ||
        !INFER_EXPECT_SHAPE(infer, 2, dim_of(2)))
        return false;
    struct dim depth = dim_floor(infer->arena, infer_single(infer, 1, dim_unknown()));
    if (infer->in[1]->value && !dim_known(depth))
        depth = dim_of(tensor_i64(infer->in[1]->value, 0));
    if (dim_above(dim_of(0), depth))
        return op_fail(infer, ERROR_VALUE, "input 1, the depth, is %s", label_dim(depth).text);
    int axis;
    if (indices->rank == RANK_UNKNOWN || !infer_set_rank(infer, out, indices->rank + 1) ||
        !infer_axis(infer, op->axis, out->rank, &axis))
        return !op_failed(infer);
    for (int i = 0; i < out->rank; i++)
        out->dims[i] = i == axis ? depth : indices->dims[i - (i > axis)];
    return true;
}

/* An index that is out of range leaves its row off. Opset 9 counts none from the end. */
static bool one_hot_run(struct op_run *run)
{
    const struct along *op = run->params;
    const int64_t *indices = op_input_as(run, 0, DTYPE_I64);
    struct value *out = run->out[0];
    int axis = axis_position(op->axis, out->shape.rank);
    int64_t depth = out->shape.dims[axis];
    int64_t inner = shape_product(&out->shape, axis + 1, out->shape.rank);
    bool wraps = run->opset >= 11 && !dtype_in(run->in[0]->dtype, TYPES_UNSIGNED);
    size_t size = dtype_size(out->dtype);
    strided_fill(run->machine, out->data, run->in[2]->data, size, out->count);
    for (int64_t i = 0; indices && i < run->in[0]->count; i++) {
        int64_t index = indices[i] < 0 && wraps ? indices[i] + depth : indices[i];
        if (index >= 0 && index < depth)
            memcpy(tensor_at(out, (i / inner * depth + index) * inner + i % inner),
                   tensor_at(run->in[2], 1), size);
    }
    return true;
}

/* clang-format off */
const struct op_def generate_ops[] = {
    { .name = "Constant", .traits = TRAIT_CONSTANT | TRAIT_FILLS,
      .since = 1, .flags = OP_MAKES_OUTPUTS, .gpu_types = GPU_ELEMENTS,
      OP_PARAMS(struct constant, constant_parse), .infer = constant_infer, .run = constant_run },
    { .name = "ConstantOfShape", .traits = TRAIT_FILLS,
      .since = 9, .inputs = { 1, 1 }, .types = TYPE(I64), .flags = OP_LENIENT,
      .gpu_types = GPU_ELEMENTS, .host_inputs = INPUT(0),
      OP_PARAMS(struct fill, fill_parse), .infer = fill_infer, .run = fill_run },
    { .name = "Range", .exact_inputs = INPUTS_ALL,
      .since = 11, .inputs = { 3, 3 }, .same_type = INPUTS_ALL,
      .types = TYPES_FLOAT | TYPES_INDEX | TYPE(I16), .infer = range_infer, .run = range_run },
    { .name = "EyeLike", .since = 9, .inputs = { 1, 1 }, .types = TYPES_NUMBER | TYPE(BOOL),
      .flags = OP_SHAPE_ONLY, OP_PARAMS(struct eye, eye_parse), .infer = eye_infer,
      .run = eye_run },
    { .name = "OneHot", .exact_inputs = INPUT(0) | INPUT(1),
      .since = 9, .inputs = { 3, 3 }, .types = TYPES_NUMBER,
      OP_PARAMS(struct along, one_hot_parse), .infer = one_hot_infer, .run = one_hot_run },
    { 0 },
};
/* clang-format on */
