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

struct finding *findings_add(struct findings *findings, enum finding_code code,
                             const struct node *node, const struct edge *edge, const char *format,
                             ...)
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
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(findings->arena, format, arguments);
    va_end(arguments);
    struct finding *finding = &findings->items[findings->count];
    *finding = (struct finding){ .severity = codes[code].severity,
                                 .code = code,
                                 .node = node,
                                 .edge = edge,
                                 .message = message ? message : "",
                                 .number = findings->count++ };
    return finding;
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
