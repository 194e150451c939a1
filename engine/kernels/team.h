/* Threads that help the calling one through a loop's tiles.
 *
 * OpenMP makes every thread meet at the end of every loop. Where other programs keep the cores
 * busy, each node then waits for a turn of the scheduler, and ResNet-50 took six times as long.
 * Here the caller takes over the tiles of a helper that has not shown up, and waits only for those
 * in hand. */
#ifndef ENGINE_KERNELS_TEAM_H
#define ENGINE_KERNELS_TEAM_H

#include <stdint.h>

struct team;

/* For `size` threads, the caller included. They start on first use. NULL means no memory. */
struct team *team_new(int size);
void team_free(struct team *team);

/* Has the calling thread take the page faults of the stack that kernels will use. */
void team_touch_stack(void);

/* Calls `run` once for each tile below `tiles`, on up to `threads` threads that are numbered from
 * 0. One thread at a time may call this. Where `run` calls it too, that loop stays on its thread,
 * as 0. Returns the milliseconds that went into starting threads. */
double team_run(struct team *team, int threads, int64_t tiles,
                void (*run)(void *context, int64_t tile, int thread), void *context);

#endif
