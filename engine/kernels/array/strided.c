#include "engine/kernels/array/strided.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/simd.h"
#include "engine/kernels/gpu/gpu.h"

enum { TILE = 16384, BLOCK = 16, PATCH = 256, LARGEST_TRANSPOSED = 8 };

void layout_add(struct layout *layout, int64_t size, int64_t stride)
{
    int last = layout->rank - 1;
    int64_t span;
    if (size == 1)
        return;
    if (last >= 0 && checked_multiply(size, stride, &span) && layout->strides[last] == span) {
        layout->dims[last] *= size;
        layout->strides[last] = stride;
        return;
    }
    layout->dims[layout->rank] = size;
    layout->strides[layout->rank++] = stride;
}

struct layout layout_broadcast(const struct shape *source, const struct shape *target)
{
    struct layout layout = { 0 };
    int64_t strides[MAX_RANK];
    shape_strides(source, strides);
    for (int i = 0, j = source->rank - target->rank; i < target->rank; i++, j++)
        layout_add(&layout, target->dims[i], j >= 0 && source->dims[j] != 1 ? strides[j] : 0);
    return layout;
}

struct layout layout_transposed(const struct shape *source, const int64_t *order)
{
    struct layout layout = { 0 };
    int64_t strides[MAX_RANK];
    shape_strides(source, strides);
    for (int i = 0; i < source->rank; i++)
        layout_add(&layout, source->dims[order[i]], strides[order[i]]);
    return layout;
}

int64_t layout_count(const struct layout *layout)
{
    int64_t count = 1;
    for (int i = 0; i < layout->rank; i++)
        count *= layout->dims[i];
    return count;
}

int64_t layout_offset(const struct layout *layout, int64_t index)
{
    int64_t offset = layout->offset;
    for (int i = layout->rank - 1; i >= 0 && index; i--) {
        offset += index % layout->dims[i] * layout->strides[i];
        index /= layout->dims[i];
    }
    return offset;
}

/* With a constant `size`, each memcpy is a single move. */
ALWAYS_INLINE void copy_row_sized(char *restrict target, int64_t target_stride,
                                  const char *restrict source, int64_t source_stride, int64_t count,
                                  int64_t size)
{
    if (target_stride == 1 && source_stride == 0) {
        for (int64_t i = 0; i < count; i++)
            memcpy(target + i * size, source, (size_t)size);
    } else {
        for (int64_t i = 0; i < count; i++)
            memcpy(target + i * target_stride * size, source + i * source_stride * size,
                   (size_t)size);
    }
}

SIMD_CLONES static void copy_row(char *target, int64_t target_stride, const char *source,
                                 int64_t source_stride, int64_t count, int64_t size)
{
    if (target_stride == 1 && source_stride == 1)
        memcpy(target, source, (size_t)(count * size));
    else if (size == 4)
        copy_row_sized(target, target_stride, source, source_stride, count, 4);
    else if (size == 8)
        copy_row_sized(target, target_stride, source, source_stride, count, 8);
    else if (size == 2)
        copy_row_sized(target, target_stride, source, source_stride, count, 2);
    else if (size == 1)
        copy_row_sized(target, target_stride, source, source_stride, count, 1);
    else
        copy_row_sized(target, target_stride, source, source_stride, count, size);
}

struct copy {
    char *dense, *strided;
    const struct layout *layout;
    int64_t size;
    bool scatter;
};

/* `copy->dense` holds the walk from its element `first` on. */
static void copy_range(const struct copy *copy, int64_t first, int64_t begin, int64_t count)
{
    const struct layout *layout = copy->layout;
    int last = layout->rank - 1;
    int64_t index[MAX_LAYOUT_RANK], offset = layout->offset, rest = begin;
    for (int i = last; i >= 0; i--) {
        index[i] = rest % layout->dims[i];
        rest /= layout->dims[i];
        offset += index[i] * layout->strides[i];
    }

    char *dense = copy->dense + (begin - first) * copy->size;
    while (count > 0) {
        int64_t length = last < 0 ? 1 : min_i64(count, layout->dims[last] - index[last]);
        int64_t stride = last < 0 ? 1 : layout->strides[last];
        char *strided = copy->strided + offset * copy->size;
        if (copy->scatter)
            copy_row(strided, stride, dense, 1, length, copy->size);
        else
            copy_row(dense, 1, strided, stride, length, copy->size);
        dense += length * copy->size;
        count -= length;
        for (int i = last; i >= 0; i--, length = 1) {
            index[i] += length;
            offset += length * layout->strides[i];
            if (index[i] < layout->dims[i])
                break;
            offset -= index[i] * layout->strides[i];
            index[i] = 0;
        }
    }
}

void strided_read(void *target, const void *source, const struct layout *layout, size_t size,
                  int64_t begin, int64_t count)
{
    struct copy copy = { target, (char *)source, layout, (int64_t)size, false };
    if (count > 0)
        copy_range(&copy, begin, begin, count);
}

static void copy_tile(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    copy_range(context, 0, begin, end - begin);
}

/* A gather in which an outer axis, here the rows, is the one that is dense in the source. An item
 * is a patch of rows and columns, so that each cache line is used whole on both sides. */
struct transposition {
    char *target;
    const char *source;
    int64_t size;
    struct layout source_planes, target_planes; /* the other axes */
    int64_t rows, columns;
    int64_t row_stride, column_stride; /* in the target, and in the source */
    int64_t patch_rows, patch_columns;
};

