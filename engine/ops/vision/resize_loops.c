/* Computes Resize one axis at a time, from a table of sources and weights for each. */
#include <math.h>

#include "engine/base/simd.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/layout/movers.h"
#include "engine/ops/vision/resize.h"

/* Where output position `x` lies in the input. */
static double coordinate(const struct resize *op, const struct resize_axis *axis, double x)
{
    double last = (double)(axis->from - 1), from = (double)axis->from, to = (double)axis->to;
    double half = op->transform == RESIZE_ASYMMETRIC ? 0 : 0.5;
    double scaled = (x + half) * axis->bottom / axis->top, width = from * axis->top / axis->bottom;
    /* A float scale such as 0.6 is a little off, which must not move a choice by a whole pixel. */
    if (axis->bottom == 1 && op->mode == RESIZE_NEAREST && scaled < 0x1p22)
        scaled = (float)scaled;
    if (axis->bottom == 1 && width < 0x1p22)
        width = (float)width;

    switch (op->transform) {
    case RESIZE_HALF_PIXEL:
        return scaled - 0.5;
    case RESIZE_HALF_PIXEL_SYMMETRIC:
        return from / 2 * (1 - to / width) + scaled - 0.5;
    case RESIZE_PYTORCH_HALF_PIXEL:
        return to > 1 ? scaled - 0.5 : 0;
    case RESIZE_ALIGN_CORNERS:
        return to > 1 ? x * last / (to - 1) : 0;
    case RESIZE_CROP:
        return to > 1 ? axis->start * last + x * (axis->end - axis->start) * last / (to - 1)
                      : (axis->start + axis->end) * last / 2;
    default:
        return scaled;
    }
}

static double nearest_pixel(const struct resize *op, const struct resize_axis *axis, double x)
{
    switch (op->rounding) {
    case RESIZE_HALF_DOWN:
        return ceil(x - 0.5);
    case RESIZE_HALF_UP:
        return floor(x + 0.5);
    case RESIZE_BY_DIRECTION:
        return axis->top < axis->bottom ? ceil(x) : floor(x);
    default:
        return op->rounding == RESIZE_CEIL ? ceil(x) : floor(x);
    }
}

static bool resize_table(struct op_run *run, const struct resize_axis *axis,
                         struct resize_table *table)
{
    const struct resize *op = run->params;
    double stretch = op->antialias ? fmax(1, axis->bottom / axis->top) : 1;
    int64_t reach = (int64_t)ceil(stretch * (op->mode == RESIZE_CUBIC ? 2 : 1));
    int64_t taps = table->taps = op->mode == RESIZE_NEAREST ? 1 : 2 * reach;
    table->sources = op_scratch(run, axis->to, (size_t)taps * sizeof(int64_t));
    table->weights = op_scratch(run, axis->to, (size_t)taps * sizeof(double));
    table->outside = op_scratch(run, axis->to, sizeof(bool));
    if (op_failed(run))
        return false;

    for (int64_t i = 0; i < axis->to; i++) {
        double x = coordinate(op, axis, (double)i), sum = 0, *weights = table->weights + i * taps;
        table->outside[i] =
            op->transform == RESIZE_CROP && !(x >= 0 && x <= (double)axis->from - 1);
        x = table->outside[i] ? 0 : x;
        int64_t first =
            taps == 1 ? (int64_t)nearest_pixel(op, axis, x) : (int64_t)floor(x) + 1 - reach;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t source = clamp_i64(first + tap, 0, axis->from - 1);
            double distance = ((double)(first + tap) - x) / stretch;
            weights[tap] = op->mode == RESIZE_CUBIC ? cubic_weight(distance, op->cubic_a)
                                                    : fmax(0, 1 - fabs(distance));
            if (op->exclude_outside && source != first + tap)
                weights[tap] = 0;
            table->sources[i * taps + tap] = source;
            sum += weights[tap];
        }
        for (int64_t tap = 0; sum != 0 && tap < taps; tap++)
            weights[tap] /= sum;
    }
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `real` is a type */
#define DEFINE_BLEND(real) \
    ALWAYS_INLINE void blend_one_##real(real *restrict target, const real *source, \
                                        const int64_t *sources, const real *weights, int64_t taps, \
                                        int64_t inner) \
    { \
        for (int64_t k = 0; k < inner; k++) \
            target[k] = weights[0] * source[sources[0] * inner + k] + \
                        weights[1] * source[sources[1] * inner + k]; \
        for (int64_t tap = 2; tap < taps; tap++) \
            for (int64_t k = 0; k < inner; k++) \
                target[k] += weights[tap] * source[sources[tap] * inner + k]; \
    } \
    SIMD_CLONES static void blend_##real(void *context, int64_t begin, int64_t end, int thread) \
    { \
        (void)thread; \
        const struct blend_job *pass = context; \
        const int64_t *sources = pass->sources; \
        const real *weights = pass->weights; \
        int64_t to = pass->to, inner = pass->inner, taps = pass->taps; \
        for (int64_t row = begin / to; row * to < end; row++) { \
            const real *source = (const real *)pass->source + row * pass->from * inner; \
            real *target = (real *)pass->target + row * to * inner; \
            int64_t i = max_i64(begin - row * to, 0), stop = min_i64(end - row * to, to); \
            for (; inner == 1 && taps == 2 && i < stop; i++) \
                blend_one_##real(target + i, source, sources + 2 * i, weights + 2 * i, 2, 1); \
            for (; inner == 1 && i < stop; i++) \
                blend_one_##real(target + i, source, sources + i * taps, weights + i * taps, taps, \
                                 1); \
            for (; i < stop; i++) \
                blend_one_##real(target + i * inner, source, sources + i * taps, \
                                 weights + i * taps, taps, inner); \
        } \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_BLEND(float)
