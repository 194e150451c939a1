/* The attributes of convolutions and pools, those on integers included. */
#ifndef ENGINE_OPS_NN_WINDOW_PARAMS_H
#define ENGINE_OPS_NN_WINDOW_PARAMS_H

#include "engine/kernels/window/window.h"

enum auto_pad { PAD_EXPLICIT, PAD_SAME_UPPER, PAD_SAME_LOWER, PAD_VALID };

/* Every axis has its defaults, also beyond `rank`. No number is above INT32_MAX. */
struct window_params {
    int rank; /* of spatial axes; 0 where no attribute tells */
    enum auto_pad auto_pad;
    bool ceil_mode;
    int32_t kernel[MAX_SPATIAL]; /* zeros where the weights tell */
    int32_t strides[MAX_SPATIAL], dilations[MAX_SPATIAL];
    int32_t before[MAX_SPATIAL], after[MAX_SPATIAL]; /* zeros under an auto_pad */
};

struct conv_params {
    struct window_params window;
    int64_t groups;

    /* ConvTranspose alone */
    bool has_output_shape;
    int32_t output_shape[MAX_SPATIAL], output_padding[MAX_SPATIAL];
};

struct pool_params {
    struct window_params window;
    bool count_padding, column_major;
    double power;
};

/* Settles the padding of an axis whose other fields are set, for windows that reach `extra` beyond
 * their last tap. */
static inline void window_pad_evenly(struct window_axis *axis, enum auto_pad pad, int64_t extra)
{
    int64_t reach = (axis->positions - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
    int64_t total = max_i64(reach + extra - axis->image, 0);
    axis->before = pad == PAD_SAME_UPPER ? total / 2 : total - total / 2;
    axis->after = total - axis->before;
}

/* The window for tensors that the rule has accepted, whose spatial axes start at 2. `weights` may
 * be NULL where the attributes give the kernel. */
static inline struct window window_between(const struct window_params *params,
                                           const struct shape *image, const struct shape *positions,
                                           const struct shape *weights)
{
    struct window window;
    window.rank = image->rank - 2;
    for (int i = 0; i < window.rank; i++) {
        struct window_axis *axis = &window.axes[i];
        axis->image = image->dims[2 + i];
        axis->positions = positions->dims[2 + i];
        axis->kernel = weights ? weights->dims[2 + i] : params->kernel[i];
        axis->stride = params->strides[i];
        axis->dilation = params->dilations[i];
        axis->before = params->before[i];
        axis->after = params->after[i];
        if (params->auto_pad == PAD_SAME_UPPER || params->auto_pad == PAD_SAME_LOWER)
            window_pad_evenly(axis, params->auto_pad, 0);
    }
    return window;
}

/* The same for ConvTranspose, whose window slides over its result. */
static inline struct window window_transposed(const struct conv_params *params,
                                              const struct shape *x, const struct shape *y,
                                              const struct shape *weights)
{
    enum auto_pad pad = params->window.auto_pad;
    struct window window = window_between(&params->window, y, x, weights);
    if (params->has_output_shape || pad == PAD_SAME_UPPER || pad == PAD_SAME_LOWER)
        for (int i = 0; i < window.rank; i++)
            window_pad_evenly(&window.axes[i], pad, params->output_padding[i]);
    return window;
}

#endif
