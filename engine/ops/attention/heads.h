/* What the attention operators share: tensors of several heads, in rules and in runs. */
#ifndef ENGINE_OPS_ATTENTION_HEADS_H
#define ENGINE_OPS_ATTENTION_HEADS_H

#include "engine/kernels/product/attention.h"
#include "engine/ops/run.h"

enum { MAX_HEADS = 1 << 24 };

struct heads {
    struct dim batch, count, length, size;
};

/* A required number of heads. */
int64_t attr_heads(struct op_parse *parse, const char *name);

/* An axis of an input that may be omitted or of unknown rank. */
struct dim infer_dim(const struct op_infer *infer, int input, int axis);

/* Reads [batch, count, length, size], or [batch, length, count * size] with this `count`. */
bool infer_heads(struct op_infer *infer, int input, int64_t count, struct heads *heads);

/* Fails unless `width` is a whole number of heads, and gives their size. */
bool infer_head_size(struct op_infer *infer, int input, struct dim width, int64_t count,
                     struct dim *size);

/* That queries, keys and values go together. Each learns what the others know. */
bool infer_heads_agree(struct op_infer *infer, struct heads *q, struct heads *k, struct heads *v);

/* Checks the cache in inputs `past` and `past + 1`, and sets outputs 1 and 2 to `total` keys and
 * values. */
bool infer_cache(struct op_infer *infer, int past, const struct heads *k, const struct heads *v,
                 struct dim total);

/* That an input broadcasts to the scores, in all but its last axis. */
bool infer_expect_score_rows(struct op_infer *infer, int input, const struct heads *q);

/* [batch, length, count * size] as [batch, count, length, size]. Rank 4 is that already. */
struct value *split_heads(struct op_run *run, struct value *tensor, int64_t count);

/* `past`, which may be NULL, followed by `recent` along the length. */
struct value *append_to_past(struct op_run *run, struct value *past, struct value *recent);

/* For `attention.pasts`: the same position for each batch entry of `q`. */
const int64_t *same_past(struct op_run *run, const struct value *q, int64_t position);

/* The scale given, or for 0 the usual one. */
double attention_scale(float scale, int64_t head_size);

/* Sets output 0. The tensors may have any float types. */
bool attend(struct op_run *run, struct attention attention);

/* What `attend` does on a GPU. */
bool attend_on_gpu(struct op_run *run, const struct attention *attention);

/* The product of each head of `x` with the one of `shared` that its group has. NULL stays NULL. */
struct value *grouped_product(struct op_run *run, const struct value *x,
                              const struct value *shared);

/* Rotary position embedding of [batch, heads, length, size], or of [batch, length, heads, size]
 * where `merged`. A token's angles are the row of the two tables that `positions` gives for it, and
 * as many pairs turn as a row is long. On a GPU the tables have the type of what is turned. */
struct rotation {
    const struct value *cosines, *sines;
    const int64_t *positions; /* for each token; NULL for the tokens' own numbers */
    bool interleaved, merged;
};

struct value *rotate(struct op_run *run, const struct value *x, const struct rotation *rotation);

/* Each token's position: as `given`, or counting from its single element, or from
 * each entry's `starts`. */
const int64_t *token_positions(struct op_run *run, int64_t batch, int64_t length,
                               const struct value *given, const int64_t *starts);

#endif
