#include "engine/edit/restore/restore.h"

#include "engine/edit/edit.h"
#include "engine/edit/restore/import.h"
#include "engine/edit/restore/requantize.h"

struct restorer {
    struct edit edit;
    struct importer importer;
    const struct restore_plan *plan;
    enum restoring restoring;
    const struct quantized_node *current; /* whose float nodes are being imported */

    /* By the quantised model's edge id. */
    const char **float_names; /* of the tensor in float, once it has one */
    bool *is_restored;        /* a node of the twin makes it now */
    bool *is_unrounded;       /* of a head: its readers get it in float */
};

static const struct edge_coding *coding_of(const struct restorer *restorer, const struct edge *edge)
{
    return &restorer->plan->quantized.of[edge->id];
}

static const char *add_conversion(struct restorer *restorer, const char *op, const char *output,
                                  const char *input, const struct edge *codes)
{
    const struct edge_coding *coding = coding_of(restorer, codes);
    const char *inputs[] = { input, coding->scale->name,
                             coding->zero_point ? coding->zero_point->name : NULL };
    edit_add_node(&restorer->edit, spot_once_made(codes), op, output, inputs,
                  coding->zero_point ? 3 : 2);
    return output;
}

static const char *dequantize(struct restorer *restorer, const struct edge *codes)
{
    return add_conversion(restorer, "DequantizeLinear",
                          edit_new_name(&restorer->edit, "%s_dequantized", codes->name),
                          codes->name, codes);
}

static const char *cast(struct restorer *restorer, struct spot spot, const char *name,
                        enum dtype from, enum dtype to)
{
    struct edit *edit = &restorer->edit;
    if (from == to || !dtype_is_float(from) || !dtype_is_float(to) || edit_failed(edit))
        return name;
    const char *output = edit_new_name(edit, "%s_cast", name);
    edit_set_int(edit, edit_add_node(edit, spot, "Cast", output, NAMES(name)), "to", to);
    return output;
}

static enum dtype twin_type(const struct restorer *restorer, const struct edge *twin)
{
    return restorer->plan->twin.facts->of[twin->id].dtype;
}

/* The tensor with no more rounding than its producer has given it. */
static const char *in_float(struct restorer *restorer, const struct edge *source)
{
    const char **name = &restorer->float_names[source->id];
    if (*name)
        return *name;
    if (coding_of(restorer, source)->scale)
        return *name = dequantize(restorer, source);
    const struct node *clamp = restore_plan_folded_clamp(restorer->plan, source);
    if (!clamp)
        return *name = source->name;
    struct spot spot = spot_once_made(source);
    enum dtype ours = restorer->edit.facts->of[source->id].dtype,
               twins = twin_type(restorer, clamp->outputs[0]);
    const char *clamped = import_applied(&restorer->importer, clamp, spot,
                                         cast(restorer, spot, source->name, ours, twins));
    return *name = cast(restorer, spot, clamped, twins, ours);
}

/* As an operator does that finds the scale of its input itself. */
static const char *round_dynamically(struct restorer *restorer, const char *name)
{
    struct edit *edit = &restorer->edit;
    struct spot spot = spot_before(restorer->current->node);
    const char *codes = edit_new_name(edit, "%s_codes", name),
               *scale = edit_new_name(edit, "%s_scale", name),
               *zero_point = edit_new_name(edit, "%s_zero_point", name),
               *rounded = edit_new_name(edit, "%s_rounded", name);
    Onnx__NodeProto *node = edit_add_node(edit, spot, "DynamicQuantizeLinear", codes, NAMES(name));
    if (node) {
        EDIT_APPEND(edit, node, output, scale);
        EDIT_APPEND(edit, node, output, zero_point);
    }
    edit_add_node(edit, spot, "DequantizeLinear", rounded, NAMES(codes, scale, zero_point));
    return rounded;
}

/* The tensor as the current node reads it today. */
static const char *as_rounded(struct restorer *restorer, const struct edge *source)
{
    const struct node *node = restorer->current->node;
    for (int i = 0; i < node->input_count; i++) {
        const struct edge *edge = node->inputs[i];
        if (!edge || coding_source(&restorer->plan->quantized, edge) != source)
            continue;
        if (coding_of(restorer, edge)->scale)
            return dequantize(restorer, edge);
        if (i == 0 && restorer->current->rounds_input)
            return round_dynamically(restorer, edge->name);
        if (!restorer->is_unrounded[coding_of(restorer, edge)->head->id])
            return edge->name;
    }
    return in_float(restorer, source);
}

static const char *find_operand(void *context, const struct edge *twin)
{
    struct restorer *restorer = context;
    const struct restore_plan *plan = restorer->plan;
    const struct quantized_node *current = restorer->current;
    if (restorer->restoring == RESTORE_PER_CHANNEL && twin == current->per_tensor_weight)
        return requantize_per_channel(&restorer->edit, current);
    const struct edge *source = restore_plan_operand(plan, current->node, twin);
    if (!source)
        return NULL;
    const char *name = restorer->restoring == RESTORE_WHOLE ? in_float(restorer, source)
                                                            : as_rounded(restorer, source);
    return cast(restorer, spot_before(current->node), name,
                coding_real_type(&plan->quantized, source), twin_type(restorer, twin));
}

