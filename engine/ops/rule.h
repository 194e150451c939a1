/* Helpers for an operator's shape rule.
 *
 * A rule says all that it can and leaves the rest unknown. It fails only on what is wrong for every
 * size of the symbolic axes. On concrete inputs nothing is unknown, so `run` may rely on its
 * checks. The `infer_expect_` checks pass for an omitted input, and for whatever is not known. */
#ifndef ENGINE_OPS_RULE_H
#define ENGINE_OPS_RULE_H

#include "engine/ops/parse.h"

/* Whole rules: every output is like input 0; output 0 has the broadcast shape of all inputs. */
bool infer_like_input(struct op_infer *infer);
bool infer_broadcast(struct op_infer *infer);

/* Whether every input that is present has a known rank. */
bool infer_ranked(const struct op_infer *infer);

/* For OP_GAPS, where inputs that are required follow some that are not. */
bool infer_expect_present(struct op_infer *infer, const int *inputs, size_t count);
#define INFER_EXPECT_PRESENT(infer, ...) \
    infer_expect_present(infer, (const int[]){ __VA_ARGS__ }, \
                         COUNT_OF(((const int[]){ __VA_ARGS__ })))

bool infer_expect_type(struct op_infer *infer, int input, uint32_t types);
bool infer_expect_kind(struct op_infer *infer, int input, enum value_kind kind);
bool infer_expect_rank(struct op_infer *infer, int input, int least, int most);
bool infer_expect_single(struct op_infer *infer, int input); /* one element, at any rank */
bool infer_expect_shape(struct op_infer *infer, int input, int rank, const struct dim *dims);
#define INFER_EXPECT_SHAPE(infer, input, ...) \
    infer_expect_shape(infer, input, COUNT_OF(((struct dim[]){ __VA_ARGS__ })), \
                       (struct dim[]){ __VA_ARGS__ })

/* That the input can be broadcast to `target` without changing it. */
bool infer_expect_fits(struct op_infer *infer, int input, const struct fact *target);

/* Sets the rank, with unknown axes; fails beyond MAX_RANK. */
bool infer_set_rank(struct op_infer *infer, struct fact *out, int64_t rank);
void fact_set_dims(struct fact *out, int rank, const struct dim *dims);
#define FACT_SET_DIMS(out, ...) \
    fact_set_dims(out, COUNT_OF(((struct dim[]){ __VA_ARGS__ })), (struct dim[]){ __VA_ARGS__ })

/* Broadcasts the axes of `out`, whose rank is known, with `rank` more. */
bool infer_broadcast_with(struct op_infer *infer, struct fact *out, int rank,
                          const struct dim *dims);

/* Checks an axis that may count from the end, and gives it from the start. */
bool infer_axis(struct op_infer *infer, int64_t axis, int rank, int *position);

/* The same once the rule has checked it. */
static inline int axis_position(int64_t axis, int rank)
{
    return (int)(axis < 0 ? axis + rank : axis);
}

/* Fails with a message about `axis` of the inputs, which the report then points at and traces. */
#define infer_fail_on_axis(infer, on, ...) \
    (error_set((infer)->error, ERROR_SHAPE, __VA_ARGS__), (infer)->error->has_axis = true, \
     (infer)->error->axis = (on), (bool)false)

/* Says that the specification refuses these inputs, and that the rule goes on as ONNX Runtime does.
 * The operator's row needs OP_LENIENT. */
#define infer_nonstandard(infer, ...) infer_note_leniency(infer, label_printf(__VA_ARGS__), false)

/* The same for shapes that ONNX Runtime runs only where it could not foresee them. */
#define infer_nonstandard_if_unforeseen(infer, ...) \
    infer_note_leniency(infer, label_printf(__VA_ARGS__), true)

static inline void infer_note_leniency(struct op_infer *infer, struct label reason,
                                       bool only_unforeseen)
{
    if (infer->leniency)
        *infer->leniency = (struct leniency){ reason, only_unforeseen };
}

/* For a list, such as a shape, that ONNX Runtime reads flat at any rank. It needs OP_LENIENT. */
void infer_excuse_list(struct op_infer *infer, int input);

/* The numbers in an input such as a shape, axes or pads; or in the attribute of older opsets. */
struct dim_list {
    bool given;
    int64_t count; /* -1 where unknown */
    const struct dim *items;
    bool known; /* the count and every item are numbers; an absent list is empty and known */
};

/* `attribute` (which may be NULL) serves where the input is omitted. A tensor of any rank is read
 * flat, and whole floats count as numbers. Failure, for lack of memory, shows in `op_failed`. */
struct dim_list infer_list(struct op_infer *infer, int input, const struct ints *attribute);

/* A single-element input's value, unknown included; `fallback` where it is omitted. */
struct dim infer_single(struct op_infer *infer, int input, struct dim fallback);

/* Marks each axis in a known list; fails on one that is out of range or there twice. */
bool infer_axis_set(struct op_infer *infer, const struct dim_list *axes, int rank, bool *marked);

/* Room for the elements of `out`, whose shape is set, for a rule that knows them (as Shape does).
 * NULL where they are too many or memory is short, which is no failure. */
struct dim *infer_elements(struct op_infer *infer, struct fact *out);

#endif
