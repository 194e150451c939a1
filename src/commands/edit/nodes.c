/* `edit remove`, `edit node` and `edit fold`. */
#include <string.h>

#include "engine/edit/change_node.h"
#include "engine/edit/fold.h"
#include "engine/edit/remove.h"
#include "engine/model/select.h"
#include "src/commands/edit/edit.h"

static void note_calls(struct invocation *invocation, const struct edit *edit,
                       const struct node *node)
{
    int uses = edit_body(edit, node->graph)->uses;
    if (uses > 1)
        text_printf(&invocation->notes, "%s lies in a function, so all its %d calls change\n",
                    label_node_id(node).text, uses);
}

static const struct node *find_node(struct invocation *invocation, const char *word)
{
    const char *name = select_unquote(invocation->arena, word);
    if (!name)
        (void)error_no_memory(invocation->error);
    return name ? select_node(invocation->model, name, invocation->error) : NULL;
}

static bool remove_command(struct invocation *invocation)
{
    const struct model *model = invocation->model;
    bool *chosen = ARENA_NEW(invocation->arena, bool, model->nodes.count);
    if (!chosen)
        return error_no_memory(invocation->error);
    if (!*invocation->arguments)
        return fail_usage(invocation);
    for (const char *word; (word = take_word(invocation));) {
        const struct node *node = select_is_pattern(word) ? NULL : find_node(invocation, word);
        if (!node && !select_is_pattern(word))
            return false;
        bool any = false;
        for (size_t i = 0; i < model->nodes.count; i++)
            if (node ? model->nodes.items[i] == node
                     : select_matches_node(word, model->nodes.items[i]))
                any = chosen[i] = true;
        if (!any)
            return error_fail(invocation->error, ERROR_USAGE, "no node matches \"%s\"", word);
    }
    const struct node *last = NULL;
    int64_t count = 0;
    for (size_t i = 0; i < model->nodes.count; i++) {
        count += chosen[i];
        last = chosen[i] ? model->nodes.items[i] : last;
    }
    const struct facts *facts = edit_facts(invocation);
    struct edit edit;
    if (!facts || !last || !edit_begin(&edit, facts, invocation->error))
        return false;
    if (count == 1)
        note_calls(invocation, &edit, last);
    edit_bypass(&edit, chosen);
    return edit_conclude(invocation, edit_finish(&edit), EXPECT_ANYTHING, "removed %s",
                         count > 1 ? label_plural(count, "node").text : label_node(last).text);
}

/* The next word, with those that follow while a bracket is open. */
static char *take_bracketed(struct invocation *invocation)
{
    char *start = invocation->arguments, *end = start;
    if (start[-1] && strchr(BLANKS, start[-1]) &&
        memchr(start, '=', (size_t)(word_end(start) - start)))
        return strchr(start, '\0'); /* that is the next change, and this one has no value */
    for (int depth = 0; *end && (end == start || depth > 0);) {
        char *word = end + strspn(end, BLANKS);
        for (end = word_end(word); word < end; word++)
            depth += (*word == '[' || *word == '(') - (*word == ']' || *word == ')');
    }
    invocation->arguments = end + strspn(end, BLANKS);
    *end = '\0';
    return without_quotes(start);
}

/* A list may come without its brackets. */
static const struct value *evaluate(struct invocation *invocation, struct edit *edit,
                                    const char *text)
{
    struct error error = { 0 };
    struct invocation part = *invocation;
    part.error = &error;
    part.arguments = arena_printf(invocation->arena,
                                  strchr(text, ',') && !strpbrk(text, "[(") ? "[%s]" : "%s", text);
    const struct value *value = part.arguments ? take_value(&part) : NULL;
    if (!value)
        *edit->error = error;
    edit->arena->failed |= !part.arguments;
    return value;
}

static void change_input(struct invocation *invocation, struct edit *edit, const struct node *node,
                         const char *port, const char *text)
{
    enum { MOST_NEW_INPUTS = 32 };
    int64_t index;
    if (!text_to_int(port + strlen("$in"), &index) || index < 0 ||
        index > node->input_count + MOST_NEW_INPUTS) {
        edit_refuse(edit, "\"%s\" is no input of the node; its first is $in0", port);
        return;
    }
    const char *name = select_unquote(edit->arena, text);
    const struct edge *edge = name && *name ? graph_find(node->graph, name) : NULL;
    if (edge || !*text) {
        edit_set_input(edit, node, (int)index, edge ? edge->name : "");
        edit->sorts = edit->sorts || (edge && edge->producer && edge->producer->id > node->id);
        return;
    }
    if (name && select_has_edge(edit->model, node->graph, name)) {
        edit_refuse(edit, "%s cannot see \"%s\", which lies in another graph",
                    label_node_id(node).text, name);
        return;
    }
    const struct value *value = evaluate(invocation, edit, text);
    if (value)
        edit_change_input_value(edit, node, (int)index, value);
}

