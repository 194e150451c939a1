/* RNN, GRU and LSTM: one driver around three kinds of cell. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "engine/kernels/array/cells.h"
#include "engine/kernels/product/gemm.h"
#include "engine/kernels/product/panels.h"
#include "engine/ops/recurrent/quantized_recurrent.h"

enum { X, W, R, BIAS, LENGTHS, INITIAL_STATE, INITIAL_MEMORY, PEEPHOLES };
enum { Y, FINAL_STATE, FINAL_MEMORY };

enum { MOST_GATES = 4, FEW_SAMPLES = 16, FEW_STEPS = 3 };

enum kind { RNN, GRU, LSTM };
enum direction { FORWARD, REVERSE, BIDIRECTIONAL };

static const struct {
    int gates, functions;
    enum gate_function defaults[3];
} kinds[] = {
    [RNN] = { 1, 1, { GATE_TANH } },
    [GRU] = { 3, 2, { GATE_SIGMOID, GATE_TANH } },
    [LSTM] = { 4, 3, { GATE_SIGMOID, GATE_TANH, GATE_TANH } },
};

static const struct {
    const char *name;
    int parameters; /* alpha, or alpha and beta */
    float alpha, beta;
} functions[GATE_FUNCTION_COUNT] = {
    [GATE_SIGMOID] = { .name = "Sigmoid" },
    [GATE_TANH] = { .name = "Tanh" },
    [GATE_RELU] = { .name = "Relu" },
    [GATE_AFFINE] = { "Affine", 2, 1, 0 },
    [GATE_LEAKY_RELU] = { "LeakyRelu", 1, 0.01F, 0 },
    [GATE_THRESHOLDED_RELU] = { "ThresholdedRelu", 1, 1, 0 },
    [GATE_SCALED_TANH] = { "ScaledTanh", 2, 1, 1 },
    [GATE_HARD_SIGMOID] = { "HardSigmoid", 2, 0.2F, 0.5F },
    [GATE_ELU] = { "Elu", 1, 1, 0 },
    [GATE_SOFTSIGN] = { .name = "Softsign" },
    [GATE_SOFTPLUS] = { .name = "Softplus" },
};

struct recurrent {
    enum kind kind;
    enum direction direction;
    int directions, gates;
    int64_t hidden; /* 0 where only the weights tell */
    bool batch_first, coupled, linear_before_reset;
    bool quantized; /* onnxruntime's DynamicQuantizeLSTM */
    struct gate_activation activations[2][3];
};

static bool find_function(struct op_parse *parse, const char *name, enum gate_function *found)
{
    for (*found = 0; *found < GATE_FUNCTION_COUNT; ++*found)
        if (strcasecmp(functions[*found].name, name) == 0)
            return true;
    error_set(parse->error, ERROR_ATTRIBUTE, "the activation \"%s\" must be one of", name);
    for (int i = 0; i < GATE_FUNCTION_COUNT; i++)
        error_append(parse->error, "%s %s", i ? "," : "", functions[i].name);
    return false;
}

static float take_next(struct floats *list, float fallback)
{
    if (!list->count)
        return fallback;
    list->count--;
    return *list->items++;
}

/* Only a function that has an alpha or a beta takes the next from their lists. */
static bool parse_activations(struct op_parse *parse, struct recurrent *op)
{
    struct strings names = attr_strings(parse, "activations");
    struct floats alphas = attr_floats(parse, "activation_alpha");
    struct floats betas = attr_floats(parse, "activation_beta");
    float clip = attr_given(parse, "clip") ? attr_float(parse, "clip", 0) : INFINITY;
    int each = kinds[op->kind].functions, count = each * op->directions;
    if (!(clip > 0))
        return op_fail(parse, ERROR_ATTRIBUTE, "the attribute clip is %g, and must be above 0",
                       clip);
    /* RNN's own default names two, whatever the direction. */
    if (names.count && names.count != count && !(op->kind == RNN && names.count == 2))
        return op_fail(parse, ERROR_ATTRIBUTE, "it has %s, and takes %d",
                       label_plural(names.count, "activation").text, count);
    for (int i = 0; i < count; i++) {
        enum gate_function function = kinds[op->kind].defaults[i % each];
        if (names.count && !find_function(parse, names.items[i].bytes, &function))
            return false;
        int parameters = functions[function].parameters;
        op->activations[i / each][i % each] = (struct gate_activation){
            .function = function,
            .alpha = parameters > 0 ? take_next(&alphas, functions[function].alpha) : 0,
            .beta = parameters > 1 ? take_next(&betas, functions[function].beta) : 0,
            .clip = clip,
        };
    }
    return true;
}

