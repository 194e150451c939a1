/* LinearAttention and CausalConvWithState, which carry a state of fixed size from token to token.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/base/simd.h"
#include "engine/ops/attention/heads.h"

#define TYPES_STATE (TYPES_FLOAT & ~TYPE(F64))

enum { STATE = 3, DECAY, BETA };

struct linear {
    int64_t heads, kv_heads;
    int64_t state_heads, output_heads; /* several of the former may share a query and a key */
    float scale;
    bool gated, delta;
};

struct job {
    const struct linear *op;
    const struct machine *machine;
    const float *q, *k, *v, *decay, *beta;
    float *y, *state;
    float *history; /* the states after each token, or NULL */
    float *updates; /* a row for each state */
    int64_t length, key_size, value_size, decay_size, beta_count;
    float scale;
};

static bool linear_parse(struct op_parse *parse)
{
    struct linear *op = parse->params;
    enum { GATED_DELTA, GATED, DELTA };
    int rule = ATTR_CHOICE(parse, "update_rule", "gated_delta", "gated", "delta", "linear");
    op->gated = rule == GATED_DELTA || rule == GATED;
    op->delta = rule == GATED_DELTA || rule == DELTA;
    op->heads = attr_heads(parse, "q_num_heads");
    op->kv_heads = attr_heads(parse, "kv_num_heads");
    op->scale = attr_float(parse, "scale", 0);
    int64_t value_heads =
        parse->opset >= 29 ? attr_int_in(parse, "v_num_heads", 0, 0, MAX_HEADS) : 0;
    op->state_heads = value_heads ? value_heads : op->kv_heads;
    op->output_heads = value_heads ? value_heads : op->heads;
    return op_failed(parse) || !value_heads ||
           (op->heads == op->kv_heads && value_heads % op->kv_heads == 0) ||
           op_fail(parse, ERROR_ATTRIBUTE,
                   "v_num_heads is %" PRId64
                   ", so q_num_heads and kv_num_heads must be equal and divide it",
                   value_heads);
}

/* A gate has one of two widths, and is there just where the update rule needs it. */
static bool expect_gate(struct op_infer *infer, int input, bool needed, const struct heads *k,
                        struct dim other_width)
{
    struct dim width = infer_dim(infer, input, 2);
    if (needed != (infer->in[input] != NULL))
        return op_fail(infer, ERROR_ATTRIBUTE, "this update_rule %s %s (input %d)",
                       needed ? "needs" : "takes no", input == DECAY ? "decay" : "beta", input);
    return INFER_EXPECT_SHAPE(infer, input, k->batch, k->length,
                              dim_differ(width, k->count) ? other_width : width);
}

static bool linear_infer(struct op_infer *infer)
{
    const struct linear *op = infer->params;
    struct heads q, k, v;
    if (!infer_heads(infer, 0, op->heads, &q) || !infer_heads(infer, 1, op->kv_heads, &k) ||
        !infer_heads(infer, 2, op->state_heads, &v))
        return false;
    v.count = k.count; /* the attributes have settled how these go together */
    if (!infer_heads_agree(infer, &q, &k, &v))
        return false;
    k.count = dim_of(op->state_heads);
    for (int i = 0; i < 3; i++)
        if (!INFER_EXPECT_SHAPE(infer, i, q.batch, q.length, dim_unknown()))
            return false;
    FACT_SET_DIMS(infer->out[0], q.batch, q.length,
                  dim_multiply(infer->arena, dim_of(op->output_heads), v.size));
    FACT_SET_DIMS(infer->out[1], q.batch, k.count, k.size, v.size);
    if (infer->out_count > 2)
        FACT_SET_DIMS(infer->out[2], q.batch, q.length, k.count, k.size, v.size);
    if (infer->in[STATE])
        infer->out[1]->dtype = infer->out[2]->dtype = infer->in[STATE]->dtype;
    return infer_expect_type(infer, STATE, TYPES_STATE) &&
           infer_expect_shape(infer, STATE, 4, infer->out[1]->dims) &&
           expect_gate(infer, DECAY, op->gated, &k, dim_multiply(infer->arena, k.count, k.size)) &&
           expect_gate(infer, BETA, op->delta, &k, dim_of(1));
}

