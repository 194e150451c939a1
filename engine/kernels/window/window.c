#include "engine/kernels/window/window.h"

#include <string.h>

#include "engine/base/simd.h"

int64_t window_image_size(const struct window *window)
{
    int64_t product = 1;
    for (int i = 0; i < window->rank; i++)
        product *= window->axes[i].image;
    return product;
}

int64_t window_positions(const struct window *window)
{
    int64_t product = 1;
    for (int i = 0; i < window->rank; i++)
        product *= window->axes[i].positions;
    return product;
}

int64_t window_taps(const struct window *window)
{
    int64_t product = 1;
    for (int i = 0; i < window->rank; i++)
        if (!checked_multiply(product, window->axes[i].kernel, &product))
            return INT64_MAX;
    return product;
}

enum { SPAN = 512 }; /* positions that are traced at once */

/* What one tap reads from a span of positions: a run for each line of them, less the padding.
 * It is the same in every channel, so it is worked out once for them all. */
struct trace {
    int count;
    bool unbroken; /* the runs lie in the image just as they do in the matrix */
    int64_t step;
    struct run {
        int32_t begin, end;
        int64_t offset; /* in the plane, of `begin` */
    } runs[SPAN];
};

static void trace_tap(const struct window *window, int64_t tap, int64_t position, int64_t count,
                      struct trace *trace)
{
    int last = window->rank - 1;
    int64_t index[MAX_SPATIAL] = { 0 }, shift[MAX_SPATIAL] = { 0 };
    for (int i = last; i >= 0; i--) {
        const struct window_axis *axis = &window->axes[i];
        shift[i] = tap % axis->kernel * axis->dilation - axis->before;
        index[i] = position % axis->positions;
        tap /= axis->kernel;
        position /= axis->positions;
    }
    const struct window_axis *line = &window->axes[last];
    int64_t inside = ceil_divide(-shift[last], line->stride),
            beyond = ceil_divide(line->image - shift[last], line->stride);
    trace->count = 0;
    trace->step = line->stride;
    trace->unbroken = line->stride == 1;
    for (int64_t done = 0, x = index[last]; done < count; done += line->positions - x, x = 0) {
        int64_t begin = max_i64(x, inside), offset = 0,
                end = min_i64(min_i64(line->positions, x + count - done), beyond);
        for (int i = 0; i < last && begin < end; i++) {
            int64_t at = index[i] * window->axes[i].stride + shift[i];
            if (at < 0 || at >= window->axes[i].image)
                end = begin;
            else
                offset = offset * window->axes[i].image + at;
        }
        if (begin < end) {
            struct run run = { (int32_t)(done + begin - x), (int32_t)(done + end - x),
                               offset * line->image + begin * line->stride + shift[last] };
            trace->runs[trace->count++] = run;
            trace->unbroken &= run.offset - run.begin == trace->runs->offset - trace->runs->begin;
        }
        for (int i = last - 1; i >= 0 && ++index[i] == window->axes[i].positions; i--)
            index[i] = 0;
    }
}

/* Most gaps are one element wide, which repays no call. */
ALWAYS_INLINE void clear(char *row, int64_t begin, int64_t end, int64_t size)
{
    if (end - begin == 1)
        memset(row + begin * size, 0, (size_t)size);
    else if (end > begin)
        memset(row + begin * size, 0, (size_t)((end - begin) * size));
}

ALWAYS_INLINE void copy_spaced(char *restrict to, const char *restrict from, int64_t count,
                               int64_t step, int64_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * size, from + i * step * size, (size_t)size);
}

ALWAYS_INLINE void unfold_row(const struct trace *trace, char *row, const char *plane,
                              int64_t count, int64_t size)
{
    const struct run *runs = trace->runs, *end = runs + trace->count;
    if (trace->unbroken && trace->count)
        memcpy(row + runs->begin * size, plane + runs->offset * size,
               (size_t)((end[-1].end - runs->begin) * size));
    for (const struct run *run = runs; !trace->unbroken && run < end; run++) {
        char *to = row + run->begin * size;
        const char *from = plane + run->offset * size;
        if (trace->step == 1)
            memcpy(to, from, (size_t)((run->end - run->begin) * size));
        else if (trace->step == 2)
            copy_spaced(to, from, run->end - run->begin, 2, size);
        else
            copy_spaced(to, from, run->end - run->begin, trace->step, size);
    }
    int64_t filled = 0;
    for (const struct run *run = runs; run < end; filled = run++->end)
        clear(row, filled, run->begin, size);
    clear(row, filled, count, size);
}

typedef void row_function(const struct trace *trace, void *row, void *plane, int64_t count);

SIMD_CLONES static void unfold_4(const struct trace *trace, void *row, void *plane, int64_t count)
{
    unfold_row(trace, row, plane, count, 4);
}

static void unfold_8(const struct trace *trace, void *row, void *plane, int64_t count)
{
    unfold_row(trace, row, plane, count, 8);
}

#define DEFINE_FOLD(name, T) \
    static void name(const struct trace *trace, void *row, void *plane, int64_t count) \
    { \
        (void)count; \
        for (const struct run *run = trace->runs; run < trace->runs + trace->count; run++) \
            for (int64_t i = 0; i < run->end - run->begin; i++) \
                ((T *)plane)[run->offset + i * trace->step] += ((const T *)row)[run->begin + i]; \
    }

DEFINE_FOLD(fold_f32, float)
DEFINE_FOLD(fold_f64, double)

static void each_row(const struct window *window, char *image, int64_t size,
                     const struct unfolded *matrix, row_function *function)
{
    struct trace trace;
    int64_t taps = window_taps(window), plane_size = window_image_size(window) * size;
    for (int64_t column = 0; column < matrix->columns; column += SPAN) {
        int64_t count = min_i64(SPAN, matrix->columns - column);
        for (int64_t first = 0; first < min_i64(taps, matrix->rows); first++) {
            trace_tap(window, (matrix->row + first) % taps, matrix->column + column, count, &trace);
            int64_t channel = (matrix->row + first) / taps;
            for (int64_t row = first; row < matrix->rows; row += taps)
                function(&trace, (char *)matrix->data + (row * matrix->stride + column) * size,
                         image + channel++ * plane_size, count);
        }
    }
}

void window_unfold(const struct window *window, const void *image, size_t size,
                   const struct unfolded *matrix)
{
    each_row(window, (char *)image, (int64_t)size, matrix, size == 4 ? unfold_4 : unfold_8);
}

void window_fold(const struct window *window, void *image, enum dtype dtype,
                 const struct unfolded *matrix)
{
    each_row(window, image, (int64_t)dtype_size(dtype), matrix,
             dtype == DTYPE_F32 ? fold_f32 : fold_f64);
}
