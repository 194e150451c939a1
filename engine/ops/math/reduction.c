/* The Reduce operators, ArgMax and ArgMin, and Softmax with its relatives. */
#include "engine/ops/math/reduction.h"

#include <math.h>

#include "engine/kernels/array/softmax.h"
#include "engine/kernels/array/strided.h"
#include "engine/ops/math/elementwise_loops.h"

static bool reduce_parse(struct op_parse *parse)
{
    struct reduce *op = parse->params;
    *op = *(const struct reduce *)parse->data;
    bool is_sum = op->reduction == REDUCTION_SUM && op->finish == FINISH_NONE;
    int input_since = is_sum ? 13 : 18;
    op->keep_dims = attr_flag(parse, "keepdims", true);
    op->axes = attr_ints(parse, "axes");
    if (parse->opset < input_since)
        return parse->node->input_count == 1 ||
               op_fail(parse, ERROR_ATTRIBUTE, "axes are an attribute until opset %d, not an input",
                       input_since);
    op->none_if_empty = attr_flag(parse, "noop_with_empty_axes", false);
    return !op->axes.given ||
           op_fail(parse, ERROR_ATTRIBUTE, "axes are an input from opset %d on, not an attribute",
                   input_since);
}

static void set_reduced_dims(struct fact *out, const struct fact *in, const bool *reduced,
                             bool keep_dims)
{
    out->rank = 0;
    for (int i = 0; i < in->rank; i++)
        if (!reduced[i] || keep_dims)
            out->dims[out->rank++] = reduced[i] ? dim_of(1) : in->dims[i];
}

/* dim_min and dim_max take named axes to be at least 1, as they do for Min and Max. */
static struct dim join_dims(struct arena *arena, enum reduction reduction, struct dim a,
                            struct dim b)
{
    return reduction == REDUCTION_SUM       ? dim_add(arena, a, b)
           : reduction == REDUCTION_PRODUCT ? dim_multiply(arena, a, b)
           : reduction == REDUCTION_MIN     ? dim_min(arena, a, b)
           : reduction == REDUCTION_MAX     ? dim_max(arena, a, b)
                                            : dim_unknown();
}

/* Exporters count elements with a product of a shape, and pad to the greatest of some sizes. */
static void reduce_elements(struct op_infer *infer, const bool *reduced)
{
    const struct reduce *op = infer->params;
    const struct fact *in = infer->in[0];
    struct shape shape;
    if (!in->elements || in->value || op->finish != FINISH_NONE || !fact_shape(in, &shape) ||
        op->reduction == REDUCTION_SUM_ABS || op->reduction == REDUCTION_SUM_SQUARES ||
        !shape_product(&shape, 0, shape.rank))
        return;
    struct dim *elements = infer_elements(infer, infer->out[0]);
    int64_t index[MAX_RANK] = { 0 };
    for (const struct dim *x = in->elements; elements; x++) {
        int64_t at = 0;
        bool first = true;
        for (int i = 0; i < shape.rank; i++) {
            at = reduced[i] ? at : at * shape.dims[i] + index[i];
            first &= !reduced[i] || !index[i];
        }
        elements[at] = first ? *x : join_dims(infer->arena, op->reduction, elements[at], *x);
        if (!shape_next(&shape, index))
            break;
    }
}

static bool reduce_infer(struct op_infer *infer)
{
    const struct reduce *op = infer->params;
    const struct fact *in = infer->in[0];
    struct fact *out = infer->out[0];
    if (!infer_expect_type(infer, 1, TYPES_INDEX) || !infer_expect_rank(infer, 1, 0, 1))
        return false;
    struct dim_list axes = infer_list(infer, 1, &op->axes);
    bool all = !axes.count && !op->none_if_empty, reduced[MAX_RANK] = { false };
    if (all && !op->keep_dims)
        out->rank = 0;
    if (in->rank == RANK_UNKNOWN)
        return true;
    if (!axes.known) {
        if (op->keep_dims || (axes.count >= 0 && axes.count <= in->rank))
            fact_set_rank(out, in->rank - (op->keep_dims ? 0 : (int)axes.count));
        return true;
    }
    for (int i = 0; i < in->rank; i++)
        reduced[i] = all;
    for (int64_t i = 0; i < axes.count; i++) {
        int axis;
        if (!infer_axis(infer, axes.items[i].size, in->rank ? in->rank : 1, &axis))
            return false;
        reduced[axis] = true;
        if (!in->rank)
            infer_nonstandard_if_unforeseen(
                infer, "input 0 is a scalar, and is reduced as if it had one axis");
    }
    set_reduced_dims(out, in, reduced, op->keep_dims);
    reduce_elements(infer, reduced);
    return true;
}

