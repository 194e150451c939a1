/* MatMulNBits and GatherBlockQuantized: weights of a few bits, with a scale for each block. They
 * are never unpacked as a whole. */
#include <inttypes.h>
#include <string.h>

#include "engine/kernels/gpu/gpu.h"
#include "engine/kernels/gpu/quantized_jobs.h"
#include "engine/kernels/quantized/packed_gemm.h"
#include "engine/ops/quantized/quantize.h"
#include "engine/ops/refuse.h"

enum { WEIGHTS = 1, SCALES, ZEROS, GROUPS, BIAS };

struct packed {
    int bits;
    int64_t block_size;
    int64_t depth, columns, blocks;     /* MatMulNBits: K, N, and the blocks in a column */
    bool rounds_input;                  /* MatMulNBits: to int8 */
    int64_t gather_axis, quantize_axis; /* GatherBlockQuantized */
};

static bool parse_packing(struct op_parse *parse, struct packed *op)
{
    op->bits = (int)attr_int_in(parse, "bits", 4, 2, 8);
    op->block_size = attr_int_in(parse, "block_size", 128, 16, 1 << 30);
    if (op->block_size & (op->block_size - 1))
        return op_fail(parse, ERROR_ATTRIBUTE,
                       "block_size is %" PRId64 ", and must be a power of 2", op->block_size);
    return 8 % op->bits == 0 || op_fail(parse, ERROR_UNSUPPORTED,
                                        "%d bits are not implemented; 2, 4 and 8 are", op->bits);
}

static bool matmul_parse(struct op_parse *parse)
{
    struct packed *op = parse->params;
    if (!attr_require(parse, "K") || !attr_require(parse, "N") ||
        !attr_require(parse, "block_size") || !parse_packing(parse, op))
        return false;
    op->depth = attr_int_in(parse, "K", 0, 0, INT32_MAX);
    op->columns = attr_int_in(parse, "N", 0, 0, INT32_MAX);
    op->blocks = ceil_divide(op->depth, op->block_size);
    /* onnxruntime takes the lower levels for float32, and all levels for weights that are fed. */
    bool fed = parse_has_input(parse, WEIGHTS) &&
               parse->node->inputs[WEIGHTS]->kind == EDGE_INPUT &&
               !parse->node->inputs[WEIGHTS]->graph->owner;
    op->rounds_input = attr_int(parse, "accuracy_level", 0) >= ACCURACY_INT8 && !fed;
    return refuse_attribute(parse, "weight_prepacked", 0);
}

/* Older files store these tables flat, so only their size counts. */
static bool expect_table(struct op_infer *infer, int input, int64_t rows, int64_t width)
{
    const struct fact *in = infer->in[input];
    return !in || !dim_differ(fact_count(infer->arena, in), dim_of(rows * width)) ||
           op_fail(infer, ERROR_SHAPE,
                   "input %d is %s, and must hold %" PRId64 " by %" PRId64 " elements", input,
                   label_fact(in).text, rows, width);
}

