/* Cutting a model: at new inputs or outputs, or around some of its nodes. */
#ifndef ENGINE_EDIT_CUT_H
#define ENGINE_EDIT_CUT_H

#include "engine/infer/facts.h"
#include "engine/model/write/excerpt.h"

/* What an edge is to be declared as where it becomes an input or an output. Dynamic axes stay so.
 * `value`, which may be NULL, is one that the edge had. It tells what the facts do not, and wins
 * where it contradicts them. False where the type or the rank is still unknown. */
bool cut_declare(const struct facts *facts, const struct edge *edge, const struct value *value,
                 struct draft *draft);

/* The ports are edges of the model's own graph. What is no longer needed goes, inputs included.
 * With `adds`, the present outputs stay. */
struct model *cut_outputs(const struct facts *facts, const struct port *ports, int count, bool adds,
                          struct error *error);
struct model *cut_inputs(const struct facts *facts, const struct port *ports, int count,
                         struct error *error);

/* Fills in the nodes, ports and weights of an excerpt, in `arena`, from the nodes of `graph` that
 * `chosen` marks by id. The ports' facts are the caller's to add. False means no memory. */
bool cut_around(const struct program *program, const struct graph *graph, const bool *chosen,
                struct arena *arena, struct excerpt *excerpt);

/* The last tensor that the nodes of a pattern make in the model's own graph, or NULL. Constants and
 * shapes do not count. */
const struct edge *scope_last_tensor(const struct facts *facts, const char *pattern);

#endif
