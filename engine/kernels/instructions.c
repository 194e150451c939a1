#include "engine/kernels/instructions.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>

int arch_prctl(int request, unsigned long value); /* the C library has it, but no header does */
#endif

static const char *const names[INSTRUCTIONS_COUNT] = {
    [INSTRUCTIONS_PLAIN] = "plain",
    [INSTRUCTIONS_AVX2] = "avx2",
    [INSTRUCTIONS_AVX_VNNI] = "avx-vnni",
    [INSTRUCTIONS_AVX512] = "avx512",
    [INSTRUCTIONS_AVX512_VNNI] = "avx512-vnni",
    [INSTRUCTIONS_AMX] = "amx",
};

#ifdef __x86_64__
/* Linux saves AMX's registers only for a process that has asked for them. */
static bool obtain_amx(void)
{
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18, AMX_TILE_AND_INT8 = 3 << 24 };
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_supports("avx512vnni") &&
           __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) &&
           (edx & AMX_TILE_AND_INT8) == AMX_TILE_AND_INT8 &&
           arch_prctl(REQUEST_PERMISSION, TILE_DATA) == 0;
}
#endif

static bool is_present(enum instructions set)
{
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;
    switch (set) {
    case INSTRUCTIONS_AVX2:
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    case INSTRUCTIONS_AVX_VNNI: /* which clang 14's builtin does not know */
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
               __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax >> 4 & 1;
    case INSTRUCTIONS_AVX512:
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
    case INSTRUCTIONS_AVX512_VNNI:
        return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512vl");
    case INSTRUCTIONS_AMX:
        return obtain_amx();
    default:
        break;
    }
#endif
    return set == INSTRUCTIONS_PLAIN;
}

/* A bit for each usable set. */
static unsigned find_usable(void)
{
    const char *last = getenv("ONNXVIEW_INSTRUCTIONS");
    unsigned usable = 0;
    for (enum instructions set = 0; set < INSTRUCTIONS_COUNT; set++) {
        usable |= (unsigned)is_present(set) << set;
        if (last && !strcmp(last, names[set]))
            break;
    }
    return usable;
}

bool instructions_usable(enum instructions set)
{
    /* Kept because a virtual machine takes many microseconds to answer. It never changes. */
    static atomic_uint usable;
    if (!usable)
        usable = find_usable();
    return usable >> set & 1;
}
