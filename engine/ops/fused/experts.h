/* MoE and QMoE: each token goes through the few small networks that a router scores highest, and
 * their results are mixed. experts.c has the attributes and the shape rule. */
#ifndef ENGINE_OPS_FUSED_EXPERTS_H
#define ENGINE_OPS_FUSED_EXPERTS_H

#include "engine/ops/run.h"

enum { ROUTER = 1, ROUTER_WEIGHTS = 14 };

/* An expert gives FC2(activation(FC1(x)) * FC3(x)), where FC3 may be absent or a part of FC1. */
enum { FC1, FC2, FC3, LAYERS };

enum expert_activation {
    EXPERT_RELU,
    EXPERT_GELU,
    EXPERT_SILU,
    EXPERT_IDENTITY,
    EXPERT_RELU2,
    EXPERT_SWIGLU,
    EXPERT_GEGLU,
};

struct experts {
    int64_t chosen; /* for each token */
    bool normalizes;
    enum expert_activation activation;
    enum { UNFUSED, FUSED_INTERLEAVED, FUSED_HALVES } fusion; /* of FC3's rows with FC1's */
    float alpha, beta, limit;                                 /* SwiGLU's */
    bool limit_after;

    int bits[LAYERS]; /* 0 in MoE */
    int64_t block_size, accuracy;
};

/* Where a layer's operands are. The row's `data` has one for each layer. */
struct expert_inputs {
    int weights, bias, scales, zeros;
};

static inline const struct expert_inputs *expert_inputs(const void *data, int layer)
{
    return (const struct expert_inputs *)data + layer;
}

bool experts_run(struct op_run *run);

#endif
