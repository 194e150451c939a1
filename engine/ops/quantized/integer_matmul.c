/* MatMulInteger, QLinearMatMul, and onnxruntime's products of quantised matrices. */
#include "engine/ops/quantized/integer_matmul.h"

#include "engine/kernels/array/strided.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/kernels/quantized/integer_gemm.h"
#include "engine/ops/inner.h"
#include "engine/ops/placement.h"

struct product {
    struct inner inner;
    bool transpose_a, transpose_b; /* QGemm's */
    float alpha;
};

/* Where an operator keeps the parts of its two sides; `NONE` reads as an omitted input. */
enum { NONE = OP_PADDING - 1 };

struct places {
    struct {
        int bytes, scale, zero;
    } sides[2];
    int bias;
};

struct job {
    struct integer_gemm gemm; /* of the first matrices */
    struct layout a_batches, b_batches;
    int64_t row_tiles, column_tiles;
};

static void product_tile(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct job *job = context;
    for (int64_t tile = begin; tile < end; tile++) {
        struct integer_gemm gemm = job->gemm;
        int64_t column = tile % job->column_tiles * INTEGER_GEMM_COLUMNS;
        int64_t row = tile / job->column_tiles % job->row_tiles * INTEGER_GEMM_ROWS;
        int64_t batch = tile / job->column_tiles / job->row_tiles;
        int64_t a = layout_offset(&job->a_batches, batch),
                b = layout_offset(&job->b_batches, batch);
        gemm.a += (a * gemm.rows + row) * integer_gemm_pitch(gemm.depth);
        gemm.b = (const char *)gemm.b + b * gemm.depth * gemm.columns + column;
        if (gemm.prepared)
            gemm.prepared =
                (const char *)gemm.prepared + (b * job->column_tiles + tile % job->column_tiles) *
                                                  integer_gemm_tile_size(gemm.depth);
        gemm.b_zeros += b * gemm.columns + column;
        gemm.c += (batch * gemm.rows + row) * gemm.columns + column;
        gemm.rows = min_i64(INTEGER_GEMM_ROWS, gemm.rows - row);
        gemm.columns = min_i64(INTEGER_GEMM_COLUMNS, gemm.columns - column);
        integer_gemm(&gemm);
    }
}

const int16_t *zero_points(struct op_run *run, const struct value *zero, const struct shape *shape)
{
    zero = zero ? op_convert(run, zero, DTYPE_I16) : op_scalar(run, DTYPE_I16, 0);
    struct value *zeros = op_tensor(run, DTYPE_I16, shape);
    if (!zeros)
        return NULL;
    struct layout layout = layout_broadcast(zero->count == 1 ? SHAPE_SCALAR : &zero->shape, shape);
    strided_gather(run->machine, zeros->data, zero->data, &layout, sizeof(int16_t));
    return zeros->data;
}

/* A scale or zero point as a scalar, a column for the left side, or a row for the right. */
static struct value *per_line(struct op_run *run, struct value *numbers, bool left)
{
    if (numbers && left && numbers->shape.rank == 1 && numbers->count != 1)
        return op_view(run, numbers, SHAPE(numbers->count, 1));
    return scalar_if_single(run, numbers);
}

/* A side's shape, with a vector as a row on the left and a column on the right. */
static struct shape matrix_shape(const struct value *side, bool left)
{
    if (side->shape.rank > 1)
        return side->shape;
    return left ? *SHAPE(1, side->count) : *SHAPE(side->count, 1);
}

struct byte_factor factor_on_gpu(struct op_run *run, struct factor side, const struct shape *lines)
{
    bool each_line = side.zero && side.zero->count != 1;
    if (each_line)
        side.zero = APPLY(run, "Expand", side.zero, op_vector(run, lines->dims, lines->rank));
    return (struct byte_factor){ side.bytes->data, op_placed_data(run, side.zero), each_line,
                                 side.bytes->dtype == DTYPE_I8 };
}

static bool product_on_gpu(struct op_run *run, struct value *out, struct factor a, struct factor b)
{
    struct shape left = matrix_shape(a.bytes, true), right = matrix_shape(b.bytes, false), batch;
    struct integer_product_job job = { .target = out->data,
                                       .rows = left.dims[left.rank - 2],
                                       .columns = right.dims[right.rank - 1],
                                       .depth = left.dims[left.rank - 1],
                                       .batch = &batch,
                                       .a_batch = &left,
                                       .b_batch = &right };
    left.dims[left.rank - 1] = right.dims[right.rank - 2] = 1;
    a.zero = per_line(run, a.zero, true);
    job.a = factor_on_gpu(run, a, &left);
    job.b = factor_on_gpu(run, b, &right);
    left.rank -= 2;
    right.rank -= 2;
    if (shape_product(&right, 0, right.rank) == 1) { /* then all rows of A are one matrix */
        job.rows *= shape_product(&left, 0, left.rank);
        left.rank = 0;
    }
    shape_broadcast(&left, &right, &batch);
    return offload_run(run->machine, JOB_integer_product, &job);
}

