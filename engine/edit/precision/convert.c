/* The nodes are visited in the order of a run, and each is given its operands in the form that
 * infer/conversion.h asks for. */
#include "engine/edit/precision/convert.h"

#include "engine/edit/precision/forms.h"
#include "engine/edit/precision/own_functions.h"

enum { WANTS_OWN = 1, WANTS_CONVERTED = 2 };

static bool is_float(const struct forms *forms, const struct edge *edge)
{
    return conversion_is_float(forms->conversion.facts, edge);
}

static bool is_loop(const struct forms *forms, const struct node *node)
{
    return node && node->subgraph_count && !node->is_call &&
           !program_has(forms->conversion.facts->program, node, TRAIT_BRANCHES);
}

/* ---- Weights ---- */

static void want(const struct forms *forms, uint8_t *wants, const struct edge *edge,
                 enum reading reading)
{
    const struct edge *stored = conversion_stored_source(forms->conversion.facts, edge);
    if (stored && reading != READ_AS_IT_IS)
        wants[stored->id] |= reading == READ_OWN ? WANTS_OWN : WANTS_CONVERTED;
}

static void find_wants(const struct forms *forms, const struct graph *graph, uint8_t *wants)
{
    const struct conversion *conversion = &forms->conversion;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        enum treatment treatment = conversion_treatment(conversion, node);
        bool passes_in = node->is_call && treatment == TREAT_CONVERTED;
        for (int i = 0; i < node->input_count && !passes_in; i++)
            want(forms, wants, node->inputs[i],
                 node->subgraph_count ? READ_OWN
                                      : conversion_reading(conversion, node, treatment, i));
    }
    for (int i = 0; i < graph->output_count; i++)
        want(forms, wants, graph->outputs[i],
             is_loop(forms, graph->owner) && conversion_converts_result(conversion, graph, i)
                 ? READ_CONVERTED
                 : READ_OWN);
}

/* Those that no reader needs in their own type. */
static void convert_weights(struct forms *forms)
{
    const struct model *model = forms->edit.model;
    uint8_t *wants = ARENA_NEW(&forms->edit.scratch, uint8_t, model->edges.count);
    for (size_t i = 0; wants && i < model->graphs.count; i++)
        find_wants(forms, model->graphs.items[i], wants);
    for (size_t i = 0; wants && i < model->edges.count && !edit_failed(&forms->edit); i++) {
        const struct edge *edge = model->edges.items[i];
        if (wants[i] == WANTS_CONVERTED && is_float(forms, edge) &&
            forms_own_type(forms, edge) != forms->conversion.precision)
            forms_convert_stored(forms, edge);
    }
}

/* ---- Plain nodes ---- */

static void read_input(struct forms *forms, const struct node *node, int index,
                       enum reading reading)
{
    if (is_float(forms, node->inputs[index]))
        edit_set_input(&forms->edit, node, index, forms_read(forms, node->inputs[index], reading));
}

/* One that would change nothing goes. A CastLike becomes a Cast, so that no tensor is converted
 * only to show a type. */
static void convert_cast(struct forms *forms, const struct node *node, enum treatment treatment)
{
    const struct edge *input = node->inputs[0], *output = node->outputs[0];
    enum dtype precision = forms->conversion.precision;
    enum reading reading = conversion_reading(&forms->conversion, node, treatment, 0);
    /* Widening changes no number, so a Cast to a number needs none before it. */
    if (reading == READ_OWN && dtype_in(forms_own_type(forms, input), TYPE(F32) | TYPE(F64)) &&
        dtype_in(forms_own_type(forms, output), TYPES_NUMBER | TYPE(BOOL)))
        reading = READ_AS_IT_IS;
    read_input(forms, node, 0, reading);
    bool converts =
        treatment == TREAT_CAST || (treatment == TREAT_PASSED && forms_is_converted(forms, input));
    if (converts && forms_is_converted(forms, input) && !output->is_output &&
        forms_own_type(forms, output) != precision) {
        edit_remove_node(&forms->edit, node);
        forms->of[output->id] =
            (struct edge_forms){ true, .converted = forms_read(forms, input, READ_CONVERTED) };
        return;
    }
    if (converts || (node->input_count > 1 && forms_is_converted(forms, node->inputs[1]))) {
        Onnx__NodeProto *message = edit_node(&forms->edit, node);
        message->op_type = "Cast";
        message->n_input = 1;
        edit_set_int(&forms->edit, message, "to",
                     converts ? precision : forms_own_type(forms, output));
    }
    if (converts)
        forms_define_converted(forms, output, false);
}

