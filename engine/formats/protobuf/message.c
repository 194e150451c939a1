#include "engine/formats/protobuf/message.h"

#include <string.h>

static size_t size_of(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(int64_t);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(int32_t);
    }
}

struct field_values message_field(const void *message, const ProtobufCFieldDescriptor *field)
{
    char *member = (char *)message + field->offset;
    const char *quantifier = (const char *)message + field->quantifier_offset;
    size_t size = size_of(field->type);
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return (struct field_values){ *(void **)member, *(const size_t *)quantifier, size };
    bool is_pointer =
        field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE;
    bool present = is_pointer ? *(void **)member != NULL : *(const protobuf_c_boolean *)quantifier;
    return (struct field_values){ member, present, size };
}

void *message_copy(struct arena *arena, const void *message, message_copied *copied, void *context)
{
    const ProtobufCMessageDescriptor *descriptor = ((const ProtobufCMessage *)message)->descriptor;
    char *copy = arena_copy(arena, message, 1, descriptor->sizeof_message);
    for (unsigned i = 0; copy && i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        struct field_values values = message_field(copy, field);
        if (field->label == PROTOBUF_C_LABEL_REPEATED && values.count &&
            !(*(void **)(copy + field->offset) = values.items =
                  arena_copy(arena, values.items, values.count, values.size)))
            return NULL;
        void **inner = values.items;
        for (size_t j = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && j < values.count; j++)
            if (!(inner[j] = message_copy(arena, inner[j], copied, context)))
                return NULL;
    }
    return copy && (!copied || copied(context, message, copy)) ? copy : NULL;
}

bool message_visit(const void *message, const ProtobufCMessageDescriptor *type,
                   bool (*visit)(void *context, void *message), void *context)
{
    const ProtobufCMessageDescriptor *descriptor = ((const ProtobufCMessage *)message)->descriptor;
    if (descriptor == type && !visit(context, (void *)message))
        return false;
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        if (descriptor->fields[i].type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        struct field_values values = message_field(message, &descriptor->fields[i]);
        for (size_t j = 0; j < values.count; j++)
            if (!message_visit(((void **)values.items)[j], type, visit, context))
                return false;
    }
    return true;
}

static bool values_equal(const ProtobufCFieldDescriptor *field, const void *a, const void *b,
                         const ProtobufCMessageDescriptor *except)
{
    const ProtobufCBinaryData *x = a, *y = b;
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return message_equal(*(void *const *)a, *(void *const *)b, except);
    case PROTOBUF_C_TYPE_STRING:
        return strcmp(*(char *const *)a, *(char *const *)b) == 0;
    case PROTOBUF_C_TYPE_BYTES:
        return x->len == y->len && (!x->len || memcmp(x->data, y->data, x->len) == 0);
    default:
        return memcmp(a, b, size_of(field->type)) == 0;
    }
}

bool message_equal(const void *a, const void *b, const ProtobufCMessageDescriptor *except)
{
    const ProtobufCMessageDescriptor *descriptor = ((const ProtobufCMessage *)a)->descriptor;
    for (unsigned i = 0; descriptor != except && i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        struct field_values x = message_field(a, field), y = message_field(b, field);
        if (x.count != y.count)
            return false;
        for (size_t j = 0; j < x.count; j++)
            if (!values_equal(field, (char *)x.items + j * x.size, (char *)y.items + j * y.size,
                              except))
                return false;
    }
    return true;
}
