#include "views/terminal/host.h"

#include <stdlib.h>
#include <string.h>

bool completions_add(struct completions *strings, const char *string)
{
    char *copy = strdup(string);
    if (copy && VECTOR_PUSH(&strings->list, copy))
        return true;
    free(copy);
    return false;
}

void completions_free(struct completions *strings)
{
    for (size_t i = 0; i < strings->list.count; i++)
        free(strings->list.items[i]);
    free(strings->list.items);
    *strings = (struct completions){ 0 };
}
