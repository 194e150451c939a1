/* Linear models and support vector machines: each holds a row against a set of vectors. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/ml/ml.h"

enum kernel { KERNEL_LINEAR, KERNEL_POLY, KERNEL_RBF, KERNEL_SIGMOID };

struct linear {
    const float *vectors; /* the support vectors, or else a row of coefficients per score */
    int64_t vector_count, features;
    enum kernel kernel;
    double gamma, coef0, degree;

    const float *weights;  /* of the support vectors; NULL where there are none */
    const int64_t *starts; /* each class's first support vector, and one more */
    struct floats offsets; /* intercepts, or rho */
    struct floats prob_a, prob_b;
    bool one_class, no_negative;

    const struct value *labels; /* NULL for a regressor */
    int64_t width;              /* scores in a row of the output */
    enum transform transform;

    /* From the kernel's values to a row's scores and class. `spare` numbers follow the values. */
    int64_t (*score)(const struct linear *op, double *values, double *scores);
    int64_t spare;
};

static double apply_kernel(const struct linear *op, const double *x, const float *vector)
{
    double sum = 0;
    if (op->kernel == KERNEL_RBF) {
#pragma omp simd reduction(+ : sum)
        for (int64_t i = 0; i < op->features; i++)
            sum += (x[i] - vector[i]) * (x[i] - vector[i]);
        return exp(-op->gamma * sum);
    }
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < op->features; i++)
        sum += x[i] * vector[i];
    if (op->kernel == KERNEL_LINEAR)
        return sum;
    sum = op->gamma * sum + op->coef0;
    return op->kernel == KERNEL_POLY ? pow(sum, op->degree) : tanh(sum);
}

static int64_t score_linear(const struct linear *op, double *values, double *scores)
{
    for (int64_t i = 0; i < op->vector_count; i++)
        scores[i] = values[i] + (op->offsets.count ? op->offsets.items[i] : 0);
    int64_t best = op->vector_count == 1 ? scores[0] > 0 : ml_best(scores, op->vector_count);
    if (op->width > op->vector_count)
        ml_transform_binary(op->transform, scores, true);
    else
        ml_transform(op->transform, scores, op->width);
    return best;
}

static double weigh(const float *weights, const double *values, int64_t begin, int64_t end)
{
    double sum = 0;
    for (int64_t i = begin; i < end; i++)
        sum += weights[i] * values[i];
    return sum;
}

static int64_t score_svr(const struct linear *op, double *values, double *scores)
{
    double sum = op->weights ? weigh(op->weights, values, 0, op->vector_count) : values[0];
    sum += op->offsets.items[0];
    scores[0] = !op->one_class || isnan(sum) ? sum : sum > 0 ? 1 : -1;
    ml_transform(op->transform, scores, 1);
    return 0;
}

static int64_t score_linear_svc(const struct linear *op, double *values, double *scores)
{
    for (int64_t i = 0; i < op->width; i++)
        scores[i] = values[i] + op->offsets.items[0];
    int64_t best = ml_best(scores, op->width);
    if (op->width == 2 && !op->prob_a.count &&
        (op->no_negative ? scores[best] >= 0.5 : scores[best] > 0))
        best = 1;
    ml_transform(op->transform, scores, op->width);
    return best;
}

/* Pairwise coupling: the probabilities p that minimise p'Qp and sum to 1. It takes the same steps
 * and stops as early as libsvm, which trained the model, since the exact minimum is 1e-3 away. */
