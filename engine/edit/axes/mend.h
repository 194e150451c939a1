/* How one node is made to follow an axis that was frozen.
 *
 * The model is inferred twice: at the size that it was traced with, where all is well, and at a
 * multiple of it. An axis that differs between the two "grows". A node needs mending where an input
 * grows and its result fails to, or grows along the wrong axis. */
#ifndef ENGINE_EDIT_AXES_MEND_H
#define ENGINE_EDIT_AXES_MEND_H

#include "engine/edit/edit.h"

enum { GROWTH = 7 }; /* the multiple: a prime that is seldom the size of another axis */

/* A node as both inferences see it. */
struct probe {
    const struct facts *traced_facts, *grown_facts;
    const struct node *traced_node, *grown_node;
    int64_t size;        /* of the axis, as traced */
    bool sizes_may_vary; /* numbers in the traced facts may hold for this inference alone */
    struct arena *arena;
};

enum mend_kind {
    MEND_TARGET,  /* a list of sizes becomes `numbers` */
    MEND_SIZES,   /* elements of a list of sizes are computed from the data's axes */
    MEND_ROWS,    /* constant inputs get a row for each sample */
    MEND_INDICES, /* constant points get a row for each sample, which points into that sample */
};

/* An element of a list of sizes becomes the data's axis * `times` / `over`, or -1 without `over`.
 */
struct computed_size {
    int element, axis;
    int64_t times, over;
};

struct mend {
    enum mend_kind kind;
    int node; /* its id */
    int data; /* the input that grows */

    int input, length; /* the input that changes, and the length of its list or of each point */
    int64_t numbers[MAX_RANK];
    int size_count;
    struct computed_size sizes[MAX_RANK];

    /* For rows and indices. */
    int data_axis, row_axis;
    uint32_t row_inputs;
    int ranks[32]; /* of those inputs */
    bool has_rows; /* they have several already, which must be alike */
};

/* The first that is not left out, or NULL. */
static inline const struct edge *first_output(const struct node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            return node->outputs[i];
    return NULL;
}

const struct fact *probe_traced(const struct probe *probe, int input);
const struct fact *probe_grown(const struct probe *probe, int input);

/* Whether both are known, and not the same. */
bool axis_grows(const struct fact *traced, const struct fact *grown, int axis);
int first_growing_axis(const struct fact *traced, const struct fact *grown); /* or -1 */

/* Each says whether the node needs a mend and there is one.
 *
 * A reshape may merge the axis with others. `*inner` is the size of the part of a merged axis that
 * varies faster than it: of the input at first, and afterwards of the output. */
bool plan_reshape(const struct probe *probe, struct dim *inner, struct mend *mend);
bool plan_other(const struct probe *probe, struct mend *mend);

void apply_mend(struct edit *edit, const struct mend *mend);

#endif
