/* What the operators of ai.onnx.ml share: lists as tensors, rows of features, and scores. */
#ifndef ENGINE_OPS_ML_ML_H
#define ENGINE_OPS_ML_ML_H

#include "engine/ops/run.h"

#define TYPES_FEATURE (TYPE(F32) | TYPE(F64) | TYPE(I32) | TYPE(I64))

/* The one attribute among several that the node has, as a flat tensor. A name's ending tells what
 * it holds: strings, floats, a tensor, or else integers. NULL, and a failure, for none or two. */
const struct value *ml_attr_one_of(struct op_parse *parse, const char *const *names);
#define ML_ATTR_ONE_OF(parse, ...) ml_attr_one_of(parse, (const char *const[]){ __VA_ARGS__, NULL })

/* Fails unless the attribute has `expected` items; `per` says why, as in "class". */
bool ml_expect_count(struct op_parse *parse, const char *name, int64_t count, int64_t expected,
                     const char *per);

/* Input 0 is [rows,features], or one row alone. */
bool ml_infer_rows(struct op_infer *infer, struct dim *rows, struct dim *features);

/* A model's rule: scores of [rows,width] in the last output, and for a classifier (where `labels`
 * is not NULL) a label per row in the first. A row has from `least` to `most` features. */
bool ml_infer_model(struct op_infer *infer, int64_t least, int64_t most, int64_t width,
                    const struct value *labels);

static inline int64_t ml_features(const struct value *rows)
{
    return rows->shape.dims[rows->shape.rank - 1];
}

/* Numbered as in TreeEnsemble. */
enum transform {
    TRANSFORM_NONE,
    TRANSFORM_SOFTMAX,
    TRANSFORM_LOGISTIC,
    TRANSFORM_SOFTMAX_ZERO,
    TRANSFORM_PROBIT,
};

enum transform ml_attr_transform(struct op_parse *parse);
void ml_transform(enum transform transform, double *scores, int64_t count);

/* Spreads the one score of a binary classifier, in `pair[0]`, over both classes, and transforms
 * them. The first class gets the rest of 1 where the score `is_share`, and else its negative. */
void ml_transform_binary(enum transform transform, double *pair, bool is_share);

/* The first of the highest scores as float32 has them, so that a tie on the screen is a tie. */
int64_t ml_best(const double *scores, int64_t count);

/* Copies one element between tensors of the same type. */
void ml_copy(struct value *target, int64_t to, const struct value *source, int64_t from);

#endif
