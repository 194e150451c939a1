#include "engine/formats/unfinished.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

struct unfinished {
    struct unfinished *next;
    const char *path;
};

enum list_state { LIST_FREE, LIST_BUSY, LIST_REMOVED };

/* Global for signal handlers, which cannot take a mutex. */
static struct unfinished *files;
static atomic_int state;

/* A thread holds its signals back while it has the list, so no handler waits for its own thread. */
static void hold_signals(sigset_t *usual)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, usual);
}

static bool try_lock(void)
{
    return atomic_compare_exchange_strong(&state, &(int){ LIST_FREE }, LIST_BUSY);
}

static void lock(sigset_t *usual)
{
    hold_signals(usual);
    while (!try_lock())
        continue;
}

static void unlock(enum list_state next, const sigset_t *usual)
{
    state = (int)next;
    pthread_sigmask(SIG_SETMASK, usual, NULL);
}

FILE *unfinished_create(const char *path)
{
    struct unfinished *file = malloc(sizeof *file);
    if (!file) {
        errno = ENOMEM;
        return NULL;
    }
    sigset_t usual;
    lock(&usual);
    *file = (struct unfinished){ files, path };
    FILE *stream = fopen(path, "wbxe");
    int cause = errno;
    if (stream)
        files = file;
    unlock(LIST_FREE, &usual);
    if (!stream)
        free(file);
    errno = cause;
    return stream;
}

void unfinished_forget(const char *path)
{
    sigset_t usual;
    lock(&usual);
    struct unfinished **link = &files;
    while (*link && (*link)->path != path)
        link = &(*link)->next;
    struct unfinished *file = *link;
    if (file)
        *link = file->next;
    unlock(LIST_FREE, &usual);
    free(file);
}

void unfinished_remove_all(void)
{
    sigset_t usual;
    hold_signals(&usual);
    while (state != LIST_REMOVED && !try_lock())
        continue;
    for (const struct unfinished *file = files; file; file = file->next)
        unlink(file->path);
    unlock(LIST_REMOVED, &usual);
}
