#include "engine/infer/conversion.h"

#include "engine/schema/schema.h"

static bool port_takes(const struct schema_port *port, enum dtype dtype)
{
    return port && dtype_in(dtype, schema_port_types(port)->tensor);
}

bool conversion_can_be_written(const struct model *model, enum dtype precision)
{
    enum { FIRST_WITH_NUMBERED_TYPES = 6 }; /* before it, Cast took a type's name */
    if (!dtype_in(precision, TYPE(F16) | TYPE(BF16)))
        return false;
    for (int i = 0; i < model->opset_count; i++) {
        int opset = model->opsets[i].version;
        if (!*model->opsets[i].domain)
            return opset >= FIRST_WITH_NUMBERED_TYPES &&
                   port_takes(schema_output(schema_find("", "Cast", opset), 0), precision);
    }
    return false;
}

/* What a call has passed in, for an input of a function. */
static const struct edge *outside_calls(const struct edge *edge)
{
    while (edge && edge->kind == EDGE_INPUT && edge->graph->owner && edge->graph->owner->is_call) {
        const struct node *call = edge->graph->owner;
        edge = edge->index < call->input_count ? call->inputs[edge->index] : NULL;
    }
    return edge;
}

const struct edge *conversion_stored_source(const struct facts *facts, const struct edge *edge)
{
    edge = outside_calls(edge);
    return edge && (edge->weight || program_has(facts->program, edge->producer, TRAIT_CONSTANT))
               ? edge
               : NULL;
}

bool conversion_is_large_weight(const struct facts *facts, const struct edge *edge)
{
    return conversion_is_float(facts, edge) && conversion_stored_source(facts, edge) &&
           facts_bytes(facts, edge) > SMALL_TENSOR * (double)dtype_size(facts->of[edge->id].dtype);
}

/* No Cast can convert a sequence, and none can be written for a type that is not known. */
static bool has_only_plain_floats(const struct facts *facts, const struct edge *const *edges,
                                  int count)
{
    for (int i = 0; i < count; i++) {
        const struct fact *fact = edges[i] ? &facts->of[edges[i]->id] : NULL;
        if (fact && !fact->dtype && outside_calls(edges[i]))
            return false;
        if (fact && fact->kind != VALUE_TENSOR && dtype_in(fact->dtype, TYPES_FLOAT))
            return false;
    }
    return true;
}

static bool is_exact_input(const struct conversion *conversion, const struct node *node, int input)
{
    return input_in(input, conversion->facts->program->ops[node->id].def->exact_inputs);
}

static bool runs_subgraphs(const struct conversion *conversion, const struct node *node)
{
    return conversion->facts->program->ops[node->id].def->advance != NULL;
}

static bool takes_converted_input(const struct conversion *conversion, const struct node *node,
                                  const struct schema *schema, int input)
{
    const struct op_def *def = conversion->facts->program->ops[node->id].def;
    const struct schema_port *port = schema_input(schema, input);
    for (int i = 0; def->exact_inputs && i < node->input_count; i++)
        if (node->inputs[i] && is_exact_input(conversion, node, i) &&
            schema_same_type(port, schema_input(schema, i)))
            return false;
    return port_takes(port, conversion->precision) &&
           (input || !def->types || dtype_in(conversion->precision, def->types));
}

static bool schema_allows(const struct conversion *conversion, const struct node *node)
{
    const struct facts *facts = conversion->facts;
    const struct schema *schema = schema_of(node);
    if (node->is_call)
        return true;
    if (!has_only_plain_floats(facts, node->inputs, node->input_count) ||
        !has_only_plain_floats(facts, node->outputs, node->output_count))
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (conversion_is_float(facts, node->inputs[i]) && !is_exact_input(conversion, node, i) &&
            !takes_converted_input(conversion, node, schema, i))
            return false;
    for (int i = 0; node->subgraph_count && i < node->output_count; i++)
        if (conversion_is_float(facts, node->outputs[i]) &&
            !port_takes(schema_output(schema, i), conversion->precision))
            return false;
    /* Only the subgraphs of ai.onnx's operators are known to take what their node gets. */
    return !runs_subgraphs(conversion, node) || !*node->domain;
}

static enum treatment treat_cast(const struct conversion *conversion, const struct node *node)
{
    const struct facts *facts = conversion->facts;
    const struct edge *input = node->inputs[0], *output = node->outputs[0];
    if (!input || !conversion_is_float(facts, output))
        return conversion->obeys_schemas ? TREAT_KEPT : TREAT_CONVERTED;
    if (!conversion->obeys_schemas)
        return TREAT_CAST;
    if (!facts->of[input->id].dtype)
        return TREAT_KEPT;
    const struct edge *source = outside_calls(input);
    bool changes_nothing = facts->of[input->id].dtype == facts->of[output->id].dtype;
    return changes_nothing && source && facts_edge_varies(facts, source) ? TREAT_PASSED
                                                                         : TREAT_CAST;
}

