/* What the operators that only move elements share, among themselves and with other devices. */
#ifndef ENGINE_OPS_LAYOUT_MOVERS_H
#define ENGINE_OPS_LAYOUT_MOVERS_H

#include "engine/kernels/array/strided.h"
#include "engine/ops/run.h"

/* For a row whose input 0 a GPU moves, as its other inputs say. */
#define MOVES_ON_GPU .gpu_types = GPU_ELEMENTS, .host_inputs = ~INPUT(0)

/* The parameters of Concat, Flatten, Gather and GatherElements; Split's and the scatters' begin
 * with the same field. The axis may count from the end. */
struct along {
    int64_t axis;
};

/* The `data` of a row whose output is one walk over input 0, as Transpose, Slice, Expand and Tile
 * are. `layout` is asked only for an output that has elements, and reads no input's but the small
 * ones after the first. */
struct walker {
    struct layout (*layout)(struct op_run *run, const struct shape *out);
};

/* The `run` of such a row, which has OP_MAKES_OUTPUTS. */
bool walker_run(struct op_run *run);

/* Makes an output, in the rule's shape, from a walk over input 0; as a view where that is dense. */
bool op_output_walk(struct op_run *run, int output, const struct layout *layout);

/* Walks the `length` slices of `whole` along `axis`, from `start` on. */
struct layout layout_band(const struct shape *whole, int axis, int64_t start, int64_t length);

/* An input of indices, each counted from the start. Element i is an index into `axis + i % axes`
 * of input 0. NULL where one is out of range. */
const int64_t *op_indices(struct op_run *run, int input, int axis, int axes);

/* The same check in a rule, as far as the indices are constants and the axes are numbers. */
bool infer_expect_indices(struct op_infer *infer, int input, int axis, int axes);

/* Fills `out` from `source`, seen as blocks of `block_rows` rows of `width` elements: from each
 * block the `count` rows in `indices`. False where `out` or `indices` is NULL. */
bool op_take_rows(struct op_run *run, struct value *out, const struct value *source,
                  const int64_t *indices, int64_t count, int64_t block_rows, int64_t width);

/* Sets `out` to the sizes in a list, and fails on one that is negative. */
bool infer_shape_from_list(struct op_infer *infer, struct fact *out, const struct dim_list *sizes);

/* [batch,-1,64] */
struct label label_list(const struct dim_list *list);

/* A `parse` for an axis that is 0 by default, and a `describe` for it. */
bool along_parse(struct op_parse *parse);
void along_describe(const struct op_infer *infer, struct text *text);

#endif
