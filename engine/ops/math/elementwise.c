/* Operators whose every output element is a function of the matching input elements. */
#include "engine/ops/math/elementwise.h"

#include <float.h>
#include <string.h>

#include "engine/base/simd.h"
#include "engine/ops/math/elementwise_loops.h"
#include "engine/ops/math/elementwise_symbolic.h"
#include "engine/ops/run.h"

/* A row's function, and the attributes that are its `alpha` and `beta`. */
struct row {
    enum elementwise_function function;
    struct {
        const char *name;
        float fallback;
    } alpha, beta;
};

static bool elementwise_parse(struct op_parse *parse)
{
    const struct row *row = parse->data;
    struct elementwise *op = parse->params;
    op->function = row->function;
    if (row->alpha.name)
        op->constants.alpha = attr_float(parse, row->alpha.name, row->alpha.fallback);
    if (row->beta.name)
        op->constants.beta = attr_float(parse, row->beta.name, row->beta.fallback);
    op->has_axis = parse->opset < 7 && attr_given(parse, "axis");
    if (op->has_axis)
        op->axis = attr_int(parse, "axis", 0);
    return true;
}

static bool gelu_parse(struct op_parse *parse)
{
    struct elementwise *op = parse->params;
    op->function =
        ATTR_CHOICE(parse, "approximate", "none", "tanh") ? ELEMENTWISE_GeluTanh : ELEMENTWISE_Gelu;
    return true;
}

static bool mod_parse(struct op_parse *parse)
{
    struct elementwise *op = parse->params;
    op->function = attr_flag(parse, "fmod", false) ? ELEMENTWISE_Fmod : ELEMENTWISE_Mod;
    return true;
}

static bool shift_parse(struct op_parse *parse)
{
    struct elementwise *op = parse->params;
    op->function = ATTR_CHOICE(parse, "direction", "LEFT", "RIGHT") ? ELEMENTWISE_ShiftRight
                                                                    : ELEMENTWISE_ShiftLeft;
    return attr_require(parse, "direction");
}

static bool is_inf_parse(struct op_parse *parse)
{
    struct elementwise *op = parse->params;
    op->function = ELEMENTWISE_IsInf;
    op->constants.alpha = attr_flag(parse, "detect_negative", true);
    op->constants.beta = attr_flag(parse, "detect_positive", true);
    return true;
}

/* How many axes of size 1 an old opset appends to input 1. PRelu's slope went by channel. */
static int64_t legacy_padding(const struct elementwise *op, int opset, int rank, int second_rank)
{
    if (op->function == ELEMENTWISE_PRelu && opset < 7 && second_rank == 1 && rank > 1)
        return rank - 2;
    return op->has_axis ? rank - second_rank - axis_position(op->axis, rank) : 0;
}

static bool binary_infer(struct op_infer *infer)
{
    const struct elementwise *op = infer->params;
    if (infer->opset >= 7 || !infer_ranked(infer))
        return infer_broadcast(infer);
    const struct fact *a = infer->in[0], *b = infer->in[1];
    int axis;
    if (op->has_axis && !infer_axis(infer, op->axis, a->rank, &axis))
        return false;
    int64_t padding = legacy_padding(op, infer->opset, a->rank, b->rank);
    if (padding < 0)
        return op_fail(infer, ERROR_SHAPE, "input 1 has too many axes to start at axis %d",
                       (int)op->axis);
    struct dim dims[MAX_RANK];
    for (int i = 0; i < b->rank + padding; i++)
        dims[i] = i < b->rank ? b->dims[i] : dim_of(1);
    fact_set_dims(infer->out[0], a->rank, a->dims);
    return infer_broadcast_with(infer, infer->out[0], b->rank + (int)padding, dims);
}

static bool prelu_infer(struct op_infer *infer)
{
    if (infer->opset < 7)
        return binary_infer(infer);
    if (infer_expect_fits(infer, 1, infer->in[0]))
        return infer_like_input(infer);
    infer_nonstandard(infer, "the slope %s is wider than the input %s, and both are broadcast",
                      label_axes(infer->in[1]).text, label_axes(infer->in[0]).text);
    error_clear(infer->error);
    return infer_broadcast(infer);
}

static bool pow_infer(struct op_infer *infer)
{
    return infer_expect_type(infer, 1, TYPES_NUMBER) && binary_infer(infer);
}

static bool test_infer(struct op_infer *infer)
{
    infer->out[0]->dtype = DTYPE_BOOL;
    return infer->in_count == 1 ? infer_broadcast(infer) : binary_infer(infer);
}

