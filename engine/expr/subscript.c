/* NumPy's subscripts: integers, slices, ..., None, lists of indices and masks. */
#include <inttypes.h>
#include <string.h>

#include "engine/expr/selection.h"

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

/* The subscript's list of indices or mask, or NULL where it is of another kind. */
static const struct value *array_of(const struct subscript *subscript)
{
    const struct value *index = subscript->kind == INDEX ? subscript->parts[0].value : NULL;
    return index && index->kind == VALUE_TENSOR && (index->shape.rank || index->dtype == DTYPE_BOOL)
               ? index
               : NULL;
}

static int axes_taken(const struct subscript *subscript)
{
    const struct value *array = array_of(subscript);
    if (array && array->dtype == DTYPE_BOOL)
        return array->shape.rank;
    return subscript->kind == INDEX || subscript->kind == SLICE;
}

/* As in NumPy, the axes of lists and masks stand where those do if they are neighbours, with single
 * indices counted among them, and else first. */
static bool indices_are_neighbours(const struct subscripts *subscripts)
{
    int stretches = 0;
    for (int i = 0; i < subscripts->count; i++)
        stretches +=
            subscripts->items[i].kind == INDEX && (!i || subscripts->items[i - 1].kind != INDEX);
    return stretches <= 1;
}

static bool select_along(struct evaluator *evaluator, const struct value *tensor,
                         const struct subscript *item, int axis, struct selection *selection)
{
    if (array_of(item))
        return selection_add_array(&evaluator->run, selection, tensor, axis, array_of(item));
    const struct shape *shape = &tensor->shape;
    int64_t stride = shape_product(shape, axis + 1, shape->rank), start = 0, count, step;
    bool ok;
    if (item->kind == INDEX)
        ok = read_index(evaluator, item->parts[0],
                        label_printf("axis %d of %s", axis, label_value(tensor).text).text,
                        shape->dims[axis], &start);
    else
        ok = read_slice(evaluator, item->parts, shape->dims[axis], &start, &count, &step) &&
             selection_add_axis(&evaluator->run, selection, count, count > 1 ? step * stride : 0);
    selection->offset += ok ? start * stride : 0;
    return ok;
}

static bool select_part(struct evaluator *evaluator, const struct value *tensor,
                        const struct subscripts *subscripts, struct selection *selection)
{
    struct op_run *run = &evaluator->run;
    const struct shape *shape = &tensor->shape;
    int used = 0, ellipses = 0, axis = 0;
    for (int i = 0; i < subscripts->count; i++) {
        used += axes_taken(&subscripts->items[i]);
        ellipses += subscripts->items[i].kind == ELLIPSIS;
    }
    if (tensor->kind != VALUE_TENSOR || used > shape->rank || ellipses > 1)
        return op_fail(run, ERROR_USAGE, "too many subscripts for %s", label_value(tensor).text);
    int64_t strides[MAX_RANK];
    shape_strides(shape, strides);
    *selection = (struct selection){ 0 };

    bool ok = true;
    for (int i = 0; ok && i <= subscripts->count; i++) {
        const struct subscript *item = i < subscripts->count ? &subscripts->items[i] : NULL;
        if (!item || item->kind == ELLIPSIS) {
            for (int end = item ? axis + shape->rank - used : shape->rank; ok && axis < end; axis++)
                ok = selection_add_axis(run, selection, shape->dims[axis], strides[axis]);
        } else if (item->kind == NEW_AXIS) {
            ok = selection_add_axis(run, selection, 1, 0);
        } else {
            if (item->kind == INDEX && indices_are_neighbours(subscripts))
                selection->picked_at = selection->plain.rank;
            ok = select_along(evaluator, tensor, item, axis, selection);
            axis += axes_taken(item);
        }
    }
    return ok;
}

static struct value *take_part(struct evaluator *evaluator, struct value *value,
                               const struct subscripts *subscripts)
{
    struct op_run *run = &evaluator->run;
    int64_t item;
    if (value->kind == VALUE_OPTIONAL && value->count)
        value = value->items[0];
    if (value->kind == VALUE_SEQUENCE && subscripts->count == 1 &&
        subscripts->items[0].kind == INDEX)
        return read_index(evaluator, subscripts->items[0].parts[0], "the sequence", value->count,
                          &item)
                   ? value->items[item]
                   : NULL;
    struct selection selection;
    if (op_failed(run) || !select_part(evaluator, value, subscripts, &selection))
        return NULL;
    return selection_read(run, &selection, value);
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
    if (!read_subscripts(evaluator, &subscripts) ||
        !expr_check_range(part, whole->dtype, run->error) ||
        !(part = op_convert(run, part, whole->dtype)) ||
        !select_part(evaluator, whole, &subscripts, &selection))
        return NULL;
    return selection_replace(run, &selection, whole, part);
}
