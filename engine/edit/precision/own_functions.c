#include "engine/edit/precision/own_functions.h"

#include <string.h>

struct copier {
    struct edit edit;
    struct table names; /* of all functions, in any domain */
    bool *is_called;    /* by a function's place in the old model */
};

static const char *unused_name(struct copier *copier, const char *stem, int call_id)
{
    struct arena *arena = copier->edit.arena;
    const char *name = arena_printf(arena, "%s_%d", stem, call_id);
    while (name && table_get(&copier->names, name))
        name = arena_printf(arena, "%s_", name);
    arena->failed |= !name || !table_put(&copier->names, name, name);
    return name;
}

/* The first call's copy takes the place of the function, and the others get new names. */
static Onnx__FunctionProto *copy_function(struct copier *copier, const struct node *call,
                                          Onnx__NodeProto *message)
{
    struct edit *edit = &copier->edit;
    const Onnx__FunctionProto *original = call->subgraphs[0]->proto;
    Onnx__FunctionProto *copy = revision_import(&edit->revision, edit->model, original);
    size_t place = 0;
    while (edit->model->proto->functions[place] != original)
        place++;
    if (copy && !copier->is_called[place]) {
        copier->is_called[place] = true;
        edit->proto->functions[place] = copy;
    } else if (copy) {
        message->op_type = copy->name = (char *)unused_name(copier, call->op, call->id);
        EDIT_APPEND(edit, edit->proto, functions, copy);
    }
    return copy;
}

static Onnx__GraphProto *subgraph_message(const Onnx__NodeProto *message, const char *name)
{
    for (size_t i = 0; i < message->n_attribute; i++)
        if (message->attribute[i]->name && strcmp(message->attribute[i]->name, name) == 0)
            return message->attribute[i]->g;
    return NULL;
}

/* `messages` are those of the graph's nodes in the new model. */
static void copy_called(struct copier *copier, const struct graph *graph,
                        Onnx__NodeProto *const *messages)
{
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        for (int j = 0; j < node->subgraph_count && !edit_failed(&copier->edit); j++) {
            const struct graph *inner = node->subgraphs[j];
            const Onnx__FunctionProto *function =
                node->is_call ? copy_function(copier, node, messages[i]) : NULL;
            const Onnx__GraphProto *subgraph =
                node->is_call ? NULL : subgraph_message(messages[i], inner->attribute);
            if (function || subgraph)
                copy_called(copier, inner, function ? function->node : subgraph->node);
            else
                edit_refuse(&copier->edit, "%s takes its %s from a call, which cannot be converted",
                            label_node(node).text, inner->attribute ? inner->attribute : "body");
        }
    }
}

struct facts *with_own_functions(const struct facts *facts, struct error *error)
{
    const struct model *old = facts->program->model;
    struct copier copier = { 0 };
    struct edit *edit = &copier.edit;
    if (!old->proto->n_functions)
        return facts_retain((struct facts *)facts);
    if (!edit_begin(edit, facts, error))
        return NULL;
    copier.is_called = ARENA_NEW(&edit->scratch, bool, old->proto->n_functions);
    for (size_t i = 0; i < old->proto->n_functions; i++) {
        const char *name = old->proto->functions[i]->name;
        edit->scratch.failed |= name && !table_put(&copier.names, name, name);
    }
    copy_called(&copier, old->graph, edit->proto->graph->node);
    table_free(&copier.names);
    struct model *model = edit_finish_as_is(edit);
    struct facts *own = model ? edit_infer(model, error) : NULL;
    model_close(model);
    return own;
}
