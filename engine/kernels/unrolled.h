/* UNROLLED stands before a loop whose length is a constant once it is inlined, so that its sums
 * stay in registers. A build with sanitizers defines it as nothing, since instrumenting every copy
 * of such a loop takes minutes. */
#ifndef ENGINE_KERNELS_UNROLLED_H
#define ENGINE_KERNELS_UNROLLED_H

#ifndef UNROLLED
#ifdef __clang__ /* given a count, it would unroll before inlining has told it the length */
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif
#endif

#endif
