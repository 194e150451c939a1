/* Expressions that are printed at every stop. */
#include <stdlib.h>
#include <string.h>

#include "src/commands/arguments.h"
#include "src/commands/parts.h"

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

const struct command display_commands[] = {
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
