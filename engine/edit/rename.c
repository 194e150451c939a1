#include "engine/edit/rename.h"

#include <string.h>

#include "engine/edit/edit.h"

static bool sees(const struct graph *inner, const struct graph *outer)
{
    while (inner && inner != outer)
        inner = inner->outer;
    return inner != NULL;
}

struct model *rename_tensor(const struct facts *facts, const struct edge *edge, const char *name,
                            struct error *error)
{
    struct edit edit;
    if (!edit_begin(&edit, facts, error))
        return NULL;
    for (size_t i = 0; i < edit.model->graphs.count; i++) {
        const struct graph *graph = edit.model->graphs.items[i];
        const struct edge *taken = table_get(&graph->by_name, name);
        /* Giving a tensor the name that its readers ask for in vain is a repair. */
        if (taken && taken->kind != EDGE_UNDEFINED && edge->kind != EDGE_UNDEFINED &&
            (sees(graph, edge->graph) || sees(edge->graph, graph)))
            edit_refuse(&edit, "there is a tensor \"%s\" already", name);
    }
    edit_rename(&edit, edge, arena_printf(edit.arena, "%s", name));
    return edit_finish(&edit);
}

struct model *rename_node(const struct facts *facts, const struct node *node, const char *name,
                          struct error *error)
{
    struct edit edit;
    if (!edit_begin(&edit, facts, error))
        return NULL;
    for (int i = 0; i < node->graph->node_count; i++)
        if (strcmp(node->graph->nodes[i].name, name) == 0)
            edit_refuse(&edit, "%s has that name already",
                        label_node_id(&node->graph->nodes[i]).text);
    edit_node(&edit, node)->name = arena_printf(edit.arena, "%s", name);
    return edit_finish_as_is(&edit);
}
