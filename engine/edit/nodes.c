/* Adding, removing and rewiring nodes. */
#include <string.h>

#include "engine/edit/edit.h"

struct spot spot_before(const struct node *node)
{
    return (struct spot){ node->graph, 3 * (size_t)node->index };
}

struct spot spot_end(const struct graph *graph)
{
    return (struct spot){ graph, 3 * (size_t)graph->node_count };
}

struct spot spot_once_made(const struct edge *edge)
{
    return (struct spot){ edge->graph, edge->producer ? 3 * (size_t)edge->producer->index + 2 : 0 };
}

void edit_place_node(struct edit *edit, struct spot spot, Onnx__NodeProto *node)
{
    struct body *body = edit_body(edit, spot.graph);
    struct addition addition = { spot.place, body->additions.count, node };
    edit->arena->failed |= !VECTOR_PUSH(&body->additions, addition);
}

Onnx__NodeProto *edit_add_node(struct edit *edit, struct spot spot, const char *op,
                               const char *output, const char *const *inputs, size_t input_count)
{
    if (edit_failed(edit))
        return NULL;
    Onnx__NodeProto node = ONNX__NODE_PROTO__INIT;
    node.op_type = (char *)op;
    node.name = (char *)edit_new_name(edit, "%s_%s", op, output);
    node.n_input = input_count;
    node.input =
        (char **)arena_copy(edit->arena, (const void *)inputs, input_count, sizeof *inputs);
    node.n_output = 1;
    node.output = (char **)arena_copy(edit->arena, (const void *)&output, 1, sizeof output);
    Onnx__NodeProto *kept = MESSAGE_KEPT(edit->arena, node);
    edit_place_node(edit, spot, kept);
    return edit_failed(edit) ? NULL : kept;
}

void edit_remove_node(struct edit *edit, const struct node *node)
{
    edit_body(edit, node->graph)->removed[node->index] = true;
}

void edit_set_input(struct edit *edit, const struct node *node, int index, const char *name)
{
    Onnx__NodeProto *proto = edit_node(edit, node);
    while (!edit_failed(edit) && proto->n_input <= (size_t)index)
        EDIT_APPEND(edit, proto, input, "");
    if (!edit_failed(edit))
        proto->input[index] = (char *)name;
}

static void rename_output(struct edit *edit, const struct graph *graph, const struct edge *edge,
                          const char *name)
{
    const struct body *body = edit_body(edit, graph);
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i] == edge)
            *(body->graph ? &body->graph->output[i]->name : &body->function->output[i]) =
                (char *)name;
}

static void redirect_node(struct edit *edit, const struct node *node, const struct edge *edge,
                          const char *name)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] == edge)
            edit_set_input(edit, node, i, name);
    for (int i = 0; i < node->subgraph_count && !node->is_call; i++) {
        const struct graph *inner = node->subgraphs[i];
        for (int j = 0; j < inner->node_count; j++)
            redirect_node(edit, &inner->nodes[j], edge, name);
        rename_output(edit, inner, edge, name);
    }
}

void edit_redirect(struct edit *edit, const struct edge *edge, const char *name)
{
    for (int i = 0; i < edge->reader_count && !edit_failed(edit); i++)
        redirect_node(edit, edge->readers[i], edge, name);
}

static void rename_if(char **field, const struct edge *edge, const char *name)
{
    if (*field && strcmp(*field, edge->name) == 0)
        *field = (char *)name;
}

static void rename_definition(struct edit *edit, const struct edge *edge, const char *name)
{
    const struct body *body = edit_body(edit, edge->graph);
    const Onnx__GraphProto *graph = body->graph;
    if (!graph) {
        if (edge->kind == EDGE_INPUT)
            body->function->input[edge->index] = (char *)name;
        return;
    }
    for (size_t i = 0; i < graph->n_input; i++)
        rename_if(&graph->input[i]->name, edge, name);
    if (!edge->weight)
        return;
    const struct stored_tensor *named =
        edge->weight->proto ? edge->weight : edge->weight->sparse_values;
    if (named)
        ((Onnx__TensorProto *)revision_copy_of(&edit->revision, named->proto))->name = (char *)name;
}

static void rename_annotations(const Onnx__GraphProto *graph, const struct edge *edge,
                               const char *name)
{
    for (size_t i = 0; graph && i < graph->n_quantization_annotation; i++) {
        Onnx__TensorAnnotation *annotation = graph->quantization_annotation[i];
        rename_if(&annotation->tensor_name, edge, name);
        for (size_t j = 0; j < annotation->n_quant_parameter_tensor_names; j++)
            rename_if(&annotation->quant_parameter_tensor_names[j]->value, edge, name);
    }
}

void edit_rename(struct edit *edit, const struct edge *edge, const char *name)
{
    if (edit_failed(edit))
        return;
    const struct body *body = edit_body(edit, edge->graph);
    if (edge->producer)
        edit_node(edit, edge->producer)->output[edge->index] = (char *)name;
    else
        rename_definition(edit, edge, name);
    /* Of several edges with one name, the last has the declarations. */
    for (size_t i = 0;
         table_get(&edge->graph->by_name, edge->name) == edge && i < *body->declaration_count; i++)
        rename_if(&(*body->declarations)[i]->name, edge, name);
    rename_annotations(body->graph, edge, name);
    rename_output(edit, edge->graph, edge, name);
    edit_redirect(edit, edge, name);
}

static bool has_name(const Onnx__AttributeProto *attribute, const char *name)
{
    return attribute->name && strcmp(attribute->name, name) == 0;
}

void edit_remove_attribute(Onnx__NodeProto *node, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < node->n_attribute; i++)
        if (!has_name(node->attribute[i], name))
            node->attribute[kept++] = node->attribute[i];
    node->n_attribute = kept;
}

Onnx__AttributeProto *edit_set_attribute(struct edit *edit, Onnx__NodeProto *node, const char *name,
                                         Onnx__AttributeProto__AttributeType type)
{
    if (edit_failed(edit))
        return NULL;
    Onnx__AttributeProto blank = ONNX__ATTRIBUTE_PROTO__INIT;
    blank.name = (char *)name;
    blank.has_type = true;
    blank.type = type;
    Onnx__AttributeProto *attribute = MESSAGE_KEPT(edit->arena, blank);
    for (size_t i = 0; attribute && i < node->n_attribute; i++)
        if (has_name(node->attribute[i], name))
            return node->attribute[i] = attribute;
    EDIT_APPEND(edit, node, attribute, attribute);
    return attribute;
}

void edit_set_int(struct edit *edit, Onnx__NodeProto *node, const char *name, int64_t number)
{
    Onnx__AttributeProto *attribute =
        edit_set_attribute(edit, node, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT);
    if (attribute) {
        attribute->has_i = true;
        attribute->i = number;
    }
}
