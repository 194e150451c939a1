/* GroupedMatMul: each row times the matrices of the groups, or experts, that were chosen for it. */
#include <string.h>

#include "engine/ops/run.h"

enum { ROWS, WEIGHTS, CHOICES, BIAS };

static bool grouped_parse(struct op_parse *parse)
{
    *(bool *)parse->params = attr_flag(parse, "transB", false);
    return true;
}

static bool grouped_infer(struct op_infer *infer)
{
    bool transposed = *(const bool *)infer->params;
    const struct fact *weights = infer->in[WEIGHTS];
    if (!infer_expect_rank(infer, ROWS, 2, 2) || !infer_expect_rank(infer, WEIGHTS, 3, 3) ||
        !infer_expect_rank(infer, CHOICES, 2, 2) || !infer_expect_type(infer, CHOICES, TYPES_INDEX))
        return false;
    struct dim rows = fact_axis(infer->in[ROWS], 0), choices = fact_axis(infer->in[CHOICES], 1);
    struct dim columns = fact_axis(weights, transposed ? 1 : 2);
    FACT_SET_DIMS(infer->out[0], rows, choices, columns);
    return INFER_EXPECT_SHAPE(infer, ROWS, rows, fact_axis(weights, transposed ? 2 : 1)) &&
           INFER_EXPECT_SHAPE(infer, CHOICES, rows, choices) &&
           INFER_EXPECT_SHAPE(infer, BIAS, fact_axis(weights, 0), columns);
}

static double grouped_cost(const struct op_infer *infer)
{
    double cost = (double)infer->in[ROWS]->dims[1].size;
    for (int i = 0; i < 3; i++)
        cost *= (double)infer->out[0]->dims[i].size;
    return cost;
}

/* Writes the rows of the output that are listed in `places`, all of which chose this group. */
static bool multiply_group(struct op_run *run, int64_t group, const int64_t *places, int64_t count)
{
    const struct value *chosen = OP_VECTOR(run, group), *weights = run->in[WEIGHTS];
    struct value *out = run->out[0];
    int64_t *rows = op_scratch(run, count, sizeof *rows),
            size = weights->count / weights->shape.dims[0];
    for (int64_t i = 0; rows && i < count; i++)
        rows[i] = places[i] / out->shape.dims[1];
    if (op_failed(run))
        return false;
    const struct value *matrix =
        value_lend(run->arena,
                   tensor_view(weights, SHAPE(weights->shape.dims[1], weights->shape.dims[2]),
                               group * size, run->error),
                   run->error);
    const struct value *bias = run->in[BIAS] ? APPLY(run, "Gather", run->in[BIAS], chosen) : NULL;
    const struct value *products =
        APPLY_WITH(run, "Gemm", ATTRS(INT_ATTR("transB", *(const bool *)run->params)),
                   APPLY(run, "Gather", run->in[ROWS], op_vector(run, rows, count)), matrix, bias);
    int64_t columns = out->shape.dims[2];
    for (int64_t i = 0; products && i < count; i++)
        memcpy(tensor_at(out, places[i] * columns), tensor_at(products, i * columns),
               (size_t)columns * dtype_size(out->dtype));
    return products != NULL;
}

static bool grouped_run(struct op_run *run)
{
    int64_t groups = run->in[WEIGHTS]->shape.dims[0];
    struct ints choices = op_ints(run, CHOICES, NULL);
    int64_t *places = op_scratch(run, choices.count, sizeof *places);
    bool *done = op_scratch(run, choices.count, sizeof *done);
    if (op_failed(run))
        return false;
    for (int64_t i = 0; i < choices.count; i++) {
        done[i] = false;
        if (choices.items[i] < 0 || choices.items[i] >= groups)
            return op_fail_element(run, ERROR_INDEX, CHOICES, i, "and the weights have %s",
                                   label_plural(groups, "group").text);
    }
    for (int64_t first = 0; first < choices.count; first++) {
        int64_t count = 0;
        for (int64_t i = done[first] ? choices.count : first; i < choices.count; i++) {
            if (choices.items[i] == choices.items[first]) {
                places[count++] = i;
                done[i] = true;
            }
        }
        if (count && !multiply_group(run, choices.items[first], places, count))
            return false;
    }
    return true;
}

/* clang-format off */
const struct op_def grouped_matmul_ops[] = {
    { .name = "GroupedMatMul", .lookups = { { CHOICES, WEIGHTS } },
      .since = 29, .inputs = { 3, 4 }, .types = TYPES_FLOAT,
      .same_type = INPUT(WEIGHTS) | INPUT(BIAS), OP_PARAMS(bool, grouped_parse),
      .infer = grouped_infer, .run = grouped_run, .cost = grouped_cost },
    { 0 },
};
/* clang-format on */
