/* Each plane is copied into a padded one, whose lines are sorted by the remainder of the stride.
 * A tap then reads consecutive elements for consecutive positions, with no edge to mind. */
#include "engine/kernels/window/stencil.h"

#include <string.h>

#include "engine/base/simd.h"

enum { LANES = 8, MOST_TAPS = 1024 };

typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));
typedef int32_t lane_mask __attribute__((vector_size(sizeof(lanes))));

struct plan {
    const struct stencil *stencil;
    int64_t taps, image_lines, lines;
    int64_t phase_size, padded_size; /* of one remainder's part of a line, and of a plane */
    /* Offsets in the padded plane. That of an image's line is -1 where nothing reads it. */
    int64_t *tap_offsets, *line_offsets, *image_offsets;
    float *padded; /* a plane per thread */
};

static int64_t reach(const struct window_axis *axis)
{
    return (axis->positions - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}

bool stencil_suits(const struct window *window)
{
    double padded = 1, plain = 1;
    for (int i = 0; i < window->rank; i++) {
        const struct window_axis *axis = &window->axes[i];
        padded *= (double)reach(axis) + (i == window->rank - 1 ? (double)axis->stride : 0);
        plain *= (double)axis->image;
    }
    return plain > 0 && padded <= 4 * plain + 4096 && window_taps(window) <= MOST_TAPS;
}

/* What a line is counted in. The last axis is left out of each. */
enum walk { WALK_TAPS, WALK_POSITIONS, WALK_IMAGE };

static int64_t line_offset(const struct plan *plan, enum walk walk, int64_t line)
{
    const struct window *window = plan->stencil->window;
    int64_t offset = 0, stride = plan->phase_size * window->axes[window->rank - 1].stride;
    for (int i = window->rank - 2; i >= 0; i--) {
        const struct window_axis *axis = &window->axes[i];
        int64_t count = walk == WALK_TAPS    ? axis->kernel
                        : walk == WALK_IMAGE ? axis->image
                                             : axis->positions;
        int64_t index = line % count, at = walk == WALK_TAPS    ? index * axis->dilation
                                           : walk == WALK_IMAGE ? index + axis->before
                                                                : index * axis->stride;
        if (at >= reach(axis))
            return -1;
        offset += at * stride;
        stride *= reach(axis);
        line /= count;
    }
    return offset;
}

static void find_offsets(const struct plan *plan)
{
    const struct window *window = plan->stencil->window;
    const struct window_axis *line = &window->axes[window->rank - 1];
    for (int64_t tap = 0; tap < plan->taps; tap++) {
        int64_t at = tap % line->kernel * line->dilation;
        plan->tap_offsets[tap] = line_offset(plan, WALK_TAPS, tap / line->kernel) +
                                 at % line->stride * plan->phase_size + at / line->stride;
    }
    for (int64_t i = 0; i < plan->lines; i++)
        plan->line_offsets[i] = line_offset(plan, WALK_POSITIONS, i);
    for (int64_t i = 0; i < plan->image_lines; i++)
        plan->image_offsets[i] = line_offset(plan, WALK_IMAGE, i);
}

/* Lines are short, so the last vector overlaps the one before it rather than leave a remainder. */
ALWAYS_INLINE void copy_line(float *restrict to, const float *restrict from, int64_t count,
                             int64_t step)
{
    if (step == 1 && count >= LANES) {
        for (int64_t i = 0; i < count - LANES; i += LANES)
            *(lanes *)(to + i) = *(const lanes *)(from + i);
        *(lanes *)(to + count - LANES) = *(const lanes *)(from + count - LANES);
    } else if (step == 1 && count >= LANES / 2) {
        memcpy(to, from, sizeof(lanes) / 2);
        memcpy(to + count - LANES / 2, from + count - LANES / 2, sizeof(lanes) / 2);
    } else {
        for (int64_t i = 0; i < count; i++)
            to[i] = from[i * step];
    }
}

ALWAYS_INLINE void copy_plane(const struct plan *plan, float *padded, const float *x, int64_t step)
{
    const struct window *window = plan->stencil->window;
    const struct window_axis *line = &window->axes[window->rank - 1];
    int64_t width = min_i64(line->image, reach(line) - line->before);
    for (int64_t first = 0; first < min_i64(step, width); first++) {
        int64_t at = first + line->before, count = (width - first + step - 1) / step;
        float *phase = padded + at % step * plan->phase_size + at / step;
        for (int64_t i = 0; i < plan->image_lines; i++)
            if (plan->image_offsets[i] >= 0)
                copy_line(phase + plan->image_offsets[i], x + i * line->image + first, count, step);
    }
}

ALWAYS_INLINE void combine(lanes *total, enum stencil_kind kind, const float *at,
                           const float *weight)
{
    lanes x = *(const lanes *)at;
    if (kind == STENCIL_MAX) {
        lane_mask taken = (x > *total) | (x != x); /* NOLINT(misc-redundant-expression): NaN */
        *total = (lanes)((taken & (lane_mask)x) | (~taken & (lane_mask)*total));
    } else if (kind == STENCIL_WEIGHTED) {
        *total += x * *weight;
    } else {
        *total += x;
    }
}

/* A line's last vector spills into the next line, which is written after it. */
ALWAYS_INLINE void slide(const struct plan *plan, enum stencil_kind kind, int64_t taps,
                         const float *padded, float *restrict y, int64_t filter)
{
    const struct stencil *stencil = plan->stencil;
    int64_t width = stencil->window->axes[stencil->window->rank - 1].positions;
    const float *weights = kind == STENCIL_WEIGHTED ? stencil->weights + filter * taps : padded;
    const float *end = y + plan->lines * width;
    const int64_t *restrict offsets = plan->tap_offsets;
    float start = stencil->bias ? stencil->bias[filter] : stencil->padding;
    for (int64_t line = 0; line < plan->lines; line++, y += width) {
        const float *x = padded + plan->line_offsets[line];
        for (int64_t i = 0; i < width; i += LANES) {
            lanes total = start - (lanes){ 0 };
#pragma GCC unroll 9
            for (int64_t tap = 0; tap < taps; tap++)
                combine(&total, kind, x + i + offsets[tap], weights + tap);
            if (end - (y + i) >= LANES) {
                *(lanes *)(y + i) = total;
            } else {
                float spilt[LANES];
                *(lanes *)spilt = total;
                copy_line(y + i, spilt, min_i64(width - i, LANES - 1), 1);
            }
        }
    }
}

SIMD_CLONES static void run_planes(void *context, int64_t begin, int64_t end, int thread)
{
    const struct plan *plan = context;
    const struct stencil *stencil = plan->stencil;
    float *padded = plan->padded + thread * plan->padded_size;
    int64_t step = stencil->window->axes[stencil->window->rank - 1].stride,
            image_size = window_image_size(stencil->window),
            positions = window_positions(stencil->window), copies = max_i64(stencil->multiplier, 1);
    for (int64_t plane = begin; plane < end; plane++) {
        const float *x = stencil->x + plane * image_size;
        if (step == 1)
            copy_plane(plan, padded, x, 1);
        else if (step == 2)
            copy_plane(plan, padded, x, 2);
        else
            copy_plane(plan, padded, x, step);
        for (int64_t made = plane * copies; made < (plane + 1) * copies; made++) {
            float *y = stencil->y + made * positions;
            if (stencil->kind == STENCIL_MAX)
                slide(plan, STENCIL_MAX, plan->taps, padded, y, 0);
            else if (stencil->kind == STENCIL_SUM)
                slide(plan, STENCIL_SUM, plan->taps, padded, y, 0);
            else if (plan->taps == 9)
                slide(plan, STENCIL_WEIGHTED, 9, padded, y, made % stencil->filters);
            else
                slide(plan, STENCIL_WEIGHTED, plan->taps, padded, y, made % stencil->filters);
        }
    }
}

bool stencil_run(const struct machine *machine, const struct stencil *stencil, struct error *error)
{
    const struct window *window = stencil->window;
    const struct window_axis *line = &window->axes[window->rank - 1];
    struct plan plan = { .stencil = stencil,
                         .taps = window_taps(window),
                         .image_lines = window_image_size(window) / line->image,
                         .lines = window_positions(window) / line->positions,
                         .phase_size = ceil_divide(reach(line), line->stride) };
    plan.padded_size = plan.phase_size * line->stride;
    for (int i = 0; i < window->rank - 1; i++)
        plan.padded_size *= reach(&window->axes[i]);
    /* The last vector reads beyond the end, and threads should share no cache line. */
    plan.padded_size += 32;

    int64_t tile = parallel_tile(max_i64(window_image_size(window), window_positions(window)));
    struct machine team = *machine;
    team.threads = (int)clamp_i64(ceil_divide(stencil->planes, tile), 1, machine->threads);
    int64_t offsets = plan.taps + plan.lines + plan.image_lines,
            floats = plan.padded_size * team.threads;
    struct buffer *scratch = buffer_new(
        machine->pool, (size_t)offsets * sizeof(int64_t) + (size_t)floats * sizeof(float), error);
    if (!scratch)
        return false;
    plan.tap_offsets = scratch->data;
    plan.line_offsets = plan.tap_offsets + plan.taps;
    plan.image_offsets = plan.line_offsets + plan.lines;
    plan.padded = (float *)(plan.image_offsets + plan.image_lines);
    find_offsets(&plan);
    float padding = stencil->padding;
    for (int64_t i = 0; i < floats; i++)
        plan.padded[i] = padding;
    parallel_for(&team, stencil->planes, tile, run_planes, &plan);
    buffer_release(scratch);
    return true;
}
