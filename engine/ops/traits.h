/* What analyses need to know of an operator, so that none of them tests operators' names. */
#ifndef ENGINE_OPS_TRAITS_H
#define ENGINE_OPS_TRAITS_H

#include <stdint.h>

/* What it does with its first input. */
#define TRAIT_PASSES_ON (UINT64_C(1) << 0) /* unchanged, unless it is told to draw at random */
#define TRAIT_CASTS (UINT64_C(1) << 1)
#define TRAIT_RESHAPES (UINT64_C(1) << 2) /* to the shape in input 1 */
#define TRAIT_JOINS (UINT64_C(1) << 3)    /* with the others, along the attribute `axis` */
#define TRAIT_REDUCES (UINT64_C(1) << 4)
#define TRAIT_BRANCHES (UINT64_C(1) << 5) /* it runs one of its subgraphs, once */

/* Where its elements come from. */
#define TRAIT_CONSTANT (UINT64_C(1) << 6) /* it is a weight in all but name */
#define TRAIT_FILLS (UINT64_C(1) << 7)    /* with elements from an attribute */

/* Arithmetic. */
#define TRAIT_ADDS (UINT64_C(1) << 8)
#define TRAIT_COMMUTES (UINT64_C(1) << 9)
#define TRAIT_MATRIX_PRODUCT (UINT64_C(1) << 10) /* of inputs 0 and 1 */
#define TRAIT_BATCH_NORM (UINT64_C(1) << 11)
#define TRAIT_ABSORBS_NORM (UINT64_C(1) << 12) /* exporters fold a batch norm into its weights */

/* Quantisation. */
#define TRAIT_QUANTIZES (UINT64_C(1) << 13)
#define TRAIT_DEQUANTIZES (UINT64_C(1) << 14)
#define TRAIT_MAKES_SCALE (UINT64_C(1) << 15) /* as an output, from the data */
#define TRAIT_QUANTIZED (UINT64_C(1) << 16)   /* it computes on codes and their scales */
#define TRAITS_OF_QUANTIZATION (TRAIT_QUANTIZES | TRAIT_DEQUANTIZES | TRAIT_QUANTIZED)

/* How it makes a NaN or an Inf, and what becomes of one that it reads. */
#define TRAIT_HAS_POLE (UINT64_C(1) << 17) /* an Inf of its own is no overflow */
#define TRAIT_LOGARITHM (UINT64_C(1) << 18)
#define TRAIT_SOFTMAX (UINT64_C(1) << 19)
#define TRAIT_EXPONENTIATES (UINT64_C(1) << 20) /* so a mask's -Inf becomes 0 */
#define TRAIT_CHOOSES (UINT64_C(1) << 21)       /* input 1 or 2, by input 0 */
#define TRAIT_TESTS_EQUALITY (UINT64_C(1) << 22)
#define TRAIT_EXPECTS_NAN (UINT64_C(1) << 23) /* it tests for one, or takes it as missing */
#define TRAIT_CLAMPS (UINT64_C(1) << 24)
#define TRAIT_PICKS_EXTREMES (UINT64_C(1) << 25)
#define TRAIT_SELECTS (UINT64_C(1) << 26) /* it copies some elements, and leaves others out */

/* The last axis of input 1 holds the coordinates of points in input 0. */
#define TRAIT_GATHERS_POINTS (UINT64_C(1) << 27)

/* The elements of one input are rows of another: along the attribute `axis`, or else axis 0. */
struct table_lookup {
    int indices, table; /* they are equal in a lookup that is not used */
};

#endif
