#include "engine/kernels/product/strips.h"

#include <string.h>

enum {
    CACHE_LINE = 64,
    UNROLL = 4,    /* steps in depth between two turns of fetching */
    DOT_LANES = 16 /* partial sums of a dot product, at either width */
};

/* Walks a region, and fetches a few cache lines of it at each turn. All at once, the fetches would
 * wait for one another and hold up the sums. */
struct fetcher {
    uintptr_t at, row_end;
    uintptr_t length, stride; /* in bytes */
    int64_t left, each;       /* cache lines: in all, and at a turn */
};

ALWAYS_INLINE struct fetcher fetcher_for(struct region region, int64_t turns)
{
    uintptr_t start = (uintptr_t)region.start, stride = (uintptr_t)region.stride * sizeof(float);
    bool aligned = (start | stride) % CACHE_LINE == 0;
    int64_t lines = ceil_divide(region.length * (int64_t)sizeof(float), CACHE_LINE) + !aligned;
    uintptr_t length = (uintptr_t)lines * CACHE_LINE;
    return (struct fetcher){ .at = start,
                             .row_end = start + length,
                             .length = length,
                             .stride = stride,
                             .left = region.rows * lines,
                             .each = ceil_divide(region.rows * lines, max_i64(turns, 1)) };
}

ALWAYS_INLINE void fetch_some(struct fetcher *fetcher)
{
    if (fetcher->left <= 0)
        return;
    uintptr_t at = fetcher->at;
    int64_t count = fetcher->each;
    fetcher->left -= count;
    do {
        __builtin_prefetch((const void *)at, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
        at += CACHE_LINE;
        if (__builtin_expect(at == fetcher->row_end, 0))
            at = (fetcher->row_end += fetcher->stride) - fetcher->length;
    } while (--count);
    fetcher->at = at;
}

/* A panel times a strip. */
struct block {
    const struct strip_product *product;
    int64_t rows, columns;
    const float *a, *b, *bias;
    int64_t b_stride;
    float *c;
    float *packed; /* where a full strip is also copied to; or NULL */
    struct fetcher next_a, next_b;
};

#define LOOPS "engine/kernels/product/strips_loops.h"
#include "engine/kernels/each_width.h"

void strips_multiply(const struct strip_product *product)
{
    void (*multiply)(const struct strip_product *) = WIDEST(multiply);
    multiply(product);
}

void strips_pack(float *strips, int64_t strip_stride, const struct matrix *b, int64_t k, int64_t n)
{
    void (*pack)(float *, const float *, int64_t, int64_t, int64_t) =
        b->transposed ? WIDEST(pack_transposed) : WIDEST(pack);
    const float *from = b->data;
    for (int64_t j = 0, width = strip_columns(); j < n; j += width, strips += strip_stride)
        pack(strips, from + j * (b->transposed ? b->stride : 1), b->stride, k,
             min_i64(width, n - j));
}
