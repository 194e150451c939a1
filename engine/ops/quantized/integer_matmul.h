/* The product of quantised matrices, for the operators that contain one. */
#ifndef ENGINE_OPS_QUANTIZED_INTEGER_MATMUL_H
#define ENGINE_OPS_QUANTIZED_INTEGER_MATMUL_H

#include "engine/kernels/gpu/quantized_jobs.h"
#include "engine/ops/quantized/quantize.h"

/* One side of a product. `scale` and `zero` hold one element, or one for each row of the left side
 * or each column of the right. A zero point may be NULL. */
struct factor {
    struct value *bytes, *scale, *zero;
};

/* Checks such a scale or zero point of a left or a right side. */
bool infer_expect_per_line(struct op_infer *infer, int input, int matrix, bool left);

/* The product as float32, in `shape`, which is what MatMul would give. */
struct value *scaled_product(struct op_run *run, struct factor a, struct factor b,
                             const struct shape *shape);

/* A zero point, or NULL for 0, broadcast to `shape`. */
const int16_t *zero_points(struct op_run *run, const struct value *zero, const struct shape *shape);

/* A side of bytes as a GPU's job takes it. Its zero point is single, or broadcasts to `lines`. */
struct byte_factor factor_on_gpu(struct op_run *run, struct factor side, const struct shape *lines);

#endif
