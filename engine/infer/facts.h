/* What is known of every edge without running: types, symbolic shapes and small constants.
 *
 * Immutable and shared between threads. It keeps its program, and so the model, alive. */
#ifndef ENGINE_INFER_FACTS_H
#define ENGINE_INFER_FACTS_H

#include "engine/ops/program.h"

/* One sighting of a dimension, as an axis of an edge or as an element of a small tensor. */
struct origin {
    const struct edge *edge;
    int index;
    bool is_element;
    const struct origin *from;  /* the sighting that it was taken or computed from, or NULL */
    const struct origin *start; /* the first on that trail, which may be itself */
};

/* Why a node's rule failed. */
struct problem {
    enum error_kind kind;
    const char *message;
};

struct facts {
    atomic_int references;
    struct program *program;
    struct fact *of;                 /* by edge id; each dimension's `origin` is its own sighting */
    const struct problem **problems; /* by node id; NULL where there is none */
    bool *varies; /* by node id: it depends on the inputs' elements, and not only on their shapes */
    struct arena arena;
    struct pool pool;
};

/* The size given to a dynamic axis. */
struct fixed_axis {
    const char *name;
    int64_t size;
};

/* What is assumed of the model's inputs beyond their declarations. All may be left out. */
struct assumptions {
    const struct fixed_axis *axes;
    size_t axis_count;
    struct value *const *inputs; /* by input index, NULL where unknown: only shapes are taken */
    bool
        with_switches; /* and the element of each that has just one, since it may choose a branch */
};

/* Fails only for lack of memory. */
struct facts *facts_infer(struct program *program, const struct assumptions *assumptions,
                          struct error *error);
struct facts *facts_retain(struct facts *facts);
void facts_release(struct facts *facts);

/* False for constants and shape arithmetic. */
static inline bool facts_edge_varies(const struct facts *facts, const struct edge *edge)
{
    return edge->producer ? facts->varies[edge->producer->id] : !edge->weight;
}

/* The dimension that was seen there. */
struct dim facts_dim_at(const struct facts *facts, const struct origin *origin);

/* Adds the operator's few words on a node, such as "3x3/2", if it has any. */
void facts_describe(const struct facts *facts, const struct node *node, struct text *text);

/* Of a tensor in memory; NaN where its shape is not known, and 0 for a NULL edge. */
double facts_bytes(const struct facts *facts, const struct edge *edge);

/* Multiply-adds; 0 for an operator that counts none, and NaN where a shape is not known. */
double facts_cost(const struct facts *facts, const struct node *node);

#endif