static double linear_cost(const struct op_infer *infer)
{
    const struct linear *op = infer->params;
    double cost = 1 + op->delta + (double)op->output_heads / (double)op->state_heads;
    for (int i = 0; i < 3; i++)
        cost *= (double)infer->in[1]->dims[i].size;
    return cost * (double)infer->in[2]->dims[2].size / (double)op->kv_heads;
}

ALWAYS_INLINE void add_scaled(float *restrict y, const float *x, float factor, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        y[i] += factor * x[i];
}

/* The state's rows, weighted by `x`. */
ALWAYS_INLINE void read_state(const struct job *job, float *y, const float *state, const float *x)
{
    memset(y, 0, (size_t)job->value_size * sizeof *y);
    for (int64_t i = 0; i < job->key_size; i++)
        add_scaled(y, state + i * job->value_size, x[i], job->value_size);
}

/* `at` counts the heads of values over all tokens. */
ALWAYS_INLINE void take_token(const struct job *job, float *state, float *update, int64_t at)
{
    int64_t size = job->value_size, group = job->op->output_heads / job->op->state_heads;
    int64_t sharers = job->op->state_heads / job->op->kv_heads;
    const float *k = job->k + at / sharers * job->key_size, *v = job->v + at * size;
    for (int64_t i = 0; job->decay && i < job->key_size; i++) {
        float kept = expf(job->decay[at * job->decay_size + i % job->decay_size]);
        for (int64_t j = 0; j < size; j++)
            state[i * size + j] *= kept;
    }
    if (job->beta) {
        float rate = job->beta[job->beta_count == 1 ? at / job->op->state_heads : at];
        read_state(job, update, state, k);
        for (int64_t j = 0; j < size; j++)
            update[j] = rate * (v[j] - update[j]);
        v = update;
    }
    for (int64_t i = 0; i < job->key_size; i++)
        add_scaled(state + i * size, v, k[i], size);
    for (int64_t head = at * group; head < (at + 1) * group; head++) {
        float *y = job->y + head * size;
        read_state(job, y, state, job->q + head / sharers * job->key_size);
        for (int64_t j = 0; j < size; j++)
            y[j] *= job->scale;
    }
    if (job->history)
        memcpy(job->history + at * job->key_size * size, state,
               (size_t)(job->key_size * size) * sizeof *state);
}

SIMD_CLONES static void follow_states(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct job *job = context;
    int64_t heads = job->op->state_heads;
    for (int64_t i = begin; i < end; i++)
        for (int64_t token = 0; token < job->length && !machine_cancelled(job->machine); token++)
            take_token(job, job->state + i * job->key_size * job->value_size,
                       job->updates + i * job->value_size,
                       (i / heads * job->length + token) * heads + i % heads);
}

static bool linear_run(struct op_run *run)
{
    const struct linear *op = run->params;
    const int64_t *dims = run->out[1]->shape.dims;
    const float *past = op_input_as(run, STATE, DTYPE_F32);
    struct job job = {
        .op = op,
        .machine = run->machine,
        .q = op_input_as(run, 0, DTYPE_F32),
        .k = op_input_as(run, 1, DTYPE_F32),
        .v = op_input_as(run, 2, DTYPE_F32),
        .decay = op_input_as(run, DECAY, DTYPE_F32),
        .beta = op_input_as(run, BETA, DTYPE_F32),
        .y = op_output_as(run, 0, DTYPE_F32),
        .state = op_output_as(run, 1, DTYPE_F32),
        .history = op_output_as(run, 2, DTYPE_F32),
        .updates = op_scratch(run, dims[0] * dims[1] * dims[3], sizeof(float)),
        .length = run->in[0]->shape.dims[1],
        .key_size = dims[2],
        .value_size = dims[3],
        .decay_size = op->gated ? run->in[DECAY]->shape.dims[2] / op->state_heads : 0,
        .beta_count = op->delta ? run->in[BETA]->shape.dims[2] : 0,
        .scale = (float)attention_scale(op->scale, dims[2]),
    };
    if (op_failed(run))
        return false;
    size_t bytes = (size_t)run->out[1]->count * sizeof(float);
    if (past)
        memcpy(job.state, past, bytes);
    else
        memset(job.state, 0, bytes);
    parallel_for(run->machine, dims[0] * dims[1], 1, follow_states, &job);
    return true;
}

