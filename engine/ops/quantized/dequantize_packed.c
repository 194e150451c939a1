/* DequantizePacked: tensors in the block formats of GGUF files. Each format is a function that
 * gives element `i` of a block. */
#include <inttypes.h>
#include <math.h>

#include "engine/base/simd.h"
#include "engine/ops/run.h"
#include "engine/tensor/minifloat.h"

ALWAYS_INLINE float half_at(const uint8_t *bytes)
{
    return f16_decode((uint16_t)(bytes[0] | bytes[1] << 8));
}

/* Code `i` of `bits` bits. A run of `width` bytes holds its first `width` codes in the lowest bits,
 * the next `width` above those, and so on. */
ALWAYS_INLINE int code_at(const uint8_t *bytes, int i, int bits, int width)
{
    int planes = 8 / bits;
    return bytes[i / (width * planes) * width + i % width] >> (i / width % planes * bits) &
           ((1 << bits) - 1);
}

/* 32 low halves in 16 bytes, after 4 bytes of fifth bits. */
ALWAYS_INLINE int five_bit_code(const uint8_t *bytes, int i)
{
    return code_at(bytes + 4, i, 4, 16) | code_at(bytes, i, 1, 1) << 4;
}

ALWAYS_INLINE float q2_k(const uint8_t *block, int i)
{
    return half_at(block + 80) * (float)(block[i / 16] & 15) *
               (float)code_at(block + 16, i, 2, 32) -
           half_at(block + 82) * (float)(block[i / 16] >> 4);
}

ALWAYS_INLINE float q3_k(const uint8_t *block, int i)
{
    int scale = (code_at(block + 96, i / 16, 4, 8) | code_at(block + 104, i / 16, 2, 4) << 4) - 32;
    int code = (code_at(block + 32, i, 2, 32) | code_at(block, i, 1, 32) << 2) - 4;
    return half_at(block + 108) * (float)scale * (float)code;
}

/* Q4_K and Q5_K have a scale and a minimum of 6 bits for each 32 codes. The last four of each take
 * their top bits from the bytes of the first four. */
ALWAYS_INLINE float with_scale_and_minimum(const uint8_t *block, int i, int code)
{
    const uint8_t *bytes = block + 4 + i / 32 % 4;
    int scale = i < 128 ? bytes[0] & 63 : (bytes[8] & 15) | bytes[0] >> 6 << 4;
    int minimum = i < 128 ? bytes[4] & 63 : bytes[8] >> 4 | bytes[4] >> 6 << 4;
    return half_at(block) * (float)scale * (float)code - half_at(block + 2) * (float)minimum;
}

ALWAYS_INLINE float q6_k(const uint8_t *block, int i)
{
    int code = (code_at(block, i, 4, 64) | code_at(block + 128, i, 2, 32) << 4) - 32;
    return half_at(block + 208) * (float)(int8_t)block[192 + i / 16] * (float)code;
}

ALWAYS_INLINE float q8_k(const uint8_t *block, int i)
{
    float scale;
    memcpy(&scale, block, sizeof scale);
    return scale * (float)(int8_t)block[4 + i];
}

/* The uneven steps of IQ4_NL and IQ4_XS. */
static const float uneven_levels[] = { -127, -104, -83, -65, -49, -35, -22, -10,
                                       1,    13,   25,  38,  53,  69,  89,  113 };

ALWAYS_INLINE float iq4_xs(const uint8_t *block, int i)
{
    int scale = (code_at(block + 4, i / 32, 4, 1) | code_at(block + 2, i / 32, 2, 1) << 4) - 32;
    return half_at(block) * (float)scale * uneven_levels[code_at(block + 8, i, 4, 16)];
}

/* A byte is a fraction whose digits in base 3 are codes. They come in runs of 32, 16 and 4 bytes.
 */
ALWAYS_INLINE float tq1_0(const uint8_t *block, int i)
{
    static const int powers[] = { 1, 3, 9, 27, 81 };
    int start = i < 160 ? 0 : i < 240 ? 32 : 48, width = i < 160 ? 32 : i < 240 ? 16 : 4;
    int place = i - 5 * start;
    int digit = (block[start + place % width] * powers[place / width] & 255) * 3 >> 8;
    return half_at(block + 52) * (float)(digit - 1);
}

/* Twice the values of float4, whose scales are halved in turn. */
static const float doubled_float4[] = { 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12 };

ALWAYS_INLINE float nvfp4(const uint8_t *block, int i)
{
    uint8_t code = block[i / 16];
    /* The scale is a float8_e4m3 without a sign or a NaN. */
    float scale = code == 0x7f   ? 0
                  : code == 0xff ? 480
                                 : minifloat_decode(DTYPE_F8E4M3FN, code & 0x7f);
    return scale / 2 * doubled_float4[code_at(block + 4, i, 4, 8)];
}

