#include "engine/kernels/quantized/loops.h"

#include <math.h>
#include <stdalign.h>
#include <string.h>

#include "config.h"
#include "engine/base/memory.h"
#include "engine/base/simd.h"
#include "engine/kernels/instructions.h"
#include "engine/kernels/unrolled.h"
#include "engine/tensor/minifloat.h"

#define ROLLED _Pragma("GCC unroll 1")

enum { LARGEST_CODE = 127 };

/* Memory that is fetched a little in each round of a loop, so that the sums never wait for it. */
struct lookahead {
    const char *next;
    int64_t step; /* at most two cache lines */
};

ALWAYS_INLINE void fetch_ahead(struct lookahead *ahead)
{
    __builtin_prefetch(ahead->next, 0, 2);
    __builtin_prefetch(ahead->next + ahead->step / 2, 0, 2);
    ahead->next += ahead->step;
}

ALWAYS_INLINE uint32_t word_at(const void *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* The panels that follow a tile's are the next tile's. They are fetched in so many steps. */
static struct lookahead next_bytes(const struct byte_tile *tile, int64_t steps)
{
    int64_t size =
        BYTE_COLUMNS / BYTE_PANEL * byte_panel_words(tile->quads) * (int64_t)sizeof *tile->b;
    if (!tile->fetches_ahead)
        return (struct lookahead){ (const char *)tile->b, 0 };
    return (struct lookahead){ (const char *)tile->b + size,
                               min_i64(128, ceil_divide(size, steps)) };
}

/* The words that follow a tile's are the next tile's. They are fetched over `passes` passes. */
static struct lookahead next_words(const struct code_tile *tile, int64_t passes)
{
    int64_t words = tile->spans * tile->span * tile->bits / 32 * CODE_COLUMNS;
    if (!tile->fetches_ahead)
        return (struct lookahead){ (const char *)tile->words, 0 };
    return (struct lookahead){ (const char *)(tile->words + words),
                               ceil_divide(CODE_COLUMNS * sizeof(uint32_t), passes) };
}

ALWAYS_INLINE void fetch_next_scales(const struct code_tile *tile, int64_t span)
{
    int64_t next = (tile->spans + span) * CODE_COLUMNS;
    if (!tile->fetches_ahead)
        return;
    __builtin_prefetch(tile->scales + next, 0, 2);
    __builtin_prefetch(tile->scales + next + CODE_COLUMNS / 2, 0, 2);
    if (tile->zeros)
        __builtin_prefetch(tile->zeros + next, 0, 2);
}

#define NAMED(name) name##_plain
#define TARGET
#define WIDTH 4
#include "engine/kernels/quantized/vector_loops.h"

#ifdef __x86_64__
#include <immintrin.h>

#define NAMED(name) name##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define WIDTH 8
#include "engine/kernels/quantized/vector_loops.h"

#define NAMED(name) name##_avx512
#define TARGET __attribute__((target("avx512f,avx512bw")))
#define WIDTH 16
#include "engine/kernels/quantized/vector_loops.h"

#define NAMED(name) name##_avx512_vnni
#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))
#define WIDTH 16
#define DOT_INSTRUCTION "vpdpbusd"
#include "engine/kernels/quantized/vector_loops.h"
#endif

#ifdef HAVE_AVX_VNNI_AND_AMX
#define NAMED(name) name##_avx_vnni
#define TARGET __attribute__((target("avx2,fma,avxvnni")))
#define WIDTH 8
#define DOT_INSTRUCTION "%{vex%} vpdpbusd"
#include "engine/kernels/quantized/vector_loops.h"

#include "engine/kernels/quantized/amx_loops.h"
#endif

const struct quantized_loops *quantized_loops(void)
{
#ifdef HAVE_AVX_VNNI_AND_AMX
    if (instructions_usable(INSTRUCTIONS_AMX))
        return &loops_amx;
    if (instructions_usable(INSTRUCTIONS_AVX_VNNI) && !instructions_usable(INSTRUCTIONS_AVX512))
        return &loops_avx_vnni;
#endif
#ifdef __x86_64__
    if (instructions_usable(INSTRUCTIONS_AVX512_VNNI))
        return &loops_avx512_vnni;
    if (instructions_usable(INSTRUCTIONS_AVX512))
        return &loops_avx512;
    if (instructions_usable(INSTRUCTIONS_AVX2))
        return &loops_avx2;
#endif
    return &loops_plain;
}
