/* The loops of cells.c, which each_real.h compiles for each `real`. */

ALWAYS_INLINE real TYPED(sigmoid)(real x)
{
    real small = TYPED(exp_raised)(-fabs(x));
    return (x > 0 ? EXP_RAISED_BY : small) / (EXP_RAISED_BY + small);
}

#define EACH(expression) \
    for (int64_t i = 0; i < count; i++) { \
        const real x = values[i]; \
        values[i] = (expression); \
    }

/* clang-format off */
CLONES static void TYPED(activate)(const struct gate_activation *how, real *values, int64_t count)
{
    const real alpha = how->alpha, beta = how->beta, clip = how->clip;
    if (clip < INFINITY)
        EACH(x < -clip ? -clip : x > clip ? clip : x)
    switch (how->function) {
    case GATE_SIGMOID: EACH(TYPED(sigmoid)(x)) break;
    case GATE_TANH: EACH(tanh(x)) break;
    case GATE_RELU: EACH(x < 0 ? 0 : x) break;
    case GATE_AFFINE: EACH(alpha * x + beta) break;
    case GATE_LEAKY_RELU: EACH(x < 0 ? alpha * x : x) break;
    case GATE_THRESHOLDED_RELU: EACH(x < alpha ? 0 : x) break;
    case GATE_SCALED_TANH: EACH(alpha * tanh(beta * x)) break;
    case GATE_HARD_SIGMOID:
        EACH(alpha * x + beta)
        EACH(x < 0 ? 0 : x > 1 ? 1 : x)
        break;
    case GATE_ELU: EACH(x < 0 ? alpha * expm1(x) : x) break;
    case GATE_SOFTSIGN: EACH(x / (1 + fabs(x))) break;
    default: EACH((x > 0 ? x : 0) + log1p(exp(-fabs(x))))
    }
}
/* clang-format on */

#undef EACH

/* Adds the state's product and both biases to the first `count` elements of the gates. */
ALWAYS_INLINE real *TYPED(sum_gates)(const struct recurrent_cell *cell, int64_t count)
{
    real *restrict gates = cell->gates;
    const real *products = cell->products, *first = cell->input_bias, *second = cell->state_bias;
    for (int64_t i = 0; i < count; i++)
        gates[i] += products[i] + (first[i] + second[i]);
    return gates;
}

CLONES static void TYPED(rnn)(const struct recurrent_cell *cell)
{
    memcpy(cell->state, TYPED(sum_gates)(cell, cell->hidden), (size_t)cell->hidden * sizeof(real));
    TYPED(activate)(&cell->activations[0], cell->state, cell->hidden);
}

CLONES static void TYPED(lstm)(const struct recurrent_cell *cell)
{
    int64_t count = cell->hidden;
    real *input = TYPED(sum_gates)(cell, 4 * count), *output = input + count;
    real *forget = output + count, *candidate = forget + count;
    real *restrict memory = cell->memory, *state = cell->state;
    const real *peepholes = cell->peepholes;
    for (int64_t i = 0; peepholes && i < count; i++) {
        input[i] += peepholes[i] * memory[i];
        forget[i] += peepholes[2 * count + i] * memory[i];
    }
    TYPED(activate)(&cell->activations[0], input, count);
    if (cell->coupled)
        for (int64_t i = 0; i < count; i++)
            forget[i] = 1 - input[i];
    else
        TYPED(activate)(&cell->activations[0], forget, count);
    TYPED(activate)(&cell->activations[1], candidate, count);
    for (int64_t i = 0; i < count; i++)
        state[i] = memory[i] = forget[i] * memory[i] + input[i] * candidate[i];
    for (int64_t i = 0; peepholes && i < count; i++)
        output[i] += peepholes[count + i] * memory[i];
    TYPED(activate)(&cell->activations[0], output, count);
    TYPED(activate)(&cell->activations[2], state, count);
    for (int64_t i = 0; i < count; i++)
        state[i] *= output[i];
}

CLONES static void TYPED(gru_gates)(const struct recurrent_cell *cell)
{
    int64_t count = cell->hidden;
    real *gates = TYPED(sum_gates)(cell, 2 * count), *restrict memory = cell->memory;
    const real *state = cell->state;
    TYPED(activate)(&cell->activations[0], gates, 2 * count);
    for (int64_t i = 0; i < count; i++)
        memory[i] = gates[count + i] * state[i];
}

CLONES static void TYPED(gru_state)(const struct recurrent_cell *cell)
{
    int64_t count = cell->hidden;
    const real *update = cell->gates, *reset = update + count;
    const real *products = (const real *)cell->products + 2 * count;
    const real *input_bias = (const real *)cell->input_bias + 2 * count;
    const real *state_bias = (const real *)cell->state_bias + 2 * count;
    real *candidate = (real *)cell->gates + 2 * count, *restrict state = cell->state;
    if (cell->linear_before_reset)
        for (int64_t i = 0; i < count; i++)
            candidate[i] += reset[i] * (products[i] + state_bias[i]) + input_bias[i];
    else
        for (int64_t i = 0; i < count; i++)
            candidate[i] += products[i] + state_bias[i] + input_bias[i];
    TYPED(activate)(&cell->activations[1], candidate, count);
    for (int64_t i = 0; i < count; i++)
        state[i] = (1 - update[i]) * candidate[i] + update[i] * state[i];
}
