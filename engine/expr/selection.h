/* The elements of a tensor that subscripts select, to be read or replaced. */
#ifndef ENGINE_EXPR_SELECTION_H
#define ENGINE_EXPR_SELECTION_H

#include "engine/expr/evaluator.h"

/* An element lies at `offset`, plus its strides along the plain axes, plus its entry in `picked`.
 * Zero-initialised is the first element alone. */
struct selection {
    int64_t offset;
    struct shape plain; /* the axes that slices leave */
    int64_t strides[MAX_RANK];
    struct value *picked; /* by lists and masks, broadcast together; NULL where there is none */
    int picked_at;        /* how many plain axes stand before its axes */
};

bool selection_add_axis(struct op_run *run, struct selection *selection, int64_t size,
                        int64_t stride);

/* Adds a list of indices into that axis of `tensor`, or a mask over the axes from that one on. */
bool selection_add_array(struct op_run *run, struct selection *selection,
                         const struct value *tensor, int axis, const struct value *array);

/* The results are lent to the run's arena. The second is a copy of `whole` with `part`, of the same
 * type, broadcast into it. Where an element is selected twice, the last counts. */
struct value *selection_read(struct op_run *run, const struct selection *selection,
                             const struct value *whole);
struct value *selection_replace(struct op_run *run, const struct selection *selection,
                                const struct value *whole, const struct value *part);

#endif
