/* .pb files: one TensorProto, SequenceProto, MapProto or OptionalProto, and no word of which. */
#include <string.h>

#include "engine/formats/format.h"
#include "engine/formats/protobuf/stored.h"
#include "engine/formats/protobuf/wire_write.h"

/* The elem_type of SequenceProto and OptionalProto, by `enum value_kind`. */
static const int32_t element_types[] = { 1, 3, 4, 5 };

static const ProtobufCMessageDescriptor *const descriptors[] = {
    [VALUE_TENSOR] = &onnx__tensor_proto__descriptor,
    [VALUE_SEQUENCE] = &onnx__sequence_proto__descriptor,
    [VALUE_MAP] = &onnx__map_proto__descriptor,
    [VALUE_OPTIONAL] = &onnx__optional_proto__descriptor,
};

/* Values are lent to the storage's arena. */
struct reader {
    struct storage *storage;
    enum dtype dtype; /* for a container with nothing in it */
    struct pool *pool;
    struct error *error;
};

static struct value *decode(const struct reader *reader, enum value_kind kind, const void *message);

static struct value *decode_items(const struct reader *reader, enum value_kind kind,
                                  enum value_kind item_kind, void *const *messages, size_t count)
{
    struct value *container =
        container_new(reader->pool, kind, reader->dtype, NULL, (int64_t)count, reader->error);
    container = value_lend(reader->storage->arena, container, reader->error);
    for (size_t i = 0; container && i < count; i++) {
        container->items[i] = value_retain(decode(reader, item_kind, messages[i]));
        if (!container->items[i])
            return NULL;
        container->dtype = container->items[i]->dtype;
    }
    return container;
}

static struct value *decode_sequence(const struct reader *reader, const Onnx__SequenceProto *proto)
{
    if (proto->n_sequence_values || proto->n_optional_values) {
        error_set(reader->error, ERROR_FILE, "a sequence may hold tensors or maps, and no more");
        return NULL;
    }
    if (proto->n_map_values)
        return decode_items(reader, VALUE_SEQUENCE, VALUE_MAP, (void **)proto->map_values,
                            proto->n_map_values);
    return decode_items(reader, VALUE_SEQUENCE, VALUE_TENSOR, (void **)proto->tensor_values,
                        proto->n_tensor_values);
}

static struct value *decode_map(const struct reader *reader, const Onnx__MapProto *proto)
{
    struct arena *arena = reader->storage->arena;
    struct error *error = reader->error;
    bool named = proto->key_type == DTYPE_STRING;
    int64_t count = (int64_t)(named ? proto->n_string_keys : proto->n_keys);
    const Onnx__SequenceProto none = ONNX__SEQUENCE_PROTO__INIT;
    struct value *items = decode_sequence(reader, proto->values ? proto->values : &none);
    if (!items)
        return NULL;
    struct value *parts[2] = {
        value_lend(arena,
                   tensor_new(reader->pool, named ? DTYPE_STRING : DTYPE_I64, SHAPE(count), error),
                   error),
        value_lend(arena, tensor_new(reader->pool, items->dtype, SHAPE(count), error), error),
    };
    if (!parts[MAP_KEYS] || !parts[MAP_VALUES])
        return NULL;
    for (int64_t i = 0; i < count; i++) {
        const struct value *item = count == items->count ? items->items[i] : NULL;
        if (!item || item->kind != VALUE_TENSOR || item->count != 1 ||
            item->dtype != items->dtype) {
            error_set(error, ERROR_FILE, "a map needs one number or string for each key");
            return NULL;
        }
        memcpy(tensor_at(parts[MAP_VALUES], i), item->data, dtype_size(item->dtype));
        if (named)
            ((struct string *)parts[MAP_KEYS]->data)[i] =
                (struct string){ (char *)proto->string_keys[i].data, proto->string_keys[i].len };
        else
            ((int64_t *)parts[MAP_KEYS]->data)[i] = proto->keys[i];
    }
    if (!tensor_seal(parts[MAP_KEYS], error) || !tensor_seal(parts[MAP_VALUES], error))
        return NULL;
    return value_lend(arena, container_new(reader->pool, VALUE_MAP, items->dtype, parts, 2, error),
                      error);
}

static struct value *decode(const struct reader *reader, enum value_kind kind, const void *message)
{
    if (kind == VALUE_SEQUENCE)
        return decode_sequence(reader, message);
    if (kind == VALUE_MAP)
        return decode_map(reader, message);
    if (kind == VALUE_OPTIONAL) {
        const Onnx__OptionalProto *proto = message;
        void *inner[] = { proto->tensor_value, proto->sequence_value, proto->map_value };
        enum value_kind held = inner[VALUE_MAP]        ? VALUE_MAP
                               : inner[VALUE_SEQUENCE] ? VALUE_SEQUENCE
                                                       : VALUE_TENSOR;
        return decode_items(reader, VALUE_OPTIONAL, held, &inner[held], inner[held] != NULL);
    }
    const struct stored_tensor *stored = stored_describe(reader->storage, message);
    if (!stored) {
        (void)error_no_memory(reader->error);
        return NULL;
    }
    return value_lend(reader->storage->arena, stored_load(stored, reader->pool, reader->error),
                      reader->error);
}