static bool unary_run(struct op_run *run)
{
    const struct elementwise *op = run->params;
    elementwise_apply(run->machine, op->function, &op->constants, run->in[0]->dtype, run->in,
                      op_output_in_place(run));
    return true;
}

static bool apply_binary(struct op_run *run, enum dtype dtype)
{
    const struct elementwise *op = run->params;
    struct shape shape = run->in[1]->shape;
    for (int64_t i = legacy_padding(op, run->opset, run->in[0]->shape.rank, shape.rank); i > 0; i--)
        shape.dims[shape.rank++] = 1;
    struct value *inputs[] = { run->in[0], op_view(run, run->in[1], &shape) };
    if (inputs[1])
        elementwise_apply(run->machine, op->function, &op->constants, dtype, inputs,
                          op_output_in_place(run));
    return inputs[1] != NULL;
}

static bool binary_run(struct op_run *run)
{
    return apply_binary(run, run->in[0]->dtype);
}

static bool shift_run(struct op_run *run)
{
    struct elementwise op = *(const struct elementwise *)run->params;
    if (op.function == ELEMENTWISE_ShiftRight && dtype_in(run->in[0]->dtype, TYPES_SIGNED))
        op.function = ELEMENTWISE_ShiftRightSigned;
    elementwise_apply(run->machine, op.function, &op.constants, run->in[0]->dtype, run->in,
                      run->out[0]);
    return true;
}

static bool divide_run(struct op_run *run)
{
    struct ints divisors =
        dtype_is_integer(run->in[1]->dtype) ? op_ints(run, 1, NULL) : (struct ints){ 0 };
    for (int64_t i = 0; i < divisors.count; i++)
        if (!divisors.items[i])
            return op_fail_element(run, ERROR_VALUE, 1, i, "and integers cannot be divided by it");
    return !op_failed(run) && binary_run(run);
}

/* The exponent has a type of its own, which must lose nothing. Squares and cubes, as in every layer
 * norm and GELU of older exports, are products. */
static bool pow_run(struct op_run *run)
{
    const struct elementwise *op = run->params;
    enum dtype base = run->in[0]->dtype, exponent = run->in[1]->dtype;
    const struct value *single = run->in[1]->count == 1 ? op_on_host(run, run->in[1]) : NULL;
    double power = single ? tensor_f64(single, 0) : 0;
    if (dtype_is_float(base) && (power == 2 || power == 3)) {
        elementwise_apply(run->machine, power == 2 ? ELEMENTWISE_Square : ELEMENTWISE_Cube,
                          &op->constants, base, run->in, run->out[0]);
        return true;
    }
    bool alike = dtype_compute(base) == dtype_compute(exponent) ||
                 (dtype_is_integer(base) && dtype_is_integer(exponent));
    return apply_binary(run, alike ? base : DTYPE_F64);
}

static void equal_strings(void *restrict out, const void *const *in, int64_t count,
                          const void *params)
{
    (void)params;
    const struct string *x = in[0], *y = in[1];
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)out)[i] =
            x[i].length == y[i].length && memcmp(x[i].bytes, y[i].bytes, x[i].length) == 0;
}

static bool equal_run(struct op_run *run)
{
    if (run->in[0]->dtype != DTYPE_STRING)
        return binary_run(run);
    struct map map = { equal_strings,
                       NULL,
                       2,
                       { run->in[0], run->in[1] },
                       { DTYPE_STRING, DTYPE_STRING },
                       DTYPE_BOOL,
                       { .kind = MAP_CPU_ONLY } };
    map_run(run->machine, &map, run->out[0]);
    return true;
}

/* Folds the inputs from the left into `out`, in the compute class until the last step. */
static bool fold_inputs(struct op_run *run, struct value *out)
{
    const struct elementwise *op = run->params;
    enum dtype dtype = dtype_compute(out->dtype);
    struct value *partial[2] = { NULL, NULL }, *so_far = run->in[0];
    if (run->in_count == 1)
        map_convert(run->machine, out, so_far);
    for (int i = 1; i < run->in_count; i++) {
        if (i < run->in_count - 1 && !partial[i % 2] &&
            !(partial[i % 2] = op_tensor(run, dtype, &out->shape)))
            return false;
        struct value *next = i < run->in_count - 1 ? partial[i % 2] : out;
        elementwise_apply(run->machine, op->function, &op->constants, dtype,
                          (struct value *[]){ so_far, run->in[i] }, next);
        so_far = next;
    }
    return true;
}

