/* Repairs of faults that have one safe repair. A fault's place is a node and an edge, as `check`
 * reports them, and either may be NULL. */
#ifndef ENGINE_EDIT_REPAIRS_REPAIRS_H
#define ENGINE_EDIT_REPAIRS_REPAIRS_H

#include "engine/edit/edit.h"

struct repair {
    const char *does; /* a phrase in the imperative */

    /* Whether it is the repair for that place. Without this function, it always is. */
    bool (*applies)(const struct facts *facts, const struct node *node, const struct edge *edge);

    /* One of these two is set: for one place, or for all in the model at once. */
    void (*make)(struct edit *edit, const struct node *node, const struct edge *edge);
    void (*make_all)(struct edit *edit);

    bool changes_outputs;
};

/* structure.c */
extern const struct repair repair_order, repair_node_names, repair_redefinition, repair_shadowing,
    repair_outer_output;

/* versions.c */
extern const struct repair repair_imports, repair_ir_version, repair_moved_attribute,
    repair_output_count, repair_whole_floats;

/* types.c */
extern const struct repair repair_cast, repair_constant_type, repair_declaration,
    repair_negative_sizes;

/* training.c */
extern const struct repair repair_dropout;

#endif
