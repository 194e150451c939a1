/* Cutting a reproducer out of the model. */
#include "engine/analysis/cases/extract.h"

#include <string.h>

#include "engine/model/select.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"

static const struct node *find_node(struct invocation *invocation, const char *text, size_t length)
{
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    const char *typed = arena_string(invocation->arena, text, length);
    const char *name =
        typed ? select_unquote(invocation->arena, typed + strspn(typed, BLANKS)) : NULL;
    if (!name)
        (void)error_no_memory(invocation->error);
    return name ? select_node(invocation->model, name, invocation->error) : NULL;
}

/* A name may itself hold two dots, so the whole is tried first, and then each place to part it. */
static bool find_range(struct invocation *invocation, const char *text, const struct node **first,
                       const struct node **last)
{
    *first = *last = find_node(invocation, text, strlen(text));
    for (const char *dots = strstr(text, ".."); dots && !*last; dots = strstr(dots + 1, "..")) {
        *first = find_node(invocation, text, (size_t)(dots - text));
        *last = *first ? find_node(invocation, dots + 2, strlen(dots + 2)) : NULL;
    }
    return *last != NULL;
}

static bool extract_command(struct invocation *invocation)
{
    const char *typed = take_last_word(invocation);
    if (!typed || !*invocation->arguments)
        return fail_usage(invocation);
    const char *folder = find_path(invocation, typed);
    const struct node *first, *last;
    struct extraction extraction;
    if (!folder || !find_range(invocation, invocation->arguments, &first, &last) ||
        !extract_nodes(invocation->debugger, first, last, folder, &extraction, &invocation->notes,
                       invocation->error))
        return false;
    struct reply *reply = invocation->reply;
    reply_string(reply, "path", folder);
    reply_int(reply, "nodes", extraction.nodes);
    reply_int(reply, "weights", extraction.weights);
    reply_int(reply, "inputs", extraction.inputs);
    reply_int(reply, "outputs", extraction.outputs);
    reply_bool(reply, "external_data", extraction.has_data);
    reply_node(reply, "failing", extraction.failing, NODE_LAYOUT);
    reply_layout(reply, "wrote {nodes:+node} with {weights:+weight}, {inputs:+input} and "
                        "{outputs:+output} to {path}{?, since {failing} fails?}");
    return true;
}

const struct command extract_commands[] = {
    { .name = "extract",
      .usage = "NODE[..NODE] DIR/",
      .summary = "write nodes as a test case of their own",
      .help = "Writes those nodes as DIR/model.onnx, with their real inputs and outputs in "
              "DIR/test_data_set_0, for a bug report or for `test`. Where a node fails, there are "
              "only the inputs. The run stays where it is.",
      .example = "extract #0..#2 case/",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_NODES | COMPLETE_FILES,
      .handler = extract_command },
    { 0 },
};
