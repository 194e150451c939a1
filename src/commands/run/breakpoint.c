/* Breakpoints and displays. */
#include "src/commands/run/breakpoint.h"

#include <stdlib.h>
#include <string.h>

#include "src/commands/arguments.h"
#include "src/commands/parts.h"

static void add_breakpoint(struct invocation *invocation, struct reply *parent, const char *key,
                           const struct breakpoint *breakpoint)
{
    struct reply *object =
        reply_object(parent, key,
                     "breakpoint {number}: {?{node}?}{_where}{? if {condition}?}"
                     "{?  {@dim}hit {_hits:+time}{@}?}{?  {@warning}disabled{@}{_off:flag}?}");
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

    const bool *first = breakpoint->at && breakpoint->node_count == 1
                            ? memchr(breakpoint->at, true, invocation->model->nodes.count)
                            : NULL;
    if (first)
        reply_node(object, "node", invocation->model->nodes.items[first - breakpoint->at],
                   NODE_LAYOUT);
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
        add_breakpoint(invocation, list, NULL, &breakpoints->list.items[i]);
    reply_layout(invocation->reply,
                 breakpoints->list.count ? "{breakpoints:lines}" : "no breakpoints");
    return true;
}

static bool break_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    const char *condition = take_clause(invocation, "if");
    if (!*invocation->arguments || (condition && !*condition))
        return fail_usage(invocation);
    const struct breakpoint *added =
        breakpoints_add(&debugger->breakpoints, debugger->runtime, invocation->arguments, condition,
                        invocation->error);
    if (added)
        add_breakpoint(invocation, invocation->reply, "breakpoint", added);
    reply_layout(invocation->reply, "{breakpoint}");
    return added != NULL;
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
    for (const char *word; (word = take_word(invocation));) {
        int64_t number;
        const struct breakpoint *found =
            text_to_int(word, &number) ? breakpoints_find(breakpoints, number) : NULL;
        if (!found)
            return error_fail(invocation->error, ERROR_USAGE,
                              "there is no breakpoint number %s; `info breakpoints` lists them",
                              word);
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

static bool display_command(struct invocation *invocation)
{
    struct session *session = invocation->session;
    size_t first = 0;
    if (*invocation->arguments) {
        struct viewpoint viewpoint = debugger_viewpoint(invocation->debugger);
        struct expr_names names = viewpoint_names(&viewpoint);
        if (!expr_check(invocation->arguments, &names, invocation->error))
            return false;
        struct display added = { session->last_display + 1, strdup(invocation->arguments) };
        first = session->displays.count;
        if (!added.expression || !VECTOR_PUSH(&session->displays, added)) {
            free(added.expression);
            return error_no_memory(invocation->error);
        }
        session->last_display++;
    }
    struct reply *list = reply_list(invocation->reply, "displays");
    for (size_t i = first; i < session->displays.count; i++)
        reply_display(invocation, list, &session->displays.items[i]);
    reply_layout(invocation->reply, "{displays:lines}");
    return true;
}

static bool undisplay_command(struct invocation *invocation)
{
    struct session *session = invocation->session;
    int64_t number = 0;
    if (!take_count(invocation, &number) || !expect_no_more(invocation))
        return false;
    size_t kept = 0, count = session->displays.count;
    for (size_t i = 0; i < count; i++) {
        if (!number || session->displays.items[i].number == number)
            free(session->displays.items[i].expression);
        else
            session->displays.items[kept++] = session->displays.items[i];
    }
    session->displays.count = kept;
    return !number || kept < count ||
           error_fail(invocation->error, ERROR_USAGE, "there is no such display");
}

const struct command breakpoint_commands[] = {
    { .name = "break",
      .alias = "b",
      .usage = "NODE|PATTERN|nan|inf|empty [if EXPR]",
      .summary = "set a breakpoint",
      .help =
          "Stops before a node, or before each that matches a pattern; after it where the "
          "condition reads $out. "
          "A condition holds where any of its elements is true, and $iter is the loop's iteration. "
          "With nan, inf or empty, stops after a node that makes one from inputs that had none; "
          "constants and shape arithmetic pass.",
      .example = "break op:Relu if max($out) > 5",
      .completes = COMPLETE_NODES,
      .words = "nan inf empty if",
      .handler = break_command },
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
    { .name = "display",
      .usage = "[EXPR]",
      .summary = "print an expression at every stop",
      .help = "Prints EXPR now and whenever the run stops. Alone, it prints all displays.",
      .example = "display max(logits)",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_TENSORS,
      .handler = display_command },
    { .name = "undisplay",
      .usage = "[N]",
      .summary = "remove a display",
      .help = "Removes the display with this number, or all.",
      .example = "undisplay",
      .handler = undisplay_command },
    { 0 },
};
