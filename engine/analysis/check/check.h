/* Every fault that shows without running. The inputs that the user has given play no part. */
#ifndef ENGINE_ANALYSIS_CHECK_CHECK_H
#define ENGINE_ANALYSIS_CHECK_CHECK_H

#include "engine/analysis/findings.h"
#include "engine/exec/runtime.h"

/* Names, order, missing data, and inputs and outputs that are not connected. */
void check_structure(const struct facts *facts, struct findings *findings);

/* Rules that fail, and constants that pin a dynamic axis. */
void check_shapes(const struct facts *facts, struct findings *findings);
void check_declarations(const struct facts *facts, struct findings *findings);

/* Whether the node lies in a branch whose constant condition leads elsewhere. */
bool check_never_runs(const struct facts *facts, const struct node *node, struct arena *arena);

/* Adds a finding, and returns it, where the node's rule lets inputs pass that the specification
 * refuses. `inputs` are as for `op_infer`, and `foreseen` if they are known without running. */
struct finding *check_leniency(const struct op *op, const struct fact *const *inputs, bool foreseen,
                               struct findings *findings);

/* Operators, attributes, arity and types. It comes after `check_shapes`, so as not to repeat it. */
void check_schemas(const struct facts *facts, struct findings *findings);

/* Versions, and the fields of graphs, attributes and functions. */
void check_ir(const struct model *model, struct findings *findings);

void check_training(const struct facts *facts, struct findings *findings);
bool check_shared_biases(struct runtime *runtime, struct findings *findings, struct error *error);

/* All of those that need only the facts, unsorted. */
void check_statically(const struct facts *facts, struct findings *findings);

/* All of these, and the weights' values, sorted. */
bool check_model(struct runtime *runtime, struct findings *findings, struct error *error);

/* The same without those that read a weight. */
bool check_without_weights(struct runtime *runtime, struct findings *findings, struct error *error);

#endif
