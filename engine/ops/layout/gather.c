/* Operators that pick elements by index or by condition. */
#include "engine/ops/layout/gather.h"

#include <inttypes.h>

static bool gather_infer(struct op_infer *infer)
{
    const struct along *op = infer->params;
    const struct fact *in = infer->in[0], *indices = infer->in[1];
    struct fact *out = infer->out[0];
    int axis;
    if (!infer_expect_type(infer, 1, TYPES_INDEX) || !infer_ranked(infer) ||
        !infer_axis(infer, op->axis, in->rank, &axis) || !infer_expect_indices(infer, 1, axis, 1) ||
        !infer_set_rank(infer, out, in->rank - 1 + indices->rank))
        return !op_failed(infer);
    for (int i = 0; i < out->rank; i++)
        out->dims[i] = i < axis                   ? in->dims[i]
                       : i < axis + indices->rank ? indices->dims[i - axis]
                                                  : in->dims[i - indices->rank + 1];
    return true;
}

static bool gather_run(struct op_run *run)
{
    const struct along *op = run->params;
    const struct shape *in = &run->in[0]->shape;
    int axis = axis_position(op->axis, in->rank);
    const int64_t *indices = op_indices(run, 1, axis, 1);
    if (indices && run->in[1]->count == 1 && run->in[0]->count) {
        struct layout layout = layout_band(in, axis, indices[0], 1);
        return op_output_walk(run, 0, &layout);
    }
    return op_take_rows(run, op_output_new(run, 0, NULL), run->in[0], indices, run->in[1]->count,
                        in->dims[axis], shape_product(in, axis + 1, in->rank));
}

bool infer_expect_element_indices(struct op_infer *infer, int64_t along)
{
    const struct fact *in = infer->in[0], *indices = infer->in[1];
    int axis;
    if (!infer_expect_type(infer, 1, TYPES_INDEX) || in->rank == RANK_UNKNOWN ||
        !infer_axis(infer, along, in->rank, &axis) ||
        !infer_expect_rank(infer, 1, in->rank, in->rank))
        return !op_failed(infer);
    for (int i = 0; i < indices->rank; i++)
        if (i != axis && dim_above(indices->dims[i], in->dims[i]))
            return infer_fail_on_axis(infer, i, "the indices are larger than the data on axis %d",
                                      i);
    return infer_expect_indices(infer, 1, axis, 1);
}

const int64_t *op_element_offsets(struct op_run *run, int64_t along)
{
    const struct shape *in = &run->in[0]->shape;
    struct shape rows = run->in[1]->shape;
    int axis = axis_position(along, in->rank), last = in->rank - 1;
    int64_t *offsets = (int64_t *)op_indices(run, 1, axis, 1);
    int64_t strides[MAX_RANK], index[MAX_RANK] = { 0 }, width = rows.dims[--rows.rank];
    shape_strides(in, strides);
    for (int64_t at = 0; offsets && at < run->in[1]->count; shape_next(&rows, index)) {
        int64_t base = 0;
        for (int i = 0; i < last; i++)
            base += i == axis ? 0 : index[i] * strides[i];
        for (int64_t i = 0; i < width; i++, at++)
            offsets[at] = base + offsets[at] * strides[axis] + (axis == last ? 0 : i);
    }
    return offsets;
}

static bool gather_elements_infer(struct op_infer *infer)
{
    const struct along *op = infer->params;
    const struct fact *indices = infer->in[1];
    fact_set_rank(infer->out[0], infer->in[0]->rank);
    if (indices->rank != RANK_UNKNOWN)
        fact_set_dims(infer->out[0], indices->rank, indices->dims);
    return infer_expect_element_indices(infer, op->axis);
}

static bool gather_elements_run(struct op_run *run)
{
    const struct along *op = run->params;
    return op_take_rows(run, run->out[0], run->in[0], op_element_offsets(run, op->axis),
                        run->out[0]->count, 0, 1);
}

bool infer_tuple_slices(struct op_infer *infer, int64_t batch_axes, struct fact *slices)
{
    const struct fact *in = infer->in[0], *indices = infer->in[1];
    if (!infer_expect_type(infer, 1, TYPES_INDEX) ||
        !infer_expect_rank(infer, 0, (int)batch_axes + 1, MAX_RANK) ||
        !infer_expect_rank(infer, 1, (int)batch_axes + 1, MAX_RANK))
        return false;
    int last = indices->rank - 1;
    if (in->rank == RANK_UNKNOWN || last < 0 || !dim_known(indices->dims[last]))
        return true;
    int64_t length = indices->dims[last].size, rest = in->rank - batch_axes - length;
    if (rest < 0)
        return op_fail(infer, ERROR_SHAPE,
                       "each index has %" PRId64 " parts, and the data has %" PRId64
                       " axes to index",
                       length, in->rank - batch_axes);
    if (!infer_set_rank(infer, slices, last + rest))
        return false;
    for (int i = 0; i < slices->rank; i++)
        slices->dims[i] = i < last ? indices->dims[i] : in->dims[in->rank - slices->rank + i];
    for (int i = 0; i < batch_axes; i++)
        if (!dim_unify(indices->dims[i], in->dims[i], &slices->dims[i]))
            return infer_fail_on_axis(infer, i, "inputs differ on the batch axis %d", i);
    return !length || infer_expect_indices(infer, 1, (int)batch_axes, (int)length);
}

