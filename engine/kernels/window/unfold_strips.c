#include "engine/kernels/window/unfold_strips.h"

#include <string.h>

#include "engine/kernels/wide.h"

/* Where one tap of one vector of positions is read and written, in the first of some channels. */
struct channels {
    const float *plane;
    float *row;
    int64_t count, plane_size, row_stride;
};

/* A window in numbers that fit a lane, and the part of the matrix that is wanted. */
struct walk {
    int32_t image[MAX_SPATIAL], positions[MAX_SPATIAL], kernel[MAX_SPATIAL], stride[MAX_SPATIAL],
        dilation[MAX_SPATIAL], before[MAX_SPATIAL];
    int32_t first_tap[MAX_SPATIAL], position[MAX_SPATIAL];
    struct channels first;
    int64_t taps, longer; /* among the rows: all, and those that have one channel more */
    int64_t strip;        /* its columns */
};

/* Moves on in row-major order, at most to the end of a line. False where it starts all over. */
ALWAYS_INLINE bool advance(int32_t *index, const int32_t *sizes, int rank, int32_t count)
{
    for (int i = rank - 1; i >= 0; i--, count = 1) {
        if ((index[i] += count) < sizes[i])
            return true;
        index[i] = 0;
    }
    return false;
}

#define LOOPS "engine/kernels/window/unfold_strips_loops.h"
#include "engine/kernels/each_width.h"

bool unfold_strips_suits(const struct window *window)
{
    double padded = 1;
    for (int i = 0; i < window->rank; i++) {
        const struct window_axis *axis = &window->axes[i];
        padded *= (double)axis->image + (double)axis->before +
                  (double)(axis->positions + 16) * (double)axis->stride +
                  (double)axis->kernel * (double)axis->dilation;
    }
    return wide_lanes() && window_image_size(window) > 0 && padded < 1 << 30;
}

void unfold_strips(const struct window *window, const float *image, const struct unfolded *matrix)
{
    int64_t taps = window_taps(window), size = window_image_size(window);
    struct walk walk = { .first = { .plane = image + matrix->row / taps * size,
                                    .count = matrix->rows / taps,
                                    .plane_size = size,
                                    .row_stride = taps * matrix->stride },
                         .taps = min_i64(taps, matrix->rows),
                         .longer = matrix->rows % taps,
                         .strip = matrix->stride };
    int64_t tap = matrix->row, position = matrix->column;
    for (int i = window->rank - 1; i >= 0; i--) {
        const struct window_axis *axis = &window->axes[i];
        walk.image[i] = (int32_t)axis->image;
        walk.positions[i] = (int32_t)axis->positions;
        walk.kernel[i] = (int32_t)axis->kernel;
        walk.stride[i] = (int32_t)axis->stride;
        walk.dilation[i] = (int32_t)axis->dilation;
        walk.before[i] = (int32_t)axis->before;
        walk.first_tap[i] = (int32_t)(tap % axis->kernel);
        walk.position[i] = (int32_t)(position % axis->positions);
        tap /= axis->kernel;
        position /= axis->positions;
    }
    void (*unfold)(struct walk *, int, const struct unfolded *) = WIDEST(unfold);
    unfold(&walk, window->rank, matrix);
}