static bool integer_product(struct op_run *run, struct value *out, struct factor a, struct factor b)
{
    if (op_failed(run) || !out->count)
        return !op_failed(run);
    if (run->machine->offload)
        return product_on_gpu(run, out, a, b);
    struct shape left = matrix_shape(a.bytes, true), right = matrix_shape(b.bytes, false), batches;
    int64_t depth = left.dims[left.rank - 1], columns = right.dims[right.rank - 1];
    int64_t all_rows = shape_product(&left, 0, left.rank - 1), rows = left.dims[left.rank - 2];
    left.dims[left.rank - 1] = right.dims[right.rank - 2] = 1;
    const int16_t *a_zeros = zero_points(run, per_line(run, a.zero, true), &left);
    const int16_t *b_zeros = zero_points(run, b.zero, &right);
    uint8_t *packed = op_scratch(run, all_rows, (size_t)integer_gemm_pitch(depth));
    if (op_failed(run))
        return false;
    integer_gemm_pack_rows(run->machine, packed, a.bytes, a_zeros, all_rows, depth);

    left.rank -= 2;
    right.rank -= 2;
    if (shape_product(&right, 0, right.rank) == 1) { /* then all rows of A are one matrix */
        rows = all_rows;
        left.rank = 0;
    }
    shape_broadcast(&left, &right, &batches);
    struct job job = {
        .gemm = { .rows = rows,
                  .columns = columns,
                  .depth = depth,
                  .a = packed,
                  .b = b.bytes->data,
                  .prepared = integer_gemm_prepare(run->machine, b.bytes, depth, columns),
                  .b_signed = b.bytes->dtype == DTYPE_I8,
                  .b_zeros = b_zeros,
                  .c = out->data,
                  .b_stride = columns,
                  .c_stride = columns },
        .a_batches = layout_broadcast(&left, &batches),
        .b_batches = layout_broadcast(&right, &batches),
        .row_tiles = ceil_divide(rows, INTEGER_GEMM_ROWS),
        .column_tiles = ceil_divide(columns, INTEGER_GEMM_COLUMNS),
    };
    parallel_for(run->machine,
                 shape_product(&batches, 0, batches.rank) * job.row_tiles * job.column_tiles,
                 parallel_tile(min_i64(rows, INTEGER_GEMM_ROWS) * depth), product_tile, &job);
    return true;
}

/* A product's shape with the axes that MatMul drops for vectors, which the scales count on. */
static struct shape full_shape(const struct shape *shape, struct factor a, struct factor b)
{
    struct shape full = *shape;
    if (b.bytes->shape.rank == 1)
        full.dims[full.rank++] = 1;
    if (a.bytes->shape.rank == 1) {
        full.dims[full.rank] = full.dims[full.rank - 1];
        full.dims[full.rank++ - 1] = 1;
    }
    return full;
}

/* The sums before scaling: int32 for bytes, and float32 for float8. */
static struct value *raw_product(struct op_run *run, struct factor a, struct factor b,
                                 const struct shape *shape)
{
    if (op_failed(run))
        return NULL;
    struct shape full = full_shape(shape, a, b);
    if (dtype_in(a.bytes->dtype, TYPES_BYTE) && dtype_in(b.bytes->dtype, TYPES_BYTE)) {
        struct value *sums = op_tensor(run, DTYPE_I32, &full);
        return integer_product(run, sums, a, b) ? sums : NULL;
    }
    const struct value *one = op_scalar(run, DTYPE_F32, 1);
    const struct value *left = dequantized(run, a.bytes, one, per_line(run, a.zero, true));
    const struct value *right = dequantized(run, b.bytes, one, per_line(run, b.zero, false));
    return op_view(run, APPLY(run, "MatMul", left, right), &full);
}

static struct value *joint_scale(struct op_run *run, struct factor a, struct factor b)
{
    return APPLY(run, "Mul", op_convert(run, per_line(run, a.scale, true), DTYPE_F32),
                 op_convert(run, per_line(run, b.scale, false), DTYPE_F32));
}

struct value *scaled_product(struct op_run *run, struct factor a, struct factor b,
                             const struct shape *shape)
{
    const struct value *sums = raw_product(run, a, b, shape);
    return op_view(run, dequantized(run, sums, joint_scale(run, a, b), NULL), shape);
}

