#include "engine/ops/layout/movers.h"

#include <inttypes.h>

#include "engine/base/simd.h"
#include "engine/kernels/gpu/gpu.h"

/* A view keeps its whole buffer alive, so a small part of a large tensor is copied out. */
enum { SMALLEST_SHARE = 4 };

bool op_output_walk(struct op_run *run, int output, const struct layout *layout)
{
    const struct value *in = run->in[0];
    struct shape shape;
    int64_t count = layout_count(layout);
    bool dense = !layout->rank || (layout->rank == 1 && layout->strides[0] == 1);
    if (dense && count >= in->count / SMALLEST_SHARE && fact_shape(run->expected[output], &shape)) {
        run->out[output] = tensor_view(in, &shape, layout->offset, run->error);
        return run->out[output] != NULL;
    }
    struct value *out = op_output_new(run, output, NULL);
    if (out && out->count)
        strided_gather(run->machine, out->data, in->data, layout, dtype_size(in->dtype));
    return out != NULL;
}

bool walker_run(struct op_run *run)
{
    const struct walker *walker = run->data;
    struct shape shape;
    int64_t count;
    if (!fact_shape(run->expected[0], &shape) || !shape_count(&shape, &count) || !count)
        return op_output_new(run, 0, NULL) != NULL;
    struct layout layout = walker->layout(run, &shape);
    return !op_failed(run) && op_output_walk(run, 0, &layout);
}

struct layout layout_band(const struct shape *whole, int axis, int64_t start, int64_t length)
{
    int64_t inner = shape_product(whole, axis + 1, whole->rank);
    struct layout layout = { .offset = start * inner };
    layout_add(&layout, shape_product(whole, 0, axis), whole->dims[axis] * inner);
    layout_add(&layout, length * inner, 1);
    return layout;
}

static bool fail_index(struct op_run *run, int input, int64_t offset, int axis, int64_t size)
{
    if (!size)
        return op_fail_element(run, ERROR_INDEX, input, offset, "and axis %d of input 0 is empty",
                               axis);
    return op_fail_element(run, ERROR_INDEX, input, offset,
                           "and must be from %" PRId64 " to %" PRId64
                           ", since axis %d of input 0 has the size %" PRId64,
                           -size, size - 1, axis, size);
}

const int64_t *op_indices(struct op_run *run, int input, int axis, int axes)
{
    const struct value *given = run->in[input];
    int64_t *indices = op_scratch(run, given->count, sizeof *indices);
    if (!indices)
        return NULL;
    convert(DTYPE_I64, indices, given->dtype, given->data, given->count);
    for (int64_t i = 0, at = axis; i < given->count; i++) {
        int64_t size = run->in[0]->shape.dims[at];
        if (indices[i] < -size || indices[i] >= size) {
            fail_index(run, input, i, (int)at, size);
            return NULL;
        }
        indices[i] += indices[i] < 0 ? size : 0;
        at = at + 1 < axis + axes ? at + 1 : axis;
    }
    return indices;
}

ALWAYS_INLINE void copy_rows_sized(const struct rows_job *rows, int64_t begin, int64_t end,
                                   int64_t bytes)
{
    const int64_t *indices = rows->indices;
    char *target = (char *)rows->target + begin * bytes;
    for (int64_t block = begin / rows->count, at = begin % rows->count; begin < end; block++) {
        const char *source = (const char *)rows->source + block * rows->block_rows * bytes;
        int64_t length = min_i64(rows->count - at, end - begin);
        for (int64_t i = 0; i < length; i++, target += bytes)
            memcpy(target, source + indices[at + i] * bytes, (size_t)bytes);
        begin += length;
        at = 0;
    }
}

static void copy_rows(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct rows_job *rows = context;
    if (rows->bytes == 4)
        copy_rows_sized(rows, begin, end, 4);
    else if (rows->bytes == 8)
        copy_rows_sized(rows, begin, end, 8);
    else if (rows->bytes == 2)
        copy_rows_sized(rows, begin, end, 2);
    else if (rows->bytes == 1)
        copy_rows_sized(rows, begin, end, 1);
    else
        copy_rows_sized(rows, begin, end, rows->bytes);
}

bool op_take_rows(struct op_run *run, struct value *out, const struct value *source,
                  const int64_t *indices, int64_t count, int64_t block_rows, int64_t width)
{
    if (!out || !indices || !out->count)
        return out && indices;
    struct rows_job job = { .target = out->data,
                            .source = source->data,
                            .indices = op_table(run, indices, count, sizeof *indices),
                            .count = count,
                            .block_rows = block_rows,
                            .bytes = width * (int64_t)dtype_size(out->dtype),
                            .rows = out->count / width };
    if (run->machine->offload)
        return offload_run(run->machine, JOB_take_rows, &job);
    parallel_for(run->machine, job.rows, parallel_tile(width), copy_rows, &job);
    return true;
}

bool infer_expect_indices(struct op_infer *infer, int input, int axis, int axes)
{
    const struct value *given = infer->in[input]->value;
    for (int64_t i = 0; given && given->count <= SMALL_TENSOR && i < given->count; i++) {
        int at = axis + (int)(i % axes);
        struct dim size = infer->in[0]->dims[at];
        int64_t index = tensor_i64(given, i);
        if (dim_known(size) && (index < -size.size || index >= size.size)) {
            struct value *inputs[OP_PADDING] = { 0 };
            inputs[input] = (struct value *)given;
            struct op_run run = { .in = inputs, .error = infer->error };
            return fail_index(&run, input, i, at, size.size);
        }
    }
    return true;
}

struct label label_list(const struct dim_list *list)
{
    struct fact fact = { .rank = (int)min_i64(list->count, SMALL_TENSOR),
                         .dims = (struct dim *)list->items };
    return label_axes(&fact);
}

bool infer_shape_from_list(struct op_infer *infer, struct fact *out, const struct dim_list *sizes)
{
    if (sizes->count < 0)
        return true;
    if (!infer_set_rank(infer, out, sizes->count))
        return false;
    for (int i = 0; i < out->rank; i++) {
        if (dim_above(dim_of(0), sizes->items[i]))
            return op_fail(infer, ERROR_SHAPE, "the shape %s has a negative size",
                           label_list(sizes).text);
        out->dims[i] = sizes->items[i];
    }
    return true;
}

bool along_parse(struct op_parse *parse)
{
    struct along *op = parse->params;
    op->axis = attr_int(parse, "axis", 0);
    return true;
}

void along_describe(const struct op_infer *infer, struct text *text)
{
    const struct along *op = infer->params;
    text_printf(text, "axis %" PRId64, op->axis);
}
