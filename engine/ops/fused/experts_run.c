/* Runs a mixture of experts. All is computed in float32, and rounded once. */
#include <math.h>
#include <string.h>

#include "engine/kernels/product/gemm.h"
#include "engine/kernels/quantized/packed_gemm.h"
#include "engine/ops/fused/experts.h"

static float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

static float activate(enum expert_activation activation, float x)
{
    const float root_2_over_pi = 0.7978845608F;
    switch (activation) {
    case EXPERT_RELU:
        return x < 0 ? 0 : x;
    case EXPERT_RELU2:
        return x < 0 ? 0 : x * x;
    case EXPERT_GELU:
    case EXPERT_GEGLU:
        return 0.5F * x * (1 + tanhf(root_2_over_pi * (x + 0.044715F * x * x * x)));
    case EXPERT_SILU:
        return x * sigmoid(x);
    default:
        return x;
    }
}

static float at_most(float x, float limit)
{
    return x > limit ? limit : x;
}

static float gated(const struct experts *op, float gate, float linear)
{
    if (op->activation != EXPERT_SWIGLU)
        return activate(op->activation, gate) * linear;
    gate = op->limit_after ? gate : at_most(gate, op->limit);
    gate *= sigmoid(op->alpha * gate);
    gate = op->limit_after ? at_most(gate, op->limit) : gate;
    return gate * (-at_most(-at_most(linear, op->limit), op->limit) + op->beta);
}

/* One expert's part of an input whose first axis is the experts'. NULL where it is omitted. */
static const struct value *part_of(const struct op_run *run, struct op_run *step, int input,
                                   int64_t expert)
{
    const struct value *all = run->in[input];
    if (!all || op_failed(step))
        return NULL;
    struct shape shape = all->shape;
    shape.dims[0] = 1;
    int64_t offset = expert * shape_product(&shape, 0, shape.rank);
    return value_lend(step->arena, tensor_view(all, &shape, offset, step->error), step->error);
}

static const float *floats_of(struct op_run *step, const struct value *tensor)
{
    const struct value *floats = op_convert(step, tensor, DTYPE_F32);
    return floats ? floats->data : NULL;
}

/* Without blocks, the zero points of all columns are packed in one row. */
static const float *column_zeros(struct op_run *step, const struct value *packed, int64_t columns,
                                 int bits)
{
    float *zeros = packed ? op_scratch(step, columns, sizeof *zeros) : NULL;
    for (int64_t i = 0; zeros && i < columns; i++)
        zeros[i] = (float)packed_code(packed->data, i, bits);
    return zeros;
}

/* y += x times the quantised weights of one layer. */
static bool add_packed_product(const struct op_run *run, struct op_run *step, int layer,
                               int64_t expert, const struct value *x, struct value *y)
{
    const struct experts *op = run->params;
    const struct expert_inputs *inputs = expert_inputs(run->data, layer);
    const struct value *weights = part_of(run, step, inputs->weights, expert);
    const struct value *zeros = part_of(run, step, inputs->zeros, expert);
    const struct shape *scales = &run->in[inputs->scales]->shape;
    bool blocked = scales->rank == 3;
    struct packed_gemm gemm = { DTYPE_F32, x->shape.dims[0], x->data, .c = y->data };
    gemm.b = (struct packed_matrix){
        .bits = op->bits[layer],
        .depth = x->shape.dims[1],
        .columns = y->shape.dims[1],
        .block_size = blocked ? x->shape.dims[1] / scales->dims[2] : x->shape.dims[1],
        .blocks = blocked ? scales->dims[2] : 1,
        .bytes = weights ? weights->data : NULL,
        .scales = floats_of(step, part_of(run, step, inputs->scales, expert)),
        .packed_zeros = zeros && blocked ? zeros->data : NULL,
        .zeros = blocked ? NULL : column_zeros(step, zeros, y->shape.dims[1], op->bits[layer]),
    };
    if (op_failed(step))
        return false;
    bool rounds = blocked && run->in[0]->dtype != DTYPE_F64 && packed_gemm_has_int8(&gemm) &&
                  (gemm.b.bits == 8 || (gemm.b.bits == 4 && op->accuracy == ACCURACY_INT8));
    return (rounds ? packed_gemm_int8 : packed_gemm_run)(step->machine, &gemm, step->error);
}

static const struct value *apply_layer(const struct op_run *run, struct op_run *step, int layer,
                                       int64_t expert, const struct value *x)
{
    const struct expert_inputs *inputs = expert_inputs(run->data, layer);
    if (!x || !run->in[inputs->weights])
        return NULL;
    int64_t rows = x->shape.dims[0], columns = run->in[inputs->weights]->shape.dims[1];
    const float *bias = floats_of(step, part_of(run, step, inputs->bias, expert));
    struct value *y = op_tensor(step, DTYPE_F32, SHAPE(rows, columns));
    for (int64_t i = 0; y && i < y->count; i++)
        ((float *)y->data)[i] = bias ? bias[i % columns] : 0;
    if (!y || !y->count || !x->count)
        return y;
    if (run->in[inputs->scales])
        return add_packed_product(run, step, layer, expert, x, y) ? y : NULL;
    const float *weights = floats_of(step, part_of(run, step, inputs->weights, expert));
    struct gemm gemm =
        gemm_dense(DTYPE_F32, rows, columns, x->shape.dims[1], x->data, weights, y->data);
    gemm.b = (struct matrix){ weights, gemm.k, true, NULL };
    gemm.beta = 1;
    return weights && gemm_run(step->machine, &gemm, step->error) ? y : NULL;
}

