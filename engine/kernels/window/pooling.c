#include "engine/kernels/window/pooling.h"

#include <math.h>

#include "engine/kernels/gpu/gpu.h"
#include "engine/kernels/window/stencil.h"

enum { DIVISORS = 256 }; /* that are found at once */

/* The taps of one position that fall inside the image. */
struct patch {
    struct shape shape;
    int64_t start, steps[MAX_SPATIAL]; /* offsets in the plane */
    bool empty;
    double divisor; /* of a mean */
};

static void find_patch(const struct pooling *pooling, int64_t position, struct patch *patch)
{
    patch->shape.rank = pooling->window.rank;
    patch->start = 0;
    patch->empty = false;
    patch->divisor = 1;
    int64_t stride = 1;
    for (int i = pooling->window.rank - 1; i >= 0; i--) {
        const struct window_axis *axis = &pooling->window.axes[i];
        int64_t origin = position % axis->positions * axis->stride - axis->before, first;
        int64_t count = patch->shape.dims[i] =
            window_taps_within(axis, origin, 0, axis->image, &first);
        patch->empty |= count == 0;
        patch->start += count ? (origin + first * axis->dilation) * stride : 0;
        patch->steps[i] = count > 1 ? axis->dilation * stride : 0;
        if (pooling->count_padding)
            count =
                window_taps_within(axis, origin, -axis->before, axis->image + axis->after, &first);
        patch->divisor *= (double)count;
        stride *= axis->image;
        position /= axis->positions;
    }
}

static int64_t column_major_offset(const struct window *window, int64_t offset)
{
    int64_t turned = 0;
    for (int i = window->rank - 1; i >= 0; i--) {
        turned = turned * window->axes[i].image + offset % window->axes[i].image;
        offset /= window->axes[i].image;
    }
    return turned;
}

struct summary {
    double total;
    int64_t at; /* of a maximum */
};

static void summarise_line(const struct pooling *pooling, int64_t at, int64_t count, int64_t step,
                           struct summary *summary)
{
    for (int64_t i = 0; i < count; i++, at += step) {
        double x = pooling->dtype == DTYPE_F32 ? ((const float *)pooling->x)[at]
                                               : ((const double *)pooling->x)[at];
        if (pooling->kind == POOLING_MEAN)
            summary->total += x;
        else if (pooling->kind == POOLING_NORM)
            summary->total += pooling->power == 2 ? x * x : pow(fabs(x), pooling->power);
        else if (summary->at < 0 || (!(x <= summary->total) && !isnan(summary->total)))
            *summary = (struct summary){ x, at };
    }
}

static void pool_one(const struct pooling *pooling, const struct patch *patch, int64_t plane_start,
                     int64_t target)
{
    struct summary summary = { pooling->kind == POOLING_MAX ? pooling->lowest : 0, -1 };
    struct shape lines = patch->shape;
    int last = --lines.rank;
    int64_t index[MAX_SPATIAL] = { 0 };
    for (bool more = !patch->empty; more; more = shape_next(&lines, index)) {
        int64_t at = plane_start + patch->start;
        for (int i = 0; i < last; i++)
            at += index[i] * patch->steps[i];
        summarise_line(pooling, at, patch->shape.dims[last], patch->steps[last], &summary);
    }
    if (pooling->kind == POOLING_MEAN)
        summary.total /= patch->divisor;
    else if (pooling->kind == POOLING_NORM)
        summary.total = pow(summary.total, 1 / pooling->power);
    if (pooling->dtype == DTYPE_F32)
        ((float *)pooling->y)[target] = (float)summary.total;
    else
        ((double *)pooling->y)[target] = summary.total;
    if (pooling->column_major && summary.at >= 0)
        summary.at = plane_start + column_major_offset(&pooling->window, summary.at - plane_start);
    if (pooling->indices)
        pooling->indices[target] = summary.at;
}

static void pool_elements(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct pooling *pooling = context;
    int64_t positions = window_positions(&pooling->window),
            image_size = window_image_size(&pooling->window);
    struct patch patch = { 0 };
    for (int64_t i = begin; i < end; i++) {
        find_patch(pooling, i % positions, &patch);
        pool_one(pooling, &patch, i / positions * image_size, i);
    }
}

/* Takes a span of positions through all planes, so that each divisor is found once. */
static void divide_sums(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct pooling *pooling = context;
    float divisors[DIVISORS];
    struct patch patch;
    for (int64_t i = begin; i < end; i++) {
        find_patch(pooling, i, &patch);
        divisors[i - begin] = (float)patch.divisor;
    }
    int64_t positions = window_positions(&pooling->window);
    for (int64_t plane = 0; plane < pooling->planes; plane++)
        for (int64_t i = begin; i < end; i++)
            ((float *)pooling->y)[plane * positions + i] /= divisors[i - begin];
}

bool pooling_run(const struct machine *machine, const struct pooling *pooling, struct error *error)
{
    const struct window *window = &pooling->window;
    if (machine->offload)
        return offload_run(machine, JOB_pool, pooling);
    if (pooling->dtype != DTYPE_F32 || pooling->kind == POOLING_NORM || pooling->indices ||
        !stencil_suits(window)) {
        parallel_for(machine, pooling->planes * window_positions(window),
                     parallel_tile(max_i64(window_taps(window), 16)), pool_elements,
                     (void *)pooling);
        return true;
    }
    bool mean = pooling->kind == POOLING_MEAN;
    struct stencil stencil = { .kind = mean ? STENCIL_SUM : STENCIL_MAX,
                               .window = window,
                               .planes = pooling->planes,
                               .x = pooling->x,
                               .y = pooling->y,
                               .padding = mean ? 0 : (float)pooling->lowest };
    if (!stencil_run(machine, &stencil, error))
        return false;
    if (mean)
        parallel_for(machine, window_positions(window), DIVISORS, divide_sums, (void *)pooling);
    return true;
}
