#include "engine/analysis/diff/half_sums.h"

#include <math.h>

#define MOST_TERMS 3e8 /* in all: about a second */

/* The terms of one sum. `b` is NULL where they are no products. */
struct terms {
    const float *a, *b;
    int64_t a_stride, b_stride, count;
};

static double to_half(double x)
{
    uint16_t half;
    convert(DTYPE_F16, &half, DTYPE_F64, &x, 1);
    return element_f64(DTYPE_F16, &half, 0);
}

/* Rounded after every `block` terms, or never for 0. */
static double add_up(struct terms terms, int block)
{
    double sum = 0;
    for (int64_t i = 0; i < terms.count; i++) {
        sum += (double)terms.a[i * terms.a_stride] * (terms.b ? terms.b[i * terms.b_stride] : 1);
        if (block && ((i + 1) % block == 0 || i + 1 == terms.count))
            sum = to_half(sum);
    }
    return sum;
}

static double number_attribute(const struct node *node, const char *name, double fallback)
{
    const struct attribute *attribute = node_attribute(node, name);
    return !attribute                           ? fallback
           : attribute->kind == ATTRIBUTE_FLOAT ? attribute->floats[0]
           : attribute->kind == ATTRIBUTE_INT   ? (double)attribute->ints[0]
                                                : fallback;
}

/* The right result has the bias, so only what rounding changes is added to it. */
static void redo_product(const struct node *node, const struct value *a, const struct value *b,
                         int block, struct value *result)
{
    if (a->shape.rank < 2 || b->shape.rank < 2 || result->shape.rank < 2 || !a->count || !b->count)
        return;
    bool a_turned = number_attribute(node, "transA", 0),
         b_turned = number_attribute(node, "transB", 0);
    const int64_t *dims = result->shape.dims + result->shape.rank;
    int64_t m = dims[-2], n = dims[-1], k = a->shape.dims[a->shape.rank - 1 - a_turned];
    int64_t batches = result->count / (m * n), a_batches = a->count / (m * k),
            b_batches = b->count / (k * n);
    if ((double)result->count * (double)k > MOST_TERMS ||
        (a_batches != 1 && a_batches != batches) || (b_batches != 1 && b_batches != batches))
        return;
    double alpha = number_attribute(node, "alpha", 1);
    float *out = result->data;
    for (int64_t at = 0; at < result->count; at++) {
        int64_t batch = at / (m * n), row = at / n % m, column = at % n;
        struct terms terms = {
            (const float *)a->data + batch % a_batches * m * k + (a_turned ? row : row * k),
            (const float *)b->data + batch % b_batches * k * n + (b_turned ? column * k : column),
            a_turned ? m : 1,
            b_turned ? 1 : n,
            k,
        };
        out[at] += (float)(alpha * (add_up(terms, block) - add_up(terms, 0)));
    }
}

static struct terms terms_at(const struct value *input, int64_t count, int64_t inner, int64_t at)
{
    return (struct terms){ (const float *)input->data + at / inner * count * inner + at % inner,
                           NULL, inner, 0, count };
}

static bool is_scaled_sum(const struct value *input, int64_t count, int64_t inner, double scale,
                          const struct value *result)
{
    for (int64_t at = 0; at < result->count; at++) {
        double made = ((const float *)result->data)[at];
        double sum = scale * add_up(terms_at(input, count, inner, at), 0);
        if (isfinite(made) && !(fabs(sum - made) <= 2e-3 * fabs(made) + 1e-4))
            return false;
    }
    return true;
}

/* The result itself tells which axes were reduced, and whether to a sum or to a mean. */
static void redo_reduction(const struct value *input, int block, struct value *result)
{
    int64_t count = input->count / result->count, inner = 1;
    for (int axis = input->shape.rank; count > 1 && axis-- > 0; inner *= input->shape.dims[axis]) {
        if (input->count % (count * inner))
            continue;
        double scale = is_scaled_sum(input, count, inner, 1, result) ? 1 : 1 / (double)count;
        if (!is_scaled_sum(input, count, inner, scale, result))
            continue;
        for (int64_t at = 0; at < result->count; at++)
            ((float *)result->data)[at] =
                (float)(scale * add_up(terms_at(input, count, inner, at), block));
        return;
    }
}

static bool is_half(const struct value *value)
{
    return value && value->kind == VALUE_TENSOR && value->dtype == DTYPE_F16 && value->count;
}

static struct value *as(struct pool *pool, const struct value *tensor, enum dtype dtype,
                        struct arena *arena, struct error *error)
{
    return value_lend(arena, tensor_convert(pool, tensor, dtype, error), error);
}

bool half_sums_redo(const struct runtime *runtime, const struct node *node,
                    struct value *const *operands, int terms, struct value **result,
                    struct arena *arena, struct error *error)
{
    struct pool *pool = runtime->machine->pool;
    bool product = program_has(runtime->program, node, TRAIT_MATRIX_PRODUCT);
    if (!node->input_count || !is_half(operands[0]) || !is_half(*result) ||
        (product ? !is_half(operands[1])
                 : operands[0]->count % (*result)->count || operands[0]->count == (*result)->count))
        return true;
    struct value *wide = as(pool, *result, DTYPE_F32, arena, error);
    struct value *a = wide ? as(pool, operands[0], DTYPE_F32, arena, error) : NULL;
    struct value *b = a && product ? as(pool, operands[1], DTYPE_F32, arena, error) : a;
    if (!b)
        return false;
    if (product)
        redo_product(node, a, b, terms, wide);
    else
        redo_reduction(a, terms, wide);
    return (*result = as(pool, wide, DTYPE_F16, arena, error)) != NULL;
}
