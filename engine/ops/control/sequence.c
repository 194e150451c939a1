/* Sequences of tensors. */
#include <inttypes.h>

#include "engine/kernels/array/strided.h"
#include "engine/ops/control/sequence.h"

struct sequence {
    enum dtype dtype;
    int64_t axis;
    bool keep_axis, new_axis;
};

static bool wrap(struct op_run *run, struct value *const *items, int64_t count)
{
    run->out[0] = container_new(run->machine->pool, VALUE_SEQUENCE, run->expected[0]->dtype, items,
                                count, run->error);
    return run->out[0] != NULL;
}

static bool is_sequence(const struct fact *fact)
{
    return fact->kind == VALUE_SEQUENCE;
}

static struct dim length_of(const struct fact *fact)
{
    return is_sequence(fact) ? fact->length : dim_unknown();
}

/* The fact of what is inside a sequence. */
static void infer_item(struct fact *out, const struct fact *sequence)
{
    fact_copy(out, sequence);
    out->kind = sequence->item_kind;
    out->item_kind = VALUE_TENSOR;
    out->length = dim_unknown();
}

static bool empty_parse(struct op_parse *parse)
{
    ((struct sequence *)parse->params)->dtype = attr_dtype(parse, "dtype", DTYPE_F32);
    return true;
}

static bool empty_infer(struct op_infer *infer)
{
    infer->out[0]->kind = VALUE_SEQUENCE;
    infer->out[0]->dtype = ((const struct sequence *)infer->params)->dtype;
    infer->out[0]->length = dim_of(0);
    return true;
}

static bool construct_infer(struct op_infer *infer)
{
    struct fact *out = infer->out[0];
    enum dtype dtype = out->dtype;
    fact_copy(out, infer->in[0]);
    for (int i = 1; i < infer->in_count; i++)
        fact_widen(out, infer->in[i]);
    out->dtype = dtype;
    out->kind = VALUE_SEQUENCE;
    out->length = dim_of(infer->in_count);
    return true;
}

static bool construct_run(struct op_run *run)
{
    return wrap(run, run->in, run->in_count);
}

static bool length_infer(struct op_infer *infer)
{
    infer->out[0]->dtype = DTYPE_I64;
    infer->out[0]->rank = 0;
    struct dim *length = infer_elements(infer, infer->out[0]);
    if (length)
        *length = length_of(infer->in[0]);
    return infer_expect_kind(infer, 0, VALUE_SEQUENCE);
}

static bool length_run(struct op_run *run)
{
    *(int64_t *)run->out[0]->data = run->in[0]->count;
    return true;
}

/* `beyond` is 1 where the position may also be the end of the sequence. */
static bool expect_position(struct op_infer *infer, int input, int beyond)
{
    if (!infer_expect_kind(infer, 0, VALUE_SEQUENCE) ||
        !infer_expect_kind(infer, input, VALUE_TENSOR) ||
        !infer_expect_type(infer, input, TYPES_INDEX) || !infer_expect_single(infer, input))
        return false;
    struct dim length = length_of(infer->in[0]);
    struct dim position = infer_single(infer, input, dim_of(beyond - 1));
    if (!dim_known(length) || !dim_known(position) ||
        (position.size >= -length.size && position.size - beyond < length.size))
        return true;
    return op_fail(infer, ERROR_INDEX, "there is no position %" PRId64 " in a sequence of %s",
                   position.size, label_plural(length.size, "item").text);
}

static int64_t position_in(const struct op_run *run, int input, int64_t fallback)
{
    int64_t position = op_int(run, input, fallback);
    return position < 0 ? position + run->in[0]->count : position;
}

static bool at_infer(struct op_infer *infer)
{
    infer_item(infer->out[0], infer->in[0]);
    return expect_position(infer, 1, 0);
}

static bool at_run(struct op_run *run)
{
    run->out[0] = value_retain(run->in[0]->items[position_in(run, 1, 0)]);
    return true;
}

