/* Repairs of opsets and versions. */
#include <string.h>

#include "engine/edit/change_node.h"
#include "engine/edit/repairs/repairs.h"
#include "engine/schema/schema.h"

static bool fits_opset(const struct node *node, int opset)
{
    const struct schema *schema = schema_find(node->domain, node->op, opset);
    bool fits = schema && !(schema->flags & SCHEMA_REMOVED) &&
                node->input_count >= schema->inputs.least &&
                node->input_count <= schema->inputs.most;
    for (int i = 0; fits && i < node->attribute_count; i++)
        fits = schema_attribute(schema, node->attributes[i].name) != NULL;
    return fits;
}

/* The newest that the IR version has and that all the domain's nodes fit; 0 where there is none. A
 * domain without schemas has only the version 1 in practice. */
static int version_for(const struct model *model, const char *domain)
{
    for (int i = 0; i < model->opset_count; i++)
        if (strcmp(model->opsets[i].domain, domain) == 0)
            return model->opsets[i].version;
    int opset = schema_newest_opset(domain);
    if (opset <= 1)
        return 1;
    for (; opset > 0; opset--) {
        bool fits = schema_opset_ir_version(domain, opset) <= model->proto->ir_version;
        for (size_t i = 0; fits && i < model->nodes.count; i++) {
            const struct node *node = model->nodes.items[i];
            fits = node->is_call || strcmp(node->domain, domain) != 0 || fits_opset(node, opset);
        }
        if (fits)
            break;
    }
    return opset;
}

static bool lists_domain(Onnx__OperatorSetIdProto *const *imports, size_t count, const char *domain)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(domain_name(imports[i]->domain ? imports[i]->domain : ""),
                   domain_name(domain)) == 0)
            return true;
    return false;
}

static void import(struct edit *edit, size_t *count, Onnx__OperatorSetIdProto ***imports,
                   const char *domain)
{
    if (lists_domain(*imports, *count, domain))
        return;
    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT;
    opset.domain = (char *)domain;
    opset.has_version = true;
    opset.version = version_for(edit->model, domain);
    if (!opset.version)
        edit_refuse(edit, "no opset of %s has all its nodes as they stand", domain_name(domain));
    edit_append(edit, count, (void *)imports, MESSAGE_KEPT(edit->arena, opset));
}

static void add_imports(struct edit *edit)
{
    for (size_t i = 0; i < edit->model->nodes.count && !edit_failed(edit); i++) {
        const struct node *node = edit->model->nodes.items[i];
        const struct graph *graph = node->graph;
        while (graph->outer)
            graph = graph->outer;
        Onnx__FunctionProto *function = edit_body(edit, graph)->function;
        if (function)
            import(edit, &function->n_opset_import, &function->opset_import, node->domain);
        if (!node->opset)
            import(edit, &edit->proto->n_opset_import, &edit->proto->opset_import, node->domain);
    }
}

const struct repair repair_imports = { .does = "import the missing opset",
                                       .make_all = add_imports };

static void set_ir_version(struct edit *edit)
{
    edit->proto->has_ir_version = true;
    edit->proto->ir_version = schema_least_ir_version(edit->model);
}

const struct repair repair_ir_version = { .does = "set the IR version to the oldest that will do",
                                          .make_all = set_ir_version };

/* The input that the attribute has become by the node's opset, if that is still free; or -1. */
static int input_for(const struct node *node, const struct attribute *attribute)
{
    int input;
    const struct schema *schema = schema_of(node),
                        *moved = schema_attribute_became_input(node->domain, node->op,
                                                               attribute->name, &input);
    bool is_numeric = attribute->kind == ATTRIBUTE_INT || attribute->kind == ATTRIBUTE_INTS ||
                      attribute->kind == ATTRIBUTE_FLOAT || attribute->kind == ATTRIBUTE_FLOATS;
    return schema && moved && moved->since <= schema->since && is_numeric &&
                   !schema_attribute(schema, attribute->name) &&
                   (input >= node->input_count || !node->inputs[input])
               ? input
               : -1;
}

static bool has_moved_attribute(const struct facts *facts, const struct node *node,
                                const struct edge *edge)
{
    (void)facts;
    (void)edge;
    for (int i = 0; node && i < node->attribute_count; i++)
        if (input_for(node, &node->attributes[i]) >= 0)
            return true;
    return false;
}

