/* What ONNX allows: the attributes, types and arity of every version of every operator.
 *
 * The table holds the domains of the onnx package, and com.microsoft as ONNX Runtime lists it. It
 * says what is valid, and engine/ops what we can run. All of it is constant, and nothing here
 * allocates. The domain ai.onnx is "", as in a node. */
#ifndef ENGINE_SCHEMA_SCHEMA_H
#define ENGINE_SCHEMA_SCHEMA_H

#include "engine/model/model.h"

enum { SCHEMA_NAME_SIZE = 40, SCHEMA_MOST_VARIABLES = 15 };

/* Element types as masks for `dtype_in`, by what holds them. A sparse tensor is a tensor. */
struct schema_types {
    uint32_t tensor, sequence, optional, optional_sequence;
    uint32_t map_from_int, map_from_string, map_sequence;
};

enum port_option { PORT_SINGLE, PORT_OPTIONAL, PORT_VARIADIC };

/* An input or an output. */
struct schema_port {
    char name[SCHEMA_NAME_SIZE];
    uint8_t option;   /* an `enum port_option`; only the last may be variadic */
    uint8_t variable; /* ports with the same one must have one type; 0 binds none */
    uint16_t type_set;
};

struct schema_ports {
    const struct schema_port *items;
    int count;
    int least, most; /* that a node may list, omitted ones included */
};

struct schema_attribute {
    char name[SCHEMA_NAME_SIZE];
    uint8_t kind; /* an `enum attribute_kind` */
    bool required;
};

enum schema_flags {
    SCHEMA_REMOVED = 1,       /* from this opset on, the operator must not be used */
    SCHEMA_OF_RUNTIME = 2,    /* ONNX Runtime adds it to ai.onnx; the specification lacks it */
    SCHEMA_ANY_ATTRIBUTE = 4, /* attributes that are not listed are no fault */
    SCHEMA_FIRST_OR_ALL_OUTPUTS = 8, /* no count in between is allowed */
};

/* One version of an operator. It holds from `since` until the next version. */
struct schema {
    const char *domain, *name;
    int since;
    unsigned flags;
    struct schema_ports inputs, outputs;
    struct {
        const struct schema_attribute *items;
        int count;
    } attributes;
};

/* The version in force at `opset`, which may be a removed one; NULL where there is none. */
const struct schema *schema_find(const char *domain, const char *name, int opset);

/* The same for a node, at `schema_opset`. NULL for a call of a local function. */
const struct schema *schema_of(const struct node *node);

/* The node's opset. For a domain that is not imported it is the newest, as in ONNX Runtime. */
int schema_opset(const struct node *node);

/* All versions of an operator, the oldest first. With a NULL name, those of the whole domain. */
const struct schema *schema_versions(const char *domain, const char *name, int *count);

/* 0 for a domain that the table does not hold. */
int schema_newest_opset(const char *domain);

/* A domain of the table that has an operator of this name; NULL where none has. */
const char *schema_domain_with(const char *name);

/* The port for a node's input or output, a variadic one included. NULL for one too many, and for
 * a NULL schema. */
const struct schema_port *schema_input(const struct schema *schema, int index);
const struct schema_port *schema_output(const struct schema *schema, int index);

/* For example, `dtype_in(DTYPE_F16, schema_port_types(port)->tensor)`. */
const struct schema_types *schema_port_types(const struct schema_port *port);

/* The element types that the port takes in a value of the fact's kind; 0 for a wrong kind. */
uint32_t schema_port_dtypes(const struct schema_port *port, const struct fact *fact);

/* Whether two ports of one schema share a type variable. Either may be NULL. */
static inline bool schema_same_type(const struct schema_port *a, const struct schema_port *b)
{
    return a && b && a->variable && a->variable == b->variable;
}

/* NULL where this version has none of that name. */
const struct schema_attribute *schema_attribute(const struct schema *schema, const char *name);

/* The version in which an attribute of the operator became an input, and that input's index.
 * NULL where it never did. */
const struct schema *schema_attribute_became_input(const char *domain, const char *name,
                                                   const char *attribute, int *input);

/* The IR version that came with an opset; 0 for one that the table does not hold. */
int schema_opset_ir_version(const char *domain, int opset);
int schema_newest_ir_version(void);

/* The oldest IR version that has the model's opsets, element types and constructs. An opset that
 * is newer than the table needs the version that the model has. */
int64_t schema_least_ir_version(const struct model *model);

#endif
