/* The parameters of reductions and of softmax, and the steps that the normalisations share. */
#ifndef ENGINE_OPS_MATH_REDUCTION_H
#define ENGINE_OPS_MATH_REDUCTION_H

#include "engine/kernels/array/reduce.h"
#include "engine/ops/run.h"

/* What follows the reduction itself. */
enum reduce_finish { FINISH_NONE, FINISH_MEAN, FINISH_ROOT, FINISH_LOG, FINISH_LOG_OF_EXP };

struct reduce {
    enum reduction reduction;
    enum reduce_finish finish;
    struct ints axes; /* input 1 takes their place in later opsets */
    bool keep_dims;
    bool none_if_empty; /* no axes mean none rather than all */
};

struct arg_reduce {
    enum reduction reduction; /* MIN or MAX */
    int64_t axis;
    bool keep_dims, last;
};

struct softmax {
    int64_t axis;
    bool flatten; /* all axes from `axis` on count as one */
    bool logarithm;
};

/* Marks the axes that a Reduce operator takes; `axes` were checked by its rule. */
static inline void reduce_mark_axes(const struct reduce *op, struct ints axes, int rank,
                                    bool *reduced)
{
    for (int i = 0; i < rank; i++)
        reduced[i] = !axes.count && !op->none_if_empty;
    for (int64_t i = 0; rank && i < axes.count; i++)
        reduced[axis_position(axes.items[i], rank)] = true;
}

/* Reduces a tensor that `reduce_axes` takes, and keeps its axes. NULL on failure, and for NULL. */
struct value *op_reduce(struct op_run *run, enum reduction reduction, const struct value *tensor,
                        const bool *reduced);

#endif
