#include "engine/kernels/array/cells.h"

#include "engine/kernels/exponential.h"
#include "engine/kernels/vector_math.h"

#include <tgmath.h>

#define LOOPS "engine/kernels/array/cells_loops.h"
#include "engine/kernels/each_real.h"

void cell_rnn(const struct recurrent_cell *cell)
{
    (cell->dtype == DTYPE_F32 ? rnn_f32 : rnn_f64)(cell);
}

void cell_lstm(const struct recurrent_cell *cell)
{
    (cell->dtype == DTYPE_F32 ? lstm_f32 : lstm_f64)(cell);
}

void cell_gru_gates(const struct recurrent_cell *cell)
{
    (cell->dtype == DTYPE_F32 ? gru_gates_f32 : gru_gates_f64)(cell);
}

void cell_gru_state(const struct recurrent_cell *cell)
{
    (cell->dtype == DTYPE_F32 ? gru_state_f32 : gru_state_f64)(cell);
}