struct convolution {
    int64_t dilation;
    bool swish;
};

static bool convolution_parse(struct op_parse *parse)
{
    struct convolution *op = parse->params;
    op->swish = ATTR_CHOICE(parse, "activation", "none", "silu", "swish") != 0;
    op->dilation = parse->opset >= 29 ? attr_int_in(parse, "dilation", 1, 1, INT32_MAX) : 1;
    return true;
}

static bool convolution_infer(struct op_infer *infer)
{
    const struct convolution *op = infer->params;
    struct dim batch = infer_dim(infer, 0, 0), channels = infer_dim(infer, 0, 1);
    struct dim taps = infer_dim(infer, 1, 2);
    struct dim kept = dim_multiply(infer->arena, dim_subtract(infer->arena, taps, dim_of(1)),
                                   dim_of(op->dilation));
    if (dim_is(taps, 0))
        return op_fail(infer, ERROR_SHAPE, "the kernel is empty");
    FACT_SET_DIMS(infer->out[0], batch, channels, infer_dim(infer, 0, 2));
    FACT_SET_DIMS(infer->out[1], batch, channels, kept);
    return infer_expect_rank(infer, 0, 3, 3) &&
           INFER_EXPECT_SHAPE(infer, 1, channels, dim_of(1), taps) &&
           INFER_EXPECT_SHAPE(infer, 2, channels) &&
           INFER_EXPECT_SHAPE(infer, STATE, batch, channels, kept);
}

static double convolution_cost(const struct op_infer *infer)
{
    double cost = (double)infer->in[1]->dims[2].size;
    for (int i = 0; i < 3; i++)
        cost *= (double)infer->in[0]->dims[i].size;
    return cost;
}

static bool convolution_run(struct op_run *run)
{
    const struct convolution *op = run->params;
    struct value *x = run->in[0], *past = run->in[STATE];
    int64_t kept = run->expected[1]->dims[2].size, length = x->shape.dims[2];
    const struct value *whole = past ? append_to_past(run, past, x)
                                     : APPLY(run, "Pad", x, OP_VECTOR(run, 0, 0, kept, 0, 0, 0));
    const struct value *y = x;
    if (x->count)
        y = APPLY_WITH(
            run, "Conv",
            ATTRS(INT_ATTR("group", x->shape.dims[1]), INTS_ATTR("dilations", op->dilation)), whole,
            run->in[1], run->in[2]);
    if (op->swish)
        y = APPLY(run, "Swish", y);
    return op_output_set(run, 0, y) &&
           op_output_set(run, 1,
                         APPLY(run, "Slice", whole, OP_VECTOR(run, length),
                               OP_VECTOR(run, INT64_MAX), OP_VECTOR(run, 2)));
}

/* clang-format off */
#define LINEAR_ATTENTION .name = "LinearAttention", .traits = TRAIT_EXPONENTIATES, \
    .inputs = { 3, 6 }, .types = TYPES_STATE, .same_type = ~INPUT(STATE), \
    OP_PARAMS(struct linear, linear_parse), .infer = linear_infer, .run = linear_run, \
    .cost = linear_cost

const struct op_def linear_attention_ops[] = {
    { LINEAR_ATTENTION, .since = 27, .outputs = { 2, 2 } },
    { LINEAR_ATTENTION, .since = 29, .outputs = { 2, 3 } },
    { .name = "CausalConvWithState", .since = 27, .inputs = { 2, 4 }, .outputs = { 2, 2 },
      .types = TYPES_STATE, .same_type = INPUTS_ALL, .flags = OP_MAKES_OUTPUTS,
      OP_PARAMS(struct convolution, convolution_parse), .infer = convolution_infer,
      .run = convolution_run, .cost = convolution_cost },
    { 0 },
};
/* clang-format on */
