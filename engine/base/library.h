/* Shared libraries that are loaded on first use, since linking them would slow every start. */
#ifndef ENGINE_BASE_LIBRARY_H
#define ENGINE_BASE_LIBRARY_H

#include <stddef.h>

#include "engine/base/error.h"

struct library {
    const char *file;   /* as libsndfile.so.1 */
    const char *needed; /* starts the message where it is missing: who needs it, and its package */
};

struct library_function {
    const char *name;
    void *pointer; /* the address of the function pointer to set */
    bool optional; /* the pointer is then NULL where the library has no such function */
};

/* Sets every function's pointer. The library stays loaded until the program ends. */
bool library_load(const struct library *library, const struct library_function *functions,
                  size_t count, struct error *error);

#endif
