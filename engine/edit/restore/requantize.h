/* Quantising parts of a model in another way, to see what that would gain. */
#ifndef ENGINE_EDIT_RESTORE_REQUANTIZE_H
#define ENGINE_EDIT_RESTORE_REQUANTIZE_H

#include "engine/edit/edit.h"
#include "engine/edit/restore/plan.h"

/* Adds the node's `per_tensor_weight` as a float constant that has been rounded with a symmetric
 * scale for each output channel, and gives its name. */
const char *requantize_per_channel(struct edit *edit, const struct quantized_node *node);

/* It is empty where `low` is not below `high`. */
struct value_range {
    double low, high;
};

/* What the codes of an edge can stand for; empty unless they have one constant scale that no
 * weight shares. */
struct value_range requantize_present_range(const struct coding *coding, const struct edge *codes);

/* `ranges` is by the id of a scale's edge. Where one is not empty, the codes that have this scale
 * span that range instead. The new model, or NULL. */
struct model *requantize_ranges(const struct coding *coding, const struct value_range *ranges,
                                struct error *error);

/* The model with a DequantizeLinear and a QuantizeLinear after each node that makes codes, so that
 * its results can be compared with a float model's. All other tensors keep their names. */
struct model *requantize_exposing_codes(const struct coding *coding, struct error *error);

#endif
