/* What a recurrent layer computes for one sample at one step, given its matrix products. */
#ifndef ENGINE_KERNELS_ARRAY_CELLS_H
#define ENGINE_KERNELS_ARRAY_CELLS_H

#include "engine/tensor/dtype.h"

enum gate_function {
    GATE_SIGMOID,
    GATE_TANH,
    GATE_RELU,
    GATE_AFFINE,
    GATE_LEAKY_RELU,
    GATE_THRESHOLDED_RELU,
    GATE_SCALED_TANH,
    GATE_HARD_SIGMOID,
    GATE_ELU,
    GATE_SOFTSIGN,
    GATE_SOFTPLUS,
    GATE_FUNCTION_COUNT
};

struct gate_activation {
    enum gate_function function;
    float alpha, beta;
    float clip; /* bounds the argument; may be infinite */
};

/* Gates lie side by side, `hidden` elements each: an LSTM's input, output, forget and cell gate,
 * and a GRU's update, reset and hidden gate. */
struct recurrent_cell {
    enum dtype dtype; /* of every array: F32 or F64 */
    int64_t hidden;
    const struct gate_activation *activations;
    bool coupled;             /* LSTM: the forget gate is 1 - the input gate */
    bool linear_before_reset; /* GRU */
    const void *input_bias, *state_bias;
    const void *peepholes; /* LSTM; may be NULL */

    void *gates;          /* the input's product with its weights; overwritten */
    const void *products; /* the state's product with its weights */
    void *state;
    void *memory; /* LSTM: the cell state. GRU: gets the state times the reset gate. */
};

/* Each advances `state`. */
void cell_rnn(const struct recurrent_cell *cell);
void cell_lstm(const struct recurrent_cell *cell);

/* Between these two, the hidden gate's product is taken of `memory`, unless `linear_before_reset`.
 */
void cell_gru_gates(const struct recurrent_cell *cell);
void cell_gru_state(const struct recurrent_cell *cell);

#endif
