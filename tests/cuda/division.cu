/* Holds the kernels' division to the processor's, for indices that no test's tensor could reach.
 * Prints how many quotients were right, and how many were not. */
#include <stdio.h>

#include "engine/cuda/walk.cuh"

static int64_t draw(uint64_t &state, int bits)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(state >> (64 - bits));
}

template <class I> static void check(long (&counts)[2])
{
    constexpr int WIDTH = 8 * sizeof(I);
    constexpr int64_t LARGEST = INT64_MAX >> (64 - WIDTH);
    uint64_t state = 0;
    for (int bits = 1; bits < WIDTH; bits++) {
        int64_t power = INT64_C(1) << (bits - 1);
        for (int64_t value : { power, power + 1, power - 1 + power, power | draw(state, bits) }) {
            divisor_of<I> by(value);
            for (int other = 1; other < WIDTH; other++) {
                int64_t n = draw(state, other), whole = n / value * value;
                for (int64_t each : { n, whole, max_i64(whole - 1, 0), LARGEST }) {
                    I rest = (I)each, remainder = by.peel(rest);
                    counts[rest != each / value || remainder != each % value]++;
                }
            }
        }
    }
}

int main()
{
    long counts[2] = {};
    check<int32_t>(counts);
    check<int64_t>(counts);
    printf("%ld %ld\n", counts[0], counts[1]);
    return 0;
}
