#include "engine/kernels/array/softmax.h"

#include "engine/kernels/exponential.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/kernels/lanes.h"

enum {
    BATCH_ELEMENTS = 2048, /* a batch of rows stays in the first-level cache */
    BATCH_ROWS = 64,
    SHORT_ROW = 64,
    STRIP = 256,
};

#define LOOPS "engine/kernels/array/softmax_loops.h"
#include "engine/kernels/each_real.h"

void softmax_along(const struct machine *machine, enum dtype dtype, void *target,
                   const void *source, struct axis_split split, bool logarithm)
{
    struct softmax_job job = { target, source, dtype, split, logarithm };
    if (!split.size)
        return;
    if (machine->offload)
        offload_run(machine, JOB_softmax, &job);
    else if (split.inner == 1)
        parallel_for(machine, split.outer, parallel_tile(split.size),
                     dtype == DTYPE_F32 ? softmax_rows_f32 : softmax_rows_f64, &job);
    else
        parallel_for(machine, split.outer * ceil_divide(split.inner, STRIP),
                     parallel_tile(split.size * min_i64(split.inner, STRIP)),
                     dtype == DTYPE_F32 ? strips_f32 : strips_f64, &job);
}
