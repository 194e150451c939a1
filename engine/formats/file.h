/* Files that are read in pieces and may change meanwhile, and files that are written whole. */
#ifndef ENGINE_FORMATS_FILE_H
#define ENGINE_FORMATS_FILE_H

#include <stdio.h>
#include <sys/stat.h>

#include "engine/base/memory.h"

struct file {
    const char *path; /* borrowed */
    int descriptor;   /* -1 while closed; each read then opens the path again */
    struct stat seen; /* at first sight */
};

/* A pipe is copied to a nameless temporary file first. */
bool file_open(struct file *file, const char *path, struct error *error);
void file_close(struct file *file);

/* The same, but `arena` closes it. */
bool file_open_in(struct file *file, const char *path, struct arena *arena, struct error *error);

/* Fails if the file's size or time is no longer what it was: pieces of two versions never mix. */
bool file_read(const struct file *file, int64_t offset, void *bytes, size_t length,
               struct error *error);

/* Whether `path` names the same file, through links too. */
bool file_is(const struct file *file, const char *path);

bool path_is_folder(const char *path);
bool path_exists(const char *path);
const char *path_base(const char *path);
const char *path_folder(struct arena *arena, const char *path); /* "." where it names none */
const char *path_join(struct arena *arena, const char *folder, const char *name);

/* Makes the folder and its parents where they are missing. */
bool folder_make(const char *path, struct error *error);

/* Sorted names, without those that start with a dot, in `arena` and ending with NULL. */
const char **folder_list(struct arena *arena, const char *path, struct error *error);

/* Written beside `path` and renamed at the end, so that it appears whole or not at all. A signal
 * that ends the program removes what was written: see unfinished.h. */
struct output {
    const char *path;
    char *target; /* `path` with its links followed */
    char *temporary;
    FILE *stream;
};

bool output_open(struct output *output, const char *path, struct error *error);

/* Puts the file in place if `keep` and all was written; otherwise removes it and returns false. */
bool output_close(struct output *output, bool keep, struct error *error);

#endif
