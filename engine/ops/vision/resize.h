/* Resize and Upsample: their parameters, and what each output position reads along one axis. */
#ifndef ENGINE_OPS_VISION_RESIZE_H
#define ENGINE_OPS_VISION_RESIZE_H

#include "engine/ops/run.h"

enum resize_mode { RESIZE_NEAREST, RESIZE_LINEAR, RESIZE_CUBIC };

enum resize_transform {
    RESIZE_HALF_PIXEL,
    RESIZE_HALF_PIXEL_SYMMETRIC,
    RESIZE_PYTORCH_HALF_PIXEL,
    RESIZE_ALIGN_CORNERS,
    RESIZE_ASYMMETRIC,
    RESIZE_TF_HALF_PIXEL,
    RESIZE_CROP,
};

enum resize_rounding {
    RESIZE_HALF_DOWN,
    RESIZE_HALF_UP,
    RESIZE_FLOOR,
    RESIZE_CEIL,
    RESIZE_BY_DIRECTION, /* before opset 11: down when enlarging, up when shrinking */
};

enum resize_policy { RESIZE_STRETCH, RESIZE_NOT_LARGER, RESIZE_NOT_SMALLER };

struct resize {
    enum resize_mode mode;
    enum resize_transform transform;
    enum resize_rounding rounding;
    enum resize_policy policy;
    bool antialias, exclude_outside;
    float cubic_a, extrapolation;
    struct ints axes;
    int scales_input;
    struct floats scales; /* Upsample's attribute */
};

/* The scale is `top / bottom`. One that comes from sizes stays a ratio of integers, so that a
 * position that lies exactly on or between two pixels is seen to. */
struct resize_axis {
    int64_t from, to;
    double top, bottom;
    double start, end; /* the region of interest */
};

/* Output position i is the sum of `taps` input positions, listed from `i * taps` on. */
struct resize_table {
    int64_t taps;
    int64_t *sources; /* always in range */
    double *weights;
    bool *outside; /* by position: it takes the extrapolation value instead */
};

/* One entry per axis of the input, once the output is allocated. */
void resize_axes(const struct op_run *run, struct resize_axis *axes);

static inline bool resize_axis_changes(const struct resize_axis *axis)
{
    return axis->from != axis->to || axis->top != axis->bottom || axis->start != 0 ||
           axis->end != 1;
}

bool resize_run(struct op_run *run);

/* Keys' cubic convolution kernel. */
static inline double cubic_weight(double distance, double a)
{
    double x = distance < 0 ? -distance : distance;
    if (x <= 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x >= 2 ? 0 : (((x - 5) * x + 8) * x - 4) * a;
}

/* Rounds interpolated numbers to the nearest that an integer type holds; others stay as they are.
 */
void round_for_type(double *numbers, int64_t count, enum dtype dtype);

#endif
