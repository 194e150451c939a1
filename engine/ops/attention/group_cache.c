#include "engine/ops/attention/group_cache.h"

#include <string.h>

#include "engine/kernels/gpu/attention_jobs.h"
#include "engine/kernels/gpu/gpu.h"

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

/* For all heads of one batch entry. */
static void copy_rows(struct value *target, const struct value *source, int64_t entry,
                      struct row_span span)
{
    const int64_t *dims = target->shape.dims;
    for (int64_t head = entry * dims[1]; span.count && head < (entry + 1) * dims[1]; head++)
        memcpy(tensor_at(target, (head * dims[2] + span.to) * dims[3]),
               tensor_at(source, (head * source->shape.dims[2] + span.from) * dims[3]),
               (size_t)(span.count * dims[3]) * dtype_size(target->dtype));
}

/* Zeros like the last source with another number of rows, into which each batch entry's spans of
 * the two sources are copied. The first may be NULL. */
static struct value *spliced(struct op_run *run, int64_t rows, const struct value *first,
                             const struct value *last, const struct row_span *spans)
{
    const struct value *sources[SPLICED_SOURCES] = { first ? first : last, last };
    const int64_t *dims = last->shape.dims, count = dims[0] * SPLICED_SOURCES;
    struct value *all = op_tensor(run, last->dtype, SHAPE(dims[0], dims[1], rows, dims[3]));
    if (!all || !all->count)
        return all;
    if (run->machine->offload) {
        const struct splice_job job = {
            .target = all->data,
            .sources = { sources[0]->data, last->data },
            .source_rows = { sources[0]->shape.dims[2], dims[2] },
            .spans = op_table(run, spans, count, sizeof *spans),
            .batch = dims[0],
            .heads = dims[1],
            .rows = rows,
            .bytes = dims[3] * (int64_t)dtype_size(all->dtype),
        };
        return offload_run(run->machine, JOB_splice, &job) ? all : NULL;
    }
    memset(all->data, 0, value_bytes(all));
    for (int64_t i = 0; i < count; i++)
        copy_rows(all, sources[i % SPLICED_SOURCES], i / SPLICED_SOURCES, spans[i]);
    return all;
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
    int64_t batch = recent ? recent->shape.dims[0] : 0;
    struct row_span(*spans)[SPLICED_SOURCES] = op_scratch(run, batch, sizeof *spans);
    if (!recent || !spans)
        return NULL;
    for (int64_t entry = 0; entry < batch; entry++) {
        int64_t old = cache->old[entry], first = first_kept(cache, old);
        spans[entry][0] = (struct row_span){ .to = first, .count = cache->past ? old - first : 0 };
        spans[entry][1] = (struct row_span){ .to = old, .count = cache->added[entry] };
    }
    struct value *all = spliced(run, cache->rows, cache->past, recent, *spans), *present = all;
    if (all && cache->window) {
        for (int64_t entry = 0; entry < batch; entry++) {
            int64_t tokens = cache->old[entry] + cache->added[entry];
            int64_t first = first_kept(cache, tokens);
            spans[entry][0] = (struct row_span){ 0 };
            spans[entry][1] = (struct row_span){ .from = first, .count = tokens - first };
        }
        present = spliced(run, cache->past->shape.dims[2], NULL, all, *spans);
    }
    if (!present || !op_output_set(run, output, present))
        return NULL;
    return cache->scale ? decode(run, cache, all) : all;
}
