/* Tensors as ONNX files hold them: described at once, and read only when they are needed. */
#ifndef ENGINE_FORMATS_PROTOBUF_STORED_H
#define ENGINE_FORMATS_PROTOBUF_STORED_H

#include "engine/base/table.h"
#include "engine/formats/protobuf/wire.h"
#include "engine/tensor/value.h"

/* A protobuf file and the external data files that its tensors name. */
struct storage {
    struct arena *arena; /* holds the descriptions */
    struct file file;
    struct table external_by_location;
    VECTOR(struct external_file *) externals;
    VECTOR(const struct storage *) lenders; /* others that its tensors lie in */
};

struct stored_tensor {
    enum dtype dtype;
    struct shape shape;
    const Onnx__TensorProto *proto;
    const struct stored_tensor *sparse_values, *sparse_indices; /* in place of `proto` */

    const struct file *file; /* NULL where the payload is in `proto` */
    const char *location;    /* of external data, as the file spells it */
    int64_t offset, length;

    const char *problem; /* why it cannot be read, where that shows without reading */
    enum error_kind problem_kind;
};

bool storage_open(struct storage *storage, struct arena *arena, const char *path,
                  struct error *error);
void storage_close(struct storage *storage);

/* Where a copy's payload lies. NULL for a message that is still with the file that it came from. */
static inline struct storage *storage_named_by(const Onnx__TensorProto *proto)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a message has no field for a pointer */
    return (struct storage *)(intptr_t)proto->left_storage;
}

/* Whether `path` is one of its files, or of its lenders'. */
bool storage_holds(const struct storage *storage, const char *path);

/* These fail only for lack of memory: a fault of the tensor's becomes its `problem`. */
struct stored_tensor *stored_describe(struct storage *storage, const Onnx__TensorProto *proto);
struct stored_tensor *stored_describe_sparse(struct storage *storage,
                                             const Onnx__SparseTensorProto *proto);

/* Safe from any thread. A sparse tensor comes back dense. */
struct value *stored_load(const struct stored_tensor *stored, struct pool *pool,
                          struct error *error);

int64_t stored_count(const struct stored_tensor *stored);
int64_t stored_bytes(const struct stored_tensor *stored); /* as raw data in a file */

/* A TensorProto in `arena` that borrows the tensor's elements, or NULL. */
Onnx__TensorProto *tensor_to_proto(struct arena *arena, const char *name,
                                   const struct value *tensor);

#endif
