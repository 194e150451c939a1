/* A temporary folder that commands cannot leave.
 *
 * The linker sends the program's calls that take a path here. Between `jail_enter` and `jail_leave`
 * they fail on one that is absolute or climbs. The program makes no links and starts no programs;
 * test_fuzz.py holds it to that, and to the list of calls. The functions abort on failure. */
#ifndef TESTS_FUZZ_JAIL_H
#define TESTS_FUZZ_JAIL_H

#include <stddef.h>

/* Makes the folder, which is removed at exit. It holds copies of the files in `fixtures`. */
void jail_build(const char *fixtures);

/* Entering undoes whatever commands wrote before. */
void jail_enter(void);
void jail_leave(void);

void jail_put(const char *name, const void *bytes, size_t length);

#endif
