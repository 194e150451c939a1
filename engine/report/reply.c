#include "engine/report/reply.h"

#include <stdlib.h>
#include <string.h>

struct root {
    struct reply object;
    struct arena arena;
};

struct reply *reply_new(void)
{
    struct root *root = calloc(1, sizeof *root);
    if (!root)
        return NULL;
    root->object.kind = REPLY_OBJECT;
    root->object.arena = &root->arena;
    root->object.layout = "";
    return &root->object;
}

void reply_free(struct reply *root)
{
    if (root)
        arena_free(root->arena);
    free(root);
}

bool reply_failed(const struct reply *root)
{
    return !root || root->arena->failed;
}

struct arena *reply_arena(const struct reply *object)
{
    return object->arena;
}

static struct reply *add(struct reply *parent, const char *key, struct reply item)
{
    struct reply *added = parent ? arena_copy(parent->arena, &item, 1, sizeof item) : NULL;
    if (!added)
        return NULL;
    added->key = key;
    if (item.kind == REPLY_LIST || item.kind == REPLY_OBJECT)
        added->arena = parent->arena;
    *(parent->last ? &parent->last->next : &parent->first) = added;
    parent->last = added;
    return added;
}

struct reply *reply_object(struct reply *parent, const char *key, const char *layout)
{
    return add(parent, key, (struct reply){ .kind = REPLY_OBJECT, .layout = layout });
}

struct reply *reply_list(struct reply *parent, const char *key)
{
    return add(parent, key, (struct reply){ .kind = REPLY_LIST, .layout = NULL });
}

void reply_layout(struct reply *object, const char *layout)
{
    if (object)
        object->layout = layout;
}

void reply_null(struct reply *parent, const char *key)
{
    add(parent, key, (struct reply){ .kind = REPLY_NULL });
}

void reply_bool(struct reply *parent, const char *key, bool truth)
{
    add(parent, key, (struct reply){ .kind = REPLY_BOOL, .integer = truth });
}

void reply_int(struct reply *parent, const char *key, int64_t integer)
{
    add(parent, key, (struct reply){ .kind = REPLY_INT, .integer = integer });
}

void reply_real(struct reply *parent, const char *key, double real)
{
    add(parent, key, (struct reply){ .kind = REPLY_REAL, .real = real });
}

void reply_string(struct reply *parent, const char *key, const char *string)
{
    const char *copy =
        parent && string ? arena_string(parent->arena, string, strlen(string)) : NULL;
    add(parent, key, (struct reply){ .kind = copy ? REPLY_STRING : REPLY_NULL, .string = copy });
}

void reply_printf(struct reply *parent, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *string = parent ? arena_vprintf(parent->arena, format, arguments) : NULL;
    va_end(arguments);
    if (string)
        add(parent, key, (struct reply){ .kind = REPLY_STRING, .string = string });
}

void reply_value(struct reply *parent, const char *key, const struct value *value, char format)
{
    struct error error;
    if (parent && value_lend(parent->arena, value_retain(value), &error))
        add(parent, key, (struct reply){ .kind = REPLY_VALUE, .format = format, .value = value });
}

void reply_fact(struct reply *object, const struct fact *fact)
{
    if (fact->kind != VALUE_TENSOR)
        reply_string(object, "kind", value_kind_name(fact->kind));
    reply_string(object, "dtype", fact->dtype ? dtype_name(fact->dtype) : NULL);
    reply_string(object, "_type", label_fact(fact).text);
    if (fact->rank == RANK_UNKNOWN) {
        reply_null(object, "shape");
        return;
    }
    struct reply *shape = reply_list(object, "shape");
    for (int i = 0; i < fact->rank; i++) {
        if (dim_known(fact->dims[i]))
            reply_int(shape, NULL, fact->dims[i].size);
        else
            reply_string(shape, NULL, dim_text(fact->dims[i]));
    }
}

void reply_type_of(struct reply *object, const struct value *value)
{
    struct draft draft;
    fact_from_value(draft_init(&draft), value);
    reply_fact(object, &draft.fact);
}

const struct reply *reply_get(const struct reply *object, const char *key)
{
    if (!object || object->kind != REPLY_OBJECT)
        return NULL;
    const struct reply *field = object->first;
    while (field && strcmp(field->key, key) != 0)
        field = field->next;
    return field;
}
