/* Reads a protobuf message from a file, and leaves its large tensor payloads on disk.
 *
 * protobuf-c copies every byte, recurses without a limit and cuts strings at a NUL. So one pass
 * over the wire format goes first and hands it a slim, checked message. */
#ifndef ENGINE_FORMATS_PROTOBUF_WIRE_H
#define ENGINE_FORMATS_PROTOBUF_WIRE_H

#include "engine/formats/file.h"
#include "engine/formats/protobuf/message.h"

enum wire_type { VARINT, FIXED64, DELIMITED, FIXED32 = 5 };

enum {
    FIELD_RAW_DATA = 9,         /* of a TensorProto */
    WIRE_MAX_DEPTH = 200,       /* messages in messages; a subgraph takes three levels */
    WIRE_LARGEST_INLINE = 1024, /* bytes of a TensorProto; larger ones get the `left_` fields */
};

/* Gives how many bytes it took. */
static inline size_t wire_encode_varint(uint64_t number, unsigned char bytes[static 10])
{
    size_t length = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[length++] = (unsigned char)(number | 0x80);
    bytes[length++] = (unsigned char)number;
    return length;
}

/* The message lives in `arena`. A message in `error` says where the file breaks, but not its name.
 */
void *wire_read(const struct file *file, const ProtobufCMessageDescriptor *descriptor,
                struct arena *arena, struct error *error);

#endif
