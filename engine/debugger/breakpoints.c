#include "engine/debugger/breakpoints.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "engine/debugger/births.h"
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
    free(breakpoint->commands);
    free(breakpoint->at);
}

static void mark(struct breakpoint *breakpoint, const struct node *node)
{
    breakpoint->node_count += !breakpoint->at[node->id];
    breakpoint->at[node->id] = true;
}

static bool mark_matching(struct breakpoint *breakpoint, const struct model *model,
                          const char *pattern)
{
    for (size_t i = 0; i < model->nodes.count; i++)
        if (select_matches_node(pattern, model->nodes.items[i]))
            mark(breakpoint, model->nodes.items[i]);
    return breakpoint->node_count > 0;
}

static bool names_a_node(const struct model *model, const char *name)
{
    for (size_t i = 0; i < model->nodes.count; i++)
        if (strcmp(model->nodes.items[i]->name, name) == 0)
            return true;
    return false;
}

/* A name that no node has may be a scope, whole or the end of one. */
static bool locate_nodes(struct breakpoint *breakpoint, const struct model *model, const char *name,
                         struct error *error)
{
    if (select_is_pattern(breakpoint->where))
        return mark_matching(breakpoint, model, name) ||
               error_fail(error, ERROR_USAGE, "no node matches \"%s\"", name);
    const struct node *node = select_node(model, name, error);
    if (node)
        mark(breakpoint, node);
    return node || (*name && !names_a_node(model, name) &&
                    (mark_matching(breakpoint, model, label_printf("scope:%s", name).text) ||
                     mark_matching(breakpoint, model, label_printf("scope:*.%s", name).text)));
}

static bool locate_makers(struct breakpoint *breakpoint, struct runtime *runtime, const char *name,
                          struct error *error)
{
    const struct model *model = runtime->model;
    if (select_is_pattern(breakpoint->where)) {
        for (size_t i = 0; i < model->edges.count; i++)
            if (model->edges.items[i]->producer &&
                select_matches_edge(breakpoint->where, model->edges.items[i]))
                mark(breakpoint, model->edges.items[i]->producer);
        return breakpoint->node_count ||
               error_fail(error, ERROR_USAGE, "no node makes a tensor that matches \"%s\"",
                          breakpoint->where);
    }
    const struct edge *edge =
        viewpoint_edge(&(struct viewpoint){ .runtime = runtime }, name, error);
    if (edge && !edge->producer)
        return error_fail(error, ERROR_USAGE, "no node makes \"%s\", which is %s", name,
                          edge->weight ? "a weight" : "an input");
    if (edge)
        mark(breakpoint, edge->producer);
    return edge != NULL;
}

static bool locate(struct breakpoint *breakpoint, struct runtime *runtime, struct error *error)
{
    for (size_t i = BREAK_NAN; i < COUNT_OF(kinds) && !breakpoint->watches; i++)
        if (strcmp(breakpoint->where, kinds[i].word) == 0)
            breakpoint->kind = (enum breakpoint_kind)i;
    if (breakpoint->kind != BREAK_NODE)
        return true;
    struct arena arena = { 0 };
    const char *name = arena_string(&arena, breakpoint->where, strlen(breakpoint->where));
    name = name && !select_is_pattern(name) ? select_unquote(&arena, name) : name;
    breakpoint->at = calloc(runtime->model->nodes.count + 1, sizeof(bool));
    bool ok = !name || !breakpoint->at ? error_no_memory(error)
              : breakpoint->watches    ? locate_makers(breakpoint, runtime, name, error)
                                       : locate_nodes(breakpoint, runtime->model, name, error);
    arena_free(&arena);
    return ok;
}

static bool reads_outputs(const char *condition)
{
    for (const char *at = condition; at && (at = strstr(at, "$out"));) {
        at += strlen("$out");
        at += strspn(at, "0123456789");
        if (!isalpha((unsigned char)*at) && *at != '_')
            return true;
    }
    return false;
}

bool breakpoints_set_condition(const struct breakpoints *breakpoints, struct breakpoint *breakpoint,
                               struct runtime *runtime, const char *condition, struct error *error)
{
    struct viewpoint viewpoint = { .runtime = runtime, .variables = breakpoints->variables };
    struct expr_names names = viewpoint_names(&viewpoint);
    if (condition && !expr_check(condition, &names, error))
        return false;
    char *copy = condition ? strdup(condition) : NULL;
    if (condition && !copy)
        return error_no_memory(error);
    free(breakpoint->condition);
    breakpoint->condition = copy;
    breakpoint->after =
        breakpoint->kind != BREAK_NODE || breakpoint->watches || reads_outputs(condition);
    return true;
}

