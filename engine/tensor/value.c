#include "engine/tensor/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Takes the reference to `buffer`, which is NULL where making it failed. */
static struct value *value_new(enum value_kind kind, enum dtype dtype, struct buffer *buffer,
                               struct error *error)
{
    if (!buffer)
        return NULL;
    struct value *value = malloc(sizeof *value);
    if (!value) {
        buffer_release(buffer);
        (void)error_no_memory(error);
        return NULL;
    }
    *value = (struct value){
        .references = 1, .kind = kind, .dtype = dtype, .data = buffer->data, .buffer = buffer
    };
    return value;
}

struct value *tensor_new(struct pool *pool, enum dtype dtype, const struct shape *shape,
                         struct error *error)
{
    int64_t count, bytes;
    if (!shape_count(shape, &count) ||
        !checked_multiply(count, (int64_t)dtype_size(dtype), &bytes)) {
        error_set(error, ERROR_SHAPE, "no tensor can have the shape %s", label_shape(shape).text);
        return NULL;
    }
    struct value *tensor =
        value_new(VALUE_TENSOR, dtype, buffer_new(pool, (size_t)bytes, error), error);
    if (!tensor)
        return NULL;
    tensor->shape = *shape;
    tensor->count = count;
    for (int64_t i = 0; dtype == DTYPE_STRING && i < count; i++)
        ((struct string *)tensor->data)[i] = (struct string){ "", 0 };
    return tensor;
}

static struct value *sealed(struct value *tensor, struct error *error)
{
    if (tensor_seal(tensor, error))
        return tensor;
    value_release(tensor);
    return NULL;
}

struct value *tensor_from(struct pool *pool, enum dtype dtype, const struct shape *shape,
                          const void *data, struct error *error)
{
    struct value *tensor = tensor_new(pool, dtype, shape, error);
    if (!tensor || !tensor->count)
        return tensor;
    memcpy(tensor->data, data, value_bytes(tensor));
    return sealed(tensor, error);
}

struct value *tensor_view(const struct value *source, const struct shape *shape, int64_t offset,
                          struct error *error)
{
    int64_t count;
    if (!shape_count(shape, &count) || count > source->count - offset) {
        error_set(error, ERROR_SHAPE, "%s cannot be seen as %s", label_value(source).text,
                  label_shape(shape).text);
        return NULL;
    }
    /* A view may be all that is left of its source, so the strings must be safe by then. */
    if (!tensor_seal((struct value *)source, error))
        return NULL;
    struct value *view =
        value_new(VALUE_TENSOR, source->dtype, buffer_retain(source->buffer), error);
    if (view) {
        view->data = tensor_at(source, offset);
        view->shape = *shape;
        view->count = count;
    }
    return view;
}

struct value *tensor_in_mirror(const struct value *tensor, struct error *error)
{
    const struct buffer *own = tensor->buffer;
    struct value *twin = value_new(VALUE_TENSOR, tensor->dtype, buffer_retain(own->mirror), error);
    if (twin) {
        twin->data = (char *)twin->data + ((char *)tensor->data - (char *)own->data);
        twin->shape = tensor->shape;
        twin->count = tensor->count;
    }
    return twin;
}

struct value *tensor_convert(struct pool *pool, const struct value *source, enum dtype dtype,
                             struct error *error)
{
    if (source->kind == VALUE_TENSOR && source->dtype == dtype)
        return value_retain(source);
    if (!value_is_real(source) || !dtype_in(dtype, TYPES_REAL)) {
        error_set(error, ERROR_TYPE, "%s cannot be converted to %s", label_value(source).text,
                  dtype_name(dtype));
        return NULL;
    }
    struct value *tensor = tensor_new(pool, dtype, &source->shape, error);
    if (tensor)
        convert(dtype, tensor->data, source->dtype, source->data, source->count);
    return tensor;
}

bool tensor_seal(struct value *tensor, struct error *error)
{
    if (tensor->kind != VALUE_TENSOR || tensor->dtype != DTYPE_STRING || tensor->buffer->strings)
        return true;
    struct string *elements = tensor->data;
    size_t size = 1;
    for (int64_t i = 0; i < tensor->count; i++)
        size += elements[i].length + 1;
    if (!buffer_add_strings(tensor->buffer, size, error))
        return false;
    char *next = tensor->buffer->strings;
    for (int64_t i = 0; i < tensor->count; i++) {
        if (elements[i].length)
            memcpy(next, elements[i].bytes, elements[i].length);
        elements[i].bytes = next;
        next += elements[i].length;
        *next++ = '\0';
    }
    return true;
}

struct value *tensor_append(struct pool *pool, const struct value *rows, const struct value *row,
                            struct error *error)
{
    if (row->shape.rank == MAX_RANK) {
        error_set(error, ERROR_SHAPE, "a tensor may have %d axes at most", MAX_RANK);
        return NULL;
    }
    size_t held = rows ? value_bytes(rows) : 0, added = value_bytes(row);
    bool in_place = rows && row->dtype != DTYPE_STRING && rows->data == rows->buffer->data &&
                    rows->buffer->filled == held && rows->buffer->capacity >= held + added;
    struct buffer *buffer =
        in_place ? buffer_retain(rows->buffer) : buffer_new(pool, held + held / 2 + added, error);
    struct value *grown = value_new(VALUE_TENSOR, row->dtype, buffer, error);
    if (!grown)
        return NULL;

