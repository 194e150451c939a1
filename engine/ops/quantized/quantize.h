/* Linear quantisation: the checks and steps that all quantised operators share. */
#ifndef ENGINE_OPS_QUANTIZED_QUANTIZE_H
#define ENGINE_OPS_QUANTIZED_QUANTIZE_H

#include "engine/ops/run.h"

/* A scale of one element serves the whole tensor. */
struct quantize {
    int64_t axis;
    int64_t block_size;   /* 0 for one scale per position along `axis` */
    enum dtype output;    /* DTYPE_UNKNOWN where the inputs decide */
    enum dtype precision; /* of the division; DTYPE_UNKNOWN for the scale's */
    bool saturate;
};

#define TYPES_BYTE (TYPE(I8) | TYPE(U8))
#define TYPES_FLOAT8 (TYPE(F8E4M3FN) | TYPE(F8E4M3FNUZ) | TYPE(F8E5M2) | TYPE(F8E5M2FNUZ))

/* Checks that a zero point, where there is one, has the type of the input that it belongs to. */
bool infer_expect_zero_point(struct op_infer *infer, int zero_point, int input);

/* The same for a scale of one element, followed by such a zero point. */
bool infer_expect_per_tensor(struct op_infer *infer, int scale, int input);

/* Fills `out` with x * factor + zero, rounded and saturated. All three broadcast to it. */
bool requantize(struct op_run *run, struct value *out, const struct value *x,
                const struct value *factor, const struct value *zero);

/* (x - zero) * scale as float32. The two broadcast to `x`, and `zero` may be NULL. */
struct value *dequantized(struct op_run *run, const struct value *x, const struct value *scale,
                          const struct value *zero);

/* A tensor of one element as a scalar; any other, and NULL, as it is. */
struct value *scalar_if_single(struct op_run *run, struct value *tensor);

#endif
