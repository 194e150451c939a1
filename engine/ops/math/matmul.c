/* MatMul, Gemm and Det. */

#include <math.h>
#include <string.h>

#include "engine/kernels/product/gemm.h"
#include "engine/ops/run.h"

struct gemm_params {
    float alpha, beta;
    bool transpose_a, transpose_b;
};

static bool expect_same_depth(struct op_infer *infer, int a_axis, int b_axis)
{
    struct dim a = infer->in[0]->dims[a_axis], b = infer->in[1]->dims[b_axis];
    return !dim_differ(a, b) ||
           op_fail(infer, ERROR_SHAPE,
                   "inner sizes differ: %s on axis %d of input 0 against %s on axis %d of input 1",
                   label_dim(a).text, a_axis, label_dim(b).text, b_axis);
}

static double count_of(const struct fact *fact)
{
    double count = 1;
    for (int i = 0; i < fact->rank; i++)
        count *= (double)fact->dims[i].size;
    return count;
}

static bool matmul_infer(struct op_infer *infer)
{
    const struct fact *a = infer->in[0], *b = infer->in[1];
    struct fact *out = infer->out[0];
    if (!infer_expect_rank(infer, 0, 1, MAX_RANK) || !infer_expect_rank(infer, 1, 1, MAX_RANK))
        return false;
    if (!infer_ranked(infer))
        return true;
    if (!expect_same_depth(infer, a->rank - 1, b->rank > 1 ? b->rank - 2 : 0))
        return false;
    fact_set_dims(out, a->rank > 2 ? a->rank - 2 : 0, a->dims);
    if (!infer_broadcast_with(infer, out, b->rank > 2 ? b->rank - 2 : 0, b->dims)) {
        infer->error->axis -= 2;
        return false;
    }
    if (a->rank > 1)
        out->dims[out->rank++] = a->dims[a->rank - 2];
    if (b->rank > 1)
        out->dims[out->rank++] = b->dims[b->rank - 1];
    return true;
}

static double matmul_cost(const struct op_infer *infer)
{
    return count_of(infer->out[0]) * (double)infer->in[0]->dims[infer->in[0]->rank - 1].size;
}

static struct shape batch_axes(const struct value *tensor)
{
    struct shape shape = tensor->shape;
    shape.rank = shape.rank > 2 ? shape.rank - 2 : 0;
    return shape;
}

static struct layout matrices_in(const struct shape *own, const struct shape *all, int64_t size)
{
    struct layout layout = layout_broadcast(own, all);
    for (int i = 0; i < layout.rank; i++)
        layout.strides[i] *= size;
    return layout;
}

static bool matmul_run(struct op_run *run)
{
    const struct shape *a = &run->in[0]->shape, *b = &run->in[1]->shape;
    enum dtype dtype = op_kernel_type(run);
    int64_t m = a->rank > 1 ? a->dims[a->rank - 2] : 1, k = a->dims[a->rank - 1],
            n = b->rank > 1 ? b->dims[b->rank - 1] : 1;
    struct gemm gemm = gemm_dense(dtype, m, n, k, op_input_as(run, 0, dtype),
                                  op_input_as(run, 1, dtype), op_output_as(run, 0, dtype));
    if (op_failed(run))
        return false;
    gemm.b_tensor = run->in[1]->dtype == dtype ? run->in[1] : NULL;

    struct shape a_batch = batch_axes(run->in[0]), b_batch = batch_axes(run->in[1]), batch;
    if (shape_product(&b_batch, 0, b_batch.rank) == 1) {
        gemm.m *= shape_product(&a_batch, 0, a_batch.rank); /* one tall product reads B once */
        return gemm_run(run->machine, &gemm, run->error);
    }
    shape_broadcast(&a_batch, &b_batch, &batch);
    struct layout layouts[] = { matrices_in(&a_batch, &batch, m * k),
                                matrices_in(&b_batch, &batch, k * n),
                                matrices_in(&batch, &batch, m * n) };
    gemm.a.batch = &layouts[0];
    gemm.b.batch = &layouts[1];
    gemm.batch = &layouts[2];
    return gemm_run(run->machine, &gemm, run->error);
}

