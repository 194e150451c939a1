/* Taking nodes out of a model. */
#ifndef ENGINE_EDIT_REMOVE_H
#define ENGINE_EDIT_REMOVE_H

#include "engine/edit/edit.h"

/* Removes the nodes that `chosen` marks by id. What read a node's first output gets its first
 * input, and the outputs of graphs keep their names. */
void edit_bypass(struct edit *edit, const bool *chosen);

#endif
