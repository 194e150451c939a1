#include "engine/expr/selection.h"

#include <inttypes.h>
#include <string.h>

#include "engine/kernels/array/inspect.h"

static bool check_rank(struct op_run *run, int rank)
{
    return rank <= MAX_RANK ||
           op_fail(run, ERROR_USAGE, "a tensor may have %d axes at most", MAX_RANK);
}

bool selection_add_axis(struct op_run *run, struct selection *selection, int64_t size,
                        int64_t stride)
{
    if (!check_rank(run, selection->plain.rank + 1))
        return false;
    selection->strides[selection->plain.rank] = stride;
    selection->plain.dims[selection->plain.rank++] = size;
    return true;
}

static struct value *offsets_of_mask(struct op_run *run, const struct value *tensor, int axis,
                                     const struct value *mask)
{
    const struct shape *shape = &tensor->shape;
    if (memcmp(mask->shape.dims, shape->dims + axis, (size_t)mask->shape.rank * sizeof(int64_t)) !=
        0) {
        error_set(run->error, ERROR_USAGE, "the mask %s does not have the shape of %s%s",
                  label_value(mask).text, label_value(tensor).text,
                  mask->shape.rank < shape->rank ? label_printf(" at axis %d", axis).text : "");
        return NULL;
    }
    const uint8_t *chosen = mask->data;
    int64_t stride = shape_product(shape, axis + mask->shape.rank, shape->rank), count = 0;
    for (int64_t i = 0; i < mask->count; i++)
        count += chosen[i] != 0;
    struct value *offsets = op_tensor(run, DTYPE_I64, SHAPE(count));
    for (int64_t i = 0, found = 0; offsets && i < mask->count; i++)
        if (chosen[i])
            ((int64_t *)offsets->data)[found++] = i * stride;
    return offsets;
}

static struct value *offsets_of_list(struct op_run *run, const struct value *tensor, int axis,
                                     const struct value *list)
{
    if (list->count && !dtype_is_integer(list->dtype)) {
        error_set(run->error, ERROR_USAGE, "indices must be integers or a mask, and are %s",
                  label_value(list).text);
        return NULL;
    }
    const struct shape *shape = &tensor->shape;
    int64_t size = shape->dims[axis], stride = shape_product(shape, axis + 1, shape->rank);
    struct value *offsets = op_tensor(run, DTYPE_I64, &list->shape);
    for (int64_t i = 0; offsets && i < list->count; i++) {
        int64_t index = tensor_i64(list, i);
        index = list->dtype == DTYPE_U64 && index < 0 ? INT64_MAX : index;
        if (index < -size || index >= size) {
            error_set(run->error, ERROR_USAGE,
                      "index %" PRId64 " is outside axis %d of %s, which has size %" PRId64, index,
                      axis, label_value(tensor).text, size);
            return NULL;
        }
        ((int64_t *)offsets->data)[i] = (index < 0 ? index + size : index) * stride;
    }
    return offsets;
}

bool selection_add_array(struct op_run *run, struct selection *selection,
                         const struct value *tensor, int axis, const struct value *array)
{
    struct value *offsets = array->dtype == DTYPE_BOOL ? offsets_of_mask(run, tensor, axis, array)
                                                       : offsets_of_list(run, tensor, axis, array);
    const struct value *earlier = selection->picked;
    if (offsets && earlier &&
        !shape_broadcast(&earlier->shape, &offsets->shape, &(struct shape){ 0 }))
        return op_fail(run, ERROR_USAGE,
                       "lists and masks are paired, and these select the shapes %s and %s",
                       label_shape(&earlier->shape).text, label_shape(&offsets->shape).text);
    selection->picked = offsets && earlier ? APPLY(run, "Add", earlier, offsets) : offsets;
    return selection->picked != NULL;
}

static bool shape_of(struct op_run *run, const struct selection *selection, struct shape *shape)
{
    const struct shape *plain = &selection->plain;
    int at = selection->picked_at, rank = selection->picked ? selection->picked->shape.rank : 0;
    if (!check_rank(run, plain->rank + rank))
        return false;
    *shape = (struct shape){ .rank = plain->rank + rank };
    for (int i = 0; i < plain->rank; i++)
        shape->dims[i < at ? i : i + rank] = plain->dims[i];
    for (int i = 0; i < rank; i++)
        shape->dims[at + i] = selection->picked->shape.dims[i];
    return true;
}

