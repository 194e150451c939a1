/* Writes a protobuf message, and streams the payloads that wire.h left on disk from where they lie.
 */
#ifndef ENGINE_FORMATS_PROTOBUF_WIRE_WRITE_H
#define ENGINE_FORMATS_PROTOBUF_WIRE_WRITE_H

#include <stdatomic.h>

#include "engine/formats/protobuf/stored.h"

/* Copies a part of a file in blocks. `cancel` may be NULL. */
bool wire_copy_span(const struct file *file, int64_t offset, int64_t length, FILE *stream,
                    const atomic_bool *cancel, struct error *error);

/* A payload that was left on disk must name its storage. A failure of the stream itself shows only
 * in its error flag. */
bool wire_write(const void *message, FILE *stream, const atomic_bool *cancel, struct error *error);

/* The bytes that `wire_write` would write. */
int64_t wire_size(const void *message);

#endif