static bool matmul_infer(struct op_infer *infer)
{
    const struct packed *op = infer->params;
    const struct fact *a = infer->in[0], *zeros = infer->in[ZEROS], *groups = infer->in[GROUPS];
    int64_t padded = op->blocks * op->block_size;
    if (!infer_expect_rank(infer, 0, 1, MAX_RANK))
        return false;
    fact_copy(infer->out[0], a);
    if (a->rank > 0 && dim_differ(a->dims[a->rank - 1], dim_of(op->depth)))
        return infer_fail_on_axis(infer, -1, "input 0 has %s columns, and K is %" PRId64,
                                  label_dim(a->dims[a->rank - 1]).text, op->depth);
    if (a->rank > 0)
        infer->out[0]->dims[a->rank - 1] = dim_of(op->columns);
    /* No file has float64 here. `precision f64` does, and leaves the scales as they are. */
    bool any_scales = !a->dtype || a->dtype == DTYPE_F64;
    if (!infer_expect_type(infer, SCALES, any_scales ? TYPES_FLOAT : UINT32_C(1) << a->dtype) ||
        !infer_expect_type(infer, WEIGHTS, TYPE(U8)) ||
        !infer_expect_type(infer, ZEROS, TYPES_FLOAT | TYPE(U8)) ||
        !infer_expect_type(infer, GROUPS, TYPE(I32)) ||
        !INFER_EXPECT_SHAPE(infer, BIAS, dim_of(op->columns)))
        return false;
    /* Empty weights stand for a projection that is left out. */
    struct dim stored = fact_count(infer->arena, infer->in[WEIGHTS]);
    return !dim_differ(stored, dim_of(0)) ||
           (expect_table(infer, WEIGHTS, op->columns, packed_bytes(padded, op->bits)) &&
            expect_table(infer, SCALES, op->columns, op->blocks) &&

            (!zeros || !zeros->dtype ||
             expect_table(infer, ZEROS, op->columns,
                          zeros->dtype == DTYPE_U8 ? packed_bytes(op->blocks, op->bits)
                                                   : op->blocks)) &&

            (!groups || !dim_differ(fact_count(infer->arena, groups), dim_of(padded)) ||
             INFER_EXPECT_SHAPE(infer, GROUPS, dim_of(op->depth))));
}

static double matmul_cost(const struct op_infer *infer)
{
    double cost = (double)((const struct packed *)infer->params)->columns;
    for (int i = 0; i < infer->in[0]->rank; i++)
        cost *= (double)infer->in[0]->dims[i].size;
    return cost;
}

static void matmul_describe(const struct op_infer *infer, struct text *text)
{
    const struct packed *op = infer->params;
    text_printf(text, "%d bits/%" PRId64, op->bits, op->block_size);
}

static bool check_groups(struct op_run *run, const struct packed_matrix *b)
{
    for (int64_t i = 0; b->groups && i < b->depth; i++)
        if (b->groups[i] < 0 || b->groups[i] >= b->blocks)
            return op_fail_element(run, ERROR_INDEX, GROUPS, i, "and a column has %s",
                                   label_plural(b->blocks, "block").text);
    return true;
}

/* A GPU reads the scales in their own type. */
static bool matmul_on_gpu(struct op_run *run, const struct packed_gemm *gemm)
{
    const struct packed *op = run->params;
    const struct packed_matrix *b = &gemm->b;
    if (!run->in[WEIGHTS]->count)
        return offload_decline(run->machine);
    const struct packed_product_job job = {
        .c = gemm->c,
        .a = gemm->a,
        .bias = op_input_as(run, BIAS, DTYPE_F32),
        .bytes = b->bytes,
        .packed_zeros = b->packed_zeros,
        .scales = run->in[SCALES]->data,
        .scale_type = run->in[SCALES]->dtype,
        .zeros = b->zeros,
        .groups = op_table(run, b->groups, b->depth, sizeof *b->groups),
        .bits = b->bits,
        .rows = gemm->rows,
        .columns = b->columns,
        .depth = b->depth,
        .block_size = b->block_size,
        .blocks = b->blocks,
        .rounds_input = op->rounds_input && packed_gemm_has_int8(gemm),
    };
    return check_groups(run, b) && offload_run(run->machine, JOB_packed_product, &job);
}