static bool recurrent_parse(struct op_parse *parse)
{
    struct recurrent *op = parse->params;
    op->kind = *(const enum kind *)parse->data;
    op->gates = kinds[op->kind].gates;
    op->quantized = strcmp(parse->node->domain, DOMAIN_MICROSOFT) == 0;
    op->direction =
        (enum direction)ATTR_CHOICE(parse, "direction", "forward", "reverse", "bidirectional");
    op->directions = op->direction == BIDIRECTIONAL ? 2 : 1;
    if (attr_given(parse, "hidden_size"))
        op->hidden = attr_int_in(parse, "hidden_size", 0, 1, INT32_MAX);
    op->batch_first = parse->opset >= 14 && attr_int_in(parse, "layout", 0, 0, 1);
    op->coupled = op->kind == LSTM && attr_flag(parse, "input_forget", false);
    op->linear_before_reset = op->kind == GRU && attr_flag(parse, "linear_before_reset", false);
    return parse_activations(parse, op);
}

static struct dim axis_of(const struct fact *fact, int axis)
{
    return fact->rank == 3 ? fact->dims[axis] : dim_unknown();
}

static bool expect_weights(struct op_infer *infer, int input, struct dim width, struct dim depth)
{
    const struct recurrent *op = infer->params;
    struct dim directions = dim_of(op->directions);
    return op->quantized ? quantized_weights_expect(infer, input, directions, depth, width)
                         : INFER_EXPECT_SHAPE(infer, input, directions, width, depth);
}

static bool recurrent_infer(struct op_infer *infer)
{
    const struct recurrent *op = infer->params;
    const struct fact *x = infer->in[X];
    if (!INFER_EXPECT_PRESENT(infer, X, W, R))
        return false;
    struct dim steps = axis_of(x, op->batch_first), batch = axis_of(x, !op->batch_first);
    struct dim directions = dim_of(op->directions);
    struct dim hidden = op->hidden ? dim_of(op->hidden) : axis_of(infer->in[R], 2 - op->quantized);
    struct dim width = dim_multiply(infer->arena, dim_of(op->gates), hidden);
    struct dim state[] = { op->batch_first ? batch : directions,
                           op->batch_first ? directions : batch, hidden };
    if (op->batch_first)
        FACT_SET_DIMS(infer->out[Y], batch, steps, directions, hidden);
    else
        FACT_SET_DIMS(infer->out[Y], steps, directions, batch, hidden);
    fact_set_dims(infer->out[FINAL_STATE], 3, state);
    fact_set_dims(infer->out[FINAL_MEMORY], 3, state);
    return infer_expect_rank(infer, X, 3, 3) && infer_expect_rank(infer, R, 3, 3) &&
           expect_weights(infer, W, width, axis_of(x, 2)) &&
           expect_weights(infer, R, width, hidden) &&
           INFER_EXPECT_SHAPE(infer, BIAS, directions, dim_add(infer->arena, width, width)) &&
           infer_expect_type(infer, LENGTHS, TYPES_INDEX) &&
           INFER_EXPECT_SHAPE(infer, LENGTHS, batch) &&
           infer_expect_shape(infer, INITIAL_STATE, 3, state) &&
           infer_expect_shape(infer, INITIAL_MEMORY, 3, state) &&
           INFER_EXPECT_SHAPE(infer, PEEPHOLES, directions,
                              dim_multiply(infer->arena, dim_of(3), hidden));
}

