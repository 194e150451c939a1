/* NumPy's subscripts: integers, slices, ..., None, and one tensor of indices or a mask. */
#include <inttypes.h>
#include <string.h>

#include "engine/expr/evaluator.h"
#include "engine/kernels/array/inspect.h"

enum { MOST_SUBSCRIPTS = 2 * MAX_RANK };

struct subscript {
    enum { INDEX, SLICE, ELLIPSIS, NEW_AXIS } kind;
    struct operand parts[3]; /* an index; or a start, stop and step, each NULL where left out */
};

struct subscripts {
    int count;
    struct subscript items[MOST_SUBSCRIPTS];
};

static bool part_follows(struct evaluator *evaluator)
{
    evaluator->at += strspn(evaluator->at, " \t");
    return *evaluator->at && !strchr(":,]", *evaluator->at);
}

static void read_subscript(struct evaluator *evaluator, struct subscript *subscript)
{
    *subscript = (struct subscript){ .kind = INDEX };
    if (evaluator_accept(evaluator, "...")) {
        subscript->kind = ELLIPSIS;
        return;
    }
    if (evaluator_accept(evaluator, "None")) {
        subscript->kind = NEW_AXIS;
        return;
    }
    for (int i = 0; i < 3; i++) {
        if (part_follows(evaluator) || (i == 0 && *evaluator->at != ':'))
            subscript->parts[i] = evaluator_expression(evaluator);
        if (i == 2 || !evaluator_accept(evaluator, ":"))
            return;
        subscript->kind = SLICE;
    }
}

static bool read_subscripts(struct evaluator *evaluator, struct subscripts *subscripts)
{
    subscripts->count = 0;
    do {
        if (subscripts->count == MOST_SUBSCRIPTS)
            return op_fail(&evaluator->run, ERROR_USAGE, "too many subscripts");
        read_subscript(evaluator, &subscripts->items[subscripts->count++]);
    } while (evaluator_accept(evaluator, ",") &&
             (part_follows(evaluator) || *evaluator->at == ':'));
    return evaluator_expect(evaluator, "]");
}

static bool read_index(struct evaluator *evaluator, struct operand operand, const char *of,
                       int64_t size, int64_t *index)
{
    if (!operand_to_int(evaluator, operand, "an index", index))
        return false;
    if (*index < -size || *index >= size)
        return op_fail(&evaluator->run, ERROR_USAGE,
                       "index %" PRId64 " is outside %s, which has size %" PRId64, *index, of,
                       size);
    *index += *index < 0 ? size : 0;
    return true;
}

static bool read_slice(struct evaluator *evaluator, const struct operand *parts, int64_t size,
                       int64_t *start, int64_t *count, int64_t *step)
{
    *step = 1;
    if (parts[2].value && !operand_to_int(evaluator, parts[2], "a step", step))
        return false;
    if (!*step)
        return op_fail(&evaluator->run, ERROR_USAGE, "a slice's step cannot be 0");
    *step = clamp_i64(*step, -size - 1, size + 1);
    int64_t low = *step > 0 ? 0 : -1, high = size + low;
    int64_t ends[2] = { *step > 0 ? low : high, *step > 0 ? high : low };
    for (int i = 0; i < 2; i++) {
        if (!parts[i].value)
            continue;
        if (!operand_to_int(evaluator, parts[i], "a slice's end", &ends[i]))
            return false;
        ends[i] = clamp_i64(ends[i] < 0 ? ends[i] + size : ends[i], low, high);
    }
    *start = ends[0];
    *count = max_i64(ceil_divide(ends[1] - ends[0], *step), 0);
    return true;
}

/* What the subscripts select of a tensor: its shape, and where its elements lie. */
struct selection {
    struct shape shape;
    struct layout layout;
};

static bool add_axis(struct evaluator *evaluator, struct selection *selection, int64_t size,
                     int64_t stride)
{
    if (selection->shape.rank == MAX_RANK)
        return op_fail(&evaluator->run, ERROR_USAGE, "a tensor may have %d axes at most", MAX_RANK);
    selection->shape.dims[selection->shape.rank++] = size;
    layout_add(&selection->layout, size, stride);
    return true;
}

