#include "engine/kernels/array/inspect.h"

#include <string.h>

#include "engine/kernels/gpu/gpu.h"

enum { MOST_PARTS = 512, LEAST_PART = 16384 };

static bool is_summarised_there(const struct value *value)
{
    return value_is_remote(value) && value->count && dtype_in(value->dtype, TYPES_SUMMARISED);
}

/* Gives the parts on the host, as a tensor with a row of `size` bytes for each. */
static struct value *summarise(const struct machine *machine, const struct value *tensor,
                               enum gpu_job kind, struct summary_job job, size_t size,
                               struct error *error)
{
    struct value *kept = value_retain(tensor); /* making room may drop it from the store */
    struct offload offload;
    job.source = kept->data;
    job.dtype = kept->dtype;
    job.count = kept->count;
    job.part_size = LEAST_PART * max_i64(1, ceil_divide(job.count, MOST_PARTS * LEAST_PART));
    offload_begin(&offload, gpu_of(kept), machine, false, error);
    struct value *parts =
        tensor_new(offload.machine.pool, DTYPE_U8,
                   SHAPE(ceil_divide(job.count, job.part_size), (int64_t)size), error);
    job.parts = parts ? parts->data : NULL;
    offload_run(&offload.machine, kind, &job);
    if (!offload_end(&offload))
        values_release(&parts, 1);
    value_release(kept);
    return value_move_to_host(NULL, parts, error);
}

bool inspect_statistics(const struct machine *machine, const struct value *tensor,
                        struct statistics *statistics, struct error *error)
{
    bool there = is_summarised_there(tensor);
    struct value *found = there ? summarise(machine, tensor, JOB_summarise,
                                            (struct summary_job){ 0 }, sizeof *statistics, error)
                                : value_on_host(machine->pool, tensor, error);
    if (found)
        *statistics = there ? statistics_merged(found->data, found->shape.dims[0])
                            : statistics_of(machine, found);
    value_release(found);
    return found != NULL;
}

bool inspect_histogram(const struct machine *machine, const struct value *tensor, double low,
                       double high, int64_t *counts, int bins, struct error *error)
{
    bool there = is_summarised_there(tensor) && bins <= MOST_JOB_BINS;
    struct value *found =
        there ? summarise(machine, tensor, JOB_count_bins,
                          (struct summary_job){ .low = low, .high = high, .bins = bins },
                          (size_t)bins * sizeof(unsigned), error)
              : value_on_host(machine->pool, tensor, error);
    memset(counts, 0, (size_t)bins * sizeof *counts);
    for (int64_t i = 0; found && there && i < found->shape.dims[0] * bins; i++)
        counts[i % bins] += ((const unsigned *)found->data)[i];
    if (found && !there)
        statistics_histogram(machine, found, low, high, counts, bins);
    value_release(found);
    return found != NULL;
}

bool inspect_nonfinite(const struct machine *machine, const struct value *value, unsigned *found,
                       struct error *error)
{
    *found = 0;
    if (value_is_remote(value) && !dtype_is_float(value->dtype))
        return true;
    bool there = is_summarised_there(value);
    struct value *seen = there ? summarise(machine, value, JOB_find_nonfinite,
                                           (struct summary_job){ 0 }, sizeof *found, error)
                               : value_on_host(machine->pool, value, error);
    for (int64_t i = 0; seen && there && i < seen->shape.dims[0]; i++)
        *found |= ((const unsigned *)seen->data)[i];
    if (seen && !there)
        *found = statistics_nonfinite(machine, seen);
    value_release(seen);
    return seen != NULL;
}

static struct value *gathered(const struct machine *machine, const struct value *tensor,
                              const struct layout *layout, const struct shape *shape,
                              struct error *error)
{
    struct value *part = tensor_new(machine->pool, tensor->dtype, shape, error);
    if (part && part->count)
        strided_gather(machine, part->data, tensor->data, layout, dtype_size(tensor->dtype));
    if (part &&
        (machine_cancelled(machine) ? !error_interrupted(error) : !tensor_seal(part, error)))
        values_release(&part, 1);
    return part;
}

struct value *inspect_part(const struct machine *machine, const struct value *tensor,
                           const struct layout *layout, const struct shape *shape,
                           struct error *error)
{
    if (!value_is_remote(tensor))
        return gathered(machine, tensor, layout, shape, error);
    struct offload offload;
    offload_begin(&offload, gpu_of(tensor), machine, false, error);
    struct value *part = gathered(&offload.machine, tensor, layout, shape, error);
    if (!offload_end(&offload))
        values_release(&part, 1);
    return part;
}
