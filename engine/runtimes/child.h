/* A Python process in which other runtimes run, so that their crashes and hangs are not ours.
 *
 * It runs the program in child/, and answers each line of JSON with one. Tensors and models pass
 * through shared memory. It is started by the first call, and again after one that has ended it. */
#ifndef ENGINE_RUNTIMES_CHILD_H
#define ENGINE_RUNTIMES_CHILD_H

#include <jansson.h>
#include <stdio.h>
#include <sys/types.h>

#include "engine/tensor/value.h"

/* Why the last call failed. */
enum child_failure {
    CHILD_FINE, /* or it failed on our side, as by Ctrl-C */
    CHILD_NO_PYTHON,
    CHILD_NO_PACKAGE,
    CHILD_REFUSED, /* the request was at fault, as for a provider that is absent */
    CHILD_RAISED,  /* the runtime raised an exception */
    CHILD_CRASHED,
    CHILD_HUNG,
};

/* Set the first three, and leave the rest zero. One thread uses it. */
struct child {
    const char *python; /* NULL for ONNXVIEW_PYTHON, or else python3 */
    double seconds;     /* that a call may take; 0 for the usual limit */
    const atomic_bool *cancel;

    enum child_failure failure;
    uint64_t generation; /* counts its ends: what it held before one is gone */

    pid_t pid; /* 0 while it is not running; then none of the rest is open */
    int socket;
    int log;            /* all that it prints */
    FILE *ours, *other; /* the memory that we write, and that it writes */
};

/* Starts it where it is not running. To be called before the arguments of each call are made, since
 * their tensors go into its memory. */
bool child_prepare(struct child *child, struct error *error);

/* Calls a function of a module in child/ with an object of arguments, and gives a reference to its
 * result. It takes the arguments over; NULL stands for a lack of memory in making them. */
json_t *child_call(struct child *child, const char *module, const char *function, json_t *arguments,
                   struct error *error);

/* Ends the process. The struct can be used again. */
void child_stop(struct child *child);

/* A value as an argument, and a part of the last result as a value. NULL on failure. */
json_t *child_put_value(struct child *child, const struct value *value, struct error *error);
struct value *child_get_value(struct child *child, const json_t *json, struct pool *pool,
                              struct error *error);

/* All that has been written to `child->ours` since `offset`, as an argument. NULL means no memory.
 */
json_t *child_put_bytes(struct child *child, int64_t offset);

/* The file that holds the bytes of a result, and where they lie in it. False for other JSON. */
bool child_find_bytes(const struct child *child, const json_t *json, int *descriptor,
                      int64_t *offset, int64_t *length);

/* For child.c: writes the program as a zip archive, which Python can run. */
bool child_write_program(int descriptor);

#endif
