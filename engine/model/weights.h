/* A model's weights: its initializers, and what Constant nodes hold in their place. */
#ifndef ENGINE_MODEL_WEIGHTS_H
#define ENGINE_MODEL_WEIGHTS_H

#include "engine/model/model.h"

/* The edge's weight, or NULL. A Constant's scalar or short list of indices is a setting of the node
 * that reads it, and no weight. */
const struct stored_tensor *edge_weight(const struct edge *edge);

/* Of all weights, as they are stored. */
int64_t model_weight_bytes(const struct model *model);

#endif
