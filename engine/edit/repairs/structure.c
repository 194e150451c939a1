/* Repairs of order and names. */
#include "engine/edit/repairs/repairs.h"

static void sort(struct edit *edit)
{
    edit->sorts = true;
}

const struct repair repair_order = { .does = "put the nodes in order", .make_all = sort };

static void number_node_names(struct edit *edit)
{
    for (size_t i = 0; i < edit->model->graphs.count; i++) {
        const struct graph *graph = edit->model->graphs.items[i];
        struct table seen = { 0 };
        for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count;
             node++) {
            if (*node->name && table_get(&seen, node->name))
                edit_node(edit, node)->name = (char *)edit_new_name(edit, "%s", node->name);
            edit->scratch.failed |= !table_put(&seen, node->name, node);
        }
        table_free(&seen);
    }
}

const struct repair repair_node_names = { .does = "number the nodes that share a name",
                                          .make_all = number_node_names };

/* A name that is used again, as a variable is. Where the first was never read, or is read after the
 * second, nobody can tell which was meant. */
static bool is_reused(const struct facts *facts, const struct node *node, const struct edge *edge)
{
    (void)facts;
    const struct edge *earlier = edge ? edge->redefines : NULL;
    if (!earlier || !node || !earlier->reader_count || (!earlier->producer && edge->is_output))
        return false;
    for (int i = 0; earlier->producer && i < earlier->reader_count; i++)
        if (earlier->readers[i]->index <= earlier->producer->index)
            return false;
    return true;
}

static void rename_edge(struct edit *edit, const struct node *node, const struct edge *edge)
{
    (void)node;
    edit_rename(edit, edge, edit_new_name(edit, "%s", edge->name));
}

static void rename_redefined(struct edit *edit, const struct node *node, const struct edge *edge)
{
    rename_edge(edit, node, edge->is_output ? edge->redefines : edge);
}

const struct repair repair_redefinition = { .does = "give each definition a name of its own",
                                            .applies = is_reused,
                                            .make = rename_redefined };

const struct repair repair_shadowing = { .does = "rename the inner tensor", .make = rename_edge };

static bool is_returned_from_outside(const struct facts *facts, const struct node *node,
                                     const struct edge *edge)
{
    (void)facts;
    for (int i = 0; node && edge && edge->kind != EDGE_UNDEFINED && i < node->subgraph_count; i++)
        for (int j = 0; j < node->subgraphs[i]->output_count; j++)
            if (node->subgraphs[i]->outputs[j] == edge && edge->graph != node->subgraphs[i])
                return true;
    return false;
}

static void pass_through(struct edit *edit, const struct node *node, const struct edge *edge)
{
    for (int i = 0; i < node->subgraph_count; i++) {
        const struct graph *graph = node->subgraphs[i];
        Onnx__GraphProto *proto = edit_body(edit, graph)->graph;
        for (int j = 0; proto && j < graph->output_count; j++) {
            if (graph->outputs[j] != edge)
                continue;
            const char *name = edit_new_name(edit, "%s", edge->name);
            edit_add_node(edit, spot_end(graph), "Identity", name, NAMES(edge->name));
            proto->output[j]->name = (char *)name;
        }
    }
}

const struct repair repair_outer_output = { .does = "return the outer tensor through an Identity",
                                            .applies = is_returned_from_outside,
                                            .make = pass_through };
