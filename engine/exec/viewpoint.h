/* What names mean at one place in a run: tensors, $in0, $out, $iter and the rest. */
#ifndef ENGINE_EXEC_VIEWPOINT_H
#define ENGINE_EXEC_VIEWPOINT_H

#include "engine/exec/cursor.h"
#include "engine/exec/variables.h"
#include "engine/expr/expr.h"

struct viewpoint {
    struct runtime *runtime;
    struct graph_run *graph_run; /* where tensors are looked up; NULL to check names only */
    const struct node *node;     /* whose are $in0 and $out; may be NULL */
    struct graph_run *node_graph_run;
    const struct variables *variables; /* NULL for what must give the same when it is replayed */
};

/* The edge that a tensor's name, #5, $in0, $out, $input0 or $output0 stands for. */
const struct edge *viewpoint_edge(const struct viewpoint *viewpoint, const char *name,
                                  struct error *error);

/* Whether `set` may take the name for a variable: no tensor has it, and it has no meaning here. */
bool viewpoint_is_variable(const struct viewpoint *viewpoint, const char *name);

/* For expressions. It borrows the viewpoint. */
struct expr_names viewpoint_names(const struct viewpoint *viewpoint);

/* A reference to the expression's value, or NULL. See `expr_evaluate_in_place` for the second. */
struct value *viewpoint_evaluate(const struct viewpoint *viewpoint, const char *text,
                                 struct error *error);
struct value *viewpoint_evaluate_in_place(const struct viewpoint *viewpoint, const char *text,
                                          struct error *error);

#endif
