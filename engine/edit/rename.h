/* Giving a tensor or a node another name. Each yields the new model, or NULL. */
#ifndef ENGINE_EDIT_RENAME_H
#define ENGINE_EDIT_RENAME_H

#include "engine/infer/facts.h"

struct model *rename_tensor(const struct facts *facts, const struct edge *edge, const char *name,
                            struct error *error);
struct model *rename_node(const struct facts *facts, const struct node *node, const char *name,
                          struct error *error);

#endif
