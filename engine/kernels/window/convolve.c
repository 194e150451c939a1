#include "engine/kernels/window/convolve.h"

#include "engine/kernels/gpu/gpu.h"
#include "engine/kernels/product/gemm.h"
#include "engine/kernels/window/depthwise.h"
#include "engine/kernels/window/stencil.h"
#include "engine/kernels/window/unfold_strips.h"

enum { FOLD_ELEMENTS = 1 << 19 }; /* of the matrix that a transposed convolution makes at once */

/* A step of `size` for each group, and on from there or from the start for each image. */
static struct layout by_group(const struct convolution *c, int64_t size, bool shared_by_images)
{
    struct layout layout = { 0 };
    layout_add(&layout, c->images, shared_by_images ? 0 : c->groups * size);
    layout_add(&layout, c->groups, size);
    return layout;
}

static bool is_pointwise(const struct window *window)
{
    for (int i = 0; i < window->rank; i++) {
        const struct window_axis *axis = &window->axes[i];
        if (axis->kernel != 1 || axis->stride != 1 || axis->before || axis->after)
            return false;
    }
    return true;
}

static void unfold_block(const void *context, const struct gemm_block *block)
{
    const struct convolution *c = context;
    size_t size = dtype_size(c->dtype);
    int64_t start = block->batch * c->inputs * window_image_size(&c->window);
    struct unfolded matrix = { block->row,     block->rows, block->column,
                               block->columns, block->data, block->stride };
    window_unfold(&c->window, (const char *)c->x + (size_t)start * size, size, &matrix);
}

static void unfold_block_in_strips(const void *context, const struct gemm_block *block)
{
    const struct convolution *c = context;
    int64_t start = block->batch * c->inputs * window_image_size(&c->window);
    struct unfolded matrix = { block->row,     block->rows, block->column,
                               block->columns, block->data, block->stride };
    unfold_strips(&c->window, (const float *)c->x + start, &matrix);
}

bool convolve(struct machine *machine, const struct convolution *c, struct error *error)
{
    if (machine->offload)
        return offload_run(machine, JOB_convolve, c);
    if (depthwise_suits(c)) {
        depthwise_run(machine, c);
        return true;
    }
    if (c->dtype == DTYPE_F32 && c->inputs == 1 && c->outputs <= 4 && stencil_suits(&c->window)) {
        struct stencil depthwise = { .kind = STENCIL_WEIGHTED,
                                     .window = &c->window,
                                     .planes = c->images * c->groups,
                                     .x = c->x,
                                     .y = c->y,
                                     .multiplier = c->outputs,
                                     .filters = c->groups * c->outputs,
                                     .weights = c->weights,
                                     .bias = c->bias };
        return stencil_run(machine, &depthwise, error);
    }
    struct gemm gemm = gemm_dense(c->dtype, c->outputs, window_positions(&c->window),
                                  c->inputs * window_taps(&c->window), c->weights, c->x, c->y);
    struct layout weights = by_group(c, gemm.m * gemm.k, true), bias = by_group(c, gemm.m, true),
                  x = by_group(c, c->inputs * window_image_size(&c->window), false),
                  y = by_group(c, gemm.m * gemm.n, false);
    gemm.a.batch = &weights;
    gemm.b.batch = &x;
    gemm.batch = &y;
    gemm.bias = (struct matrix){ .data = c->bias, .stride = 1, .batch = &bias };
    gemm.gather = is_pointwise(&c->window) ? NULL : unfold_block;
    gemm.gather_strips =
        gemm.gather && unfold_strips_suits(&c->window) ? unfold_block_in_strips : NULL;
    gemm.context = c;
    gemm.may_dot = true;
    return gemm_run(machine, &gemm, error);
}

struct folding {
    const struct convolution *convolution;
    char *image;
    struct unfolded matrix; /* of all channels */
};

