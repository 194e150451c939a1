/* Fixing, naming and freeing the axes of a model's inputs. */
#ifndef ENGINE_EDIT_AXES_AXES_H
#define ENGINE_EDIT_AXES_AXES_H

#include "engine/edit/edit.h"

/* Of an input whose rank is declared. */
struct input_axis {
    const struct edge *input;
    int axis;
};

/* Declares them as `dim`, a number or a name. */
void edit_declare_axes(struct edit *edit, const struct input_axis *axes, int count, struct dim dim);

/* The same for every axis that has this name, wherever the model's own graph declares it. */
void edit_replace_axis(struct edit *edit, const char *name, struct dim dim);

struct freeing {
    const struct input_axis *axes; /* that get the name; none where they have it already */
    int axis_count;

    /* The first is the axis that is freed, with the size that was frozen into the model. Any others
     * are frozen too, and stay so for now. */
    const struct fixed_axis *traced;
    int traced_count;

    const atomic_bool *cancel; /* may be NULL */
    int64_t mended;            /* set to the number of nodes whose constants had to change */
};

/* Mends the constants that froze the axis: the targets of reshapes, sizes, indices, and tensors
 * with a row for each sample. It fails where a node still takes no other size. Whether samples stay
 * apart is for a run to show. */
struct model *free_axis(const struct facts *facts, struct freeing *freeing, struct error *error);

/* For a node whose constants hold declared axes of `edge` to one size: those axes with their sizes,
 * in `arena`. Gives their number, which is 0 where the sizes cannot be told. */
int find_traced_sizes(const struct facts *facts, const struct node *node, const struct edge *edge,
                      struct fixed_axis **traced, struct arena *arena);

#endif
