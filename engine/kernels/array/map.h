/* Elementwise maps: broadcasting, conversion and threads around a loop that sees dense blocks. */
#ifndef ENGINE_KERNELS_ARRAY_MAP_H
#define ENGINE_KERNELS_ARRAY_MAP_H

#include "engine/kernels/gpu/jobs.h"
#include "engine/kernels/machine.h"

enum { MAP_MAX_INPUTS = 5 };

/* `out` overlaps no input, unless the caller of `map_run` has given an input's memory for it. */
typedef void map_loop(void *out, const void *const *in, int64_t count, const void *params);

struct map {
    map_loop *loop;
    const void *params;
    int input_count;
    const struct value *inputs[MAP_MAX_INPUTS];
    enum dtype input_types[MAP_MAX_INPUTS]; /* in which the loop reads each input */
    enum dtype result_type;                 /* in which the loop writes */
    struct map_meaning meaning;
};

/* Fills `out`, to whose shape the inputs must broadcast. A tensor of the loop's own type is used
 * in place; others are converted a block at a time. A GPU takes inputs from either side. */
void map_run(const struct machine *machine, const struct map *map, struct value *out);

/* `convert` on all threads, for tensors with the same number of elements. */
void map_convert(const struct machine *machine, struct value *out, const struct value *in);

/* The same between floats, where a finite number stays finite, and one that is not zero stays so.
 * `out` is F16 or BF16. */
void map_convert_clamped(const struct machine *machine, struct value *out, const struct value *in);

#endif