/* clang-format off */
/* X(name, elements, bytes, element `i` of `block`) */
#define FORMATS(X) \
    X(q1_0, 128, 18, code_at(block + 2, i, 1, 1) ? half_at(block) : -half_at(block)) \
    X(q2_0, 64, 18, half_at(block) * (float)(code_at(block + 2, i, 2, 1) - 1)) \
    X(q4_0, 32, 18, half_at(block) * (float)(code_at(block + 2, i, 4, 16) - 8)) \
    X(q4_1, 32, 20, half_at(block) * (float)code_at(block + 4, i, 4, 16) + half_at(block + 2)) \
    X(q5_0, 32, 22, half_at(block) * (float)(five_bit_code(block + 2, i) - 16)) \
    X(q5_1, 32, 24, half_at(block) * (float)five_bit_code(block + 4, i) + half_at(block + 2)) \
    X(q8_0, 32, 34, half_at(block) * (float)(int8_t)block[2 + i]) \
    X(q8_1, 32, 36, half_at(block) * (float)(int8_t)block[4 + i]) \
    X(q2_k, 256, 84, q2_k(block, i)) \
    X(q3_k, 256, 110, q3_k(block, i)) \
    X(q4_k, 256, 144, with_scale_and_minimum(block, i, code_at(block + 16, i, 4, 32))) \
    X(q5_k, 256, 176, with_scale_and_minimum(block, i, code_at(block + 48, i, 4, 32) | \
                                                       code_at(block + 16, i, 1, 32) << 4)) \
    X(q6_k, 256, 210, q6_k(block, i)) \
    X(q8_k, 256, 292, q8_k(block, i)) \
    X(iq4_nl, 32, 18, half_at(block) * uneven_levels[code_at(block + 2, i, 4, 16)]) \
    X(iq4_xs, 256, 136, iq4_xs(block, i)) \
    X(tq1_0, 256, 54, tq1_0(block, i)) \
    X(tq2_0, 256, 66, half_at(block + 64) * (float)(code_at(block, i, 2, 32) - 1)) \
    X(mxfp4, 32, 17, ldexpf(1, block[0] - 128) * doubled_float4[code_at(block + 1, i, 4, 16)]) \
    X(nvfp4, 64, 36, nvfp4(block, i))

#define X(name, elements, bytes, element) \
    static void decode_##name(float *restrict out, const uint8_t *restrict block) \
    { \
        for (int i = 0; i < (elements); i++) \
            out[i] = (element); \
    }
FORMATS(X)
#undef X

static const struct block_format {
    const char *name;
    int64_t elements, bytes;
    void (*decode)(float *restrict out, const uint8_t *restrict block);
} formats[] = {
#define X(name, elements, bytes, element) { "gguf:" #name, elements, bytes, decode_##name },
    FORMATS(X)
#undef X
    /* These look their elements up in ggml's trained codebooks. */
    { "gguf:iq1_s", 256, 50, NULL }, { "gguf:iq1_m", 256, 56, NULL },
    { "gguf:iq2_xxs", 256, 66, NULL }, { "gguf:iq2_xs", 256, 74, NULL },
    { "gguf:iq2_s", 256, 82, NULL }, { "gguf:iq3_xxs", 256, 98, NULL },
    { "gguf:iq3_s", 256, 110, NULL },
};
/* clang-format on */

struct packed {
    const struct block_format *format;
    struct shape shape;
    int64_t blocks;
    enum dtype dtype;
};

static bool parse_shape(struct op_parse *parse)
{
    struct packed *op = parse->params;
    struct ints sizes = attr_ints(parse, "shape");
    int64_t count;
    op->shape.rank = (int)min_i64(sizes.count, MAX_RANK);
    for (int i = 0; i < op->shape.rank; i++)
        op->shape.dims[i] = sizes.items[i];
    if (!sizes.count || sizes.count > MAX_RANK || !shape_count(&op->shape, &count) ||
        count > INT64_MAX / 8 || sizes.items[sizes.count - 1] % op->format->elements)
        return op_fail(parse, ERROR_ATTRIBUTE,
                       "the attribute shape is %s, and must be a shape whose last axis is a "
                       "multiple of %" PRId64,
                       label_ints(sizes.items, sizes.count).text, op->format->elements);
    op->blocks = count / op->format->elements;
    return true;
}

static bool packed_parse(struct op_parse *parse)
{
    struct packed *op = parse->params;
    if (!attr_require(parse, "format") || !attr_require(parse, "shape"))
        return false;
    const char *name = attr_string(parse, "format", "");
    op->dtype = attr_dtype(parse, "output_dtype", DTYPE_F32);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            op->format = &formats[i];
    if (op_failed(parse))
        return false;
    if (!op->format)
        return op_fail(parse, ERROR_ATTRIBUTE, "there is no format \"%s\"; gguf:q4_0 is one", name);
    if (!dtype_in(op->dtype, TYPES_FLOAT))
        return op_fail(parse, ERROR_ATTRIBUTE, "output_dtype is %s, and must be a float",
                       dtype_name(op->dtype));
    return parse_shape(parse) &&
           (op->format->decode ||
            op_fail(parse, ERROR_UNSUPPORTED, "there is no implementation of the format %s", name));
}

static bool packed_infer(struct op_infer *infer)
{
    const struct packed *op = infer->params;
    infer->out[0]->dtype = op->dtype;
    fact_set_shape(infer->out[0], &op->shape);
    return INFER_EXPECT_SHAPE(infer, 0, dim_of(op->blocks * op->format->bytes));
}

static void packed_describe(const struct op_infer *infer, struct text *text)
{
    text_add(text, strchr(((const struct packed *)infer->params)->format->name, ':') + 1);
}

static void decode_blocks(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct op_run *run = context;
    const struct block_format *format = ((const struct packed *)run->params)->format;
    float numbers[256];
    for (int64_t i = begin; i < end; i++) {
        format->decode(numbers, tensor_at(run->in[0], i * format->bytes));
        convert(run->out[0]->dtype, tensor_at(run->out[0], i * format->elements), DTYPE_F32,
                numbers, format->elements);
    }
}

static bool packed_run(struct op_run *run)
{
    const struct packed *op = run->params;
    parallel_for(run->machine, op->blocks, parallel_tile(op->format->elements), decode_blocks, run);
    return true;
}

/* clang-format off */
const struct op_def dequantize_packed_ops[] = {
    { .name = "DequantizePacked", .since = 29, .inputs = { 1, 1 }, .types = TYPE(U8),
      OP_PARAMS(struct packed, packed_parse), .infer = packed_infer, .run = packed_run,
      .describe = packed_describe },
    { 0 },
};
/* clang-format on */
