/* Changing a node's attributes and inputs. */
#ifndef ENGINE_EDIT_CHANGE_NODE_H
#define ENGINE_EDIT_CHANGE_NODE_H

#include "engine/edit/edit.h"

/* What the schema says, or else what the node has; ATTRIBUTE_OTHER where neither tells. */
enum attribute_kind attribute_kind_for(const struct node *node, const char *name);

/* Numbers, or a tensor, as the attribute's kind wants them. It refuses a value that does not fit.
 */
void edit_change_attribute(struct edit *edit, const struct node *node, const char *name,
                           const struct value *value);

/* A string, or a list of them with commas between. */
void edit_change_text_attribute(struct edit *edit, const struct node *node, const char *name,
                                const char *text);

/* The input becomes a constant of its own, in the type that it had or that the operator wants. */
void edit_change_input_value(struct edit *edit, const struct node *node, int index,
                             const struct value *value);

/* The type that the operator wants for an input, given the others; DTYPE_UNKNOWN where any of
 * several will do. */
enum dtype input_type_wanted(const struct facts *facts, const struct node *node, int index);

#endif
