/* Reads a protobuf message from a file, and leaves its large tensor payloads on disk.
 *
 * protobuf-c copies every byte, recurses without a limit and cuts strings at a NUL. So one pass
 * over the wire format goes first and hands it a slim, checked message. */
#ifndef ENGINE_FORMATS_PROTOBUF_WIRE_H
#define ENGINE_FORMATS_PROTOBUF_WIRE_H

#include "engine/formats/file.h"
#include "generated/onnx.pb-c.h"

enum {
    WIRE_MAX_DEPTH = 200,       /* messages in messages; a subgraph takes three levels */
    WIRE_LARGEST_INLINE = 1024, /* bytes of a TensorProto; larger ones get the `left_` fields */
};

/* The message lives in `arena`. A message in `error` says where the file breaks, but not its name.
 */
void *wire_read(const struct file *file, const ProtobufCMessageDescriptor *descriptor,
                struct arena *arena, struct error *error);

/* Writes a message to a stream; a failure shows in the stream's error flag. */
void wire_write(const void *message, FILE *stream);

#endif