static double recurrent_cost(const struct op_infer *infer)
{
    const struct dim *x = infer->in[X]->dims, *r = infer->in[R]->dims;
    int turned = ((const struct recurrent *)infer->params)->quantized;
    return (double)x[0].size * (double)x[1].size * (double)r[0].size * (double)r[1 + turned].size *
           ((double)x[2].size + (double)r[2 - turned].size);
}

static void recurrent_describe(const struct op_infer *infer, struct text *text)
{
    const struct recurrent *op = infer->params;
    static const char *const arrows[] = { "->", "<-", "<->" };
    if (op->hidden)
        text_printf(text, "%" PRId64 " ", op->hidden);
    text_add(text, arrows[op->direction]);
}

struct layer {
    struct op_run *run;
    const struct recurrent *op;
    enum dtype dtype;
    int64_t steps, batch, features, hidden, width; /* `width` is of all gates */
    const int64_t *lengths;                        /* may be NULL */
    const void *x, *w, *r, *bias, *peepholes, *initial[2];
    void *y, *final[2];

    /* One direction's. */
    int direction;
    void *gates;                      /* [rows of x, width] */
    void *products;                   /* [batch, width] */
    void *states[2];                  /* [batch, hidden]: the state, and the cells' memory */
    struct panels panels[MOST_GATES]; /* each gate's recurrent weights, where that repays */

    int64_t step;
    void (*advance)(const struct recurrent_cell *cell);
};

static void *row_at(const struct layer *layer, const void *base, int64_t row, int64_t size)
{
    return base ? (char *)base + (size_t)(row * size) * dtype_size(layer->dtype) : NULL;
}

/* Copies a row of `hidden` elements, or zeros in place of a `source` of NULL. */
static void copy_row(const struct layer *layer, void *target, int64_t target_row,
                     const void *source, int64_t source_row)
{
    size_t bytes = (size_t)layer->hidden * dtype_size(layer->dtype);
    if (target && source)
        memcpy(row_at(layer, target, target_row, layer->hidden),
               row_at(layer, source, source_row, layer->hidden), bytes);
    else if (target)
        memset(row_at(layer, target, target_row, layer->hidden), 0, bytes);
}

static int64_t length_of(const struct layer *layer, int64_t sample)
{
    return layer->lengths ? layer->lengths[sample] : layer->steps;
}

/* Past a sample's length its state rests, so that the reverse direction starts at its own end. */
static void advance_samples(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct layer *layer = context;
    const struct recurrent *op = layer->op;
    int direction = layer->direction;
    struct recurrent_cell cell = {
        .dtype = layer->dtype,
        .hidden = layer->hidden,
        .activations = op->activations[direction],
        .coupled = op->coupled,
        .linear_before_reset = op->linear_before_reset,
        .input_bias = row_at(layer, layer->bias, 2 * direction, layer->width),
        .state_bias = row_at(layer, layer->bias, 2 * direction + 1, layer->width),
        .peepholes = row_at(layer, layer->peepholes, 3 * direction, layer->hidden),
    };
    for (int64_t i = begin; i < end; i++) {
        int64_t row =
            op->batch_first ? i * layer->steps + layer->step : layer->step * layer->batch + i;
        cell.gates = row_at(layer, layer->gates, row, layer->width);
        cell.products = row_at(layer, layer->products, i, layer->width);
        cell.state = row_at(layer, layer->states[0], i, layer->hidden);
        cell.memory = row_at(layer, layer->states[1], i, layer->hidden);
        bool active = layer->step < length_of(layer, i);
        if (active)
            layer->advance(&cell);
        row = op->batch_first ? row * op->directions + direction
                              : (layer->step * op->directions + direction) * layer->batch + i;
        copy_row(layer, layer->y, row, active ? cell.state : NULL, 0);
    }
}

static void advance_cells(struct layer *layer, void (*advance)(const struct recurrent_cell *cell))
{
    layer->advance = advance;
    parallel_for(layer->run->machine, layer->batch, parallel_tile(4 * layer->width),
                 advance_samples, layer);
}

