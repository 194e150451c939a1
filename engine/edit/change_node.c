#include "engine/edit/change_node.h"

#include <math.h>
#include <string.h>

#include "engine/schema/schema.h"

#define ATTRIBUTE_TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

enum attribute_kind attribute_kind_for(const struct node *node, const char *name)
{
    const struct schema *schema = schema_of(node);
    const struct schema_attribute *wanted = schema ? schema_attribute(schema, name) : NULL;
    const struct attribute *present = node_attribute(node, name);
    return wanted ? (enum attribute_kind)wanted->kind : present ? present->kind : ATTRIBUTE_OTHER;
}

/* NULL, with the edit refused, where a number would change other than by a float's rounding. */
static const struct value *converted(struct edit *edit, const struct value *value, enum dtype dtype)
{
    struct error *error = edit->error;
    const struct value *result =
        edit_failed(edit)
            ? NULL
            : value_lend(&edit->scratch, tensor_convert(NULL, value, dtype, error), error);
    for (int64_t i = 0; result && i < value->count; i++) {
        double before = tensor_f64(value, i), after = tensor_f64(result, i);
        if (dtype_is_float(dtype) ? isfinite(after) || !isfinite(before) : before == after)
            continue;
        edit_refuse(edit, "%g does not fit in %s", tensor_f64(value, i), dtype_name(dtype));
        return NULL;
    }
    return result;
}

static void set_numbers(struct edit *edit, Onnx__NodeProto *node, const char *name,
                        enum attribute_kind kind, const struct value *value)
{
    bool is_float = kind == ATTRIBUTE_FLOAT || kind == ATTRIBUTE_FLOATS,
         is_list = kind == ATTRIBUTE_INTS || kind == ATTRIBUTE_FLOATS;
    if (value->shape.rank > 1 || (!is_list && value->count != 1))
        edit_refuse(edit, "%s takes %s", name, is_list ? "a list of numbers" : "one number");
    value = converted(edit, value, is_float ? DTYPE_F32 : DTYPE_I64);
    Onnx__AttributeProto *attribute =
        edit_set_attribute(edit, node, name,
                           is_float ? (is_list ? ATTRIBUTE_TYPE(FLOATS) : ATTRIBUTE_TYPE(FLOAT))
                                    : (is_list ? ATTRIBUTE_TYPE(INTS) : ATTRIBUTE_TYPE(INT)));
    if (!attribute || !value)
        return;
    size_t count = (size_t)value->count;
    if (kind == ATTRIBUTE_FLOATS) {
        attribute->n_floats = count;
        attribute->floats = arena_copy(edit->arena, value->data, count, sizeof(float));
    } else if (kind == ATTRIBUTE_INTS) {
        attribute->n_ints = count;
        attribute->ints = arena_copy(edit->arena, value->data, count, sizeof(int64_t));
    } else {
        attribute->has_f = is_float;
        attribute->has_i = !is_float;
        attribute->f = is_float ? (float)tensor_f64(value, 0) : 0;
        attribute->i = is_float ? 0 : tensor_i64(value, 0);
    }
}

void edit_change_attribute(struct edit *edit, const struct node *node, const char *name,
                           const struct value *value)
{
    enum attribute_kind kind = attribute_kind_for(node, name);
    const struct attribute *present = node_attribute(node, name);
    name = arena_printf(edit->arena, "%s", name);
    if (!name || (!value_is_real(value) && !edit_refuse(edit, "%s needs numbers", name)))
        return;
    if (kind == ATTRIBUTE_OTHER && dtype_is_float(value->dtype))
        kind = value->shape.rank ? ATTRIBUTE_FLOATS : ATTRIBUTE_FLOAT;
    else if (kind == ATTRIBUTE_OTHER)
        kind = value->shape.rank ? ATTRIBUTE_INTS : ATTRIBUTE_INT;

    if (kind == ATTRIBUTE_GRAPH || kind == ATTRIBUTE_TYPE) {
        edit_refuse(edit, "%s holds a %s, which cannot be typed in", name,
                    kind == ATTRIBUTE_GRAPH ? "graph" : "type");
    } else if (kind != ATTRIBUTE_TENSOR) {
        set_numbers(edit, edit_node(edit, node), name, kind, value);
    } else {
        value = converted(edit, value,
                          present && present->kind == kind ? present->tensor->dtype
                          : value->dtype == DTYPE_F64      ? DTYPE_F32
                                                           : value->dtype);
        Onnx__AttributeProto *attribute =
            edit_set_attribute(edit, edit_node(edit, node), name, ATTRIBUTE_TYPE(TENSOR));
        if (attribute)
            attribute->t = revision_tensor(&edit->revision, NULL, value);
    }
}

void edit_change_text_attribute(struct edit *edit, const struct node *node, const char *name,
                                const char *text)
{
    bool is_list = attribute_kind_for(node, name) == ATTRIBUTE_STRINGS;
    char *rest = arena_printf(edit->arena, "%s", text);
    ProtobufCBinaryData *strings = ARENA_NEW(edit->arena, ProtobufCBinaryData, strlen(text) + 1);
    Onnx__AttributeProto *attribute =
        edit_set_attribute(edit, edit_node(edit, node), arena_printf(edit->arena, "%s", name),
                           is_list ? ATTRIBUTE_TYPE(STRINGS) : ATTRIBUTE_TYPE(STRING));
    if (!attribute)
        return;
    attribute->has_s = !is_list;
    if (!is_list)
        attribute->s = (ProtobufCBinaryData){ strlen(rest), (uint8_t *)rest };
    attribute->strings = strings;
    for (char *item; is_list && (item = strsep(&rest, "[], \""));)
        if (*item)
            strings[attribute->n_strings++] =
                (ProtobufCBinaryData){ strlen(item), (uint8_t *)item };
}

enum dtype input_type_wanted(const struct facts *facts, const struct node *node, int index)
{
    const struct schema *schema = schema_of(node);
    const struct schema_port *port = schema_input(schema, index);
    enum dtype of_constant = DTYPE_UNKNOWN;
    for (int i = 0; port && i < node->input_count; i++) {
        const struct edge *other = node->inputs[i];
        if (i == index || !other || !schema_same_type(port, schema_input(schema, i)))
            continue;
        if (!edge_is_constant(facts, other))
            return facts->of[other->id].dtype;
        of_constant = of_constant ? of_constant : facts->of[other->id].dtype;
    }
    uint32_t types = port ? schema_port_types(port)->tensor : 0;
    return types && !(types & (types - 1)) ? (enum dtype)__builtin_ctz(types) : of_constant;
}

void edit_change_input_value(struct edit *edit, const struct node *node, int index,
                             const struct value *value)
{
    const struct edge *old = index < node->input_count ? node->inputs[index] : NULL;
    enum dtype dtype = input_type_wanted(edit->facts, node, index);
    dtype = dtype ? dtype : old ? edit->facts->of[old->id].dtype : DTYPE_UNKNOWN;
    dtype = dtype ? dtype : value->dtype == DTYPE_F64 ? DTYPE_F32 : value->dtype;
    if (value_is_real(value) && dtype_in(dtype, TYPES_REAL))
        edit_set_constant_input(edit, node, index, converted(edit, value, dtype));
    else
        edit_refuse(edit, "only a tensor of numbers can be typed in as an input");
}
