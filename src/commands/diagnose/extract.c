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

/* Of the nodes that match, those in the outermost graph that has any; NULL where none does. */
static const struct graph *choose_matching(const struct model *model, const char *pattern,
                                           bool *chosen)
{
    const struct graph *graph = NULL;
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        if ((!graph || node->graph->depth < graph->depth) && select_matches_node(pattern, node))
            graph = node->graph;
    }
    for (int i = 0; graph && i < graph->node_count; i++)
        chosen[graph->nodes[i].id] = select_matches_node(pattern, &graph->nodes[i]);
    return graph;
}

/* A node, a range, a pattern or a scope, in that order. Gives their graph, or NULL. */
static const struct graph *choose_nodes(struct invocation *invocation, const char *text,
                                        bool *chosen)
{
    const struct model *model = invocation->model;
    struct error *error = invocation->error;
    const struct node *first, *last;
    if (!find_range(invocation, text, &first, &last)) {
        bool is_pattern = select_is_pattern(text);
        const char *leads[] = { is_pattern ? "" : "scope:", is_pattern ? "" : "scope:*." };
        const struct graph *graph = NULL;
        for (size_t i = 0; !graph && error->kind != ERROR_MEMORY && i < COUNT_OF(leads); i++)
            graph = choose_matching(model, label_printf("%s%s", leads[i], text).text, chosen);
        if (!graph && is_pattern && error->kind != ERROR_MEMORY)
            error_set(error, ERROR_USAGE, "no node matches \"%s\"", text);
        return graph;
    }
    if (first->graph != last->graph || first->index > last->index) {
        error_set(error, ERROR_USAGE,
                  first->graph != last->graph ? "%s and %s are not in the same graph"
                                              : "%s comes after %s",
                  label_node_id(first).text, label_node_id(last).text);
        return NULL;
    }
    for (const struct node *node = first; node <= last; node++)
        chosen[node->id] = true;
    return first->graph;
}

static bool extract_command(struct invocation *invocation)
{
    const char *typed = take_last_word(invocation);
    if (!typed || !*invocation->arguments)
        return fail_usage(invocation);
    const char *folder = find_path(invocation, typed);
    bool *chosen = ARENA_NEW(invocation->arena, bool, invocation->model->nodes.count);
    if (!folder || !chosen)
        return error_no_memory(invocation->error);
    const struct graph *graph = choose_nodes(invocation, invocation->arguments, chosen);
    struct extraction extraction;
    if (!graph || !extract_nodes(invocation->debugger, graph, chosen, folder, &extraction,
                                 &invocation->notes, invocation->error))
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
      .usage = "NODE[..NODE]|SCOPE|PATTERN DIR/",
      .summary = "write nodes as a test case of their own",
      .help = "Writes those nodes as DIR/model.onnx, with their real inputs and outputs in "
              "DIR/test_data_set_0, for a bug report or for `test`. Where a node fails, there are "
              "only the inputs. Dynamic axes stay so, and an older case in DIR is replaced. The "
              "run stays where it is.",
      .example = "extract #0..#2 case/",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_NODES | COMPLETE_FILES,
      .handler = extract_command },
    { 0 },
};
