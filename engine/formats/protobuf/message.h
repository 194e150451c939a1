/* Walking and copying any protobuf message, by its descriptor. */
#ifndef ENGINE_FORMATS_PROTOBUF_MESSAGE_H
#define ENGINE_FORMATS_PROTOBUF_MESSAGE_H

#include "engine/base/memory.h"
#include "generated/onnx.pb-c.h"

/* Fields from this number on are ours, where proto/onnx.proto names them. */
enum { FIRST_OWN_FIELD = 1001 };

/* The values of one field of one message: none where it is absent. */
struct field_values {
    void *items;
    size_t count, size;
};

struct field_values message_field(const void *message, const ProtobufCFieldDescriptor *field);

/* Told of each copy, once the messages inside it are done. False ends the copying. */
typedef bool message_copied(void *context, const void *original, void *copy);

/* A copy of the message, and of all lists and messages in it, in `arena`. Strings and bytes are
 * shared, so replace one and never write into it. `copied` may be NULL. NULL means no memory. */
void *message_copy(struct arena *arena, const void *message, message_copied *copied, void *context);

/* Calls `visit` for each message of that type inside `message`, at any depth and in the order of
 * the file, until it yields false. */
bool message_visit(const void *message, const ProtobufCMessageDescriptor *type,
                   bool (*visit)(void *context, void *message), void *context);

/* Whether two messages of one type hold the same. Large payloads count by where they lie. Messages
 * of the type `except`, which may be NULL, are not looked into. */
bool message_equal(const void *a, const void *b, const ProtobufCMessageDescriptor *except);

static inline bool message_is(const void *message, const ProtobufCMessageDescriptor *type)
{
    return ((const ProtobufCMessage *)message)->descriptor == type;
}

/* A copy in `arena` of one that was filled in on the stack; NULL means no memory. */
#define MESSAGE_KEPT(arena, message) arena_copy(arena, &(message), 1, sizeof(message))

#endif
