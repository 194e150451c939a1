/* The operators of ai.onnx.ml that scale, fill in, pick and join numeric features. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/ml/ml.h"

/* A list has one item for all features, or one for each. */
static bool expect_per_feature(struct op_infer *infer, const char *name, int64_t count)
{
    const struct fact *x = infer->in[0];
    struct dim features = x->rank > 0 ? x->dims[x->rank - 1] : x->rank ? dim_unknown() : dim_of(1);
    return count <= 1 || !dim_differ(features, dim_of(count)) ||
           infer_fail_on_axis(infer, -1, "%s has %" PRId64 " items, and a row has %s features",
                              name, count, label_dim(features).text);
}

static bool infer_float_like_input(struct op_infer *infer)
{
    bool ok = infer_like_input(infer);
    infer->out[0]->dtype = DTYPE_F32;
    return ok;
}

struct scaler {
    struct floats offset, scale;
};

static bool scaler_parse(struct op_parse *parse)
{
    struct scaler *op = parse->params;
    op->offset = attr_floats(parse, "offset");
    op->scale = attr_floats(parse, "scale");
    return true;
}

static bool scaler_infer(struct op_infer *infer)
{
    const struct scaler *op = infer->params;
    return infer_float_like_input(infer) && expect_per_feature(infer, "offset", op->offset.count) &&
           expect_per_feature(infer, "scale", op->scale.count);
}

/* The difference is rounded to float32 too: trees that follow can tell the last bit. */
static bool scaler_run(struct op_run *run)
{
    const struct scaler *op = run->params;
    const double *x = op_input_as(run, 0, DTYPE_F64);
    float *y = run->out[0]->data;
    bool wide = run->in[0]->dtype == DTYPE_F64;
    for (int64_t i = 0; x && i < run->out[0]->count; i++) {
        float offset = op->offset.count ? op->offset.items[i % op->offset.count] : 0;
        float scale = op->scale.count ? op->scale.items[i % op->scale.count] : 1;
        y[i] = wide ? (float)((x[i] - offset) * scale) : ((float)x[i] - offset) * scale;
    }
    return x != NULL;
}

enum norm { NORM_MAX, NORM_L1, NORM_L2 };

static bool normalizer_parse(struct op_parse *parse)
{
    *(enum norm *)parse->params = (enum norm)ATTR_CHOICE(parse, "norm", "MAX", "L1", "L2");
    return true;
}

static bool normalizer_infer(struct op_infer *infer)
{
    return infer_float_like_input(infer) && infer_expect_rank(infer, 0, 1, 2);
}

static double norm_of(enum norm norm, const double *x, int64_t count)
{
    double total = norm == NORM_MAX ? -INFINITY : 0;
    for (int64_t i = 0; i < count; i++) {
        if (norm == NORM_MAX)
            total = x[i] > total || isnan(x[i]) ? x[i] : total;
        else
            total += norm == NORM_L1 ? fabs(x[i]) : x[i] * x[i];
    }
    return norm == NORM_L2 ? sqrt(total) : total;
}

static bool normalizer_run(struct op_run *run)
{
    const double *x = op_input_as(run, 0, DTYPE_F64);
    float *y = run->out[0]->data;
    int64_t features = ml_features(run->in[0]);
    for (int64_t row = 0; x && row < run->out[0]->count; row += features) {
        double norm = norm_of(*(const enum norm *)run->params, x + row, features);
        for (int64_t i = row; i < row + features; i++)
            y[i] = (float)(norm == 0 ? x[i] : x[i] / norm);
    }
    return x != NULL;
}

struct imputer {
    const struct value *imputed;
    float replaced_real;
    int64_t replaced_integer;
};

static bool imputer_parse(struct op_parse *parse)
{
    struct imputer *op = parse->params;
    op->imputed = ML_ATTR_ONE_OF(parse, "imputed_value_floats", "imputed_value_int64s");
    if (op->imputed && op->imputed->dtype == DTYPE_F32)
        op->replaced_real = attr_float(parse, "replaced_value_float", 0);
    else
        op->replaced_integer = attr_int(parse, "replaced_value_int64", 0);
    return op->imputed != NULL;
}

static bool imputer_infer(struct op_infer *infer)
{
    const struct imputer *op = infer->params;
    bool real = op->imputed->dtype == DTYPE_F32;
    return infer_expect_type(infer, 0, TYPES_FEATURE & (real ? TYPES_FLOAT : TYPES_INTEGER)) &&
           expect_per_feature(infer, real ? "imputed_value_floats" : "imputed_value_int64s",
                              op->imputed->count) &&
           infer_like_input(infer);
}

static bool imputer_run(struct op_run *run)
{
    const struct imputer *op = run->params;
    const struct value *x = run->in[0], *imputed = op_convert(run, op->imputed, x->dtype);
    for (int64_t i = 0; imputed && i < x->count; i++) {
        bool replaced = op->imputed->dtype == DTYPE_I64 ? tensor_i64(x, i) == op->replaced_integer
                        : isnan(op->replaced_real)      ? isnan(tensor_f64(x, i))
                                                        : tensor_f64(x, i) == op->replaced_real;
        ml_copy(run->out[0], i, replaced ? imputed : x, replaced ? i % imputed->count : i);
    }
    return imputed != NULL;
}

static bool binarizer_parse(struct op_parse *parse)
{
    *(float *)parse->params = attr_float(parse, "threshold", 0);
    return true;
}