static bool insert_infer(struct op_infer *infer)
{
    const struct fact *sequence = infer->in[0], *item = infer->in[1];
    struct fact *out = infer->out[0];
    enum dtype dtype = out->dtype;
    if (!expect_position(infer, 2, 1) || !infer_expect_kind(infer, 1, VALUE_TENSOR))
        return false;
    if (sequence->item_kind != VALUE_TENSOR)
        return op_fail(infer, ERROR_TYPE, "a tensor cannot go in a %s", label_fact(sequence).text);
    fact_copy(out, item);
    out->kind = VALUE_SEQUENCE;
    out->length = dim_of(1);
    fact_widen(out, sequence);
    out->kind = VALUE_SEQUENCE;
    out->dtype = dtype;
    out->length = dim_add(infer->arena, length_of(sequence), dim_of(1));
    return true;
}

static bool insert_run(struct op_run *run)
{
    const struct value *in = run->in[0];
    int64_t position = position_in(run, 2, in->count);
    if (position == in->count) {
        run->out[0] = sequence_append(run->machine->pool, in, run->expected[0]->dtype, run->in[1],
                                      run->error);
        return run->out[0] != NULL;
    }
    if (!wrap(run, NULL, in->count + 1))
        return false;
    for (int64_t i = 0; i <= in->count; i++)
        run->out[0]->items[i] =
            value_retain(i == position ? run->in[1] : in->items[i - (i > position)]);
    return true;
}

static bool erase_infer(struct op_infer *infer)
{
    fact_copy(infer->out[0], infer->in[0]);
    infer->out[0]->kind = VALUE_SEQUENCE;
    infer->out[0]->length = dim_subtract(infer->arena, length_of(infer->in[0]), dim_of(1));
    return expect_position(infer, 1, 0);
}

static bool erase_run(struct op_run *run)
{
    const struct value *in = run->in[0];
    int64_t position = position_in(run, 1, -1);
    if (!wrap(run, NULL, in->count - 1))
        return false;
    for (int64_t i = 0; i < in->count - 1; i++)
        run->out[0]->items[i] = value_retain(in->items[i + (i >= position)]);
    return true;
}

static bool split_parse(struct op_parse *parse)
{
    struct sequence *op = parse->params;
    op->axis = attr_int(parse, "axis", 0);
    op->keep_axis = parse->node->input_count > 1 || attr_flag(parse, "keepdims", true);
    return true;
}

/* Replaces `size`, that of the axis, by what all the pieces have. */
static bool infer_listed_pieces(struct op_infer *infer, struct dim *size)
{
    struct dim_list pieces = infer_list(infer, 1, NULL);
    struct dim whole = *size, sum = pieces.count < 0 ? dim_unknown() : dim_of(0);
    *size = pieces.count > 0 ? pieces.items[0] : dim_unknown();
    infer->out[0]->length = infer->in[1]->dims[0];
    for (int64_t i = 0; i < pieces.count; i++) {
        if (dim_known(pieces.items[i]) && pieces.items[i].size < 0)
            return op_fail(infer, ERROR_SHAPE, "piece %" PRId64 " has the size %" PRId64, i,
                           pieces.items[i].size);
        sum = dim_add(infer->arena, sum, pieces.items[i]);
        *size = dim_same(*size, pieces.items[i]) ? *size : dim_unknown();
    }
    if (dim_differ(sum, whole) || (pieces.known && !dim_known(sum)))
        return op_fail(infer, ERROR_SHAPE, "the pieces add up to %s, and the axis has %s",
                       label_dim(sum).text, label_dim(whole).text);
    return true;
}

static bool infer_even_pieces(struct op_infer *infer, struct dim *size)
{
    struct dim piece = infer_single(infer, 1, dim_of(1));
    if (dim_known(piece) && piece.size < 1)
        return op_fail(infer, ERROR_SHAPE, "the pieces cannot have the size %" PRId64, piece.size);
    infer->out[0]->length = dim_ceil_divide(infer->arena, *size, piece);
    if (!dim_is(infer->out[0]->length, 1))
        *size = dim_is(dim_modulo(infer->arena, *size, piece), 0) ? piece : dim_unknown();
    return true;
}