static bool variadic_run(struct op_run *run)
{
    return fold_inputs(run, run->out[0]);
}

static bool mean_run(struct op_run *run)
{
    const struct elementwise *op = run->params;
    enum dtype dtype = dtype_compute(run->out[0]->dtype);
    struct value *inputs[] = { op_tensor(run, dtype, &run->out[0]->shape),
                               op_scalar(run, dtype, run->in_count) };
    if (op_failed(run) || !fold_inputs(run, inputs[0]))
        return false;
    elementwise_apply(run->machine, ELEMENTWISE_Div, &op->constants, dtype, inputs, run->out[0]);
    return true;
}

static bool clip_infer(struct op_infer *infer)
{
    return infer_expect_single(infer, 1) && infer_expect_single(infer, 2) &&
           infer_like_input(infer);
}

/* Bounds are attributes before opset 11. One that is left out is the end of the type's range. */
static struct value *clip_bound(struct op_run *run, int input, double attribute, double end)
{
    enum dtype dtype = run->in[0]->dtype;
    if (run->in[input])
        return op_view(run, run->in[input], SHAPE_SCALAR);
    return run->opset < 11 ? op_scalar(run, dtype_compute(dtype), attribute)
                           : op_scalar(run, dtype, end);
}

static bool clip_run(struct op_run *run)
{
    const struct elementwise *op = run->params;
    enum dtype dtype = run->in[0]->dtype;
    struct value *inputs[] = { run->in[0],
                               clip_bound(run, 1, op->constants.alpha, dtype_table[dtype].lowest),
                               clip_bound(run, 2, op->constants.beta, dtype_table[dtype].highest) };
    if (!op_failed(run))
        elementwise_apply(run->machine, op->function, &op->constants, dtype, inputs,
                          op_output_in_place(run));
    return !op_failed(run);
}

static bool where_infer(struct op_infer *infer)
{
    enum dtype x = infer->in[1]->dtype, y = infer->in[2]->dtype;
    infer->out[0]->dtype = x ? x : y;
    if (x && y && x != y)
        return op_fail(infer, ERROR_TYPE,
                       "input 1 is %s and input 2 is %s, and they must have one type",
                       dtype_name(x), dtype_name(y));
    return infer_broadcast(infer);
}

#define SELECT(type) \
    for (int64_t i = 0; i < count; i++) { \
        type x = ((const type *)xs)[i], y = ((const type *)ys)[i]; \
        ((type *)out)[i] = conditions[i] ? x : y; \
    }

SIMD_CLONES static void select_loop(void *restrict out, const void *const *in, int64_t count,
                                    const void *params)
{
    const uint8_t *conditions = in[0];
    const char *xs = in[1], *ys = in[2];
    size_t size = *(const size_t *)params;
    if (size == 4)
        SELECT(uint32_t)
    else if (size == 8)
        SELECT(uint64_t)
    else if (size == 2)
        SELECT(uint16_t)
    else
        for (size_t i = 0; i < (size_t)count; i++)
            memcpy((char *)out + i * size, (conditions[i] ? xs : ys) + i * size, size);
}

static bool where_run(struct op_run *run)
{
    enum dtype dtype = run->out[0]->dtype;
    size_t size = dtype_size(dtype);
    struct map map = { select_loop,
                       &size,
                       3,
                       { run->in[0], run->in[1], run->in[2] },
                       { DTYPE_BOOL, dtype, dtype },
                       dtype,
                       { .kind = MAP_SELECT } };
    map_run(run->machine, &map, run->out[0]);
    return true;
}

#define MAPS .flags = OP_EITHER_SIDE, .gpu_types = GPU_NUMBERS
#define PARSED_BY(parse) \
    OP_PARAMS(struct elementwise, parse), .symbolic = elementwise_symbolic, MAPS
#define COMPUTES(name, ...) \
    PARSED_BY(elementwise_parse), .data = &(const struct row) \
    { \
        .function = ELEMENTWISE_##name, __VA_ARGS__ \
    }
#define ONE(op, opset, allowed) \
    .name = #op, .since = (opset), .inputs = { 1, 1 }, .types = (allowed)
#define TWO(op, opset, allowed) \
    .name = #op, .since = (opset), .inputs = { 2, 2 }, .types = (allowed), .same_type = INPUT(1)

/* clang-format off */
#define UNARY(op, opset, allowed, ...) \
    { ONE(op, opset, allowed), .infer = infer_like_input, .run = unary_run, __VA_ARGS__ }
