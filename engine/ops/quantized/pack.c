/* Pack and Unpack. A group of codes is a number in some radix, and the groups of a row lie end to
 * end in words, with the lowest bit first. */
#include <inttypes.h>
#include <string.h>

#include "engine/kernels/axis_split.h"
#include "engine/ops/run.h"

#define TYPES_WORD (TYPE(U8) | TYPE(U32))

struct packing {
    int64_t axis, radix, group_size;
    int64_t group_limit; /* radix to the power of group_size */
    int group_bits;
    enum dtype word; /* Pack's */
};

static bool unpack_parse(struct op_parse *parse)
{
    struct packing *op = parse->params;
    bool by_bits = attr_given(parse, "bits");
    if (attr_given(parse, "radix") == by_bits || attr_given(parse, "group_size") == by_bits)
        return op_fail(parse, ERROR_ATTRIBUTE, "it needs either bits, or radix and group_size");
    op->axis = attr_int(parse, "axis", -1);
    op->radix = by_bits ? INT64_C(1) << attr_int_in(parse, "bits", 1, 1, 8)
                        : attr_int_in(parse, "radix", 2, 2, 256);
    op->group_size = by_bits ? 1 : attr_int_in(parse, "group_size", 1, 1, 62);
    if (op_failed(parse))
        return false;
    op->group_limit = 1;
    for (int64_t i = 0; i < op->group_size; i++)
        if (!checked_multiply(op->group_limit, op->radix, &op->group_limit))
            return op_fail(parse, ERROR_ATTRIBUTE,
                           "a group of %" PRId64 " codes in radix %" PRId64 " takes over 63 bits",
                           op->group_size, op->radix);
    op->group_bits = 64 - __builtin_clzll((uint64_t)op->group_limit - 1);
    return true;
}

static bool pack_parse(struct op_parse *parse)
{
    struct packing *op = parse->params;
    op->word = attr_dtype(parse, "output_type", DTYPE_U8);
    if (!op_failed(parse) && !dtype_in(op->word, TYPES_WORD))
        return op_fail(parse, ERROR_ATTRIBUTE, "output_type is %s, and must be uint8 or uint32",
                       dtype_name(op->word));
    return unpack_parse(parse);
}

static struct dim rounded_up(struct arena *arena, struct dim top, int64_t bottom)
{
    return dim_floor_divide(arena, dim_add(arena, top, dim_of(bottom - 1)), dim_of(bottom));
}

static struct dim words_for(struct op_infer *infer, struct dim codes, enum dtype word)
{
    const struct packing *op = infer->params;
    struct dim groups = rounded_up(infer->arena, codes, op->group_size);
    return rounded_up(infer->arena, dim_multiply(infer->arena, groups, dim_of(op->group_bits)),
                      dtype_table[word].bits);
}

static bool pack_infer(struct op_infer *infer)
{
    const struct packing *op = infer->params;
    const struct fact *in = infer->in[0];
    int axis;
    infer->out[0]->dtype = op->word;
    if (in->rank == RANK_UNKNOWN || !infer_axis(infer, op->axis, in->rank, &axis))
        return !op_failed(infer);
    fact_set_dims(infer->out[0], in->rank, in->dims);
    infer->out[0]->dims[axis] = words_for(infer, in->dims[axis], op->word);
    return true;
}

static bool unpack_infer(struct op_infer *infer)
{
    const struct packing *op = infer->params;
    const struct fact *in = infer->in[0];
    int axis;
    infer->out[0]->dtype = DTYPE_U8;
    if (!infer_expect_type(infer, 1, TYPE(I64)) || !infer_expect_single(infer, 1) ||
        in->rank == RANK_UNKNOWN || !infer_axis(infer, op->axis, in->rank, &axis))
        return !op_failed(infer);
    struct dim count = infer_single(infer, 1, dim_unknown());
    if (dim_known(count) && (count.size < 0 || count.size > INT64_MAX / 128))
        return op_fail(infer, ERROR_VALUE, "the count is %" PRId64 ", which no axis can have",
                       count.size);
    struct dim words = in->dtype ? words_for(infer, count, in->dtype) : dim_unknown();
    if (dim_differ(words, in->dims[axis]))
        return infer_fail_on_axis(infer, axis, "%s codes take %s words, and axis %d has %s",
                                  label_dim(count).text, label_dim(words).text, axis,
                                  label_dim(in->dims[axis]).text);
    fact_set_dims(infer->out[0], in->rank, in->dims);
    infer->out[0]->dims[axis] = count;
    return true;
}