static void fold_channels(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct folding *folding = context;
    const struct convolution *c = folding->convolution;
    struct unfolded part = folding->matrix;
    part.row = begin * window_taps(&c->window);
    part.rows = (end - begin) * window_taps(&c->window);
    part.data = (char *)part.data + (size_t)(part.row * part.stride) * dtype_size(c->dtype);
    window_fold(&c->window, folding->image, c->dtype, &part);
}

static void start_from_bias(const struct machine *machine, const struct convolution *c)
{
    static const double zero = 0;
    struct layout layout = { 0 };
    layout_add(&layout, c->images, 0);
    layout_add(&layout, c->groups * c->outputs, c->bias != NULL);
    layout_add(&layout, window_image_size(&c->window), 0);
    strided_gather(machine, c->y, c->bias ? c->bias : &zero, &layout, dtype_size(c->dtype));
}

/* As [groups, outputs * taps, inputs], which a product reads along its rows. */
static struct buffer *turn_weights(const struct machine *machine, const struct convolution *c,
                                   struct error *error)
{
    int64_t rows = c->outputs * window_taps(&c->window);
    struct layout layout = { 0 };
    layout_add(&layout, c->groups, c->inputs * rows);
    layout_add(&layout, rows, 1);
    layout_add(&layout, c->inputs, rows);
    size_t size = dtype_size(c->dtype);
    struct buffer *turned = buffer_new(machine->pool, (size_t)layout_count(&layout) * size, error);
    if (turned)
        strided_gather(machine, turned->data, c->weights, &layout, size);
    return turned;
}

/* Multiplies some positions of one image by the turned weights, and adds the result into `y`. */
static bool spread(struct machine *machine, const struct convolution *c, const void *weights,
                   int64_t image, struct unfolded matrix, struct error *error)
{
    size_t size = dtype_size(c->dtype);
    int64_t positions = window_positions(&c->window), taps = window_taps(&c->window),
            channels = c->groups * c->outputs;
    const char *x = (const char *)c->x +
                    (size_t)(image * c->groups * c->inputs * positions + matrix.column) * size;
    struct gemm gemm =
        gemm_dense(c->dtype, c->outputs * taps, matrix.columns, c->inputs, weights, x, matrix.data);
    struct layout layouts[3] = { 0 };
    layout_add(&layouts[0], c->groups, gemm.m * gemm.k);
    layout_add(&layouts[1], c->groups, gemm.k * positions);
    layout_add(&layouts[2], c->groups, gemm.m * matrix.stride);
    gemm.a.batch = &layouts[0];
    gemm.b = (struct matrix){ x, positions, false, &layouts[1] };
    gemm.c_stride = matrix.stride;
    gemm.batch = &layouts[2];
    if (!gemm_run(machine, &gemm, error))
        return false;
    char *y = (char *)c->y + (size_t)(image * channels * window_image_size(&c->window)) * size;
    parallel_for(machine, channels, parallel_tile(taps * matrix.columns), fold_channels,
                 &(struct folding){ c, y, matrix });
    return true;
}

bool convolve_transposed(struct machine *machine, const struct convolution *c, struct error *error)
{
    if (machine->offload)
        return offload_run(machine, JOB_convolve_transposed, c);
    start_from_bias(machine, c);
    int64_t positions = window_positions(&c->window);
    if (!c->inputs || !positions)
        return true;
    int64_t rows = c->groups * c->outputs * window_taps(&c->window),
            span = min_i64(positions, max_i64(FOLD_ELEMENTS / rows / 64, 1) * 64);
    struct buffer *scratch =
        buffer_new(machine->pool, (size_t)(rows * span) * dtype_size(c->dtype), error);
    struct buffer *weights = scratch ? turn_weights(machine, c, error) : NULL;
    bool ok = weights != NULL;
    for (int64_t image = 0; ok && image < c->images; image++) {
        for (int64_t at = 0; ok && at < positions && !machine_cancelled(machine); at += span) {
            struct unfolded matrix = { 0,   rows, at, min_i64(span, positions - at), scratch->data,
                                       span };
            ok = spread(machine, c, weights->data, image, matrix, error);
        }
    }
    buffer_release(weights);
    buffer_release(scratch);
    return ok;
}
