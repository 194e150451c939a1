#include "engine/ops/rule.h"

#include <inttypes.h>
#include <string.h>

bool infer_like_input(struct op_infer *infer)
{
    for (int i = 0; i < infer->out_count; i++)
        fact_copy(infer->out[i], infer->in[0]);
    return true;
}

bool infer_ranked(const struct op_infer *infer)
{
    for (int i = 0; i < infer->in_count; i++)
        if (infer->in[i] && infer->in[i]->rank == RANK_UNKNOWN)
            return false;
    return true;
}

bool infer_broadcast_with(struct op_infer *infer, struct fact *out, int rank,
                          const struct dim *dims)
{
    if (rank > out->rank) {
        memmove(out->dims + rank - out->rank, out->dims, (size_t)out->rank * sizeof *dims);
        for (int i = 0; i < rank - out->rank; i++)
            out->dims[i] = dim_of(1);
        out->rank = rank;
    }
    for (int back = 1; back <= rank; back++) {
        struct dim *target = &out->dims[out->rank - back], own = *target, other = dims[rank - back];
        if (!dim_broadcast(infer->arena, own, other, target))
            return infer_fail_on_axis(infer, -back,
                                      "inputs do not broadcast on axis %d: %s against %s",
                                      out->rank - back, label_dim(own).text, label_dim(other).text);
        if (!target->origin)
            target->origin = other.origin;
    }
    return true;
}

bool infer_broadcast(struct op_infer *infer)
{
    if (!infer_ranked(infer))
        return true;
    infer->out[0]->rank = 0;
    for (int i = 0; i < infer->in_count; i++)
        if (infer->in[i] &&
            !infer_broadcast_with(infer, infer->out[0], infer->in[i]->rank, infer->in[i]->dims))
            return false;
    return true;
}

bool infer_expect_present(struct op_infer *infer, const int *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!infer->in[inputs[i]])
            return op_fail(infer, ERROR_ATTRIBUTE, "input %d is missing", inputs[i]);
    return true;
}

bool infer_expect_type(struct op_infer *infer, int input, uint32_t types)
{
    const struct fact *in = infer->in[input];
    if (!in || !in->dtype || dtype_in(in->dtype, types))
        return true;
    error_set(infer->error, ERROR_TYPE, "input %d is %s, and must be", input,
              dtype_name(in->dtype));
    const char *separator = " ";
    static const struct {
        uint32_t types;
        const char *name;
    } groups[] = { { TYPES_FLOAT, "a float" }, { TYPES_INTEGER, "an integer" } };
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if ((types & groups[i].types) == groups[i].types) {
            error_append(infer->error, "%s%s", separator, groups[i].name);
            separator = " or ";
            types &= ~groups[i].types;
        }
    }
    for (int i = 1; i < DTYPE_COUNT; i++) {
        if (dtype_in((enum dtype)i, types)) {
            error_append(infer->error, "%s%s", separator, dtype_name((enum dtype)i));
            separator = " or ";
        }
    }
    return false;
}

bool infer_expect_kind(struct op_infer *infer, int input, enum value_kind kind)
{
    const struct fact *in = infer->in[input];
    return !in || in->kind == kind || (in->kind == VALUE_TENSOR && !in->dtype) ||
           op_fail(infer, ERROR_TYPE, "input %d must be a %s, and is %s", input,
                   value_kind_name(kind), label_fact(in).text);
}

bool infer_expect_rank(struct op_infer *infer, int input, int least, int most)
{
    const struct fact *in = infer->in[input];
    if (!in || in->rank == RANK_UNKNOWN || (in->rank >= least && in->rank <= most))
        return true;
    return op_fail(infer, ERROR_SHAPE, "input %d has rank %d, and must have rank %s%d", input,
                   in->rank,
                   least == most      ? ""
                   : in->rank < least ? "at least "
                                      : "at most ",
                   in->rank < least ? least : most);
}

void infer_excuse_list(struct op_infer *infer, int input)
{
    const struct fact *in = infer->in[input];
    if (in && in->rank > 1)
        infer_nonstandard_if_unforeseen(infer,
                                        "input %d has the shape %s, and is read as a flat list",
                                        input, label_axes(in).text);
}

