#include "engine/debugger/breakpoints.h"

#include <stdlib.h>
#include <string.h>

#include "engine/debugger/births.h"
#include "engine/exec/viewpoint.h"
#include "engine/model/select.h"

static const struct {
    const char *word;
    unsigned watched;
} kinds[] = {
    [BREAK_NODE] = { "", 0 },
    [BREAK_NAN] = { "nan", HAS_NAN },
    [BREAK_INF] = { "inf", HAS_INF },
    [BREAK_EMPTY] = { "empty", IS_EMPTY },
};

static void breakpoint_free(struct breakpoint *breakpoint)
{
    free(breakpoint->where);
    free(breakpoint->condition);
    free(breakpoint->at);
}

static bool locate(struct breakpoint *breakpoint, const struct model *model, struct error *error)
{
    if (!(breakpoint->at = calloc(model->nodes.count + 1, sizeof(bool))))
        return error_no_memory(error);
    if (select_is_pattern(breakpoint->where)) {
        for (size_t i = 0; i < model->nodes.count; i++) {
            breakpoint->at[i] = select_matches_node(breakpoint->where, model->nodes.items[i]);
            breakpoint->node_count += breakpoint->at[i];
        }
        return breakpoint->node_count ||
               error_fail(error, ERROR_USAGE, "no node matches \"%s\"", breakpoint->where);
    }
    struct arena arena = { 0 };
    const char *name = select_unquote(&arena, breakpoint->where);
    const struct node *node = name ? select_node(model, name, error) : NULL;
    arena_free(&arena);
    if (node) {
        breakpoint->at[node->id] = true;
        breakpoint->node_count = 1;
    }
    return node || (!name && error_no_memory(error));
}

static bool reads_outputs(const char *condition)
{
    for (const char *at = condition; at && (at = strstr(at, "$out")); at++)
        if (!text_starts_with(at, "$output"))
            return true;
    return false;
}

static bool define(struct breakpoint *breakpoint, struct runtime *runtime, const char *condition,
                   struct error *error)
{
    if (!breakpoint->where || (condition && !breakpoint->condition))
        return error_no_memory(error);
    for (size_t i = BREAK_NAN; i < COUNT_OF(kinds); i++)
        if (strcmp(breakpoint->where, kinds[i].word) == 0)
            breakpoint->kind = (enum breakpoint_kind)i;
    breakpoint->after = breakpoint->kind != BREAK_NODE || reads_outputs(condition);
    struct viewpoint viewpoint = { .runtime = runtime };
    struct expr_names names = viewpoint_names(&viewpoint);
    return (breakpoint->kind != BREAK_NODE || locate(breakpoint, runtime->model, error)) &&
           (!condition || expr_check(condition, &names, error));
}

struct breakpoint *breakpoints_add(struct breakpoints *breakpoints, struct runtime *runtime,
                                   const char *where, const char *condition, struct error *error)
{
    struct breakpoint added = {
        .number = breakpoints->last_number + 1,
        .where = strdup(where),
        .condition = condition ? strdup(condition) : NULL,
        .enabled = true,
    };
    if (!define(&added, runtime, condition, error) ||
        !(VECTOR_PUSH(&breakpoints->list, added) || error_no_memory(error))) {
        breakpoint_free(&added);
        return NULL;
    }
    breakpoints->last_number++;
    return &breakpoints->list.items[breakpoints->list.count - 1];
}

struct breakpoint *breakpoints_find(const struct breakpoints *breakpoints, int64_t number)
{
    for (size_t i = 0; i < breakpoints->list.count; i++)
        if (breakpoints->list.items[i].number == number)
            return &breakpoints->list.items[i];
    return NULL;
}

void breakpoints_remove(struct breakpoints *breakpoints, struct breakpoint *breakpoint)
{
    breakpoint_free(breakpoint);
    const struct breakpoint *end = breakpoints->list.items + --breakpoints->list.count;
    memmove(breakpoint, breakpoint + 1, (size_t)(end - breakpoint) * sizeof *breakpoint);
}

void breakpoints_clear(struct breakpoints *breakpoints)
{
    for (size_t i = 0; i < breakpoints->list.count; i++)
        breakpoint_free(&breakpoints->list.items[i]);
    free(breakpoints->list.items);
    *breakpoints = (struct breakpoints){ .last_number = breakpoints->last_number };
}

bool breakpoints_at(const struct breakpoints *breakpoints, const struct node *node)
{
    for (size_t i = 0; i < breakpoints->list.count; i++) {
        const struct breakpoint *breakpoint = &breakpoints->list.items[i];
        if (breakpoint->enabled && breakpoint->at && breakpoint->at[node->id])
            return true;
    }
    return false;
}

/* A condition on a tensor holds where any of its elements is true. */
static bool condition_holds(const struct breakpoint *breakpoint, const struct viewpoint *viewpoint,
                            bool *holds, struct error *error)
{
    struct value *value = viewpoint_evaluate(viewpoint, breakpoint->condition, error);
    bool ok = value && (value_is_real(value) ||
                        error_fail(error, ERROR_USAGE, "it gives %s", label_value(value).text));
    if (ok)
        *holds = statistics_of(viewpoint->runtime->machine, value).zeros < value->count;
    else if (error->kind != ERROR_INTERRUPT)
        error_prefix(error, "the condition of breakpoint %d: ", breakpoint->number);
    value_release(value);
    return ok;
}

bool breakpoints_test(const struct breakpoints *breakpoints, struct runtime *runtime,
                      struct graph_run *graph_run, const struct node *node, bool after,
                      struct breakpoint **hit, struct error *error)
{
    struct viewpoint viewpoint = { runtime, graph_run, node, graph_run };
    unsigned watched = 0;
    for (size_t i = 0; after && i < breakpoints->list.count; i++)
        watched |=
            breakpoints->list.items[i].enabled ? kinds[breakpoints->list.items[i].kind].watched : 0;
    struct birth birth = { 0 };
    *hit = NULL;
    if (watched && !watch_births(runtime, graph_run, node, watched, &birth, error))
        return false;

    for (size_t i = 0; i < breakpoints->list.count && !*hit; i++) {
        struct breakpoint *breakpoint = &breakpoints->list.items[i];
        if (!breakpoint->enabled || breakpoint->after != after)
            continue;
        bool holds = breakpoint->at ? breakpoint->at[node->id]
                                    : birth.what & kinds[breakpoint->kind].watched;
        if (holds && breakpoint->condition &&
            !condition_holds(breakpoint, &viewpoint, &holds, error))
            return false;
        *hit = holds ? breakpoint : NULL;
    }
    return true;
}
