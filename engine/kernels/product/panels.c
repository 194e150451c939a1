#include "engine/kernels/product/panels.h"

#include <string.h>

#include "engine/base/simd.h"

enum { TILE_WORK = 1 << 17 }; /* multiply-adds that repay a thread */

struct job {
    const struct panels *b;
    const float *a;
    float *c;
    int64_t rows, c_stride;
};

static void pack_panels(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct job *job = context;
    int64_t depth = job->b->depth;
    for (int64_t first = begin * PANEL_WIDTH; first < end * PANEL_WIDTH; first += PANEL_WIDTH) {
        float *restrict panel = job->b->data + first * depth;
        const float *source = job->a + first * depth;
        int64_t width = min_i64(PANEL_WIDTH, job->b->columns - first);
        if (width < PANEL_WIDTH)
            memset(panel, 0, (size_t)depth * PANEL_WIDTH * sizeof *panel);
        /* Four columns at a time: more rows of the source would evict one another. */
        int64_t j = 0;
        for (; j + 4 <= width; j += 4)
            for (int64_t k = 0; k < depth; k++) {
                const float *x = source + j * depth + k;
                const float four[] = { x[0], x[depth], x[2 * depth], x[3 * depth] };
                memcpy(panel + k * PANEL_WIDTH + j, four, sizeof four);
            }
        for (; j < width; j++)
            for (int64_t k = 0; k < depth; k++)
                panel[k * PANEL_WIDTH + j] = source[j * depth + k];
    }
}

void panels_pack(const struct machine *machine, const struct panels *b, const float *transposed)
{
    parallel_for(machine, ceil_divide(b->columns, PANEL_WIDTH),
                 parallel_tile(b->depth * PANEL_WIDTH), pack_panels,
                 &(struct job){ .b = b, .a = transposed });
}

/* One row or two against one panel, with all their sums in registers. */
ALWAYS_INLINE void multiply_panel(const struct job *job, int64_t row, bool pair, int64_t first)
{
    int64_t depth = job->b->depth;
    const float *a = job->a + row * depth, *panel = job->b->data + first * depth;
    float upper[PANEL_WIDTH], lower[PANEL_WIDTH];
#pragma GCC unroll 4
    for (int j = 0; j < PANEL_WIDTH; j++) {
        upper[j] = a[0] * panel[j];
        lower[j] = pair ? a[depth] * panel[j] : upper[j];
    }
    for (int64_t k = 1; k < depth; k++) {
#pragma GCC unroll 4
        for (int j = 0; j < PANEL_WIDTH; j++) {
            upper[j] += a[k] * panel[k * PANEL_WIDTH + j];
            if (pair)
                lower[j] += a[depth + k] * panel[k * PANEL_WIDTH + j];
        }
    }
    float *c = job->c + row * job->c_stride + first;
    size_t bytes = (size_t)min_i64(PANEL_WIDTH, job->b->columns - first) * sizeof *c;
    for (int i = 0; i <= pair; i++) {
        if (bytes == sizeof upper) /* a copy of a constant size needs no call */
            memcpy(c + i * job->c_stride, i ? lower : upper, sizeof upper);
        else
            memcpy(c + i * job->c_stride, i ? lower : upper, bytes);
    }
}

SIMD_CLONES static void multiply_panels(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct job *job = context;
    for (int64_t panel = begin; panel < end; panel++) {
        for (int64_t row = 0; row + 1 < job->rows; row += 2)
            multiply_panel(job, row, true, panel * PANEL_WIDTH);
        if (job->rows % 2)
            multiply_panel(job, job->rows - 1, false, panel * PANEL_WIDTH);
    }
}

void panels_multiply(const struct machine *machine, float *c, int64_t c_stride, const float *a,
                     int64_t rows, const struct panels *b)
{
    parallel_for(machine, ceil_divide(b->columns, PANEL_WIDTH),
                 max_i64(1, TILE_WORK / (rows * b->depth * PANEL_WIDTH)), multiply_panels,
                 &(struct job){ b, a, c, rows, c_stride });
}