struct tuple_rows op_tuple_rows(struct op_run *run, int batch_axes)
{
    const struct shape *in = &run->in[0]->shape, *given = &run->in[1]->shape;
    int length = (int)given->dims[given->rank - 1];
    int64_t count = shape_product(given, 0, given->rank - 1);
    int64_t per_batch = shape_product(given, batch_axes, given->rank - 1);
    const int64_t *indices = op_indices(run, 1, batch_axes, length);
    int64_t *rows = op_scratch(run, count, sizeof *rows);
    for (int64_t i = 0; indices && rows && i < count; i++) {
        rows[i] = i / per_batch;
        for (int j = 0; j < length; j++)
            rows[i] = rows[i] * in->dims[batch_axes + j] + indices[i * length + j];
    }
    return (struct tuple_rows){ rows, count, shape_product(in, batch_axes + length, in->rank) };
}

static bool gather_nd_parse(struct op_parse *parse)
{
    struct along *op = parse->params;
    op->axis = parse->opset < 12 ? 0 : attr_int_in(parse, "batch_dims", 0, 0, MAX_RANK - 1);
    return true;
}

static bool gather_nd_infer(struct op_infer *infer)
{
    const struct along *op = infer->params;
    return infer_tuple_slices(infer, op->axis, infer->out[0]);
}

static bool gather_nd_run(struct op_run *run)
{
    const struct along *op = run->params;
    struct tuple_rows found = op_tuple_rows(run, (int)op->axis);
    return op_take_rows(run, run->out[0], run->in[0], found.rows, found.count, 0, found.width);
}

struct compress {
    bool flat;
    int64_t axis;
};

static bool compress_parse(struct op_parse *parse)
{
    struct compress *op = parse->params;
    op->flat = !attr_given(parse, "axis");
    op->axis = op->flat ? 0 : attr_int(parse, "axis", 0);
    return true;
}

static bool compress_infer(struct op_infer *infer)
{
    const struct compress *op = infer->params;
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    int axis = 0;
    if (!infer_expect_type(infer, 1, TYPE(BOOL)) || !infer_expect_rank(infer, 1, 1, MAX_RANK))
        return false;
    if (infer->in[1]->rank > 1)
        infer_nonstandard(infer, "the condition has the shape %s, and is read as a flat list",
                          label_axes(infer->in[1]).text);
    if (!op->flat && (in->rank == RANK_UNKNOWN || !infer_axis(infer, op->axis, in->rank, &axis)))
        return !op_failed(infer);
    fact_set_dims(out, op->flat ? 0 : in->rank, in->dims);
    out->rank += op->flat;
    out->dims[axis] = dim_unknown();

    const struct value *condition = infer->in[1]->value;
    int64_t kept = 0;
    for (int64_t i = 0; condition && i < condition->count; i++)
        kept += ((const uint8_t *)condition->data)[i] != 0;
    if (condition)
        out->dims[axis] = dim_of(kept);
    return true;
}

static bool compress_run(struct op_run *run)
{
    const struct compress *op = run->params;
    const struct shape *in = op->flat ? SHAPE(run->in[0]->count) : &run->in[0]->shape;
    const uint8_t *condition = run->in[1]->data;
    int axis = axis_position(op->axis, in->rank);
    int64_t *indices = op_scratch(run, run->out[0]->shape.dims[axis], sizeof *indices), count = 0;
    for (int64_t i = 0; indices && i < run->in[1]->count; i++) {
        if (condition[i] && i >= in->dims[axis])
            return op_fail_element(run, ERROR_INDEX, 1, i,
                                   "and there are only %" PRId64 " to choose from", in->dims[axis]);
        if (condition[i])
            indices[count++] = i;
    }
    return op_take_rows(run, run->out[0], run->in[0], indices, count, in->dims[axis],
                        shape_product(in, axis + 1, in->rank));
}

static bool non_zero_infer(struct op_infer *infer)
{
    int rank = infer->in[0]->rank;
    infer->out[0]->dtype = DTYPE_I64;
    FACT_SET_DIMS(infer->out[0], rank == RANK_UNKNOWN ? dim_unknown() : dim_of(rank),
                  dim_unknown());
    return true;
}

/* A byte for each element of input 0: whether it is anything but zero or the empty string. */
static const uint8_t *truth_values(struct op_run *run)
{
    const struct value *in = run->in[0];
    if (value_is_real(in))
        return op_input_as(run, 0, DTYPE_BOOL);
    enum dtype part = in->dtype == DTYPE_C64 ? DTYPE_F32 : DTYPE_F64;
    uint8_t *truths = op_scratch(run, in->count, 1);
    for (int64_t i = 0; truths && i < in->count; i++)
        truths[i] = in->dtype == DTYPE_STRING ? ((const struct string *)in->data)[i].length > 0
                                              : element_f64(part, in->data, 2 * i) != 0 ||
                                                    element_f64(part, in->data, 2 * i + 1) != 0;
    return truths;
}