static struct value *pb_get(const struct archive *archive, size_t index,
                            const struct fact *expected, struct pool *pool, struct error *error)
{
    (void)index;
    struct reader reader = { archive->state, expected ? expected->dtype : DTYPE_UNKNOWN, pool,
                             error };
    struct storage storage = *reader.storage;
    struct arena arena = { 0 };
    storage.arena = &arena;
    reader.storage = &storage;

    enum value_kind kind = expected ? expected->kind : VALUE_TENSOR;
    const void *message = wire_read(&storage.file, descriptors[kind], &arena, error);
    struct value *value = message ? value_retain(decode(&reader, kind, message)) : NULL;
    if (!value && error->kind != ERROR_MEMORY) {
        if (!storage.file.seen.st_size)
            error_set(error, ERROR_FILE, "it is empty");
        error_prefix(error, "not a readable %s: ", descriptors[kind]->short_name);
        error->kind = ERROR_FILE;
    }
    storage.file.descriptor = -1;
    storage_close(&storage);
    arena_free(&arena);
    return value;
}

static void close_storage(void *storage)
{
    storage_close(storage);
}

static bool pb_open(struct archive *archive, const char *path, struct arena *arena,
                    struct error *error)
{
    struct storage *storage = ARENA_NEW(arena, struct storage, 1);
    if (!storage)
        return error_no_memory(error);
    if (!storage_open(storage, arena, path, error))
        return false;
    if (!arena_defer(arena, close_storage, storage))
        return error_no_memory(error);
    archive->get = pb_get;
    archive->state = storage;

    /* A container keeps its name in the field where a tensor has its shape. */
    const Onnx__TensorProto *tensor =
        wire_read(&storage->file, descriptors[VALUE_TENSOR], arena, error);
    return archive_init_single(archive, arena, tensor && tensor->name ? tensor->name : "", error);
}

static void *encode(struct arena *arena, const char *name, const struct value *value);

static void *encode_sequence(struct arena *arena, const char *name, struct value *const *items,
                             int64_t count)
{
    Onnx__SequenceProto proto = ONNX__SEQUENCE_PROTO__INIT;
    enum value_kind kind = count ? items[0]->kind : VALUE_TENSOR;
    void **messages = ARENA_NEW(arena, void *, count);
    for (int64_t i = 0; messages && i < count; i++)
        messages[i] = encode(arena, NULL, items[i]);
    proto.name = (char *)name;
    proto.has_elem_type = true;
    proto.elem_type = element_types[kind];
    proto.tensor_values = (Onnx__TensorProto **)messages;
    proto.sequence_values = (Onnx__SequenceProto **)messages;
    proto.map_values = (Onnx__MapProto **)messages;
    proto.optional_values = (Onnx__OptionalProto **)messages;
    size_t *counts[] = { &proto.n_tensor_values, &proto.n_sequence_values, &proto.n_map_values,
                         &proto.n_optional_values };
    *counts[kind] = (size_t)count;
    return arena_copy(arena, &proto, 1, sizeof proto);
}

static void *encode_map(struct arena *arena, const char *name, const struct value *map)
{
    const struct value *keys = map->items[MAP_KEYS];
    struct error error;
    struct value **scalars = ARENA_NEW(arena, struct value *, keys->count);
    const Onnx__TensorProto *key_proto = tensor_to_proto(arena, NULL, keys);
    for (int64_t i = 0; scalars && i < keys->count && !arena->failed; i++) {
        scalars[i] = tensor_view(map->items[MAP_VALUES], SHAPE_SCALAR, i, &error);
        arena->failed |= !value_lend(arena, scalars[i], &error);
    }
    if (!scalars || !key_proto || arena->failed)
        return NULL;
    Onnx__MapProto proto = ONNX__MAP_PROTO__INIT;
    proto.name = (char *)name;
    proto.has_key_type = true;
    proto.key_type = (int32_t)keys->dtype;
    proto.n_string_keys = key_proto->n_string_data;
    proto.string_keys = key_proto->string_data;
    proto.n_keys = keys->dtype == DTYPE_I64 ? (size_t)keys->count : 0;
    proto.keys = keys->data;
    proto.values = encode_sequence(arena, NULL, scalars, keys->count);
    return arena_copy(arena, &proto, 1, sizeof proto);
}

/* A failure shows in `arena->failed`. */
static void *encode(struct arena *arena, const char *name, const struct value *value)
{
    if (value->kind == VALUE_TENSOR)
        return tensor_to_proto(arena, name, value);
    if (value->kind == VALUE_SEQUENCE)
        return encode_sequence(arena, name, value->items, value->count);
    if (value->kind == VALUE_MAP)
        return encode_map(arena, name, value);

    Onnx__OptionalProto proto = ONNX__OPTIONAL_PROTO__INIT;
    enum value_kind held = value->count ? value->items[0]->kind : VALUE_TENSOR;
    void *inner = value->count ? encode(arena, NULL, value->items[0]) : NULL;
    proto.name = (char *)name;
    proto.has_elem_type = true;
    proto.elem_type = value->count ? element_types[held] : 0;
    proto.tensor_value = held == VALUE_TENSOR ? inner : NULL;
    proto.sequence_value = held == VALUE_SEQUENCE ? inner : NULL;
    proto.map_value = held == VALUE_MAP ? inner : NULL;
    return arena_copy(arena, &proto, 1, sizeof proto);
}

static bool pb_write(struct output *output, const struct archive *archive, struct pool *pool,
                     struct error *error)
{
    struct value *value = archive->get(archive, 0, NULL, pool, error);
    if (!value)
        return false;
    struct arena arena = { 0 };
    const void *message = encode(&arena, archive->names[0], value);
    bool ok = !arena.failed || error_no_memory(error);
    if (ok && wire_size(message) > INT32_MAX)
        ok = error_fail(error, ERROR_USAGE, "a .pb file holds 2 GB at most; use .npy");
    ok = ok && wire_write(message, output->stream, NULL, error);
    arena_free(&arena);
    value_release(value);
    return ok;
}

const struct format pb_format = { .extension = ".pb", .open = pb_open, .write = pb_write };
