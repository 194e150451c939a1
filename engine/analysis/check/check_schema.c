/* Holds each node to its operator's schema at the model's opset. */
#include <string.h>

#include "engine/analysis/check/check.h"
#include "engine/ops/ignored.h"
#include "engine/schema/explain.h"

struct node_check {
    const struct facts *facts;
    struct findings *findings;
    const struct node *node;
    const struct schema *schema;
    size_t failure; /* one more than the number of the finding for the node's failed rule, or 0 */
};

/* Where the operator's own rule has failed in the same way, its account stands, and gains the
 * tensor. */
static void report(struct node_check *check, const struct edge *edge, const struct error *error)
{
    enum finding_code code = finding_code_for(error->kind);
    struct finding *told = check->failure ? &check->findings->items[check->failure - 1] : NULL;
    if (told && told->code == code)
        told->edge = told->edge ? told->edge : edge;
    else
        findings_add(check->findings, code, check->node, edge, "%s", error->message);
}

static void check_unknown_attribute(struct node_check *check, const struct attribute *attribute)
{
    const struct op *op = &check->facts->program->ops[check->node->id];
    /* Names that start with two underscores are for tools' own notes. */
    if ((check->schema->flags & SCHEMA_ANY_ATTRIBUTE) || text_starts_with(attribute->name, "__"))
        return;
    /* The operator's own rule may have refused it already, in a message that starts with it. */
    if (check->failure && text_starts_with(check->findings->items[check->failure - 1].message,
                                           label_printf("%s ", attribute->name).text))
        return;
    struct error error;
    explain_unknown_attribute(check->node, attribute->name, &error);
    findings_add(check->findings, FINDING_BAD_ATTRIBUTE, check->node, NULL, "%s%s", error.message,
                 !op_ignores(op, attribute)           ? ""
                 : text_ends_with(error.message, "?") ? " A run ignores it"
                                                      : ". A run ignores it");
}

static void check_attributes(struct node_check *check)
{
    const struct node *node = check->node;
    struct error error;
    for (int i = 0; i < node->attribute_count; i++) {
        const struct attribute *attribute = &node->attributes[i];
        const struct schema_attribute *known = schema_attribute(check->schema, attribute->name);
        if (!known) {
            check_unknown_attribute(check, attribute);
        } else if (known->kind != attribute->kind) {
            explain_attribute_kind(attribute, known->kind, &error);
            report(check, NULL, &error);
        }
    }
    for (int i = 0; i < check->schema->attributes.count; i++) {
        const struct schema_attribute *known = &check->schema->attributes.items[i];
        if (known->required && !node_attribute(node, known->name)) {
            error_set(&error, ERROR_ATTRIBUTE, "the attribute %s is missing", known->name);
            report(check, NULL, &error);
        }
    }
    if (!expect_attribute_or_input(node, &error))
        report(check, NULL, &error);
}

/* By the names in the file, where those that are omitted at the end count too. */
static bool expect_ports(const struct schema_ports *ports, char *const *names, size_t count,
                         const char *noun, struct error *error)
{
    if (!expect_port_count((int)count, ports->least, ports->most, noun, error))
        return false;
    for (int i = 0; i < ports->count && i < (int)count; i++)
        if (!*names[i] && ports->items[i].option == PORT_SINGLE)
            return error_fail(error, ERROR_ATTRIBUTE, "%s %d (%s) is missing", noun, i,
                              ports->items[i].name);
    return true;
}

/* In ONNX's own domains, every input of a variadic list is needed. */
static bool expect_no_gap(const struct node_check *check, struct error *error)
{
    const Onnx__NodeProto *proto = check->node->proto;
    for (int i = 0; i < (int)proto->n_input && strcmp(check->node->domain, DOMAIN_MICROSOFT) != 0;
         i++)
        if (!*proto->input[i] && schema_input(check->schema, i)->option == PORT_VARIADIC)
            return error_fail(error, ERROR_ATTRIBUTE, "input %d is missing", i);
    return true;
}

static void check_arity(struct node_check *check)
{
    const Onnx__NodeProto *proto = check->node->proto;
    const struct schema *schema = check->schema;
    int outputs = check->node->output_count;
    struct error error;
    if (!expect_ports(&schema->inputs, proto->input, proto->n_input, "input", &error) ||
        !expect_no_gap(check, &error) ||
        !expect_ports(&schema->outputs, proto->output, proto->n_output, "output", &error)) {
        report(check, NULL, &error);
    } else if ((schema->flags & SCHEMA_FIRST_OR_ALL_OUTPUTS) && outputs > 1 &&
               outputs < schema->outputs.most) {
        error_set(&error, ERROR_ATTRIBUTE, "it has %d outputs, and takes 1 or %d", outputs,
                  schema->outputs.most);
        report(check, NULL, &error);
    }
}

