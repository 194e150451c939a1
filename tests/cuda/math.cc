/* The math functions that a GPU does not round correctly. These take the C library's place within
 * the simulator, and CUDA_SIM_MATH_ERROR moves their results by the whole error that NVIDIA allows.
 */
#include <dlfcn.h>
#include <math.h>

#include "tests/cuda/machine.h"

/* X(name, units in the last place for a float, and for a double), from the tables of the CUDA C++
 * Programming Guide. Where its editions differ, this is the larger figure. */
/* clang-format off */
#define INEXACT(X) \
    X(acos, 3, 2) X(acosh, 4, 3) X(asin, 4, 2) X(asinh, 3, 3) X(atan, 2, 2) X(atanh, 3, 2) \
    X(cos, 2, 2) X(cosh, 2, 1) X(erf, 2, 2) X(erfc, 4, 5) X(exp, 2, 1) X(exp2, 2, 1) \
    X(expm1, 1, 1) X(log, 1, 1) X(log1p, 1, 1) X(log2, 1, 1) X(sin, 2, 2) X(sinh, 3, 2) \
    X(tan, 4, 2) X(tanh, 2, 2)
/* clang-format on */

enum { POWF_ERROR = 8, POW_ERROR = 2 };
enum direction { TOWARDS_ZERO = -1, NOWHERE, FROM_ZERO, EITHER_WAY };

static direction chosen()
{
    static direction way = (direction)simulator::setting("MATH_ERROR", NOWHERE);
    return way;
}

/* What the standard lays down for 0, Inf and NaN holds on a GPU too. */
template <class T> static T moved(T result, double x, int units)
{
    if (!isfinite(result) || result == 0 || !isfinite(x) || x == 0)
        return result;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bool outwards = chosen() == EITHER_WAY ? __builtin_parityll(bits) : chosen() == FROM_ZERO;
    for (int i = 0; chosen() && i < units; i++)
        result = std::nextafter(result, outwards ? std::copysign((T)INFINITY, result) : 0);
    return result;
}

#define REAL(type, name) static auto real = (type)dlsym(RTLD_NEXT, name)

/* A float's error is counted from the correctly rounded result, which the double gives. */
#define X(name, of_floats, of_doubles) \
    extern "C" double name(double x) noexcept \
    { \
        REAL(double (*)(double), #name); \
        return moved(real(x), x, of_doubles); \
    } \
    extern "C" float name##f(float x) noexcept \
    { \
        REAL(double (*)(double), #name); \
        return moved((float)real(x), x, of_floats); \
    }
INEXACT(X)
#undef X

extern "C" double pow(double x, double y) noexcept
{
    REAL(double (*)(double, double), "pow");
    return moved(real(x, y), x == 1 ? 0 : x * y, POW_ERROR);
}

extern "C" float powf(float x, float y) noexcept
{
    REAL(double (*)(double, double), "pow");
    return moved((float)real(x, y), x == 1 ? 0 : (double)x * y, POWF_ERROR);
}
