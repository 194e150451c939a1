/* Scan. Its inputs and its body's are the carried values, then the tensors to walk along; the
 * outputs are the carried values, then the rows to stack. Scan-8 has one more input in front, the
 * lengths, and a batch axis on everything. */
#include <inttypes.h>
#include <string.h>

#include "engine/kernels/array/strided.h"
#include "engine/ops/control/sequence.h"
#include "engine/ops/subgraph.h"

struct scan {
    const struct graph *body;
    int batched; /* 1 for Scan-8, and so also the first of the body's inputs among the node's */
    int carried, scanned;
    struct ints input_axes, input_backwards, output_axes, output_backwards;
};

static int64_t item_or_zero(struct ints list, int index)
{
    return list.count ? list.items[index] : 0;
}

static struct ints parse_list(struct op_parse *parse, const char *name, int count, bool flags)
{
    struct ints list = attr_ints(parse, name);
    if (list.count && list.count != count)
        error_set(parse->error, ERROR_ATTRIBUTE, "the attribute %s has %s, and needs %d", name,
                  label_plural(list.count, "item").text, count);
    for (int64_t i = 0; flags && i < list.count; i++)
        if (list.items[i] != 0 && list.items[i] != 1)
            error_set(parse->error, ERROR_ATTRIBUTE,
                      "the attribute %s is %s, and may hold only 0 and 1", name,
                      label_ints(list.items, list.count).text);
    return list;
}

static bool scan_parse(struct op_parse *parse)
{
    struct scan *op = parse->params;
    const struct node *node = parse->node;
    op->batched = parse->opset < 9;
    int inputs = node->input_count - op->batched;
    op->body = attr_graph(parse, "body");
    op->scanned = (int)attr_int_in(parse, "num_scan_inputs", 1, 1, inputs);
    op->carried = inputs - op->scanned;
    if (!attr_require(parse, "num_scan_inputs") || op_failed(parse) ||
        !subgraph_expect(parse, op->body, inputs, node->output_count))
        return false;
    if (node->output_count < op->carried)
        return op_fail(parse, ERROR_ATTRIBUTE, "it carries %s, and has %s",
                       label_plural(op->carried, "value").text,
                       label_plural(node->output_count, "output").text);
    for (int i = op->batched; i < node->input_count; i++)
        if (!node->inputs[i])
            return op_fail(parse, ERROR_ATTRIBUTE, "input %d is missing", i);

    op->input_backwards =
        parse_list(parse, op->batched ? "directions" : "scan_input_directions", op->scanned, true);
    if (!op->batched) {
        int stacked = node->output_count - op->carried;
        op->input_axes = parse_list(parse, "scan_input_axes", op->scanned, false);
        op->output_axes = parse_list(parse, "scan_output_axes", stacked, false);
        op->output_backwards = parse_list(parse, "scan_output_directions", stacked, true);
    }
    return true;
}

/* Takes an axis out of `fact`. It must agree with `size`, which learns from it. */
static bool take_axis(struct op_infer *infer, struct fact *fact, int input, int64_t axis,
                      struct dim *size)
{
    int position;
    if (fact->rank == RANK_UNKNOWN)
        return true;
    if (!infer_axis(infer, axis, fact->rank, &position)) {
        error_prefix(infer->error, "input %d: ", input);
        return false;
    }
    if (!dim_unify(*size, fact->dims[position], size))
        return op_fail(infer, ERROR_SHAPE, "input %d is %s long, and those before it are %s", input,
                       label_dim(fact->dims[position]).text, label_dim(*size).text);
    fact->rank--;
    for (int i = position; i < fact->rank; i++)
        fact->dims[i] = fact->dims[i + 1];
    return true;
}

/* The facts of the body's first arguments, and the sizes of the axes that are walked along. */
static struct fact **infer_arguments(struct op_infer *infer, struct dim *batch, struct dim *length)
{
    const struct scan *op = infer->params;
    struct fact **arguments = subgraph_drafts(infer, op->body->input_count);
    *batch = *length = dim_unknown();
    for (int i = 0; arguments && i < op->body->input_count; i++) {
        int input = i + op->batched;
        fact_copy(arguments[i], infer->in[input]);
        if (!infer_expect_kind(infer, input, VALUE_TENSOR) ||
            (op->batched && !take_axis(infer, arguments[i], input, 0, batch)) ||
            (i >= op->carried && !take_axis(infer, arguments[i], input,
                                            item_or_zero(op->input_axes, i - op->carried), length)))
            return NULL;
    }
    if (op->batched &&
        !(infer_expect_kind(infer, 0, VALUE_TENSOR) && infer_expect_type(infer, 0, TYPE(I64)) &&
          INFER_EXPECT_SHAPE(infer, 0, *batch)))
        return NULL;
    return arguments;
}

