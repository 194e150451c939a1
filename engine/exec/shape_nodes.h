/* The nodes that only compute shapes and scales, which devices and precisions treat apart. */
#ifndef ENGINE_EXEC_SHAPE_NODES_H
#define ENGINE_EXEC_SHAPE_NODES_H

#include "engine/infer/facts.h"

/* By node id, for `free`: whether it only computes shapes or scales, and so must keep its type.
 * NULL means no memory. */
bool *shape_nodes_find_exact(const struct facts *facts);

/* Whether it makes a small tensor of integers that follows from shapes and constants alone. Shape
 * rules read such a tensor on the host. */
bool shape_nodes_only_shapes(const struct facts *facts, const struct node *node);

#endif
