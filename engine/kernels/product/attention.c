#include "engine/kernels/product/attention.h"

#include <string.h>

#include "engine/kernels/array/softmax.h"
#include "engine/kernels/product/gemm.h"
#include "engine/kernels/vector_math.h"

#include <tgmath.h>

enum {
    CHUNK_SCORES = 1 << 18, /* heads are taken a few at a time, so that their scores stay cached */
    ROUNDING_BLOCK = 256,
};

/* Some heads of one batch entry. A row of scores has one for each key, and then the sink's. */
struct chunk {
    const struct attention *attention;
    enum dtype dtype;
    int64_t heads, group, queries; /* `group` heads share their keys */
    int64_t entry, first_head, head_count, keys, pitch;
    struct layout biases[ATTENTION_BIASES]; /* the row of each bias for each row of all scores */
    char *scores, *weights;
};

#define ROW_FUNCTIONS(real, CLONES) \
    CLONES static void cap_##real(void *row, int64_t count, double limit) \
    { \
        for (int64_t i = 0; i < count; i++) \
            ((real *)row)[i] = tanh(((real *)row)[i] / (real)limit) * (real)limit; \
    } \
    CLONES static void add_##real(void *restrict row, const void *bias, int64_t count) \
    { \
        for (int64_t i = 0; i < count; i++) \
            ((real *)row)[i] += ((const real *)bias)[i]; \
    } \
    CLONES static void fill_##real(void *row, int64_t begin, int64_t end, double number) \
    { \
        for (int64_t i = begin; i < end; i++) \
            ((real *)row)[i] = (real)number; \
    }

ROW_FUNCTIONS(float, SIMD_CLONES)
ROW_FUNCTIONS(double, )

#define TYPED(chunk, function) ((chunk)->dtype == DTYPE_F32 ? function##_float : function##_double)

static void round_row(const struct chunk *chunk, char *row, enum dtype narrow)
{
    double block[ROUNDING_BLOCK];
    if (!narrow || dtype_size(narrow) >= dtype_size(chunk->dtype))
        return;
    for (int64_t at = 0; at < chunk->keys; at += ROUNDING_BLOCK) {
        int64_t count = min_i64(ROUNDING_BLOCK, chunk->keys - at);
        char *part = row + (size_t)at * dtype_size(chunk->dtype);
        convert(narrow, block, chunk->dtype, part, count);
        convert(chunk->dtype, part, narrow, block, count);
    }
}

/* The keys that a query sees. Here and below, `index` counts the rows of all heads and entries. */
static void seen_keys(const struct chunk *chunk, int64_t index, int64_t *begin, int64_t *end)
{
    const struct attention *attention = chunk->attention;
    *end = chunk->keys;
    if (attention->pasts)
        *end = min_i64(attention->pasts[chunk->entry] + index % chunk->queries + 1, *end);
    *begin = attention->window ? max_i64(*end - attention->window, 0) : 0;
}

static void end_stage(const struct chunk *chunk, enum attention_stage stage, char *row,
                      int64_t index)
{
    const struct attention *attention = chunk->attention;
    struct value *tap = attention->tap;
    round_row(chunk, row, stage == STAGE_SOFTMAX ? attention->softmax_type : attention->score_type);
    if (!tap || stage != attention->tap_stage)
        return;
    int64_t width = tap->shape.dims[3], begin = 0, end = chunk->keys;
    if (attention->tap_hides)
        seen_keys(chunk, index, &begin, &end);
    memset(tensor_at(tap, index * width), 0, (size_t)width * dtype_size(tap->dtype));
    convert(tap->dtype, tensor_at(tap, index * width + begin), chunk->dtype,
            row + (size_t)begin * dtype_size(chunk->dtype), end - begin);
}

