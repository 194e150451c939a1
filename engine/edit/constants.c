/* Reading, adding and replacing weights and Constant nodes. */
#include <string.h>

#include "engine/edit/edit.h"

static void set_value(struct edit *edit, Onnx__NodeProto *constant, const struct value *value)
{
    Onnx__AttributeProto *attribute =
        edit_set_attribute(edit, constant, "value", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR);
    if (attribute)
        attribute->t = revision_tensor(&edit->revision, NULL, value);
}

void edit_add_weight(struct edit *edit, const struct graph *graph, Onnx__TensorProto *tensor,
                     const struct fact *fact)
{
    struct body *body = edit_body(edit, graph);
    edit->arena->failed |= !VECTOR_PUSH(&body->new_weights, tensor);
    if (edit->proto->ir_version < FIRST_IR_WITH_HIDDEN_WEIGHTS)
        EDIT_APPEND(edit, body->graph, input, value_info_new(edit->arena, tensor->name, fact));
}

const char *edit_add_constant(struct edit *edit, const struct graph *graph, const char *name,
                              const struct value *value)
{
    if (edit_failed(edit))
        return NULL;
    struct body *body = edit_body(edit, graph);
    if (body->function) {
        set_value(edit, edit_add_node(edit, (struct spot){ graph, 0 }, "Constant", name, &name, 0),
                  value);
        return name;
    }
    Onnx__TensorProto *tensor = revision_tensor(&edit->revision, name, value);
    if (tensor) {
        struct draft draft;
        fact_from_value(draft_init(&draft), value);
        edit_add_weight(edit, graph, tensor, &draft.fact);
    }
    return name;
}

const char *edit_add_ints(struct edit *edit, const struct graph *graph, const char *stem,
                          const struct shape *shape, const int64_t *numbers)
{
    if (edit_failed(edit))
        return NULL;
    struct value *value = tensor_from(NULL, DTYPE_I64, shape, numbers, edit->error);
    const char *name = edit_add_constant(edit, graph, edit_new_name(edit, "%s", stem), value);
    value_release(value);
    return name;
}

bool edge_is_constant(const struct facts *facts, const struct edge *edge)
{
    return edge && (edge->weight || program_has(facts->program, edge->producer, TRAIT_CONSTANT));
}

bool edge_is_default(const struct model *model, const struct edge *edge)
{
    return edge->listed_as_input && model->proto->ir_version >= FIRST_IR_WITH_HIDDEN_WEIGHTS;
}

const struct value *edit_constant_value(struct edit *edit, const struct edge *edge)
{
    if (!edge_is_constant(edit->facts, edge) || edit_failed(edit))
        return NULL;
    if (edit->facts->of[edge->id].value)
        return edit->facts->of[edge->id].value;
    const struct stored_tensor *stored = edge->weight;
    for (int i = 0; !stored && i < edge->producer->attribute_count; i++)
        if (edge->producer->attributes[i].kind == ATTRIBUTE_TENSOR)
            stored = edge->producer->attributes[i].tensor;
    return stored ? value_lend(&edit->scratch, stored_load(stored, NULL, edit->error), edit->error)
                  : NULL;
}

static bool defines(const Onnx__TensorProto *tensor, const struct edge *edge)
{
    return tensor && tensor->name && strcmp(tensor->name, edge->name) == 0;
}

void edit_remove_weight(struct edit *edit, const struct edge *edge)
{
    Onnx__GraphProto *graph = edit_body(edit, edge->graph)->graph;
    size_t dense = 0, sparse = 0;
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (!defines(graph->initializer[i], edge))
            graph->initializer[dense++] = graph->initializer[i];
    for (size_t i = 0; i < graph->n_sparse_initializer; i++)
        if (!defines(graph->sparse_initializer[i]->values, edge))
            graph->sparse_initializer[sparse++] = graph->sparse_initializer[i];
    graph->n_initializer = dense;
    graph->n_sparse_initializer = sparse;
}

void edit_replace_constant(struct edit *edit, const struct edge *edge, const struct value *value)
{
    if (edit_failed(edit))
        return;
    if (edge->producer) {
        Onnx__NodeProto *constant = edit_node(edit, edge->producer);
        constant->n_attribute = 0;
        set_value(edit, constant, value);
    } else if (!edge->weight->proto) {
        edit_remove_weight(edit, edge);
        edit_add_constant(edit, edge->graph, edge->name, value);
    } else {
        Onnx__TensorProto *old = revision_copy_of(&edit->revision, edge->weight->proto);
        Onnx__TensorProto *tensor = revision_tensor(&edit->revision, old->name, value);
        if (tensor) {
            tensor->base = old->base; /* with its doc string and other fields that we do not read */
            *old = *tensor;
        }
    }
}

static bool has_one_reader(const struct edge *edge, const struct node *node)
{
    int reads = 0;
    for (int i = 0; i < node->input_count; i++)
        reads += node->inputs[i] == edge;
    return reads == 1 && edge->reader_count == 1 && edge->readers[0] == node &&
           !node->subgraph_count && !edge->is_output;
}

void edit_set_constant_input(struct edit *edit, const struct node *node, int index,
                             const struct value *value)
{
    const struct edge *old = index < node->input_count ? node->inputs[index] : NULL;
    if (old && edge_is_constant(edit->facts, old) && has_one_reader(old, node)) {
        edit_replace_constant(edit, old, value);
        return;
    }
    const char *name =
        old ? edit_new_name(edit, "%s", old->name)
            : edit_new_name(edit, "%s_input_%d", *node->name ? node->name : node->op, index);
    edit_set_input(edit, node, index, edit_add_constant(edit, node->graph, name, value));
}