static void couple(const double *q, int64_t count, double *p, double *slope)
{
    for (int64_t i = 0; i < count; i++)
        p[i] = 1 / (double)count;
    for (int round = 0; round < 100; round++) {
        double level = 0;
        for (int64_t i = 0; i < count; i++) {
            slope[i] = 0;
            for (int64_t j = 0; j < count; j++)
                slope[i] += q[i * count + j] * p[j];
            level += p[i] * slope[i];
        }
        bool settled = true;
        for (int64_t i = 0; i < count; i++)
            settled &= fabs(slope[i] - level) < 0.005 / (double)count;
        if (settled)
            return;
        for (int64_t i = 0; i < count; i++) {
            const double *row = q + i * count;
            double step = (level - slope[i]) / row[i], shrink = 1 / (1 + step);
            level = (level + step * (step * row[i] + 2 * slope[i])) * shrink * shrink;
            p[i] += step;
            for (int64_t j = 0; j < count; j++) {
                slope[j] = (slope[j] + step * row[j]) * shrink;
                p[j] *= shrink;
            }
        }
    }
}

/* Enters into Q how likely class `i` is to beat class `j`, by Platt's scaling of their margin. */
static void enter_pair(const struct linear *op, double *q, int64_t i, int64_t j, int64_t pair,
                       double margin)
{
    const double least = 1e-7;
    int64_t count = op->labels->count;
    double win = 1 / (1 + exp(margin * op->prob_a.items[pair] + op->prob_b.items[pair]));
    win = win < least ? least : win > 1 - least ? 1 - least : win;
    q[i * count + i] += (1 - win) * (1 - win);
    q[j * count + j] += win * win;
    q[i * count + j] = q[j * count + i] = -win * (1 - win);
}

/* Each pair of classes has a machine, and the class that wins most of them is chosen. */
static int64_t score_svc(const struct linear *op, double *values, double *scores)
{
    int64_t classes = op->labels->count, vectors = op->vector_count, pair = 0;
    double *wins = values + vectors, *q = wins + classes;
    memset(wins, 0, (size_t)op->spare * sizeof *wins);
    for (int64_t i = 0; i < classes; i++) {
        for (int64_t j = i + 1; j < classes; j++, pair++) {
            double margin =
                weigh(op->weights + (j - 1) * vectors, values, op->starts[i], op->starts[i + 1]) +
                weigh(op->weights + i * vectors, values, op->starts[j], op->starts[j + 1]) +
                op->offsets.items[pair];
            wins[margin > 0 ? i : j]++;
            if (op->prob_a.count)
                enter_pair(op, q, i, j, pair, margin);
            else
                scores[pair] = margin;
        }
    }
    int64_t best = ml_best(wins, classes);
    if (op->prob_a.count)
        couple(q, classes, scores, wins);
    if (classes == 2 && !op->prob_a.count)
        ml_transform_binary(op->transform, scores, op->transform != TRANSFORM_NONE);
    else
        ml_transform(op->transform, scores, op->width);
    return best;
}

struct scoring {
    const struct linear *op;
    const double *rows;
    double *scores, *scratch;
    struct value *labels;
};

static void score_rows(void *context, int64_t begin, int64_t end, int thread)
{
    const struct scoring *scoring = context;
    const struct linear *op = scoring->op;
    double *values = scoring->scratch + thread * (op->vector_count + op->spare);
    for (int64_t row = begin; row < end; row++) {
        for (int64_t i = 0; i < op->vector_count; i++)
            values[i] = apply_kernel(op, scoring->rows + row * op->features,
                                     op->vectors + i * op->features);
        int64_t best = op->score(op, values, scoring->scores + row * op->width);
        if (op->labels)
            ml_copy(scoring->labels, row, op->labels, min_i64(best, op->labels->count - 1));
    }
}

static bool linear_run(struct op_run *run)
{
    struct linear narrowed = *(const struct linear *)run->params;
    const struct linear *op = &narrowed;
    narrowed.features = ml_features(run->in[0]);
    struct scoring scoring = {
        .op = op,
        .rows = op_input_as(run, 0, DTYPE_F64),
        .scores = op_output_as(run, op->labels != NULL, DTYPE_F64),
        .scratch =
            op_scratch(run, (op->vector_count + op->spare) * run->machine->threads, sizeof(double)),
        .labels = run->out[0],
    };
    if (op_failed(run))
        return false;
    parallel_for(run->machine, run->out[0]->shape.dims[0],
                 parallel_tile(op->vector_count * op->features), score_rows, &scoring);
    return true;
}

