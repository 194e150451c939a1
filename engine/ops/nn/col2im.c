/* The rarer operators on unfolded windows: Col2Im, and DeformConv, which moves each tap first. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/kernels/product/gemm.h"
#include "engine/ops/nn/window.h"
#include "engine/ops/run.h"

enum { IMAGE_SHAPE = 1, BLOCK_SHAPE = 2 };

static bool fold_parse(struct op_parse *parse)
{
    return window_parse(parse, parse->params);
}

static bool expect_sizes(struct op_infer *infer, const char *name, const struct dim_list *sizes,
                         int64_t rank)
{
    if (sizes->count >= 0 && (sizes->count != rank || !rank))
        return op_fail(infer, ERROR_SHAPE, "%s has %s, and needs %" PRId64, name,
                       label_plural(sizes->count, "size").text, max_i64(rank, 1));
    for (int64_t i = 0; i < sizes->count; i++)
        if (dim_known(sizes->items[i]) &&
            (sizes->items[i].size < 1 || sizes->items[i].size > INT32_MAX))
            return op_fail(infer, ERROR_SHAPE,
                           "%s holds %" PRId64 ", and a size must be from 1 to %d", name,
                           sizes->items[i].size, INT32_MAX);
    return true;
}

static bool fold_infer(struct op_infer *infer)
{
    const struct window_params *window = infer->params;
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    struct arena *arena = infer->arena;
    struct dim_list image = infer_list(infer, IMAGE_SHAPE, NULL),
                    block = infer_list(infer, BLOCK_SHAPE, NULL);
    int64_t rank = window->rank ? window->rank : max_i64(image.count, block.count);
    if (!infer_expect_rank(infer, 0, 3, 3) || !infer_expect_type(infer, IMAGE_SHAPE, TYPES_INDEX) ||
        !infer_expect_type(infer, BLOCK_SHAPE, TYPES_INDEX) ||
        !expect_sizes(infer, "image_shape", &image, rank) ||
        !expect_sizes(infer, "block_shape", &block, rank))
        return false;
    if (rank < 0 || !infer_set_rank(infer, out, rank + 2))
        return rank < 0;
    struct dim taps = dim_of(1), positions = dim_of(1);
    for (int i = 0; i < rank; i++) {
        struct dim kernel = block.count > 0 ? block.items[i] : dim_unknown(), count;
        out->dims[i + 2] = image.count > 0 ? image.items[i] : dim_unknown();
        if (!window_count(infer, window, i, out->dims[i + 2], kernel, &count))
            return false;
        taps = dim_multiply(arena, taps, kernel);
        positions = dim_multiply(arena, positions, count);
    }
    if (image.known && block.known && !(dim_known(taps) && dim_known(positions)))
        return op_fail(infer, ERROR_SHAPE, "the size or the number of the blocks overflows");
    if (in->rank == RANK_UNKNOWN)
        return true;
    out->dims[0] = in->dims[0];
    out->dims[1] = dim_floor_divide(arena, in->dims[1], taps);
    return INFER_EXPECT_SHAPE(infer, 0, in->dims[0], dim_multiply(arena, out->dims[1], taps),
                              positions);
}

struct folding {
    int64_t columns, pixels; /* the elements of one channel, before and after */
    const int64_t *targets;  /* the pixel of each, counted from 1; 0 for padding */
    bool real;               /* f64, or else integers that wrap */
    const void *in;
    void *out;
};

static void fold_task(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct folding *work = context;
    for (int64_t plane = begin; plane < end; plane++) {
        for (int64_t i = 0; i < work->columns; i++) {
            int64_t from = plane * work->columns + i,
                    to = plane * work->pixels + work->targets[i] - 1;
            if (work->targets[i] && work->real)
                ((double *)work->out)[to] += ((const double *)work->in)[from];
            else if (work->targets[i])
                ((uint64_t *)work->out)[to] += ((const uint64_t *)work->in)[from];
        }
    }
}

static struct window fold_window(struct op_run *run)
{
    struct op_infer infer = { .arena = run->arena, .error = run->error };
    struct shape image = run->out[0]->shape, positions = image, block = image;
    for (int i = 2; i < image.rank; i++) {
        struct dim count;
        block.dims[i] = tensor_i64(run->in[BLOCK_SHAPE], i - 2);
        window_count(&infer, run->params, i - 2, dim_of(image.dims[i]), dim_of(block.dims[i]),
                     &count);
        positions.dims[i] = count.size;
    }
    return window_between(run->params, &image, &positions, &block);
}