bool infer_expect_per_line(struct op_infer *infer, int input, int matrix, bool left)
{
    const struct fact *in = infer->in[input], *side = infer->in[matrix];
    if (!in || side->rank < 1 || !dim_differ(fact_count(infer->arena, in), dim_of(1)))
        return true;
    if (side->rank == 1)
        return infer_expect_single(infer, input);
    if (in->rank == 1)
        return INFER_EXPECT_SHAPE(infer, input, side->dims[side->rank - 1 - left]);
    struct draft lines;
    fact_copy(draft_init(&lines), side);
    lines.dims[side->rank - 2 + left] = dim_of(1);
    return infer_expect_fits(infer, input, &lines.fact);
}

static bool product_parse(struct op_parse *parse)
{
    const struct places *places = parse->data;
    return INNER_BIND(parse, "MatMul", 13, 0, places->sides[1].bytes);
}

static bool expect_side(struct op_infer *infer, int side, uint32_t types)
{
    const struct places *places = infer->data;
    int bytes = places->sides[side].bytes, scale = places->sides[side].scale;
    int zero = places->sides[side].zero;
    return infer_expect_type(infer, bytes, types) && infer_expect_type(infer, scale, TYPES_FLOAT) &&
           infer_expect_zero_point(infer, zero, bytes) &&
           infer_expect_per_line(infer, scale, bytes, !side) &&
           infer_expect_per_line(infer, zero, bytes, !side);
}

static struct factor side_of(const struct op_run *run, int side)
{
    const struct places *places = run->data;
    return (struct factor){ run->in[places->sides[side].bytes], run->in[places->sides[side].scale],
                            run->in[places->sides[side].zero] };
}

static bool integer_infer(struct op_infer *infer)
{
    infer->out[0]->dtype = DTYPE_I32;
    return inner_infer(infer) && expect_side(infer, 0, TYPES_BYTE) &&
           expect_side(infer, 1, TYPES_BYTE);
}

static bool integer_run(struct op_run *run)
{
    return integer_product(run, run->out[0], side_of(run, 0), side_of(run, 1));
}

static bool linear_infer(struct op_infer *infer)
{
    const uint32_t types = TYPES_BYTE | TYPES_FLOAT8;
    infer->out[0]->dtype = infer->in[7]->dtype;
    return inner_infer(infer) && expect_side(infer, 0, types) && expect_side(infer, 1, types) &&
           infer_expect_type(infer, 7, types) && infer_expect_per_tensor(infer, 6, 7);
}

/* Writes the output, whose scale is input `scale` and whose zero point follows that. */
static bool finish_quantized(struct op_run *run, const struct value *sums,
                             const struct value *sums_scale, int scale)
{
    const struct value *factor =
        APPLY(run, "Div", sums_scale, op_scalar(run, DTYPE_F32, op_real(run, scale, 1)));
    const struct value *zero = scalar_if_single(run, run->in[scale + 1]);
    return !op_failed(run) &&
           requantize(run, op_view(run, run->out[0], &sums->shape), sums, factor, zero);
}

static bool linear_run(struct op_run *run)
{
    struct factor a = side_of(run, 0), b = side_of(run, 1);
    const struct value *sums = raw_product(run, a, b, &run->out[0]->shape);
    return finish_quantized(run, sums, joint_scale(run, a, b), 6);
}

/* DynamicQuantizeMatMul has no scale for A, and finds one. */
static bool to_float_infer(struct op_infer *infer)
{
    const struct places *places = infer->data;
    bool dynamic = places->sides[0].scale == NONE;
    infer->out[0]->dtype = dynamic ? DTYPE_F32 : infer->in[2]->dtype;
    return inner_infer(infer) && expect_side(infer, 0, dynamic ? TYPE(F32) : TYPES_BYTE) &&
           expect_side(infer, 1, TYPES_BYTE) &&
           infer_expect_type(infer, places->bias, TYPES_FLOAT) &&
           infer_expect_fits(infer, places->bias, infer->out[0]);
}

static bool to_float_run(struct op_run *run)
{
    const struct value *bias = run->in[((const struct places *)run->data)->bias];
    struct factor a = side_of(run, 0);
    struct shape shape;
    fact_shape(run->expected[0], &shape);
    if (!a.scale) {
        struct value *parts[3];
        op_apply(run, "DynamicQuantizeLinear", NO_ATTRS, VALUES(a.bytes), parts, 3);
        a = (struct factor){ parts[0], parts[1], parts[2] };
    }
    struct value *y = scaled_product(run, a, side_of(run, 1), &shape);
    return op_output_set(run, 0, bias ? APPLY(run, "Add", y, op_convert(run, bias, DTYPE_F32)) : y);
}