static void change_attribute(struct invocation *invocation, struct edit *edit,
                             const struct node *node, const char *name, const char *text)
{
    enum attribute_kind kind = attribute_kind_for(node, name);
    bool is_numeric = *text && strchr("+-.0123456789[", *text);
    enum dtype dtype = kind == ATTRIBUTE_INT ? dtype_from_name(text) : DTYPE_UNKNOWN;
    const struct value *value = NULL;
    if (!*text && !node_attribute(node, name))
        edit_refuse(edit, "%s has no attribute \"%s\" to remove", label_node_id(node).text, name);
    else if (!*text)
        edit_remove_attribute(edit_node(edit, node), name);
    else if (kind == ATTRIBUTE_STRING || kind == ATTRIBUTE_STRINGS ||
             (kind == ATTRIBUTE_OTHER && !is_numeric))
        edit_change_text_attribute(edit, node, name, text);
    else if (dtype)
        edit_set_int(edit, edit_node(edit, node), arena_printf(edit->arena, "%s", name), dtype);
    else if ((value = evaluate(invocation, edit, text)))
        edit_change_attribute(edit, node, name, value);
}

static bool node_command(struct invocation *invocation)
{
    const char *word = take_word(invocation);
    if (!word || !strchr(invocation->arguments, '='))
        return fail_usage(invocation);
    const char *changes = arena_printf(invocation->arena, "%s", invocation->arguments);
    if (!changes)
        return error_no_memory(invocation->error);
    const struct node *node = find_node(invocation, word);
    const struct facts *facts = node ? edit_facts(invocation) : NULL;
    struct edit edit;
    if (!facts || !edit_begin(&edit, facts, invocation->error))
        return false;
    while (*invocation->arguments && !edit_failed(&edit)) {
        const char *name = take_assigned(invocation);
        if (!name)
            fail_usage(invocation);
        else if (text_starts_with(name, "$in"))
            change_input(invocation, &edit, node, name, take_bracketed(invocation));
        else
            change_attribute(invocation, &edit, node, name, take_bracketed(invocation));
    }
    Onnx__NodeProto *proto = edit_node(&edit, node);
    while (!edit_failed(&edit) && proto->n_input && !*proto->input[proto->n_input - 1])
        proto->n_input--;
    note_calls(invocation, &edit, node);
    return edit_conclude(invocation, edit_finish(&edit), EXPECT_ANYTHING, "set %s on %s", changes,
                         label_node(node).text);
}

static bool fold_command(struct invocation *invocation)
{
    const struct model *model = invocation->model;
    const struct store *store = &invocation->debugger->runtime->store;
    const struct facts *facts = expect_no_more(invocation) ? edit_facts(invocation) : NULL;
    bool *held = ARENA_NEW(invocation->arena, bool, model->edges.count);
    if (!facts || !held)
        return facts && error_no_memory(invocation->error);
    for (size_t i = 0; i < store->overrides.count; i++)
        held[store->overrides.items[i].edge->id] = true;
    struct folding folding = { .machine = &invocation->debugger->machine, .held = held };
    struct model *folded = fold_constants(facts, &folding, invocation->error);
    if (!folded)
        return false;
    if (folding.too_large)
        text_printf(&invocation->notes, "%s of constants stayed, since the file would grow\n",
                    label_plural(folding.too_large, "node").text);
    reply_int(invocation->reply, "folded", folding.folded);
    if (!folding.folded && folded->nodes.count == model->nodes.count &&
        folded->edges.count == model->edges.count) {
        model_close(folded);
        reply_layout(invocation->reply, "there is nothing to fold, and nothing is dead");
        return true;
    }
    return edit_conclude(invocation, folded, EXPECT_SAME, "folded %s and dropped what was dead",
                         label_plural(folding.folded, "node").text);
}

const struct command edit_remove_command = {
    .name = "edit remove",
    .usage = "NODE|PATTERN...",
    .options = OPTIONS(NO_RUN_OPTION),
    .summary = "take nodes out",
    .help = "Removes nodes. What read a node's result gets its first input, and the model's "
            "outputs keep their names.",
    .example = "edit remove op:Softmax",
    .handler = remove_command,
};

const struct command edit_node_command = {
    .name = "edit node",
    .usage = "NODE ATTRIBUTE=VALUE|$inN=TENSOR...",
    .options = OPTIONS(NO_RUN_OPTION),
    .summary = "change a node's attributes or inputs",
    .help = "Changes attributes, or rewires inputs. Numbers in place of a tensor become a constant "
            "that only this node reads. With nothing after the =, the attribute or input is left "
            "out.",
    .example = "edit node probabilities axis=0",
    .handler = node_command,
};

const struct command edit_fold_command = {
    .name = "edit fold",
    .usage = "",
    .options = OPTIONS(NO_RUN_OPTION),
    .summary = "fold constants, and drop what is dead",
    .help = "Replaces what is computed from constants and fixed shapes alone with its result, and "
            "an If that has a constant condition with its branch. It drops what no output needs. "
            "Quantisation stays, and so does a node whose result would "
            "add over 64 KB to the file.",
    .example = "edit fold",
    .handler = fold_command,
};