/* Before opset 7, C was to broadcast only on request. Exporters did not always ask. */
static bool gemm_parse(struct op_parse *parse)
{
    struct gemm_params *params = parse->params;
    params->alpha = attr_float(parse, "alpha", 1);
    params->beta = attr_float(parse, "beta", 1);
    params->transpose_a = attr_flag(parse, "transA", false);
    params->transpose_b = attr_flag(parse, "transB", false);
    return true;
}

/* The axis of A that is summed over. */
static int depth_axis(const struct gemm_params *params, int rank)
{
    return rank - 1 - (params->transpose_a && rank > 1);
}

/* From opset 29 on, A may have any rank, and the result has its other axes. */
static bool gemm_infer(struct op_infer *infer)
{
    const struct gemm_params *params = infer->params;
    const struct fact *a = infer->in[0], *b = infer->in[1];
    struct fact *out = infer->out[0];
    bool any_rank = infer->opset >= 29;
    bool is_row = a->rank == 1 && !any_rank && !params->transpose_a;
    if (!(is_row || infer_expect_rank(infer, 0, any_rank ? 1 : 2, any_rank ? MAX_RANK : 2)) ||
        !infer_expect_rank(infer, 1, 2, 2))
        return false;
    if (any_rank && a->rank == RANK_UNKNOWN)
        return true;
    fact_set_rank(out, any_rank ? a->rank : 2);
    if (is_row) {
        infer_nonstandard_if_unforeseen(infer, "input 0 is the vector %s, and is read as one row",
                                        label_axes(a).text);
        out->dims[0] = dim_of(1);
    }
    int depth = depth_axis(params, a->rank > 0 ? a->rank : out->rank);
    if (a->rank > 0 && b->rank == 2 && !expect_same_depth(infer, depth, params->transpose_b))
        return false;
    for (int i = 0; i < a->rank - 1; i++)
        out->dims[i] = a->dims[i + (i >= depth)];
    if (b->rank == 2)
        out->dims[out->rank - 1] = b->dims[!params->transpose_b];
    return infer_expect_fits(infer, 2, out);
}

static double gemm_cost(const struct op_infer *infer)
{
    const struct fact *a = infer->in[0];
    return count_of(infer->out[0]) * (double)a->dims[depth_axis(infer->params, a->rank)].size;
}

