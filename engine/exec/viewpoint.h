/* What names mean at one place in a run: tensors, $in0, $out, $iter and the rest. */
#ifndef ENGINE_EXEC_VIEWPOINT_H
#define ENGINE_EXEC_VIEWPOINT_H

#include "engine/exec/cursor.h"
#include "engine/expr/expr.h"

struct viewpoint {
    struct runtime *runtime;
    struct graph_run *graph_run; /* where tensors are looked up; NULL to check names only */
    const struct node *node;     /* whose are $in0 and $out; may be NULL */
    struct graph_run *node_graph_run;
};

/* The edge that a tensor's name or $in0, $out, $input0 or $output0 stands for. */
const struct edge *viewpoint_edge(const struct viewpoint *viewpoint, const char *name,
                                  struct error *error);

/* For expressions. It borrows the viewpoint. */
struct expr_names viewpoint_names(const struct viewpoint *viewpoint);

/* A reference to the expression's value, or NULL. See `expr_evaluate_in_place` for the second. */
struct value *viewpoint_evaluate(const struct viewpoint *viewpoint, const char *text,
                                 struct error *error);
struct value *viewpoint_evaluate_in_place(const struct viewpoint *viewpoint, const char *text,
                                          struct error *error);

#endif