/* Unfolding an image of the pixels' numbers shows where each element goes, in every channel. */
static bool fold_run(struct op_run *run)
{
    struct window window = fold_window(run);
    int64_t taps = window_taps(&window), positions = window_positions(&window);
    struct folding work = { taps * positions, window_image_size(&window),
                            .real = dtype_is_float(run->in[0]->dtype) };
    int64_t *numbers = op_scratch(run, work.pixels, sizeof *numbers);
    int64_t *targets = op_scratch(run, work.columns, sizeof *targets);
    work.targets = targets;
    work.in = op_input_as(run, 0, work.real ? DTYPE_F64 : DTYPE_U64);
    work.out = op_output_as(run, 0, work.real ? DTYPE_F64 : DTYPE_U64);
    if (op_failed(run))
        return false;
    for (int64_t i = 0; i < work.pixels; i++)
        numbers[i] = i + 1;
    window_unfold(&window, numbers, sizeof *numbers,
                  &(struct unfolded){ 0, taps, 0, positions, targets, positions });
    memset(work.out, 0, (size_t)run->out[0]->count * sizeof(double));
    parallel_for(run->machine, run->out[0]->count / work.pixels, parallel_tile(work.columns),
                 fold_task, &work);
    return true;
}

enum { WEIGHTS = 1, OFFSETS, BIAS, MASK };

struct deform {
    struct conv_params conv; /* first, for Conv's own stages */
    int64_t offset_groups;
};

static bool deform_parse(struct op_parse *parse)
{
    ((struct deform *)parse->params)->offset_groups =
        attr_int_in(parse, "offset_group", 1, 1, INT32_MAX);
    return conv_parse(parse);
}

static bool deform_infer(struct op_infer *infer)
{
    const struct deform *op = infer->params;
    const struct fact *in = infer->in[0], *weights = infer->in[WEIGHTS], *out = infer->out[0];
    if (!conv_infer_shape(infer, &op->conv, WEIGHTS, BIAS))
        return false;
    if (in->rank > 0 && dim_known(in->dims[1]) && in->dims[1].size % op->offset_groups)
        return op_fail(infer, ERROR_SHAPE,
                       "%" PRId64 " channels do not divide into %" PRId64 " offset groups",
                       in->dims[1].size, op->offset_groups);
    if (out->rank == RANK_UNKNOWN)
        return true;
    struct dim dims[MAX_RANK];
    memcpy(dims, out->dims, (size_t)out->rank * sizeof *dims);
    dims[1] = weights->rank < 0
                  ? dim_unknown()
                  : dim_multiply(infer->arena, dim_of(op->offset_groups),
                                 fact_product(infer->arena, weights, 2, weights->rank));
    if (!infer_expect_shape(infer, MASK, out->rank, dims))
        return false;
    dims[1] = dim_multiply(infer->arena, dims[1], dim_of(out->rank - 2));
    return infer_expect_shape(infer, OFFSETS, out->rank, dims);
}

/* Fills a row of `samples`, with a number per channel and tap, for each position from `first` on.
 */
struct deforming {
    struct window window;
    int64_t channels, groups, taps, positions, pixels;
    const double *in, *offsets, *mask;
    int64_t image, first;
    double *samples;
};

/* `slot` counts the taps of all images and offset groups. */
static void locate_tap(const struct deforming *work, int64_t slot, int64_t position, double *place)
{
    int64_t tap = slot % work->taps, rest = position;
    for (int i = work->window.rank - 1; i >= 0; i--) {
        const struct window_axis *axis = &work->window.axes[i];
        place[i] = (double)(rest % axis->positions * axis->stride +
                            tap % axis->kernel * axis->dilation - axis->before) +
                   work->offsets[(slot * work->window.rank + i) * work->positions + position];
        rest /= axis->positions;
        tap /= axis->kernel;
    }
}

