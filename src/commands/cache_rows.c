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

/* Hides the rows that are like `first`, and counts them with it. Gives what their names under `key`
 * have in common after the layer's number, as a glob such as .encoder.*. */
static struct label hide_alike(struct reply *first, const char *key,
                               bool (*alike)(const struct reply *, const struct reply *),
                               int *count)
{
    const char *rest = after_layer(row_text(first, key));
    size_t common = strlen(rest);
    *count = 1;
    for (struct reply *row = first->next; row; row = row->next) {
        if (!alike(first, row))
            continue;
        const char *other = after_layer(row_text(row, key));
        while (strncmp(rest, other, common) != 0)
            common--;
        reply_layout(row, "");
        ++*count;
    }
    common = common > 1 ? common : 0;
    return label_printf("%.*s%s", (int)common, rest, common && rest[common] ? "*" : "");
}

/* `first` then stands for the rows that look like it, as past_key_values.*. */
static void fold_into(struct reply *first)
{
    const char *name = row_text(first, "name");
    int count;
    struct label rest = hide_alike(first, "name", look_alike, &count);
    if (count == 1)
        return;
    reply_printf(first, "_pattern", "%.*s*%s", (int)cache_prefix(name), name, rest.text);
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

/* As in past_key_values.3.key = present.3.key. */
static bool feeds_from_cache(const struct reply *row)
{
    const char *input = row_text(row, "input"), *output = row_text(row, "expression");
    return cache_prefix(input) && cache_prefix(output) &&
           strcmp(input + cache_prefix(input), output + cache_prefix(output)) == 0;
}

static bool are_fed_alike(const struct reply *a, const struct reply *b)
{
    return feeds_from_cache(b) && are_of_one_cache(row_text(a, "input"), row_text(b, "input")) &&
           are_of_one_cache(row_text(a, "expression"), row_text(b, "expression"));
}

void reply_fold_cache_feeds(struct reply *list)
{
    struct reply *first = list ? list->first : NULL;
    while (first && !feeds_from_cache(first))
        first = first->next;
    int count = 0;
    for (const struct reply *row = first; row; row = row->next)
        count += are_fed_alike(first, row);
    if (count < LEAST_FOLDED)
        return;
    const char *input = row_text(first, "input"), *output = row_text(first, "expression");
    struct label rest = hide_alike(first, "input", are_fed_alike, &count);
    reply_printf(first, "_inputs", "%.*s*%s", (int)cache_prefix(input), input, rest.text);
    reply_printf(first, "_outputs", "%.*s*%s", (int)cache_prefix(output), output, rest.text);
    reply_int(first, "_count", count);
    reply_layout(first, "{_inputs}\t= {_outputs} {@dim}({_count:+tensor}){@}");
}
