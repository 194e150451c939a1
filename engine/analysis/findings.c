#include "engine/analysis/findings.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    enum severity severity;
} codes[] = {
#define X(constant, name, severity) { name, SEVERITY_##severity },
    FINDING_CODES(X)
#undef X
};

const char *finding_code_name(enum finding_code code)
{
    return codes[code].name;
}

const char *severity_name(enum severity severity)
{
    static const char *const names[] = { "note", "warning", "error" };
    return names[severity];
}

enum finding_code finding_code_for(enum error_kind kind)
{
    switch (kind) {
    case ERROR_UNSUPPORTED:
        return FINDING_UNKNOWN_OP;
    case ERROR_ATTRIBUTE:
        return FINDING_BAD_ATTRIBUTE;
    case ERROR_TYPE:
        return FINDING_TYPE_MISMATCH;
    case ERROR_SHAPE:
        return FINDING_SHAPE_MISMATCH;
    case ERROR_INDEX:
        return FINDING_INDEX_RANGE;
    case ERROR_MISSING_DATA:
        return FINDING_MISSING_DATA;
    case ERROR_SHORT_DATA:
        return FINDING_SHORT_DATA;
    case ERROR_UNDEFINED:
        return FINDING_UNDEFINED_VALUE;
    case ERROR_CYCLE:
        return FINDING_CYCLE;
    default:
        return FINDING_BAD_VALUE;
    }
}

void place_list_add(struct arena *arena, struct place_list *list, const struct node *node,
                    const struct edge *edge)
{
    struct finding_place *place = ARENA_NEW(arena, struct finding_place, 1);
    if (!place)
        return;
    *place = (struct finding_place){ node, edge, NULL };
    *(list->last ? &list->last->next : &list->first) = place;
    list->last = place;
    list->count++;
}

static struct finding *add(struct findings *findings, enum finding_code code,
                           const struct node *node, const struct edge *edge, const char *message)
{
    if (findings->count == findings->capacity) {
        struct finding *items = ARENA_NEW(findings->arena, struct finding, 2 * findings->count + 8);
        if (!items)
            return &findings->lost;
        if (findings->count)
            memcpy(items, findings->items, findings->count * sizeof *items);
        findings->items = items;
        findings->capacity = 2 * findings->count + 8;
    }
    struct finding *finding = &findings->items[findings->count];
    *finding = (struct finding){ .severity = codes[code].severity,
                                 .code = code,
                                 .node = node,
                                 .edge = edge,
                                 .message = message ? message : "",
                                 .number = findings->count++ };
    return finding;
}

struct finding *findings_add(struct findings *findings, enum finding_code code,
                             const struct node *node, const struct edge *edge, const char *format,
                             ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(findings->arena, format, arguments);
    va_end(arguments);
    return add(findings, code, node, edge, message);
}

struct finding *findings_add_once(struct findings *findings, struct table *seen, const char *key,
                                  enum finding_code code, const struct node *node,
                                  const struct edge *edge, const char *format, ...)
{
    struct arena *arena = findings->arena;
    struct place_list *others = table_get(seen, key);
    if (others) {
        place_list_add(arena, others, node, edge);
        return &findings->lost;
    }
    va_list arguments;
    va_start(arguments, format);
    struct finding *finding =
        add(findings, code, node, edge, arena_vprintf(arena, format, arguments));
    va_end(arguments);
    key = arena_string(arena, key, strlen(key));
    finding->others = ARENA_NEW(arena, struct place_list, 1);
    arena->failed |= !key || !table_put(seen, key, finding->others);
    return finding;
}

void findings_add_other(struct findings *findings, struct finding *finding, const struct node *node,
                        const struct edge *edge)
{
    if (!finding->others)
        finding->others = ARENA_NEW(findings->arena, struct place_list, 1);
    if (finding->others)
        place_list_add(findings->arena, finding->others, node, edge);
}

void findings_add_others(struct findings *findings, struct finding *finding,
                         const struct finding_place *first)
{
    for (const struct finding_place *place = first; place; place = place->next)
        findings_add_other(findings, finding, place->node, place->edge);
}

/* What concerns no node, such as an input, stands before them all. */
static int place(const struct finding *finding)
{
    const struct node *node = finding->node;
    while (node && node->graph->owner)
        node = node->graph->owner;
    return node ? node->schedule_index : -1;
}

static int gravest_first(const void *a, const void *b)
{
    const struct finding *x = a, *y = b;
    if (x->severity != y->severity)
        return (int)y->severity - (int)x->severity;
    if (place(x) != place(y))
        return place(x) - place(y);
    if (x->step != y->step)
        return x->step < y->step ? -1 : 1;
    return x->number < y->number ? -1 : 1;
}

void findings_sort(struct findings *findings)
{
    if (findings->count)
        qsort(findings->items, findings->count, sizeof *findings->items, gravest_first);
}
