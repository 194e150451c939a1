#include "engine/edit/precision/forms.h"

#include <string.h>

#include "engine/devices/device.h"

/* A function has opsets of its own, which need not include Cast's. */
static void import_casts(struct edit *edit, Onnx__FunctionProto *function)
{
    for (size_t i = 0; i < function->n_opset_import; i++) {
        const char *domain = function->opset_import[i]->domain;
        if (!domain || !*domain || strcmp(domain, "ai.onnx") == 0)
            return;
    }
    for (int i = 0; i < edit->model->opset_count; i++)
        if (!*edit->model->opsets[i].domain) {
            Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT;
            opset.domain = "";
            opset.has_version = true;
            opset.version = edit->model->opsets[i].version;
            EDIT_APPEND(edit, function, opset_import, MESSAGE_KEPT(edit->arena, opset));
        }
}

static const char *add_cast(struct forms *forms, const struct edge *edge, const char *from,
                            enum dtype dtype, const char *name)
{
    struct edit *edit = &forms->edit;
    const struct graph *outermost = edge->graph;
    while (outermost->attribute)
        outermost = outermost->owner->graph;
    if (outermost->owner)
        import_casts(edit, edit_body(edit, outermost)->function);
    edit_set_int(edit, edit_add_node(edit, spot_once_made(edge), "Cast", name, NAMES(from)), "to",
                 dtype);
    return name;
}

static const char *name_in(struct forms *forms, const struct edge *edge, enum dtype dtype)
{
    return edit_new_name(&forms->edit, "%s_%s", edge->name, dtype_table[dtype].brief);
}

struct value *forms_clamp(struct forms *forms, const struct value *value)
{
    return value && !edit_failed(&forms->edit)
               ? device_convert(&cpu_device, forms->machine, value, forms->conversion.precision,
                                true, forms->edit.error)
               : NULL;
}

/* A reference, so that the weights need not be in memory together; or NULL. */
static struct value *load(struct forms *forms, const struct edge *stored)
{
    struct edit *edit = &forms->edit;
    if (edit_failed(edit))
        return NULL;
    if (stored->weight)
        return stored_load(stored->weight, forms->machine->pool, edit->error);
    const struct attribute *list = node_attribute(stored->producer, "value_floats");
    if (list)
        return tensor_from(forms->machine->pool, DTYPE_F32, &(struct shape){ 1, { list->count } },
                           list->floats, edit->error);
    const struct value *value = edit_constant_value(edit, stored);
    if (!value)
        edit_refuse(edit, "the value of %s cannot be read", label_node(stored->producer).text);
    return value_retain(value);
}

void forms_convert_stored(struct forms *forms, const struct edge *edge)
{
    struct value *own = load(forms, edge), *converted = forms_clamp(forms, own);
    edit_replace_constant(&forms->edit, edge, converted);
    forms->of[edge->id] = (struct edge_forms){ true, .converted = edge->name };
    value_release(converted);
    value_release(own);
}

static bool cast_gives(struct forms *forms, const struct value *own, const struct value *converted)
{
    struct value *cast =
        tensor_convert(forms->machine->pool, own, converted->dtype, forms->edit.error);
    bool same = cast && memcmp(cast->data, converted->data, value_bytes(converted)) == 0;
    value_release(cast);
    return same;
}

/* For a constant that is needed in both types. A large one is stored once, if a Cast will do. */
static void add_converted_copy(struct forms *forms, const struct edge *edge,
                               const struct edge *stored, const char *name)
{
    struct value *own = load(forms, stored), *converted = forms_clamp(forms, own);
    if (converted && converted->count > SMALL_TENSOR && cast_gives(forms, own, converted))
        add_cast(forms, edge, edge->name, converted->dtype, name);
    else
        edit_add_constant(&forms->edit, edge->graph, name, converted);
    value_release(converted);
    value_release(own);
}

static const char *converted_form(struct forms *forms, const struct edge *edge)
{
    struct edge_forms *names = &forms->of[edge->id];
    enum dtype precision = forms->conversion.precision;
    if (names->converted)
        return names->converted;
    const struct edge *stored = conversion_stored_source(forms->conversion.facts, edge);
    names->converted = name_in(forms, edge, precision);
    if (stored)
        add_converted_copy(forms, edge, stored, names->converted);
    else
        add_cast(forms, edge, edge->name, precision, names->converted);
    return names->converted;
}

const char *forms_read(struct forms *forms, const struct edge *edge, enum reading reading)
{
    struct edge_forms *names = &forms->of[edge->id];
    enum dtype own = forms_own_type(forms, edge);
    if (!conversion_is_float(forms->conversion.facts, edge) || own == forms->conversion.precision)
        return edge->name;
    if (reading == READ_CONVERTED || (reading == READ_AS_IT_IS && names->is_converted))
        return converted_form(forms, edge);
    if (reading != READ_ROUNDED && !names->is_converted)
        return edge->name;
    const char **name = names->is_converted ? &names->own : &names->rounded;
    if (!*name) {
        const char *converted = converted_form(forms, edge);
        *name = add_cast(forms, edge, converted, own, name_in(forms, edge, own));
    }
    return *name;
}

void forms_define_converted(struct forms *forms, const struct edge *edge, bool needs_cast)
{
    struct edit *edit = &forms->edit;
    struct edge_forms *names = &forms->of[edge->id];
    enum dtype own = forms_own_type(forms, edge), precision = forms->conversion.precision;
    bool keeps_type = edge->is_output && !edge->graph->owner && own != precision;
    *names = (struct edge_forms){ true, .converted = keeps_type ? name_in(forms, edge, precision)
                                                                : edge->name };
    if (!edge->producer)
        return;
    needs_cast &= own != precision;
    const char *made =
        needs_cast ? edit_new_name(edit, "%s_unrounded", edge->name) : names->converted;
    edit_node(edit, edge->producer)->output[edge->index] = (char *)made;
    if (needs_cast)
        add_cast(forms, edge, made, precision, names->converted);
    if (keeps_type)
        names->own = add_cast(forms, edge, names->converted, own, edge->name);
}
