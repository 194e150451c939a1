/* Inputs that each pass takes from the one before it, as a decoder takes its cache and next token.
 */
#ifndef ENGINE_EXEC_FEEDS_H
#define ENGINE_EXEC_FEEDS_H

#include "engine/exec/runtime.h"

/* Feeds an input of the model with an expression, in place of any before; NULL removes its feed. */
bool feeds_set(struct runtime *runtime, const struct edge *input, const char *expression,
               struct error *error);

/* `glob` and `expression` may hold one *, which stands for the same text in both. `*count` gets the
 * number of inputs that were matched. With `partly`, an input whose expression has no meaning is
 * passed over; otherwise that fails, and nothing is set. */
bool feeds_set_matching(struct runtime *runtime, const char *glob, const char *expression,
                        bool partly, int *count, struct error *error);

/* Sets up greedy decoding for a model with the usual names. */
bool feeds_set_usual(struct runtime *runtime, struct error *error);

/* The value that `input` gets after the pass `finished`: a reference on the host, or NULL. */
struct value *feeds_evaluate(struct runtime *runtime, struct graph_run *finished,
                             const struct edge *input, struct error *error);

/* The graph run of the pass after `finished`, with all feeds applied together; or NULL. A feed
 * that only names or slices a tensor on a GPU, as a cache's does, leaves it there. */
struct graph_run *feeds_next_pass(struct runtime *runtime, struct graph_run *finished,
                                  struct error *error);

#endif
