#include "engine/kernels/array/statistics.h"

#include <math.h>

#include "engine/base/simd.h"
#include "engine/kernels/machine.h"
#include "engine/tensor/minifloat.h"

enum { BLOCK = 1024, PARTS = 64, LEAST_PART = 32768 };

static const struct statistics nothing = {
    .min = INFINITY, .max = -INFINITY, .min_at = -1, .max_at = -1
};

/* While parts are being merged, `std` holds the variance. Each term is scaled before it is summed,
 * so the mean of float64's largest values does not overflow. */
static void merge(struct statistics *sum, const struct statistics *part)
{
    if (part->min < sum->min) {
        sum->min = part->min;
        sum->min_at = part->min_at;
    }
    if (part->max > sum->max) {
        sum->max = part->max;
        sum->max_at = part->max_at;
    }
    if (part->finite) {
        double share = (double)part->finite / (double)(sum->finite + part->finite);
        double apart = sum->finite ? part->mean - sum->mean : 0;
        sum->std = (1 - share) * (sum->std + share * apart * apart) + share * part->std;
        sum->mean = apart == 0 ? part->mean : (1 - share) * sum->mean + share * part->mean;
    }
    sum->finite += part->finite;
    sum->nan += part->nan;
    sum->inf += part->inf;
    sum->zeros += part->zeros;
}

static struct statistics of_block(const double *x, int64_t first, int64_t count)
{
    struct statistics block = nothing;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(x[i])) {
            ++*(isnan(x[i]) ? &block.nan : &block.inf);
            continue;
        }
        block.zeros += x[i] == 0;
        block.mean += x[i] * (1.0 / BLOCK);
        if (x[i] < block.min) {
            block.min = x[i];
            block.min_at = first + i;
        }
        if (x[i] > block.max) {
            block.max = x[i];
            block.max_at = first + i;
        }
    }
    block.finite = count - block.nan - block.inf;
    if (!block.finite)
        return block;
    block.mean = block.min == block.max ? block.min : block.mean / (double)block.finite * BLOCK;
    for (int64_t i = 0; i < count; i++)
        block.std += isfinite(x[i]) ? (x[i] - block.mean) * (x[i] - block.mean) : 0;
    block.std /= (double)block.finite;
    return block;
}

struct parts_job {
    const struct value *tensor;
    int64_t part_size;
    struct statistics parts[PARTS];
};

static void summarise_part(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    struct parts_job *job = context;
    struct statistics part = nothing;
    for (int64_t at = begin; at < end; at += BLOCK) {
        double x[BLOCK];
        int64_t count = min_i64(BLOCK, end - at);
        convert(DTYPE_F64, x, job->tensor->dtype, tensor_at(job->tensor, at), count);
        struct statistics block = of_block(x, at, count);
        merge(&part, &block);
    }
    job->parts[begin / job->part_size] = part;
}

/* Doubles cannot tell the largest 64-bit integers apart. */
static void find_exact_extremes(const struct value *tensor, struct statistics *result)
{
    const uint64_t *x = tensor->data;
    uint64_t flip = tensor->dtype == DTYPE_I64 ? UINT64_C(1) << 63 : 0;
    for (int64_t i = 0; i < tensor->count; i++) {
        if ((x[i] ^ flip) < (x[result->min_at] ^ flip))
            result->min_at = i;
        if ((x[i] ^ flip) > (x[result->max_at] ^ flip))
            result->max_at = i;
    }
}

struct statistics statistics_merged(const struct statistics *parts, int64_t count)
{
    struct statistics result = nothing;
    for (int64_t i = 0; i < count; i++)
        merge(&result, &parts[i]);
    result.std = sqrt(result.std);
    if (!result.finite)
        result.min = result.max = result.mean = result.std = NAN;
    return result;
}

struct statistics statistics_of(const struct machine *machine, const struct value *tensor)
{
    struct parts_job job = { .tensor = tensor };
    job.part_size = max_i64(LEAST_PART, ceil_divide(tensor->count, PARTS));
    for (int i = 0; i < PARTS; i++)
        job.parts[i] = nothing;
    parallel_for(machine, tensor->count, job.part_size, summarise_part, &job);

