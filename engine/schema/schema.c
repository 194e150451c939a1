#include "engine/schema/schema.h"

#include <string.h>
#include <strings.h>

struct domain {
    const char *name;
    int newest;
    uint8_t ir_versions[64]; /* by opset */
};

/* The words that the table is written in. Its rows are sorted by domain, name and version. */
#define LIST(type, ...) \
    (const struct type[]){ __VA_ARGS__ }, \
        sizeof((const struct type[]){ __VA_ARGS__ }) / sizeof(struct type)
#define PORTS(least, most, ...) \
    { \
        LIST(schema_port, __VA_ARGS__), least, most \
    }
#define SINGLE(name, types, variable) \
    { \
        name, PORT_SINGLE, variable, types \
    }
#define OPTIONAL(name, types, variable) \
    { \
        name, PORT_OPTIONAL, variable, types \
    }
#define VARIADIC(name, types, variable) \
    { \
        name, PORT_VARIADIC, variable, types \
    }
#define ATTRIBUTES(...) \
    { \
        LIST(schema_attribute, __VA_ARGS__) \
    }
#define NEED(name, kind) \
    { \
        name, ATTRIBUTE_##kind, true \
    }
#define MAY(name, kind) \
    { \
        name, ATTRIBUTE_##kind, false \
    }
#define MANY INT32_MAX
#define NONE \
    { \
        0 \
    }

#include "engine/schema/table.inc"

static int compare(const struct schema *schema, const char *domain, const char *name)
{
    int order = strcmp(schema->domain, domain);
    return order || !name ? order : strcmp(schema->name, name);
}

const struct schema *schema_versions(const char *domain, const char *name, int *count)
{
    size_t low = 0, high = COUNT_OF(schemas);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare(&schemas[middle], domain, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < COUNT_OF(schemas) && compare(&schemas[high], domain, name) == 0)
        high++;
    *count = (int)(high - low);
    return schemas + low;
}

const struct schema *schema_find(const char *domain, const char *name, int opset)
{
    int count;
    const struct schema *versions = schema_versions(domain, name, &count);
    while (count && versions[count - 1].since > opset)
        count--;
    return count ? &versions[count - 1] : NULL;
}

int schema_opset(const struct node *node)
{
    return node->opset ? node->opset : schema_newest_opset(node->domain);
}

const struct schema *schema_of(const struct node *node)
{
    return node->is_call ? NULL : schema_find(node->domain, node->op, schema_opset(node));
}

static const struct domain *find_domain(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(domains); i++)
        if (strcmp(domains[i].name, name) == 0)
            return &domains[i];
    return NULL;
}

int schema_newest_opset(const char *domain)
{
    const struct domain *found = find_domain(domain);
    return found ? found->newest : 0;
}

const char *schema_domain_with(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(domains); i++)
        if (schema_find(domains[i].name, name, domains[i].newest))
            return domains[i].name;
    return NULL;
}

int schema_opset_ir_version(const char *domain, int opset)
{
    const struct domain *found = find_domain(domain);
    return found && opset >= 0 && opset <= found->newest ? found->ir_versions[opset] : 0;
}

int schema_newest_ir_version(void)
{
    return NEWEST_IR_VERSION;
}

static const struct schema_port *port_at(const struct schema_ports *ports, int index)
{
    if (index < ports->count)
        return &ports->items[index];
    return index < ports->most && ports->count ? &ports->items[ports->count - 1] : NULL;
}

const struct schema_port *schema_input(const struct schema *schema, int index)
{
    return schema ? port_at(&schema->inputs, index) : NULL;
}

const struct schema_port *schema_output(const struct schema *schema, int index)
{
    return schema ? port_at(&schema->outputs, index) : NULL;
}

const struct schema_types *schema_port_types(const struct schema_port *port)
{
    return &type_sets[port->type_set];
}

uint32_t schema_port_dtypes(const struct schema_port *port, const struct fact *fact)
{
    const struct schema_types *types = schema_port_types(port);
    switch (fact->kind) {
    case VALUE_SEQUENCE:
        return fact->item_kind == VALUE_TENSOR ? types->sequence
               : fact->item_kind == VALUE_MAP  ? types->map_sequence
                                               : 0;
    case VALUE_OPTIONAL:
        return fact->item_kind == VALUE_TENSOR     ? types->optional
               : fact->item_kind == VALUE_SEQUENCE ? types->optional_sequence
                                                   : 0;
    case VALUE_MAP:
        return fact->key_dtype == DTYPE_STRING ? types->map_from_string : types->map_from_int;
    default:
        return types->tensor;
    }
}

const struct schema_attribute *schema_attribute(const struct schema *schema, const char *name)
{
    for (int i = 0; i < schema->attributes.count; i++)
        if (strcmp(schema->attributes.items[i].name, name) == 0)
            return &schema->attributes.items[i];
    return NULL;
}

/* TopK's k became K, and Pad's value became constant_value. */
static int input_named_after(const struct schema *schema, const char *attribute)
{
    for (int i = 0; i < schema->inputs.count; i++) {
        const char *name = schema->inputs.items[i].name, *last_word = strrchr(name, '_');
        if (strcasecmp(name, attribute) == 0 ||
            (last_word && strcmp(last_word + 1, attribute) == 0))
            return i;
    }
    return -1;
}

const struct schema *schema_attribute_became_input(const char *domain, const char *name,
                                                   const char *attribute, int *input)
{
    int count;
    const struct schema *versions = schema_versions(domain, name, &count);
    for (int i = count - 1; i > 0; i--) {
        if (schema_attribute(&versions[i], attribute))
            break;
        if (schema_attribute(&versions[i - 1], attribute)) {
            *input = input_named_after(&versions[i], attribute);
            return *input < 0 ? NULL : &versions[i];
        }
    }
    return NULL;
}
