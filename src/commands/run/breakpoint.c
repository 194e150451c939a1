/* Setting, listing and removing breakpoints. */
#include "src/commands/run/breakpoint.h"

#include <string.h>

#include "engine/model/select.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"

static void add_properties(struct reply *object, const struct breakpoint *breakpoint)
{
    reply_string(object, "_kind", breakpoint->watches ? "watchpoint" : "breakpoint");
    reply_bool(object, "watch", breakpoint->watches);
    reply_bool(object, "temporary", breakpoint->temporary);
    reply_int(object, "ignore", breakpoint->ignored);
    if (breakpoint->ignored)
        reply_int(object, "_ignore", breakpoint->ignored);
    struct reply *list = reply_list(object, "commands"), *shown = reply_list(object, "_commands");
    for (const char *line = breakpoint->commands; line && *line; line = strchr(line, '\n') + 1) {
        int length = (int)strcspn(line, "\n");
        reply_printf(list, NULL, "%.*s", length, line);
        reply_printf(shown, NULL, "    %.*s", length, line);
    }
}

void reply_breakpoint(struct invocation *invocation, struct reply *parent, const char *key,
                      const struct breakpoint *breakpoint)
{
    struct reply *object =
        reply_object(parent, key,
                     "{?{temporary:flag}temporary ?}{_kind} {number}: "
                     "{?{watch:flag}{where}, made by ?}{?{node}?}{_where}{? if {condition}?}"
                     "{?  {@dim}hit {_hits:+time}{@}?}{?  {@dim}ignores {_ignore:+more hit}{@}?}"
                     "{?  {@warning}disabled{@}{_off:flag}?}{?\n{_commands:lines}?}");
    reply_int(object, "number", breakpoint->number);
    reply_string(object, "where", breakpoint->where);
    reply_string(object, "condition", breakpoint->condition);
    reply_bool(object, "enabled", breakpoint->enabled);
    reply_bool(object, "_off", !breakpoint->enabled);
    reply_int(object, "hits", breakpoint->hits);
    if (breakpoint->hits)
        reply_int(object, "_hits", breakpoint->hits);
    if (breakpoint->at)
        reply_int(object, "nodes", breakpoint->node_count);
    add_properties(object, breakpoint);

    const bool *first = breakpoint->at && breakpoint->node_count == 1
                            ? memchr(breakpoint->at, true, invocation->model->nodes.count)
                            : NULL;
    if (first)
        reply_node(object, "node", invocation->model->nodes.items[first - breakpoint->at],
                   NODE_LAYOUT);
    else if (breakpoint->watches)
        reply_printf(object, "_where", "%d nodes", breakpoint->node_count);
    else if (breakpoint->at)
        reply_printf(object, "_where", "%s (%d nodes)", breakpoint->where, breakpoint->node_count);
    else
        reply_printf(object, "_where", "where %s first appears",
                     breakpoint->kind == BREAK_NAN   ? "a NaN"
                     : breakpoint->kind == BREAK_INF ? "an Inf"
                                                     : "an empty tensor");
}

bool list_breakpoints(struct invocation *invocation)
{
    const struct breakpoints *breakpoints = &invocation->debugger->breakpoints;
    struct reply *list = reply_list(invocation->reply, "breakpoints");
    for (size_t i = 0; i < breakpoints->list.count; i++)
        reply_breakpoint(invocation, list, NULL, &breakpoints->list.items[i]);
    reply_layout(invocation->reply,
                 breakpoints->list.count ? "{breakpoints:lines}" : "no breakpoints");
    return true;
}

/* The node that the run has stopped for, or else the one that it stands before. */
static const char *place_here(struct invocation *invocation)
{
    const struct debugger *debugger = invocation->debugger;
    const struct node *node = debugger->selected_frame
                                  ? debugger_viewpoint(invocation->debugger).node
                              : debugger->stop.breakpoint ? debugger->stop.node
                                                          : cursor_next(&debugger->cursor);
    if (!node) {
        fail_usage(invocation);
        return NULL;
    }
    const char *place = arena_printf(invocation->arena, "%s", label_node_id(node).text);
    if (!place)
        (void)error_no_memory(invocation->error);
    return place;
}