static void reduce_describe(const struct op_infer *infer, struct text *text)
{
    const struct reduce *op = infer->params;
    const struct value *given = infer->in_count > 1 && infer->in[1] ? infer->in[1]->value : NULL;
    if (given && given->kind == VALUE_TENSOR && given->dtype == DTYPE_I64 && given->count)
        text_printf(text, "axes %s", label_ints(given->data, given->count).text);
    else if (op->axes.count)
        text_printf(text, "axes %s", label_ints(op->axes.items, op->axes.count).text);
}

/* The reduction of no elements. */
static double identity_of(enum reduction reduction, enum dtype dtype)
{
    if (reduction == REDUCTION_MIN)
        return dtype_is_float(dtype) ? INFINITY : dtype_table[dtype].highest;
    if (reduction == REDUCTION_MAX)
        return dtype_is_float(dtype) ? -INFINITY : dtype_table[dtype].lowest;
    return reduction == REDUCTION_PRODUCT;
}

static struct value *filled(struct op_run *run, struct value *tensor, double number)
{
    const struct value *element = tensor ? op_scalar(run, tensor->dtype, number) : NULL;
    if (!element)
        return NULL;
    strided_fill(run->machine, tensor->data, element->data, dtype_size(tensor->dtype),
                 tensor->count);
    return tensor;
}

struct value *op_reduce(struct op_run *run, enum reduction reduction, const struct value *tensor,
                        const bool *reduced)
{
    if (!tensor)
        return NULL;
    struct shape shape = tensor->shape;
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = reduced[i] ? 1 : shape.dims[i];
    struct value *result = op_tensor(run, dtype_compute(tensor->dtype), &shape);
    if (!result || !tensor->count)
        return filled(run, result, identity_of(reduction, tensor->dtype));
    return reduce_axes(run->machine, reduction, result->data, tensor, reduced, run->error) ? result
                                                                                           : NULL;
}

/* A function of `x`, and of `y` if it takes two, in the shape and type of `x`. */
static struct value *mapped(struct op_run *run, enum elementwise_function function, struct value *x,
                            struct value *y)
{
    struct value *result = x ? op_tensor(run, x->dtype, &x->shape) : NULL;
    if (result)
        elementwise_apply(run->machine, function, &(struct elementwise_constants){ 0 }, x->dtype,
                          (struct value *[]){ x, y }, result);
    return result;
}

/* The greatest element is taken out first, so that nothing overflows. */
static struct value *log_sum_exp(struct op_run *run, struct value *x, const bool *reduced)
{
    struct value *peaks =
        mapped(run, ELEMENTWISE_FiniteOrZero, op_reduce(run, REDUCTION_MAX, x, reduced), NULL);
    struct value *terms =
        mapped(run, ELEMENTWISE_Exp, mapped(run, ELEMENTWISE_Sub, x, peaks), NULL);
    struct value *sums = op_reduce(run, REDUCTION_SUM, terms, reduced);
    return mapped(run, ELEMENTWISE_Add, mapped(run, ELEMENTWISE_Log, sums, NULL), peaks);
}

static struct value *finish(struct op_run *run, enum reduce_finish how, struct value *sums)
{
    if (!sums || !sums->count || how == FINISH_NONE)
        return sums;
    if (how != FINISH_MEAN)
        return mapped(run, how == FINISH_ROOT ? ELEMENTWISE_Sqrt : ELEMENTWISE_Log, sums, NULL);
    int64_t terms = run->in[0]->count / sums->count;
    if (!terms && !dtype_is_float(sums->dtype))
        return sums;
    return mapped(run, ELEMENTWISE_Div, sums, op_scalar(run, sums->dtype, (double)terms));
}