static void sample_tap(const struct deforming *work, int64_t group, int64_t tap, int64_t position,
                       double *row)
{
    int64_t slot = (work->image * work->groups + group) * work->taps + tap;
    int64_t channels = work->channels / work->groups;
    const double *planes =
        work->in + (work->image * work->groups + group) * channels * work->pixels;
    double place[MAX_SPATIAL];
    locate_tap(work, slot, position, place);
    for (int corner = 0; corner < 1 << work->window.rank; corner++) {
        double weight = work->mask ? work->mask[slot * work->positions + position] : 1;
        int64_t pixel = 0;
        for (int i = 0; i < work->window.rank; i++) {
            double x = floor(place[i]) + (corner >> i & 1);
            int64_t size = work->window.axes[i].image;
            pixel = pixel >= 0 && x >= 0 && x < (double)size ? pixel * size + (int64_t)x : -1;
            weight *= isinf(x) ? 0 : 1 - fabs(x - place[i]);
        }
        for (int64_t c = 0; c < channels; c++)
            row[(group * channels + c) * work->taps + tap] +=
                weight * (pixel < 0 ? 0 : planes[c * work->pixels + pixel]);
    }
}

static void deform_task(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct deforming *work = context;
    for (int64_t i = begin; i < end; i++) {
        double *row = work->samples + i * work->channels * work->taps;
        memset(row, 0, (size_t)(work->channels * work->taps) * sizeof *row);
        for (int64_t slot = 0; work->channels && slot < work->groups * work->taps; slot++)
            sample_tap(work, slot / work->taps, slot % work->taps, work->first + i, row);
    }
}

static bool deform_run(struct op_run *run)
{
    enum { STRIP = 512 }; /* positions that are sampled at a time */
    const struct deform *op = run->params;
    const struct shape *x = &run->in[0]->shape, *w = &run->in[WEIGHTS]->shape;
    struct deforming work = { .window = window_between(&op->conv.window, x, &run->out[0]->shape, w),
                              .channels = x->dims[1],
                              .groups = op->offset_groups,
                              .taps = shape_product(w, 2, w->rank),
                              .positions = shape_product(&run->out[0]->shape, 2, x->rank),
                              .pixels = shape_product(x, 2, x->rank),
                              .in = op_input_as(run, 0, DTYPE_F64),
                              .offsets = op_input_as(run, OFFSETS, DTYPE_F64),
                              .mask = op_input_as(run, MASK, DTYPE_F64) };
    const double *weights = op_input_as(run, WEIGHTS, DTYPE_F64),
                 *bias = op_input_as(run, BIAS, DTYPE_F64);
    double *out = op_output_as(run, 0, DTYPE_F64);
    int64_t row = work.channels * work.taps, m = w->dims[0] / op->conv.groups,
            k = row / op->conv.groups;
    work.samples = op_scratch(run, row, STRIP * sizeof(double));
    for (; work.image < x->dims[0] && !op_failed(run); work.image++) {
        for (work.first = 0; work.first < work.positions; work.first += STRIP) {
            int64_t n = min_i64(STRIP, work.positions - work.first);
            parallel_for(run->machine, n, parallel_tile(4 * row), deform_task, &work);
            for (int64_t group = 0; group < op->conv.groups; group++) {
                double *c =
                    out + (work.image * w->dims[0] + group * m) * work.positions + work.first;
                struct gemm gemm = gemm_dense(DTYPE_F64, m, n, k, weights + group * m * k, NULL, c);
                gemm.b = (struct matrix){ work.samples + group * k, row, .transposed = true };
                gemm.bias = (struct matrix){ .data = bias ? bias + group * m : NULL, .stride = 1 };
                gemm.c_stride = work.positions;
                if (!gemm_run(run->machine, &gemm, run->error))
                    return false;
            }
        }
    }
    return true;
}

static double deform_cost(const struct op_infer *infer)
{
    return conv_cost_of(infer->out[0], infer->in[WEIGHTS]);
}

static void deform_describe(const struct op_infer *infer, struct text *text)
{
    conv_describe_with(infer->params, infer->in[WEIGHTS], text);
}

/* clang-format off */
const struct op_def col2im_ops[] = {
    { .name = "Col2Im", .since = 18, .inputs = { 3, 3 }, .types = TYPES_NUMBER | TYPE(BOOL),
      OP_PARAMS(struct window_params, fold_parse), .infer = fold_infer, .run = fold_run },
    { .name = "DeformConv", .traits = TRAIT_ABSORBS_NORM,
      .since = 19, .inputs = { 3, 5 }, .types = TYPES_FLOAT,
      .same_type = INPUTS_ALL, OP_PARAMS(struct deform, deform_parse), .infer = deform_infer,
      .run = deform_run, .cost = deform_cost, .describe = deform_describe },
    { 0 },
};
/* clang-format on */
