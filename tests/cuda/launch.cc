/* Launching a kernel: the hardware's limits, the memory that it may touch, and the hunt for races.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include <algorithm>
#include <set>

#include "tests/cuda/machine.h"

namespace simulator
{
enum { POISON = 0xff, MOST_ARGUMENT_BYTES = 4096 };

/* All __shared__ arrays of all kernels. */
struct shared_memory {
    char *bytes;
    size_t size;

    void poison() const
    {
        memset(bytes, POISON, size);
    }
    bool is_written() const
    {
        return bytes[0] != (char)POISON || memcmp(bytes, bytes + 1, size - 1) != 0;
    }
};

static shared_memory find_shared_memory()
{
    __shared__ char anchor;
    shared_memory found = { &anchor, 1 };
    dl_iterate_phdr(
        [](dl_phdr_info *library, size_t, void *context) {
            shared_memory &own = *(shared_memory *)context;
            char *start = (char *)library->dlpi_tls_data;
            for (int i = 0; start && i < library->dlpi_phnum; i++) {
                size_t size = library->dlpi_phdr[i].p_memsz;
                if (library->dlpi_phdr[i].p_type == PT_TLS && own.bytes >= start &&
                    own.bytes < start + size)
                    own = { start, size };
            }
            return 0;
        },
        &found);
    return found;
}

static bool is_within_limits(const cudaLaunchConfig_t &config, const kernel_call &call)
{
    const dim3 &grid = config.gridDim, &block = config.blockDim;
    uint64_t threads = (uint64_t)block.x * block.y * block.z;
    return threads && threads <= 1024 && block.z <= 64 && grid.x && grid.y && grid.z &&
           grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535 &&
           call.words.size() * sizeof(uintptr_t) <= MOST_ARGUMENT_BYTES && !config.dynamicSmemBytes;
}

/* A kernel gets the allocations that its arguments point into, and no others. */
static const char *open_arguments(const kernel_call &call, window &view)
{
    for (char *word : call.words) {
        if (const allocation *memory = find_allocation(word, 0))
            view.add(memory);
        else if (PADDING_IS_CLEARED && is_in_host_memory(word))
            return "a kernel was given an address in the host's memory";
    }
    return nullptr;
}

static const char *run_grid(const kernel_call &call, bool backwards, const shared_memory *shared)
{
    uint64_t blocks = (uint64_t)gridDim.x * gridDim.y * gridDim.z;
    fault_catcher catcher;
    const char *trouble = nullptr;
    for (uint64_t i = 0; i < blocks && !trouble; i++) {
        uint64_t block = backwards ? blocks - 1 - i : i, line = block / gridDim.x;
        blockIdx = { (unsigned)(block % gridDim.x), (unsigned)(line % gridDim.y),
                     (unsigned)(line / gridDim.y) };
        if (shared)
            shared->poison();
        trouble = run_block(call, backwards);
    }
    return trouble;
}

/* Launches take turns in the order of their blocks and threads. A kernel that is new, or has used
 * shared memory, runs in both orders, which must give the same. */
static const char *run_checked(const kernel_call &call, const window &view)
{
    static std::set<const void *> seen, sharing;
    static bool backwards;
    backwards = !backwards;
    shared_memory shared = find_shared_memory();
    bool twice = seen.insert(call.kernel).second || sharing.count(call.kernel);
    std::vector<char> before = twice ? view.contents() : std::vector<char>();
    shared.poison();
    const char *trouble = run_grid(call, backwards, twice ? &shared : nullptr);
    if (shared.is_written())
        sharing.insert(call.kernel);
    if (trouble || !twice)
        return trouble;
    std::vector<char> first = view.contents();
    view.restore(before);
    trouble = run_grid(call, !backwards, &shared);
    return trouble || view.contents() == first
               ? trouble
               : "a kernel's result depends on the order of its threads";
}

/* Adds each new kernel's offset in the library to the file CUDA_SIM_LAUNCH_LOG. In a dry run, every
 * launch gets a line. */
static void log_launch(const kernel_call &call)
{
    static const char *path = getenv("CUDA_SIM_LAUNCH_LOG");
    static FILE *log = path ? fopen(path, "a") : nullptr;
    static std::set<const void *> logged;
    Dl_info library;
    if (!log || !(logged.insert(call.kernel).second || setting("DRY_RUN", 0)) ||
        !dladdr(call.kernel, &library))
        return;
    fprintf(log, "%tx\n", (const char *)call.kernel - (const char *)library.dli_fbase);
    fflush(log);
}

cudaError_t launch(const cudaLaunchConfig_t &config, const kernel_call &call)
{
    locked hold(lock);
    static long long launches;
    if (is_spoilt())
        return known_fault();
    if (!is_within_limits(config, call))
        return refuse(cudaErrorInvalidConfiguration);
    if (!is_our_stream(config.stream))
        return refuse(cudaErrorInvalidResourceHandle);
    if (++launches == setting("REFUSE_LAUNCH", 0))
        return refuse(cudaErrorLaunchOutOfResources);
    gridDim = config.gridDim;
    blockDim = config.blockDim;
    log_launch(call);
    if (setting("DRY_RUN", 0))
        return cudaSuccess;
    window view;
    const char *trouble = launches == setting("SPOIL_LAUNCH", 0) ? "a fault that was asked for"
                                                                 : open_arguments(call, view);
    trouble = trouble ? trouble : run_checked(call, view);
    if (!trouble && !view.margins_are_whole())
        trouble = "a kernel wrote beside the memory that it was given";
    if (trouble)
        spoil(cudaErrorIllegalAddress, trouble);
    return cudaSuccess;
}
} // namespace simulator