static void move_attributes(struct edit *edit, const struct node *node, const struct edge *edge)
{
    (void)edge;
    for (size_t i = 0; i < node->proto->n_attribute; i++)
        if (node->proto->attribute[i]->ref_attr_name && *node->proto->attribute[i]->ref_attr_name)
            edit_refuse(edit, "%s takes attributes from its function's call",
                        label_node(node).text);
    for (int i = 0; i < node->attribute_count && !edit_failed(edit); i++) {
        const struct attribute *attribute = &node->attributes[i];
        int input = input_for(node, attribute);
        if (input < 0)
            continue;
        bool is_float = attribute->kind == ATTRIBUTE_FLOAT || attribute->kind == ATTRIBUTE_FLOATS;
        /* TopK's count is the one number that became a list. */
        bool is_list = attribute->kind == ATTRIBUTE_INTS || attribute->kind == ATTRIBUTE_FLOATS ||
                       strcmp(attribute->name, "k") == 0;
        struct value *value =
            tensor_from(NULL, is_float ? DTYPE_F32 : DTYPE_I64,
                        is_list ? SHAPE(attribute->count) : SHAPE_SCALAR,
                        is_float ? (const void *)attribute->floats : attribute->ints, edit->error);
        if (value)
            edit_change_input_value(edit, node, input, value);
        value_release(value);
        edit_remove_attribute(edit_node(edit, node), attribute->name);
    }
}

/* A run ignored the attribute until now. */
const struct repair repair_moved_attribute = { .does = "give the attribute as an input",
                                               .applies = has_moved_attribute,
                                               .make = move_attributes,
                                               .changes_outputs = true };

static bool lacks_output_count(const struct facts *facts, const struct node *node,
                               const struct edge *edge)
{
    (void)facts;
    (void)edge;
    const struct schema *schema = node ? schema_of(node) : NULL;
    return schema && schema_attribute(schema, "num_outputs") && node->input_count == 1 &&
           !node_attribute(node, "num_outputs") && !node_attribute(node, "split");
}

static void give_output_count(struct edit *edit, const struct node *node, const struct edge *edge)
{
    (void)edge;
    edit_set_int(edit, edit_node(edit, node), "num_outputs", node->output_count);
}

/* Before opset 18, a Split without sizes made an equal part for each output. */
const struct repair repair_output_count = { .does = "set num_outputs to the number of its outputs",
                                            .applies = lacks_output_count,
                                            .make = give_output_count };

/* An integer where the schema wants a float, as Python's `alpha=1` gives. A float holds it exactly.
 */
static bool is_whole_float(const struct node *node, const struct attribute *attribute)
{
    enum { MOST_EXACT = 1 << 24 };
    const struct schema *schema = schema_of(node);
    const struct schema_attribute *known =
        schema ? schema_attribute(schema, attribute->name) : NULL;
    for (size_t i = 0; i < node->proto->n_attribute; i++)
        if (node->proto->attribute[i]->ref_attr_name && *node->proto->attribute[i]->ref_attr_name)
            return false;
    return known && known->kind == ATTRIBUTE_FLOAT && attribute->kind == ATTRIBUTE_INT &&
           attribute->ints[0] >= -MOST_EXACT && attribute->ints[0] <= MOST_EXACT;
}

static bool has_whole_float(const struct facts *facts, const struct node *node,
                            const struct edge *edge)
{
    (void)facts;
    (void)edge;
    for (int i = 0; node && i < node->attribute_count; i++)
        if (is_whole_float(node, &node->attributes[i]))
            return true;
    return false;
}

static void make_floats(struct edit *edit, const struct node *node, const struct edge *edge)
{
    (void)edge;
    for (int i = 0; i < node->attribute_count; i++) {
        const struct attribute *old = &node->attributes[i];
        Onnx__AttributeProto *attribute =
            is_whole_float(node, old)
                ? edit_set_attribute(edit, edit_node(edit, node), old->name,
                                     ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT)
                : NULL;
        if (attribute) {
            attribute->has_f = true;
            attribute->f = (float)old->ints[0];
        }
    }
}

const struct repair repair_whole_floats = { .does = "write the integer as a float",
                                            .applies = has_whole_float,
                                            .make = make_floats };
