#include "engine/tensor/pool.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/base/sanitizer.h"
#include "engine/base/text.h"

/* Under ASan, exact sizes come straight from malloc, so that every overrun is seen. */
enum { REUSE = !UNDER_ASAN };

enum {
    ALIGNMENT = 64,
    LEAST_MAPPED = 64 << 10, /* malloc serves smaller buffers well enough */
    SMALL_PAGE = 4096,
    HUGE_PAGE = 2 << 20,
    OVERHEAD = 384, /* the headers of a buffer and its value, which rule where tensors are tiny */
};

static bool is_mapped(size_t size)
{
    return REUSE && size >= LEAST_MAPPED;
}

/* Eight classes per doubling, so that a buffer wastes an eighth at most. */
static size_t size_class(size_t size, size_t *capacity)
{
    int shift = 60 - __builtin_clzll(size - 1);
    size_t eighths = ((size - 1) >> shift) + 1;
    *capacity = eighths << shift;
    return (size_t)(shift - 12) * 8 + eighths - 9;
}

/* Takes the page faults now, so that a kernel meets none. */
static void *touched(void *data, size_t size)
{
    for (size_t at = 0; at < size; at += SMALL_PAGE)
        ((volatile char *)data)[at] = 0;
    if (size)
        ((volatile char *)data)[size - 1] = 0;
    return data;
}