static bool reduce_run(struct op_run *run)
{
    const struct reduce *op = run->params;
    const struct value *in = run->in[0];
    bool reduced[MAX_RANK];
    reduce_mark_axes(op, op_ints(run, 1, &op->axes), in->shape.rank, reduced);
    if (!in->count && op->finish == FINISH_NONE) /* the ends of the range are the type's own */
        return filled(run, op_output_new(run, 0, NULL), identity_of(op->reduction, in->dtype));

    bool is_real = op->finish != FINISH_NONE && op->finish != FINISH_MEAN;
    enum dtype dtype = is_real && !dtype_is_float(in->dtype) ? DTYPE_F64 : dtype_compute(in->dtype);
    if (op->finish == FINISH_LOG_OF_EXP)
        return op_output_set(run, 0, log_sum_exp(run, op_convert(run, in, dtype), reduced));
    bool as_it_is =
        run->machine->offload ? dtype_in(in->dtype, GPU_HALVES) : dtype == dtype_compute(in->dtype);
    const struct value *x = as_it_is ? in : op_convert(run, in, dtype);
    return op_output_set(run, 0,
                         finish(run, op->finish, op_reduce(run, op->reduction, x, reduced)));
}

static bool arg_parse(struct op_parse *parse)
{
    struct arg_reduce *op = parse->params;
    op->reduction = *(const enum reduction *)parse->data;
    op->axis = attr_int(parse, "axis", 0);
    op->keep_dims = attr_flag(parse, "keepdims", true);
    op->last = parse->opset >= 12 && attr_flag(parse, "select_last_index", false);
    return true;
}

static bool arg_infer(struct op_infer *infer)
{
    const struct arg_reduce *op = infer->params;
    const struct fact *in = infer->in[0];
    bool reduced[MAX_RANK] = { false };
    int axis;
    infer->out[0]->dtype = DTYPE_I64;
    if (in->rank == RANK_UNKNOWN)
        return true;
    if (!infer_axis(infer, op->axis, in->rank, &axis))
        return false;
    if (dim_is(in->dims[axis], 0))
        return infer_fail_on_axis(infer, axis, "axis %d is empty, so no element is the %s", axis,
                                  op->reduction == REDUCTION_MAX ? "greatest" : "least");
    reduced[axis] = true;
    set_reduced_dims(infer->out[0], in, reduced, op->keep_dims);
    return true;
}

static bool locate_extremes(struct op_run *run, enum reduction reduction, struct axis_split split,
                            bool last, int64_t *positions)
{
    const struct value *x = op_view(run, run->in[0], SHAPE(split.outer, split.size, split.inner));
    if (run->machine->offload)
        x = op_convert(run, x, dtype_compute(run->in[0]->dtype));
    const struct value *extremes = op_reduce(run, reduction, x, (bool[MAX_RANK]){ false, true });
    if (extremes)
        reduce_locate(run->machine, positions, x, split, extremes->data, last);
    return extremes && !machine_cancelled(run->machine);
}

static bool arg_run(struct op_run *run)
{
    const struct arg_reduce *op = run->params;
    const struct shape *shape = &run->in[0]->shape;
    int axis = axis_position(op->axis, shape->rank);
    return locate_extremes(run, op->reduction, split_at(shape, axis, axis + 1), op->last,
                           run->out[0]->data);
}

/* Before opset 13 everything from the axis on is flattened; since then it is that axis alone. */
static bool softmax_parse(struct op_parse *parse)
{
    struct softmax *op = parse->params;
    op->flatten = parse->opset < 13;
    op->axis = attr_int(parse, "axis", op->flatten ? 1 : -1);
    op->logarithm = parse->data != NULL;
    return true;
}

/* Opset 1 sets no range for the axis, and one past the last leaves rows of one element. */
static bool softmax_infer(struct op_infer *infer)
{
    const struct softmax *op = infer->params;
    int axis, rank = infer->in[0]->rank;
    return (rank == RANK_UNKNOWN || (infer->opset < 11 && op->axis == rank) ||
            infer_axis(infer, op->axis, rank, &axis)) &&
           infer_like_input(infer);
}

static struct axis_split softmax_split(const struct op_run *run)
{
    const struct softmax *op = run->params;
    const struct shape *shape = &run->in[0]->shape;
    int axis = axis_position(op->axis, shape->rank);
    return split_at(shape, axis, op->flatten ? shape->rank : axis + 1);
}

