#include "engine/edit/remove.h"

struct bypass {
    struct edit *edit;
    const struct edge **sources; /* by edge id: what stands for a removed node's output */
    const char **new_names;      /* by edge id: of a source that becomes an output */
};

static bool is_removed(const struct edit *edit, const struct node *node)
{
    return edit_body(edit, node->graph)->removed[node->index];
}

static bool is_needed(const struct edit *edit, const struct edge *edge)
{
    for (int i = 0; edge && i < edge->reader_count; i++) {
        const struct node *reader = edge->readers[i];
        if (!is_removed(edit, reader) || (reader->input_count && reader->inputs[0] == edge))
            return true;
    }
    return edge && edge->is_output;
}

/* A graph's output must be made inside it, and under its own name. */
static void keep_output(const struct bypass *bypass, const struct node *node,
                        const struct edge *source)
{
    struct edit *edit = bypass->edit;
    const struct edge *output = node->outputs[0];
    if (source->producer && source->graph == node->graph && !source->is_output &&
        !bypass->new_names[source->id]) {
        bypass->new_names[source->id] = output->name;
        return;
    }
    edit_add_node(
        edit, spot_before(node), "Identity", output->name,
        NAMES(bypass->new_names[source->id] ? bypass->new_names[source->id] : source->name));
}

static void find_source(const struct bypass *bypass, const struct node *node)
{
    struct edit *edit = bypass->edit;
    const struct edge *input = node->input_count ? node->inputs[0] : NULL;
    for (int i = input != NULL; i < node->output_count; i++)
        if (is_needed(edit, node->outputs[i]))
            edit_refuse(edit, "%s cannot be removed, since \"%s\" is needed and %s",
                        label_node(node).text, node->outputs[i]->name,
                        input ? "only its first output can be replaced"
                              : "it has no input to take its place");
    if (!input || !node->output_count || !node->outputs[0])
        return;
    const struct edge *source = bypass->sources[input->id] ? bypass->sources[input->id] : input;
    if (node->outputs[0]->is_output)
        keep_output(bypass, node, source);
    else
        bypass->sources[node->outputs[0]->id] = source;
}

/* A function's nodes are dealt with in its first call alone. */
static bool is_first_use(const struct edit *edit, const struct graph *graph)
{
    for (int i = 0; edit_body(edit, graph)->uses > 1 && i < graph->id; i++)
        if (edit->bodies[i] == edit_body(edit, graph))
            return false;
    return true;
}

static void find_sources(const struct bypass *bypass, const struct graph *graph)
{
    if (!is_first_use(bypass->edit, graph))
        return;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = graph->schedule[i];
        if (is_removed(bypass->edit, node))
            find_source(bypass, node);
        for (int j = 0; j < node->subgraph_count; j++)
            find_sources(bypass, node->subgraphs[j]);
    }
}

void edit_bypass(struct edit *edit, const bool *chosen)
{
    const struct model *model = edit->model;
    struct bypass bypass = { edit,
                             ARENA_NEW(&edit->scratch, const struct edge *, model->edges.count),
                             ARENA_NEW(&edit->scratch, const char *, model->edges.count) };
    if (edit_failed(edit))
        return;
    for (size_t i = 0; i < model->nodes.count; i++)
        if (chosen[i])
            edit_remove_node(edit, model->nodes.items[i]);
    find_sources(&bypass, model->graph);
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i], *source = bypass.sources[i];
        if (source)
            edit_redirect(edit, edge,
                          bypass.new_names[source->id] ? bypass.new_names[source->id]
                                                       : source->name);
        else if (bypass.new_names[i])
            edit_rename(edit, edge, bypass.new_names[i]);
    }
}
