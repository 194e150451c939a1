/* Makes a list as short as it can be while some test of it still holds. */
#ifndef ENGINE_ANALYSIS_RUNTIME_SHRINK_H
#define ENGINE_ANALYSIS_RUNTIME_SHRINK_H

#include "engine/base/memory.h"

/* Sets `*holds` for a part of the list, which is never empty. False ends the search. */
typedef bool shrink_test(void *context, const void *const *items, size_t count, bool *holds,
                         struct error *error);

/* The test must hold for the whole list. Afterwards no one item can be left out. The order is kept,
 * and later items go sooner. Also after a failure, the list is the shortest that was seen to hold.
 */
bool shrink(const void **items, size_t *count, shrink_test *test, void *context,
            struct error *error);

#endif