static void mask_row(const struct chunk *chunk, char *row, int64_t index)
{
    const struct attention *attention = chunk->attention;
    for (int i = 0; i < ATTENTION_BIASES; i++) {
        const struct value *bias = attention->biases[i];
        if (!bias)
            continue;
        int64_t width = bias->shape.dims[bias->shape.rank - 1];
        const void *numbers = tensor_at(bias, layout_offset(&chunk->biases[i], index) * width);
        TYPED(chunk, add)(row, numbers, min_i64(width, chunk->keys));
        TYPED(chunk, fill)(row, width, chunk->keys, -INFINITY);
    }
    int64_t begin, end;
    seen_keys(chunk, index, &begin, &end);
    TYPED(chunk, fill)(row, 0, begin, attention->hidden);
    TYPED(chunk, fill)(row, end, chunk->keys, attention->hidden);
}

static int64_t first_row(const struct chunk *chunk)
{
    return (chunk->entry * chunk->heads + chunk->first_head) * chunk->queries;
}

static void before_softmax(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct chunk *chunk = context;
    const struct attention *attention = chunk->attention;
    for (int64_t i = begin; i < end; i++) {
        char *row = chunk->scores + (size_t)(i * chunk->pitch) * dtype_size(chunk->dtype);
        int64_t index = first_row(chunk) + i, head = chunk->first_head + i / chunk->queries;
        end_stage(chunk, STAGE_PRODUCT, row, index);
        if (attention->softcap > 0)
            TYPED(chunk, cap)(row, chunk->keys, attention->softcap);
        end_stage(chunk, STAGE_CAPPED, row, index);
        mask_row(chunk, row, index);
        end_stage(chunk, STAGE_MASKED, row, index);
        round_row(chunk, row, attention->softmax_type);
        if (attention->sinks)
            TYPED(chunk, fill)(row, chunk->keys, chunk->pitch, tensor_f64(attention->sinks, head));
    }
}

/* The masks alone decide, whatever the scores were. `row` is overwritten. */
static bool is_wholly_masked(const struct chunk *chunk, char *row, int64_t index)
{
    TYPED(chunk, fill)(row, 0, chunk->keys, 0);
    mask_row(chunk, row, index);
    for (int64_t i = 0; i < chunk->keys; i++)
        if (element_f64(chunk->dtype, row, i) != -INFINITY)
            return false;
    return true;
}

static void after_softmax(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct chunk *chunk = context;
    for (int64_t i = begin; i < end; i++) {
        size_t offset = (size_t)(i * chunk->pitch) * dtype_size(chunk->dtype);
        char *weights = chunk->weights + offset;
        if (chunk->attention->zero_masked_rows && chunk->keys &&
            isnan(element_f64(chunk->dtype, weights, 0)) &&
            is_wholly_masked(chunk, chunk->scores + offset, first_row(chunk) + i))
            TYPED(chunk, fill)(weights, 0, chunk->keys, 0);
        end_stage(chunk, STAGE_SOFTMAX, weights, first_row(chunk) + i);
    }
}

/* The chunk's matrices in a tensor [batch, heads, rows, columns] in which `group` heads share one.
 */
static struct matrix heads_of(const struct chunk *chunk, const struct value *tensor, int64_t group,
                              struct layout *layout)
{
    const int64_t *dims = tensor->shape.dims;
    int64_t first = chunk->entry * dims[1] + chunk->first_head / group;
    *layout = (struct layout){ 0 };
    layout_add(layout, ceil_divide(chunk->head_count, group), dims[2] * dims[3]);
    layout_add(layout, min_i64(group, chunk->head_count), 0);
    return (struct matrix){ tensor_at(tensor, first * dims[2] * dims[3]), dims[3], false, layout };
}

