#include "engine/ops/ml/ml.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const struct value *list_as_tensor(struct op_parse *parse, const char *name)
{
    if (text_ends_with(name, "tensor")) {
        const struct value *tensor = attr_tensor(parse, name);
        return tensor ? value_lend(parse->arena,
                                   tensor_view(tensor, SHAPE(tensor->count), 0, parse->error),
                                   parse->error)
                      : NULL;
    }
    bool strings = strstr(name, "string"), floats = strstr(name, "float");
    const struct attribute *list = attr_find(parse, name,
                                             strings  ? ATTRIBUTE_STRINGS
                                             : floats ? ATTRIBUTE_FLOATS
                                                      : ATTRIBUTE_INTS);
    if (!list)
        return NULL;
    enum dtype dtype = strings ? DTYPE_STRING : floats ? DTYPE_F32 : DTYPE_I64;
    const void *items = strings  ? (const void *)list->strings
                        : floats ? (const void *)list->floats
                                 : (const void *)list->ints;
    return value_lend(parse->arena,
                      tensor_from(NULL, dtype, SHAPE(list->count), items, parse->error),
                      parse->error);
}

const struct value *ml_attr_one_of(struct op_parse *parse, const char *const *names)
{
    const char *found = NULL;
    for (const char *const *name = names; *name; name++) {
        const struct attribute *attribute = node_attribute(parse->node, *name);
        if (!attribute || (!attribute->count && attribute->kind != ATTRIBUTE_TENSOR))
            continue;
        if (found) {
            error_set(parse->error, ERROR_ATTRIBUTE, "it has both %s and %s, and takes only one",
                      found, *name);
            return NULL;
        }
        found = *name;
    }
    if (found)
        return list_as_tensor(parse, found);
    error_set(parse->error, ERROR_ATTRIBUTE, "the attribute %s", names[0]);
    for (int i = 1; names[i]; i++)
        error_append(parse->error, "%s%s", names[i + 1] ? ", " : " or ", names[i]);
    error_append(parse->error, " is missing or empty");
    return NULL;
}

bool ml_expect_count(struct op_parse *parse, const char *name, int64_t count, int64_t expected,
                     const char *per)
{
    return !op_failed(parse) &&
           (count == expected ||
            op_fail(parse, ERROR_ATTRIBUTE, "%s has %s, and needs %" PRId64 ": one per %s", name,
                    label_plural(count, "item").text, expected, per));
}

bool ml_infer_rows(struct op_infer *infer, struct dim *rows, struct dim *features)
{
    const struct fact *x = infer->in[0];
    if (!infer_expect_rank(infer, 0, 1, 2))
        return false;
    *rows = x->rank == 2 ? x->dims[0] : x->rank == 1 ? dim_of(1) : dim_unknown();
    *features = x->rank > 0 ? x->dims[x->rank - 1] : dim_unknown();
    return true;
}

bool ml_infer_model(struct op_infer *infer, int64_t least, int64_t most, int64_t width,
                    const struct value *labels)
{
    struct dim rows, features;
    struct fact *scores = infer->out[labels != NULL];
    scores->dtype = DTYPE_F32;
    if (labels)
        infer->out[0]->dtype = labels->dtype;
    if (!ml_infer_rows(infer, &rows, &features))
        return false;
    if (dim_known(features) && (features.size < least || features.size > most))
        return infer_fail_on_axis(infer, -1, "a row has %s, and the model reads %" PRId64,
                                  label_plural(features.size, "feature").text,
                                  most == INT64_MAX ? least : most);
    FACT_SET_DIMS(scores, rows, dim_of(width));
    if (labels)
        FACT_SET_DIMS(infer->out[0], rows);
    return true;
}

enum transform ml_attr_transform(struct op_parse *parse)
{
    return (enum transform)ATTR_CHOICE(parse, "post_transform", "NONE", "SOFTMAX", "LOGISTIC",
                                       "SOFTMAX_ZERO", "PROBIT");
}

/* The normal distribution's quantile, by Newton's method on the logarithm of the lower tail. That
 * is concave, so the steps close in from below without overshooting. */
static double probit(double p)
{
    double tail = fmin(p, 1 - p);
    if (!(tail > 0) || tail == 0.5)
        return tail == 0.5 ? 0 : tail == 0 ? copysign(INFINITY, p - 0.5) : NAN;
    double x = fmax(-sqrt(-2 * log(tail)), -37);
    for (int i = 0; i < 8; i++) {
        double below = erfc(-x * M_SQRT1_2) / 2, density = exp(-x * x / 2) / sqrt(2 * M_PI);
        x = fmax(x - log(below / tail) * below / density, -37);
    }
    return p < 0.5 ? x : -x;
}

static void softmax(double *scores, int64_t count, bool keep_zeros)
{
    double highest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++) {
        if (keep_zeros && fabs(scores[i]) <= 1e-7)
            scores[i] = -INFINITY;
        highest = fmax(highest, scores[i]);
    }
    for (int64_t i = 0; i < count; i++)
        sum += scores[i] = exp(scores[i] - highest);
    for (int64_t i = 0; i < count; i++)
        scores[i] /= sum;
}

void ml_transform(enum transform transform, double *scores, int64_t count)
{
    if (transform == TRANSFORM_SOFTMAX || transform == TRANSFORM_SOFTMAX_ZERO)
        softmax(scores, count, transform == TRANSFORM_SOFTMAX_ZERO);
    for (int64_t i = 0; transform == TRANSFORM_LOGISTIC && i < count; i++)
        scores[i] = 1 / (1 + exp(-scores[i]));
    for (int64_t i = 0; transform == TRANSFORM_PROBIT && i < count; i++)
        scores[i] = probit(scores[i]);
}

void ml_transform_binary(enum transform transform, double *pair, bool is_share)
{
    pair[1] = pair[0];
    pair[0] = is_share && transform != TRANSFORM_LOGISTIC ? 1 - pair[1] : -pair[1];
    if (transform == TRANSFORM_LOGISTIC || transform == TRANSFORM_PROBIT)
        ml_transform(transform, pair, 2);
}

int64_t ml_best(const double *scores, int64_t count)
{
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        best = (float)scores[i] > (float)scores[best] ? i : best;
    return best;
}

void ml_copy(struct value *target, int64_t to, const struct value *source, int64_t from)
{
    memcpy(tensor_at(target, to), tensor_at(source, from), dtype_size(source->dtype));
}