DEFINE_BLEND(double)

static bool run_pass(struct op_run *run, const struct resize_table *table, int axis,
                     const struct value *source, struct value *target)
{
    struct axis_split split = split_at(&source->shape, axis, axis + 1);
    int64_t to = target->shape.dims[axis], entries = to * table->taps;
    if (table->taps == 1)
        return op_take_rows(run, target, source, table->sources, to, split.size, split.inner);
    size_t size = dtype_size(source->dtype);
    void *weights = op_scratch(run, entries, size);
    if (!weights)
        return false;
    convert(source->dtype, weights, DTYPE_F64, table->weights, entries);
    struct blend_job job = { .target = target->data,
                             .source = source->data,
                             .sources = op_table(run, table->sources, entries, sizeof(int64_t)),
                             .weights = op_table(run, weights, entries, size),
                             .dtype = source->dtype,
                             .outer = split.outer,
                             .from = split.size,
                             .to = to,
                             .inner = split.inner,
                             .taps = table->taps };
    if (run->machine->offload)
        return offload_run(run->machine, JOB_blend, &job);
    parallel_for(run->machine, split.outer * to, parallel_tile(split.inner),
                 job.dtype == DTYPE_F32 ? blend_float : blend_double, &job);
    return true;
}

static struct value *extrapolated(struct op_run *run, struct value *data, int axis,
                                  const bool *outside)
{
    const struct resize *op = run->params;
    if (!dtype_in(data->dtype, TYPES_REAL) || op->transform != RESIZE_CROP)
        return data;
    struct shape column = data->shape;
    for (int i = 0; i < column.rank; i++)
        column.dims[i] = i == axis ? column.dims[i] : 1;
    const struct value *mask = value_lend(
        run->arena,
        tensor_from(machine_host_pool(run->machine), DTYPE_BOOL, &column, outside, run->error),
        run->error);
    return APPLY(run, "Where", mask, op_scalar(run, data->dtype, op->extrapolation), data);
}

void round_for_type(double *numbers, int64_t count, enum dtype dtype)
{
    for (int64_t i = 0; dtype_is_integer(dtype) && i < count; i++)
        numbers[i] =
            fmin(fmax(rint(numbers[i]), dtype_table[dtype].lowest), dtype_table[dtype].highest);
}

/* Shrinking comes first. The innermost axis does not vectorise, so it gets the least data. */
static int order_passes(const struct resize_axis *axes, int rank, int *order)
{
    int count = 0;
    for (int i = 0; i < rank; i++)
        if (axes[i].to < axes[i].from)
            order[count++] = i;
    for (int i = rank - 1; i >= 0; i--)
        if (axes[i].to >= axes[i].from && resize_axis_changes(&axes[i]))
            order[count++] = i;
    return count;
}

bool resize_run(struct op_run *run)
{
    const struct resize *op = run->params;
    struct value *out = run->out[0];
    struct resize_axis axes[MAX_RANK];
    struct resize_table tables[MAX_RANK];
    int order[MAX_RANK];
    resize_axes(run, axes);
    int passes = order_passes(axes, out->shape.rank, order);
    if (!passes)
        return run_as_view(run);

    enum dtype dtype = dtype_compute(out->dtype) == DTYPE_F32 ? DTYPE_F32 : DTYPE_F64;
    dtype = op->mode == RESIZE_NEAREST ? out->dtype : dtype;
    struct value *data = op_convert(run, run->in[0], dtype);
    for (int i = 0; data && i < passes; i++) {
        struct shape shape = data->shape;
        shape.dims[order[i]] = axes[order[i]].to;
        struct value *next =
            i == passes - 1 && dtype == out->dtype ? out : op_tensor(run, dtype, &shape);
        if (!next || !resize_table(run, &axes[order[i]], &tables[i]) ||
            !run_pass(run, &tables[i], order[i], data, next))
            return false;
        if (machine_cancelled(run->machine))
            return error_interrupted(run->error);
        data = next;
    }
    for (int i = 0; data && i < passes; i++)
        data = extrapolated(run, data, order[i], tables[i].outside);
    if (data && data->dtype != out->dtype)
        round_for_type(data->data, data->count, out->dtype);
    return data && op_output_set(run, 0, data);
}
