/* Words for how a node departs from its schema. They go into `error`. */
#ifndef ENGINE_SCHEMA_EXPLAIN_H
#define ENGINE_SCHEMA_EXPLAIN_H

#include "engine/schema/schema.h"

/* For an attribute that the node's schema lacks: when it came or went, or the nearest name. */
void explain_unknown_attribute(const struct node *node, const char *name, struct error *error);

void explain_attribute_kind(const struct attribute *attribute, enum attribute_kind wanted,
                            struct error *error);

/* For a node of a known domain with no schema, or with a removed one. */
void explain_unknown_operator(const struct node *node, struct error *error);

/* For a fact that the port does not take. */
void explain_wrong_type(const struct node *node, bool is_output, int index, const struct fact *fact,
                        struct error *error);

/* False for a node that has neither of an attribute and an input of which it needs one. */
bool expect_attribute_or_input(const struct node *node, struct error *error);

/* True, with no error, where the count lies in the range. `noun` is "input" or "output". */
bool expect_port_count(int count, int least, int most, const char *noun, struct error *error);

#endif
