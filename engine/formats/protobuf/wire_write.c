#include "engine/formats/protobuf/wire_write.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A length stands before its message, so one pass counts and a second writes. */
struct packer {
    FILE *stream; /* NULL while counting */
    int64_t size; /* so far */
    bool keeps_lengths;
    VECTOR(int64_t) lengths; /* of the inner messages, in the order in which they start */
    size_t next_length;
    const atomic_bool *cancel;
    struct error *error;
};

bool wire_copy_span(const struct file *file, int64_t offset, int64_t length, FILE *stream,
                    const atomic_bool *cancel, struct error *error)
{
    enum { BLOCK = 1 << 20 };
    char *block = malloc((size_t)clamp_i64(length, 1, BLOCK));
    bool ok = block || error_no_memory(error);
    for (int64_t done = 0; ok && done < length && !ferror(stream); done += BLOCK) {
        size_t part = (size_t)min_i64(length - done, BLOCK);
        ok = cancel && *cancel ? error_interrupted(error)
                               : file_read(file, offset + done, block, part, error);
        if (ok && fwrite(block, 1, part, stream) != part)
            ok = error_fail(error, ERROR_FILE, "cannot write the weights: %s", strerror(errno));
    }
    free(block);
    return ok;
}

static void put_bytes(struct packer *packer, const void *bytes, size_t length)
{
    packer->size += (int64_t)length;
    if (packer->stream && length)
        fwrite(bytes, 1, length, packer->stream);
}

static void put_varint(struct packer *packer, uint64_t number)
{
    unsigned char bytes[10];
    put_bytes(packer, bytes, wire_encode_varint(number, bytes));
}

static void put_tag(struct packer *packer, uint32_t id, enum wire_type type)
{
    put_varint(packer, (uint64_t)id << 3 | type);
}

static enum wire_type wire_type_of(const ProtobufCFieldDescriptor *field)
{
    return field->type == PROTOBUF_C_TYPE_FLOAT    ? FIXED32
           : field->type == PROTOBUF_C_TYPE_DOUBLE ? FIXED64
                                                   : VARINT;
}

static void put_number(struct packer *packer, const ProtobufCFieldDescriptor *field,
                       struct field_values values, size_t index)
{
    const void *item = (const char *)values.items + index * values.size;
    if (wire_type_of(field) != VARINT)
        put_bytes(packer, item, values.size);
    else
        put_varint(packer,
                   (uint64_t)(values.size == 8 ? *(const int64_t *)item : *(const int32_t *)item));
}

static void put_packed(struct packer *packer, const ProtobufCFieldDescriptor *field,
                       struct field_values values)
{
    struct packer counter = { 0 };
    for (size_t i = 0; i < values.count; i++)
        put_number(&counter, field, values, i);
    put_tag(packer, field->id, DELIMITED);
    put_varint(packer, (uint64_t)counter.size);
    for (size_t i = 0; i < values.count; i++)
        put_number(packer, field, values, i);
}

/* With the NULs that TEXT_HELD_NUL stands for. */
static void put_string_bytes(struct packer *packer, const char *string)
{
    for (const char *held; (held = strstr(string, TEXT_HELD_NUL));
         string = held + strlen(TEXT_HELD_NUL)) {
        put_bytes(packer, string, (size_t)(held - string));
        put_bytes(packer, "", 1);
    }
    put_bytes(packer, string, strlen(string));
}

static void put_string(struct packer *packer, const char *string)
{
    struct packer counter = { 0 };
    put_string_bytes(&counter, string);
    put_varint(packer, (uint64_t)counter.size);
    put_string_bytes(packer, string);
}

static bool put_message(struct packer *packer, const ProtobufCMessage *message);

static bool put_inner(struct packer *packer, const ProtobufCMessage *message)
{
    if (packer->stream) {
        put_varint(packer, (uint64_t)packer->lengths.items[packer->next_length++]);
        return put_message(packer, message);
    }
    size_t place = packer->lengths.count;
    int64_t start = packer->size;
    if (packer->keeps_lengths && !VECTOR_PUSH(&packer->lengths, 0))
        return error_no_memory(packer->error);
    if (!put_message(packer, message))
        return false;
    if (packer->keeps_lengths)
        packer->lengths.items[place] = packer->size - start;
    put_varint(packer, (uint64_t)(packer->size - start));
    return true;
}

static bool put_field(struct packer *packer, const ProtobufCFieldDescriptor *field,
                      struct field_values values)
{
    if (values.count && (field->flags & PROTOBUF_C_FIELD_FLAG_PACKED)) {
        put_packed(packer, field, values);
        return true;
    }
    for (size_t i = 0; i < values.count; i++) {
        if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            put_tag(packer, field->id, DELIMITED);
            if (!put_inner(packer, ((ProtobufCMessage **)values.items)[i]))
                return false;
        } else if (field->type == PROTOBUF_C_TYPE_STRING) {
            put_tag(packer, field->id, DELIMITED);
            put_string(packer, ((char **)values.items)[i]);
        } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
            const ProtobufCBinaryData *bytes = (ProtobufCBinaryData *)values.items + i;
            put_tag(packer, field->id, DELIMITED);
            put_varint(packer, bytes->len);
            put_bytes(packer, bytes->data, bytes->len);
        } else {
            put_tag(packer, field->id, wire_type_of(field));
            put_number(packer, field, values, i);
        }
    }
    return true;
}

static bool put_left_payload(struct packer *packer, const Onnx__TensorProto *tensor)
{
    if (tensor->left_raw) {
        put_tag(packer, FIELD_RAW_DATA, DELIMITED);
        put_varint(packer, (uint64_t)tensor->left_length);
    }
    packer->size += tensor->left_length;
    return !packer->stream ||
           wire_copy_span(&storage_named_by(tensor)->file, tensor->left_offset, tensor->left_length,
                          packer->stream, packer->cancel, packer->error);
}

static bool put_message(struct packer *packer, const ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        if (field->id < FIRST_OWN_FIELD && !put_field(packer, field, message_field(message, field)))
            return false;
    }
    const Onnx__TensorProto *tensor = (const Onnx__TensorProto *)message;
    if (descriptor == &onnx__tensor_proto__descriptor && tensor->has_left_offset &&
        !put_left_payload(packer, tensor))
        return false;
    for (unsigned i = 0; i < message->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *field = &message->unknown_fields[i];
        put_tag(packer, field->tag, (enum wire_type)field->wire_type);
        put_bytes(packer, field->data,
                  field->len); /* which starts with its length, if it has one */
    }
    return true;
}

bool wire_write(const void *message, FILE *stream, const atomic_bool *cancel, struct error *error)
{
    struct packer packer = { .keeps_lengths = true, .cancel = cancel, .error = error };
    bool ok = put_message(&packer, message);
    packer.stream = stream;
    ok = ok && put_message(&packer, message);
    free(packer.lengths.items);
    return ok;
}

int64_t wire_size(const void *message)
{
    struct packer counter = { 0 };
    put_message(&counter, message);
    return counter.size;
}
