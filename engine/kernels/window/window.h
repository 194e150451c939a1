/* A window that slides over the spatial axes of an image, and the unfolding of its taps.
 *
 * A tap is one element of the window, and a position one place where the window stands. Both are
 * counted in row-major order. On each axis, tap t of position p reads the image at
 * p * stride + t * dilation - before. */
#ifndef ENGINE_KERNELS_WINDOW_WINDOW_H
#define ENGINE_KERNELS_WINDOW_WINDOW_H

#include "engine/base/memory.h"
#include "engine/tensor/dtype.h"
#include "engine/tensor/shape.h"

enum { MAX_SPATIAL = MAX_RANK - 2 };

struct window_axis {
    int64_t image, positions;                        /* the sizes before and after sliding */
    int64_t kernel, stride, dilation, before, after; /* the last two are padding */
};

struct window {
    int rank; /* at least 1 */
    struct window_axis axes[MAX_SPATIAL];
};

/* The taps from `*first` on that lie in [low, high), for a window that starts at `origin`. */
ON_ANY_DEVICE int64_t window_taps_within(const struct window_axis *axis, int64_t origin,
                                         int64_t low, int64_t high, int64_t *first)
{
    *first = origin >= low ? 0 : ceil_divide(low - origin, axis->dilation);
    int64_t end = origin + (axis->kernel - 1) * axis->dilation < high
                      ? axis->kernel
                      : ceil_divide(high - origin, axis->dilation);
    return max_i64(end - *first, 0);
}

/* Products over the axes. That of the taps stops at INT64_MAX. */
int64_t window_image_size(const struct window *window);
int64_t window_positions(const struct window *window);
int64_t window_taps(const struct window *window);

/* A rectangle of the matrix with a row for each channel and tap, and a column for each position. */
struct unfolded {
    int64_t row, rows, column, columns;
    void *data;
    int64_t stride;
};

/* Fills it from the planes of `image`, with zeros for padding (im2col). Elements have `size` bytes,
 * which is 4 or 8. */
void window_unfold(const struct window *window, const void *image, size_t size,
                   const struct unfolded *matrix);

/* Adds each of its elements to the one of `image` that it stands for (col2im). F32 or F64. */
void window_fold(const struct window *window, void *image, enum dtype dtype,
                 const struct unfolded *matrix);

#endif