/* The first port that has shown what a type variable stands for. */
struct binding {
    const struct edge *edge;
    const char *side;
    int index;
};

static bool takes(const struct schema_port *port, const struct fact *fact, const struct edge *edge)
{
    /* An optional that holds a value runs as that value, so an inferred fact may say either. */
    const struct schema_types *types = schema_port_types(port);
    uint32_t held = fact->kind == VALUE_SEQUENCE && fact->item_kind == VALUE_TENSOR
                        ? types->optional_sequence
                    : fact->kind == VALUE_TENSOR && !types->tensor ? types->optional
                                                                   : 0;
    bool is_inferred = edge->producer || edge->graph->owner;
    return dtype_in(fact->dtype, schema_port_dtypes(port, fact) | (is_inferred ? held : 0));
}

/* False after a fault, which those of the ports that follow would only repeat. */
static bool check_type(struct node_check *check, bool is_output, int index, struct binding *bound)
{
    const struct node *node = check->node;
    const struct edge *edge = (is_output ? node->outputs : node->inputs)[index];
    const struct schema_port *port =
        is_output ? schema_output(check->schema, index) : schema_input(check->schema, index);
    const struct fact *fact = edge && port ? &check->facts->of[edge->id] : NULL;
    if (!fact || !fact->dtype)
        return true;
    struct error error;
    struct binding own = { edge, is_output ? "output" : "input", index };
    struct binding *first = port->variable ? &bound[port->variable] : &own;
    *first = first->edge ? *first : own;
    enum dtype expected = check->facts->of[first->edge->id].dtype;
    if (!takes(port, fact, edge))
        explain_wrong_type(node, is_output, index, fact, &error);
    else if (fact->dtype != expected)
        error_set(&error, ERROR_TYPE,
                  "%s %d, \"%s\", is %s and %s %d, \"%s\", is %s, and they must have one type",
                  first->side, first->index, first->edge->name, dtype_name(expected), own.side,
                  index, edge->name, dtype_name(fact->dtype));
    else
        return true;

    if (program_has(check->facts->program, node, TRAIT_CONSTANT))
        findings_add(check->findings, FINDING_NONSTANDARD, node, edge,
                     "%s. ONNX Runtime takes it as a weight, which may have any type",
                     error.message);
    else
        report(check, edge, &error);
    return false;
}

static void check_types(struct node_check *check)
{
    struct binding bound[SCHEMA_MOST_VARIABLES + 1] = { 0 };
    bool ok = true;
    for (int i = 0; i < check->node->input_count; i++)
        ok &= check_type(check, false, i, bound);
    for (int i = 0; ok && !check->failure && i < check->node->output_count; i++)
        ok = check_type(check, true, i, bound);
}

/* Whichever branch a run takes, an output has one type. */
static void check_branch_types(struct node_check *check)
{
    const struct node *node = check->node;
    if (!program_has(check->facts->program, node, TRAIT_BRANCHES) || node->subgraph_count != 2)
        return;
    const struct graph *a = node->subgraphs[0], *b = node->subgraphs[1];
    for (int i = 0; i < a->output_count && i < b->output_count && i < node->output_count; i++) {
        enum dtype first = check->facts->of[a->outputs[i]->id].dtype,
                   second = check->facts->of[b->outputs[i]->id].dtype;
        if (!first || !second || first == second)
            continue;
        struct error error;
        error_set(&error, ERROR_TYPE,
                  "output %d is %s in %s and %s in %s, and they must have one type", i,
                  dtype_name(first), a->attribute, dtype_name(second), b->attribute);
        report(check, node->outputs[i], &error);
    }
}

/* A Loop's body hands a carried value on in the type in which it started. Its first output is the
 * condition, and the Loop's first inputs are the count and the condition. */
