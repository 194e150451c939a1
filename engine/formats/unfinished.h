/* The temporary files that are being written, listed so that a fatal signal leaves none behind. */
#ifndef ENGINE_FORMATS_UNFINISHED_H
#define ENGINE_FORMATS_UNFINISHED_H

#include <stdio.h>

/* Makes a new file and lists it, in one step as far as signals go. `path` must last until
 * `unfinished_forget`. NULL, with `errno` set, where it cannot. */
FILE *unfinished_create(const char *path);

/* After the file was renamed or removed. It takes the same pointer. */
void unfinished_forget(const char *path);

/* Removes them all. It is safe in a signal's handler on any thread, and the process must then end:
 * whoever comes to create or forget a file afterwards waits for that. */
void unfinished_remove_all(void);

#endif
