#include "engine/edit/rename.h"

#include "engine/model/select.h"
#include "src/commands/edit/edit.h"

static bool rename_command(struct invocation *invocation)
{
    struct error *error = invocation->error;
    const char *typed = take_word(invocation), *new_typed = take_word(invocation);
    if (!new_typed)
        return fail_usage(invocation);
    const char *old = select_unquote(invocation->arena, typed),
               *name = select_unquote(invocation->arena, new_typed);
    if (!old || !name)
        return error_no_memory(error);
    if (!*name)
        return error_fail(error, ERROR_USAGE, "a name cannot be empty");
    const struct facts *facts = expect_no_more(invocation) ? edit_facts(invocation) : NULL;
    if (!facts)
        return false;
    const struct node *node = select_has_edge(invocation->model, invocation->model->graph, old)
                                  ? NULL
                                  : select_node(invocation->model, old, error);
    if (node)
        return edit_conclude(invocation, rename_node(facts, node, name, error), EXPECT_SAME,
                             "named the node %s \"%s\"", label_node_id(node).text, name);
    const struct edge *edge = find_edge(invocation, typed);
    if (edge && edge->kind == EDGE_INPUT && !edge->graph->owner && invocation->debugger->samples)
        text_printf(&invocation->notes,
                    "samples may still call it \"%s\", except in a table's header\n", edge->name);
    return edge && edit_conclude(invocation, rename_tensor(facts, edge, name, error), EXPECT_SAME,
                                 "renamed \"%s\" to \"%s\"", edge->name, name);
}

const struct command edit_rename_command = {
    .name = "edit rename",
    .usage = "OLD NEW",
    .options = OPTIONS(NO_RUN_OPTION),
    .summary = "rename a tensor or a node",
    .help = "Renames a tensor wherever it is made, declared or read; or a node, where no tensor "
            "has that name.",
    .example = "edit rename logits scores",
    .handler = rename_command,
};