static void check_carried_types(struct node_check *check)
{
    const struct node *node = check->node;
    const struct graph *body = node->subgraph_count == 1 ? node->subgraphs[0] : NULL;
    for (int i = 2; body && i < node->input_count && i <= body->output_count; i++) {
        const struct schema_port *port = schema_input(check->schema, i);
        if (!node->inputs[i] || !port || strcmp(port->name, "v_initial") != 0)
            continue;
        const struct edge *next = body->outputs[i - 1];
        enum dtype first = check->facts->of[node->inputs[i]->id].dtype,
                   later = check->facts->of[next->id].dtype;
        if (!first || !later || first == later)
            continue;
        struct error error;
        error_set(&error, ERROR_TYPE,
                  "\"%s\" is %s, and the body hands it on as \"%s\", which is %s",
                  node->inputs[i]->name, dtype_name(first), next->name, dtype_name(later));
        report(check, node->inputs[i], &error);
    }
}

static bool imports(const struct model *model, const char *domain)
{
    for (int i = 0; i < model->opset_count; i++)
        if (strcmp(model->opsets[i].domain, domain) == 0)
            return true;
    return false;
}

static void report_no_import(const struct model *model, const struct node *node, struct table *seen,
                             struct findings *findings)
{
    const char *domain = domain_name(node->domain);
    findings_add_once(findings, seen, label_printf("import %s", domain).text,
                      FINDING_OPSET_MISMATCH, node, NULL, "the model imports no opset for %s",
                      domain);
    if (schema_of(node) && model->opset_count && !imports(model, node->domain))
        findings_add_once(findings, seen, label_printf("assume %s", domain).text,
                          FINDING_NONSTANDARD, node, NULL,
                          "%s runs as in opset %d, the newest, as ONNX Runtime does with a domain "
                          "that is not imported. The model may have been made for an older one",
                          domain, schema_opset(node));
}

/* That the opset lacks the operator is an error, and that we cannot run it is a warning. */
static void check_operator(const struct op *op, const struct model *model, struct table *seen,
                           struct findings *findings)
{
    const struct node *node = op->node;
    const struct schema *schema = schema_of(node);
    struct error error;
    if (!node->opset)
        report_no_import(model, node, seen, findings);

    /* ONNX Runtime adds operators to its own domain without a new opset. */
    bool is_closed = !node->is_call && schema_opset(node) <= schema_newest_opset(node->domain) &&
                     schema_newest_opset(node->domain) &&
                     strcmp(node->domain, DOMAIN_MICROSOFT) != 0;
    bool is_absent = is_closed && (!schema || (schema->flags & SCHEMA_REMOVED));
    bool is_blocked = op->problem_kind == ERROR_UNSUPPORTED;
    if (is_absent) {
        explain_unknown_operator(node, &error);
        findings_add_once(findings, seen, label_printf("absent %s", error.message).text,
                          FINDING_OPSET_MISMATCH, node, NULL, "%s", error.message);
    }
    if (is_blocked)
        findings_add_once(findings, seen, op->problem, FINDING_UNKNOWN_OP, node,
                          node->output_count ? node->outputs[0] : NULL,
                          "%s. `device cpu+ort` borrows it from ONNX Runtime. Without that, only "
                          "what depends on it is blocked, and `set` can supply its output",
                          is_absent ? "it cannot run" : op->problem);
    /* A model that imports com.microsoft is meant for ONNX Runtime alone in any case. */
    if (schema && !is_absent && (schema->flags & SCHEMA_OF_RUNTIME) && !is_blocked &&
        !imports(model, DOMAIN_MICROSOFT))
        findings_add_once(findings, seen, node->op, FINDING_NONSTANDARD, node, NULL,
                          "opset %d has no %s. ONNX Runtime adds one, and other runtimes may not",
                          schema_opset(node), node->op);
}

void check_schemas(const struct facts *facts, struct findings *findings)
{
    const struct model *model = facts->program->model;
    size_t *failures = ARENA_NEW(findings->arena, size_t, model->nodes.count);
    for (size_t i = 0; failures && i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (finding->node && !finding->edge &&
            (finding->code == FINDING_BAD_ATTRIBUTE || finding->code == FINDING_TYPE_MISMATCH))
            failures[finding->node->id] = i + 1;
    }
    struct table seen = { 0 };
    for (size_t i = 0; failures && i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        struct node_check check = { facts, findings, node, schema_of(node), failures[i] };
        check_operator(&facts->program->ops[i], model, &seen, findings);
        /* An opset that is newer than the table may allow anything. */
        if (!check.schema || (check.schema->flags & SCHEMA_REMOVED) ||
            node->opset > schema_newest_opset(node->domain))
            continue;
        check_attributes(&check);
        check_arity(&check);
        check_types(&check);
        check_carried_types(&check);
        check_branch_types(&check);
    }
    table_free(&seen);
}
