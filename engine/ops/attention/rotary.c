/* RotaryEmbedding, of ONNX and of onnxruntime. */
#include <inttypes.h>
#include <string.h>

#include "engine/base/simd.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/attention/heads.h"

struct rotary {
    int64_t heads, width; /* 0 where the inputs tell */
    bool interleaved;
};

/* The inputs, which the two domains order differently. */
struct places {
    int cosines, sines, positions;
    bool has_start; /* one position may stand for all that count up from it */
};

struct job {
    const struct rotation *rotation;
    const float *x, *cosines, *sines;
    float *y;
    int64_t heads, length, size, pairs;
};

ALWAYS_INLINE void turn(float *restrict y, const float *x, const float *cosines, const float *sines,
                        int64_t pairs, int64_t step, int64_t partner)
{
    for (int64_t i = 0; i < pairs; i++) {
        float a = x[i * step], b = x[i * step + partner];
        y[i * step] = cosines[i] * a - sines[i] * b;
        y[i * step + partner] = sines[i] * a + cosines[i] * b;
    }
}

SIMD_CLONES static void rotate_rows(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct job *job = context;
    const struct rotation *rotation = job->rotation;
    int64_t pairs = job->pairs;
    for (int64_t row = begin; row < end; row++) {
        int64_t token = rotation->merged
                            ? row / job->heads
                            : row / job->length / job->heads * job->length + row % job->length;
        int64_t angles = (rotation->positions ? rotation->positions[token] : token) * pairs;
        const float *x = job->x + row * job->size;
        float *y = job->y + row * job->size;
        if (rotation->interleaved)
            turn(y, x, job->cosines + angles, job->sines + angles, pairs, 2, 1);
        else
            turn(y, x, job->cosines + angles, job->sines + angles, pairs, 1, pairs);
        memcpy(y + 2 * pairs, x + 2 * pairs, (size_t)(job->size - 2 * pairs) * sizeof *y);
    }
}

static struct value *rotate_on_gpu(struct op_run *run, const struct value *x,
                                   const struct job *sizes)
{
    const struct rotation *rotation = sizes->rotation;
    struct value *y = op_tensor(run, x->dtype, &x->shape);
    int64_t batch = x->shape.dims[0];
    const struct rotation_job job = {
        .target = y ? y->data : NULL,
        .source = x->data,
        .cosines = rotation->cosines->data,
        .sines = rotation->sines->data,
        .dtype = x->dtype,
        .positions = op_table(run, rotation->positions, batch * sizes->length, sizeof(int64_t)),
        .batch = batch,
        .heads = sizes->heads,
        .length = sizes->length,
        .size = sizes->size,
        .pairs = sizes->pairs,
        .interleaved = rotation->interleaved,
        .merged = rotation->merged,
    };
    return offload_run(run->machine, JOB_rotation, &job) ? y : NULL;
}

struct value *rotate(struct op_run *run, const struct value *x, const struct rotation *rotation)
{
    if (op_failed(run) || !x->count)
        return op_failed(run) ? NULL : (struct value *)x;
    const struct shape *table = &rotation->cosines->shape;
    struct job job = { .rotation = rotation,
                       .heads = x->shape.dims[1 + rotation->merged],
                       .length = x->shape.dims[2 - rotation->merged],
                       .size = x->shape.dims[3],
                       .pairs = table->dims[table->rank - 1] };
    for (int64_t i = 0; rotation->positions && i < x->shape.dims[0] * job.length; i++) {
        if (rotation->positions[i] < 0 || rotation->positions[i] >= table->dims[0]) {
            error_set(run->error, ERROR_INDEX,
                      "token %s is at position %" PRId64 ", and the table of cosines has %s",
                      label_position(SHAPE(x->shape.dims[0], job.length), i).text,
                      rotation->positions[i], label_plural(table->dims[0], "row").text);
            return NULL;
        }
    }
    if (run->machine->offload)
        return rotate_on_gpu(run, x, &job);
    const struct value *wide = op_convert(run, x, DTYPE_F32);
    const struct value *cosines = op_convert(run, rotation->cosines, DTYPE_F32);
    const struct value *sines = op_convert(run, rotation->sines, DTYPE_F32);
    struct value *y = op_tensor(run, DTYPE_F32, &x->shape);
    if (!y)
        return NULL;
    job.x = wide->data;
    job.cosines = cosines->data;
    job.sines = sines->data;
    job.y = y->data;
    parallel_for(run->machine, x->count / job.size, parallel_tile(job.size), rotate_rows, &job);
    return op_convert(run, y, x->dtype);
}

const int64_t *token_positions(struct op_run *run, int64_t batch, int64_t length,
                               const struct value *given, const int64_t *starts)
{
    if (given && given->count != 1)
        return given->data;
    int64_t *positions = op_scratch(run, batch * length, sizeof *positions);
    for (int64_t i = 0; positions && i < batch * length; i++)
        if (!checked_add(given ? tensor_i64(given, 0) : starts[i / length], i % length,
                         &positions[i]))
            positions[i] = INT64_MAX;
    return positions;
}