    if (held && !in_place)
        memcpy(grown->data, rows->data, held);
    memcpy((char *)grown->data + held, row->data, added);
    grown->buffer->filled = held + added;
    grown->count = (rows ? rows->count : 0) + row->count;
    grown->shape.rank = row->shape.rank + 1;
    grown->shape.dims[0] = rows ? rows->shape.dims[0] + 1 : 1;
    memcpy(grown->shape.dims + 1, row->shape.dims, (size_t)row->shape.rank * sizeof(int64_t));
    return sealed(grown, error); /* NOLINT(clang-analyzer-unix.Malloc): it cannot count atomics */
}

struct value *container_new(struct pool *pool, enum value_kind kind, enum dtype dtype,
                            struct value *const *items, int64_t count, struct error *error)
{
    int64_t bytes;
    if (!checked_multiply(count, sizeof(struct value *), &bytes))
        bytes = INT64_MAX;
    struct value *container = value_new(kind, dtype, buffer_new(pool, (size_t)bytes, error), error);
    if (!container)
        return NULL;
    container->count = count;
    for (int64_t i = 0; i < count; i++)
        container->items[i] = items ? value_retain(items[i]) : NULL;
    return container;
}

/* Keeps in the sequence's shape only what it shares with item `index`. */
static void note_item(struct value *sequence, int64_t index)
{
    const struct value *item = sequence->items[index];
    struct shape *common = &sequence->shape;
    sequence->grown &= item->kind == VALUE_TENSOR && item->dtype == sequence->dtype;
    if (!index)
        *common = item->shape;
    if (common->rank != item->shape.rank)
        common->rank = -1;
    for (int i = 0; i < common->rank; i++)
        if (common->dims[i] != item->shape.dims[i])
            common->dims[i] = -1;
}

struct value *sequence_append(struct pool *pool, const struct value *sequence, enum dtype dtype,
                              const struct value *item, struct error *error)
{
    int64_t count = sequence ? sequence->count : 0;
    size_t slot = sizeof(struct value *), held = (size_t)count * slot;
    bool in_place = sequence && sequence->grown && sequence->dtype == dtype &&
                    sequence->buffer->filled == held && sequence->buffer->capacity >= held + slot;
    struct buffer *buffer = in_place ? buffer_retain(sequence->buffer)
                                     : buffer_new(pool, held + held / 2 + slot, error);
    struct value *longer = value_new(VALUE_SEQUENCE, dtype, buffer, error);
    if (!longer)
        return NULL;
    longer->grown = true;
    longer->count = count + 1;
    longer->buffer->filled = held + slot;
    if (in_place)
        longer->shape = sequence->shape;
    for (int64_t i = in_place ? count : 0; i <= count; i++) {
        longer->items[i] = value_retain(i < count ? sequence->items[i] : item);
        note_item(longer, i);
    }
    return longer;
}

/* Sequences may share a buffer, so it holds the references to their items. */
static void release_items(struct buffer *buffer)
{
    if (--buffer->references > 0)
        return;
    values_release(buffer->data, buffer->filled / sizeof(struct value *));
    buffer_release(buffer_retain(buffer));
}

struct value *value_retain(const struct value *value)
{
    struct value *shared = (struct value *)value;
    if (shared)
        shared->references++;
    return shared;
}

void value_release(const struct value *value)
{
    struct value *shared = (struct value *)value;
    if (!shared || --shared->references > 0)
        return;
    if (shared->kind == VALUE_TENSOR)
        buffer_release(shared->buffer);
    else
        release_items(shared->buffer);
    free(shared);
}

void values_release(struct value **values, size_t count)
{
    for (size_t i = 0; values && i < count; i++) {
        value_release(values[i]);
        values[i] = NULL;
    }
}

static void release_lent(void *value)
{
    value_release(value);
}

struct value *value_lend(struct arena *arena, struct value *value, struct error *error)
{
    if (!value || arena_defer(arena, release_lent, value))
        return value;
    (void)error_no_memory(error);
    return NULL;
}

size_t value_bytes(const struct value *value)
{
    if (value->kind == VALUE_TENSOR)
        return (size_t)value->count * dtype_size(value->dtype);
    size_t bytes = 0;
    for (int64_t i = 0; i < value->count; i++)
        bytes += value_bytes(value->items[i]);
    return bytes;
}

const char *value_kind_name(enum value_kind kind)
{
    static const char *const names[] = { "tensor", "sequence", "map", "optional" };
    return names[kind];
}

struct label label_value(const struct value *value)
{
    const char *brief = dtype_table[value->dtype].brief;
    switch (value->kind) {
    case VALUE_TENSOR:
        return label_printf("%s%s", brief, label_shape(&value->shape).text);
    case VALUE_SEQUENCE:
        return label_printf("sequence(%" PRId64 ") of %s", value->count,
                            value->count && value->items[0]->kind == VALUE_MAP ? "maps" : brief);
    case VALUE_MAP:
        return label_printf("map(%" PRId64 ") from %s to %s", value->items[MAP_KEYS]->count,
                            dtype_table[value->items[MAP_KEYS]->dtype].brief, brief);
    default:
        return label_printf("optional %s",
                            value->count ? label_value(value->items[0]).text : "(empty)");
    }
}
