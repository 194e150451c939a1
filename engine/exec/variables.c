#include "engine/exec/variables.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SMALL_BYTES = 4096 };

void variables_destroy(struct variables *variables)
{
    for (size_t i = 0; i < variables->named.count; i++) {
        free(variables->named.items[i].name);
        value_release(variables->named.items[i].value);
    }
    values_release(variables->history.items, variables->history.count);
    free(variables->named.items);
    free(variables->history.items);
    *variables = (struct variables){ 0 };
}

bool variables_is_name(const char *name)
{
    if (name[0] != '$' || !name[1] || isdigit((unsigned char)name[1]))
        return false;
    while (*++name)
        if (!isalnum((unsigned char)*name) && *name != '_')
            return false;
    return true;
}

static struct variable *find(const struct variables *variables, const char *name)
{
    for (size_t i = 0; i < variables->named.count; i++)
        if (strcmp(variables->named.items[i].name, name) == 0)
            return &variables->named.items[i];
    return NULL;
}

/* As in gdb, $ and $0 are the last value, $$ is the one before it, and $$N lies N before it. */
static bool history_number(const struct variables *variables, const char *name, int64_t *number)
{
    if (name[0] != '$')
        return false;
    bool back = name[1] == '$';
    const char *digits = name + 1 + back;
    int64_t given = back;
    if (*digits && !(isdigit((unsigned char)*digits) && text_to_int(digits, &given)))
        return false;
    *number = back || !given ? (int64_t)variables->history.count - given : given;
    return true;
}

bool variables_has(const struct variables *variables, const char *name)
{
    return find(variables, name) || history_number(variables, name, &(int64_t){ 0 });
}

struct value *variables_get(const struct variables *variables, const char *name,
                            struct error *error)
{
    int64_t number, count = (int64_t)variables->history.count;
    if (!history_number(variables, name, &number))
        return value_retain(find(variables, name)->value);
    if (number < 1 || number > count)
        error_set(error, ERROR_USAGE, "there is no %s, since `print` has shown %s", name,
                  label_plural(count, "value").text);
    else if (!variables->history.items[number - 1])
        error_set(error, ERROR_USAGE,
                  "$%" PRId64 " was dropped to save memory; `set $NAME = EXPR` keeps a value",
                  number);
    else
        return value_retain(variables->history.items[number - 1]);
    return NULL;
}

static bool is_small(const struct value *value)
{
    return value->kind == VALUE_TENSOR && value_bytes(value) <= SMALL_BYTES;
}

/* A copy also lets go of the large tensor that a small one may be a part of. */
static struct value *keep(const struct value *value, struct error *error)
{
    return is_small(value) ? tensor_from(NULL, value->dtype, &value->shape, value->data, error)
                           : value_retain(value);
}

bool variables_set(struct variables *variables, const char *name, const struct value *value,
                   struct error *error)
{
    struct variable *old = find(variables, name), added = { .value = keep(value, error) };
    if (!added.value)
        return false;
    if (old) {
        value_release(old->value);
        old->value = added.value;
        return true;
    }
    if ((added.name = strdup(name)) && VECTOR_PUSH(&variables->named, added))
        return true;
    free(added.name);
    value_release(added.value);
    return error_no_memory(error);
}

bool variables_unset(struct variables *variables, const char *name)
{
    struct variable *variable = find(variables, name);
    if (!variable)
        return false;
    free(variable->name);
    value_release(variable->value);
    *variable = variables->named.items[--variables->named.count];
    return true;
}

bool variables_drop_history(struct variables *variables)
{
    while (variables->oldest_large < variables->history.count) {
        struct value **value = &variables->history.items[variables->oldest_large++];
        if (!is_small(*value)) {
            variables->large_bytes -= value_bytes(*value);
            values_release(value, 1);
            return true;
        }
    }
    return false;
}

bool variables_remember(struct variables *variables, const struct value *value, size_t most_bytes,
                        struct error *error)
{
    struct value *kept = keep(value, error);
    if (!kept)
        return false;
    size_t bytes = is_small(kept) ? 0 : value_bytes(kept);
    while (bytes && variables->large_bytes + bytes > most_bytes &&
           variables_drop_history(variables))
        continue;
    if (!array_reserve(&variables->history.items, &variables->history.capacity,
                       variables->history.count + 1, sizeof(struct value *))) {
        value_release(kept);
        return error_no_memory(error);
    }
    variables->history.items[variables->history.count++] = kept;
    variables->large_bytes += bytes;
    return true;
}
