/* Operators that change the element type. */

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/kernels/array/map.h"
#include "engine/ops/run.h"
#include "engine/report/value_text.h"

enum cast_rounding { CAST_UP, CAST_DOWN, CAST_NEAREST };

struct cast {
    enum dtype to;               /* DTYPE_UNKNOWN for CastLike */
    bool saturate;               /* only for the 8-bit floats */
    enum cast_rounding rounding; /* only for float8_e8m0 */
};

#define TYPES_CASTABLE (TYPES_REAL | TYPE(STRING))

static bool cast_like_parse(struct op_parse *parse)
{
    struct cast *op = parse->params;
    op->saturate = parse->opset < 19 || attr_flag(parse, "saturate", true);
    if (parse->opset >= 24)
        op->rounding = ATTR_CHOICE(parse, "round_mode", "up", "down", "nearest");
    return true;
}

/* Before opset 6 the type went by its name in TensorProto. */
static enum dtype named_type(struct op_parse *parse)
{
    static const char *const names[] = { "FLOAT",  "UINT8",  "INT8",   "UINT16", "INT16",
                                         "INT32",  "INT64",  "STRING", "BOOL",   "FLOAT16",
                                         "DOUBLE", "UINT32", "UINT64", NULL };
    return (enum dtype)(DTYPE_F32 + attr_choice(parse, "to", names));
}

static bool target_parse(struct op_parse *parse)
{
    struct cast *op = parse->params;
    if (!attr_require(parse, "to"))
        return false;
    bool named = parse->opset < 6 && node_attribute(parse->node, "to")->kind == ATTRIBUTE_STRING;
    op->to = named ? named_type(parse) : attr_dtype(parse, "to", DTYPE_UNKNOWN);
    return op->to || op_failed(parse) ||
           op_fail(parse, ERROR_ATTRIBUTE, "the attribute to is 0, which is no element type");
}

static bool cast_parse(struct op_parse *parse)
{
    return target_parse(parse) && cast_like_parse(parse);
}

static bool cast_infer(struct op_infer *infer)
{
    const struct cast *op = infer->params;
    enum dtype to = infer->in[1] ? infer->in[1]->dtype : op->to;
    fact_copy(infer->out[0], infer->in[0]);
    infer->out[0]->dtype = to;
    return !to || dtype_in(to, TYPES_CASTABLE) ||
           op_fail(infer, ERROR_TYPE, "nothing can be cast to %s", dtype_name(to));
}

static void cast_describe(const struct op_infer *infer, struct text *text)
{
    const struct cast *op = infer->params;
    text_add(text, dtype_table[op->to].brief);
}

static struct dim cast_symbolic(const struct op_infer *infer, const struct dim *x)
{
    enum dtype to = infer->out[0]->dtype;
    struct dim result = x[0];
    if (to == DTYPE_BOOL) {
        result = dim_differ(x[0], dim_of(0)) ? dim_of(1) : dim_known(x[0]) ? x[0] : dim_unknown();
    } else if (dim_known(x[0])) { /* it may wrap, or be rounded */
        double room;
        convert(to, &room, DTYPE_I64, &x[0].size, 1);
        result = dim_of(element_i64(to, &room, 0));
    } else if (dtype_is_integer(to)) {
        result = dim_truncating_divide(infer->arena, x[0], dim_of(1));
    }
    result.origin = x[0].origin;
    return result;
}

static uint8_t power_of_two_code(const struct cast *op, double x)
{
    enum { BIAS = 127, NOT_A_NUMBER = 0xff };
    if (isnan(x))
        return NOT_A_NUMBER;
    x = fabs(x);
    if (x < 0x1p-127 || x > 0x1p127)
        return !op->saturate ? NOT_A_NUMBER : x > 1 ? 2 * BIAS : 0;
    int exponent = ilogb(x);
    double mantissa = ldexp(x, -exponent);
    bool up =
        op->rounding == CAST_UP ? mantissa > 1 : op->rounding == CAST_NEAREST && mantissa >= 1.5;
    return (uint8_t)(exponent + up + BIAS);
}

static void power_of_two_loop(void *restrict out, const void *const *in, int64_t count,
                              const void *params)
{
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)out)[i] = power_of_two_code(params, ((const double *)in[0])[i]);
}

static void saturating_loop(void *restrict out, const void *const *in, int64_t count,
                            const void *params)
{
    convert_saturating(((const struct cast *)params)->to, out, DTYPE_F64, in[0], count);
}

static void cast_numbers(struct op_run *run, const struct value *in, struct value *out)
{
    struct cast op = *(const struct cast *)run->params;
    op.to = out->dtype;
    struct map map = { saturating_loop,         &op, 1, { in }, { DTYPE_F64 }, op.to,
                       { .kind = MAP_CPU_ONLY } };
    if (op.to == DTYPE_F8E8M0)
        map.loop = power_of_two_loop;
    if (op.to == DTYPE_F8E8M0 || (op.saturate && dtype_in(op.to, TYPES_MINIFLOAT)))
        map_run(run->machine, &map, out);
    else
        map_convert(run->machine, out, in);
}