#define FLOAT(op, opset, ...) UNARY(op, opset, TYPES_FLOAT, COMPUTES(op, __VA_ARGS__))
#define BINARY(op, opset, allowed, function, ...) \
    { TWO(op, opset, allowed), .infer = binary_infer, .run = binary_run, COMPUTES(function, ), \
      __VA_ARGS__ }
#define COMPARISON(op, opset) \
    { TWO(op, opset, TYPES_NUMBER), .infer = test_infer, .run = binary_run, COMPUTES(op, ) }
#define FOLD(op, allowed, function, ...) \
    { .name = #op, .since = 1, .inputs = { 1, VARIADIC }, .types = (allowed), \
      .same_type = INPUTS_ALL, .infer = infer_broadcast, .run = variadic_run, \
      COMPUTES(function, ), __VA_ARGS__ }

const struct op_def elementwise_ops[] = {
    FLOAT(Acos, 7, ), FLOAT(Asin, 7, ), FLOAT(Atan, 7, ),
    FLOAT(Cos, 7, ), FLOAT(Sin, 7, ), FLOAT(Tan, 7, ),
    FLOAT(Acosh, 9, ), FLOAT(Asinh, 9, ),
    UNARY(Atanh, 9, TYPES_FLOAT, COMPUTES(Atanh, ), .traits = TRAIT_HAS_POLE),
    FLOAT(Cosh, 9, ), FLOAT(Sinh, 9, ), FLOAT(Tanh, 1, ),
    FLOAT(Ceil, 1, ), FLOAT(Floor, 1, ), FLOAT(Round, 11, ),
    UNARY(Exp, 1, TYPES_FLOAT, COMPUTES(Exp, ), .traits = TRAIT_EXPONENTIATES),
    UNARY(Log, 1, TYPES_FLOAT, COMPUTES(Log, ), .traits = TRAIT_HAS_POLE | TRAIT_LOGARITHM),
    UNARY(Expm1, 29, TYPES_FLOAT, COMPUTES(Expm1, ), .traits = TRAIT_EXPONENTIATES),
    UNARY(Log1p, 29, TYPES_FLOAT, COMPUTES(Log1p, ), .traits = TRAIT_HAS_POLE),
    FLOAT(Reciprocal, 1, ), FLOAT(Sqrt, 1, ),
    FLOAT(HardSwish, 14, ), FLOAT(Mish, 18, ),
    UNARY(Sigmoid, 1, TYPES_FLOAT, COMPUTES(Sigmoid, ), .traits = TRAIT_EXPONENTIATES),
    FLOAT(Softplus, 1, ), FLOAT(Softsign, 1, ),
    FLOAT(Celu, 12, .alpha = { "alpha", 1 }),
    FLOAT(Elu, 1, .alpha = { "alpha", 1 }),
    FLOAT(HardSigmoid, 1, .alpha = { "alpha", 0.2F }, .beta = { "beta", 0.5F }),
    FLOAT(LeakyRelu, 1, .alpha = { "alpha", 0.01F }),
    FLOAT(Selu, 1, .alpha = { "alpha", 1.6732F }, .beta = { "gamma", 1.0507F }),
    FLOAT(Selu, 6, .alpha = { "alpha", 1.67326319F }, .beta = { "gamma", 1.05070102F }),
    FLOAT(Swish, 24, .alpha = { "alpha", 1 }),
    FLOAT(ThresholdedRelu, 1, .alpha = { "alpha", 1 }),
    UNARY(Gelu, 20, TYPES_FLOAT, PARSED_BY(gelu_parse)),
    UNARY(Abs, 1, TYPES_NUMBER, COMPUTES(Abs, )),
    UNARY(Erf, 9, TYPES_NUMBER, COMPUTES(Erf, )),
    UNARY(Neg, 1, TYPES_FLOAT | TYPES_SIGNED, COMPUTES(Neg, )),
    UNARY(Relu, 1, TYPES_FLOAT | TYPES_SIGNED, COMPUTES(Relu, ), .traits = TRAIT_CLAMPS),
    UNARY(Sign, 9, TYPES_NUMBER, COMPUTES(Sign, )),
    UNARY(Shrink, 9, TYPES_NUMBER,
          COMPUTES(Shrink, .alpha = { "lambd", 0.5F }, .beta = { "bias", 0 })),
    UNARY(Not, 1, TYPE(BOOL), COMPUTES(Not, )),
    UNARY(BitwiseNot, 18, TYPES_INTEGER, COMPUTES(Complement, )),

    BINARY(Add, 1, TYPES_NUMBER, Add, .sign = "+", .traits = TRAIT_ADDS | TRAIT_COMMUTES),
    BINARY(Sub, 1, TYPES_NUMBER, Sub, .sign = "-"),
    BINARY(Mul, 1, TYPES_NUMBER, Mul, .sign = "*", .traits = TRAIT_COMMUTES),
    BINARY(And, 1, TYPE(BOOL), And),
    BINARY(Or, 1, TYPE(BOOL), Or),
    BINARY(Xor, 1, TYPE(BOOL), Xor),
    BINARY(BitwiseAnd, 18, TYPES_INTEGER, And),
    BINARY(BitwiseOr, 18, TYPES_INTEGER, Or),
    BINARY(BitwiseXor, 18, TYPES_INTEGER, Xor),
    { TWO(BitShift, 11, TYPES_UNSIGNED), .infer = binary_infer, .run = shift_run,
      PARSED_BY(shift_parse) },
    { TWO(BitShift, 28, TYPES_INTEGER), .infer = binary_infer, .run = shift_run,
      PARSED_BY(shift_parse) },
    { TWO(Div, 1, TYPES_NUMBER), .infer = binary_infer, .run = divide_run, COMPUTES(Div, ),
      .sign = "/" },
    { TWO(Mod, 10, TYPES_NUMBER), .infer = binary_infer, .run = divide_run, PARSED_BY(mod_parse) },
    { TWO(PRelu, 1, TYPES_NUMBER), .infer = prelu_infer, .run = binary_run,
      OP_PARAMS(struct elementwise, elementwise_parse), .symbolic = elementwise_symbolic,
      .flags = OP_EITHER_SIDE | OP_LENIENT, .gpu_types = GPU_NUMBERS,
      .data = &(const struct row){ .function = ELEMENTWISE_PRelu } },
    { .name = "Pow", .since = 1, .inputs = { 2, 2 }, .types = TYPES_NUMBER,
      .infer = pow_infer, .run = pow_run, COMPUTES(Pow, ), .sign = "**" },

    COMPARISON(Greater, 1), COMPARISON(GreaterOrEqual, 12),
    COMPARISON(Less, 1), COMPARISON(LessOrEqual, 12),
    { TWO(Equal, 1, TYPES_NUMBER | TYPE(BOOL) | TYPE(STRING)), .infer = test_infer,
      .run = equal_run, COMPUTES(Equal, ), .traits = TRAIT_TESTS_EQUALITY },
    { ONE(IsInf, 10, TYPES_FLOAT | TYPES_MINIFLOAT), .infer = test_infer, .run = unary_run,
      PARSED_BY(is_inf_parse), .traits = TRAIT_EXPECTS_NAN },
    { ONE(IsNaN, 9, TYPES_FLOAT | TYPES_MINIFLOAT), .infer = test_infer, .run = unary_run,
      COMPUTES(IsNaN, ), .traits = TRAIT_EXPECTS_NAN },

    FOLD(Max, TYPES_NUMBER, Max, .traits = TRAIT_CLAMPS),
    FOLD(Min, TYPES_NUMBER, Min, .traits = TRAIT_CLAMPS),
    FOLD(Sum, TYPES_FLOAT, Add),
    { .name = "Mean", .since = 1, .inputs = { 1, VARIADIC }, .types = TYPES_FLOAT,
      .same_type = INPUTS_ALL, .infer = infer_broadcast, .run = mean_run,
      OP_PARAMS(struct elementwise, elementwise_parse), MAPS,
      .data = &(const struct row){ .function = ELEMENTWISE_Add } },

    { ONE(Clip, 1, TYPES_FLOAT), .infer = clip_infer, .run = clip_run, .traits = TRAIT_CLAMPS,
      COMPUTES(Clip, .alpha = { "min", -FLT_MAX }, .beta = { "max", FLT_MAX }) },
    { .name = "Clip", .since = 11, .inputs = { 1, 3 }, .types = TYPES_NUMBER,
      .same_type = INPUTS_ALL, .infer = clip_infer, .run = clip_run, COMPUTES(Clip, ),
      .traits = TRAIT_CLAMPS },
    { .name = "Where", .traits = TRAIT_CHOOSES,
      .since = 9, .inputs = { 3, 3 }, .types = TYPE(BOOL),
      .infer = where_infer, .run = where_run, .symbolic = where_symbolic, MAPS },
    { 0 },
};
/* clang-format on */