static void *memory_get(size_t capacity)
{
    void *data = NULL;
    if (!is_mapped(capacity))
        return posix_memalign(&data, ALIGNMENT, capacity ? capacity : 1) == 0
                   ? touched(data, capacity)
                   : NULL;

    size_t slack = capacity >= HUGE_PAGE ? HUGE_PAGE : 0;
    data = mmap(NULL, capacity + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return NULL;
    if (slack) {
        size_t head = (HUGE_PAGE - (uintptr_t)data % HUGE_PAGE) % HUGE_PAGE;
        if (head)
            munmap(data, head);
        data = (char *)data + head;
        munmap((char *)data + capacity, slack - head);
#ifdef MADV_HUGEPAGE
        madvise(data, capacity, MADV_HUGEPAGE);
#endif
    }
#ifdef MADV_POPULATE_WRITE
    if (madvise(data, capacity, MADV_POPULATE_WRITE) == 0) /* cheaper than a fault for each page */
        return data;
#endif
    return touched(data, capacity);
}

static void buffer_destroy(struct buffer *buffer)
{
    if (buffer->pool && buffer->pool->remote)
        buffer->pool->remote->release(buffer->pool, buffer->data);
    else if (is_mapped(buffer->capacity))
        munmap(buffer->data, buffer->capacity);
    else
        free(buffer->data);
    free(buffer);
}

static struct buffer *take_idle(struct pool *pool, size_t bin)
{
    struct buffer *buffer = pool->free_lists[bin];
    if (buffer) {
        pool->free_lists[bin] = buffer->next_free;
        pool->idle -= buffer->capacity;
    }
    return buffer;
}

/* Gives idle buffers back to the system, the largest first, until `kept` bytes or fewer remain. */
static void trim_idle(struct pool *pool, size_t kept)
{
    for (size_t bin = POOL_CLASSES; pool->idle > kept && bin > 0;) {
        struct buffer *buffer = take_idle(pool, bin - 1);
        if (buffer)
            buffer_destroy(buffer);
        else
            bin--;
    }
}

void pool_init(struct pool *pool, size_t budget)
{
    *pool = (struct pool){ .budget = budget };
    pthread_mutex_init(&pool->lock, NULL);
}

void pool_destroy(struct pool *pool)
{
    trim_idle(pool, 0);
    pthread_mutex_destroy(&pool->lock);
}

static bool make_room(struct pool *pool, size_t size, size_t charge, struct error *error)
{
    while (charge > pool->budget || pool->live > pool->budget - charge)
        if (charge > pool->budget || !pool->reclaim || !pool->reclaim(pool->owner))
            return error_fail(error, ERROR_MEMORY,
                              "a tensor of %s needs %s in all, and the %smemory budget is %s "
                              "(see --%smemory)",
                              label_bytes((double)size).text,
                              label_bytes((double)charge + (double)pool->live).text,
                              pool->remote ? "GPU's " : "", label_bytes((double)pool->budget).text,
                              pool->remote ? "gpu-" : "");
    return true;
}

/* An idle buffer of this size class, or else NULL after making room for a new one. */
static struct buffer *reuse(struct pool *pool, size_t bin, size_t capacity)
{
    pthread_mutex_lock(&pool->lock);
    struct buffer *buffer = is_mapped(capacity) ? take_idle(pool, bin) : NULL;
    if (!buffer) {
        /* Sizes that keep changing must not pile up idle buffers. */
        size_t spare = pool->budget - pool->live - capacity;
        size_t useful = pool->peak + (size_t)64 * HUGE_PAGE;
        trim_idle(pool, spare < useful ? spare : useful);
    }
    pthread_mutex_unlock(&pool->lock);
    return buffer;
}

struct buffer *buffer_new(struct pool *pool, size_t size, struct error *error)
{
    size_t capacity = size, bin = 0;
    if (size > (size_t)1 << 56) {
        error_set(error, ERROR_MEMORY, "a tensor of %s is too large",
                  label_bytes((double)size).text);
        return NULL;
    }
    bool remote = pool && pool->remote;
    if (is_mapped(size) && !remote)
        bin = size_class(size, &capacity);
    if (pool && !make_room(pool, size, capacity + OVERHEAD, error))
        return NULL;

    bool timed = pool && !remote && capacity >= SMALL_PAGE;
    double start = timed ? clock_millis() : 0;
    struct buffer *buffer = pool && !remote ? reuse(pool, bin, capacity) : NULL;
    if (!buffer) {
        buffer = malloc(sizeof *buffer);
        void *data = !buffer  ? NULL
                     : remote ? pool->remote->allocate(pool, capacity, error)
                              : memory_get(capacity);
        if (!data) {
            if (!buffer || !remote)
                error_set(error, ERROR_MEMORY, "out of memory for a tensor of %s",
                          label_bytes((double)size).text);
            free(buffer);
            return NULL;
        }
        buffer->data = data;
        if (timed)
            pool->setup_millis += clock_millis() - start;
    }
    *buffer = (struct buffer){
        .references = 1, .pool = pool, .data = buffer->data, .capacity = capacity, .filled = size
    };
    if (pool) {
        pool->live += capacity + OVERHEAD;
        size_t live = pool->live;
        pool->peak = live > pool->peak ? live : pool->peak;
    }
    return buffer;
}

struct buffer *buffer_retain(struct buffer *buffer)
{
    buffer->references++;
    return buffer;
}

bool buffer_add_strings(struct buffer *buffer, size_t size, struct error *error)
{
    if (buffer->pool && !make_room(buffer->pool, size, size, error))
        return false;
    if (!(buffer->strings = malloc(size)))
        return error_no_memory(error);
    buffer->strings_size = size;
    if (buffer->pool)
        buffer->pool->live += size;
    return true;
}

void buffer_release(struct buffer *buffer)
{
    if (!buffer || --buffer->references > 0)
        return;
    free(buffer->strings);
    buffer_release(buffer->mirror);
    buffer_release(buffer->prepared);
    struct pool *pool = buffer->pool;
    if (pool)
        pool->live -= buffer->capacity + OVERHEAD + buffer->strings_size;
    if (!pool || pool->remote || !is_mapped(buffer->capacity)) {
        buffer_destroy(buffer);
        return;
    }
    size_t capacity, bin = size_class(buffer->capacity, &capacity);
    pthread_mutex_lock(&pool->lock);
    buffer->next_free = pool->free_lists[bin];
    pool->free_lists[bin] = buffer;
    pool->idle += capacity;
    pthread_mutex_unlock(&pool->lock);
}