/* One row along the axis: where its codes and its words start. Both lie `stride` apart. */
struct row {
    int64_t first_code, length, stride;
    uint8_t *words;
    int64_t word_size;
};

static struct row row_at(const struct packing *op, const struct value *codes,
                         const struct value *words, int64_t index)
{
    int axis = axis_position(op->axis, codes->shape.rank);
    struct axis_split split = split_at(&codes->shape, axis, axis + 1);
    int64_t outer = index / split.inner, inner = index % split.inner;
    return (struct row){ outer * split.size * split.inner + inner, split.size, split.inner,
                         tensor_at(words, outer * words->shape.dims[axis] * split.inner + inner),
                         (int64_t)dtype_size(words->dtype) };
}

static int64_t row_count(const struct packing *op, const struct value *codes)
{
    return codes->count / codes->shape.dims[axis_position(op->axis, codes->shape.rank)];
}

/* The byte that holds this bit of the row. Words are little-endian. */
static uint8_t *byte_of(const struct row *row, int64_t bit)
{
    return row->words + bit / 8 / row->word_size * row->word_size * row->stride +
           bit / 8 % row->word_size;
}

static void put_bits(const struct row *row, int64_t bit, uint64_t number)
{
    for (; number; number >>= 8 - bit % 8, bit += 8 - bit % 8)
        *byte_of(row, bit) |= (uint8_t)(number << bit % 8);
}

static uint64_t get_bits(const struct row *row, int64_t first, int count)
{
    uint64_t number = 0;
    for (int64_t bit = first; bit < first + count; bit += 8 - bit % 8)
        number |= (uint64_t)(*byte_of(row, bit) >> bit % 8) << (bit - first);
    return number & ((UINT64_C(1) << count) - 1);
}

static bool pack_run(struct op_run *run)
{
    const struct packing *op = run->params;
    const uint8_t *codes = run->in[0]->data;
    for (int64_t i = 0; i < run->in[0]->count; i++)
        if (codes[i] >= op->radix)
            return op_fail_element(run, ERROR_VALUE, 0, i, "and codes must be below %" PRId64,
                                   op->radix);
    memset(run->out[0]->data, 0, value_bytes(run->out[0]));
    for (int64_t index = 0; index < row_count(op, run->in[0]); index++) {
        struct row row = row_at(op, run->in[0], run->out[0], index);
        for (int64_t first = 0, bit = 0; first < row.length;
             first += op->group_size, bit += op->group_bits) {
            int64_t number = 0;
            for (int64_t i = min_i64(first + op->group_size, row.length) - 1; i >= first; i--)
                number = number * op->radix + codes[row.first_code + i * row.stride];
            put_bits(&row, bit, (uint64_t)number);
        }
    }
    return true;
}

static bool unpack_run(struct op_run *run)
{
    const struct packing *op = run->params;
    uint8_t *codes = run->out[0]->data;
    for (int64_t index = 0; index < row_count(op, run->out[0]); index++) {
        struct row row = row_at(op, run->out[0], run->in[0], index);
        for (int64_t first = 0, bit = 0; first < row.length;
             first += op->group_size, bit += op->group_bits) {
            int64_t number = (int64_t)get_bits(&row, bit, op->group_bits);
            if (number >= op->group_limit)
                return op_fail(run, ERROR_VALUE,
                               "a group holds %" PRId64 ", and %" PRId64 " codes in radix %" PRId64
                               " stay below %" PRId64,
                               number, op->group_size, op->radix, op->group_limit);
            for (int64_t i = first; i < min_i64(first + op->group_size, row.length); i++) {
                codes[row.first_code + i * row.stride] = (uint8_t)(number % op->radix);
                number /= op->radix;
            }
        }
    }
    return true;
}

/* clang-format off */
const struct op_def pack_ops[] = {
    { .name = "Pack", .since = 29, .inputs = { 1, 1 }, .types = TYPE(U8),
      OP_PARAMS(struct packing, pack_parse), .infer = pack_infer, .run = pack_run },
    { .name = "Unpack", .since = 29, .inputs = { 2, 2 }, .types = TYPES_WORD,
      OP_PARAMS(struct packing, unpack_parse), .infer = unpack_infer, .run = unpack_run },
    { 0 },
};
/* clang-format on */
