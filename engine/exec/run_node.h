/* The one place where a node without subgraphs runs: on a device, and in a precision. */
#ifndef ENGINE_EXEC_RUN_NODE_H
#define ENGINE_EXEC_RUN_NODE_H

#include "engine/exec/runtime.h"

/* What the node's operator needs to run there. Its seed is the same each time. */
struct op_run run_node_context(const struct runtime *runtime, const struct graph_run *graph_run,
                               const struct node *node, struct arena *arena, struct error *error);

/* Hands over a reference to each of the node's outputs, or to none. `report` may be NULL. */
bool run_node(const struct runtime *runtime, const struct run_mode *run_mode,
              const struct node *node, struct op_run *run, struct value *const *inputs,
              struct value **outputs, struct run_report *report);

#endif