/* The product of `states` with the recurrent weights of `count` gates from `first` on. */
static bool multiply_states(struct layer *layer, const void *states, int first, int count)
{
    int64_t hidden = layer->hidden;
    if (layer->op->quantized)
        return quantized_weights_multiply(layer->run, layer->products, states, layer->batch, R,
                                          layer->direction);
    if (layer->panels[0].data) {
        for (int gate = first; gate < first + count; gate++)
            panels_multiply(layer->run->machine, row_at(layer, layer->products, gate, hidden),
                            layer->width, states, layer->batch, &layer->panels[gate]);
        return true;
    }
    struct gemm gemm = gemm_dense(layer->dtype, layer->batch, count * hidden, hidden, states, NULL,
                                  row_at(layer, layer->products, first, hidden));
    gemm.b = (struct matrix){
        .data = row_at(layer, layer->r, layer->direction * layer->width + first * hidden, hidden),
        .stride = hidden,
        .transposed = true,
    };
    gemm.c_stride = layer->width;
    return gemm_run(layer->run->machine, &gemm, layer->run->error);
}

static bool take_step(struct layer *layer)
{
    const struct recurrent *op = layer->op;
    bool reset_first = op->kind == GRU && !op->linear_before_reset;
    if (!multiply_states(layer, layer->states[0], 0, reset_first ? 2 : op->gates))
        return false;
    if (op->kind == GRU)
        advance_cells(layer, cell_gru_gates);
    if (reset_first && !multiply_states(layer, layer->states[1], 2, 1))
        return false;
    advance_cells(layer, op->kind == GRU    ? cell_gru_state
                         : op->kind == LSTM ? cell_lstm
                                            : cell_rnn);
    return !machine_cancelled(layer->run->machine);
}

static int64_t state_row(const struct layer *layer, int64_t sample)
{
    return layer->op->batch_first ? sample * layer->op->directions + layer->direction
                                  : layer->direction * layer->batch + sample;
}

static bool pack_weights(struct layer *layer)
{
    int64_t hidden = layer->hidden;
    if (layer->dtype != DTYPE_F32 || layer->batch > FEW_SAMPLES || layer->steps <= FEW_STEPS)
        return true;
    for (int gate = 0; gate < layer->op->gates; gate++) {
        struct panels *panels = &layer->panels[gate];
        if (!panels->data)
            *panels = (struct panels){
                hidden, hidden, op_scratch(layer->run, panels_size(hidden, hidden), sizeof(float))
            };
        if (!panels->data)
            return false;
        panels_pack(
            layer->run->machine, panels,
            row_at(layer, layer->r, layer->direction * layer->op->gates + gate, hidden * hidden));
    }
    return true;
}

static bool multiply_inputs(struct layer *layer)
{
    if (layer->op->quantized)
        return quantized_weights_multiply(layer->run, layer->gates, layer->x,
                                          layer->steps * layer->batch, W, layer->direction);
    struct gemm gemm = gemm_dense(layer->dtype, layer->steps * layer->batch, layer->width,
                                  layer->features, layer->x, NULL, layer->gates);
    gemm.b = (struct matrix){
        .data = row_at(layer, layer->w, layer->direction * layer->width, layer->features),
        .stride = layer->features,
        .transposed = true,
    };
    return gemm_run(layer->run->machine, &gemm, layer->run->error) && pack_weights(layer);
}

static bool run_direction(struct layer *layer)
{
    if (!multiply_inputs(layer))
        return false;
    for (int64_t i = 0; i < 2 * layer->batch; i++)
        copy_row(layer, layer->states[i % 2], i / 2, layer->initial[i % 2],
                 state_row(layer, i / 2));

    bool reverse = layer->op->direction == REVERSE || layer->direction;
    for (int64_t i = 0; i < layer->steps; i++) {
        layer->step = reverse ? layer->steps - 1 - i : i;
        if (!take_step(layer))
            return false;
    }
    /* A sample of no steps has no last output, and gives zeros like the rest of its padding. */
    for (int64_t i = 0; i < 2 * layer->batch; i++)
        copy_row(layer, layer->final[i % 2], state_row(layer, i / 2),
                 length_of(layer, i / 2) ? layer->states[i % 2] : NULL, i / 2);
    return true;
}

