#include "engine/kernels/array/normalize.h"

#include <math.h>

#include "engine/kernels/gpu/gpu.h"
#include "engine/kernels/lanes.h"

#define LOOPS "engine/kernels/array/normalize_loops.h"
#include "engine/kernels/each_real.h"

void normalize_rows(const struct machine *machine, const struct normalization *job)
{
    if (machine->offload)
        offload_run(machine, JOB_normalize_rows, job);
    else
        parallel_for(machine, job->rows, parallel_tile(job->size),
                     job->dtype == DTYPE_F32 ? rows_f32 : rows_f64, (void *)job);
}

bool normalize_given(const struct machine *machine, const struct normalization *job,
                     struct error *error)
{
    if (machine->offload)
        return offload_run(machine, JOB_normalize_given, job);
    struct value *factors = tensor_new(machine->pool, job->dtype, SHAPE(job->period), error);
    if (!factors)
        return false;
    (job->dtype == DTYPE_F32 ? factors_f32 : factors_f64)(job, factors->data);
    struct normalization scaled = *job;
    scaled.scale = factors->data;
    parallel_for(machine, job->size ? job->rows : 0, parallel_tile(job->size),
                 job->dtype == DTYPE_F32 ? given_f32 : given_f64, &scaled);
    value_release(factors);
    return true;
}
