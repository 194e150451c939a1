/* LRN: normalisation by the squares in the neighbouring channels. */
#include <math.h>

#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/run.h"

struct local_response {
    int64_t size;
    float alpha, beta, bias;
};

static bool response_parse(struct op_parse *parse)
{
    struct local_response *op = parse->params;
    op->alpha = attr_float(parse, "alpha", 1e-4F);
    op->beta = attr_float(parse, "beta", 0.75F);
    op->bias = attr_float(parse, "bias", 1);
    op->size = attr_int_in(parse, "size", 1, 1, INT64_MAX);
    return attr_require(parse, "size");
}

static bool response_infer(struct op_infer *infer)
{
    return infer_expect_rank(infer, 0, 2, MAX_RANK) && infer_like_input(infer);
}

static void respond(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct response_job job = *(const struct response_job *)context;
    int64_t channels = job.split.size, count = job.split.inner;
    for (int64_t plane = begin; plane < end; plane++) {
        const double *x = (const double *)job.source + plane * count;
        double *restrict y = (double *)job.target + plane * count;
        int64_t before = min_i64(job.before, plane % channels);
        int64_t after = min_i64(job.after, channels - 1 - plane % channels);
        for (int64_t i = 0; i < count; i++)
            y[i] = 0;
        for (int64_t at = -before * count; at <= after * count; at += count)
            for (int64_t i = 0; i < count; i++)
                y[i] += x[at + i] * x[at + i];
        if (job.power == 0.75) { /* as in nearly every model; two roots cost far less than pow */
            for (int64_t i = 0; i < count; i++) {
                double root = sqrt(job.bias + job.weight * y[i]);
                y[i] = x[i] / (root * sqrt(root));
            }
        } else {
            for (int64_t i = 0; i < count; i++)
                y[i] = x[i] / pow(job.bias + job.weight * y[i], job.power);
        }
    }
}

static bool response_run(struct op_run *run)
{
    struct axis_split split = split_at(&run->in[0]->shape, 1, 2);
    const struct local_response *op = run->params;
    enum dtype dtype = run->machine->offload ? op_kernel_type(run) : DTYPE_F64;
    struct response_job job = { .source = op_input_as(run, 0, dtype),
                                .target = op_output_as(run, 0, dtype),
                                .dtype = dtype,
                                .split = split,
                                .before = (op->size - 1) / 2,
                                .after = op->size / 2,
                                .bias = op->bias,
                                .weight = op->alpha / (double)op->size,
                                .power = op->beta };
    if (run->machine->offload)
        return offload_run(run->machine, JOB_local_response, &job);
    if (!op_failed(run))
        parallel_for(run->machine, split.outer * split.size,
                     parallel_tile(split.inner * min_i64(op->size, split.size)), respond, &job);
    return !op_failed(run);
}

/* clang-format off */
const struct op_def local_response_ops[] = {
    { .name = "LRN", .since = 1, .inputs = { 1, 1 }, .types = TYPES_FLOAT,
      OP_PARAMS(struct local_response, response_parse), .infer = response_infer,
      .run = response_run, .gpu_types = GPU_FLOATS },
    { 0 },
};
/* clang-format on */