static bool split_infer(struct op_infer *infer)
{
    const struct sequence *op = infer->params;
    const struct fact *split = infer->in[1];
    struct fact *out = infer->out[0];
    int axis;
    fact_copy(out, infer->in[0]);
    out->kind = VALUE_SEQUENCE;
    if (!infer_expect_type(infer, 1, TYPES_INDEX) || !infer_expect_rank(infer, 1, 0, 1))
        return false;
    if (out->rank == RANK_UNKNOWN)
        return true;
    if (!infer_axis(infer, op->axis, out->rank, &axis))
        return false;
    if (split && split->rank == RANK_UNKNOWN)
        out->dims[axis] = dim_unknown();
    else if (!(split && split->rank ? infer_listed_pieces : infer_even_pieces)(infer,
                                                                               &out->dims[axis]))
        return false;
    out->rank -= !op->keep_axis;
    for (int i = axis; !op->keep_axis && i < out->rank; i++)
        out->dims[i] = out->dims[i + 1];
    return true;
}

struct value *tensor_piece(struct op_run *run, const struct value *tensor, int axis, int64_t start,
                           int64_t size, bool keep_axis)
{
    struct shape shape = tensor->shape;
    int64_t outer = shape_product(&shape, 0, axis);
    int64_t inner = shape_product(&shape, axis + 1, shape.rank);
    shape.dims[axis] = size;
    shape.rank -= !keep_axis;
    for (int i = axis; !keep_axis && i < shape.rank; i++)
        shape.dims[i] = shape.dims[i + 1];
    if (outer == 1)
        return tensor_view(tensor, &shape, start * inner, run->error);

    struct value *piece = tensor_new(run->machine->pool, tensor->dtype, &shape, run->error);
    if (!piece || !piece->count)
        return piece;
    struct layout layout = { .offset = start * inner };
    layout_add(&layout, outer, tensor->shape.dims[axis] * inner);
    layout_add(&layout, size * inner, 1);
    strided_gather(run->machine, piece->data, tensor->data, &layout, dtype_size(tensor->dtype));
    if (tensor_seal(piece, run->error))
        return piece;
    value_release(piece);
    return NULL;
}

static bool split_run(struct op_run *run)
{
    const struct sequence *op = run->params;
    const struct value *in = run->in[0], *split = run->in[1];
    int axis = axis_position(op->axis, in->shape.rank);
    if (!wrap(run, NULL, run->expected[0]->length.size))
        return false;
    for (int64_t i = 0, start = 0; i < run->out[0]->count; i++) {
        int64_t size = split && split->shape.rank
                           ? tensor_i64(split, i)
                           : min_i64(op_int(run, 1, 1), in->shape.dims[axis] - start);
        run->out[0]->items[i] = tensor_piece(run, in, axis, start, size, op->keep_axis);
        if (!run->out[0]->items[i])
            return false;
        start += size;
    }
    return true;
}

static bool join_parse(struct op_parse *parse)
{
    struct sequence *op = parse->params;
    op->axis = attr_require(parse, "axis") ? attr_int(parse, "axis", 0) : 0;
    op->new_axis = attr_flag(parse, "new_axis", false);
    return true;
}

/* A sequence's fact holds only what its items share, so `run` has to compare them. */
static bool join_infer(struct op_infer *infer)
{
    const struct sequence *op = infer->params;
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    int axis;
    if (!infer_expect_kind(infer, 0, VALUE_SEQUENCE))
        return false;
    if (in->item_kind != VALUE_TENSOR)
        return op_fail(infer, ERROR_TYPE, "a %s cannot be joined", label_fact(in).text);
    if (dim_is(length_of(in), 0))
        return op_fail(infer, ERROR_SHAPE, "the sequence is empty");
    if (in->rank == RANK_UNKNOWN)
        return true;
    if (!infer_set_rank(infer, out, in->rank + op->new_axis) ||
        !infer_axis(infer, op->axis, out->rank, &axis))
        return false;
    for (int i = 0; i < in->rank; i++)
        out->dims[i + (op->new_axis && i >= axis)] = in->dims[i];
    out->dims[axis] =
        dim_multiply(infer->arena, length_of(in), op->new_axis ? dim_of(1) : in->dims[axis]);
    return true;
}