/* Through a buffer, since strides that are powers of two would evict each other's lines. */
ALWAYS_INLINE void transpose_block(char *restrict target, int64_t row_stride,
                                   const char *restrict source, int64_t column_stride, int64_t size)
{
    char block[BLOCK * BLOCK * LARGEST_TRANSPOSED];
    for (int64_t j = 0; j < BLOCK; j++)
        memcpy(block + j * BLOCK * size, source + j * column_stride * size, (size_t)(BLOCK * size));
    for (int64_t i = 0; i < BLOCK; i++) {
#pragma GCC unroll 16
        for (int64_t j = 0; j < BLOCK; j++)
            memcpy(target + (i * row_stride + j) * size, block + (j * BLOCK + i) * size,
                   (size_t)size);
    }
}

ALWAYS_INLINE void transpose_patch_sized(const struct transposition *work, char *target,
                                         const char *source, int64_t rows, int64_t columns,
                                         int64_t size)
{
    int64_t down = work->row_stride, across = work->column_stride;
    int64_t blocked = rows == BLOCK ? columns - columns % BLOCK : 0;
    for (int64_t j = 0; j < blocked; j += BLOCK)
        transpose_block(target + j * size, down, source + j * across * size, across, size);
    /* What is left is narrow, so it is copied along its longer side. */
    bool tall = rows > columns - blocked;
    for (int64_t j = blocked; tall && j < columns; j++)
        copy_row_sized(target + j * size, down, source + j * across * size, 1, rows, size);
    for (int64_t i = 0; !tall && i < rows; i++)
        copy_row_sized(target + (i * down + blocked) * size, 1,
                       source + (i + blocked * across) * size, across, columns - blocked, size);
}

static void transpose_patches(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct transposition *work = context;
    int64_t down = ceil_divide(work->rows, work->patch_rows), size = work->size;
    int64_t across = ceil_divide(work->columns, work->patch_columns);
    for (int64_t patch = begin; patch < end; patch++) {
        int64_t row = patch % down * work->patch_rows, plane = patch / down / across;
        int64_t column = patch / down % across * work->patch_columns;
        int64_t rows = min_i64(work->patch_rows, work->rows - row);
        int64_t columns = min_i64(work->patch_columns, work->columns - column);
        int64_t to = layout_offset(&work->target_planes, plane) + row * work->row_stride + column;
        int64_t from = layout_offset(&work->source_planes, plane) + column * work->column_stride;
        char *target = work->target + to * size;
        const char *source = work->source + (from + row) * size;
        if (size == 4)
            transpose_patch_sized(work, target, source, rows, columns, 4);
        else if (size == 8)
            transpose_patch_sized(work, target, source, rows, columns, 8);
        else if (size == 2)
            transpose_patch_sized(work, target, source, rows, columns, 2);
        else
            transpose_patch_sized(work, target, source, rows, columns, 1);
    }
}

static void transpose(const struct machine *machine, const struct copy *copy, int row_axis)
{
    const struct layout *layout = copy->layout;
    int last = layout->rank - 1;
    struct transposition work = {
        .target = copy->dense,
        .source = copy->strided,
        .size = copy->size,
        .source_planes.offset = layout->offset,
        .rows = layout->dims[row_axis],
        .columns = layout->dims[last],
        .column_stride = layout->strides[last],
        .patch_rows = layout->dims[last] < BLOCK ? PATCH : BLOCK,
        .patch_columns = PATCH,
    };
    int64_t stride = layout_count(layout);
    for (int i = 0; i < last; i++) {
        stride /= layout->dims[i];
        if (i == row_axis) {
            work.row_stride = stride;
        } else {
            layout_add(&work.source_planes, layout->dims[i], layout->strides[i]);
            layout_add(&work.target_planes, layout->dims[i], stride);
        }
    }
    int64_t patches = layout_count(&work.source_planes) * ceil_divide(work.rows, work.patch_rows) *
                      ceil_divide(work.columns, work.patch_columns);
    parallel_for(machine, patches, parallel_tile(layout_count(layout) / patches), transpose_patches,
                 &work);
}

void strided_gather(const struct machine *machine, void *target, const void *source,
                    const struct layout *layout, size_t size)
{
    if (machine->offload) {
        offload_run(machine, JOB_gather, &(struct copy_job){ target, source, layout, size });
        return;
    }
    struct copy copy = { target, (char *)source, layout, (int64_t)size, false };
    int64_t count = layout_count(layout);
    int last = layout->rank - 1, dense = last - 1;
    while (dense >= 0 && layout->strides[dense] != 1)
        dense--;
    bool sized = size == 1 || size == 2 || size == 4 || size == LARGEST_TRANSPOSED;
    if (count && sized && dense >= 0 && llabs(layout->strides[last]) > 1)
        transpose(machine, &copy, dense);
    else
        parallel_for(machine, count, TILE, copy_tile, &copy);
}

void strided_scatter(const struct machine *machine, void *target, const struct layout *layout,
                     const void *source, size_t size)
{
    struct copy copy = { (char *)source, target, layout, (int64_t)size, true };
    if (machine->offload)
        offload_run(machine, JOB_scatter, &(struct copy_job){ target, source, layout, size });
    else
        parallel_for(machine, layout_count(layout), TILE, copy_tile, &copy);
}

void strided_fill(const struct machine *machine, void *target, const void *element, size_t size,
                  int64_t count)
{
    if (machine->offload) {
        offload_run(machine, JOB_fill,
                    &(struct fill_job){ target, count, size, element_bits(element, size) });
        return;
    }
    struct layout layout = { 0 };
    layout_add(&layout, count, 0);
    strided_gather(machine, target, element, &layout, size);
}
