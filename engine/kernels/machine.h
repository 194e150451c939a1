/* The processor that kernels run on: its threads, and the flag that cancels their work. */
#ifndef ENGINE_KERNELS_MACHINE_H
#define ENGINE_KERNELS_MACHINE_H

#include <stdatomic.h>

#include "engine/tensor/value.h"

/* Used by one thread at a time. */
struct machine {
    int threads;
    const atomic_bool *cancel; /* may be NULL */
    struct pool *pool;         /* for results and scratch memory; may be NULL */
    struct blas *blas;         /* NULL until a product needs it */
    struct team *team;         /* without one, all runs on the calling thread */
    struct offload *offload;   /* where it stands for a GPU: see gpu.h */
    bool warmed_up;

    /* Whoever sets `blas` or `offload` sets its function too. */
    void (*close_blas)(struct blas *blas);
    bool (*decline)(const struct machine *machine);
};

/* Closing ends its threads, and releases what kernels have attached to it. */
struct machine machine_open(int threads, const atomic_bool *cancel, struct pool *pool);
void machine_close(struct machine *machine);

/* Milliseconds on a clock that stands still while memory is mapped, threads start and libraries
 * load. So a node's first run times as its later ones do. */
double machine_millis(struct machine *machine);

/* Says that this much has just been spent on such things. */
void machine_note_setup(const struct machine *machine, double millis);

static inline bool machine_cancelled(const struct machine *machine)
{
    return machine->cancel && atomic_load_explicit(machine->cancel, memory_order_relaxed);
}

/* `thread` is below `machine->threads`, and names the caller's scratch memory. */
typedef void parallel_task(void *context, int64_t begin, int64_t end, int thread);

/* Covers [0, count) with tiles of `tile` items, on all threads if there are several tiles.
 *
 * The tiles depend on `count` and `tile` alone, so results never depend on the number of threads.
 * Once the machine is cancelled, tiles are skipped: whoever keeps a result checks for that. */
void parallel_for(const struct machine *machine, int64_t count, int64_t tile, parallel_task *task,
                  void *context);

/* A tile's worth of items that each touch `elements` elements: enough to repay a thread. */
static inline int64_t parallel_tile(int64_t elements)
{
    return max_i64(1, 16384 / max_i64(elements, 1));
}

#endif