static bool scan_infer(struct op_infer *infer)
{
    const struct scan *op = infer->params;
    struct dim batch, length;
    struct fact **arguments = infer_arguments(infer, &batch, &length);
    struct fact **results =
        arguments ? subgraph_infer_loop(infer, op->body, arguments, 0, 0, op->carried) : NULL;
    for (int i = 0; results && i < infer->out_count; i++) {
        struct draft draft;
        struct fact *out = op->batched ? draft_init(&draft) : infer->out[i];
        if (i < op->carried)
            fact_copy(out, arguments[i]);
        else if (!subgraph_infer_stack(infer, out, results[i],
                                       item_or_zero(op->output_axes, i - op->carried), length))
            return false;
        if (op->batched && !subgraph_infer_stack(infer, infer->out[i], out, 0, batch))
            return false;
    }
    return results != NULL;
}

/* The executor applies no rule before `advance`, so the inputs are checked here. */
static bool check_inputs(struct op_run *run)
{
    struct op_infer infer = { .params = run->params, .arena = run->arena, .error = run->error };
    struct fact **facts = subgraph_drafts(&infer, run->in_count);
    struct dim batch, length;
    for (int i = 0; facts && i < run->in_count; i++) {
        if (run->in[i])
            fact_from_value(facts[i], run->in[i]);
        else
            facts[i] = NULL;
    }
    infer.in = (const struct fact *const *)facts;
    if (!facts || !infer_arguments(&infer, &batch, &length))
        return false;
    const struct value *lengths = ((const struct scan *)run->params)->batched ? run->in[0] : NULL;
    for (int64_t i = 0; lengths && i < lengths->count; i++)
        if (tensor_i64(lengths, i) < 0 || tensor_i64(lengths, i) > length.size)
            return op_fail_element(run, ERROR_VALUE, 0, i, "and must be from 0 to %" PRId64,
                                   length.size);
    return true;
}

static int scanned_axis(const struct scan *op, const struct value *in, int index)
{
    return axis_position(item_or_zero(op->input_axes, index), in->shape.rank);
}

static struct value *slice_at(struct op_run *run, const struct value *in, int axis,
                              int64_t position)
{
    return value_lend(run->arena, tensor_piece(run, in, axis, position, 1, false), run->error);
}

/* The body's input `index` as a whole, or for Scan-8 one entry of its batch. */
static struct value *entry_of(struct op_run *run, int index, int64_t entry)
{
    const struct scan *op = run->params;
    return op->batched ? slice_at(run, run->in[index + 1], 0, entry) : run->in[index];
}

/* Of one entry of Scan-8's batch. */
static int64_t steps_of(const struct op_run *run, int64_t entry)
{
    const struct scan *op = run->params;
    return run->in[0] ? tensor_i64(run->in[0], entry) : run->in[1 + op->carried]->shape.dims[1];
}

static struct value *carried_value(struct op_run *run, const struct op_iteration *iteration,
                                   int index, int64_t entry, int64_t step)
{
    return step ? iteration->results[index] : entry_of(run, index, entry);
}

static bool start_step(struct op_run *run, struct op_iteration *iteration, int64_t entry,
                       int64_t step, int64_t steps)
{
    const struct scan *op = run->params;
    iteration->graph = op->body;
    for (int i = 0; i < op->carried; i++)
        iteration->arguments[i] = value_retain(carried_value(run, iteration, i, entry, step));
    for (int i = 0; i < op->scanned; i++) {
        const struct value *in = entry_of(run, op->carried + i, entry);
        int64_t position = item_or_zero(op->input_backwards, i) ? steps - 1 - step : step;
        if (in)
            iteration->arguments[op->carried + i] =
                tensor_piece(run, in, scanned_axis(op, in, i), position, 1, false);
    }
    return !op_failed(run);
}

/* Moves the first axis of `rows` to where the attributes want it, reversed if they say so. */
static struct value *arrange_rows(struct op_run *run, struct value *rows, int index)
{
    const struct scan *op = run->params;
    struct op_infer infer = { .error = run->error };
    bool backwards = item_or_zero(op->output_backwards, index);
    int axis;
    if (!rows || !infer_axis(&infer, item_or_zero(op->output_axes, index), rows->shape.rank, &axis))
        return NULL;
    if (!axis && !backwards)
        return rows;
    struct shape shape = rows->shape;
    memmove(shape.dims, shape.dims + 1, (size_t)axis * sizeof *shape.dims);
    int64_t count = shape.dims[axis] = rows->shape.dims[0];
    struct value *out = op_tensor(run, rows->dtype, &shape);
    if (!out || !out->count)
        return out;
    int64_t row = rows->count / count, inner = shape_product(&shape, axis + 1, shape.rank);
    struct layout layout = { .offset = backwards ? rows->count - row : 0 };
    layout_add(&layout, row / inner, inner);
    layout_add(&layout, count, backwards ? -row : row);
    layout_add(&layout, inner, 1);
    strided_gather(run->machine, out->data, rows->data, &layout, dtype_size(out->dtype));
    return out;
}

