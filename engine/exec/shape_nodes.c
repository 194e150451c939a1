#include "engine/exec/shape_nodes.h"

#include <stdlib.h>

static bool may_be_float(const struct facts *facts, const struct edge *edge)
{
    return edge && (!facts->of[edge->id].dtype || dtype_is_float(facts->of[edge->id].dtype));
}

struct search {
    const struct facts *facts;
    bool *exact;
    const struct node **found;
    size_t count;
};

static void add_exact(struct search *search, const struct node *node)
{
    if (!node || search->facts->varies[node->id] || search->exact[node->id])
        return;
    search->exact[node->id] = true;
    search->found[search->count++] = node;
}

static void add_sources(struct search *search, const struct node *node, uint32_t inputs)
{
    for (int i = 0; i < node->input_count; i++)
        if (input_in(i, inputs) && may_be_float(search->facts, node->inputs[i]))
            add_exact(search, node->inputs[i]->producer);
}

bool *shape_nodes_find_exact(const struct facts *facts)
{
    const struct model *model = facts->program->model;
    struct search search = { facts, calloc(model->nodes.count + 1, sizeof(bool)),
                             calloc(model->nodes.count + 1, sizeof(struct node *)), 0 };
    if (!search.exact || !search.found) {
        free(search.exact);
        free(search.found);
        return NULL;
    }
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        if (node->output_count && !may_be_float(facts, node->outputs[0]))
            add_exact(&search, node);
        const struct op_def *def = facts->program->ops[i].def;
        add_sources(&search, node, def ? def->exact_inputs : 0);
    }
    for (size_t i = 0; i < search.count; i++)
        if (!(facts->program->ops[search.found[i]->id].def->flags & OP_SHAPE_ONLY))
            add_sources(&search, search.found[i], INPUTS_ALL);
    free(search.found);
    return search.exact;
}

bool shape_nodes_only_shapes(const struct facts *facts, const struct node *node)
{
    const struct edge *edge = node->output_count ? node->outputs[0] : NULL;
    struct shape shape;
    int64_t count;
    if (!edge || facts->varies[node->id] || may_be_float(facts, edge))
        return false;
    const struct fact *fact = &facts->of[edge->id];
    return fact_shape(fact, &shape) ? shape_count(&shape, &count) && count <= SMALL_TENSOR
                                    : fact->rank <= 1;
}
