#include "engine/formats/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/formats/unfinished.h"

static bool cannot(struct error *error, const char *verb, const char *path)
{
    return error_fail(error, errno == ENOMEM ? ERROR_MEMORY : ERROR_FILE, "cannot %s %s: %s", verb,
                      path, strerror(errno));
}

static bool spool(struct file *file, struct error *error)
{
    FILE *copy = tmpfile();
    if (!copy)
        return cannot(error, "make a temporary copy of", file->path);
    char block[16384];
    ssize_t length;
    while ((length = read(file->descriptor, block, sizeof block)) > 0)
        fwrite(block, 1, (size_t)length, copy);

    bool ok = length == 0 && fflush(copy) == 0 && !ferror(copy) &&
              dup2(fileno(copy), file->descriptor) >= 0 &&
              fstat(file->descriptor, &file->seen) == 0;
    if (!ok)
        cannot(error, "read", file->path);
    fclose(copy);
    return ok;
}

bool file_open(struct file *file, const char *path, struct error *error)
{
    *file = (struct file){ .path = path, .descriptor = open(path, O_RDONLY | O_CLOEXEC) };
    bool ok = file->descriptor >= 0 && fstat(file->descriptor, &file->seen) == 0;
    if (!ok)
        cannot(error, "open", path);
    else if (S_ISFIFO(file->seen.st_mode) || S_ISSOCK(file->seen.st_mode))
        ok = spool(file, error);
    else if (!S_ISREG(file->seen.st_mode))
        ok = error_fail(error, ERROR_FILE, "%s is a %s, not a file", path,
                        S_ISDIR(file->seen.st_mode) ? "folder" : "device");
    if (!ok)
        file_close(file);
    return ok;
}

void file_close(struct file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

static bool unchanged(const struct file *file, int descriptor)
{
    struct stat now;
    return fstat(descriptor, &now) == 0 && now.st_ino == file->seen.st_ino &&
           now.st_size == file->seen.st_size && now.st_mtim.tv_sec == file->seen.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == file->seen.st_mtim.tv_nsec;
}

static void close_deferred(void *file)
{
    file_close(file);
}

bool file_open_in(struct file *file, const char *path, struct arena *arena, struct error *error)
{
    return file_open(file, path, error) &&
           (arena_defer(arena, close_deferred, file) || error_no_memory(error));
}

bool file_read(const struct file *file, int64_t offset, void *bytes, size_t length,
               struct error *error)
{
    int descriptor = file->descriptor;
    if (descriptor < 0 && (descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
        return cannot(error, "open", file->path);

    size_t done = 0;
    ssize_t got = 1;
    while (done < length && (got > 0 || (got < 0 && errno == EINTR))) {
        got = pread(descriptor, (char *)bytes + done, length - done, offset + (off_t)done);
        done += got > 0 ? (size_t)got : 0;
    }
    bool ok = true;
    if (got < 0)
        ok = cannot(error, "read", file->path);
    else if (!unchanged(file, descriptor))
        ok = error_fail(error, ERROR_FILE,
                        "%s has changed since it was opened; `reload` reads it again", file->path);
    else if (done < length)
        ok = error_fail(error, ERROR_FILE, "%s is truncated: it ends after %lld bytes", file->path,
                        (long long)file->seen.st_size);
    if (descriptor != file->descriptor)
        close(descriptor);
    return ok;
}

bool file_is(const struct file *file, const char *path)
{
    struct stat other, own = file->seen;
    if (stat(path, &other) != 0)
        return false;
    bool same = own.st_dev == other.st_dev && own.st_ino == other.st_ino;
    return same || (stat(file->path, &own) == 0 && own.st_dev == other.st_dev &&
                    own.st_ino == other.st_ino);
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_folder(struct arena *arena, const char *path)
{
    size_t length = (size_t)(path_base(path) - path);
    return length ? arena_string(arena, path, length > 1 ? length - 1 : 1) : ".";
}

const char *path_join(struct arena *arena, const char *folder, const char *name)
{
    if (!folder || !name)
        return NULL;
    bool slash = *folder && folder[strlen(folder) - 1] != '/';
    return arena_printf(arena, "%s%s%s", folder, slash ? "/" : "", name);
}

bool folder_make(const char *path, struct error *error)
{
    char *part = strdup(path);
    if (!part)
        return error_no_memory(error);
    for (char *slash = part; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(part, 0777); /* a parent that cannot be made shows in the last step */
        *slash = '/';
    }
    free(part);
    if (mkdir(path, 0777) == 0 || (errno == EEXIST && path_is_folder(path)))
        return true;
    return cannot(error, "make the folder", path);
}

const char **folder_list(struct arena *arena, const char *path, struct error *error)
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, versionsort), listed = 0;
    if (count < 0) {
        cannot(error, "read the folder", path);
        return NULL;
    }
    const char **names = ARENA_NEW(arena, const char *, count + 1);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (names && name[0] != '.' && !(names[listed++] = arena_string(arena, name, strlen(name))))
            names = NULL;
        free(entries[i]);
    }
    free(entries);
    if (!names)
        (void)error_no_memory(error);
    return names;
}

bool output_open(struct output *output, const char *path, struct error *error)
{
    struct stat old;
    bool replaces = stat(path, &old) == 0;
    if (replaces && !S_ISREG(old.st_mode))
        return error_fail(error, ERROR_FILE, "cannot write %s: it is not an ordinary file", path);
    *output = (struct output){ path, replaces ? realpath(path, NULL) : strdup(path), NULL, NULL };
    if (!output->target ||
        asprintf(&output->temporary, "%s.%ld.part", output->target, (long)getpid()) < 0) {
        free(output->target);
        return cannot(error, "write", path);
    }
    output->stream = unfinished_create(output->temporary);
    if (output->stream && replaces)
        fchmod(fileno(output->stream), old.st_mode & 0777);
    if (output->stream)
        return true;
    cannot(error, "write", path);
    free(output->temporary);
    free(output->target);
    return false;
}

bool output_close(struct output *output, bool keep, struct error *error)
{
    bool written = !ferror(output->stream);
    written &= fclose(output->stream) == 0;
    if (keep && !(written && rename(output->temporary, output->target) == 0))
        keep = cannot(error, "write", output->path);
    if (!keep)
        unlink(output->temporary);
    unfinished_forget(output->temporary);
    free(output->temporary);
    free(output->target);
    return keep;
}
