/* What a pass would take, from the shapes alone: parameters, arithmetic, traffic and memory. */
#ifndef ENGINE_ANALYSIS_PROFILE_COST_H
#define ENGINE_ANALYSIS_PROFILE_COST_H

#include "engine/infer/facts.h"

/* Of one node, or a sum. Every node of a subgraph counts once, however often it would run. */
struct cost_sum {
    int64_t nodes;
    int64_t unknown; /* nodes left out of `multiply_adds` and `bytes`, for a shape is not known */
    int64_t parameters; /* a weight counts for the first node that reads it */
    double multiply_adds;
    double bytes; /* read and written */
    double live;  /* the most bytes of inputs and results that are held while one of them runs */
};

struct cost {
    struct cost_sum *nodes; /* by node id */
    struct cost_sum total;  /* with the weights that nothing reads */
    double weight_bytes;
    const struct node *peak; /* where `total.live` is reached; NULL with no nodes */
};

/* `facts` should be for actual inputs. The rows live in `arena`. */
bool cost_count(const struct facts *facts, struct arena *arena, struct cost *cost,
                struct error *error);

void cost_add(struct cost_sum *sum, const struct cost_sum *part);

/* Whether its output is its input's buffer. */
bool cost_is_view(const struct program *program, const struct node *node);

/* The size of one of a node's inputs or outputs. */
typedef double port_bytes(const void *context, const struct node *node, bool is_output, int index);

/* The bytes that one run of a node reads and writes. */
double cost_traffic(const struct program *program, const struct node *node, port_bytes *bytes_of,
                    const void *context);

#endif
