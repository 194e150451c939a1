#include "engine/edit/inline_branch.h"

struct inliner {
    struct edit *edit;
    const bool *held;
    struct table repeated_edges, repeated_nodes; /* names that the model has more than once */
};

static void note_name(struct edit *edit, struct table *seen, struct table *repeated,
                      const char *name)
{
    edit->scratch.failed |= !table_put(table_get(seen, name) ? repeated : seen, name, name);
}

static void find_repeated_names(struct inliner *inliner)
{
    struct edit *edit = inliner->edit;
    struct table edges = { 0 }, nodes = { 0 };
    for (size_t i = 0; i < edit->model->edges.count; i++)
        note_name(edit, &edges, &inliner->repeated_edges, edit->model->edges.items[i]->name);
    for (size_t i = 0; i < edit->model->nodes.count; i++)
        note_name(edit, &nodes, &inliner->repeated_nodes, edit->model->nodes.items[i]->name);
    table_free(&edges);
    table_free(&nodes);
}

/* NULL where the node is no If, or a run may take either branch. */
static const struct graph *taken_branch(const struct inliner *inliner, const struct node *node)
{
    const struct edit *edit = inliner->edit;
    const struct facts *facts = edit->facts;
    if (!program_has(facts->program, node, TRAIT_BRANCHES) || facts->problems[node->id] ||
        edit_body(edit, node->graph)->uses > 1 || node->input_count != 1)
        return NULL;
    const struct edge *condition = node->inputs[0];
    const struct value *value = facts->of[condition->id].value;
    if (!edge_is_constant(facts, condition) || !value || value->count != 1 ||
        edge_is_default(edit->model, condition) || (inliner->held && inliner->held[condition->id]))
        return NULL;
    const struct attribute *branch =
        node_attribute(node, tensor_i64(value, 0) ? "then_branch" : "else_branch");
    return branch && branch->kind == ATTRIBUTE_GRAPH ? branch->graph : NULL;
}

/* A function has no weights, and before IR version 4 they would have to become inputs. */
static bool can_move(const struct inliner *inliner, const struct graph *branch)
{
    const struct edit *edit = inliner->edit;
    const Onnx__GraphProto *proto = branch->proto;
    bool takes_weights = edit_body(edit, branch->owner->graph)->graph &&
                         edit->proto->ir_version >= FIRST_IR_WITH_HIDDEN_WEIGHTS;
    for (int i = 0; inliner->held && i < branch->edge_count; i++)
        if (inliner->held[branch->edges[i]->id])
            return false;
    return branch->output_count == branch->owner->output_count && !proto->n_input &&
           !proto->n_sparse_initializer && !proto->n_quantization_annotation &&
           (takes_weights || !proto->n_initializer);
}

/* The If's output whose name this result of the branch can take, or NULL. */
static const struct edge *output_for(const struct inliner *inliner, const struct edge *edge)
{
    const struct graph *branch = edge->graph;
    for (int i = 0; edge->producer && i < branch->output_count; i++) {
        const struct edge *output = branch->owner->outputs[i];
        if (branch->outputs[i] == edge && output &&
            !table_get(&inliner->repeated_edges, output->name))
            return output;
    }
    return NULL;
}

static void move_declarations(const struct inliner *inliner, const struct graph *branch)
{
    struct edit *edit = inliner->edit;
    const Onnx__GraphProto *proto = edit_body(edit, branch)->graph;
    struct body *outer = edit_body(edit, branch->owner->graph);
    for (size_t i = 0; i < proto->n_value_info; i++) {
        const char *name = proto->value_info[i]->name;
        const struct edge *edge = name ? table_get(&branch->by_name, name) : NULL;
        if (edge && !output_for(inliner, edge))
            edit_append(edit, outer->declaration_count, (void *)outer->declarations,
                        proto->value_info[i]);
    }
}

static void inline_branch(const struct inliner *inliner, const struct graph *branch)
{
    struct edit *edit = inliner->edit;
    const struct node *owner = branch->owner;
    const Onnx__GraphProto *proto = edit_body(edit, branch)->graph;
    move_declarations(inliner, branch);
    for (int i = 0; i < branch->edge_count; i++) {
        const struct edge *edge = branch->edges[i], *output = output_for(inliner, edge);
        if (output)
            edit_rename(edit, edge, output->name);
        else if (table_get(&inliner->repeated_edges, edge->name))
            edit_rename(edit, edge, edit_new_name(edit, "%s", edge->name));
    }
    for (size_t i = 0; i < proto->n_initializer; i++)
        edit->arena->failed |=
            !VECTOR_PUSH(&edit_body(edit, owner->graph)->new_weights, proto->initializer[i]);
    for (int i = 0; i < branch->node_count; i++) {
        const struct node *node = branch->schedule[i];
        if (*node->name && table_get(&inliner->repeated_nodes, node->name))
            edit_node(edit, node)->name = (char *)edit_new_name(edit, "%s", node->name);
        edit_place_node(edit, spot_before(owner), edit_node(edit, node));
    }
    for (int i = 0; i < owner->output_count; i++) {
        const struct edge *result = branch->outputs[i], *output = owner->outputs[i];
        if (output && (result->graph != branch || output_for(inliner, result) != output))
            edit_add_node(edit, spot_before(owner), "Identity", output->name,
                          NAMES(proto->output[i]->name));
    }
    edit_remove_node(edit, owner);
}

static int64_t inline_within(const struct inliner *inliner, const struct graph *graph)
{
    int64_t count = 0;
    for (int i = 0; i < graph->node_count && !edit_failed(inliner->edit); i++) {
        const struct node *node = &graph->nodes[i];
        const struct graph *branch = taken_branch(inliner, node);
        if (branch && can_move(inliner, branch)) {
            inline_branch(inliner, branch);
            count++;
            continue;
        }
        for (int j = 0; j < node->subgraph_count; j++)
            count += inline_within(inliner, node->subgraphs[j]);
    }
    return count;
}

int64_t edit_inline_branches(struct edit *edit, const bool *held)
{
    struct inliner inliner = { .edit = edit, .held = held };
    find_repeated_names(&inliner);
    int64_t count = inline_within(&inliner, edit->model->graph);
    table_free(&inliner.repeated_edges);
    table_free(&inliner.repeated_nodes);
    return count;
}
