#include "engine/kernels/machine.h"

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
        team_run(machine->team, machine->threads, tiles, run_tile, &loop);
        return;
    }
    for (int64_t i = 0; i < tiles && !machine_cancelled(machine); i++)
        run_tile(&loop, i, 0);
}
