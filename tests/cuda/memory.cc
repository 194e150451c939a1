/* Device memory: poisoned, guarded on both sides, and closed to the host. */
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "tests/cuda/machine.h"

namespace simulator
{
/* The poison is NaN in every float type. A GPU aligns to 256 bytes; we give only what a kernel may
 * count on, so that the guard is near. */
enum { POISON = 0xff, ALIGNMENT = 16, GUARD = 1 << 20, MARGIN = 256 };

static std::map<uintptr_t, allocation> allocations;
static size_t used;

static size_t capacity()
{
    return (size_t)setting("MEMORY", 8LL << 30);
}

static size_t round_up(size_t size, size_t step)
{
    return (size + step - 1) / step * step;
}

static const allocation *allocation_around(uintptr_t address, size_t reach)
{
    auto after = allocations.upper_bound(address + reach);
    if (after == allocations.begin())
        return nullptr;
    const allocation &found = (--after)->second;
    return address <= (uintptr_t)found.data + found.size + reach ? &found : nullptr;
}

const allocation *find_allocation(const void *address, size_t size)
{
    const allocation *found = allocation_around((uintptr_t)address, 0);
    return found && size <= found->size - (size_t)((const char *)address - found->data) ? found
                                                                                        : nullptr;
}

/* Low addresses are left out: a size or an offset could pass for one. So are those whose lower half
 * is small. Such a word is an enum and its padding, which g++ 12 fails to clear in some arrays. */
bool is_in_host_memory(char *byte)
{
    uintptr_t address = (uintptr_t)byte;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char resident = 0;
    return address >> 46 == 1 && (uint32_t)address >= page && !allocation_around(address, GUARD) &&
           mincore(byte - address % page, 1, &resident) == 0 && (resident & 1);
}

void window::add(const allocation *memory)
{
    if (std::any_of(open.begin(), open.end(),
                    [&](const allocation &other) { return other.data == memory->data; }))
        return;
    mprotect(memory->pages, memory->pages_size, PROT_READ | PROT_WRITE);
    open.push_back(*memory);
}

window::~window()
{
    for (const allocation &memory : open)
        mprotect(memory.pages, memory.pages_size, PROT_NONE);
}

bool window::margins_are_whole() const
{
    auto poisoned = [](const char *begin, const char *end) {
        return std::all_of(begin, end, [](char byte) { return byte == (char)POISON; });
    };
    return std::all_of(open.begin(), open.end(), [&](const allocation &memory) {
        return poisoned(memory.pages, memory.data) &&
               poisoned(memory.data + memory.size, memory.pages + memory.pages_size);
    });
}

std::vector<char> window::contents() const
{
    std::vector<char> all;
    for (const allocation &memory : open)
        all.insert(all.end(), memory.data, memory.data + memory.size);
    return all;
}

void window::restore(const std::vector<char> &contents) const
{
    const char *next = contents.data();
    for (const allocation &memory : open) {
        memcpy(memory.data, next, memory.size);
        next += memory.size;
    }
}
} // namespace simulator

using namespace simulator;

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    locked hold(lock);
    *total = capacity();
    *free = *total - used;
    return known_fault();
}

cudaError_t cudaMalloc(void **memory, size_t size)
{
    locked hold(lock);
    if (known_fault())
        return known_fault();
    size_t taken = (size_t)setting("TAKEN", 0);
    size_t pages_size = round_up(size + MARGIN, (size_t)sysconf(_SC_PAGESIZE));
    void *region = size + used + taken > capacity()
                       ? MAP_FAILED
                       : mmap(nullptr, pages_size + 2 * (size_t)GUARD, PROT_NONE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED)
        return refuse(cudaErrorMemoryAllocation);
    char *pages = (char *)region + GUARD;
    allocation added = { pages + pages_size - round_up(size, ALIGNMENT), size, pages, pages_size };
    window view;
    view.add(&added);
    memset(pages, POISON, pages_size);
    allocations[(uintptr_t)added.data] = added;
    used += size;
    *memory = added.data;
    return cudaSuccess;
}

cudaError_t cudaFree(void *memory)
{
    locked hold(lock);
    auto found = allocations.find((uintptr_t)memory);
    if (found == allocations.end()) {
        spoil(cudaErrorIllegalAddress, "memory was freed that is not allocated");
        return refuse(cudaErrorInvalidValue);
    }
    munmap(found->second.pages - GUARD, found->second.pages_size + 2 * (size_t)GUARD);
    used -= found->second.size;
    allocations.erase(found);
    return known_fault();
}

cudaError_t cudaMallocAsync(void **memory, size_t size, cudaStream_t stream)
{
    if (!setting("POOLS", 1))
        return refuse(cudaErrorNotSupported);
    return is_our_stream(stream) ? cudaMalloc(memory, size)
                                 : refuse(cudaErrorInvalidResourceHandle);
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream)
{
    return is_our_stream(stream) ? cudaFree(memory) : refuse(cudaErrorInvalidResourceHandle);
}

cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    locked hold(lock);
    const allocation *to = find_allocation(target, size), *from = find_allocation(source, size);
    bool fits = kind == cudaMemcpyHostToDevice   ? to && !from
                : kind == cudaMemcpyDeviceToHost ? from && !to
                                                 : to && from;
    if (is_spoilt())
        return known_fault();
    if (!fits || !is_our_stream(stream))
        return refuse(cudaErrorInvalidValue);
    window view;
    for (const allocation *memory : { to, from })
        if (memory)
            view.add(memory);
    memcpy(target, source, size);
    return cudaSuccess;
}