/* Shares the rows of all steps out among the batch's entries, with zeros after the short ones. */
static struct value *spread_rows(struct op_run *run, const struct value *rows)
{
    const struct scan *op = run->params;
    struct op_infer infer = { .error = run->error };
    struct draft draft;
    if (!rows || !infer_set_rank(&infer, draft_init(&draft), rows->shape.rank + 1))
        return NULL;
    struct shape shape = run->in[1 + op->carried]->shape;
    shape.rank = rows->shape.rank + 1;
    memcpy(shape.dims + 2, rows->shape.dims + 1, (size_t)(shape.rank - 2) * sizeof *shape.dims);
    struct value *out = op_tensor(run, rows->dtype, &shape);
    if (!out || !out->count)
        return out;
    if (out->dtype != DTYPE_STRING)
        memset(out->data, 0, value_bytes(out));
    int64_t row = shape_product(&shape, 2, shape.rank);
    for (int64_t entry = 0, done = 0; entry < shape.dims[0]; done += steps_of(run, entry++))
        memcpy(tensor_at(out, entry * shape.dims[1] * row), tensor_at(rows, done * row),
               (size_t)(steps_of(run, entry) * row) * dtype_size(out->dtype));
    return out;
}

static bool collect_rows(struct op_run *run, struct op_iteration *iteration)
{
    const struct scan *op = run->params;
    if (!iteration->results)
        return check_inputs(run);
    for (int i = op->carried; i < run->out_count; i++)
        if (!subgraph_collect(run, iteration, i, i))
            return false;
    return true;
}

static bool scan_advance(struct op_run *run, struct op_iteration *iteration)
{
    const struct scan *op = run->params;
    if (!collect_rows(run, iteration))
        return false;
    const struct value *first = run->in[op->carried];
    int64_t steps = first->shape.dims[scanned_axis(op, first, 0)];
    if (iteration->completed < steps)
        return start_step(run, iteration, 0, iteration->completed, steps);
    for (int i = 0; i < run->out_count; i++)
        run->out[i] = value_retain(
            i < op->carried ? carried_value(run, iteration, i, 0, iteration->completed)
                            : arrange_rows(run, subgraph_rows(run, iteration, op->body, i, i),
                                           i - op->carried));
    return true;
}

/* The state holds the carried values of the entries that are done, and last the next position. */
static bool batched_advance(struct op_run *run, struct op_iteration *iteration)
{
    const struct scan *op = run->params;
    const struct value *position = iteration->state[run->out_count];
    int64_t entry = position ? tensor_i64(position, 0) : 0;
    int64_t step = position ? tensor_i64(position, 1) : 0;
    if (!collect_rows(run, iteration))
        return false;
    int64_t batch = run->in[1]->shape.dims[0];
    bool idle = !batch || !run->in[1 + op->carried]->shape.dims[1];
    for (int i = 0; i < op->carried; i++)
        iteration->next_state[i] = value_retain(idle ? run->in[i + 1] : iteration->state[i]);
    for (; !idle && entry < batch && step == steps_of(run, entry); entry++, step = 0) {
        for (int i = 0; i < op->carried; i++) {
            const struct value *last = carried_value(run, iteration, i, entry, step);
            if (!last || !subgraph_stack(run, iteration, &iteration->next_state[i], last, i))
                return false;
        }
    }
    if (!idle && entry < batch) {
        iteration->next_state[run->out_count] = value_retain(OP_VECTOR(run, entry, step + 1));
        return start_step(run, iteration, entry, step, steps_of(run, entry));
    }
    for (int i = 0; i < run->out_count; i++)
        run->out[i] = value_retain(
            i < op->carried ? iteration->next_state[i]
                            : spread_rows(run, subgraph_rows(run, iteration, op->body, i, i)));
    return true;
}

/* clang-format off */
const struct op_def scan_ops[] = {
    { .name = "Scan", .since = 8, .inputs = { 2, VARIADIC }, .outputs = { 1, VARIADIC },
      .flags = OP_GAPS, OP_PARAMS(struct scan, scan_parse), .infer = scan_infer,
      .advance = batched_advance },
    { .name = "Scan", .since = 9, .inputs = { 1, VARIADIC }, .outputs = { 1, VARIADIC },
      OP_PARAMS(struct scan, scan_parse), .infer = scan_infer, .advance = scan_advance },
    { 0 },
};
/* clang-format on */
