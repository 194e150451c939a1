/* What the operators that run subgraphs share. */
#ifndef ENGINE_OPS_SUBGRAPH_H
#define ENGINE_OPS_SUBGRAPH_H

#include "engine/ops/run.h"

/* Fails unless the graph has that many inputs and outputs. */
bool subgraph_expect(struct op_parse *parse, const struct graph *graph, int64_t inputs,
                     int64_t outputs);

/* `count` facts that know nothing, or NULL with `error` set. */
struct fact **subgraph_drafts(struct op_infer *infer, int count);

/* Whether the body gives an input back unchanged, so that all that is known of it stays true. */
bool subgraph_passes_on(const struct graph *body, int input, int output);

/* Infers a loop's body, and widens `count` carried inputs from `first_input` on by the outputs from
 * `first_output` on until they hold in every iteration. Gives the outputs' facts, or NULL. */
struct fact **subgraph_infer_loop(struct op_infer *infer, const struct graph *body,
                                  struct fact *const *inputs, int first_input, int first_output,
                                  int count);

/* The fact of rows like `row`, stacked along a new axis. */
bool subgraph_infer_stack(struct op_infer *infer, struct fact *out, const struct fact *row,
                          int64_t axis, struct dim count);

/* Replaces the reference in `*rows`, NULL at first, by one with the body's output `result` added.
 */
bool subgraph_stack(struct op_run *run, const struct op_iteration *iteration, struct value **rows,
                    const struct value *row, int result);

/* Adds the iteration's result `result` to the rows in state `index`, as the next state. */
bool subgraph_collect(struct op_run *run, struct op_iteration *iteration, int index, int result);

/* The rows collected in the next state `index`; with no iterations, none of the body's type. */
struct value *subgraph_rows(struct op_run *run, const struct op_iteration *iteration,
                            const struct graph *body, int index, int result);

/* Reads a condition: one bool. */
bool subgraph_condition(struct op_run *run, const struct value *value, const char *what,
                        bool *truth);

#endif
