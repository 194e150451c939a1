#include "src/commands/cache_rows.h"

#include <ctype.h>
#include <string.h>

enum { LEAST_FOLDED = 4 };

/* The length of what comes before the layer's number in the name of a cache's tensor, or 0. */
static size_t cache_prefix(const char *name)
{
    size_t length = strcspn(name, "0123456789");
    return name[length] && (text_starts_with(name, "past") || text_starts_with(name, "present"))
               ? length
               : 0;
}

static bool are_of_one_cache(const char *a, const char *b)
{
    return cache_prefix(a) && cache_prefix(a) == cache_prefix(b) &&
           memcmp(a, b, cache_prefix(a)) == 0;
}

bool is_folded_cache(const struct edge *edge, const struct edge *const *edges, int count)
{
    int alike = 0;
    for (int i = 0; i < count && alike < LEAST_FOLDED && cache_prefix(edge->name); i++)
        alike += edges[i] && are_of_one_cache(edge->name, edges[i]->name);
    return alike == LEAST_FOLDED;
}

static const char *row_text(const struct reply *row, const char *key)
{
    const struct reply *field = row && row->kind == REPLY_OBJECT ? reply_get(row, key) : NULL;
    return field && field->kind == REPLY_STRING ? field->string : "";
}

static const char *after_layer(const char *name)
{
    for (name += cache_prefix(name); isdigit((unsigned char)*name);)
        name++;
    return name;
}

static bool look_alike(const struct reply *a, const struct reply *b)
{
    return are_of_one_cache(row_text(a, "name"), row_text(b, "name")) &&
           strcmp(row_text(a, "_type"), row_text(b, "_type")) == 0 &&
           strcmp(row_text(a, "source"), row_text(b, "source")) == 0;
}

/* Hides the rows that look like `first`, which then stands for them as past_key_values.*, or as
 * past_key_values.*.encoder.* where their names have more in common. */
static void fold_into(struct reply *first)
{
    const char *name = row_text(first, "name"), *rest = after_layer(name);
    size_t common = strlen(rest);
    int count = 1;
    for (struct reply *row = first->next; row; row = row->next) {
        if (!look_alike(first, row))
            continue;
        const char *other = after_layer(row_text(row, "name"));
        while (strncmp(rest, other, common) != 0)
            common--;
        reply_layout(row, "");
        count++;
    }
    if (count == 1)
        return;
    common = common > 1 ? common : 0;
    reply_printf(first, "_pattern", "%.*s*%.*s%s", (int)cache_prefix(name), name, (int)common, rest,
                 common && rest[common] ? "*" : "");
    reply_int(first, "_count", count);
    reply_layout(first, *first->layout == ' '
                            ? "  {_pattern}\t{@type}{_type}{@}\t{@dim}{_count:+tensor}{@}"
                            : "{_pattern}\t{@type}{_type}{@}\t{actual}\t{?{@warning}made up:{@} "
                              "{made_up:flag}?}{source} {@dim}({_count:+tensor}){@}");
}

void reply_fold_cache(struct reply *list)
{
    enum { MOST_KINDS = 16 }; /* with more, folding would save little and take long */
    int count = 0, kinds = 0;
    for (const struct reply *row = list ? list->first : NULL; row; row = row->next)
        count += cache_prefix(row_text(row, "name")) > 0;
    for (struct reply *row = count >= LEAST_FOLDED ? list->first : NULL; row; row = row->next)
        if (cache_prefix(row_text(row, "name")) && *row->layout && kinds++ < MOST_KINDS)
            fold_into(row);
}
