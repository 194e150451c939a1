/* A model with every node bound to its operator. Immutable and shared between threads. */
#ifndef ENGINE_OPS_PROGRAM_H
#define ENGINE_OPS_PROGRAM_H

#include "engine/ops/op.h"

struct program {
    atomic_int references;
    struct model *model;
    struct op *ops; /* by node id */
    struct arena arena;
};

/* Takes the model over, also on failure, which is only for lack of memory. */
struct program *program_new(struct model *model, struct error *error);
struct program *program_retain(struct program *program);
void program_release(struct program *program);

/* Whether the node's operator has any of the traits. False for NULL. */
static inline bool program_has(const struct program *program, const struct node *node,
                               uint64_t traits)
{
    return node && op_has(program->ops[node->id].def, traits);
}

/* The attributes that the node leaves out, in `arena`. */
const struct op_default *program_defaults(const struct program *program, const struct node *node,
                                          struct arena *arena);

/* How many nodes, at any depth, have the operator of `op`. */
struct op_tally {
    const struct op *op;
    int64_t count;
};

/* One per operator, the most frequent first, in `arena`; NULL means no memory. */
const struct op_tally *program_tally(const struct program *program, struct arena *arena,
                                     size_t *count);

#endif