static bool linear_infer(struct op_infer *infer)
{
    const struct linear *op = infer->params;
    return ml_infer_model(infer, op->features, op->features, op->width, op->labels);
}

/* Given too few features, ONNX Runtime reads the first coefficients as rows of that length. Its
 * own sample, logreg_iris.onnx, rests on that. */
static bool classifier_infer(struct op_infer *infer)
{
    const struct linear *op = infer->params;
    return ml_infer_model(infer, 1, op->features, op->width, op->labels);
}

static double linear_cost(const struct op_infer *infer)
{
    const struct linear *op = infer->params;
    return (double)infer->out[0]->dims[0].size * (double)(op->vector_count * op->features);
}

static bool take_vectors(struct op_parse *parse, const char *name, int64_t count)
{
    struct linear *op = parse->params;
    struct floats list = attr_floats(parse, name);
    if (op_failed(parse))
        return false;
    if (!list.count || list.count % count)
        return op_fail(parse, ERROR_ATTRIBUTE, "%s has %s, which do not make %s of equal length",
                       name, label_plural(list.count, "item").text,
                       label_plural(count, "row").text);
    op->vectors = list.items;
    op->vector_count = count;
    op->features = list.count / count;
    return true;
}

static bool regressor_parse(struct op_parse *parse)
{
    struct linear *op = parse->params;
    op->score = score_linear;
    op->transform = ml_attr_transform(parse);
    op->width = attr_int_in(parse, "targets", 1, 1, INT32_MAX);
    op->offsets = attr_floats(parse, "intercepts");
    return take_vectors(parse, "coefficients", op->width) &&
           (!op->offsets.count ||
            ml_expect_count(parse, "intercepts", op->offsets.count, op->width, "target"));
}

/* One row of coefficients may decide between two classes, which need no labels but 0 and 1. */
static bool classifier_parse(struct op_parse *parse)
{
    struct linear *op = parse->params;
    op->score = score_linear;
    op->transform = ml_attr_transform(parse);
    op->offsets = attr_floats(parse, "intercepts");
    attr_int(parse, "multi_class", 0); /* it tells how the model was trained, and changes nothing */
    bool unlabelled = op->offsets.count == 1 && attr_ints(parse, "classlabels_ints").count < 2 &&
                      !attr_strings(parse, "classlabels_strings").count;
    op->labels =
        unlabelled
            ? value_lend(parse->arena,
                         tensor_from(NULL, DTYPE_I64, SHAPE(2), (int64_t[]){ 0, 1 }, parse->error),
                         parse->error)
            : ML_ATTR_ONE_OF(parse, "classlabels_ints", "classlabels_strings");
    if (!op->labels)
        return false;
    op->width = unlabelled ? 1 : op->labels->count;
    if (op->offsets.count == 1 && op->width <= 2)
        return take_vectors(parse, "coefficients", 1);
    return take_vectors(parse, "coefficients", op->width) &&
           (!op->offsets.count ||
            ml_expect_count(parse, "intercepts", op->offsets.count, op->width, "class"));
}

static bool parse_kernel(struct op_parse *parse, bool has_vectors)
{
    struct linear *op = parse->params;
    int kernel = ATTR_CHOICE(parse, "kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID");
    struct floats numbers = attr_floats(parse, "kernel_params");
    op->kernel = has_vectors ? (enum kernel)kernel : KERNEL_LINEAR;
    op->transform = ml_attr_transform(parse);
    op->offsets = attr_floats(parse, "rho");
    if (!op->offsets.count)
        return op_fail(parse, ERROR_ATTRIBUTE, "the attribute rho is missing or empty");
    if (!numbers.count)
        return true;
    if (!ml_expect_count(parse, "kernel_params", numbers.count, 3, "gamma, coef0 and degree"))
        return false;
    op->gamma = numbers.items[0];
    op->coef0 = numbers.items[1];
    op->degree = numbers.items[2];
    return true;
}

