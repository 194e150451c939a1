#include "engine/analysis/runtime/shrink.h"

#include <stdlib.h>
#include <string.h>

/* Tries to leave out each run of `length` items, from the end on. */
static bool sweep(const void **items, size_t *count, size_t length, const void **rest,
                  shrink_test *test, void *context, struct error *error)
{
    for (size_t end = *count; end;) {
        size_t start = end > length ? end - length : 0, left = *count - (end - start);
        bool holds = false;
        memcpy(rest, items, start * sizeof *items);
        memcpy(rest + start, items + end, (*count - end) * sizeof *items);
        if (left && !test(context, rest, left, &holds, error))
            return false;
        if (holds)
            memcpy(items, rest, (*count = left) * sizeof *items);
        end = start;
    }
    return true;
}

bool shrink(const void **items, size_t *count, shrink_test *test, void *context,
            struct error *error)
{
    const void **rest = calloc(*count + 1, sizeof *rest);
    bool ok = rest || error_no_memory(error);
    for (size_t length = *count, before = 0;
         ok && *count > 1 && (length > 1 || *count != before);) {
        length = ((length < *count ? length : *count) + 1) / 2;
        before = *count;
        ok = sweep(items, count, length, rest, test, context, error);
    }
    free(rest);
    return ok;
}