/* Where its schema forbids the precision, the element is rounded, and stays in its own type. */
static void convert_filling(struct forms *forms, const struct node *node)
{
    struct edit *edit = &forms->edit;
    struct pool *pool = forms->machine->pool;
    const struct attribute *given = node_attribute(node, "value");
    struct value *own = given ? stored_load(given->tensor, pool, edit->error)
                              : tensor_from(pool, DTYPE_F32, &(struct shape){ 1, { 1 } },
                                            &(float){ 0 }, edit->error);
    struct value *clamped = forms_clamp(forms, own), *element = NULL;
    if (clamped)
        element = conversion_makes_converted(&forms->conversion, node, 0)
                      ? value_retain(clamped)
                      : tensor_convert(pool, clamped, own->dtype, edit->error);
    Onnx__AttributeProto *attribute = edit_set_attribute(
        edit, edit_node(edit, node), "value", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR);
    if (attribute)
        attribute->t = revision_tensor(&edit->revision, NULL, element);
    values_release((struct value *[]){ own, clamped, element }, 3);
}

static void convert_node(struct forms *forms, const struct node *node, enum treatment treatment)
{
    const struct conversion *conversion = &forms->conversion;
    const struct op *op = &conversion->facts->program->ops[node->id];
    if (!op->problem && op_has(op->def, TRAIT_CASTS) && node->outputs[0]) {
        convert_cast(forms, node, treatment);
        return;
    }
    for (int i = 0; i < node->input_count; i++)
        read_input(forms, node, i, conversion_reading(conversion, node, treatment, i));
    for (int i = 0; treatment == TREAT_CONVERTED && i < node->output_count; i++) {
        if (!is_float(forms, node->outputs[i]))
            continue;
        if (op_has(op->def, TRAIT_FILLS))
            convert_filling(forms, node);
        forms_define_converted(forms, node->outputs[i],
                               !conversion_makes_converted(conversion, node, i));
    }
}

/* ---- Calls, branches and loops ---- */

static void convert_nodes(struct forms *forms, const struct graph *graph);

static void return_output(struct forms *forms, const struct graph *graph, int index,
                          enum reading reading)
{
    const struct body *body = edit_body(&forms->edit, graph);
    if (is_float(forms, graph->outputs[index]))
        *(body->graph ? &body->graph->output[index]->name : &body->function->output[index]) =
            (char *)forms_read(forms, graph->outputs[index], reading);
}

static const struct edge *output_at(const struct node *node, int index)
{
    return index >= 0 && index < node->output_count ? node->outputs[index] : NULL;
}

static const struct edge *input_at(const struct node *node, int index)
{
    return index >= 0 && index < node->input_count ? node->inputs[index] : NULL;
}

/* Its operands go in as they are. An output is in the precision where every subgraph's is. */
static void convert_call_or_branch(struct forms *forms, const struct node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        read_input(forms, node, i, READ_AS_IT_IS);
        if (forms_is_converted(forms, node->inputs[i]) && i < node->subgraphs[0]->input_count)
            forms_define_converted(forms, node->subgraphs[0]->inputs[i], false);
    }
    int most_outputs = 0;
    for (int j = 0; j < node->subgraph_count; j++) {
        convert_nodes(forms, node->subgraphs[j]);
        most_outputs = (int)max_i64(most_outputs, node->subgraphs[j]->output_count);
    }
    for (int i = 0; i < most_outputs; i++) {
        bool converted = true;
        for (int j = 0; j < node->subgraph_count; j++)
            converted &= i < node->subgraphs[j]->output_count &&
                         forms_is_converted(forms, node->subgraphs[j]->outputs[i]);
        for (int j = 0; j < node->subgraph_count; j++)
            if (i < node->subgraphs[j]->output_count)
                return_output(forms, node->subgraphs[j], i, converted ? READ_CONVERTED : READ_OWN);
        if (converted && output_at(node, i))
            forms_define_converted(forms, node->outputs[i], false);
    }
}

