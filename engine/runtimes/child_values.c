/* Values on their way to the child and back. child/protocol.py describes their JSON. */

#include <string.h>
#include <unistd.h>

#include "engine/runtimes/child.h"

static const char *const container_keys[] = {
    [VALUE_SEQUENCE] = "$sequence", [VALUE_MAP] = "$map", [VALUE_OPTIONAL] = "$optional"
};

json_t *child_put_bytes(struct child *child, int64_t offset)
{
    return json_pack("{s:[I, I]}", "$bytes", (json_int_t)offset,
                     (json_int_t)(ftello(child->ours) - offset));
}

static json_t *put_tensor(struct child *child, const struct value *tensor)
{
    int64_t offset = ftello(child->ours);
    const struct string *strings = tensor->data;
    for (int64_t i = 0; tensor->dtype == DTYPE_STRING && i < tensor->count; i++) {
        fwrite(&(int64_t){ (int64_t)strings[i].length }, sizeof(int64_t), 1, child->ours);
        fwrite(strings[i].bytes, 1, strings[i].length, child->ours);
    }
    if (tensor->dtype != DTYPE_STRING && tensor->count)
        fwrite(tensor->data, 1, value_bytes(tensor), child->ours);
    json_t *shape = json_array();
    bool ok = true;
    for (int i = 0; i < tensor->shape.rank; i++)
        ok &= json_array_append_new(shape, json_integer(tensor->shape.dims[i])) == 0;
    json_t *json = json_pack("{s:o, s:s, s:o}", "$tensor", child_put_bytes(child, offset), "dtype",
                             dtype_name(tensor->dtype), "shape", shape);
    if (!ok)
        json_decref(json);
    return ok ? json : NULL;
}

static json_t *put_value(struct child *child, const struct value *value)
{
    if (value->kind == VALUE_TENSOR)
        return put_tensor(child, value);
    json_t *items = json_array();
    for (int64_t i = 0; i < value->count; i++) {
        if (json_array_append_new(items, put_value(child, value->items[i])) != 0) {
            json_decref(items);
            return NULL;
        }
    }
    return json_pack("{s:o}", container_keys[value->kind], items);
}

json_t *child_put_value(struct child *child, const struct value *value, struct error *error)
{
    json_t *json = put_value(child, value);
    if (!json)
        (void)error_no_memory(error);
    return json;
}

bool child_find_bytes(const struct child *child, const json_t *json, int *descriptor,
                      int64_t *offset, int64_t *length)
{
    const json_t *span = json_object_get(json, "$bytes");
    *descriptor = fileno(child->other);
    *offset = json_integer_value(json_array_get(span, 0));
    *length = json_integer_value(json_array_get(span, 1));
    return span && *offset >= 0 && *length >= 0;
}

static bool fail_unreadable(struct error *error)
{
    return error_fail(error, ERROR_TYPE, "the runtime gave a value that onnxview cannot hold");
}

static bool read_fully(int descriptor, int64_t offset, char *bytes, int64_t length)
{
    for (ssize_t got; length > 0; offset += got, bytes += got, length -= got)
        if ((got = pread(descriptor, bytes, (size_t)length, offset)) <= 0)
            return false;
    return true;
}

static bool read_strings(struct value *tensor, int descriptor, int64_t offset, int64_t length,
                         struct error *error)
{
    struct arena arena = { 0 };
    char *bytes = ARENA_NEW(&arena, char, length);
    if (!bytes)
        return error_no_memory(error);
    bool ok = read_fully(descriptor, offset, bytes, length);
    for (int64_t i = 0, at = 0, size = -1; ok && i < tensor->count; i++, at += size) {
        ok = (at += sizeof size) <= length;
        if (ok)
            memcpy(&size, bytes + at - sizeof size, sizeof size);
        if ((ok = ok && size >= 0 && size <= length - at))
            ((struct string *)tensor->data)[i] = (struct string){ bytes + at, (size_t)size };
    }
    ok = ok ? tensor_seal(tensor, error) : fail_unreadable(error);
    arena_free(&arena);
    return ok;
}

static struct value *get_tensor(const struct child *child, const json_t *json, struct pool *pool,
                                struct error *error)
{
    const json_t *dims = json_object_get(json, "shape");
    const char *name = json_string_value(json_object_get(json, "dtype"));
    enum dtype dtype = name ? dtype_from_name(name) : DTYPE_UNKNOWN;
    int descriptor;
    int64_t offset, length;
    if (!dtype || json_array_size(dims) > MAX_RANK ||
        !child_find_bytes(child, json_object_get(json, "$tensor"), &descriptor, &offset, &length)) {
        fail_unreadable(error);
        return NULL;
    }
    struct shape shape = { .rank = (int)json_array_size(dims) };
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = json_integer_value(json_array_get(dims, (size_t)i));
    struct value *tensor = tensor_new(pool, dtype, &shape, error);
    bool ok =
        tensor && (dtype == DTYPE_STRING ? read_strings(tensor, descriptor, offset, length, error)
                                         : (length == (int64_t)value_bytes(tensor) &&
                                            read_fully(descriptor, offset, tensor->data, length)) ||
                                               fail_unreadable(error));
    if (!ok)
        values_release(&tensor, 1);
    return tensor;
}

struct value *child_get_value(struct child *child, const json_t *json, struct pool *pool,
                              struct error *error)
{
    for (enum value_kind kind = VALUE_SEQUENCE; kind <= VALUE_OPTIONAL; kind++) {
        const json_t *items = json_object_get(json, container_keys[kind]);
        if (!items)
            continue;
        struct value *container =
            container_new(pool, kind, DTYPE_UNKNOWN, NULL, (int64_t)json_array_size(items), error);
        for (int64_t i = 0; container && i < container->count; i++) {
            if ((container->items[i] =
                     child_get_value(child, json_array_get(items, (size_t)i), pool, error)))
                container->dtype = container->items[i]->dtype;
            else
                values_release(&container, 1);
        }
        return container;
    }
    return get_tensor(child, json, pool, error);
}
