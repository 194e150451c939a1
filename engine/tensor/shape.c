#include "engine/tensor/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/memory.h"

bool shape_count(const struct shape *shape, int64_t *count)
{
    int64_t product = 1;
    bool empty = false;
    for (int i = 0; i < shape->rank; i++) {
        empty |= shape->dims[i] == 0;
        if (shape->dims[i] < 0 || !checked_multiply(product, max_i64(shape->dims[i], 1), &product))
            return false;
    }
    *count = empty ? 0 : product;
    return true;
}

int64_t shape_product(const struct shape *shape, int begin, int end)
{
    int64_t product = 1;
    for (int i = begin; i < end; i++)
        product *= shape->dims[i];
    return product;
}

void shape_strides(const struct shape *shape, int64_t *strides)
{
    int64_t stride = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= shape->dims[i];
    }
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(int64_t)) == 0;
}

bool shape_broadcast(const struct shape *a, const struct shape *b, struct shape *result)
{
    struct shape both = { .rank = a->rank > b->rank ? a->rank : b->rank };
    for (int back = 1; back <= both.rank; back++) {
        int64_t x = back <= a->rank ? a->dims[a->rank - back] : 1;
        int64_t y = back <= b->rank ? b->dims[b->rank - back] : 1;
        if (x != y && x != 1 && y != 1)
            return false;
        both.dims[both.rank - back] = x == 1 ? y : x;
    }
    *result = both;
    return true;
}

bool shape_next(const struct shape *shape, int64_t *index)
{
    for (int i = shape->rank - 1; i >= 0; i--) {
        if (++index[i] < shape->dims[i])
            return true;
        index[i] = 0;
    }
    return false;
}

void shape_unravel(const struct shape *shape, int64_t offset, int64_t *index)
{
    for (int i = shape->rank - 1; i >= 0; i--) {
        int64_t size = max_i64(shape->dims[i], 1);
        index[i] = offset % size;
        offset /= size;
    }
}

struct label label_ints(const int64_t *numbers, int64_t count)
{
    enum { ROOM_FOR_NUMBER_AND_END = 28 };
    struct label label = { "[" };
    size_t used = 1;
    int64_t i = 0;
    for (; i < count && used + ROOM_FOR_NUMBER_AND_END < sizeof label.text; i++)
        used += (size_t)snprintf(label.text + used, sizeof label.text - used, "%s%" PRId64,
                                 i ? "," : "", numbers[i]);
    snprintf(label.text + used, sizeof label.text - used, "%s]", i < count ? ",..." : "");
    return label;
}

struct label label_shape(const struct shape *shape)
{
    return label_ints(shape->dims, shape->rank);
}

struct label label_position(const struct shape *shape, int64_t offset)
{
    int64_t index[MAX_RANK] = { 0 };
    shape_unravel(shape, offset, index);
    return label_ints(index, shape->rank);
}
