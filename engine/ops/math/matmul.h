/* Gemm's attributes, which a device plug-in reads too. */
#ifndef ENGINE_OPS_MATH_MATMUL_H
#define ENGINE_OPS_MATH_MATMUL_H

#include <stdbool.h>

struct gemm_params {
    float alpha, beta;
    bool transpose_a, transpose_b;
};

#endif