static bool softmax_run(struct op_run *run)
{
    const struct softmax *op = run->params;
    enum dtype dtype = op_kernel_type(run);
    const void *x = op_input_as(run, 0, dtype);
    void *y = op_output_as(run, 0, dtype);
    if (!op_failed(run))
        softmax_along(run->machine, dtype, y, x, softmax_split(run), op->logarithm);
    return !op_failed(run);
}

static bool hardmax_run(struct op_run *run)
{
    struct axis_split split = softmax_split(run);
    int64_t *positions = op_scratch(run, split.outer * split.inner, sizeof *positions);
    if (!locate_extremes(run, REDUCTION_MAX, split, false, positions) ||
        !filled(run, run->out[0], 0))
        return false;
    for (int64_t i = 0; i < split.outer * split.inner; i++) {
        int64_t at = (i / split.inner * split.size + positions[i]) * split.inner + i % split.inner;
        convert(run->out[0]->dtype, tensor_at(run->out[0], at), DTYPE_F64, &(double){ 1 }, 1);
    }
    return true;
}

/* clang-format off */
#define REDUCE(op, allowed, how, then, further_traits) \
    { .name = #op, .since = 1, .inputs = { 1, 2 }, .types = (allowed), \
      .flags = OP_MAKES_OUTPUTS | OP_LENIENT, \
      .data = &(const struct reduce){ .reduction = REDUCTION_##how, .finish = FINISH_##then }, \
      OP_PARAMS(struct reduce, reduce_parse), .infer = reduce_infer, .run = reduce_run, \
      .traits = TRAIT_REDUCES | (further_traits), \
      .describe = reduce_describe, .gpu_types = GPU_NUMBERS, .host_inputs = INPUT(1) }
#define ARG(op, how) \
    { .name = #op, .since = 1, .inputs = { 1, 1 }, .types = TYPES_NUMBER | TYPE(BOOL), \
      .data = &(const enum reduction){ REDUCTION_##how }, .gpu_types = GPU_NUMBERS, \
      .traits = TRAIT_PICKS_EXTREMES, \
      OP_PARAMS(struct arg_reduce, arg_parse), .infer = arg_infer, .run = arg_run }
#define SOFTMAX(op, ...) \
    { .name = #op, .since = 1, .inputs = { 1, 1 }, .types = TYPES_FLOAT, \
      OP_PARAMS(struct softmax, softmax_parse), .infer = softmax_infer, __VA_ARGS__ }

const struct op_def reduction_ops[] = {
    REDUCE(ReduceL1, TYPES_NUMBER, SUM_ABS, NONE, 0),
    REDUCE(ReduceL2, TYPES_NUMBER, SUM_SQUARES, ROOT, 0),
    REDUCE(ReduceLogSum, TYPES_NUMBER, SUM, LOG, TRAIT_HAS_POLE),
    REDUCE(ReduceLogSumExp, TYPES_NUMBER, SUM, LOG_OF_EXP, TRAIT_EXPONENTIATES),
    REDUCE(ReduceMax, TYPES_NUMBER | TYPE(BOOL), MAX, NONE, TRAIT_PICKS_EXTREMES),
    REDUCE(ReduceMean, TYPES_NUMBER, SUM, MEAN, 0),
    REDUCE(ReduceMin, TYPES_NUMBER | TYPE(BOOL), MIN, NONE, TRAIT_PICKS_EXTREMES),
    REDUCE(ReduceProd, TYPES_NUMBER, PRODUCT, NONE, 0),
    REDUCE(ReduceSum, TYPES_NUMBER, SUM, NONE, 0),
    REDUCE(ReduceSumSquare, TYPES_NUMBER, SUM_SQUARES, NONE, 0),
    ARG(ArgMax, MAX),
    ARG(ArgMin, MIN),
    SOFTMAX(Softmax, .run = softmax_run, .gpu_types = GPU_FLOATS,
            .traits = TRAIT_SOFTMAX | TRAIT_EXPONENTIATES),
    SOFTMAX(LogSoftmax, .run = softmax_run, .data = "logarithm", .gpu_types = GPU_FLOATS,
            .traits = TRAIT_SOFTMAX),
    SOFTMAX(Hardmax, .run = hardmax_run),
    { 0 },
};
/* clang-format on */