static bool show_added(struct invocation *invocation, const struct breakpoint *added)
{
    if (added)
        reply_breakpoint(invocation, invocation->reply, "breakpoint", added);
    reply_layout(invocation->reply, "{breakpoint}");
    return added != NULL;
}

static bool add_breakpoint_as(struct invocation *invocation, bool temporary)
{
    struct debugger *debugger = invocation->debugger;
    const char *condition = take_clause(invocation, "if");
    if (!*invocation->arguments || (condition && !*condition))
        return fail_usage(invocation);
    struct breakpoint *added = breakpoints_add(&debugger->breakpoints, debugger->runtime,
                                               invocation->arguments, condition, invocation->error);
    if (added)
        added->temporary = temporary;
    return show_added(invocation, added);
}

static bool break_command(struct invocation *invocation)
{
    return add_breakpoint_as(invocation, false);
}

static bool tbreak_command(struct invocation *invocation)
{
    return add_breakpoint_as(invocation, true);
}

/* A name for the tensor that means the same wherever the run stands, unlike $out. */
static const char *lasting_name(struct invocation *invocation, const char *typed)
{
    const struct edge *edge = find_edge(invocation, typed);
    const struct model *model = invocation->model;
    if (!edge)
        return NULL;
    bool plain = select_edge(model, model->graph, edge->name, &(struct error){ 0 }) == edge;
    const char *attribute = edge->graph->attribute;
    const char *name =
        plain ? edge->name
              : arena_printf(invocation->arena, "%s/%s%s%s", label_node_id(edge->graph->owner).text,
                             attribute ? attribute : "", attribute ? "/" : "", edge->name);
    if (name && (select_is_pattern(name) || strchr("@`", name[0])))
        name = arena_printf(invocation->arena, "`%s`", name);
    if (!name)
        (void)error_no_memory(invocation->error);
    return name;
}

static bool watch_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    const char *condition = take_clause(invocation, "if"), *where = invocation->arguments;
    if (!*where || (condition && !*condition))
        return fail_usage(invocation);
    if (!select_is_pattern(where) && !(where = lasting_name(invocation, where))) {
        if (*next_word(invocation->arguments))
            error_append(invocation->error, " (for a condition, write `watch TENSOR if EXPR`)");
        return false;
    }
    return show_added(invocation, breakpoints_watch(&debugger->breakpoints, debugger->runtime,
                                                    where, condition, invocation->error));
}

static bool clear_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    const char *where = *invocation->arguments ? invocation->arguments : place_here(invocation);
    return where &&
           breakpoints_remove_at(&debugger->breakpoints, debugger->runtime, where,
                                 invocation->error) &&
           list_breakpoints(invocation);
}

struct breakpoint *take_breakpoint(struct invocation *invocation)
{
    const char *word = take_word(invocation);
    int64_t number;
    struct breakpoint *found = word && text_to_int(word, &number)
                                   ? breakpoints_find(&invocation->debugger->breakpoints, number)
                                   : NULL;
    if (!word)
        fail_usage(invocation);
    else if (!found)
        error_set(invocation->error, ERROR_USAGE,
                  "there is no breakpoint number %s; `info breakpoints` lists them", word);
    return found;
}

/* Applies `change` to the breakpoints whose numbers follow, or to all; to none if a number is
 * wrong. */
