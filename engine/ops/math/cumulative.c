/* Running sums, products and log-sum-exps along an axis. */
#include <math.h>

#include "engine/kernels/array/reduce.h"
#include "engine/ops/run.h"

enum { STRIP = 256 };

struct cumulative {
    bool product, exclusive, reverse;
};

static bool cumulative_parse(struct op_parse *parse)
{
    struct cumulative *op = parse->params;
    op->product = parse->data != NULL;
    op->exclusive = attr_flag(parse, "exclusive", false);
    op->reverse = attr_flag(parse, "reverse", false);
    return true;
}

static bool cumulative_infer(struct op_infer *infer)
{
    if (!infer_expect_type(infer, 1, TYPES_INDEX) || !infer_expect_single(infer, 1))
        return false;
    struct dim given = infer_single(infer, 1, dim_unknown());
    int axis, rank = infer->in[0]->rank;
    return (rank == RANK_UNKNOWN || !dim_known(given) ||
            infer_axis(infer, given.size, rank, &axis)) &&
           infer_like_input(infer);
}

struct job {
    struct cumulative op;
    struct axis_split split;
    const void *source;
    void *target;
};

/* An item is a strip of neighbouring columns, which advance together. */
#define DEFINE_STRIPS(name, type) \
    static void name(void *context, int64_t begin, int64_t end, int thread) \
    { \
        (void)thread; \
        const struct job *job = context; \
        int64_t size = job->split.size, inner = job->split.inner; \
        int64_t strips = ceil_divide(inner, STRIP), step = job->op.reverse ? -inner : inner; \
        for (int64_t strip = begin; strip < end; strip++) { \
            int64_t column = strip % strips * STRIP, width = min_i64(STRIP, inner - column); \
            int64_t at = \
                (strip / strips * size + (job->op.reverse ? size - 1 : 0)) * inner + column; \
            const type *x = job->source; \
            type *y = job->target; \
            for (int64_t i = at; i < at + width; i++) \
                y[i] = job->op.exclusive ? job->op.product : x[i]; \
            int64_t lag = job->op.exclusive ? 0 : step; \
            for (int64_t k = 1; k < size; k++, at += step) \
                for (int64_t i = at; i < at + width; i++) \
                    y[i + step] = job->op.product ? y[i] * x[i + lag] : y[i] + x[i + lag]; \
        } \
    }

DEFINE_STRIPS(real_strips, double)
DEFINE_STRIPS(integer_strips, uint64_t)

static bool cumulative_run(struct op_run *run)
{
    const struct value *x = run->in[0];
    int axis = axis_position(op_int(run, 1, 0), x->shape.rank);
    enum dtype dtype = dtype_is_float(x->dtype) ? DTYPE_F64 : dtype_compute(x->dtype);
    struct axis_split split = split_at(&x->shape, axis, axis + 1);
    struct job job = { *(const struct cumulative *)run->params, split, op_input_as(run, 0, dtype),
                       op_output_as(run, 0, dtype) };
    if (!op_failed(run))
        parallel_for(run->machine, split.outer * ceil_divide(split.inner, STRIP),
                     parallel_tile(split.size * min_i64(split.inner, STRIP)),
                     dtype == DTYPE_F64 ? real_strips : integer_strips, &job);
    return !op_failed(run);
}

static bool log_sum_parse(struct op_parse *parse)
{
    *(int64_t *)parse->params = attr_int(parse, "axis", 0);
    return true;
}

static bool log_sum_infer(struct op_infer *infer)
{
    int axis, rank = infer->in[0]->rank;
    return (rank == RANK_UNKNOWN ||
            infer_axis(infer, *(const int64_t *)infer->params, rank, &axis)) &&
           infer_like_input(infer);
}

/* log(exp(a) + exp(b)). Equal infinities must not be subtracted. */
static double log_add(double a, double b)
{
    return a == b ? a + M_LN2 : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

/* An item is one column. */
static void log_sum_columns(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct job *job = context;
    int64_t size = job->split.size, inner = job->split.inner;
    for (int64_t column = begin; column < end; column++) {
        int64_t first = column / inner * size * inner + column % inner;
        const double *x = (const double *)job->source + first;
        double *y = (double *)job->target + first, sum = -INFINITY;
        for (int64_t k = 0; k < size; k++)
            y[k * inner] = sum = log_add(sum, x[k * inner]);
    }
}

static bool log_sum_run(struct op_run *run)
{
    const struct shape *shape = &run->in[0]->shape;
    int axis = axis_position(*(const int64_t *)run->params, shape->rank);
    struct job job = { .split = split_at(shape, axis, axis + 1),
                       .source = op_input_as(run, 0, DTYPE_F64),
                       .target = op_output_as(run, 0, DTYPE_F64) };
    if (!op_failed(run))
        parallel_for(run->machine, job.split.outer * job.split.inner, parallel_tile(job.split.size),
                     log_sum_columns, &job);
    return !op_failed(run);
}

/* clang-format off */
#define CUMULATIVE(op, opset, ...) \
    { .name = #op, .since = (opset), .inputs = { 2, 2 }, .types = TYPES_NUMBER, \
      OP_PARAMS(struct cumulative, cumulative_parse), .infer = cumulative_infer, \
      .run = cumulative_run, __VA_ARGS__ }

const struct op_def cumulative_ops[] = {
    CUMULATIVE(CumSum, 11, ),
    CUMULATIVE(CumProd, 26, .data = "product"),
    { .name = "LogCumSumExp", .traits = TRAIT_EXPONENTIATES,
      .since = 29, .inputs = { 1, 1 }, .types = TYPES_FLOAT, OP_PARAMS(int64_t, log_sum_parse),
      .infer = log_sum_infer, .run = log_sum_run },
    { 0 },
};
/* clang-format on */
