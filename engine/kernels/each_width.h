/* Compiles the header that LOOPS names for AVX2 and for AVX-512, with the operations of wide.h.
 * WIDTH is the number of floats in a vector, and each function starts with TARGET. */
#include "engine/kernels/wide.h"

#include "engine/kernels/unrolled.h"

#ifdef __x86_64__
#define FLOATS WIDE(floats)
#define FLOATS_AT(address) (*(FLOATS *)(address))
#define SPLAT(x) ((x) - (FLOATS){ 0 })

#define WIDTH 8
#define WIDE(name) name##_avx2
#define TARGET FOR_AVX2
#include LOOPS
#undef WIDTH
#undef WIDE
#undef TARGET

#define WIDTH 16
#define WIDE(name) name##_avx512
#define TARGET FOR_AVX512
#include LOOPS /* NOLINT(readability-duplicate-include) */
#undef WIDTH
#undef WIDE
#undef TARGET
#endif

#undef LOOPS