static bool change_breakpoints(struct invocation *invocation,
                               void (*change)(struct breakpoints *, struct breakpoint *))
{
    struct breakpoints *breakpoints = &invocation->debugger->breakpoints;
    bool all = !*invocation->arguments;
    bool *chosen = ARENA_NEW(invocation->arena, bool, breakpoints->list.count);
    if (!chosen)
        return error_no_memory(invocation->error);
    while (*invocation->arguments) {
        const struct breakpoint *found = take_breakpoint(invocation);
        if (!found)
            return false;
        chosen[found - breakpoints->list.items] = true;
    }
    for (size_t i = breakpoints->list.count; i-- > 0;)
        if (all || chosen[i])
            change(breakpoints, &breakpoints->list.items[i]);
    return list_breakpoints(invocation);
}

static void enable(struct breakpoints *breakpoints, struct breakpoint *breakpoint)
{
    (void)breakpoints;
    breakpoint->enabled = true;
}

static void disable(struct breakpoints *breakpoints, struct breakpoint *breakpoint)
{
    (void)breakpoints;
    breakpoint->enabled = false;
}

static bool delete_command(struct invocation *invocation)
{
    return change_breakpoints(invocation, breakpoints_remove);
}

static bool enable_command(struct invocation *invocation)
{
    return change_breakpoints(invocation, enable);
}

static bool disable_command(struct invocation *invocation)
{
    return change_breakpoints(invocation, disable);
}

const struct command breakpoint_commands[] = {
    { .name = "break",
      .alias = "b",
      .usage = "NODE|PATTERN|nan|inf|empty [if EXPR]",
      .summary = "set a breakpoint",
      .help =
          "Stops before a node, or before each that matches a pattern; after it where the "
          "condition reads $out. A name that no node has may be a scope, such as layer2, "
          "and stands for each node in it. "
          "A condition holds where any of its elements is true, and $iter is the loop's iteration. "
          "With nan, inf or empty, stops after a node that makes one from inputs that had none; "
          "constants and shape arithmetic pass.",
      .example = "break op:Relu if max($out) > 5",
      .completes = COMPLETE_NODES,
      .words = "nan inf empty if",
      .handler = break_command },
    { .name = "tbreak",
      .usage = "NODE|PATTERN|nan|inf|empty [if EXPR]",
      .release = 1,
      .summary = "set a breakpoint that stops once",
      .help = "Sets a breakpoint as `break` does, which is removed when it has stopped the run.",
      .example = "tbreak op:Relu",
      .completes = COMPLETE_NODES,
      .words = "nan inf empty if",
      .handler = tbreak_command },
    { .name = "watch",
      .usage = "TENSOR|PATTERN [if EXPR]",
      .release = 1,
      .summary = "stop when a tensor is made",
      .help = "Stops after the node that makes the tensor, or any that matches a pattern, each "
              "time that it runs. It is numbered, listed and removed like any breakpoint.",
      .example = "watch logits if max(logits) > 5",
      .completes = COMPLETE_TENSORS,
      .words = "if",
      .handler = watch_command },
    { .name = "clear",
      .usage = "[NODE|PATTERN|nan|inf|empty]",
      .release = 1,
      .summary = "remove the breakpoints at a place",
      .help = "Removes each breakpoint that could stop at these nodes, with all its other nodes. "
              "Alone, it takes the node that the run has stopped for, or else the next.",
      .example = "clear op:Relu",
      .completes = COMPLETE_NODES,
      .words = "nan inf empty",
      .handler = clear_command },
    { .name = "delete",
      .alias = "d",
      .usage = "[N...]",
      .summary = "remove breakpoints",
      .help = "Removes the breakpoints with these numbers, or all.",
      .example = "delete",
      .handler = delete_command },
    { .name = "disable",
      .usage = "[N...]",
      .summary = "switch breakpoints off",
      .help = "Keeps the breakpoints with these numbers, or all, from stopping the run.",
      .example = "disable",
      .handler = disable_command },
    { .name = "enable",
      .usage = "[N...]",
      .summary = "switch breakpoints on",
      .help = "Undoes disable.",
      .example = "enable",
      .handler = enable_command },
    { 0 },
};