static bool rotary_parse(struct op_parse *parse)
{
    struct rotary *op = parse->params;
    op->heads = attr_int_in(parse, "num_heads", 0, 0, MAX_HEADS);
    op->width = attr_int_in(parse, "rotary_embedding_dim", 0, 0, INT32_MAX);
    op->interleaved = attr_flag(parse, "interleaved", false);
    if (((const struct places *)parse->data)->has_start &&
        (attr_float(parse, "scale", 1) != 1 || attr_flag(parse, "is_packed_batching", false)))
        return op_fail(parse, ERROR_UNSUPPORTED,
                       "scale and is_packed_batching are not implemented");
    return true;
}

/* onnxruntime's may leave the number of heads to follow from the tables. */
static bool infer_rotary_heads(struct op_infer *infer, struct heads *x)
{
    const struct rotary *op = infer->params;
    const struct places *places = infer->data;
    if (op->heads || op->width || !places->has_start || infer->in[0]->rank != 3)
        return infer_heads(infer, 0, infer->in[0]->rank == 4 ? 0 : op->heads, x);
    struct dim size = dim_multiply(infer->arena, infer_dim(infer, places->cosines, 1), dim_of(2));
    const struct dim *dims = infer->in[0]->dims;
    *x = (struct heads){ dims[0], dim_unknown(), dims[1], size };
    return !dim_known(size) || !dim_known(dims[2]) ||
           (size.size && dims[2].size % size.size == 0) ||
           op_fail(infer, ERROR_SHAPE,
                   "the width %" PRId64 " of input 0 does not split into heads of size %" PRId64,
                   dims[2].size, size.size);
}

static bool rotary_infer(struct op_infer *infer)
{
    const struct rotary *op = infer->params;
    const struct places *places = infer->data;
    const struct fact *positions = infer->in[places->positions];
    struct heads x;
    fact_copy(infer->out[0], infer->in[0]);
    if (!infer_rotary_heads(infer, &x) || !infer_expect_type(infer, places->positions, TYPE(I64)))
        return false;
    struct dim width = op->width ? dim_of(op->width) : x.size;
    if ((dim_known(width) && width.size % 2) || dim_above(width, x.size))
        return op_fail(infer, ERROR_SHAPE, "%s elements of a head of size %s cannot turn in pairs",
                       label_dim(width).text, label_dim(x.size).text);
    struct dim pairs = dim_floor_divide(infer->arena, width, dim_of(2));
    if (!positions)
        return INFER_EXPECT_SHAPE(infer, places->cosines, x.batch, x.length, pairs) &&
               INFER_EXPECT_SHAPE(infer, places->sines, x.batch, x.length, pairs);
    struct dim rows = infer_dim(infer, places->cosines, 0);
    bool is_start =
        places->has_start && !dim_differ(fact_count(infer->arena, positions), dim_of(1));
    return INFER_EXPECT_SHAPE(infer, places->cosines, rows, pairs) &&
           INFER_EXPECT_SHAPE(infer, places->sines, rows, pairs) &&
           (is_start || INFER_EXPECT_SHAPE(infer, places->positions, x.batch, x.length));
}

static bool rotary_run(struct op_run *run)
{
    const struct rotary *op = run->params;
    const struct places *places = run->data;
    const struct value *x = run->in[0], *positions = run->in[places->positions];
    const int64_t *dims = x->shape.dims;
    struct rotation rotation = { run->in[places->cosines], run->in[places->sines], NULL,
                                 op->interleaved, x->shape.rank == 3 };
    if (!x->count)
        return run_as_view(run);
    if (positions)
        rotation.positions =
            token_positions(run, dims[0], dims[x->shape.rank - 2], positions, NULL);
    if (rotation.merged) {
        int64_t size = op->heads ? dims[2] / op->heads : 2 * rotation.cosines->shape.dims[1];
        x = op_view(run, x, SHAPE(dims[0], dims[1], dims[2] / size, size));
    }
    return op_output_set(run, 0, rotate(run, x, &rotation));
}

/* clang-format off */
#define ROTARY .name = "RotaryEmbedding", .types = TYPES_FLOAT & ~TYPE(F64), \
    .flags = OP_MAKES_OUTPUTS, OP_PARAMS(struct rotary, rotary_parse), .infer = rotary_infer, \
    .run = rotary_run, .gpu_types = GPU_FLOATS

const struct op_def rotary_ops[] = {
    { ROTARY, .since = 23, .inputs = { 3, 4 }, .same_type = INPUT(1) | INPUT(2),
      .data = &(const struct places){ 1, 2, 3, false }, .host_inputs = INPUT(3) },
    { ROTARY, .domain = DOMAIN_MICROSOFT, .since = 1, .inputs = { 4, 4 },
      .same_type = INPUT(2) | INPUT(3), .data = &(const struct places){ 2, 3, 1, true },
      .host_inputs = INPUT(1) },
    { 0 },
};
/* clang-format on */