static bool makes_floats(const struct facts *facts, const struct node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (conversion_is_float(facts, node->outputs[i]))
            return true;
    return false;
}

enum treatment conversion_treatment(const struct conversion *conversion, const struct node *node)
{
    const struct facts *facts = conversion->facts;
    const struct op *op = &facts->program->ops[node->id];
    bool obeys = conversion->obeys_schemas;
    if (op->problem)
        return obeys ? TREAT_KEPT : TREAT_ANY_TYPE;
    if ((op->def->flags & OP_SHAPE_ONLY) && !(obeys && makes_floats(facts, node)))
        return !obeys || schema_allows(conversion, node) ? TREAT_ANY_TYPE : TREAT_KEPT;

    /* One type for all would hide that the model's own types do not fit. */
    const struct problem *problem = facts->problems[node->id];
    if (!conversion->precision || conversion->exact[node->id] ||
        (conversion->excepted && conversion->excepted[node->id]) ||
        (problem && problem->kind == ERROR_TYPE))
        return TREAT_KEPT;
    /* A Constant is a weight: each reader converts it, or does not. */
    if (obeys && op_has(op->def, TRAIT_CONSTANT | TRAIT_MAKES_SCALE))
        return TREAT_KEPT;
    if (op_has(op->def, TRAIT_CASTS))
        return treat_cast(conversion, node);
    return !obeys || schema_allows(conversion, node) ? TREAT_CONVERTED : TREAT_LACKING;
}

enum reading conversion_reading(const struct conversion *conversion, const struct node *node,
                                enum treatment treatment, int input)
{
    switch (treatment) {
    case TREAT_CONVERTED:
        return is_exact_input(conversion, node, input) ? READ_OWN : READ_CONVERTED;
    case TREAT_CAST:
        return !input && conversion_clamps(conversion, node->inputs[0]) ? READ_CONVERTED
                                                                        : READ_AS_IT_IS;
    case TREAT_PASSED:
    case TREAT_ANY_TYPE:
        return READ_AS_IT_IS;
    case TREAT_LACKING: /* so that the file is halved all the same */
        return !is_exact_input(conversion, node, input) && !runs_subgraphs(conversion, node) &&
                       conversion_is_large_weight(conversion->facts, node->inputs[input])
                   ? READ_ROUNDED
                   : READ_OWN;
    default:
        return READ_OWN;
    }
}

bool conversion_makes_converted(const struct conversion *conversion, const struct node *node,
                                int output)
{
    const struct schema *schema = schema_of(node);
    const struct schema_port *port = schema_output(schema, output);
    if (program_has(conversion->facts->program, node, TRAIT_FILLS))
        return port_takes(port, conversion->precision);
    for (int i = 0; i < node->input_count; i++)
        if (conversion_is_float(conversion->facts, node->inputs[i]) &&
            !is_exact_input(conversion, node, i) && schema_same_type(port, schema_input(schema, i)))
            return true;
    return false;
}

/* Whether a node that keeps its types may have made it. */
static bool comes_from_kept(const struct conversion *conversion, const struct edge *edge)
{
    while (edge->producer && conversion_treatment(conversion, edge->producer) == TREAT_PASSED &&
           edge->producer->inputs[0]->id < edge->id)
        edge = edge->producer->inputs[0];
    const struct node *node = edge->producer;
    if (!node || conversion_stored_source(conversion->facts, edge))
        return false;
    enum treatment treatment = conversion_treatment(conversion, node);
    bool kept = treatment == TREAT_KEPT || treatment == TREAT_LACKING;
    for (int i = 0; !kept && i < node->subgraph_count; i++) {
        const struct graph *inner = node->subgraphs[i];
        int index = edge->index + (node->is_call ? 0 : inner->output_count - node->output_count);
        kept = index >= 0 && index < inner->output_count && inner->outputs[index]->graph == inner &&
               comes_from_kept(conversion, inner->outputs[index]);
    }
    return kept;
}

bool conversion_converts_result(const struct conversion *conversion, const struct graph *body,
                                int output)
{
    if (!conversion->obeys_schemas)
        return conversion->precision &&
               !(conversion->excepted && conversion->excepted[body->owner->id]);
    return conversion_treatment(conversion, body->owner) == TREAT_CONVERTED &&
           !comes_from_kept(conversion, body->outputs[output]);
}

/* What a converted node makes is in the precision already, unless the run has only just changed to
 * that. Then it is taken as if it had been made of clamped constants. */
bool conversion_clamps(const struct conversion *conversion, const struct edge *edge)
{
    edge = outside_calls(edge);
    if (!edge || facts_edge_varies(conversion->facts, edge))
        return false;
    if (!conversion->obeys_schemas || conversion_stored_source(conversion->facts, edge))
        return true;
    enum treatment treatment = conversion_treatment(conversion, edge->producer);
    return treatment == TREAT_CONVERTED || treatment == TREAT_CAST;
}