static bool take_support(struct op_parse *parse, int64_t vectors, int64_t weight_rows)
{
    struct linear *op = parse->params;
    struct floats weights = attr_floats(parse, "coefficients");
    op->weights = weights.items;
    return take_vectors(parse, "support_vectors", vectors) &&
           ml_expect_count(parse, "coefficients", weights.count, vectors * weight_rows,
                           op->labels ? "support vector and other class" : "support vector");
}

static bool svr_parse(struct op_parse *parse)
{
    struct linear *op = parse->params;
    int64_t vectors = attr_int_in(parse, "n_supports", 0, 0, INT32_MAX);
    op->score = score_svr;
    op->width = 1;
    op->one_class = attr_flag(parse, "one_class", false);
    return parse_kernel(parse, vectors > 0) &&
           (vectors ? take_support(parse, vectors, 1) : take_vectors(parse, "coefficients", 1));
}

static bool parse_pairs(struct op_parse *parse, int64_t vectors)
{
    struct linear *op = parse->params;
    int64_t classes = op->labels->count, pairs = classes * (classes - 1) / 2;
    bool scaled = op->prob_a.count || op->prob_b.count;
    op->score = score_svc;
    op->width = scaled || classes == 2 ? classes : pairs;
    op->spare = classes + (scaled ? classes * classes : 0);
    return ml_expect_count(parse, "rho", op->offsets.count, pairs, "pair of classes") &&
           take_support(parse, vectors, classes - 1) &&
           (!scaled ||
            (ml_expect_count(parse, "prob_a", op->prob_a.count, pairs, "pair of classes") &&
             ml_expect_count(parse, "prob_b", op->prob_b.count, pairs, "pair of classes")));
}

static bool svc_parse(struct op_parse *parse)
{
    struct linear *op = parse->params;
    struct ints sizes = attr_ints(parse, "vectors_per_class");
    int64_t *starts = ARENA_NEW(parse->arena, int64_t, sizes.count + 1);
    if (!(op->starts = starts))
        return error_no_memory(parse->error);
    for (int64_t i = 0; i < sizes.count; i++) {
        if (sizes.items[i] < 0 || sizes.items[i] > INT32_MAX)
            return op_fail(parse, ERROR_ATTRIBUTE, "vectors_per_class[%" PRId64 "] is %" PRId64, i,
                           sizes.items[i]);
        starts[i + 1] = starts[i] + sizes.items[i];
    }
    int64_t vectors = starts[sizes.count];
    op->prob_a = attr_floats(parse, "prob_a");
    op->prob_b = attr_floats(parse, "prob_b");
    op->labels = ML_ATTR_ONE_OF(parse, "classlabels_ints", "classlabels_strings");
    if (!op->labels || !parse_kernel(parse, vectors > 0))
        return false;
    op->width = op->labels->count;
    if (vectors)
        return ml_expect_count(parse, "vectors_per_class", sizes.count, op->width, "class") &&
               parse_pairs(parse, vectors);

    op->score = score_linear_svc;
    op->no_negative = true;
    if (!take_vectors(parse, "coefficients", op->width))
        return false;
    for (int64_t i = 0; i < op->width * op->features; i++)
        op->no_negative &= op->vectors[i] >= 0;
    return true;
}

#define LINEAR(title, parse_function) \
    .name = (title), .domain = DOMAIN_ML, .since = 1, .inputs = { 1, 1 }, .types = TYPES_FEATURE, \
    OP_PARAMS(struct linear, parse_function), .run = linear_run, .cost = linear_cost

const struct op_def ml_linear_ops[] = {
    { LINEAR("LinearClassifier", classifier_parse), .infer = classifier_infer,
      .outputs = { 2, 2 } },
    { LINEAR("LinearRegressor", regressor_parse), .infer = linear_infer },
    { LINEAR("SVMClassifier", svc_parse), .infer = linear_infer, .outputs = { 2, 2 } },
    { LINEAR("SVMRegressor", svr_parse), .infer = linear_infer },
    { 0 },
};
