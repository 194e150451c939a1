/* Parsing and shape rules for every operator that slides a window. */
#ifndef ENGINE_OPS_NN_WINDOW_H
#define ENGINE_OPS_NN_WINDOW_H

#include "engine/ops/nn/window_params.h"
#include "engine/ops/rule.h"

/* Reads auto_pad, kernel_shape, strides, dilations and pads. */
bool window_parse(struct op_parse *parse, struct window_params *window);

/* Reads one more list with a number per axis. Each must be at least `least`, the default. */
bool window_parse_list(struct op_parse *parse, struct window_params *window, const char *name,
                       int least, int32_t *numbers);

/* Copies the axes of an input with at least one spatial axis to `dims`, unknown ones where its rank
 * is. `*rank` is that of the inputs before it, or RANK_UNKNOWN, and may then stay so. */
bool window_input(struct op_infer *infer, const struct window_params *window, int input, int *rank,
                  struct dim dims[MAX_RANK]);

/* How many places the window has on spatial axis `axis`; fails where it does not fit. */
bool window_count(struct op_infer *infer, const struct window_params *window, int axis,
                  struct dim image, struct dim kernel, struct dim *positions);

/* The same for a pool. ONNX Runtime's division rounds towards 0, so a window that overhangs the
 * input by less than a stride has one place, and by less than two strides has none. */
bool window_count_leniently(struct op_infer *infer, const struct window_params *window, int axis,
                            struct dim image, struct dim *positions);

/* The size of the padded image that `positions` windows cover exactly, less the padding. */
struct dim window_cover(struct arena *arena, const struct window_params *window, int axis,
                        struct dim positions, struct dim kernel);

/* As in "3x3/2". `weights` may be NULL. */
void window_describe(const struct window_params *window, const struct fact *weights,
                     struct text *text);

/* Conv's own stages, in conv.c, for `struct conv_params`. The image is input 0; `weights` and
 * `bias` are the numbers of inputs. They leave types alone. */
bool conv_parse(struct op_parse *parse);
bool conv_infer_shape(struct op_infer *infer, const struct conv_params *params, int weights,
                      int bias);
double conv_cost_of(const struct fact *positions, const struct fact *weights);
void conv_describe_with(const struct conv_params *params, const struct fact *weights,
                        struct text *text);

#endif
