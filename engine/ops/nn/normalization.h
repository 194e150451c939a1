/* The parameters of the normalisation operators, for any device. */
#ifndef ENGINE_OPS_NN_NORMALIZATION_H
#define ENGINE_OPS_NN_NORMALIZATION_H

#include "engine/tensor/dtype.h"

/* LayerNormalization, RMSNormalization and SimplifiedLayerNormalization. */
struct layer_norm {
    bool centered; /* the mean is subtracted, and is output 1 */
    int64_t axis;  /* the first of a row */
    float epsilon;
    enum dtype stash_type;
};

/* InstanceNormalization and GroupNormalization. */
struct group_norm {
    int64_t groups;      /* 0 for one per channel */
    bool scale_by_group; /* rather than by channel */
    float epsilon;
    enum dtype stash_type;
};

struct batch_norm {
    float epsilon, momentum;
    bool training;
    bool spatial; /* statistics are per channel, and otherwise per element of a sample */
};

#endif
