/* The weights of onnxruntime's DynamicQuantizeLSTM: bytes of [directions, depth, width] in inputs 1
 * and 2, whose scales and zero points follow LSTM's own inputs. */
#ifndef ENGINE_OPS_RECURRENT_QUANTIZED_RECURRENT_H
#define ENGINE_OPS_RECURRENT_QUANTIZED_RECURRENT_H

#include "engine/ops/run.h"

bool quantized_weights_expect(struct op_infer *infer, int input, struct dim directions,
                              struct dim depth, struct dim width);

/* Quantises `rows` rows of `x` together, and multiplies them by one direction's weights. */
bool quantized_weights_multiply(struct op_run *run, float *product, const float *x, int64_t rows,
                                int input, int direction);

#endif