/* A carried value needs one type. That is the precision where it both starts and goes on in it.
 * Otherwise it is its own, since the first iteration gets it unrounded. */
static void convert_loop(struct forms *forms, const struct node *node)
{
    const struct conversion *conversion = &forms->conversion;
    const struct graph *body = node->subgraphs[0];
    const struct attribute *scanned = node_attribute(node, "num_scan_inputs");
    /* A Loop's body first takes a counter and a condition, and first returns a condition. */
    int first_input = scanned ? 0 : 2, first_result = scanned ? 0 : 1;
    int carried = body->input_count - (scanned ? (int)scanned->ints[0] : first_input);
    int operand_shift = scanned ? node->input_count - body->input_count : 0;

    for (int i = 0; i < body->input_count; i++) {
        int result = i - first_input + first_result;
        const struct edge *operand = input_at(node, i + operand_shift);
        if (!is_float(forms, operand))
            continue;
        bool converted =
            forms_is_converted(forms, operand) &&
            (i - first_input >= carried || (result >= 0 && result < body->output_count &&
                                            conversion_converts_result(conversion, body, result)));
        read_input(forms, node, i + operand_shift, converted ? READ_CONVERTED : READ_OWN);
        if (converted)
            forms_define_converted(forms, body->inputs[i], false);
    }
    convert_nodes(forms, body);
    for (int i = first_result; i < body->output_count; i++) {
        int index = i - first_result;
        bool rounds = conversion_converts_result(conversion, body, i);
        bool converted = rounds && (index >= carried ||
                                    forms_is_converted(forms, body->inputs[first_input + index]));
        return_output(forms, body, i,
                      converted ? READ_CONVERTED
                      : rounds  ? READ_ROUNDED
                                : READ_OWN);
        if (converted && is_float(forms, output_at(node, index)))
            forms_define_converted(forms, node->outputs[index], false);
    }
}

/* All that goes in and out is in its own type. The nodes inside may still be converted. */
static void convert_inside(struct forms *forms, const struct node *node)
{
    for (int i = 0; i < node->input_count; i++)
        read_input(forms, node, i, READ_OWN);
    for (int j = 0; j < node->subgraph_count; j++) {
        convert_nodes(forms, node->subgraphs[j]);
        for (int i = 0; i < node->subgraphs[j]->output_count; i++)
            return_output(forms, node->subgraphs[j], i, READ_OWN);
    }
}

static void convert_nodes(struct forms *forms, const struct graph *graph)
{
    for (int i = 0; i < graph->node_count && !edit_failed(&forms->edit); i++) {
        const struct node *node = graph->schedule[i];
        enum treatment treatment = conversion_treatment(&forms->conversion, node);
        if (!node->subgraph_count)
            convert_node(forms, node, treatment);
        else if (treatment != TREAT_CONVERTED)
            convert_inside(forms, node);
        else if (is_loop(forms, node))
            convert_loop(forms, node);
        else
            convert_call_or_branch(forms, node);
    }
}

struct model *convert_precision(const struct conversion *conversion, const struct machine *machine,
                                struct error *error)
{
    enum { FIRST_IR_WITH_BFLOAT16 = 4 };
    struct facts *facts = with_own_functions(conversion->facts, error);
    struct forms forms = { .conversion = *conversion, .machine = machine };
    struct edit *edit = &forms.edit;
    struct model *model = NULL;
    forms.conversion.facts = facts;
    if (facts && edit_begin(edit, facts, error)) {
        forms.of = ARENA_NEW(&edit->scratch, struct edge_forms, edit->model->edges.count);
        if (conversion->precision == DTYPE_BF16)
            edit->proto->ir_version = max_i64(edit->proto->ir_version, FIRST_IR_WITH_BFLOAT16);
        convert_weights(&forms);
        convert_nodes(&forms, edit->model->graph);
        model = edit_finish(edit);
    }
    facts_release(facts);
    return model;
}