static const struct value *with_last_axes_swapped(struct op_run *run, const struct value *x)
{
    int rank = x->shape.rank;
    int64_t order[MAX_RANK];
    for (int i = 0; i < rank; i++)
        order[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    return APPLY_WITH(run, "Transpose", ATTRS(LIST_ATTR("perm", order, rank)), x);
}

static bool is_whole(float x)
{
    return x == truncf(x) && fabsf(x) < 0x1p63F;
}

static bool gemm_op_run(struct op_run *run)
{
    const struct gemm_params *params = run->params;
    const struct shape *a = &run->in[0]->shape, *b = &run->in[1]->shape, *y = &run->out[0]->shape;
    float beta = run->in[2] ? params->beta : 0;
    /* Integers that are scaled by a fraction have no exact result. */
    enum dtype dtype = op_kernel_type(run);
    if (dtype_is_integer(dtype) && !(is_whole(params->alpha) && is_whole(beta)))
        dtype = DTYPE_F64;

    /* All the rows of A make one matrix, which the kernel can transpose only at rank 2. */
    const struct value *rows = run->in[0];
    if (params->transpose_a && a->rank > 2)
        rows = with_last_axes_swapped(run, rows);
    rows = op_convert(run, rows, dtype);
    if (!rows)
        return false;
    struct gemm gemm = gemm_dense(dtype, shape_product(y, 0, y->rank - 1), y->dims[y->rank - 1],
                                  a->dims[depth_axis(params, a->rank)], rows->data,
                                  op_input_as(run, 1, dtype), op_output_as(run, 0, dtype));
    const void *c = beta != 0 ? op_input_as(run, 2, dtype) : NULL;
    if (op_failed(run))
        return false;
    gemm.a.stride = rows->shape.dims[a->rank - 1];
    gemm.a.transposed = params->transpose_a && a->rank == 2;
    gemm.b_tensor = run->in[1]->dtype == dtype ? run->in[1] : NULL;
    gemm.b.stride = b->dims[1];
    gemm.b.transposed = params->transpose_b;
    gemm.alpha = params->alpha;
    gemm.beta = beta;
    if (c) {
        struct layout layout = layout_broadcast(&run->in[2]->shape, y);
        strided_gather(run->machine, gemm.c, c, &layout, dtype_size(dtype));
    }
    return gemm_run(run->machine, &gemm, run->error);
}

static bool det_infer(struct op_infer *infer)
{
    const struct fact *x = infer->in[0];
    if (!infer_expect_rank(infer, 0, 2, MAX_RANK))
        return false;
    if (x->rank == RANK_UNKNOWN)
        return true;
    if (dim_differ(x->dims[x->rank - 2], x->dims[x->rank - 1]))
        return op_fail(infer, ERROR_SHAPE, "the matrices in %s are not square", label_axes(x).text);
    fact_set_dims(infer->out[0], x->rank - 2, x->dims);
    return true;
}

static double det_cost(const struct op_infer *infer)
{
    return count_of(infer->in[0]) * (double)infer->in[0]->dims[infer->in[0]->rank - 1].size / 3;
}

/* Gaussian elimination with partial pivoting, in place. It goes on past a column of zeros, so that
 * a NaN further on still shows. The exponent is kept apart, lest a partial product overflow. */
static double determinant(const struct machine *machine, double *a, int64_t n)
{
    double product = 1;
    int64_t exponent = 0;
    for (int64_t i = 0; i < n && !machine_cancelled(machine); i++) {
        double *row = a + i * n, *best = row;
        for (double *other = row + n; other < a + n * n; other += n)
            if (fabs(other[i]) > fabs(best[i]) || isnan(other[i]))
                best = other;
        for (int64_t j = i; best != row && j < n; j++) {
            double kept = row[j];
            row[j] = best[j];
            best[j] = kept;
        }
        int shift = 0;
        product = frexp(product * (best == row ? row[i] : -row[i]), &shift);
        exponent += shift;
        for (double *other = row + n; other < a + n * n; other += n) {
            double factor = row[i] == 0 ? 0 : other[i] / row[i];
            for (int64_t j = i + 1; j < n; j++)
                other[j] -= factor * row[j];
        }
    }
    return product == 0 ? 0 : ldexp(product, (int)clamp_i64(exponent, -4096, 4096));
}

static bool det_run(struct op_run *run)
{
    const struct value *x = run->in[0];
    int64_t n = x->shape.dims[x->shape.rank - 1];
    double *work = op_scratch(run, n * n, sizeof *work), *y = op_output_as(run, 0, DTYPE_F64);
    if (op_failed(run))
        return false;
    for (int64_t i = 0; i < run->out[0]->count; i++) {
        convert(DTYPE_F64, work, x->dtype, tensor_at(x, i * n * n), n * n);
        y[i] = determinant(run->machine, work, n);
    }
    return true;
}

#define PRODUCT .types = TYPES_NUMBER, .same_type = INPUTS_ALL, .gpu_types = GPU_FLOATS

const struct op_def matmul_ops[] = {
    { .name = "MatMul",
      .traits = TRAIT_MATRIX_PRODUCT,
      .since = 1,
      .inputs = { 2, 2 },
      PRODUCT,
      .infer = matmul_infer,
      .run = matmul_run,
      .cost = matmul_cost },
    { .name = "Gemm",
      .traits = TRAIT_MATRIX_PRODUCT | TRAIT_ABSORBS_NORM,
      .since = 1,
      .inputs = { 2, 3 },
      PRODUCT,
      .flags = OP_LENIENT,
      OP_PARAMS(struct gemm_params, gemm_parse),
      .infer = gemm_infer,
      .run = gemm_op_run,
      .cost = gemm_cost },
    { .name = "Det",
      .since = 11,
      .inputs = { 1, 1 },
      .types = TYPES_FLOAT,
      .infer = det_infer,
      .run = det_run,
      .cost = det_cost },
    { 0 },
};
