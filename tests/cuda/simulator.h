/* Comes before every .cu file when the host compiler builds it: what nvcc would supply, on the
 * simulator. The runtime's and cuBLAS's own headers declare the rest. */
#ifndef TESTS_CUDA_SIMULATOR_H
#define TESTS_CUDA_SIMULATOR_H

#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <stdint.h>
#include <string.h>

#include <tuple>
#include <vector>

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's */

/* Nothing else in the library is thread-local, so the simulator finds all shared memory in one
 * place, to poison it for each block. */
#undef __shared__
#define __shared__ static thread_local
#undef __grid_constant__
#define __grid_constant__
#undef __launch_bounds__
#define __launch_bounds__(threads)

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace simulator
{
struct kernel_call {
    const void *kernel;
    void (*run_thread)(const kernel_call &call);
    const void *arguments;
    const std::vector<char *> &words; /* the arguments' bytes, as if they were addresses */
};

/* Without this, an old address of the host's may lie between a struct's members. */
constexpr bool PADDING_IS_CLEARED = __has_builtin(__builtin_clear_padding);

template <class T> void add_words(std::vector<char *> &words, T argument)
{
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&argument);
#endif
    size_t first = words.size();
    words.resize(first + (sizeof argument + sizeof(uintptr_t) - 1) / sizeof(uintptr_t));
    memcpy(&words[first], &argument, sizeof argument);
}

cudaError_t launch(const cudaLaunchConfig_t &config, const kernel_call &call);
void wait_for_block();
uint64_t exchange_in_warp(unsigned mask, uint64_t bits, unsigned source_lane);

template <class... Parameters>
cudaError_t launch_typed(const cudaLaunchConfig_t *config, void (*kernel)(Parameters...),
                         const Parameters &...arguments)
{
    using all = std::tuple<Parameters...>;
    all held(arguments...);
    std::vector<char *> words;
    (add_words(words, arguments), ...);
    kernel_call call = { (const void *)kernel,
                         [](const kernel_call &own) {
                             std::apply((void (*)(Parameters...))own.kernel,
                                        *(const all *)own.arguments);
                         },
                         &held, words };
    return launch(*config, call);
}
} // namespace simulator

#define cudaLaunchKernelEx simulator::launch_typed

static inline void __syncthreads()
{
    simulator::wait_for_block();
}

template <class T> static inline T __shfl_xor_sync(unsigned mask, T x, int lanes)
{
    uint64_t bits = 0;
    unsigned lane = (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
    memcpy(&bits, &x, sizeof x);
    bits = simulator::exchange_in_warp(mask, bits, lane ^ (unsigned)lanes);
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Threads change places only at barriers, so this is atomic. */
static inline unsigned atomicAdd(unsigned *address, unsigned x)
{
    return (*address += x) - x;
}

static inline uint32_t __umulhi(uint32_t a, uint32_t b)
{
    return (uint32_t)((uint64_t)a * b >> 32);
}

/* The products of four signed bytes with four others, added to `sum`, which wraps. */
static inline int __dp4a(int a, int b, int sum)
{
    int products = (int8_t)a * (int8_t)b + (int8_t)(a >> 8) * (int8_t)(b >> 8) +
                   (int8_t)(a >> 16) * (int8_t)(b >> 16) + (a >> 24) * (b >> 24);
    return (int)((unsigned)sum + (unsigned)products);
}

static inline uint64_t __umul64hi(uint64_t a, uint64_t b)
{
    return (uint64_t)((unsigned __int128)a * b >> 64);
}

/* NOLINTEND(bugprone-reserved-identifier) */

#endif
