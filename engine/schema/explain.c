#include "engine/schema/explain.h"

#include <string.h>

void explain_unknown_attribute(const struct node *node, const char *name, struct error *error)
{
    const struct schema *own = schema_of(node), *before = NULL, *after = NULL;
    int count, input;
    const struct schema *versions = schema_versions(node->domain, node->op, &count);
    for (const struct schema *version = versions; version < versions + count; version++) {
        if (schema_attribute(version, name) && version < own)
            before = version;
        else if (schema_attribute(version, name) && !after)
            after = version;
    }
    const struct schema *moved =
        schema_attribute_became_input(node->domain, node->op, name, &input);

    error_set(error, ERROR_ATTRIBUTE, "%s has no attribute %s", node->op, name);
    if (before || after)
        error_append(error, " at opset %d", schema_opset(node));
    if (after) {
        error_append(error, ": it came with opset %d", after->since);
    } else if (moved) {
        error_append(error, ": it has been input %d since opset %d", input, moved->since);
    } else if (before) {
        error_append(error, ": it was dropped in opset %d", before[1].since);
    } else {
        struct nearest nearest = { .wanted = name };
        for (int i = 0; i < own->attributes.count; i++)
            nearest_offer(&nearest, own->attributes.items[i].name);
        nearest_suggest(&nearest, error);
    }
}

void explain_attribute_kind(const struct attribute *attribute, enum attribute_kind wanted,
                            struct error *error)
{
    static const char *const names[] = {
        [ATTRIBUTE_OTHER] = "something else",
        [ATTRIBUTE_FLOAT] = "a float",
        [ATTRIBUTE_INT] = "an integer",
        [ATTRIBUTE_STRING] = "a string",
        [ATTRIBUTE_TENSOR] = "a tensor",
        [ATTRIBUTE_GRAPH] = "a graph",
        [ATTRIBUTE_FLOATS] = "a list of floats",
        [ATTRIBUTE_INTS] = "a list of integers",
        [ATTRIBUTE_STRINGS] = "a list of strings",
        [ATTRIBUTE_TYPE] = "a type",
    };
    error_set(error, ERROR_ATTRIBUTE, "the attribute %s must be %s, and is %s", attribute->name,
              names[wanted], names[attribute->kind]);
}

void explain_unknown_operator(const struct node *node, struct error *error)
{
    const char *domain = domain_name(node->domain), *elsewhere = schema_domain_with(node->op);
    const struct schema *own = schema_of(node), *later = NULL;
    int count, opset = schema_opset(node);
    const struct schema *versions = schema_versions(node->domain, node->op, &count);
    while (count && versions[count - 1].since > opset)
        later = &versions[--count];

    if (own) {
        error_set(error, ERROR_UNSUPPORTED,
                  "%s was removed in opset %d of %s, and the model imports %d", node->op,
                  own->since, domain, opset);
        if (later)
            error_append(error, "; opset %d has it again, with another meaning", later->since);
    } else if (later) {
        error_set(error, ERROR_UNSUPPORTED, "%s came with opset %d of %s, and the model imports %d",
                  node->op, later->since, domain, opset);
    } else if (elsewhere) {
        error_set(error, ERROR_UNSUPPORTED, "%s has no operator %s; there is one in %s", domain,
                  node->op, domain_name(elsewhere));
    } else {
        struct nearest nearest = { .wanted = node->op };
        versions = schema_versions(node->domain, NULL, &count);
        for (int i = 0; i < count; i++)
            nearest_offer(&nearest, versions[i].name);
        error_set(error, ERROR_UNSUPPORTED, "%s has no operator %s", domain, node->op);
        nearest_suggest(&nearest, error);
    }
}

static void append_types(struct error *error, uint32_t types)
{
    for (int dtype = 1; dtype < DTYPE_COUNT; dtype++) {
        if (!dtype_in((enum dtype)dtype, types))
            continue;
        types &= ~(UINT32_C(1) << dtype);
        error_append(error, "%s%s", dtype_name((enum dtype)dtype),
                     !types                ? ""
                     : types & (types - 1) ? ", "
                                           : " or ");
    }
}

void explain_wrong_type(const struct node *node, bool is_output, int index, const struct fact *fact,
                        struct error *error)
{
    const struct schema_port *(*port_of)(const struct schema *, int) =
        is_output ? schema_output : schema_input;
    const struct schema *own = schema_of(node);
    const struct schema_port *port = port_of(own, index);
    uint32_t types = schema_port_dtypes(port, fact);
    error_set(error, ERROR_TYPE, "%s %d (%s), \"%s\", is %s, and at opset %d %s",
              is_output ? "output" : "input", index, port->name,
              (is_output ? node->outputs : node->inputs)[index]->name,
              types ? dtype_name(fact->dtype) : label_fact(fact).text, schema_opset(node),
              types ? "it must be " : "it cannot be a value of that kind");
    append_types(error, types);

    int count;
    const struct schema *versions = schema_versions(node->domain, node->op, &count);
    for (const struct schema *later = own + 1; later < versions + count; later++) {
        const struct schema_port *same = port_of(later, index);
        if (same && strcmp(same->name, port->name) == 0 &&
            dtype_in(fact->dtype, schema_port_dtypes(same, fact))) {
            error_append(error, "; opset %d allows it", later->since);
            return;
        }
    }
}

/* The table cannot say this. Raising a model's opset without converting it breaks just this rule.
 */
bool expect_attribute_or_input(const struct node *node, struct error *error)
{
    const struct schema *schema = schema_of(node);
    if (strcmp(node->op, "Split") != 0 || !schema_attribute(schema, "num_outputs") ||
        node->input_count > 1 || node_attribute(node, "num_outputs"))
        return true;
    return error_fail(error, ERROR_ATTRIBUTE,
                      "since opset 18, Split needs the attribute num_outputs or the input split");
}

bool expect_port_count(int count, int least, int most, const char *noun, struct error *error)
{
    if (count >= least && count <= most)
        return true;
    return error_fail(error, ERROR_ATTRIBUTE, "it has %s, and takes %s%d",
                      label_plural(count, noun).text,
                      least == most   ? ""
                      : count < least ? "at least "
                                      : "at most ",
                      count < least ? least : most);
}
