/* MRotaryEmbedding: a token has a position in time, in height and in width, and each of the three
 * turns its own share of a head's pairs. */
#include <inttypes.h>

#include "engine/ops/attention/heads.h"
#include "engine/ops/refuse.h"

enum { POSITIONS = 1, COSINES, SINES };
enum { STREAMS = 3 };

struct multimodal {
    int64_t heads, pairs;
    struct ints sections; /* the pairs of each stream */
    bool interleaved, streams_take_turns;
    float scale;
};

static bool multimodal_parse(struct op_parse *parse)
{
    struct multimodal *op = parse->params;
    int64_t width = attr_int_in(parse, "rotary_embedding_dim", 0, 0, INT32_MAX);
    op->heads = attr_int_in(parse, "num_heads", 0, 0, MAX_HEADS);
    op->sections = attr_ints(parse, "mrope_section");
    op->interleaved = attr_flag(parse, "interleaved", false);
    op->streams_take_turns = attr_int_in(parse, "mrope_layout", 0, 0, 1);
    op->scale = attr_float(parse, "scale", 1);
    bool valid = op->sections.count == STREAMS;
    for (int i = 0; valid && i < STREAMS; i++)
        valid =
            op->sections.items[i] >= 0 && checked_add(op->pairs, op->sections.items[i], &op->pairs);
    if (!valid || !op->pairs || op->pairs > INT32_MAX || (width && width != 2 * op->pairs))
        return op_fail(
            parse, ERROR_ATTRIBUTE,
            "mrope_section is %s, and must be three counts that add up to the pairs that turn",
            label_ints(op->sections.items, op->sections.count).text);
    return refuse_attribute(parse, "is_packed_batching", 0);
}

static bool multimodal_infer(struct op_infer *infer)
{
    const struct multimodal *op = infer->params;
    const struct fact *in = infer->in[0];
    struct dim width = dim_of(2 * op->pairs), rows = infer_dim(infer, COSINES, 0);
    struct heads x;
    if (!infer_heads(infer, 0, in->rank == 4 ? 0 : op->heads, &x))
        return false;
    if (dim_above(width, x.size))
        return op_fail(infer, ERROR_SHAPE, "%" PRId64 " pairs cannot turn in a head of size %s",
                       op->pairs, label_dim(x.size).text);
    return infer_like_input(infer) && infer_expect_type(infer, POSITIONS, TYPE(I64)) &&
           INFER_EXPECT_SHAPE(infer, POSITIONS, dim_of(STREAMS), x.batch, x.length) &&
           INFER_EXPECT_SHAPE(infer, COSINES, rows, dim_of(op->pairs)) &&
           INFER_EXPECT_SHAPE(infer, SINES, rows, dim_of(op->pairs));
}

static int64_t stream_of(const struct multimodal *op, int64_t pair)
{
    const int64_t *sections = op->sections.items;
    if (op->streams_take_turns)
        return pair / STREAMS < sections[pair % STREAMS] ? pair % STREAMS : 0;
    return (pair >= sections[0]) + (pair >= sections[0] + sections[1]);
}

/* A row for each token, from the table in `input`. */
static const struct value *token_angles(struct op_run *run, int input)
{
    const struct multimodal *op = run->params;
    const struct value *positions = run->in[POSITIONS], *table = run->in[input];
    int64_t tokens = positions->count / STREAMS;
    struct value *angles = op_tensor(run, DTYPE_F32, SHAPE(tokens, op->pairs));
    for (int64_t i = 0; angles && i < angles->count; i++) {
        int64_t pair = i % op->pairs, at = stream_of(op, pair) * tokens + i / op->pairs;
        int64_t row = tensor_i64(positions, at);
        if (row < 0 || row >= table->shape.dims[0]) {
            op_fail_element(run, ERROR_INDEX, POSITIONS, at, "and the table of cosines has %s",
                            label_plural(table->shape.dims[0], "row").text);
            return NULL;
        }
        ((float *)angles->data)[i] = (float)tensor_f64(table, row * op->pairs + pair) * op->scale;
    }
    return angles;
}

static bool multimodal_run(struct op_run *run)
{
    const struct multimodal *op = run->params;
    const struct value *x = run->in[0];
    const int64_t *dims = x->shape.dims;
    if (!x->count)
        return run_as_view(run);
    const struct rotation rotation = { .cosines = token_angles(run, COSINES),
                                       .sines = token_angles(run, SINES),
                                       .interleaved = op->interleaved,
                                       .merged = x->shape.rank == 3 };
    if (rotation.merged)
        x = op_view(run, x, SHAPE(dims[0], dims[1], op->heads, dims[2] / op->heads));
    return op_output_set(run, 0, rotate(run, x, &rotation));
}

/* clang-format off */
const struct op_def multimodal_rotary_ops[] = {
    { .name = "MRotaryEmbedding", .domain = DOMAIN_MICROSOFT, .since = 1, .inputs = { 4, 4 },
      .types = TYPES_FLOAT & ~TYPE(F64), .same_type = INPUT(COSINES) | INPUT(SINES),
      .flags = OP_MAKES_OUTPUTS, OP_PARAMS(struct multimodal, multimodal_parse),
      .infer = multimodal_infer, .run = multimodal_run },
    { 0 },
};
/* clang-format on */
