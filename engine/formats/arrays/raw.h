/* Elements as they lie in memory, which .bin, .raw and .safetensors files share. */
#ifndef ENGINE_FORMATS_ARRAYS_RAW_H
#define ENGINE_FORMATS_ARRAYS_RAW_H

#include "engine/formats/format.h"

/* The type in a file: its own, or for one of less than a byte a wider one that holds it exactly. */
enum dtype raw_type(enum dtype dtype);

struct value *raw_load(const struct file *file, int64_t offset, enum dtype dtype,
                       const struct shape *shape, struct pool *pool, struct error *error);

/* Writes a tensor of numbers in its `raw_type`. */
bool raw_store(FILE *stream, const struct value *tensor, struct pool *pool, struct error *error);

#endif
