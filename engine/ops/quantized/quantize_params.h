/* The attributes of QuantizeLinear and DequantizeLinear, which a device plug-in reads too. */
#ifndef ENGINE_OPS_QUANTIZED_QUANTIZE_PARAMS_H
#define ENGINE_OPS_QUANTIZED_QUANTIZE_PARAMS_H

#include "engine/tensor/dtype.h"

/* A scale of one element serves the whole tensor. */
struct quantize {
    int64_t axis;
    int64_t block_size;   /* 0 for one scale per position along `axis` */
    enum dtype output;    /* DTYPE_UNKNOWN where the inputs decide */
    enum dtype precision; /* of the division; DTYPE_UNKNOWN for the scale's */
    bool saturate;
};

#endif
