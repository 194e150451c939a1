/* The memory of tensors: reference-counted buffers, counted against a budget and used again. */
#ifndef ENGINE_TENSOR_POOL_H
#define ENGINE_TENSOR_POOL_H

#include <pthread.h>
#include <stdatomic.h>

#include "engine/base/memory.h"

struct buffer {
    atomic_size_t references;
    struct pool *pool;
    void *data;      /* aligned to 64 bytes */
    size_t capacity; /* of `data` */
    size_t filled;   /* bytes that some value shows, where a buffer is appended to in place */
    char *strings;   /* what the elements of a string tensor point into */
    size_t strings_size;
    struct buffer *mirror; /* a copy of the filled bytes on a GPU, or NULL */
    bool is_weight;        /* its elements serve in every pass */
    struct buffer
        *prepared; /* the same in the layout that a kernel wants: see kernels/prepared.h */
    uint64_t form; /* of a prepared buffer: which layout, of which part */
    struct buffer *next_free;
};

/* Memory that is not the host's, and that its provider uses again. */
struct remote_memory {
    void *(*allocate)(struct pool *pool, size_t size, struct error *error);
    void (*release)(struct pool *pool, void *memory);
};

enum { POOL_CLASSES = 8 * 48 };

/* One thread allocates; any thread may release. It must outlive its buffers. */
struct pool {
    const struct remote_memory *remote; /* NULL for the host's */
    size_t budget;
    atomic_size_t live; /* bytes in use */
    size_t peak;        /* the most that `live` has been; the owner may reset it */

    /* Spent so far on what only a first use needs, and no node should be billed for: mapping this
     * memory, and for its machine, starting threads and loading libraries. */
    double setup_millis;

    /* Asked to let go of something when the budget is reached. False means nothing is left. */
    bool (*reclaim)(void *owner);
    void *owner;

    const atomic_bool
        *cancel; /* its machine's, for long work that has only the pool; may be NULL */

    pthread_mutex_t lock; /* over what follows */
    size_t idle;          /* bytes in `free_lists` */
    struct buffer *free_lists[POOL_CLASSES];
};

void pool_init(struct pool *pool, size_t budget);
void pool_destroy(struct pool *pool);

/* Uninitialised memory with one reference. With no pool, it is counted nowhere. */
struct buffer *buffer_new(struct pool *pool, size_t size, struct error *error);
struct buffer *buffer_retain(struct buffer *buffer);
void buffer_release(struct buffer *buffer);

/* Allocates the buffer's `strings`, once, within its pool's budget. */
bool buffer_add_strings(struct buffer *buffer, size_t size, struct error *error);

#endif