struct breakpoint *breakpoints_add_like(struct breakpoints *breakpoints, struct runtime *runtime,
                                        const struct breakpoint *old, const char *where,
                                        struct error *error)
{
    struct breakpoint added = {
        .number = breakpoints->last_number + 1,
        .where = strdup(where),
        .watches = old->watches,
        .enabled = old->enabled,
        .temporary = old->temporary,
        .ignored = old->ignored,
        .commands = old->commands ? strdup(old->commands) : NULL,
    };
    bool copied = added.where && (added.commands || !old->commands);
    if (!(copied || error_no_memory(error)) || !locate(&added, runtime, error) ||
        !breakpoints_set_condition(breakpoints, &added, runtime, old->condition, error) ||
        !(VECTOR_PUSH(&breakpoints->list, added) || error_no_memory(error))) {
        breakpoint_free(&added);
        return NULL;
    }
    breakpoints->last_number++;
    return &breakpoints->list.items[breakpoints->list.count - 1];
}

struct breakpoint *breakpoints_add(struct breakpoints *breakpoints, struct runtime *runtime,
                                   const char *where, const char *condition, struct error *error)
{
    struct breakpoint plain = { .condition = (char *)condition, .enabled = true };
    return breakpoints_add_like(breakpoints, runtime, &plain, where, error);
}

struct breakpoint *breakpoints_watch(struct breakpoints *breakpoints, struct runtime *runtime,
                                     const char *where, const char *condition, struct error *error)
{
    struct breakpoint watch = { .condition = (char *)condition, .enabled = true, .watches = true };
    return breakpoints_add_like(breakpoints, runtime, &watch, where, error);
}

static bool overlap(const struct breakpoint *a, const struct breakpoint *b, size_t node_count)
{
    for (size_t i = 0; a->at && b->at && i < node_count; i++)
        if (a->at[i] && b->at[i])
            return true;
    return a->kind != BREAK_NODE && a->kind == b->kind;
}

bool breakpoints_remove_at(struct breakpoints *breakpoints, struct runtime *runtime,
                           const char *where, struct error *error)
{
    struct breakpoint place = { .where = (char *)where };
    size_t count = breakpoints->list.count;
    bool ok = locate(&place, runtime, error);
    for (size_t i = count; ok && i-- > 0;)
        if (overlap(&place, &breakpoints->list.items[i], runtime->model->nodes.count))
            breakpoints_remove(breakpoints, &breakpoints->list.items[i]);
    free(place.at);
    return ok && (breakpoints->list.count < count ||
                  error_fail(error, ERROR_USAGE, "there is no breakpoint at %s", where));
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
    text_free(&breakpoints->due);
    *breakpoints = (struct breakpoints){ .last_number = breakpoints->last_number,
                                         .variables = breakpoints->variables };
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

bool breakpoints_test(struct breakpoints *breakpoints, struct runtime *runtime,
                      struct graph_run *graph_run, const struct node *node, bool after, bool *any,
                      struct error *error)
{
    struct viewpoint viewpoint = { runtime, graph_run, node, graph_run, breakpoints->variables };
    unsigned watched = 0;
    for (size_t i = 0; after && i < breakpoints->list.count; i++)
        watched |=
            breakpoints->list.items[i].enabled ? kinds[breakpoints->list.items[i].kind].watched : 0;
    struct birth birth = { 0 };
    *any = false;
    if (watched && !watch_births(runtime, graph_run, node, watched, &birth, error))
        return false;

    for (size_t i = 0; i < breakpoints->list.count; i++) {
        struct breakpoint *breakpoint = &breakpoints->list.items[i];
        breakpoint->holds = breakpoint->enabled && breakpoint->after == after &&
                            (breakpoint->at ? breakpoint->at[node->id]
                                            : (birth.what & kinds[breakpoint->kind].watched) != 0);
        if (breakpoint->holds && breakpoint->condition &&
            !condition_holds(breakpoint, &viewpoint, &breakpoint->holds, error))
            return false;
        *any |= breakpoint->holds;
    }
    return true;
}

static void add_due(struct breakpoints *breakpoints, const struct breakpoint *breakpoint,
                    bool first)
{
    static const char mark[] = "silent\n";
    const char *commands = breakpoint->commands ? breakpoint->commands : "";
    bool silent = text_starts_with(commands, mark);
    breakpoints->silent = silent && (first || breakpoints->silent);
    if (*commands)
        text_add(&breakpoints->due, commands + (silent ? strlen(mark) : 0));
}

struct hit breakpoints_hit(struct breakpoints *breakpoints)
{
    struct hit hit = { 0 };
    text_free(&breakpoints->due);
    for (size_t i = 0; i < breakpoints->list.count;) {
        struct breakpoint *breakpoint = &breakpoints->list.items[i];
        bool stops = breakpoint->holds && !breakpoint->ignored;
        breakpoint->hits += breakpoint->holds;
        breakpoint->ignored -= breakpoint->holds && !stops;
        if (stops)
            add_due(breakpoints, breakpoint, !hit.number);
        if (stops && !hit.number)
            hit = (struct hit){ breakpoint->number, breakpoint->kind, breakpoint->after };
        if (stops && breakpoint->temporary)
            breakpoints_remove(breakpoints, breakpoint);
        else
            i++;
    }
    return hit;
}