    struct statistics result = statistics_merged(job.parts, PARTS);
    if (result.finite && dtype_is_integer(tensor->dtype) && fmax(-result.min, result.max) >= 0x1p53)
        find_exact_extremes(tensor, &result);
    return result;
}

void statistics_histogram(const struct machine *machine, const struct value *tensor, double low,
                          double high, int64_t *counts, int bins)
{
    memset(counts, 0, (size_t)bins * sizeof *counts);
    for (int64_t at = 0; at < tensor->count && !machine_cancelled(machine); at += BLOCK) {
        double x[BLOCK];
        int64_t count = min_i64(BLOCK, tensor->count - at);
        convert(DTYPE_F64, x, tensor->dtype, tensor_at(tensor, at), count);
        for (int64_t i = 0; i < count; i++)
            if (isfinite(x[i]))
                counts[statistics_bin(x[i], low, high, bins)]++;
    }
}

static void extend(struct extent *extent, double x)
{
    if (!isfinite(x))
        extent->nonfinite |= isnan(x) ? HAS_NAN : HAS_INF;
    else if (fabs(x) > extent->peak)
        extent->peak = fabs(x);
}

/* In the order of their bits, magnitudes run from the finite ones through Inf to NaN. */
SIMD_CLONES static void extend_f32(struct extent *extent, const float *x, int64_t count)
{
    enum { INF_BITS = 0x7f800000 };
    int32_t largest = 0, finite = 0, infinite = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t magnitude = (int32_t)(float_bits(x[i]) & 0x7fffffff);
        int32_t if_finite = magnitude < INF_BITS ? magnitude : 0;
        largest = magnitude > largest ? magnitude : largest;
        finite = if_finite > finite ? if_finite : finite;
        infinite |= magnitude == INF_BITS;
    }
    extend(extent, float_from_bits((uint32_t)finite));
    extent->nonfinite |= (largest > INF_BITS ? HAS_NAN : 0) | (infinite ? HAS_INF : 0);
}

struct extent_job {
    const struct value *tensor;
    int64_t part_size;
    struct extent parts[PARTS];
};

static void measure_part(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    struct extent_job *job = context;
    const struct value *tensor = job->tensor;
    struct extent part = { 0 }, *result = &job->parts[begin / job->part_size];
    if (tensor->dtype == DTYPE_F32) {
        extend_f32(&part, tensor_at(tensor, begin), end - begin);
    } else if (tensor->dtype == DTYPE_F64) {
        for (; begin < end; begin++)
            extend(&part, ((const double *)tensor->data)[begin]);
    } else {
        for (float x[BLOCK]; begin < end; begin += BLOCK) {
            int64_t count = min_i64(BLOCK, end - begin);
            convert(DTYPE_F32, x, tensor->dtype, tensor_at(tensor, begin), count);
            extend_f32(&part, x, count);
        }
    }
    *result = part;
}

static struct extent joined(struct extent a, struct extent b)
{
    return (struct extent){ a.nonfinite | b.nonfinite, fmax(a.peak, b.peak) };
}

struct extent statistics_extent(const struct machine *machine, const struct value *value)
{
    struct extent extent = { 0 };
    for (int64_t i = 0; value->kind != VALUE_TENSOR && i < value->count; i++)
        extent = joined(extent, statistics_extent(machine, value->items[i]));
    if (value->kind != VALUE_TENSOR || !dtype_is_float(value->dtype))
        return extent;
    struct extent_job job = { value,
                              max_i64(LEAST_PART, ceil_divide(value->count, PARTS)),
                              { { 0 } } };
    parallel_for(machine, value->count, job.part_size, measure_part, &job);
    for (int64_t i = 0; i * job.part_size < value->count; i++)
        extent = joined(extent, job.parts[i]);
    return extent;
}

unsigned statistics_nonfinite(const struct machine *machine, const struct value *value)
{
    return statistics_extent(machine, value).nonfinite;
}
