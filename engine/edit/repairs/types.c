/* Repairs of types and declarations, as a conversion or a hand edit leaves them. */
#include "engine/edit/change_node.h"
#include "engine/edit/repairs/repairs.h"
#include "engine/edit/tidy.h"
#include "engine/schema/schema.h"

/* The type of an input of the reader that must be like `edge`, and that is not a constant unless
 * `any` will do. */
static enum dtype type_beside(const struct facts *facts, const struct node *reader,
                              const struct edge *edge, bool any)
{
    const struct schema *schema = schema_of(reader);
    for (int i = 0; i < reader->input_count; i++) {
        for (int j = 0; reader->inputs[i] == edge && j < reader->input_count; j++) {
            const struct edge *other = reader->inputs[j];
            if (other && other != edge && (any || !edge_is_constant(facts, other)) &&
                facts->of[other->id].dtype &&
                schema_same_type(schema_input(schema, i), schema_input(schema, j)))
                return facts->of[other->id].dtype;
        }
    }
    return DTYPE_UNKNOWN;
}

/* The float type that a Cast to another should give, where its declaration and all its readers
 * agree on that; else DTYPE_UNKNOWN. */
static enum dtype cast_should_give(const struct facts *facts, const struct edge *edge)
{
    if (!edge || !program_has(facts->program, edge->producer, TRAIT_CASTS) ||
        !node_attribute(edge->producer, "to"))
        return DTYPE_UNKNOWN;
    enum dtype gives = facts->of[edge->id].dtype,
               wanted = edge->declared ? edge->declared->dtype : DTYPE_UNKNOWN;
    if (wanted == gives && !edge->is_output)
        wanted = DTYPE_UNKNOWN;
    for (int i = 0; i < edge->reader_count && !wanted; i++)
        wanted = type_beside(facts, edge->readers[i], edge, false);
    for (int i = 0; i < edge->reader_count; i++) {
        enum dtype beside = type_beside(facts, edge->readers[i], edge, true);
        if (beside && beside != wanted)
            return DTYPE_UNKNOWN;
    }
    return wanted != gives && dtype_is_float(wanted) && dtype_is_float(gives) ? wanted
                                                                              : DTYPE_UNKNOWN;
}

/* The fault shows at the Cast's declaration, or at its reader. Two that are stale by one another
 * leave it open which is. */
static const struct edge *stale_cast_at(const struct facts *facts, const struct node *node,
                                        const struct edge *edge)
{
    if (edge && edge->producer == node)
        return cast_should_give(facts, edge) ? edge : NULL;
    const struct edge *found = NULL;
    for (int i = 0; node && i < node->input_count; i++) {
        if (!cast_should_give(facts, node->inputs[i]))
            continue;
        if (found && cast_should_give(facts, found) != cast_should_give(facts, node->inputs[i]))
            return NULL;
        found = node->inputs[i];
    }
    return found;
}

static bool has_stale_cast(const struct facts *facts, const struct node *node,
                           const struct edge *edge)
{
    return stale_cast_at(facts, node, edge) != NULL;
}

static void retarget_cast(struct edit *edit, const struct node *node, const struct edge *edge)
{
    const struct edge *cast = stale_cast_at(edit->facts, node, edge);
    edit_set_int(edit, edit_node(edit, cast->producer), "to", cast_should_give(edit->facts, cast));
}

const struct repair repair_cast = { .does = "have the Cast give the type that is expected of it",
                                    .applies = has_stale_cast,
                                    .make = retarget_cast,
                                    .changes_outputs = true };

static bool is_mistyped(const struct facts *facts, const struct node *node, int input)
{
    const struct edge *edge = node->inputs[input];
    enum dtype wanted =
        edge_is_constant(facts, edge) ? input_type_wanted(facts, node, input) : DTYPE_UNKNOWN;
    /* Among constants alone, the first decides. */
    return wanted && wanted != facts->of[edge->id].dtype &&
           (input || type_beside(facts, node, edge, false) ||
            !type_beside(facts, node, edge, true));
}

static bool has_mistyped(const struct facts *facts, const struct node *node,
                         const struct edge *edge)
{
    for (int i = 0; node && !(edge && edge->producer == node) && i < node->input_count; i++)
        if (is_mistyped(facts, node, i))
            return true;
    return false;
}

static void convert_constants(struct edit *edit, const struct node *node, const struct edge *edge)
{
    (void)edge;
    for (int i = 0; i < node->input_count; i++) {
        const struct value *value =
            is_mistyped(edit->facts, node, i) ? edit_constant_value(edit, node->inputs[i]) : NULL;
        if (value)
            edit_change_input_value(edit, node, i, value);
    }
}

const struct repair repair_constant_type = { .does = "convert the constant for this node",
                                             .applies = has_mistyped,
                                             .make = convert_constants };

/* Where a reader fails on the type, the declaration may be right and the tensor wrong. */
static bool is_misdeclared(const struct facts *facts, const struct node *node,
                           const struct edge *edge)
{
    if (!edge || !edge->declared || (node && edge->producer != node) ||
        (edge->kind == EDGE_INPUT && !edge->graph->owner) || (node && facts->problems[node->id]))
        return false;
    const struct fact *fact = &facts->of[edge->id];
    for (int i = 0; fact->dtype != edge->declared->dtype && i < edge->reader_count; i++)
        if (facts->problems[edge->readers[i]->id])
            return false;
    return fact->kind == edge->declared->kind;
}

static void redeclare(struct edit *edit, const struct node *node, const struct edge *edge)
{
    (void)node;
    const struct fact *fact = &edit->facts->of[edge->id];
    const struct declaration **declarations = edit_declarations(edit);
    for (const struct declaration *at = declarations ? declarations[edge->id] : NULL; at;
         at = at->next) {
        Onnx__TypeProto__Tensor *tensor = declared_tensor(at->info);
        if (tensor && fact->dtype)
            tensor->elem_type = (int32_t)fact->dtype;
        if (!tensor || !tensor->shape || fact->rank == RANK_UNKNOWN)
            continue;
        if (edit_body(edit, edge->graph)->uses > 1)
            tensor->shape = NULL;
        else if (tensor->shape->n_dim != (size_t)fact->rank)
            tensor->shape = shape_proto_new(edit->arena, fact);
        for (int i = 0; tensor->shape && i < fact->rank; i++)
            if (dim_known(fact->dims[i]) || dim_text(fact->dims[i]))
                declare_axis(edit, tensor->shape->dim[i], fact->dims[i]);
    }
}

const struct repair repair_declaration = { .does = "declare the tensor as it is",
                                           .applies = is_misdeclared,
                                           .make = redeclare };

static bool open_if_negative(void *context, void *message)
{
    Onnx__TensorShapeProto__Dimension *axis = message;
    if (axis->has_dim_value && axis->dim_value < 0)
        declare_axis(context, axis, dim_unknown());
    return true;
}

static void open_negative_sizes(struct edit *edit)
{
    message_visit(edit->proto, &onnx__tensor_shape_proto__dimension__descriptor, open_if_negative,
                  edit);
}

const struct repair repair_negative_sizes = { .does = "declare the axis as dynamic",
                                              .make_all = open_negative_sizes };
