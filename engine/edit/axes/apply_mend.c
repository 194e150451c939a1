/* Writes a mend into the model, with operators that every opset since 11 has, and most since 8. */
#include "engine/edit/axes/mend.h"

/* It adds nodes in front of the one that is mended. */
struct builder {
    struct edit *edit;
    const struct node *node;
    const char *stem; /* of new names */
};

static const char *ints(const struct builder *builder, const struct shape *shape,
                        const int64_t *numbers)
{
    return edit_add_ints(builder->edit, builder->node->graph, builder->stem, shape, numbers);
}

static const char *list_of(const struct builder *builder, int64_t number)
{
    return ints(builder, SHAPE(1), &number);
}

/* `length` times `rest`, with `number` in one place. */
static const char *one_among(const struct builder *builder, int length, int place, int64_t number,
                             int64_t rest)
{
    int64_t numbers[MAX_RANK];
    for (int i = 0; i < length; i++)
        numbers[i] = i == place ? number : rest;
    return ints(builder, SHAPE(length), numbers);
}

static const char *add(const struct builder *builder, const char *op, const char *const *inputs,
                       size_t count)
{
    const char *output = edit_new_name(builder->edit, "%s", builder->stem);
    edit_add_node(builder->edit, spot_before(builder->node), op, output, inputs, count);
    return output;
}

/* The size of one of the data's axes, as a list of one. */
static const char *size_of(const struct builder *builder, const struct mend *mend, int axis)
{
    const char *shape = add(builder, "Shape", NAMES(builder->node->inputs[mend->data]->name));
    return add(builder, "Gather", NAMES(shape, list_of(builder, axis)));
}

/* A list of `length` zeros, with `size` in one place. */
static const char *placed(const struct builder *builder, const char *size, int length, int place)
{
    return add(builder, "Mul", NAMES(size, one_among(builder, length, place, 1, 0)));
}

static void compute_sizes(const struct builder *builder, const struct mend *mend)
{
    const char *list = builder->node->inputs[mend->input]->name;
    for (const struct computed_size *size = mend->sizes; size < mend->sizes + mend->size_count;
         size++) {
        const char *number = size->over ? size_of(builder, mend, size->axis) : list_of(builder, -1);
        if (size->over && size->times != size->over) {
            number = add(builder, "Mul", NAMES(number, list_of(builder, size->times)));
            number = add(builder, "Div", NAMES(number, list_of(builder, size->over)));
        }
        const char *others =
            add(builder, "Mul", NAMES(list, one_among(builder, mend->length, size->element, 0, 1)));
        list = add(builder, "Add",
                   NAMES(others, placed(builder, number, mend->length, size->element)));
    }
    edit_set_input(builder->edit, builder->node, mend->input, list);
}

static const char *first_row(const struct builder *builder, const struct mend *mend, int input,
                             int axis)
{
    const char *whole = builder->node->inputs[input]->name;
    if (!mend->has_rows)
        return whole;
    const char *row = edit_new_name(builder->edit, "%s_row", whole);
    Onnx__NodeProto *gather = edit_add_node(builder->edit, spot_before(builder->node), "Gather",
                                            row, NAMES(whole, list_of(builder, 0)));
    edit_set_int(builder->edit, gather, "axis", axis);
    return row;
}

static void repeat_rows(const struct builder *builder, const struct mend *mend)
{
    const char *size = size_of(builder, mend, mend->data_axis);
    for (int i = 0; i < (int)COUNT_OF(mend->ranks); i++) {
        if (!(mend->row_inputs >> i & 1))
            continue;
        const char *rows = placed(builder, size, mend->ranks[i], mend->row_axis);
        const char *shape = add(
            builder, "Add", NAMES(rows, one_among(builder, mend->ranks[i], mend->row_axis, 0, 1)));
        const char *row = first_row(builder, mend, i, mend->row_axis);
        edit_set_input(builder->edit, builder->node, i, add(builder, "Expand", NAMES(row, shape)));
    }
}

static void count_rows(const struct builder *builder, const struct mend *mend)
{
    const char *shape = add(builder, "Shape", NAMES(builder->node->inputs[mend->data]->name));
    const char *size =
        add(builder, "Gather",
            NAMES(shape, ints(builder, SHAPE_SCALAR, &(int64_t){ mend->data_axis })));
    const char *zero = ints(builder, SHAPE_SCALAR, &(int64_t){ 0 }),
               *one = ints(builder, SHAPE_SCALAR, &(int64_t){ 1 });
    const char *samples = add(builder, "Range", NAMES(zero, size, one));
    const char *column =
        add(builder, "Reshape", NAMES(samples, one_among(builder, mend->ranks[1], 0, -1, 1)));
    const char *offsets = placed(builder, column, mend->length, mend->data_axis);
    const char *points = first_row(builder, mend, 1, 0);
    edit_set_input(builder->edit, builder->node, 1, add(builder, "Add", NAMES(points, offsets)));
}

void apply_mend(struct edit *edit, const struct mend *mend)
{
    const struct node *node = edit->model->nodes.items[mend->node];
    struct builder builder = { edit, node,
                               arena_printf(edit->arena, "%s_size", first_output(node)->name) };
    if (edit_failed(edit))
        return;
    if (mend->kind == MEND_TARGET) {
        struct value *target =
            tensor_from(NULL, DTYPE_I64, SHAPE(mend->length), mend->numbers, edit->error);
        edit_set_constant_input(edit, node, mend->input, target);
        value_release(target);
    } else if (mend->kind == MEND_SIZES) {
        compute_sizes(&builder, mend);
    } else if (mend->kind == MEND_ROWS) {
        repeat_rows(&builder, mend);
    } else {
        count_rows(&builder, mend);
    }
}
