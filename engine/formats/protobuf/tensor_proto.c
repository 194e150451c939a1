/* A TensorProto's elements, in and out. Raw data is little-endian, as the host must be. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/formats/protobuf/stored.h"

/* The packed bytes lie at the start of the tensor's memory, so this works from the end. */
static void unpack_in_place(struct value *tensor)
{
    uint8_t *bytes = tensor->data;
    int bits = dtype_table[tensor->dtype].bits, mask = (1 << bits) - 1;
    int sign = dtype_in(tensor->dtype, TYPES_SIGNED) ? mask / 2 + 1 : 0;
    for (int64_t i = tensor->count - 1; i >= 0; i--) {
        int64_t at = i * bits / 8, shift = i * bits % 8;
        int pair = bytes[at] | (shift + bits > 8 ? bytes[at + 1] << 8 : 0);
        bytes[i] = (uint8_t)(((pair >> shift & mask) ^ sign) - sign);
    }
}

/* In `int32_data`, 2- and 4-bit types are packed as in raw data, and 6-bit ones are not. */
static bool has_six_bits(enum dtype dtype)
{
    return dtype_table[dtype].bits == 6;
}

static bool read_typed(const Onnx__TensorProto *proto, struct value *tensor, int64_t bytes,
                       struct error *error)
{
    enum dtype dtype = tensor->dtype, field = DTYPE_I32;
    const void *data = proto->int32_data;
    size_t count = proto->n_int32_data;
    if (dtype == DTYPE_F32 || dtype == DTYPE_C64)
        field = DTYPE_F32, data = proto->float_data, count = proto->n_float_data;
    else if (dtype == DTYPE_F64 || dtype == DTYPE_C128)
        field = DTYPE_F64, data = proto->double_data, count = proto->n_double_data;
    else if (dtype == DTYPE_I64)
        field = DTYPE_I64, data = proto->int64_data, count = proto->n_int64_data;
    else if (dtype == DTYPE_U32 || dtype == DTYPE_U64)
        field = DTYPE_U64, data = proto->uint64_data, count = proto->n_uint64_data;
    else if (dtype == DTYPE_STRING)
        count = proto->n_string_data;

    /* A narrower type keeps its bits in the low end of each number. */
    enum dtype unit = dtype == DTYPE_BOOL || dtype == DTYPE_U32 ? dtype
                      : dtype_size(dtype) == 1                  ? DTYPE_U8
                      : dtype_size(dtype) == 2                  ? DTYPE_U16
                                                                : field;
    int64_t wanted = dtype == DTYPE_STRING || has_six_bits(dtype)
                         ? tensor->count
                         : bytes / (int64_t)dtype_size(unit);
    if ((int64_t)count != wanted)
        return error_fail(error, ERROR_SHORT_DATA, "%s takes %s, and its data has %zu",
                          label_value(tensor).text, label_plural(wanted, "value").text, count);
    if (dtype != DTYPE_STRING) {
        convert(unit, tensor->data, field, data, wanted);
        for (int64_t i = 0; has_six_bits(dtype) && i < wanted; i++)
            ((uint8_t *)tensor->data)[i] &= 0x3f;
        return true;
    }
    for (size_t i = 0; i < count; i++)
        ((struct string *)tensor->data)[i] =
            (struct string){ (const char *)proto->string_data[i].data, proto->string_data[i].len };
    return tensor_seal(tensor, error);
}

static bool read_typed_from_file(const struct stored_tensor *stored, struct value *tensor,
                                 struct error *error)
{
    uint8_t *bytes = malloc((size_t)stored->length);
    if (!bytes)
        return error_no_memory(error);
    Onnx__TensorProto *proto = NULL;
    if (file_read(stored->file, stored->offset, bytes, (size_t)stored->length, error) &&
        !(proto = onnx__tensor_proto__unpack(NULL, (size_t)stored->length, bytes)))
        error_set(error, ERROR_FILE, "its values are damaged, or memory ran out");
    free(bytes);
    bool ok = proto && read_typed(proto, tensor, stored_bytes(stored), error);
    if (proto)
        onnx__tensor_proto__free_unpacked(proto, NULL);
    return ok;
}

static bool read_dense(const struct stored_tensor *stored, struct value *tensor,
                       struct error *error)
{
    const Onnx__TensorProto *proto = stored->proto;
    bool ok = true, raw = stored->location || proto->left_raw || proto->has_raw_data;
    if (stored->location || proto->left_raw)
        ok = file_read(stored->file, stored->offset, tensor->data, (size_t)stored->length, error);
    else if (stored->file)
        ok = read_typed_from_file(stored, tensor, error);
    else if (proto->has_raw_data)
        memcpy(tensor->data, proto->raw_data.data, proto->raw_data.len);
    else
        ok = read_typed(proto, tensor, stored_bytes(stored), error);

