/* Marks a hot loop to be compiled once per vector width and chosen when the program starts. */
#ifndef ENGINE_BASE_SIMD_H
#define ENGINE_BASE_SIMD_H

#include "config.h"
#include "engine/base/sanitizer.h"

/* For static functions, of which no two may share a name: clang 14 makes their resolvers global.
 * Products and sums are never fused, so every version gives the same bits. */
#if defined HAVE_TARGET_CLONES && !(defined __clang__ && UNDER_ASAN) /* as in `make fuzz` */
#define SIMD_CLONES __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define SIMD_CLONES
#endif

/* Before a loop in which no iteration reads what another writes. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* For a helper that must be compiled inside each clone, or once per constant argument. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#endif