static bool non_zero_run(struct op_run *run)
{
    const struct value *in = run->in[0];
    const uint8_t *truths = truth_values(run);
    int64_t count = 0, index[MAX_RANK] = { 0 };
    for (int64_t i = 0; truths && i < in->count; i++)
        count += truths[i] != 0;
    struct value *out = op_output_new(run, 0, SHAPE(in->shape.rank, count));
    for (int64_t i = 0, found = 0; truths && out && found < count; i++) {
        for (int axis = 0; truths[i] && axis < in->shape.rank; axis++)
            ((int64_t *)out->data)[axis * count + found] = index[axis];
        found += truths[i] != 0;
        shape_next(&in->shape, index);
    }
    return out != NULL;
}

struct reversal {
    int batch_axis, time_axis;
};

static bool reverse_parse(struct op_parse *parse)
{
    struct reversal *op = parse->params;
    op->batch_axis = (int)attr_int_in(parse, "batch_axis", 1, 0, 1);
    op->time_axis = (int)attr_int_in(parse, "time_axis", 0, 0, 1);
    return op->batch_axis != op->time_axis || op_failed(parse) ||
           op_fail(parse, ERROR_ATTRIBUTE, "batch_axis and time_axis are both %d", op->time_axis);
}

static bool reverse_infer(struct op_infer *infer)
{
    const struct reversal *op = infer->params;
    const struct fact *in = infer->in[0];
    return infer_expect_rank(infer, 0, 2, MAX_RANK) && infer_expect_type(infer, 1, TYPE(I64)) &&
           INFER_EXPECT_SHAPE(infer, 1, in->rank < 0 ? dim_unknown() : in->dims[op->batch_axis]) &&
           infer_like_input(infer);
}

static bool reverse_run(struct op_run *run)
{
    const struct reversal *op = run->params;
    const struct shape *in = &run->in[0]->shape;
    const int64_t *lengths = run->in[1]->data;
    int64_t steps = in->dims[op->time_axis], count = in->dims[0] * in->dims[1];
    int64_t *rows = op_scratch(run, count, sizeof *rows);
    for (int64_t i = 0; rows && i < count; i++) {
        int64_t at[] = { i / in->dims[1], i % in->dims[1] }, length = lengths[at[op->batch_axis]];
        if (length < 0 || length > steps)
            return op_fail_element(run, ERROR_INDEX, 1, at[op->batch_axis],
                                   "and must be from 0 to %" PRId64 ", the size of the time axis",
                                   steps);
        if (at[op->time_axis] < length)
            at[op->time_axis] = length - 1 - at[op->time_axis];
        rows[i] = at[0] * in->dims[1] + at[1];
    }
    return op_take_rows(run, run->out[0], run->in[0], rows, count, 0,
                        shape_product(in, 2, in->rank));
}

/* clang-format off */
const struct op_def gather_ops[] = {
    { .name = "Gather", .lookups = { { 1, 0 } },
      .since = 1, .inputs = { 2, 2 }, .flags = OP_MAKES_OUTPUTS,
      OP_PARAMS(struct along, along_parse), .infer = gather_infer, .run = gather_run,
      .moves = INPUT(0), MOVES_ON_GPU },
    { .name = "GatherElements", .traits = TRAIT_SELECTS, .lookups = { { 1, 0 } },
      .since = 11, .inputs = { 2, 2 },
      OP_PARAMS(struct along, along_parse), .infer = gather_elements_infer,
      .run = gather_elements_run, .describe = along_describe, .moves = INPUT(0), MOVES_ON_GPU },
    { .name = "GatherND", .traits = TRAIT_SELECTS | TRAIT_GATHERS_POINTS, .lookups = { { 1, 0 } },
      .since = 11, .inputs = { 2, 2 }, OP_PARAMS(struct along, gather_nd_parse),
      .infer = gather_nd_infer, .run = gather_nd_run, .moves = INPUT(0), MOVES_ON_GPU },
    { .name = "Compress", .traits = TRAIT_SELECTS,
      .since = 9, .inputs = { 2, 2 }, .flags = OP_LENIENT,
      OP_PARAMS(struct compress, compress_parse), .infer = compress_infer, .run = compress_run,
      .moves = INPUT(0), MOVES_ON_GPU },
    { .name = "NonZero", .since = 9, .inputs = { 1, 1 }, .flags = OP_MAKES_OUTPUTS,
      .infer = non_zero_infer, .run = non_zero_run },
    { .name = "ReverseSequence", .since = 10, .inputs = { 2, 2 },
      OP_PARAMS(struct reversal, reverse_parse), .infer = reverse_infer, .run = reverse_run,
      MOVES_ON_GPU },
    { 0 },
};
/* clang-format on */
