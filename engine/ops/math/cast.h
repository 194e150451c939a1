/* The parameters of Cast, CastLike and BitCast. */
#ifndef ENGINE_OPS_MATH_CAST_H
#define ENGINE_OPS_MATH_CAST_H

#include "engine/tensor/dtype.h"

enum cast_rounding { CAST_UP, CAST_DOWN, CAST_NEAREST };

struct cast {
    enum dtype to;               /* DTYPE_UNKNOWN for CastLike */
    bool saturate;               /* only for the 8-bit floats */
    enum cast_rounding rounding; /* only for float8_e8m0 */
};

#endif