    if (ok && tensor->dtype != DTYPE_STRING && dtype_table[tensor->dtype].bits < 8 &&
        (raw || !has_six_bits(tensor->dtype)))
        unpack_in_place(tensor);
    for (int64_t i = 0; ok && tensor->dtype == DTYPE_BOOL && i < tensor->count; i++)
        ((uint8_t *)tensor->data)[i] = ((uint8_t *)tensor->data)[i] != 0;
    return ok;
}

/* Indices are offsets, or rows of coordinates. */
static bool scatter_sparse(const struct value *values, const struct value *indices,
                           struct value *tensor, struct error *error)
{
    const struct shape *shape = indices->shape.rank == 2 ? &tensor->shape : SHAPE(tensor->count);
    if (!dtype_is_integer(indices->dtype) || indices->count != values->count * shape->rank)
        return error_fail(error, ERROR_SHAPE, "its indices %s do not fit its values %s",
                          label_value(indices).text, label_value(values).text);
    if (tensor->dtype != DTYPE_STRING)
        memset(tensor->data, 0, value_bytes(tensor));
    for (int64_t i = 0; i < values->count; i++) {
        int64_t offset = 0;
        for (int axis = 0; axis < shape->rank; axis++) {
            int64_t index = tensor_i64(indices, i * shape->rank + axis);
            if (index < 0 || index >= shape->dims[axis])
                return error_fail(error, ERROR_INDEX, "its sparse index %" PRId64 " is outside %s",
                                  index, label_shape(&tensor->shape).text);
            offset = offset * shape->dims[axis] + index;
        }
        memcpy(tensor_at(tensor, offset), tensor_at(values, i), dtype_size(tensor->dtype));
    }
    return tensor_seal(tensor, error);
}

static bool read_sparse(const struct stored_tensor *stored, struct value *tensor, struct pool *pool,
                        struct error *error)
{
    struct value *values = stored_load(stored->sparse_values, pool, error);
    struct value *indices = values ? stored_load(stored->sparse_indices, pool, error) : NULL;
    bool ok = indices && scatter_sparse(values, indices, tensor, error);
    value_release(values);
    value_release(indices);
    return ok;
}

struct value *stored_load(const struct stored_tensor *stored, struct pool *pool,
                          struct error *error)
{
    if (stored->problem) {
        error_set(error, stored->problem_kind, "%s", stored->problem);
        return NULL;
    }
    struct value *tensor = tensor_new(pool, stored->dtype, &stored->shape, error);
    if (!tensor || !tensor->count ||
        (stored->proto ? read_dense(stored, tensor, error)
                       : read_sparse(stored, tensor, pool, error)))
        return tensor;
    value_release(tensor);
    return NULL;
}

static ProtobufCBinaryData raw_data_of(struct arena *arena, const struct value *tensor)
{
    int bits = dtype_table[tensor->dtype].bits;
    if (bits >= 8)
        return (ProtobufCBinaryData){ value_bytes(tensor), tensor->data };
    size_t length = (size_t)ceil_divide(tensor->count * bits, 8);
    uint8_t *packed = ARENA_NEW(arena, uint8_t, length);
    for (int64_t i = 0; packed && i < tensor->count; i++) {
        int pair = (((uint8_t *)tensor->data)[i] & ((1 << bits) - 1)) << (i * bits % 8);
        packed[i * bits / 8] |= (uint8_t)pair;
        if (pair >> 8)
            packed[i * bits / 8 + 1] = (uint8_t)(pair >> 8);
    }
    return (ProtobufCBinaryData){ length, packed };
}

Onnx__TensorProto *tensor_to_proto(struct arena *arena, const char *name,
                                   const struct value *tensor)
{
    Onnx__TensorProto proto = ONNX__TENSOR_PROTO__INIT;
    proto.name = (char *)name;
    proto.has_data_type = true;
    proto.data_type = (int32_t)tensor->dtype;
    proto.n_dims = (size_t)tensor->shape.rank;
    proto.dims = (int64_t *)tensor->shape.dims;
    if (tensor->dtype == DTYPE_STRING) {
        proto.n_string_data = (size_t)tensor->count;
        proto.string_data = ARENA_NEW(arena, ProtobufCBinaryData, tensor->count);
        for (int64_t i = 0; proto.string_data && i < tensor->count; i++) {
            const struct string *string = tensor_at(tensor, i);
            proto.string_data[i] =
                (ProtobufCBinaryData){ string->length, (uint8_t *)string->bytes };
        }
    } else {
        proto.has_raw_data = true;
        proto.raw_data = raw_data_of(arena, tensor);
    }
    return arena->failed ? NULL : arena_copy(arena, &proto, 1, sizeof proto);
}
