/* What each elementwise operator computes, as expressions that any device can compile.
 *
 * `x`, `y` and `z` are the inputs' elements in a compute class, `real` is that class where it is a
 * float, and `alpha` and `beta` are the attributes. Math functions follow their argument's type.
 * Comparisons are written so that a NaN passes through. */
#ifndef ENGINE_OPS_MATH_ELEMENTWISE_LIST_H
#define ENGINE_OPS_MATH_ELEMENTWISE_LIST_H

#include "engine/base/memory.h"

struct elementwise_constants {
    double alpha, beta;
};

/* Each is one instruction, and keeps a NaN in `x`. */
#define AT_LEAST(x, low) ((x) < (low) ? (low) : (x))
#define AT_MOST(x, high) ((x) > (high) ? (high) : (x))
#define CLAMP(x, low, high) AT_MOST(AT_LEAST(x, low), high)
#define SOFTPLUS(x) (((x) > 0 ? (x) : 0) + log1p(exp(-fabs(x))))
#define WRAPPED(x, sign, y) ((int64_t)((uint64_t)(x)sign(uint64_t)(y)))
#define WITH_SIGN_OF(rest, y) ((rest) != 0 && ((rest) < 0) != ((y) < 0) ? (rest) + (y) : (rest))

/* clang-format off */

/* X(name, inputs, float expression) */
#define ELEMENTWISE_FLOAT(X) \
    X(Acos, 1, acos(x)) \
    X(Acosh, 1, acosh(x)) \
    X(Asin, 1, asin(x)) \
    X(Asinh, 1, asinh(x)) \
    X(Atan, 1, atan(x)) \
    X(Atanh, 1, atanh(x)) \
    X(Ceil, 1, ceil(x)) \
    X(Celu, 1, x > 0 ? x : alpha * expm1(x / alpha)) \
    X(Cos, 1, cos(x)) \
    X(Cosh, 1, cosh(x)) \
    X(Cube, 1, x * x * x) \
    X(Elu, 1, x < 0 ? alpha * expm1(x) : x) \
    X(Erf, 1, erf(x)) \
    X(Exp, 1, exp(x)) \
    X(Expm1, 1, expm1(x)) \
    X(FiniteOrZero, 1, fabs(x) < INFINITY ? x : 0) \
    X(Floor, 1, floor(x)) \
    X(Gelu, 1, x / 2 * (1 + erf(x * (real)0.70710678118654752))) \
    X(GeluTanh, 1, x / 2 * (1 + tanh((real)0.79788456080286536 * (x + (real)0.044715 * x * x * x)))) \
    X(HardSigmoid, 1, CLAMP(alpha * x + beta, 0, 1)) \
    X(HardSwish, 1, x * CLAMP(x / 6 + (real)0.5, 0, 1)) \
    X(LeakyRelu, 1, x < 0 ? alpha * x : x) \
    X(Log, 1, log(x)) \
    X(Log1p, 1, log1p(x)) \
    X(Mish, 1, x * tanh(SOFTPLUS(x))) \
    X(Reciprocal, 1, 1 / x) \
    X(Round, 1, nearbyint(x)) \
    X(Selu, 1, x > 0 ? beta * x : beta * alpha * expm1(x)) \
    X(Shrink, 1, x < -alpha ? x + beta : x <= alpha ? 0 : x - beta) \
    X(Sigmoid, 1, 1 / (1 + exp(-x))) \
    X(Sin, 1, sin(x)) \
    X(Sinh, 1, sinh(x)) \
    X(Softplus, 1, SOFTPLUS(x)) \
    X(Softsign, 1, x / (1 + fabs(x))) \
    X(Sqrt, 1, sqrt(x)) \
    X(Square, 1, x * x) \
    X(Swish, 1, x / (1 + exp(-alpha * x))) \
    X(Tan, 1, tan(x)) \
    X(Tanh, 1, tanh(x)) \
    X(ThresholdedRelu, 1, x > alpha ? x : 0)