/* Of the plain axes from `begin` up to `end`. */
static struct layout layout_of(const struct selection *selection, int begin, int end)
{
    struct layout layout = { .offset = selection->offset };
    for (int i = begin; i < end; i++)
        layout_add(&layout, selection->plain.dims[i], selection->strides[i]);
    return layout;
}

/* Copies between the selected elements of `whole` and all of `part`, a picked block at a time. */
static bool copy_picked(struct op_run *run, const struct selection *selection,
                        const struct value *whole, const struct value *part, bool into_whole)
{
    struct layout outer = layout_of(selection, 0, selection->picked_at),
                  block = layout_of(selection, selection->picked_at, selection->plain.rank);
    const int64_t *picked = selection->picked->data;
    size_t size = dtype_size(whole->dtype);
    int64_t length = part->count ? layout_count(&block) : 0;
    for (int64_t row = 0, done = 0; done < part->count; row++) {
        int64_t start = layout_offset(&outer, row);
        if (machine_cancelled(run->machine))
            return error_interrupted(run->error);
        for (int64_t i = 0; i < selection->picked->count; i++, done += length) {
            block.offset = start + picked[i];
            if (length == 1 && into_whole)
                memcpy(tensor_at(whole, block.offset), tensor_at(part, done), size);
            else if (length == 1)
                memcpy(tensor_at(part, done), tensor_at(whole, block.offset), size);
            else if (into_whole)
                strided_scatter(run->machine, whole->data, &block, tensor_at(part, done), size);
            else
                strided_gather(run->machine, tensor_at(part, done), whole->data, &block, size);
        }
    }
    return true;
}

struct value *selection_read(struct op_run *run, const struct selection *selection,
                             const struct value *whole)
{
    struct shape shape;
    if (!shape_of(run, selection, &shape))
        return NULL;
    if (!selection->picked) {
        struct layout layout = layout_of(selection, 0, shape.rank);
        return value_lend(
            run->arena, inspect_part(run->machine, whole, &layout, &shape, run->error), run->error);
    }
    whole = op_on_host(run, whole);
    struct value *part = whole ? op_tensor(run, whole->dtype, &shape) : NULL;
    return part && copy_picked(run, selection, whole, part, false) && tensor_seal(part, run->error)
               ? part
               : NULL;
}

/* Leading axes of size 1 aside, as in NumPy. */
static bool spreads_over(const struct shape *part, const struct shape *shape, struct shape *both)
{
    if (!shape_broadcast(part, shape, both))
        return false;
    for (int i = 0, extra = both->rank - shape->rank; i < both->rank; i++)
        if (both->dims[i] != (i < extra ? 1 : shape->dims[i - extra]))
            return false;
    return true;
}

struct value *selection_replace(struct op_run *run, const struct selection *selection,
                                const struct value *whole, const struct value *part)
{
    struct shape shape, both;
    if (!shape_of(run, selection, &shape))
        return NULL;
    if (part->kind != VALUE_TENSOR || !spreads_over(&part->shape, &shape, &both)) {
        error_set(run->error, ERROR_USAGE, "%s does not fit the slice, which has the shape %s",
                  label_value(part).text, label_shape(&shape).text);
        return NULL;
    }
    size_t size = dtype_size(whole->dtype);
    struct value *spread = op_tensor(run, whole->dtype, &both),
                 *copy = op_tensor(run, whole->dtype, &whole->shape);
    if (op_failed(run))
        return NULL;
    struct layout source = layout_broadcast(&part->shape, &both),
                  target = layout_of(selection, 0, selection->plain.rank);
    strided_gather(run->machine, spread->data, part->data, &source, size);
    memcpy(copy->data, whole->data, value_bytes(whole));
    if (!selection->picked)
        strided_scatter(run->machine, copy->data, &target, spread->data, size);
    else if (!copy_picked(run, selection, copy, spread, true))
        return NULL;
    return tensor_seal(copy, run->error) ? copy : NULL;
}