static bool matmul_run(struct op_run *run)
{
    const struct packed *op = run->params;
    const struct value *bias = run->in[BIAS];
    enum dtype dtype = run->in[0]->dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32;
    bool packed_zeros = run->in[ZEROS] && run->in[ZEROS]->dtype == DTYPE_U8;
    const struct packed_gemm gemm = {
        .dtype = dtype,
        .rows = run->out[0]->count / op->columns,
        .a = op_input_as(run, 0, dtype),
        .b = { .bits = op->bits,
               .depth = op->depth,
               .columns = op->columns,
               .block_size = op->block_size,
               .blocks = op->blocks,
               .bytes = run->in[WEIGHTS]->data,
               .packed_zeros = packed_zeros ? run->in[ZEROS]->data : NULL,
               .scales = run->machine->offload ? NULL : op_input_as(run, SCALES, DTYPE_F32),
               .zeros = packed_zeros ? NULL : op_input_as(run, ZEROS, DTYPE_F32),
               .groups = op_input_as(run, GROUPS, DTYPE_I32) },
        .c = op_output_as(run, 0, dtype),
        .overwrites = !bias && run->in[WEIGHTS]->count,
        .tensors = { run->in[WEIGHTS], run->in[SCALES], run->in[ZEROS] },
    };
    if (op_failed(run))
        return false;
    if (run->machine->offload)
        return matmul_on_gpu(run, &gemm);
    size_t row_bytes = (size_t)op->columns * dtype_size(dtype);
    for (int64_t row = 0; !gemm.overwrites && row < gemm.rows; row++) {
        char *target = (char *)gemm.c + (size_t)row * row_bytes;
        if (bias)
            convert(dtype, target, bias->dtype, bias->data, op->columns);
        else
            memset(target, 0, row_bytes);
    }
    if (!run->in[WEIGHTS]->count)
        return true;
    if (op->rounds_input && packed_gemm_has_int8(&gemm))
        return packed_gemm_int8(run->machine, &gemm, run->error);
    return check_groups(run, &gemm.b) && packed_gemm_run(run->machine, &gemm, run->error);
}

static bool gather_parse(struct op_parse *parse)
{
    struct packed *op = parse->params;
    op->gather_axis = attr_int(parse, "gather_axis", 0);
    op->quantize_axis = attr_int(parse, "quantize_axis", 1);
    return parse_packing(parse, op);
}

/* Only uint8 packs several numbers into an element, along the last axis. */
static int per_element(const struct packed *op, enum dtype dtype)
{
    return dtype == DTYPE_U8 ? 8 / op->bits : 1;
}

static bool gather_infer(struct op_infer *infer)
{
    const struct packed *op = infer->params;
    const struct fact *data = infer->in[0], *indices = infer->in[1];
    struct fact *out = infer->out[0];
    int along, blocked, last = data->rank - 1;
    out->dtype = infer->in[SCALES]->dtype;
    if (!infer_expect_type(infer, 1, TYPES_INDEX) || !infer_expect_type(infer, SCALES, TYPES_FLOAT))
        return false;
    if (!data->dtype || !infer_ranked(infer))
        return true;
    if (!infer_axis(infer, op->gather_axis, data->rank, &along) ||
        !infer_axis(infer, op->quantize_axis, data->rank, &blocked) ||
        !infer_set_rank(infer, out, last + indices->rank))
        return false;
    struct dim packing = dim_of(per_element(op, data->dtype));
    if (packing.size > 1 && (along == last || blocked != last))
        return op_fail(
            infer, ERROR_UNSUPPORTED,
            "packed bytes must have their blocks on the last axis, and be gathered on another");
    struct draft whole;
    fact_copy(draft_init(&whole), data);
    whole.dims[last] = dim_multiply(infer->arena, data->dims[last], packing);
    if (dim_known(data->dims[last]) && !dim_known(whole.dims[last]))
        return op_fail(infer, ERROR_SHAPE, "the unpacked size of input 0 overflows");
    for (int i = 0; i < out->rank; i++)
        out->dims[i] = i < along                   ? whole.dims[i]
                       : i < along + indices->rank ? indices->dims[i - along]
                                                   : whole.dims[i - indices->rank + 1];
    whole.dims[blocked] =
        dim_ceil_divide(infer->arena, whole.dims[blocked], dim_of(op->block_size));
    if (!infer_expect_shape(infer, SCALES, data->rank, whole.dims))
        return false;
    whole.dims[last] = dim_ceil_divide(infer->arena, whole.dims[last], packing);
    return infer_expect_shape(infer, ZEROS, data->rank, whole.dims);
}

