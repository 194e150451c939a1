#include "engine/ops/attention/group_cache.h"

#include <string.h>

enum { NIBBLE_ZERO = 8 };

/* The position of the token in row 0, once the cache has seen `tokens`. A full window drops all
 * the rows that it can spare at once. */
static int64_t first_kept(const struct group_cache *cache, int64_t tokens)
{
    if (!cache->window)
        return 0;
    int64_t capacity = cache->past->shape.dims[2], dropped = capacity - cache->window + 1;
    return ceil_divide(max_i64(tokens - capacity, 0), dropped) * dropped;
}

/* Zeros like `like`, with another number of rows. */
static struct value *empty_rows(struct op_run *run, const struct value *like, int64_t rows)
{
    if (!like)
        return NULL;
    const int64_t *dims = like->shape.dims;
    struct value *zeros = op_tensor(run, like->dtype, SHAPE(dims[0], dims[1], rows, dims[3]));
    if (zeros && zeros->count)
        memset(zeros->data, 0, value_bytes(zeros));
    return zeros;
}

/* For all heads of one batch entry. */
static void copy_rows(struct value *target, int64_t to, const struct value *source, int64_t from,
                      int64_t entry, int64_t count)
{
    const int64_t *dims = target->shape.dims;
    for (int64_t head = entry * dims[1]; count && head < (entry + 1) * dims[1]; head++)
        memcpy(tensor_at(target, (head * dims[2] + to) * dims[3]),
               tensor_at(source, (head * source->shape.dims[2] + from) * dims[3]),
               (size_t)(count * dims[3]) * dtype_size(target->dtype));
}

static const struct value *scale_for(struct op_run *run, const struct group_cache *cache,
                                     const struct value *numbers)
{
    const int64_t *dims = numbers->shape.dims;
    return op_view(run, cache->scale,
                   cache->scale->count == 1 ? SHAPE(1) : SHAPE(dims[1], 1, dims[3]));
}

static const struct value *encode(struct op_run *run, const struct group_cache *cache,
                                  const struct value *numbers)
{
    const struct value *scaled =
        APPLY(run, "Div", op_convert(run, numbers, DTYPE_F32), scale_for(run, cache, numbers));
    const struct value *codes =
        APPLY(run, "QuantizeLinear", scaled, op_scalar(run, DTYPE_F32, 1),
              op_scalar(run, cache->nibbles ? DTYPE_I4 : cache->past->dtype, 0));
    if (!codes || !cache->nibbles)
        return codes;
    struct shape shape = codes->shape;
    shape.dims[3] /= 2;
    struct value *bytes = op_tensor(run, DTYPE_U8, &shape);
    for (int64_t i = 0; bytes && i < bytes->count; i++)
        ((uint8_t *)bytes->data)[i] = (uint8_t)((tensor_i64(codes, 2 * i) + NIBBLE_ZERO) |
                                                (tensor_i64(codes, 2 * i + 1) + NIBBLE_ZERO) << 4);
    return bytes;
}

static const struct value *decode(struct op_run *run, const struct group_cache *cache,
                                  const struct value *codes)
{
    struct shape shape = codes->shape;
    shape.dims[3] *= 1 + cache->nibbles;
    struct value *numbers =
        cache->nibbles ? op_tensor(run, DTYPE_F32, &shape) : op_convert(run, codes, DTYPE_F32);
    for (int64_t i = 0; numbers && cache->nibbles && i < numbers->count; i++)
        ((float *)numbers->data)[i] =
            (float)((((const uint8_t *)codes->data)[i / 2] >> i % 2 * 4 & 15) - NIBBLE_ZERO);
    return numbers ? APPLY(run, "Mul", numbers, scale_for(run, cache, numbers)) : NULL;
}

const struct value *group_cache_update(struct op_run *run, const struct group_cache *cache,
                                       const struct value *recent, int output)
{
    if (recent && cache->scale)
        recent = encode(run, cache, recent);
    struct value *all = empty_rows(run, recent, cache->rows);
    struct value *present = cache->window ? empty_rows(run, all, cache->past->shape.dims[2]) : all;
    if (!present)
        return NULL;
    for (int64_t entry = 0; all->count && entry < all->shape.dims[0]; entry++) {
        int64_t old = cache->old[entry], tokens = old + cache->added[entry];
        int64_t first = first_kept(cache, old);
        if (cache->past)
            copy_rows(all, first, cache->past, 0, entry, old - first);
        copy_rows(all, old, recent, 0, entry, cache->added[entry]);
        first = first_kept(cache, tokens);
        if (cache->window)
            copy_rows(present, 0, all, first, entry, tokens - first);
    }
    if (!op_output_set(run, output, present))
        return NULL;
    return cache->scale ? decode(run, cache, all) : all;
}
