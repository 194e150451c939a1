/* The parsed form of every elementwise operator, for its run and its symbolic rule. */
#ifndef ENGINE_OPS_MATH_ELEMENTWISE_H
#define ENGINE_OPS_MATH_ELEMENTWISE_H

#include <stdbool.h>

#include "engine/ops/math/elementwise_list.h"

struct elementwise {
    enum elementwise_function function;
    struct elementwise_constants constants;

    /* Before opset 7, input 1 may line up with input 0 from this axis on, not at the end. */
    bool has_axis;
    int64_t axis;
};

#endif
