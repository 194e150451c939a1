#include "engine/kernels/window/depthwise.h"

#include "engine/kernels/wide.h"

enum {
    MOST_KERNEL = 5,
    MOST_LINES = 4, /* of the result, that are summed together */
    AHEAD = 2048,   /* elements by which fetching leads */
};

struct plane {
    const float *x, *weights;
    float *y, bias;
    int64_t height, width, top, left; /* of `x`, and its padding */
    int64_t lines, positions;         /* of `y`, and in each line */
};

#define LOOPS "engine/kernels/window/depthwise_loops.h"
#include "engine/kernels/each_width.h"

bool depthwise_suits(const struct convolution *c)
{
    const struct window_axis *axes = c->window.axes;
    bool suits = c->dtype == DTYPE_F32 && c->inputs == 1 && c->outputs <= 4 && c->window.rank == 2;
    for (int i = 0; suits && i < 2; i++)
        suits = axes[i].kernel == axes[0].kernel && axes[i].stride == axes[0].stride &&
                axes[i].dilation == 1 && axes[i].image > 0 && axes[i].before <= MOST_KERNEL &&
                axes[i].after <= MOST_KERNEL;
    return suits && (axes[0].kernel == 3 || axes[0].kernel == 5) && axes[0].stride <= 2 &&
           wide_lanes();
}

void depthwise_run(const struct machine *machine, const struct convolution *c)
{
    parallel_for(machine, c->images * c->groups * c->outputs,
                 parallel_tile(2 * window_image_size(&c->window)), WIDEST(run_planes), (void *)c);
}
