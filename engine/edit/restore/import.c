#include "engine/edit/restore/import.h"

#include <string.h>

struct imported_edge {
    const char *name;
    bool is_made;
    const struct node *serves; /* the node in whose place it was imported */
};

void import_init(struct importer *importer, struct edit *edit, const struct coding *twin,
                 import_find *find, void *context)
{
    size_t count = twin->facts->program->model->edges.count;
    *importer =
        (struct importer){ edit, twin, find, context,
                           .edges = ARENA_NEW(&edit->scratch, struct imported_edge, count) };
}

void import_begin(struct importer *importer, const struct node *replaced, const struct node *main)
{
    importer->replaced = replaced;
    importer->main = main;
}

static const struct model *twin_model(const struct importer *importer)
{
    return importer->twin->facts->program->model;
}

static struct imported_edge *entry_of(const struct importer *importer, const struct edge *edge)
{
    struct imported_edge *entry = &importer->edges[edge->id];
    if (!importer->twin->of[edge->id].is_fixed && entry->serves != importer->replaced)
        *entry = (struct imported_edge){ .serves = importer->replaced };
    return entry;
}

void import_name(struct importer *importer, const struct edge *edge, const char *name)
{
    entry_of(importer, edge)->name = name;
}

static char *define(struct importer *importer, const struct edge *edge)
{
    struct imported_edge *entry = entry_of(importer, edge);
    entry->is_made = true;
    entry->name = entry->name ? entry->name : edit_new_name(importer->edit, "%s", edge->name);
    return (char *)entry->name;
}

static void import_domain(struct edit *edit, const struct node *node)
{
    for (size_t i = 0; i < edit->proto->n_opset_import; i++) {
        const char *domain = edit->proto->opset_import[i]->domain;
        if (strcmp(domain_name(domain ? domain : ""), domain_name(node->domain)) == 0)
            return;
    }
    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT;
    opset.domain = (char *)node->domain;
    opset.has_version = true;
    opset.version = node->opset;
    EDIT_APPEND(edit, edit->proto, opset_import, MESSAGE_KEPT(edit->arena, opset));
}

static const char *import_input(struct importer *importer, const struct edge *edge);

/* All but its outputs. `first`, unless NULL, is its first input. */
static Onnx__NodeProto *import_node(struct importer *importer, const struct node *node,
                                    struct spot spot, const char *first)
{
    struct edit *edit = importer->edit;
    Onnx__NodeProto *proto = revision_import(&edit->revision, twin_model(importer), node->proto);
    for (int i = 0; i < node->input_count && !edit_failed(edit); i++)
        if (node->inputs[i])
            proto->input[i] =
                (char *)(first && !i ? first : import_input(importer, node->inputs[i]));
    if (edit_failed(edit))
        return NULL;
    bool inherits_name = node == importer->main && importer->replaced &&
                         strcmp(node->name, importer->replaced->name) == 0;
    if (*node->name && !inherits_name)
        proto->name = (char *)edit_new_name(edit, "%s", node->name);
    import_domain(edit, node);
    edit_place_node(edit, spot, proto);
    return edit_failed(edit) ? NULL : proto;
}

const char *import_applied(struct importer *importer, const struct node *node, struct spot spot,
                           const char *input)
{
    Onnx__NodeProto *proto = input ? import_node(importer, node, spot, input) : NULL;
    if (!proto)
        return NULL;
    return proto->output[0] = (char *)edit_new_name(importer->edit, "%s", node->outputs[0]->name);
}

/* Constants go to the model's own graph, where every node can see them. */
const char *import_result(struct importer *importer, const struct edge *edge)
{
    struct edit *edit = importer->edit;
    const struct graph *top = edit->model->graph;
    const struct node *node = edge->producer;
    if (edit_failed(edit))
        return NULL;
    if (entry_of(importer, edge)->is_made)
        return entry_of(importer, edge)->name;
    if (!node) {
        Onnx__TensorProto *tensor =
            revision_import(&edit->revision, twin_model(importer), edge->weight->proto);
        if (tensor && (tensor->name = define(importer, edge)))
            edit_add_weight(edit, top, tensor, &importer->twin->facts->of[edge->id]);
        return entry_of(importer, edge)->name;
    }
    struct spot spot = importer->twin->of[edge->id].is_fixed ? (struct spot){ top, 0 }
                                                             : spot_before(importer->replaced);
    Onnx__NodeProto *proto = import_node(importer, node, spot, NULL);
    for (int i = 0; proto && i < node->output_count; i++)
        if (node->outputs[i])
            proto->output[i] = define(importer, node->outputs[i]);
    return entry_of(importer, edge)->name;
}

static const char *import_input(struct importer *importer, const struct edge *edge)
{
    const char *name = importer->replaced ? importer->find(importer->context, edge) : NULL;
    return name ? name : import_result(importer, edge);
}
