#include "engine/kernels/team.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "engine/base/clock.h"
#include "engine/base/memory.h"

/* Long enough to bridge the gap between two nodes, since waking a thread costs about as much. */
#define SPIN_MILLIS 0.2

/* On a busy machine, a new thread is not waited for any longer. */
#define START_MILLIS 2.0

enum { USUAL_STACK = 128 << 10 }; /* that a kernel uses */

/* A thread starts with a run of tiles of its own, and so mostly reads what it wrote for the node
 * before. Then it helps with the others'. */
struct member {
    struct team *team;
    pthread_t thread;
    atomic_int_fast64_t next;
    int64_t end;
    atomic_int core; /* on which it last took tiles */
    char apart[64];  /* so that no two share a cache line */
};

struct team {
    int size, started;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_int sleepers, arrived;

    atomic_uint round;  /* counts the loops */
    atomic_bool open;   /* the loop below is ready, and tiles may be left */
    atomic_uint inside; /* helpers that may be at a tile */
    atomic_bool closing;

    bool busy;
    int threads;
    void (*run)(void *context, int64_t tile, int thread);
    void *context;
    struct member members[];
};

static void relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#endif
}

/* Where other programs keep cores busy, two members can end up on one. The one that spins then
 * only holds up the other. */
static bool shares_core(const struct team *team, int thread)
{
    int core = sched_getcpu();
    if (thread)
        return core == team->members[0].core;
    for (int i = 1; i < team->threads; i++)
        if (core == team->members[i].core)
            return true;
    return false;
}

/* Waits until `*number` equals `value`, or until it no longer does. */
static void await(struct team *team, int thread, const atomic_uint *number, unsigned value,
                  bool equal)
{
    for (double start = clock_millis(); clock_millis() - start < SPIN_MILLIS;) {
        for (int i = 0; i < 64; i++) {
            if ((*number == value) == equal)
                return;
            relax();
        }
        if (shares_core(team, thread))
            sched_yield();
    }
    pthread_mutex_lock(&team->lock);
    team->sleepers++;
    while ((*number == value) != equal)
        pthread_cond_wait(&team->changed, &team->lock);
    team->sleepers--;
    pthread_mutex_unlock(&team->lock);
}

static void announce(struct team *team)
{
    if (!team->sleepers)
        return;
    pthread_mutex_lock(&team->lock);
    pthread_mutex_unlock(&team->lock); /* whoever had counted itself is now really asleep */
    pthread_cond_broadcast(&team->changed);
}

static void take_tiles(struct team *team, int thread)
{
    atomic_store_explicit(&team->members[thread].core, sched_getcpu(), memory_order_relaxed);
    for (int i = 0; i < team->threads; i++) {
        struct member *owner = &team->members[(thread + i) % team->threads];
        for (int64_t tile; owner->next < owner->end && (tile = owner->next++) < owner->end;)
            team->run(team->context, tile, thread);
    }
}

__attribute__((noinline)) void team_touch_stack(void)
{
    volatile char stack[USUAL_STACK];
    for (size_t at = sizeof stack; at > 0; at -= 4096)
        stack[at - 1] = 0;
}

static void *help(void *argument)
{
    struct member *member = argument;
    struct team *team = member->team;
    int thread = (int)(member - team->members);
    team_touch_stack();
    team->arrived++;
    for (unsigned seen = 0;;) {
        await(team, thread, &team->round, seen, false);
        seen = team->round;
        if (team->closing)
            return NULL;
        team->inside++;
        if (team->open && thread < team->threads)
            take_tiles(team, thread);
        if (--team->inside == 0 && !team->open)
            announce(team);
    }
}

/* Signals from outside are left to the program's own threads. Where one cannot start, the team
 * stays smaller. */
static void start_helpers(struct team *team, int threads)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (const int *fault = (const int[]){ SIGSEGV, SIGBUS, SIGFPE, SIGILL, 0 }; *fault; fault++)
        sigdelset(&blocked, *fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    while (team->started < threads && team->started < team->size) {
        struct member *member = &team->members[team->started];
        member->team = team;
        if (pthread_create(&member->thread, NULL, help, member) == 0)
            team->started++;
        else
            team->size = team->started;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    for (double start = clock_millis();
         team->arrived + 1 < team->started && clock_millis() - start < START_MILLIS;)
        sched_yield();
}

double team_run(struct team *team, int threads, int64_t tiles,
                void (*run)(void *context, int64_t tile, int thread), void *context)
{
    if (team->busy) {
        for (int64_t tile = 0; tile < tiles; tile++)
            run(context, tile, 0);
        return 0;
    }
    team->busy = true;
    double setup_millis = 0;
    if (team->started < min_i64(threads, team->size)) {
        double start = clock_millis();
        start_helpers(team, threads);
        setup_millis = clock_millis() - start;
    }
    team->threads = (int)min_i64(min_i64(threads, team->started), tiles);
    team->run = run;
    team->context = context;
    for (int i = 0; i < team->threads; i++) {
        team->members[i].next = tiles / team->threads * i + min_i64(i, tiles % team->threads);
        team->members[i].end =
            team->members[i].next + tiles / team->threads + (i < tiles % team->threads);
    }
    team->open = true;
    team->round++;
    announce(team);
    take_tiles(team, 0);
    team->open = false;
    await(team, 0, &team->inside, 0, true);
    team->busy = false;
    return setup_millis;
}

struct team *team_new(int size)
{
    struct team *team = calloc(1, sizeof *team + (size_t)size * sizeof(struct member));
    if (!team)
        return NULL;
    team->size = size;
    team->started = 1;
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->changed, NULL);
    return team;
}

void team_free(struct team *team)
{
    if (!team)
        return;
    team->closing = true;
    team->round++;
    announce(team);
    for (int i = 1; i < team->started; i++)
        pthread_join(team->members[i].thread, NULL);
    pthread_cond_destroy(&team->changed);
    pthread_mutex_destroy(&team->lock);
    free(team);
}
