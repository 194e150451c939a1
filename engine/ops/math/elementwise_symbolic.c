#include "engine/ops/math/elementwise_symbolic.h"

#include "engine/ops/math/elementwise.h"

static struct dim truth(bool certainly, bool certainly_not)
{
    return certainly ? dim_of(1) : certainly_not ? dim_of(0) : dim_unknown();
}

static struct dim negated(struct arena *arena, struct dim x)
{
    return dim_subtract(arena, dim_of(0), x);
}

static struct dim binary(const struct op_infer *infer, enum elementwise_function function,
                         struct dim x, struct dim y)
{
    struct arena *arena = infer->arena;
    bool floats = dtype_is_float(infer->in[0]->dtype), bools = infer->in[0]->dtype == DTYPE_BOOL;
    switch (function) {
    case ELEMENTWISE_Add:
        return dim_add(arena, x, y);
    case ELEMENTWISE_Sub:
        return dim_subtract(arena, x, y);
    case ELEMENTWISE_Mul:
        return floats && (dim_is_unknown(x) || dim_is_unknown(y)) ? dim_unknown()
                                                                  : dim_multiply(arena, x, y);
    case ELEMENTWISE_Div:
        return floats ? dim_ratio(arena, x, y) : dim_truncating_divide(arena, x, y);
    case ELEMENTWISE_Mod:
        return dim_modulo(arena, x, y);
    case ELEMENTWISE_Fmod:
        return dim_subtract(arena, x, dim_multiply(arena, dim_truncating_divide(arena, x, y), y));
    case ELEMENTWISE_Pow:
        return dim_is(y, 2) ? dim_multiply(arena, x, x) : dim_is(y, 1) ? x : dim_unknown();
    case ELEMENTWISE_Min:
        return dim_min(arena, x, y);
    case ELEMENTWISE_Max:
        return dim_max(arena, x, y);
    case ELEMENTWISE_Equal:
        return truth(dim_same(x, y), dim_differ(x, y));
    case ELEMENTWISE_Greater:
        return truth(dim_above(x, y), dim_at_least(y, x));
    case ELEMENTWISE_GreaterOrEqual:
        return truth(dim_at_least(x, y), dim_above(y, x));
    case ELEMENTWISE_Less:
        return truth(dim_above(y, x), dim_at_least(x, y));
    case ELEMENTWISE_LessOrEqual:
        return truth(dim_at_least(y, x), dim_above(x, y));
    case ELEMENTWISE_And:
        return truth(bools && dim_is(x, 1) && dim_is(y, 1), dim_is(x, 0) || dim_is(y, 0));
    case ELEMENTWISE_Or:
        return truth(bools && (dim_is(x, 1) || dim_is(y, 1)), dim_is(x, 0) && dim_is(y, 0));
    default:
        return dim_unknown();
    }
}

static struct dim unary(struct arena *arena, enum elementwise_function function, struct dim x)
{
    switch (function) {
    case ELEMENTWISE_Neg:
        return negated(arena, x);
    case ELEMENTWISE_Abs:
        return dim_max(arena, x, negated(arena, x));
    case ELEMENTWISE_Relu:
        return dim_max(arena, x, dim_of(0));
    case ELEMENTWISE_Floor:
        return dim_floor(arena, x);
    case ELEMENTWISE_Ceil:
        return dim_ceil_divide(arena, x, dim_of(1));
    case ELEMENTWISE_Not:
        return truth(dim_is(x, 0), dim_is(x, 1));
    case ELEMENTWISE_Add: /* Sum, Min and Max of one input */
    case ELEMENTWISE_Min:
    case ELEMENTWISE_Max:
        return x;
    default:
        return dim_unknown();
    }
}

struct dim elementwise_symbolic(const struct op_infer *infer, const struct dim *x)
{
    const struct elementwise *op = infer->params;
    if (op->has_axis || (op->function == ELEMENTWISE_Clip && infer->opset < 11))
        return dim_unknown();
    if (op->function == ELEMENTWISE_Clip) {
        struct dim raised = infer->in[1] ? dim_max(infer->arena, x[0], x[1]) : x[0];
        return infer->in[2] ? dim_min(infer->arena, raised, x[2]) : raised;
    }
    if (infer->in_count == 1)
        return unary(infer->arena, op->function, x[0]);
    struct dim result = x[0];
    for (int i = 1; i < infer->in_count; i++)
        result = binary(infer, op->function, result, x[i]);
    return result;
}

struct dim where_symbolic(const struct op_infer *infer, const struct dim *x)
{
    (void)infer;
    if (dim_known(x[0]))
        return x[0].size ? x[1] : x[2];
    return dim_same(x[1], x[2]) ? x[1] : dim_unknown();
}
