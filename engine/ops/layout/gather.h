/* The two ways in which input 1 addresses input 0, for the gathers and for the scatters. */
#ifndef ENGINE_OPS_LAYOUT_GATHER_H
#define ENGINE_OPS_LAYOUT_GATHER_H

#include "engine/ops/layout/movers.h"

/* By element: an index replaces its own position on the axis `along`. */
bool infer_expect_element_indices(struct op_infer *infer, int64_t along);

/* The offset in input 0 of each; NULL on failure. */
const int64_t *op_element_offsets(struct op_run *run, int64_t along);

/* By tuple: the last axis of the indices holds a position on the axes after the batch's.
 * `slices` gets the shape of all that they address, where that is known. */
bool infer_tuple_slices(struct op_infer *infer, int64_t batch_axes, struct fact *slices);

/* With input 0 seen as rows of `width` elements, the row of each tuple; NULL on failure. */
struct tuple_rows {
    const int64_t *rows;
    int64_t count, width;
};

struct tuple_rows op_tuple_rows(struct op_run *run, int batch_axes);

#endif
