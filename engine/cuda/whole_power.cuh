/* An integer to a float's power, for a result that is cut to an integer.
 *
 * CUDA's `pow` may be two units in the last place off, and 2.9999999999999996 is cut to 2. So the
 * power is worked out with about 100 bits and rounded once, which gives what the C library gives.
 */
#ifndef ENGINE_CUDA_WHOLE_POWER_CUH
#define ENGINE_CUDA_WHOLE_POWER_CUH

#include "engine/cuda/task.cuh"

/* The number is their sum, and `high` is the double nearest to it. */
struct double_pair {
    double high, low;
};

static __device__ inline double_pair pair_sum(double large, double small)
{
    double high = large + small;
    return { high, small - (high - large) };
}

static __device__ inline double_pair pair_product(double_pair a, double_pair b)
{
    double high = a.high * b.high;
    return pair_sum(high, fma(a.high, b.high, -high) + (a.high * b.low + a.low * b.high));
}

static __device__ inline double_pair pair_root(double_pair a)
{
    double root = sqrt(a.high);
    return pair_sum(root, (fma(-root, root, a.high) + a.low) / (2 * root));
}

/* Each bit of the exponent stands for a repeated square of the base, or a repeated square root. */
static __device__ inline double whole_power(double base, double exponent)
{
    enum { MOST_ROOTS = 128 }; /* after which any root is 1 */
    double rough = pow(base, exponent);
    if (!(fabs(rough) > 0.5 && fabs(rough) < 0x1p65))
        return rough; /* it is cut to 0, or to the end of the range */
    if (fabs(base) == 1 || exponent == 0)
        return copysign(1.0, rough);
    double_pair power = { 1, 0 }, square = { fabs(base), 0 }, root = square;
    double whole = floor(fabs(exponent)), fraction = fabs(exponent) - whole;
    for (int bits = (int)whole; bits; bits /= 2, square = pair_product(square, square))
        power = bits % 2 ? pair_product(power, square) : power;
    for (int i = 0; fraction > 0 && i < MOST_ROOTS; i++) {
        root = pair_root(root);
        fraction *= 2;
        power = fraction >= 1 ? pair_product(power, root) : power;
        fraction -= floor(fraction);
    }
    return copysign(exponent < 0 ? 1 - (power.high - 1 + power.low) / power.high : power.high,
                    rough);
}

#endif
