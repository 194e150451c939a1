/* MatMulNBits and GatherBlockQuantized: weights of a few bits, with a scale for each block. They
 * are never unpacked as a whole. */
#include <inttypes.h>

#include "engine/base/simd.h"
#include "engine/kernels/product/gemm.h"
#include "engine/ops/quantized/quantize.h"

enum { WEIGHTS = 1, SCALES, ZEROS, GROUPS, BIAS };

struct packed {
    int bits;
    int64_t block_size;
    int64_t depth, columns, blocks;     /* MatMulNBits: K, N, and the blocks in a column */
    int64_t gather_axis, quantize_axis; /* GatherBlockQuantized */
};

struct weights {
    const struct packed *op;
    const uint8_t *bytes, *packed_zeros;
    const float *scales, *zeros;
    const int32_t *groups; /* for each row of the weights, its block */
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

/* accuracy_level allows a runtime to round the activations, and we never do. */
static bool matmul_parse(struct op_parse *parse)
{
    struct packed *op = parse->params;
    if (!attr_require(parse, "K") || !attr_require(parse, "N") ||
        !attr_require(parse, "block_size") || !parse_packing(parse, op))
        return false;
    op->depth = attr_int_in(parse, "K", 0, 0, INT32_MAX);
    op->columns = attr_int_in(parse, "N", 0, 0, INT32_MAX);
    op->blocks = ceil_divide(op->depth, op->block_size);
    return true;
}

static int64_t bytes_for(int64_t count, int bits)
{
    return ceil_divide(count, 8 / bits);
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
    return infer_expect_type(infer, WEIGHTS, TYPE(U8)) &&
           expect_table(infer, WEIGHTS, op->columns, bytes_for(padded, op->bits)) &&
           expect_table(infer, SCALES, op->columns, op->blocks) &&
           infer_expect_type(infer, ZEROS, TYPES_FLOAT | TYPE(U8)) &&
           (!zeros || !zeros->dtype ||
            expect_table(infer, ZEROS, op->columns,
                         zeros->dtype == DTYPE_U8 ? bytes_for(op->blocks, op->bits)
                                                  : op->blocks)) &&
           infer_expect_type(infer, GROUPS, TYPE(I32)) &&
           (!groups || !dim_differ(fact_count(infer->arena, groups), dim_of(padded)) ||
            INFER_EXPECT_SHAPE(infer, GROUPS, dim_of(op->depth))) &&
           INFER_EXPECT_SHAPE(infer, BIAS, dim_of(op->columns));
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

/* The first number of a byte is in its lowest bits. */
ALWAYS_INLINE int unpack(const uint8_t *bytes, int64_t index, int bits)
{
    return bytes[index * bits >> 3] >> (index * bits & 7) & ((1 << bits) - 1);
}

ALWAYS_INLINE float zero_of(const struct weights *weights, int64_t column, int64_t block, int bits)
{
    int64_t blocks = weights->op->blocks;
    if (weights->packed_zeros)
        return (float)unpack(weights->packed_zeros + column * bytes_for(blocks, bits), block, bits);
    return weights->zeros ? weights->zeros[column * blocks + block] : (float)(1 << (bits - 1));
}

typedef uint32_t eight_words __attribute__((vector_size(32)));
typedef int32_t eight_ints __attribute__((vector_size(32)));
typedef float eight_floats __attribute__((vector_size(32), aligned(4), may_alias));

/* Eight numbers, which fill `bits` bytes. */
ALWAYS_INLINE void unpack_eight(float *target, const uint8_t *bytes, int bits, float zero,
                                float scale)
{
    eight_words codes;
    if (bits == 8) {
        codes = (eight_words){ bytes[0], bytes[1], bytes[2], bytes[3],
                               bytes[4], bytes[5], bytes[6], bytes[7] };
    } else {
        uint32_t word = bytes[0] | (uint32_t)bytes[1] << 8;
        word |= bits == 4 ? (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24 : 0;
        codes =
            word >> (eight_words){ 0, 1, 2, 3, 4, 5, 6, 7 } * (uint32_t)bits & ((1U << bits) - 1);
    }
    *(eight_floats *)target =
        (__builtin_convertvector((eight_ints)codes, eight_floats) - zero) * scale;
}

ALWAYS_INLINE void unpack_columns(const struct weights *weights, const struct gemm_block *part,
                                  const int bits)
{
    const int64_t blocks = weights->op->blocks, size = weights->op->block_size;
    const int64_t first = part->row, end = first + part->rows;
    const int shift = __builtin_ctzll((uint64_t)size);
    for (int64_t column = part->column; column < part->column + part->columns; column++) {
        const uint8_t *bytes = weights->bytes + column * bytes_for(blocks * size, bits);
        float *target = (float *)part->data + (column - part->column) * part->stride;
        for (int64_t row = first; row < end;) {
            int64_t block = weights->groups ? weights->groups[row] : row >> shift;
            int64_t stop = weights->groups ? row + 1 : min_i64((block + 1) << shift, end);
            float scale = weights->scales[column * blocks + block];
            float zero = zero_of(weights, column, block, bits);
            if (row % 8 == 0)
                for (; row + 8 <= stop; row += 8)
                    unpack_eight(target + (row - first), bytes + (row >> 3) * bits, bits, zero,
                                 scale);
            for (; row < stop; row++)
                target[row - first] = ((float)unpack(bytes, row, bits) - zero) * scale;
        }
    }
}

SIMD_CLONES static void unpack_part(const void *context, const struct gemm_block *part)
{
    const struct weights *weights = context;
    if (weights->op->bits == 2)
        unpack_columns(weights, part, 2);
    else if (weights->op->bits == 4)
        unpack_columns(weights, part, 4);
    else
        unpack_columns(weights, part, 8);
}

static bool matmul_run(struct op_run *run)
{
    const struct packed *op = run->params;
    bool packed_zeros = run->in[ZEROS] && run->in[ZEROS]->dtype == DTYPE_U8;
    const struct weights weights = {
        .op = op,
        .bytes = run->in[WEIGHTS]->data,
        .packed_zeros = packed_zeros ? run->in[ZEROS]->data : NULL,
        .scales = op_input_as(run, SCALES, DTYPE_F32),
        .zeros = packed_zeros ? NULL : op_input_as(run, ZEROS, DTYPE_F32),
        .groups = op_input_as(run, GROUPS, DTYPE_I32),
    };
    for (int64_t i = 0; weights.groups && i < op->depth; i++)
        if (weights.groups[i] < 0 || weights.groups[i] >= op->blocks)
            return op_fail_element(run, ERROR_INDEX, GROUPS, i, "and a column has %s",
                                   label_plural(op->blocks, "block").text);
    struct gemm gemm =
        gemm_dense(DTYPE_F32, run->out[0]->count / op->columns, op->columns, op->depth,
                   op_input_as(run, 0, DTYPE_F32), NULL, op_output_as(run, 0, DTYPE_F32));
    if (op_failed(run))
        return false;
    gemm.b = (struct matrix){ .stride = op->depth, .transposed = true };
    gemm.gather = unpack_part;
    gemm.context = &weights;
    const struct value *bias = run->in[BIAS];
    for (int64_t row = 0; bias && row < gemm.m; row++)
        convert(DTYPE_F32, (float *)gemm.c + row * gemm.n, bias->dtype, bias->data, gemm.n);
    gemm.beta = bias != NULL;
    return gemm_run(run->machine, &gemm, run->error);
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
    for (int64_t i = 0; numbers && i < numbers->count; i++)
        ((uint8_t *)numbers->data)[i] =
            (uint8_t)unpack(tensor_at(bytes, i / width * stored), i % width, op->bits);
    return numbers;
}

/* The blocks that the indices fall in, where they run along the axis of the blocks. */
static struct value *blocks_of(struct op_run *run, int64_t size)
{
    const struct packed *op = run->params;
    struct value *blocks = op_tensor(run, DTYPE_I64, &run->in[1]->shape);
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
      .types = TYPES_FLOAT & ~TYPE(F64), .same_type = INPUT(SCALES) | INPUT(BIAS),
      OP_PARAMS(struct packed, matmul_parse), .infer = matmul_infer, .run = matmul_run,
      .cost = matmul_cost, .describe = matmul_describe },
    { .name = "GatherBlockQuantized", .traits = TRAIT_QUANTIZED, .exact_inputs = INPUT(2), .lookups = { { 1, 0 } },
      .domain = DOMAIN_MICROSOFT, .since = 1, .inputs = { 3, 4 },
      .types = TYPE(U8) | TYPE(U4) | TYPE(I4), .same_type = INPUT(ZEROS), .flags = OP_MAKES_OUTPUTS,
      OP_PARAMS(struct packed, gather_parse), .infer = gather_infer, .run = gather_run },
    { 0 },
};
/* clang-format on */