static const struct value *apply_expert(const struct op_run *run, struct op_run *step,
                                        int64_t expert, const struct value *x)
{
    const struct experts *op = run->params;
    const struct value *first = apply_layer(run, step, FC1, expert, x);
    const struct value *third = apply_layer(run, step, FC3, expert, x);
    if (!first)
        return NULL;
    int64_t width = first->shape.dims[1] / (op->fusion ? 2 : 1);
    struct value *hidden = op_tensor(step, DTYPE_F32, SHAPE(x->shape.dims[0], width));
    const float *in = first->data;
    for (int64_t i = 0; hidden && i < hidden->count; i++) {
        int64_t gate = op->fusion == FUSED_INTERLEAVED ? 2 * i : i + i / width * width;
        ((float *)hidden->data)[i] =
            op->fusion ? gated(op, in[gate], in[gate + (op->fusion == FUSED_HALVES ? width : 1)])
            : third    ? gated(op, in[i], ((const float *)third->data)[i])
                       : activate(op->activation, in[i]);
    }
    return apply_layer(run, step, FC2, expert, hidden);
}

/* Sets one token's weights, and marks its experts. Of equal scores the later wins, as it does in
 * onnxruntime; and a NaN wins, so that it shows. */
static void route(const struct op_run *run, const float *scores, const float *given, bool *chosen,
                  float *weights)
{
    const struct experts *op = run->params;
    int64_t count = run->in[ROUTER]->shape.dims[1];
    float peak = 0, all = 0, kept = 0;
    memset(chosen, 0, (size_t)count * sizeof *chosen);
    for (int64_t rank = 0; rank < op->chosen; rank++) {
        int64_t best = -1;
        for (int64_t i = 0; i < count; i++)
            if (!chosen[i] && (best < 0 || scores[i] >= scores[best] || isnan(scores[i])))
                best = i;
        chosen[best] = true;
        peak = rank ? peak : scores[best];
    }
    for (int64_t i = 0; i < count; i++) {
        weights[i] = given ? given[i] : expf(scores[i] - peak);
        all += weights[i];
        kept += chosen[i] ? weights[i] : 0;
    }
    /* On onnxruntime's CPU, QMoE's softmax is over the chosen experts, whatever it is told. */
    bool normalizes = op->normalizes || (op->bits[FC1] && !given);
    float sum = normalizes ? kept : given ? 1 : all;
    for (int64_t i = 0; i < count; i++)
        weights[i] = sum != 0 ? weights[i] / sum : 0;
}

struct mixture {
    int64_t tokens, experts, width;
    const float *x;
    float *y;
    bool *chosen;   /* [tokens, experts] */
    float *weights; /* likewise */
};

static void add_expert(const struct op_run *run, const struct mixture *mixture, int64_t expert)
{
    const int64_t width = mixture->width;
    int64_t count = 0;
    for (int64_t token = 0; token < mixture->tokens; token++)
        count += mixture->chosen[token * mixture->experts + expert];
    if (!count)
        return;
    struct arena arena = { 0 }; /* so that only one expert's weights are converted at a time */
    struct op_run step = { .machine = run->machine, .arena = &arena, .error = run->error };
    int64_t *tokens = op_scratch(&step, count, sizeof *tokens);
    struct value *x = op_tensor(&step, DTYPE_F32, SHAPE(count, width));
    for (int64_t token = 0, row = 0; x && row < count; token++) {
        if (!mixture->chosen[token * mixture->experts + expert])
            continue;
        memcpy(tensor_at(x, row * width), mixture->x + token * width,
               (size_t)width * sizeof(float));
        tokens[row++] = token;
    }
    const struct value *y = apply_expert(run, &step, expert, x);
    for (int64_t row = 0; y && row < count; row++) {
        float weight = mixture->weights[tokens[row] * mixture->experts + expert];
        for (int64_t i = 0; i < width; i++)
            mixture->y[tokens[row] * width + i] +=
                weight * ((const float *)y->data)[row * width + i];
    }
    arena_free(&arena);
}

bool experts_run(struct op_run *run)
{
    const struct value *router = run->in[ROUTER];
    const float *scores = op_input_as(run, ROUTER, DTYPE_F32);
    const float *given = op_input_as(run, ROUTER_WEIGHTS, DTYPE_F32);
    const struct mixture mixture = {
        .tokens = router->shape.dims[0],
        .experts = router->shape.dims[1],
        .width = run->in[0]->count / router->shape.dims[0],
        .x = op_input_as(run, 0, DTYPE_F32),
        .y = op_output_as(run, 0, DTYPE_F32),
        .chosen = op_scratch(run, router->count, sizeof(bool)),
        .weights = op_scratch(run, router->count, sizeof(float)),
    };
    if (op_failed(run))
        return false;
    memset(mixture.y, 0, (size_t)run->in[0]->count * sizeof(float));
    for (int64_t at = 0; at < router->count; at += mixture.experts)
        route(run, scores + at, given ? given + at : NULL, mixture.chosen + at,
              mixture.weights + at);
    for (int64_t expert = 0; expert < mixture.experts && !op_failed(run); expert++)
        add_expert(run, &mixture, expert);
    return !op_failed(run);
}
