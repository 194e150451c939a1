/* Runs our nodes again, with some of their inputs replaced, beside the run that `diff` watches. */
#ifndef ENGINE_ANALYSIS_DIFF_REPLAY_H
#define ENGINE_ANALYSIS_DIFF_REPLAY_H

#include "engine/debugger/debugger.h"

struct replay {
    struct runtime *runtime;
    struct value **values; /* by edge id: what to read in place of ours, or NULL */
};

/* Whether the node reads anything that has been replaced. */
bool replay_affects(const struct replay *replay, const struct node *node);

/* False for control flow inside a subgraph, whose own nodes are run again in its place. */
bool replay_can_run(const struct replay *replay, const struct node *node);

/* The node's inputs, with the replacements, in `arena`; NULL on failure. */
struct value **replay_operands(const struct replay *replay, struct graph_run *graph_run,
                               const struct node *node, struct arena *arena, struct error *error);

/* Sets `outputs` to the node's results on the host, lent to `arena`. They stay NULL where it cannot
 * take those inputs, which is no failure. */
bool replay_node(const struct replay *replay, struct graph_run *graph_run, const struct node *node,
                 const struct run_mode *run_mode, struct value **outputs, struct arena *arena,
                 struct error *error);

/* The same for a node without subgraphs, of any model, on the given operands. */
bool replay_node_on(struct runtime *runtime, const struct graph_run *graph_run,
                    const struct node *node, const struct run_mode *run_mode,
                    struct value *const *operands, struct value **outputs, struct arena *arena,
                    struct error *error);

/* Has later nodes read `value`, in the type of `ours`, where the two differ. Either may be NULL. */
bool replay_keep(struct replay *replay, const struct edge *edge, const struct value *value,
                 const struct value *ours, struct error *error);

/* Lets go of what no node after this one reads. */
void replay_pass(struct replay *replay, const struct node *node);
void replay_clear(struct replay *replay);

#endif