/* X(name, inputs, float expression, int64 expression, uint64 expression). No divisor is 0. */
#define ELEMENTWISE_NUMBER(X) \
    X(Abs, 1, fabs(x), x < 0 ? WRAPPED(0, -, x) : x, x) \
    X(Add, 2, x + y, WRAPPED(x, +, y), x + y) \
    X(Clip, 3, CLAMP(x, y, z), CLAMP(x, y, z), CLAMP(x, y, z)) \
    X(Div, 2, x / y, y == -1 ? WRAPPED(0, -, x) : x / y, x / y) \
    X(Fmod, 2, fmod(x, y), y == -1 ? 0 : x % y, x % y) \
    X(Max, 2, x > y || x != x ? x : y, x > y ? x : y, x > y ? x : y) \
    X(Min, 2, x < y || x != x ? x : y, x < y ? x : y, x < y ? x : y) \
    X(Mod, 2, copysign(WITH_SIGN_OF(fmod(x, y), y), y), y == -1 ? 0 : WITH_SIGN_OF(x % y, y), x % y) \
    X(Mul, 2, x * y, WRAPPED(x, *, y), x * y) \
    X(Neg, 1, -x, WRAPPED(0, -, x), 0 - x) \
    X(PRelu, 2, x < 0 ? x * y : x, x < 0 ? WRAPPED(x, *, y) : x, x) \
    X(Pow, 2, pow(x, y), signed_power(x, y), (uint64_t)unsigned_power(x, y)) \
    X(Relu, 1, x < 0 ? 0 : x, x < 0 ? 0 : x, x) \
    X(Sign, 1, x > 0 ? 1 : x < 0 ? -1 : x, (x > 0) - (x < 0), x > 0) \
    X(Sub, 2, x - y, WRAPPED(x, -, y), x - y)

/* X(name, inputs, expression on the bits of any integer or bool) */
#define ELEMENTWISE_BITS(X) \
    X(And, 2, x & y) \
    X(Complement, 1, ~x) \
    X(Not, 1, x ^ 1) \
    X(Or, 2, x | y) \
    X(ShiftLeft, 2, y < 64 ? x << y : 0) \
    X(ShiftRight, 2, y < 64 ? x >> y : 0) \
    X(ShiftRightSigned, 2, (uint64_t)((int64_t)x >> (y < 63 ? y : 63))) \
    X(Xor, 2, x ^ y)

/* X(name, inputs, condition in any class) */
#define ELEMENTWISE_COMPARISON(X) \
    X(Equal, 2, x == y) \
    X(Greater, 2, x > y) \
    X(GreaterOrEqual, 2, x >= y) \
    X(Less, 2, x < y) \
    X(LessOrEqual, 2, x <= y)

/* X(name, inputs, condition on a float) */
#define ELEMENTWISE_FLOAT_TEST(X) \
    X(IsInf, 1, (alpha != 0 && x == -INFINITY) || (beta != 0 && x == INFINITY)) \
    X(IsNaN, 1, x != x)

/* clang-format on */

#define ELEMENTWISE_ALL(X) \
    ELEMENTWISE_FLOAT(X) \
    ELEMENTWISE_NUMBER(X) ELEMENTWISE_BITS(X) ELEMENTWISE_COMPARISON(X) ELEMENTWISE_FLOAT_TEST(X)

enum elementwise_function {
#define X(name, ...) ELEMENTWISE_##name,
    ELEMENTWISE_ALL(X)
#undef X
        ELEMENTWISE_COUNT
};

ON_ANY_DEVICE uint64_t unsigned_power(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        power *= exponent & 1 ? base : 1;
    return power;
}

/* A negative exponent gives a fraction, which is cut to 0 unless the base is 1 or -1. */
ON_ANY_DEVICE int64_t signed_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    return (int64_t)unsigned_power((uint64_t)base, (uint64_t)exponent);
}

#endif
