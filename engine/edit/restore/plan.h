/* The quantised nodes of a model, and the nodes of its float twin that each stands for.
 *
 * A node counts as quantised where it has quantised weights, computes on codes, or stands between
 * a DequantizeLinear and a QuantizeLinear. Those two are never counted themselves. */
#ifndef ENGINE_EDIT_RESTORE_PLAN_H
#define ENGINE_EDIT_RESTORE_PLAN_H

#include "engine/edit/restore/codes.h"

struct quantized_node {
    const struct node *node;       /* in the quantised model */
    const struct node *float_node; /* the main one of those that it stands for */

    /* By the node's outputs: where each is complete, as a MatMulInteger's is only after its
     * scaling. NULL for one that nothing reads. */
    const struct edge **results;

    bool has_weights, has_activations; /* that are quantised */
    bool is_replaced;  /* by nodes of the twin; if not, only the rounding around it goes */
    bool rounds_input; /* it quantises its float input itself */

    /* The float weight, where one scale serves all its output channels; else NULL. */
    const struct edge *per_tensor_weight;
    int channel_axis;
    enum dtype weight_type; /* of the codes */
};

struct restore_plan {
    struct coding quantized, twin;

    /* The same tensor in the other model, or NULL. In the quantised model it is always the edge
     * that `coding_source` gives. */
    const struct edge **to_float;     /* by the quantised model's edge id */
    const struct edge **to_quantized; /* by the twin's */

    struct quantized_node *nodes; /* in the order of the model */
    int count;
    int widened_count; /* of those, how many stand for more than one product or convolution */
    const struct node **unmatched; /* quantised nodes that nothing in the twin stands for */
    int unmatched_count;
};

/* It borrows the facts, and lives in `arena`. False means no memory. Tensors are then matched with
 * the next two in any order, where the first match of a tensor holds. */
bool restore_plan_init(struct restore_plan *plan, const struct facts *quantized,
                       const struct facts *twin, struct arena *arena);
void restore_plan_match(struct restore_plan *plan, const struct edge *quantized,
                        const struct edge *twin);

/* By the names that quantisers keep, or derive from the float model's. */
void restore_plan_match_names(struct restore_plan *plan);

/* Fills in the nodes. False means no memory. */
bool restore_plan_complete(struct restore_plan *plan, struct arena *arena);

/* The match of a tensor of the twin, if that is made before `node` and in its sight; or NULL. */
const struct edge *restore_plan_operand(const struct restore_plan *plan, const struct node *node,
                                        const struct edge *twin);

/* Whether `node` reads, or makes, the tensor `head` at a scale that calibration has fixed. */
bool restore_plan_reads(const struct restore_plan *plan, const struct quantized_node *node,
                        const struct edge *head);
bool restore_plan_are_neighbours(const struct restore_plan *plan, const struct quantized_node *a,
                                 const struct quantized_node *b);

/* The twin's Relu or Clip, where the range of the edge's quantisation does its work; or NULL. */
const struct node *restore_plan_folded_clamp(const struct restore_plan *plan,
                                             const struct edge *edge);

#endif