static bool joined_shape(struct op_run *run, struct shape *shape)
{
    const struct sequence *op = run->params;
    const struct value *in = run->in[0], *first = in->items[0];
    int axis = axis_position(op->axis, first->shape.rank);
    *shape = first->shape;
    for (int64_t i = 1; i < in->count; i++) {
        const struct value *item = in->items[i];
        bool fits = item->shape.rank == shape->rank && item->dtype == first->dtype;
        for (int j = 0; fits && j < shape->rank; j++)
            fits = j == axis && !op->new_axis
                       ? checked_add(shape->dims[j], item->shape.dims[j], &shape->dims[j])
                       : item->shape.dims[j] == shape->dims[j];
        if (!fits)
            return op_fail(run, ERROR_SHAPE,
                           "item %" PRId64 " is %s, and cannot be joined to item 0, which is %s", i,
                           label_value(item).text, label_value(first).text);
    }
    return !op->new_axis || fact_shape(run->expected[0], shape);
}

static bool join_run(struct op_run *run)
{
    const struct value *in = run->in[0];
    struct shape shape;
    struct value *out = joined_shape(run, &shape) ? op_output_new(run, 0, &shape) : NULL;
    if (!out || !out->count)
        return out != NULL;
    int axis = axis_position(((const struct sequence *)run->params)->axis, shape.rank);
    int64_t outer = shape_product(&shape, 0, axis);
    for (int64_t i = 0, offset = 0; i < in->count; i++) {
        const struct value *item = in->items[i];
        struct layout layout = { .offset = offset };
        layout_add(&layout, outer, out->count / outer);
        layout_add(&layout, item->count / outer, 1);
        if (item->count)
            strided_scatter(run->machine, out->data, &layout, item->data, dtype_size(out->dtype));
        offset += item->count / outer;
    }
    return true;
}

#define SHARES (OP_CONTAINERS | OP_MAKES_OUTPUTS)

/* clang-format off */
const struct op_def sequence_ops[] = {
    { .name = "SequenceEmpty", .since = 11, .flags = OP_MAKES_OUTPUTS,
      OP_PARAMS(struct sequence, empty_parse), .infer = empty_infer, .run = construct_run },
    { .name = "SequenceConstruct", .since = 11, .inputs = { 1, VARIADIC }, .same_type = INPUTS_ALL,
      .flags = OP_MAKES_OUTPUTS, .infer = construct_infer, .run = construct_run },
    { .name = "SequenceLength", .since = 11, .inputs = { 1, 1 }, .flags = OP_CONTAINERS,
      .infer = length_infer, .run = length_run },
    { .name = "SequenceAt", .traits = TRAIT_SELECTS,
      .since = 11, .inputs = { 2, 2 }, .flags = SHARES,
      .infer = at_infer, .run = at_run },
    { .name = "SequenceInsert", .since = 11, .inputs = { 2, 3 }, .same_type = INPUT(1),
      .flags = SHARES, .infer = insert_infer, .run = insert_run },
    { .name = "SequenceErase", .traits = TRAIT_SELECTS,
      .since = 11, .inputs = { 1, 2 }, .flags = SHARES,
      .infer = erase_infer, .run = erase_run },
    { .name = "SplitToSequence", .since = 11, .inputs = { 1, 2 }, .flags = OP_MAKES_OUTPUTS,
      OP_PARAMS(struct sequence, split_parse), .infer = split_infer, .run = split_run },
    { .name = "ConcatFromSequence", .since = 11, .inputs = { 1, 1 }, .flags = SHARES,
      OP_PARAMS(struct sequence, join_parse), .infer = join_infer, .run = join_run },
    { 0 },
};
/* clang-format on */