static bool attend_chunk(struct machine *machine, struct chunk *chunk, struct value *out,
                         struct error *error)
{
    const struct attention *attention = chunk->attention;
    int64_t rows = chunk->head_count * chunk->queries, size = attention->v->shape.dims[3];
    struct layout queries, shared, scores = { 0 }, results = { 0 };
    layout_add(&scores, chunk->head_count, chunk->queries * chunk->pitch);
    struct gemm gemm = gemm_dense(chunk->dtype, chunk->queries, chunk->keys,
                                  attention->q->shape.dims[3], NULL, NULL, chunk->scores);
    gemm.a = heads_of(chunk, attention->q, 1, &queries);
    gemm.b = heads_of(chunk, attention->k, chunk->group, &shared);
    gemm.b.transposed = true;
    gemm.c_stride = chunk->pitch;
    gemm.alpha = attention->scale;
    gemm.batch = &scores;
    if (!gemm_run(machine, &gemm, error))
        return false;

    parallel_for(machine, rows, parallel_tile(chunk->pitch), before_softmax, chunk);
    softmax_along(machine, chunk->dtype, chunk->weights, chunk->scores,
                  (struct axis_split){ .outer = rows, .size = chunk->pitch, .inner = 1 }, false);
    if (attention->tap || attention->softmax_type || attention->zero_masked_rows)
        parallel_for(machine, rows, parallel_tile(chunk->pitch), after_softmax, chunk);

    int64_t head_stride = attention->merged ? size : chunk->queries * size;
    int64_t start = chunk->entry * chunk->heads * chunk->queries * size;
    layout_add(&results, chunk->head_count, head_stride);
    gemm = gemm_dense(chunk->dtype, chunk->queries, size, chunk->keys, NULL, NULL,
                      tensor_at(out, start + chunk->first_head * head_stride));
    gemm.a = (struct matrix){ chunk->weights, chunk->pitch, false, &scores };
    gemm.b = heads_of(chunk, attention->v, chunk->group, &shared);
    gemm.c_stride = attention->merged ? chunk->heads * size : size;
    gemm.batch = &results;
    return gemm_run(machine, &gemm, error);
}

/* A chunk holds whole groups of heads, or one head. */
static int64_t heads_per_chunk(const struct chunk *chunk, int64_t pitch)
{
    int64_t fitting = min_i64(CHUNK_SCORES / chunk->queries / pitch, chunk->heads);
    return max_i64(fitting - fitting % chunk->group, 1);
}

bool attention_run(struct machine *machine, const struct attention *attention, struct value *out,
                   struct error *error)
{
    const int64_t *dims = attention->q->shape.dims, keys = attention->k->shape.dims[2];
    if (!out->count && !(attention->tap && attention->tap->count))
        return true;
    struct chunk chunk = { .attention = attention, .dtype = out->dtype, .heads = dims[1] };
    chunk.group = dims[1] / attention->k->shape.dims[1];
    chunk.queries = dims[2];
    for (int i = 0; i < ATTENTION_BIASES; i++) {
        if (attention->biases[i]) {
            struct shape rows = attention->biases[i]->shape;
            rows.rank--;
            chunk.biases[i] = layout_broadcast(&rows, SHAPE(dims[0], dims[1], dims[2]));
        }
    }
    int64_t pitch = min_i64(keys, INT64_MAX - 1) + 1, step = heads_per_chunk(&chunk, pitch);
    struct value *room =
        tensor_new(machine->pool, out->dtype, SHAPE(2, step, dims[2], pitch), error);
    if (!room)
        return false;
    chunk.scores = room->data;
    chunk.weights = tensor_at(room, room->count / 2);

    bool ok = true;
    for (; ok && chunk.entry < dims[0]; chunk.entry++) {
        chunk.keys = attention->lengths ? attention->lengths[chunk.entry] : keys;
        chunk.pitch = chunk.keys + (attention->sinks != NULL);
        for (chunk.first_head = 0; ok && chunk.first_head < dims[1]; chunk.first_head += step) {
            chunk.head_count = min_i64(step, dims[1] - chunk.first_head);
            ok = machine_cancelled(machine) ? error_interrupted(error)
                                            : attend_chunk(machine, &chunk, out, error);
        }
    }
    value_release(room);
    return ok;
}
