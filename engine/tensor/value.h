/* What flows along an edge: a tensor, sequence, map or optional.
 *
 * A value is filled in by whoever made it and never changes afterwards, so values share buffers and
 * cross threads freely. Functions that return a value hand over one reference, and give NULL with
 * `error` set on failure. Arguments are borrowed. */
#ifndef ENGINE_TENSOR_VALUE_H
#define ENGINE_TENSOR_VALUE_H

#include "engine/tensor/convert.h"
#include "engine/tensor/pool.h"
#include "engine/tensor/shape.h"

enum value_kind { VALUE_TENSOR, VALUE_SEQUENCE, VALUE_MAP, VALUE_OPTIONAL };

enum { MAP_KEYS, MAP_VALUES }; /* a map's two items: tensors of rank 1 and equal length */

struct value {
    atomic_size_t references;
    enum value_kind kind;
    enum dtype dtype; /* of a container: that of the tensors (or a map's values) inside, if known */
    int64_t count;    /* elements of a tensor, items of a container */
    union {
        void *data;
        struct value **items;
    };
    struct buffer *buffer; /* holds `data` or `items` */
    struct shape shape;    /* of a tensor; see also `grown` */

    /* A sequence of tensors from `sequence_append`. Its `shape` is then what all its items have in
     * common, with -1 for an axis or a rank in which they differ. */
    bool grown;
};

/* Elements are uninitialised, except that strings are empty. */
struct value *tensor_new(struct pool *pool, enum dtype dtype, const struct shape *shape,
                         struct error *error);

/* A copy of `data`, sealed. */
struct value *tensor_from(struct pool *pool, enum dtype dtype, const struct shape *shape,
                          const void *data, struct error *error);

/* Shares the elements of `source` from `offset` on; `shape` must not reach past their end. */
struct value *tensor_view(const struct value *source, const struct shape *shape, int64_t offset,
                          struct error *error);

/* The same elements in the mirror of the tensor's buffer, which must have one. */
struct value *tensor_in_mirror(const struct value *tensor, struct error *error);

/* By `convert`'s rules; the same value where the type is already right. */
struct value *tensor_convert(struct pool *pool, const struct value *source, enum dtype dtype,
                             struct error *error);

/* While a string tensor is being filled, its elements may point anywhere. Sealing copies the
 * bytes into the tensor. It does nothing to other values, or a second time. */
bool tensor_seal(struct value *tensor, struct error *error);

/* `rows` with `row` added along a new first axis; `rows` is NULL at first, and the shapes must
 * agree. Amortised constant time, since it writes past the end of `rows` where nothing else has. */
struct value *tensor_append(struct pool *pool, const struct value *rows, const struct value *row,
                            struct error *error);

/* Retains `items`. Where that is NULL, the maker stores a reference in each item afterwards. */
struct value *container_new(struct pool *pool, enum value_kind kind, enum dtype dtype,
                            struct value *const *items, int64_t count, struct error *error);

/* `sequence`, which may be NULL, with one more item. Amortised constant time, as `tensor_append`.
 */
struct value *sequence_append(struct pool *pool, const struct value *sequence, enum dtype dtype,
                              const struct value *item, struct error *error);

/* These take NULL. */
struct value *value_retain(const struct value *value);
void value_release(const struct value *value);
void values_release(struct value **values, size_t count); /* and sets each to NULL */

/* Passes the reference to `arena`. Gives NULL if `value` is NULL or memory runs out. */
struct value *value_lend(struct arena *arena, struct value *value, struct error *error);

/* Of the elements, those of all items included. */
size_t value_bytes(const struct value *value);

const char *value_kind_name(enum value_kind kind);

/* f32[1,3], sequence(3) of f32, ... */
struct label label_value(const struct value *value);

static inline void *tensor_at(const struct value *tensor, int64_t index)
{
    return (char *)tensor->data + (size_t)index * dtype_size(tensor->dtype);
}

static inline double tensor_f64(const struct value *tensor, int64_t index)
{
    return element_f64(tensor->dtype, tensor->data, index);
}

static inline int64_t tensor_i64(const struct value *tensor, int64_t index)
{
    return element_i64(tensor->dtype, tensor->data, index);
}

/* Its elements are on a GPU: see kernels/gpu/gpu.h. */
static inline bool value_is_remote(const struct value *value)
{
    return value->buffer && value->buffer->pool && value->buffer->pool->remote;
}

/* A tensor of one of TYPES_REAL. */
static inline bool value_is_real(const struct value *value)
{
    return value->kind == VALUE_TENSOR && dtype_in(value->dtype, TYPES_REAL);
}

#endif