bool infer_expect_single(struct op_infer *infer, int input)
{
    const struct fact *in = infer->in[input];
    for (int i = 0; in && i < in->rank; i++)
        if (dim_differ(in->dims[i], dim_of(1)))
            return op_fail(infer, ERROR_SHAPE, "input %d must hold one element, and is %s", input,
                           label_fact(in).text);
    return true;
}

bool infer_expect_shape(struct op_infer *infer, int input, int rank, const struct dim *dims)
{
    const struct fact *in = infer->in[input];
    struct fact wanted = { .rank = rank, .dims = (struct dim *)dims };
    return !in || fact_compatible(in, &wanted) ||
           op_fail(infer, ERROR_SHAPE, "input %d has the shape %s, and must have %s", input,
                   label_axes(in).text, label_axes(&wanted).text);
}

bool infer_expect_fits(struct op_infer *infer, int input, const struct fact *target)
{
    const struct fact *in = infer->in[input];
    if (!in || in->rank == RANK_UNKNOWN || target->rank == RANK_UNKNOWN)
        return true;
    bool fits = in->rank <= target->rank;
    for (int back = 1; fits && back <= in->rank; back++) {
        struct dim dim = in->dims[in->rank - back];
        fits = !dim_differ(dim, dim_of(1)) || !dim_differ(dim, target->dims[target->rank - back]);
    }
    return fits ||
           op_fail(infer, ERROR_SHAPE, "input %d has the shape %s, and must broadcast to %s", input,
                   label_axes(in).text, label_axes(target).text);
}

bool infer_set_rank(struct op_infer *infer, struct fact *out, int64_t rank)
{
    if (rank < 0 || rank > MAX_RANK)
        return op_fail(infer, ERROR_SHAPE,
                       "the result would have %" PRId64 " axes; the limit is %d", rank, MAX_RANK);
    fact_set_rank(out, (int)rank);
    return true;
}

void fact_set_dims(struct fact *out, int rank, const struct dim *dims)
{
    out->rank = rank;
    for (int i = 0; i < rank; i++)
        out->dims[i] = dims[i];
}

bool infer_axis(struct op_infer *infer, int64_t axis, int rank, int *position)
{
    *position = 0;
    if (axis < -rank || axis >= rank)
        return op_fail(infer, ERROR_SHAPE, "there is no axis %" PRId64 " at rank %d", axis, rank);
    *position = axis_position(axis, rank);
    return true;
}

struct dim_list infer_list(struct op_infer *infer, int input, const struct ints *attribute)
{
    const struct fact *in = infer->in[input];
    if (!in && !(attribute && attribute->given))
        return (struct dim_list){ .known = true };

    struct dim_list unknown = { .given = true, .count = -1 };
    struct dim count = in ? fact_count(infer->arena, in) : dim_of(attribute->count);
    if (!dim_known(count) || (in && !in->value && count.size > SMALL_TENSOR))
        return unknown;
    struct dim *items = ARENA_NEW(infer->arena, struct dim, count.size);
    if (!items) {
        (void)error_no_memory(infer->error);
        return unknown;
    }
    bool known = true;
    for (int64_t i = 0; i < count.size; i++) {
        items[i] = in ? fact_element(infer->arena, in, i) : dim_of(attribute->items[i]);
        known &= dim_known(items[i]);
    }
    return (struct dim_list){ true, count.size, items, known };
}

struct dim infer_single(struct op_infer *infer, int input, struct dim fallback)
{
    const struct fact *in = infer->in[input];
    if (!in)
        return fallback;
    return dim_is(fact_count(infer->arena, in), 1) ? fact_element(infer->arena, in, 0)
                                                   : dim_unknown();
}

bool infer_axis_set(struct op_infer *infer, const struct dim_list *axes, int rank, bool *marked)
{
    for (int i = 0; i < rank; i++)
        marked[i] = false;
    for (int64_t i = 0; i < axes->count; i++) {
        int axis;
        if (!infer_axis(infer, axes->items[i].size, rank, &axis))
            return false;
        if (marked[axis])
            return op_fail(infer, ERROR_SHAPE, "axis %d is given twice", axis);
        marked[axis] = true;
    }
    return true;
}

struct dim *infer_elements(struct op_infer *infer, struct fact *out)
{
    struct dim count = fact_count(infer->arena, out);
    if (!dim_known(count) || count.size < 0 || count.size > SMALL_TENSOR)
        return NULL;
    struct dim *elements = ARENA_NEW(infer->arena, struct dim, count.size);
    out->elements = elements;
    return elements;
}
