#include "engine/kernels/machine.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/clock.h"
#include "engine/kernels/team.h"

struct machine machine_open(int threads, const atomic_bool *cancel, struct pool *pool)
{
    if (pool)
        pool->cancel = cancel;
    return (struct machine){ .threads = threads,
                             .cancel = cancel,
                             .pool = pool,
                             .team = threads > 1 ? team_new(threads) : NULL };
}

void machine_close(struct machine *machine)
{
    team_free(machine->team);
    if (machine->blas)
        machine->close_blas(machine->blas);
    *machine = (struct machine){ .threads = 1 };
}

/* Maps the code and the tables of the program and of the C library, which kernels would else fault
 * in one by one. A system that cannot do so loses only that. */
static int map_segments(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
#ifdef MADV_POPULATE_READ
    const char *name = object->dlpi_name;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    bool wanted =
        !*name || strstr(name, "/libc.") || strstr(name, "/libm.") || strstr(name, "/libmvec.");
    for (int i = 0; wanted && i < object->dlpi_phnum; i++) {
        uintptr_t start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        if (object->dlpi_phdr[i].p_type == PT_LOAD) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            madvise((void *)(start - start % page), start % page + object->dlpi_phdr[i].p_filesz,
                    MADV_POPULATE_READ);
    }
#else
    (void)object;
#endif
    return 0;
}

double machine_millis(struct machine *machine)
{
    if (!machine->warmed_up) {
        machine->warmed_up = true;
        dl_iterate_phdr(map_segments, NULL);
        team_touch_stack();
    }
    return clock_millis() - (machine->pool ? machine->pool->setup_millis : 0);
}

void machine_note_setup(const struct machine *machine, double millis)
{
    if (machine->pool && millis > 0)
        machine->pool->setup_millis += millis;
}

struct loop {
    const struct machine *machine;
    int64_t count, tile;
    parallel_task *task;
    void *context;
};

static void run_tile(void *context, int64_t index, int thread)
{
    const struct loop *loop = context;
    int64_t begin = index * loop->tile;
    if (!machine_cancelled(loop->machine))
        loop->task(loop->context, begin, begin + min_i64(loop->tile, loop->count - begin), thread);
}

void parallel_for(const struct machine *machine, int64_t count, int64_t tile, parallel_task *task,
                  void *context)
{
    if (machine->offload) { /* the task would read the GPU's memory */
        machine->decline(machine);
        return;
    }
    struct loop loop = { machine, count, tile, task, context };
    int64_t tiles = count > 0 ? ceil_divide(count, tile) : 0;
    if (tiles > 1 && machine->threads > 1 && machine->team) {
        machine_note_setup(machine,
                           team_run(machine->team, machine->threads, tiles, run_tile, &loop));
        return;
    }
    for (int64_t i = 0; i < tiles && !machine_cancelled(machine); i++)
        run_tile(&loop, i, 0);
}
