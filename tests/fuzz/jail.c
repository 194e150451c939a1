#include "tests/fuzz/jail.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#include "engine/base/text.h"
#include "engine/formats/file.h"

struct piece {
    const char *name;
    void *bytes;
    size_t length;
};

static struct {
    struct arena arena;
    char *path;
    int outside; /* the working folder at the start */
    VECTOR(struct piece) fixtures;
    bool locked;
    bool disturbed; /* a command has made, replaced or removed something */
} jail;

static bool refuses(const char *path)
{
    bool leaves = path[0] == '/' || strstr(path, "..");
    if (jail.locked && leaves)
        errno = EACCES;
    return jail.locked && leaves;
}

static bool refuses_change(const char *path)
{
    jail.disturbed |= jail.locked;
    return refuses(path);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap fixes these names */
#define WRAP(type, name, refused, failure, parameters, arguments) \
    type __real_##name parameters; \
    type __wrap_##name parameters; \
    type __wrap_##name parameters \
    { \
        return (refused) ? (failure) : __real_##name arguments; \
    }

/* The program opens no descriptor for writing. */
WRAP(int, open64, (flags & (O_WRONLY | O_RDWR | O_CREAT)) || refuses(path), -1,
     (const char *path, int flags), (path, flags))
WRAP(FILE *, fopen64, *mode == 'r' ? refuses(path) : refuses_change(path), NULL,
     (const char *path, const char *mode), (path, mode))
WRAP(int, stat64, refuses(path), -1, (const char *path, void *status), (path, status))
WRAP(int, access, refuses(path), -1, (const char *path, int mode), (path, mode))
WRAP(int, scandir64, refuses(path), -1, (const char *path, void *list, void *filter, void *order),
     (path, list, filter, order))
WRAP(int, mkdir, refuses_change(path), -1, (const char *path, mode_t mode), (path, mode))
WRAP(int, unlink, refuses_change(path), -1, (const char *path), (path))
WRAP(int, rmdir, refuses_change(path), -1, (const char *path), (path))
WRAP(int, rename, refuses_change(from) || refuses(to), -1, (const char *from, const char *to),
     (from, to))
WRAP(int, posix_spawn, jail.locked, EACCES,
     (pid_t * child, const char *path, void *actions, void *attributes, char **arguments,
      char **environment),
     (child, path, actions, attributes, arguments, environment))
WRAP(int, posix_spawnp, jail.locked, EACCES,
     (pid_t * child, const char *name, void *actions, void *attributes, char **arguments,
      char **environment),
     (child, name, actions, attributes, arguments, environment))
WRAP(zip_t *, zip_open, refuses(path) && (*code = ZIP_ER_OPEN), NULL,
     (const char *path, int flags, int *code), (path, flags, code))

/* With no links about, a path can stay as it is, and so stays relative. */
char *__real_realpath(const char *path, char *real);
char *__wrap_realpath(const char *path, char *real);
char *__wrap_realpath(const char *path, char *real)
{
    if (refuses(path))
        return NULL;
    return jail.locked && !real ? strdup(path) : __real_realpath(path, real);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void must(bool done, const char *what)
{
    if (done)
        return;
    perror(what);
    abort();
}

void jail_put(const char *name, const void *bytes, size_t length)
{
    int file = openat(AT_FDCWD, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    must(file >= 0 && write(file, bytes, length) == (ssize_t)length && close(file) == 0, name);
}

/* By descriptors, since commands can make paths of any length. */
static void empty_folder(int parent, const char *name)
{
    DIR *folder = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder)
        abort();
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *inner = entry->d_name;
        if (!strcmp(inner, ".") || !strcmp(inner, "..") || unlinkat(dirfd(folder), inner, 0) == 0)
            continue;
        empty_folder(dirfd(folder), inner);
        must(unlinkat(dirfd(folder), inner, AT_REMOVEDIR) == 0, inner);
    }
    closedir(folder);
}

static void demolish(void)
{
    empty_folder(AT_FDCWD, jail.path);
    unlinkat(AT_FDCWD, jail.path, AT_REMOVEDIR);
}

void jail_build(const char *fixtures)
{
    struct error error;
    const char **names = folder_list(&jail.arena, fixtures, &error);
    must(names != NULL, fixtures);
    for (; *names; names++) {
        const char *path = path_join(&jail.arena, fixtures, *names);
        struct file file;
        must(path && file_open(&file, path, &error), *names);
        size_t length = (size_t)file.seen.st_size;
        struct piece piece = { *names, arena_alloc(&jail.arena, length, 1), length };
        must(piece.bytes && file_read(&file, 0, piece.bytes, length, &error) &&
                 VECTOR_PUSH(&jail.fixtures, piece),
             *names);
        file_close(&file);
    }
    const char *parent = getenv("TMPDIR");
    char *pattern = arena_printf(&jail.arena, "%s/onnxview-fuzz-XXXXXX", parent ? parent : "/tmp");
    must(pattern && mkdtemp(pattern) && (jail.path = realpath(pattern, NULL)), "mkdtemp");
    must((jail.outside = open(".", O_RDONLY | O_CLOEXEC)) >= 0, ".");
    jail.disturbed = true;
    atexit(demolish);
}

void jail_enter(void)
{
    must(chdir(jail.path) == 0, jail.path);
    if (jail.disturbed)
        empty_folder(AT_FDCWD, jail.path);
    for (size_t i = 0; jail.disturbed && i < jail.fixtures.count; i++) {
        const struct piece *piece = &jail.fixtures.items[i];
        jail_put(piece->name, piece->bytes, piece->length);
    }
    jail.disturbed = false;
    jail.locked = true;
}

void jail_leave(void)
{
    jail.locked = false;
    must(fchdir(jail.outside) == 0, "fchdir");
}