static bool qgemm_parse(struct op_parse *parse)
{
    struct product *op = parse->params;
    if (!INNER_BIND(parse, "Gemm", 13, 0, 3, 6))
        return false;
    parse->defaults = NULL; /* Gemm has noted them */
    op->transpose_a = attr_flag(parse, "transA", false);
    op->transpose_b = attr_flag(parse, "transB", false);
    op->alpha = attr_float(parse, "alpha", 1);
    return true;
}

static bool qgemm_infer(struct op_infer *infer)
{
    const struct product *op = infer->params;
    if (!infer->in[7] != !infer->in[8])
        return op_fail(infer, ERROR_ATTRIBUTE,
                       "the output's scale and zero point (inputs 7 and 8) come together");
    infer->out[0]->dtype = infer->in[8] ? infer->in[8]->dtype : DTYPE_F32;
    return inner_infer(infer) && infer_expect_per_tensor(infer, 1, 0) &&
           infer_expect_type(infer, 3, TYPES_BYTE) && infer_expect_type(infer, 4, TYPE(F32)) &&
           infer_expect_zero_point(infer, 5, 3) && infer_expect_type(infer, 6, TYPE(I32)) &&
           infer_expect_rank(infer, 4, 0, 1) && infer_expect_rank(infer, 5, 0, 1) &&
           infer_expect_per_line(infer, 4, 3, op->transpose_b) &&
           infer_expect_per_line(infer, 5, 3, op->transpose_b) &&
           infer_expect_type(infer, 8, TYPES_BYTE) &&
           (!infer->in[7] || infer_expect_per_tensor(infer, 7, 8));
}

static bool qgemm_run(struct op_run *run)
{
    const struct product *op = run->params;
    struct factor a = side_of(run, 0), b = side_of(run, 1);
    struct value *out = op_output_new(run, 0, NULL);
    if (!out)
        return false;
    a.bytes = op->transpose_a ? APPLY(run, "Transpose", a.bytes) : a.bytes;
    b.bytes = op->transpose_b ? APPLY(run, "Transpose", b.bytes) : b.bytes;
    a.scale = op_scalar(run, DTYPE_F32, op->alpha * op_real(run, 1, 1));
    const struct value *sums = raw_product(run, a, b, &out->shape);
    sums = run->in[6] ? APPLY(run, "Add", sums, run->in[6]) : sums;
    if (run->in[7])
        return finish_quantized(run, sums, joint_scale(run, a, b), 7);
    return op_output_set(run, 0, dequantized(run, sums, joint_scale(run, a, b), NULL));
}

/* clang-format off */
#define PLACES(...) .data = &(const struct places){ __VA_ARGS__ }, .cost = inner_cost, \
    .gpu_types = GPU_NUMBERS
#define PRODUCT(...) PLACES(__VA_ARGS__), OP_PARAMS(struct product, product_parse)
#define CONTRIBUTED .domain = DOMAIN_MICROSOFT, .since = 1, .flags = OP_MAKES_OUTPUTS

const struct op_def integer_matmul_ops[] = {
    { .name = "MatMulInteger", .since = 10, .inputs = { 2, 4 },
      PRODUCT({ { 0, NONE, 2 }, { 1, NONE, 3 } }, NONE),
      .infer = integer_infer, .run = integer_run },
    { .name = "QLinearMatMul", .traits = TRAIT_QUANTIZED, .exact_inputs = INPUTS_ALL,
      .since = 10, .inputs = { 8, 8 },
      PRODUCT({ { 0, 1, 2 }, { 3, 4, 5 } }, NONE), .infer = linear_infer, .run = linear_run,
      .host_inputs = INPUT(6) },
    { .name = "MatMulIntegerToFloat", .exact_inputs = INPUT(2) | INPUT(3),
       CONTRIBUTED, .inputs = { 4, 7 },
      PRODUCT({ { 0, 2, 4 }, { 1, 3, 5 } }, 6), .infer = to_float_infer, .run = to_float_run },
    { .name = "DynamicQuantizeMatMul", .traits = TRAIT_QUANTIZED, .exact_inputs = INPUT(2),
       CONTRIBUTED, .inputs = { 3, 5 },
      PRODUCT({ { 0, NONE, NONE }, { 1, 2, 3 } }, 4),
      .infer = to_float_infer, .run = to_float_run },
    { .name = "QGemm", .traits = TRAIT_QUANTIZED | TRAIT_ABSORBS_NORM, .exact_inputs = INPUTS_ALL,
       CONTRIBUTED, .inputs = { 6, 9 }, .types = TYPES_BYTE,
      PLACES({ { 0, 1, 2 }, { 3, 4, 5 } }, 6), OP_PARAMS(struct product, qgemm_parse),
      .infer = qgemm_infer, .run = qgemm_run, .host_inputs = INPUT(1) | INPUT(7) },
    { 0 },
};
/* clang-format on */
