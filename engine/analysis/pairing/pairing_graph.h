/* One model as pairing sees it: what only changes a tensor's type is looked through, and constants
 * and shape arithmetic are left out. */
#ifndef ENGINE_ANALYSIS_PAIRING_PAIRING_GRAPH_H
#define ENGINE_ANALYSIS_PAIRING_PAIRING_GRAPH_H

#include "engine/analysis/pairing/fingerprint.h"

struct pairing_graph {
    const struct facts *facts;
    const struct fingerprint *fingerprints; /* by edge id, as are the next four */
    uint64_t *next, *near,
        *far;            /* hashes of the operators that follow, for one step, a few or more */
    uint64_t *weighted;  /* as `far`, with their constants */
    uint64_t *constants; /* by node id: a hash of its attributes and constant inputs */
};

/* It runs the model once. */
bool pairing_graph_init(struct pairing_graph *pairing_graph, struct runtime *runtime,
                        struct arena *arena, struct error *error);

uint64_t pairing_graph_hash(const char *string);

/* The first output that is not omitted, or NULL. */
const struct edge *pairing_graph_result(const struct node *node);

/* A hash of its operator, which is one for all that a quantiser or an optimiser puts in one
 * another's place: products such as MatMul, Gemm and MatMulNBits; and lookups. */
uint64_t pairing_graph_family(const struct facts *facts, const struct node *node);

/* Whether its first output is its first input again, at most in another type. */
bool pairing_graph_is_transparent(const struct facts *facts, const struct node *node);

/* The names of the results that depend on the inputs and are not `matched`, which is by edge id and
 * is written to. Left out are a subgraph in which nothing is matched, and a result that is matched
 * in another type, as after its quantisation. In `arena`; NULL means no memory. */
const char **pairing_graph_unmatched(const struct facts *facts, bool *matched, struct arena *arena,
                                     size_t *count);

/* The edge before any transparent nodes. */
const struct edge *pairing_graph_source(const struct facts *facts, const struct edge *edge);

/* The edge after its DequantizeLinear, with a QuantizeLinear before that or not, where nothing else
 * reads it; or itself. */
const struct edge *pairing_graph_dequantized(const struct facts *facts, const struct edge *edge);

#endif