/* What reads a result still finds it under its name, as codes where it held codes. */
static void replace_node(struct restorer *restorer, const struct quantized_node *node)
{
    struct edit *edit = &restorer->edit;
    restorer->current = node;
    import_begin(&restorer->importer, node->node, node->float_node);
    for (int i = 0; i < node->node->output_count; i++) {
        const struct edge *result = node->results[i];
        const struct edge *twin = result ? restorer->plan->to_float[result->id] : NULL;
        if (twin &&
            twin_type(restorer, twin) == coding_real_type(&restorer->plan->quantized, result))
            import_name(&restorer->importer, twin, restorer->float_names[result->id]);
    }
    for (int i = 0; i < node->node->output_count && !edit_failed(edit); i++) {
        const struct edge *result = node->results[i];
        if (!result)
            continue;
        const struct edge *twin = restorer->plan->to_float[result->id];
        const char *wanted = restorer->float_names[result->id],
                   *made = import_result(&restorer->importer, twin);
        struct spot spot = spot_before(result->producer);
        if (made != wanted)
            edit_add_node(edit, spot, "Identity", wanted,
                          NAMES(cast(restorer, spot, made, twin_type(restorer, twin),
                                     coding_real_type(&restorer->plan->quantized, result))));
        if (coding_of(restorer, result)->scale)
            add_conversion(restorer, "QuantizeLinear", result->name, wanted, result);
        edit_remove_node(edit, result->producer);
    }
}

static void mark_node(struct restorer *restorer, const struct quantized_node *node)
{
    /* A lookup's result is rounded at the scale of its table, which is the weight's rounding. */
    bool unrounds = restorer->restoring == RESTORE_WHOLE || !node->has_activations;
    for (int i = 0; unrounds && i < node->node->input_count; i++)
        if (node->node->inputs[i])
            restorer->is_unrounded[coding_of(restorer, node->node->inputs[i])->head->id] = true;
    for (int i = 0; i < node->node->output_count; i++) {
        const struct edge *result = node->results[i];
        if (!result)
            continue;
        restorer->is_unrounded[coding_of(restorer, result)->head->id] |= unrounds;
        if (!node->is_replaced)
            continue;
        restorer->is_restored[result->id] = true;
        restorer->float_names[result->id] =
            coding_of(restorer, result)->scale
                ? edit_new_name(&restorer->edit, "%s", restorer->plan->to_float[result->id]->name)
                : result->name;
    }
}

static void bypass_rounding(struct restorer *restorer, const struct node *node)
{
    struct edit *edit = &restorer->edit;
    const struct coding *coding = &restorer->plan->quantized;
    if (!program_has(edit->facts->program, node, TRAIT_DEQUANTIZES) ||
        !coding_converts(coding, node))
        return;
    const struct edge *rounded = node->outputs[0], *source = coding_source(coding, rounded);
    const struct edge_coding *own = coding_of(restorer, source);
    if (own->is_fixed || !restorer->is_unrounded[own->head->id] ||
        !(restorer->is_restored[source->id] || dtype_is_float(edit->facts->of[source->id].dtype)))
        return;
    const char *name = cast(restorer, spot_before(node), in_float(restorer, source),
                            coding_real_type(coding, source), coding_real_type(coding, rounded));
    edit_redirect(edit, rounded, name);
    if (rounded->is_output) {
        edit_remove_node(edit, node);
        edit_add_node(edit, spot_before(node), "Identity", rounded->name, NAMES(name));
    }
}

static bool applies(enum restoring restoring, const struct quantized_node *node)
{
    return restoring == RESTORE_WHOLE ||
           (restoring == RESTORE_WEIGHTS ? node->has_weights : node->per_tensor_weight != NULL);
}

struct model *restore_nodes(const struct restore_plan *plan, const bool *chosen,
                            enum restoring restoring, struct error *error)
{
    struct restorer restorer = { .plan = plan, .restoring = restoring };
    struct edit *edit = &restorer.edit;
    if (!edit_begin(edit, plan->quantized.facts, error))
        return NULL;
    const struct model *model = edit->model;
    edit->sorts = true;
    restorer.float_names = ARENA_NEW(&edit->scratch, const char *, model->edges.count);
    restorer.is_restored = ARENA_NEW(&edit->scratch, bool, model->edges.count);
    restorer.is_unrounded = ARENA_NEW(&edit->scratch, bool, model->edges.count);
    import_init(&restorer.importer, edit, &plan->twin, find_operand, &restorer);
    for (int i = 0; i < plan->count && !edit_failed(edit); i++)
        if (chosen[i] && applies(restoring, &plan->nodes[i]))
            mark_node(&restorer, &plan->nodes[i]);
    for (size_t i = 0; i < model->nodes.count && !edit_failed(edit); i++)
        bypass_rounding(&restorer, model->nodes.items[i]);
    for (int i = 0; i < plan->count && !edit_failed(edit); i++)
        if (chosen[i] && plan->nodes[i].is_replaced && applies(restoring, &plan->nodes[i]))
            replace_node(&restorer, &plan->nodes[i]);
    return edit_finish(edit);
}