static bool select_part(struct evaluator *evaluator, const struct value *tensor,
                        const struct subscripts *subscripts, struct selection *selection)
{
    const struct shape *shape = &tensor->shape;
    int used = 0, ellipses = 0, axis = 0;
    for (int i = 0; i < subscripts->count; i++) {
        used += subscripts->items[i].kind == INDEX || subscripts->items[i].kind == SLICE;
        ellipses += subscripts->items[i].kind == ELLIPSIS;
    }
    if (tensor->kind != VALUE_TENSOR || used > shape->rank || ellipses > 1)
        return op_fail(&evaluator->run, ERROR_USAGE, "too many subscripts for %s",
                       label_value(tensor).text);
    int64_t strides[MAX_RANK];
    shape_strides(shape, strides);
    *selection = (struct selection){ 0 };

    bool ok = true;
    for (int i = 0; ok && i <= subscripts->count; i++) {
        const struct subscript *item = i < subscripts->count ? &subscripts->items[i] : NULL;
        int64_t start = 0, count, step;
        if (!item || item->kind == ELLIPSIS) {
            for (int end = item ? axis + shape->rank - used : shape->rank; ok && axis < end; axis++)
                ok = add_axis(evaluator, selection, shape->dims[axis], strides[axis]);
            continue;
        }
        if (item->kind == NEW_AXIS) {
            ok = add_axis(evaluator, selection, 1, 0);
            continue;
        }
        if (item->kind == INDEX)
            ok = read_index(evaluator, item->parts[0],
                            label_printf("axis %d of %s", axis, label_value(tensor).text).text,
                            shape->dims[axis], &start);
        else
            ok = read_slice(evaluator, item->parts, shape->dims[axis], &start, &count, &step) &&
                 add_axis(evaluator, selection, count, count > 1 ? step * strides[axis] : 0);
        selection->layout.offset += start * strides[axis++];
    }
    return ok;
}

/* The only subscript, where that is a mask or a list of indices. */
static const struct value *lone_tensor(const struct subscripts *subscripts)
{
    const struct value *index = subscripts->items[0].parts[0].value;
    bool lone = subscripts->count == 1 && subscripts->items[0].kind == INDEX;
    return lone && index && index->kind == VALUE_TENSOR &&
                   (index->shape.rank || index->dtype == DTYPE_BOOL)
               ? index
               : NULL;
}

static bool check_mask(struct evaluator *evaluator, const struct value *tensor,
                       const struct value *mask)
{
    return shape_equal(&tensor->shape, &mask->shape) ||
           op_fail(&evaluator->run, ERROR_USAGE, "the mask %s does not have the shape of %s",
                   label_value(mask).text, label_value(tensor).text);
}

static struct value *take_part(struct evaluator *evaluator, struct value *value,
                               const struct subscripts *subscripts)
{
    struct op_run *run = &evaluator->run;
    const struct value *index = lone_tensor(subscripts);
    int64_t item;
    if (value->kind == VALUE_OPTIONAL && value->count)
        value = value->items[0];
    if (value->kind == VALUE_SEQUENCE && subscripts->count == 1 &&
        subscripts->items[0].kind == INDEX)
        return read_index(evaluator, subscripts->items[0].parts[0], "the sequence", value->count,
                          &item)
                   ? value->items[item]
                   : NULL;
    if (index && index->dtype != DTYPE_BOOL)
        return APPLY(run, "Gather", value, index);
    if (index && value->kind == VALUE_TENSOR)
        return check_mask(evaluator, value, index)
                   ? APPLY(run, "Compress", value, op_view(run, index, SHAPE(index->count)))
                   : NULL;

    struct selection selection;
    if (op_failed(run) || !select_part(evaluator, value, subscripts, &selection))
        return NULL;
    struct value *part =
        inspect_part(run->machine, value, &selection.layout, &selection.shape, run->error);
    return value_lend(run->arena, part, run->error);
}

struct operand evaluator_subscript(struct evaluator *evaluator, struct operand operand)
{
    struct subscripts subscripts;
    bool ok = read_subscripts(evaluator, &subscripts) && operand.value;
    operand.value = ok ? take_part(evaluator, operand.value, &subscripts) : NULL;
    if (ok && machine_cancelled(evaluator->run.machine))
        (void)error_interrupted(evaluator->run.error);
    return operand;
}

struct value *evaluator_assign(struct evaluator *evaluator, const struct value *whole,
                               const struct value *part)
{
    struct op_run *run = &evaluator->run;
    struct subscripts subscripts;
    struct selection selection;
    struct shape both;
    if (!read_subscripts(evaluator, &subscripts) || !(part = op_convert(run, part, whole->dtype)))
        return NULL;
    const struct value *mask = lone_tensor(&subscripts);
    if (mask && mask->dtype == DTYPE_BOOL && part->count == 1)
        return check_mask(evaluator, whole, mask)
                   ? APPLY(run, "Where", mask, op_view(run, part, SHAPE_SCALAR), whole)
                   : NULL;
    if (!select_part(evaluator, whole, &subscripts, &selection))
        return NULL;
    if (part->kind != VALUE_TENSOR || !shape_broadcast(&part->shape, &selection.shape, &both) ||
        shape_product(&both, 0, both.rank) != layout_count(&selection.layout)) {
        error_set(run->error, ERROR_USAGE, "%s does not fit the slice, which has the shape %s",
                  label_value(part).text, label_shape(&selection.shape).text);
        return NULL;
    }

    size_t size = dtype_size(whole->dtype);
    struct value *spread = op_tensor(run, whole->dtype, &both),
                 *copy = op_tensor(run, whole->dtype, &whole->shape);
    if (op_failed(run))
        return NULL;
    struct layout source = layout_broadcast(&part->shape, &both);
    strided_gather(run->machine, spread->data, part->data, &source, size);
    memcpy(copy->data, whole->data, value_bytes(whole));
    strided_scatter(run->machine, copy->data, &selection.layout, spread->data, size);
    return tensor_seal(copy, run->error) ? copy : NULL;
}