static bool binarizer_run(struct op_run *run)
{
    const struct value *x = run->in[0];
    double threshold = *(const float *)run->params;
    /* An integer is above a threshold where it is above its floor. */
    bool whole = dtype_is_integer(x->dtype) && fabs(threshold) < 0x1p63;
    uint8_t *y = op_output_as(run, 0, DTYPE_U8);
    for (int64_t i = 0; y && i < x->count; i++)
        y[i] = whole ? tensor_i64(x, i) > (int64_t)floor(threshold) : tensor_f64(x, i) > threshold;
    return y != NULL;
}

/* The indices are read flat, and a single row comes out as a matrix. */
static bool extractor_infer(struct op_infer *infer)
{
    const struct fact *x = infer->in[0];
    struct fact *out = infer->out[0];
    if (!infer_expect_type(infer, 1, TYPES_INDEX) || !infer_expect_rank(infer, 0, 1, MAX_RANK))
        return false;
    if (x->rank == 1)
        FACT_SET_DIMS(out, dim_of(1), dim_unknown());
    else if (x->rank > 1)
        fact_set_dims(out, x->rank, x->dims);
    if (x->rank > 0)
        out->dims[out->rank - 1] = fact_count(infer->arena, infer->in[1]);
    return true;
}

static bool extractor_run(struct op_run *run)
{
    struct ints picks = op_ints(run, 1, NULL);
    int64_t features = ml_features(run->in[0]);
    for (int64_t i = 0; i < picks.count; i++)
        if (picks.items[i] < 0 || picks.items[i] >= features)
            return op_fail_element(run, ERROR_INDEX, 1, i, "and a row has %s",
                                   label_plural(features, "feature").text);
    for (int64_t i = 0; picks.count && i < run->out[0]->count; i++)
        ml_copy(run->out[0], i, run->in[0],
                i / picks.count * features + picks.items[i % picks.count]);
    return !op_failed(run);
}

static bool vectorizer_parse(struct op_parse *parse)
{
    struct ints *widths = parse->params;
    *widths = attr_ints(parse, "inputdimensions");
    for (int64_t i = 0; i < widths->count; i++)
        if (widths->items[i] < 0 || widths->items[i] > INT32_MAX)
            return op_fail(parse, ERROR_ATTRIBUTE, "inputdimensions[%" PRId64 "] is %" PRId64, i,
                           widths->items[i]);
    return !widths->count || ml_expect_count(parse, "inputdimensions", widths->count,
                                             parse->node->input_count, "input");
}

static bool vectorizer_infer(struct op_infer *infer)
{
    const struct ints *widths = infer->params;
    struct dim rows = dim_unknown(), total = dim_of(0);
    infer->out[0]->dtype = DTYPE_F32;
    for (int i = 0; i < infer->in_count; i++) {
        const struct fact *x = infer->in[i];
        if (!infer_expect_type(infer, i, TYPES_FEATURE) ||
            !infer_expect_rank(infer, i, 1, MAX_RANK))
            return false;
        struct dim own = x->rank > 1 ? x->dims[0] : x->rank == 1 ? dim_of(1) : dim_unknown();
        if (!dim_unify(rows, own, &rows))
            return infer_fail_on_axis(infer, 0, "the inputs differ in their number of rows");
        struct dim width = widths->count ? dim_of(widths->items[i])
                           : x->rank > 0 ? fact_product(infer->arena, x, x->rank > 1, x->rank)
                                         : dim_unknown();
        total = dim_add(infer->arena, total, width);
    }
    FACT_SET_DIMS(infer->out[0], rows, total);
    return true;
}

/* An input is cut to its stated width, or filled up with zeros. */
static bool vectorizer_run(struct op_run *run)
{
    const struct ints *widths = run->params;
    struct value *y = run->out[0];
    int64_t rows = y->shape.dims[0], column = 0;
    memset(y->data, 0, value_bytes(y));
    for (int i = 0; i < run->in_count; i++) {
        const struct value *x = run->in[i];
        int64_t own = x->count / rows, width = widths->count ? widths->items[i] : own;
        for (int64_t row = 0; row < rows; row++)
            convert(DTYPE_F32, tensor_at(y, row * y->shape.dims[1] + column), x->dtype,
                    tensor_at(x, row * own), min_i64(own, width));
        column += width;
    }
    return true;
}

#define FEATURES(title) \
    .name = (title), .domain = DOMAIN_ML, .since = 1, .inputs = { 1, 1 }, .types = TYPES_FEATURE

const struct op_def ml_features_ops[] = {
    { .name = "ArrayFeatureExtractor",
      .domain = DOMAIN_ML,
      .since = 1,
      .inputs = { 2, 2 },
      .types = TYPES_FEATURE | TYPE(STRING),
      .infer = extractor_infer,
      .run = extractor_run },
    { FEATURES("Binarizer"), OP_PARAMS(float, binarizer_parse), .infer = infer_like_input,
      .run = binarizer_run },
    { .name = "FeatureVectorizer",
      .domain = DOMAIN_ML,
      .since = 1,
      .inputs = { 1, VARIADIC },
      OP_PARAMS(struct ints, vectorizer_parse),
      .infer = vectorizer_infer,
      .run = vectorizer_run },
    { FEATURES("Imputer"), .traits = TRAIT_EXPECTS_NAN, OP_PARAMS(struct imputer, imputer_parse),
      .infer = imputer_infer, .run = imputer_run },
    { FEATURES("Normalizer"), OP_PARAMS(enum norm, normalizer_parse), .infer = normalizer_infer,
      .run = normalizer_run },
    { FEATURES("Scaler"), OP_PARAMS(struct scaler, scaler_parse), .infer = scaler_infer,
      .run = scaler_run },
    { 0 },
};