static void *zeros(struct op_run *run, enum dtype dtype, const struct shape *shape)
{
    struct value *tensor = op_tensor(run, dtype, shape);
    return tensor ? memset(tensor->data, 0, value_bytes(tensor)) : NULL;
}

static bool recurrent_run(struct op_run *run)
{
    const struct recurrent *op = run->params;
    const int64_t *x = run->in[X]->shape.dims, *r = run->in[R]->shape.dims;
    int64_t width = r[1 + op->quantized], hidden = r[2 - op->quantized];
    enum dtype dtype = dtype_compute(run->in[X]->dtype);
    int64_t batch = x[!op->batch_first];
    struct layer layer = {
        .run = run,
        .op = op,
        .dtype = dtype,
        .steps = x[op->batch_first],
        .batch = batch,
        .features = x[2],
        .hidden = hidden,
        .width = width,
        .lengths = op_input_as(run, LENGTHS, DTYPE_I64),
        .x = op_input_as(run, X, dtype),
        .w = op->quantized ? NULL : op_input_as(run, W, dtype),
        .r = op->quantized ? NULL : op_input_as(run, R, dtype),
        .bias = run->in[BIAS] ? op_input_as(run, BIAS, dtype) : zeros(run, dtype, SHAPE(4, width)),
        .peepholes = op_input_as(run, PEEPHOLES, dtype),
        .initial = { op_input_as(run, INITIAL_STATE, dtype),
                     op_input_as(run, INITIAL_MEMORY, dtype) },
        .y = op_output_as(run, Y, dtype),
        .final = { op_output_as(run, FINAL_STATE, dtype), op_output_as(run, FINAL_MEMORY, dtype) },
        .gates = op_scratch(run, x[0] * x[1], (size_t)width * dtype_size(dtype)),
        .products = zeros(run, dtype, SHAPE(batch, width)),
        .states = { zeros(run, dtype, SHAPE(batch, hidden)),
                    zeros(run, dtype, SHAPE(batch, hidden)) },
    };
    if (op_failed(run))
        return false;
    for (int64_t i = 0; i < batch; i++)
        if (length_of(&layer, i) < 0 || length_of(&layer, i) > layer.steps)
            return op_fail_element(run, ERROR_INDEX, LENGTHS, i,
                                   "and a length must be from 0 to %" PRId64, layer.steps);
    for (; layer.direction < op->directions; layer.direction++)
        if (!run_direction(&layer))
            return false;
    return true;
}

/* clang-format off */
#define RECURRENT(op, most_inputs, most_outputs) \
    { .name = #op, .since = 1, .inputs = { 3, most_inputs }, .outputs = { 0, most_outputs }, \
      .types = TYPES_FLOAT, .same_type = ~INPUT(LENGTHS), .data = &(const enum kind){ op }, \
      OP_PARAMS(struct recurrent, recurrent_parse), .infer = recurrent_infer, \
      .run = recurrent_run, .cost = recurrent_cost, .describe = recurrent_describe }

const struct op_def recurrent_ops[] = {
    RECURRENT(RNN, 6, 2),
    RECURRENT(GRU, 6, 2),
    RECURRENT(LSTM, 8, 3),
    { .name = "DynamicQuantizeLSTM", .traits = TRAIT_QUANTIZED,
      .domain = DOMAIN_MICROSOFT, .since = 1, .inputs = { 12, 12 },
      .outputs = { 0, 3 }, .types = TYPE(F32), .flags = OP_GAPS, .data = &(const enum kind){ LSTM },
      .same_type = INPUT(BIAS) | INPUT(INITIAL_STATE) | INPUT(INITIAL_MEMORY) | INPUT(PEEPHOLES),
      OP_PARAMS(struct recurrent, recurrent_parse), .infer = recurrent_infer,
      .run = recurrent_run, .cost = recurrent_cost, .describe = recurrent_describe },
    { 0 },
};
/* clang-format on */
