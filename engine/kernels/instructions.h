/* Which of the processor's vector instructions the hand-written kernels may use.
 *
 * ONNXVIEW_INSTRUCTIONS names the last set below that they may, so that one machine tests all. */
#ifndef ENGINE_KERNELS_INSTRUCTIONS_H
#define ENGINE_KERNELS_INSTRUCTIONS_H

#include <stdbool.h>

/* A processor may have a set and lack an earlier one. */
enum instructions {
    INSTRUCTIONS_PLAIN,       /* "plain": C alone */
    INSTRUCTIONS_AVX2,        /* "avx2", with FMA */
    INSTRUCTIONS_AVX_VNNI,    /* "avx-vnni": dot products of bytes, in AVX2's registers */
    INSTRUCTIONS_AVX512,      /* "avx512" */
    INSTRUCTIONS_AVX512_VNNI, /* "avx512-vnni" */
    INSTRUCTIONS_AMX,         /* "amx": products of small matrices of bytes, with AVX-512 VNNI */
    INSTRUCTIONS_COUNT
};

/* Cheap, and for any thread. */
bool instructions_usable(enum instructions set);

#endif