static struct label spell_number(const struct value *in, int64_t index)
{
    if (in->dtype == DTYPE_U64)
        return label_printf("%" PRIu64, ((const uint64_t *)in->data)[index]);
    if (!dtype_is_float(in->dtype))
        return label_printf("%" PRId64, tensor_i64(in, index));
    double x = tensor_f64(in, index);
    return isfinite(x) ? label_exact(x, in->dtype)
                       : label_printf("%s", isnan(x) ? "NaN"
                                            : x < 0  ? "-INF"
                                                     : "INF");
}

static bool cast_to_strings(struct op_run *run, const struct value *in, struct value *out)
{
    for (int64_t i = 0; i < in->count; i++) {
        const char *text = arena_printf(run->arena, "%s", spell_number(in, i).text);
        if (!text)
            return error_no_memory(run->error);
        ((struct string *)out->data)[i] = (struct string){ text, strlen(text) };
    }
    return true;
}

static bool read_whole(const struct string *string, const char *end)
{
    bool any = end != string->bytes;
    while (isspace((unsigned char)*end))
        end++;
    return any && end == string->bytes + string->length;
}

/* Integers are read as such where they are written as such, since a double holds only 53 bits. */
static bool read_number(const struct string *string, enum dtype dtype, void *number)
{
    char *end;
    if (dtype != DTYPE_F64) {
        errno = 0;
        *(int64_t *)number = dtype == DTYPE_U64 ? (int64_t)strtoull(string->bytes, &end, 10)
                                                : strtoll(string->bytes, &end, 10);
        if (!errno && read_whole(string, end))
            return true;
    }
    double x = strtod(string->bytes, &end);
    convert(dtype, number, DTYPE_F64, &x, 1);
    return read_whole(string, end);
}

static bool cast_from_strings(struct op_run *run, const struct value *in, struct value *out)
{
    enum dtype wide = dtype_is_integer(out->dtype) ? dtype_compute(out->dtype) : DTYPE_F64;
    struct value *numbers = op_tensor(run, wide, &in->shape);
    if (!numbers || !tensor_seal((struct value *)in, run->error))
        return false;
    for (int64_t i = 0; i < in->count; i++)
        if (!read_number(tensor_at(in, i), wide, tensor_at(numbers, i)))
            return op_fail_element(run, ERROR_VALUE, 0, i, "which is no number");
    cast_numbers(run, numbers, out);
    return true;
}

static bool cast_run(struct op_run *run)
{
    const struct value *in = run->in[0];
    if (in->dtype == run->expected[0]->dtype)
        return run_as_view(run);
    struct value *out = op_output_new(run, 0, NULL);
    if (!out)
        return false;
    if (in->dtype == DTYPE_STRING)
        return cast_from_strings(run, in, out);
    if (out->dtype == DTYPE_STRING)
        return cast_to_strings(run, in, out);
    cast_numbers(run, in, out);
    return true;
}

static bool bit_cast_infer(struct op_infer *infer)
{
    const struct cast *op = infer->params;
    enum dtype from = infer->in[0]->dtype;
    fact_copy(infer->out[0], infer->in[0]);
    infer->out[0]->dtype = op->to;
    if (from == DTYPE_STRING || op->to == DTYPE_STRING)
        return op_fail(infer, ERROR_TYPE, "strings have no bits to read as another type");
    return !from || dtype_table[from].bits == dtype_table[op->to].bits ||
           op_fail(infer, ERROR_TYPE, "%s has %d bits and %s has %d, and they must have as many",
                   dtype_name(from), dtype_table[from].bits, dtype_name(op->to),
                   dtype_table[op->to].bits);
}

/* In memory a narrow integer has its sign extended, and a bool is 0 or 1. */
static bool bit_cast_run(struct op_run *run)
{
    const struct value *in = run->in[0];
    struct value *out = run->out[0];
    if (dtype_table[out->dtype].bits > 4 && out->dtype != DTYPE_BOOL)
        memcpy(out->data, in->data, value_bytes(in));
    else
        convert(out->dtype == DTYPE_F4E2M1 ? DTYPE_U4 : out->dtype, out->data, DTYPE_U8, in->data,
                in->count);
    return true;
}

/* clang-format off */
const struct op_def cast_ops[] = {
    { .name = "Cast", .traits = TRAIT_CASTS,
      .since = 1, .inputs = { 1, 1 }, .types = TYPES_CASTABLE,
      .flags = OP_MAKES_OUTPUTS | OP_EITHER_SIDE, .gpu_types = GPU_NUMBERS,
      OP_PARAMS(struct cast, cast_parse), .infer = cast_infer,
      .run = cast_run, .describe = cast_describe, .symbolic = cast_symbolic },
    { .name = "CastLike", .traits = TRAIT_CASTS,
      .since = 15, .inputs = { 2, 2 }, .types = TYPES_CASTABLE,
      .flags = OP_MAKES_OUTPUTS | OP_LIKE_SECOND | OP_EITHER_SIDE, .gpu_types = GPU_NUMBERS,
      OP_PARAMS(struct cast, cast_like_parse),
      .infer = cast_infer, .run = cast_run, .symbolic = cast_symbolic },
    { .name = "BitCast", .exact_inputs = INPUTS_ALL,
      .since = 26, .inputs = { 1, 1 }, OP_PARAMS(struct cast, target_parse),
      .infer = bit_cast_infer, .run = bit_cast_run, .describe = cast_describe },
    { 0 },
};
/* clang-format on */