/* The numbers in packed bytes, `width` to a row. */
static struct value *unpacked(struct op_run *run, struct value *bytes, int64_t width)
{
    const struct packed *op = run->params;
    if (!bytes || per_element(op, bytes->dtype) == 1)
        return bytes;
    struct shape shape = bytes->shape;
    int64_t stored = shape.dims[shape.rank - 1];
    shape.dims[shape.rank - 1] = width;
    struct value *numbers = op_tensor(run, DTYPE_U8, &shape);
    if (numbers && numbers->count && run->machine->offload) {
        const struct unpack_job job = { numbers->data, bytes->data, numbers->count / width,
                                        width,         stored,      op->bits };
        return offload_run(run->machine, JOB_unpack, &job) ? numbers : NULL;
    }
    for (int64_t i = 0; numbers && i < numbers->count; i++)
        ((uint8_t *)numbers->data)[i] =
            (uint8_t)packed_code(tensor_at(bytes, i / width * stored), i % width, op->bits);
    return numbers;
}

/* The blocks that the indices fall in, where they run along the axis of the blocks. */
static struct value *blocks_of(struct op_run *run, int64_t size)
{
    const struct packed *op = run->params;
    struct value *blocks = op_host_tensor(run, DTYPE_I64, &run->in[1]->shape);
    for (int64_t i = 0; blocks && i < blocks->count; i++) {
        int64_t index = tensor_i64(run->in[1], i);
        ((int64_t *)blocks->data)[i] = (index < 0 ? index + size : index) / op->block_size;
    }
    return blocks;
}

static bool gather_run(struct op_run *run)
{
    const struct packed *op = run->params;
    const struct value *data = run->in[0], *indices = run->in[1];
    int rank = data->shape.rank, along = axis_position(op->gather_axis, rank);
    int blocked = axis_position(op->quantize_axis, rank);
    const struct attributes axis = ATTRS(INT_ATTR("axis", along));
    const struct value *x = unpacked(run, APPLY_WITH(run, "Gather", axis, data, indices),
                                     data->shape.dims[rank - 1] * per_element(op, data->dtype));
    const struct value *picks =
        along == blocked ? blocks_of(run, data->shape.dims[along]) : indices;
    const struct value *scales = APPLY_WITH(run, "Gather", axis, run->in[SCALES], picks), *zeros;
    if (run->in[ZEROS])
        zeros = unpacked(run, APPLY_WITH(run, "Gather", axis, run->in[ZEROS], picks),
                         run->in[SCALES]->shape.dims[rank - 1]);
    else
        zeros = op_scalar(run, data->dtype, data->dtype == DTYPE_U8 ? 1 << (op->bits - 1) : 0);
    if (along == blocked)
        return op_output_set(run, 0, dequantized(run, x, scales, zeros));
    blocked += blocked > along ? indices->shape.rank - 1 : 0;
    return op_output_set(
        run, 0,
        APPLY_WITH(run, "DequantizeLinear",
                   ATTRS(INT_ATTR("axis", blocked), INT_ATTR("block_size", op->block_size)), x,
                   scales, zeros));
}

/* clang-format off */
const struct op_def matmul_nbits_ops[] = {
    { .name = "MatMulNBits", .traits = TRAIT_QUANTIZED, .exact_inputs = INPUT(2),
      .domain = DOMAIN_MICROSOFT, .since = 1, .inputs = { 3, 6 },
      .types = TYPES_FLOAT, .same_type = INPUT(BIAS),
      OP_PARAMS(struct packed, matmul_parse), .infer = matmul_infer, .run = matmul_run,
      .cost = matmul_cost, .describe = matmul_describe,
      .gpu_types = GPU_FLOATS | TYPE(U8), .host_inputs = INPUT(GROUPS) },
    { .name = "GatherBlockQuantized", .traits = TRAIT_QUANTIZED, .exact_inputs = INPUT(2), .lookups = { { 1, 0 } },
      .domain = DOMAIN_MICROSOFT, .since = 1, .inputs = { 3, 4 },
      .types = TYPE(U8) | TYPE(U4) | TYPE(I4), .same_type = INPUT(ZEROS), .flags = OP_MAKES_OUTPUTS,
      OP_PARAMS(struct packed, gather_parse), .infer = gather_infer, .run = gather_run,
      .gpu_types = GPU_FLOATS | TYPE(U8) | TYPE(U4) | TYPE(I4), .host_inputs = INPUT(1) },
    { 0 },
};
/* clang-format on */
