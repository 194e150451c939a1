/* If, Loop, SequenceMap and calls of local functions. */
#include <inttypes.h>

#include "engine/ops/registry.h"
#include "engine/ops/subgraph.h"

struct control {
    const struct graph *body, *otherwise;
};

static bool finish_with(struct op_run *run, struct value *const *values)
{
    for (int i = 0; i < run->out_count; i++)
        run->out[i] = value_retain(values[i]);
    return true;
}

static void copy_with_contents(struct fact *target, const struct fact *source)
{
    fact_copy(target, source);
    target->value = source->value;
    target->elements = source->elements;
}

static bool call_parse(struct op_parse *parse)
{
    const struct node *node = parse->node;
    const struct graph *body = node->subgraphs[0];
    ((struct control *)parse->params)->body = body;
    if (node->input_count <= body->input_count && node->output_count <= body->output_count)
        return true;
    return op_fail(parse, ERROR_ATTRIBUTE, "the function has %s and %s, and the call %d and %d",
                   label_plural(body->input_count, "input").text,
                   label_plural(body->output_count, "output").text, node->input_count,
                   node->output_count);
}

static bool call_infer(struct op_infer *infer)
{
    const struct graph *body = ((const struct control *)infer->params)->body;
    struct fact **inputs = subgraph_drafts(infer, body->input_count);
    struct fact **results = subgraph_drafts(infer, body->output_count);
    if (!inputs || !results)
        return false;
    for (int i = 0; i < infer->in_count; i++)
        if (infer->in[i])
            copy_with_contents(inputs[i], infer->in[i]);
    infer->subgraph(infer, body, (const struct fact *const *)inputs, results);
    for (int i = 0; i < infer->out_count; i++)
        copy_with_contents(infer->out[i], results[i]);
    return true;
}

static bool call_advance(struct op_run *run, struct op_iteration *iteration)
{
    if (iteration->results)
        return finish_with(run, iteration->results);
    iteration->graph = ((const struct control *)run->params)->body;
    for (int i = 0; i < run->in_count; i++)
        iteration->arguments[i] = value_retain(run->in[i]);
    return true;
}

static bool if_parse(struct op_parse *parse)
{
    struct control *op = parse->params;
    op->body = attr_graph(parse, "then_branch");
    op->otherwise = attr_graph(parse, "else_branch");
    return subgraph_expect(parse, op->body, 0, parse->node->output_count) &&
           subgraph_expect(parse, op->otherwise, 0, parse->node->output_count);
}

static bool if_infer(struct op_infer *infer)
{
    const struct control *op = infer->params;
    struct fact **then = subgraph_drafts(infer, infer->out_count);
    struct fact **otherwise = subgraph_drafts(infer, infer->out_count);
    if (!then || !otherwise || !infer_expect_single(infer, 0))
        return false;
    struct dim condition = infer_single(infer, 0, dim_unknown());
    infer->subgraph(infer, op->body, NULL, dim_is(condition, 0) ? NULL : then);
    infer->subgraph(infer, op->otherwise, NULL, dim_is(condition, 1) ? NULL : otherwise);
    for (int i = 0; i < infer->out_count; i++) {
        copy_with_contents(infer->out[i], dim_is(condition, 0) ? otherwise[i] : then[i]);
        if (dim_is(condition, 0) || dim_is(condition, 1))
            continue;
        /* The branches must agree on the type, so either may tell it. */
        enum dtype dtype = then[i]->dtype ? then[i]->dtype : otherwise[i]->dtype;
        bool one_tells =
            !then[i]->dtype != !otherwise[i]->dtype && then[i]->kind == otherwise[i]->kind;
        fact_widen(infer->out[i], otherwise[i]);
        if (one_tells)
            infer->out[i]->dtype = dtype;
    }
    return true;
}

static bool if_advance(struct op_run *run, struct op_iteration *iteration)
{
    const struct control *op = run->params;
    bool truth;
    if (iteration->results)
        return finish_with(run, iteration->results);
    if (!run->in[0] || !subgraph_condition(run, run->in[0], "the condition", &truth))
        return false;
    iteration->graph = truth ? op->body : op->otherwise;
    return true;
}

/* A Loop's inputs and its body's are: a count, a condition, and the carried values. The body's
 * outputs are a condition, the carried values and the rows to stack; the Loop's are the last two.
 */
static int loop_carried(int input_count)
{
    return input_count > 2 ? input_count - 2 : 0;
}

static bool loop_parse(struct op_parse *parse)
{
    struct control *op = parse->params;
    int carried = loop_carried(parse->node->input_count);
    op->body = attr_graph(parse, "body");
    if (!op->body)
        return false;
    int64_t outputs = max_i64(carried, parse->node->output_count) + 1;
    if (!subgraph_expect(parse, op->body, carried + 2, outputs))
        return false;
    for (int i = 0; i < carried; i++)
        if (!parse->node->inputs[i + 2])
            return op_fail(parse, ERROR_ATTRIBUTE, "input %d is missing", i + 2);
    return true;
}

/* The iteration's number and the condition are scalars, unless the body asks for vectors of one. */
static struct shape counter_shape(const struct graph *body, int input)
{
    const struct fact *declared = body->inputs[input]->declared;
    return (struct shape){ .rank = declared && declared->rank == 1, .dims = { 1 } };
}

/* `always` holds before and after every iteration, and `result` after each. */
static void infer_carried(struct fact *out, const struct fact *always, const struct fact *result,
                          struct dim iterations)
{
    fact_copy(out, dim_above(iterations, dim_of(0)) ? result : always);
    /* An optional may come back as the plain value, whose kind is then the output's. */
    if (out->kind == VALUE_OPTIONAL && result->dtype && result->kind == out->item_kind) {
        out->kind = result->kind;
        out->item_kind = result->item_kind;
    }
}

static bool loop_infer(struct op_infer *infer)
{
    const struct graph *body = ((const struct control *)infer->params)->body;
    int carried = loop_carried(infer->in_count);
    struct fact **inputs = subgraph_drafts(infer, body->input_count);
    if (!inputs || !infer_expect_type(infer, 0, TYPE(I64)) || !infer_expect_single(infer, 0) ||
        !infer_expect_type(infer, 1, TYPE(BOOL)) || !infer_expect_single(infer, 1))
        return false;
    inputs[0]->dtype = DTYPE_I64;
    inputs[1]->dtype = DTYPE_BOOL;
    for (int i = 0; i < 2; i++) {
        struct shape shape = counter_shape(body, i);
        fact_set_shape(inputs[i], &shape);
    }
    struct dim *going = infer->in[1] ? infer_elements(infer, inputs[1]) : NULL;
    if (going)
        *going = dim_of(1); /* or the body would not be running */
    for (int i = 0; i < carried; i++)
        (subgraph_passes_on(body, i + 2, i + 1) ? copy_with_contents : fact_copy)(inputs[i + 2],
                                                                                  infer->in[i + 2]);
    struct fact **results = subgraph_infer_loop(infer, body, inputs, 2, 1, carried);
    if (!results)
        return false;

    bool endless = !infer->in[1] || (dim_is(infer_single(infer, 1, dim_unknown()), 1) &&
                                     dim_is(fact_count(infer->arena, results[0]), 1) &&
                                     dim_is(fact_element(infer->arena, results[0], 0), 1));
    struct dim iterations = endless ? infer_single(infer, 0, dim_unknown()) : dim_unknown();
    iterations = dim_max(infer->arena, iterations, dim_of(0));
    for (int i = 0; i < infer->out_count; i++) {
        if (i < carried)
            infer_carried(infer->out[i], inputs[i + 2], results[i + 1], iterations);
        else if (!subgraph_infer_stack(infer, infer->out[i], results[i + 1], 0, iterations))
            return false;
    }
    return true;
}

static bool loop_goes_on(struct op_run *run, const struct op_iteration *iteration, bool *going)
{
    const struct value *count = run->in[0];
    *going = true;
    if (count && (count->kind != VALUE_TENSOR || count->dtype != DTYPE_I64 || count->count != 1))
        return op_fail(run, ERROR_TYPE, "the trip count must be one int64, and is %s",
                       label_value(count).text);
    /* With a count and no condition, the body's condition is ignored. */
    const struct value *condition = iteration->results ? iteration->results[0] : run->in[1];
    if (condition && (run->in[1] || !count) &&
        !subgraph_condition(run, condition,
                            iteration->results ? "the body's condition" : "the condition", going))
        return false;
    *going &= !count || iteration->completed < tensor_i64(count, 0);
    return true;
}

static bool loop_advance(struct op_run *run, struct op_iteration *iteration)
{
    const struct graph *body = ((const struct control *)run->params)->body;
    int carried = loop_carried(run->in_count);
    struct value *const *values = iteration->results ? iteration->results + 1 : run->in + 2;
    bool going;
    if (!loop_goes_on(run, iteration, &going))
        return false;
    for (int i = carried; iteration->results && i < run->out_count; i++)
        if (!subgraph_collect(run, iteration, i, i + 1))
            return false;

    if (!going) {
        for (int i = 0; i < run->out_count; i++)
            run->out[i] = value_retain(i < carried ? values[i]
                                                   : subgraph_rows(run, iteration, body, i, i + 1));
        return true;
    }
    iteration->graph = body;
    struct shape number = counter_shape(body, 0), condition = counter_shape(body, 1);
    iteration->arguments[0] =
        tensor_from(run->machine->pool, DTYPE_I64, &number, &iteration->completed, run->error);
    iteration->arguments[1] = value_retain(op_view(run, op_scalar(run, DTYPE_BOOL, 1), &condition));
    for (int i = 0; i < carried; i++)
        iteration->arguments[i + 2] = value_retain(values[i]);
    return true;
}

static bool sequence_map_parse(struct op_parse *parse)
{
    struct control *op = parse->params;
    op->body = attr_graph(parse, "body");
    for (int i = 0; i < parse->node->input_count; i++)
        if (!parse->node->inputs[i])
            return op_fail(parse, ERROR_ATTRIBUTE, "input %d is missing", i);
    return subgraph_expect(parse, op->body, parse->node->input_count, parse->node->output_count);
}

static bool sequence_map_infer(struct op_infer *infer)
{
    const struct graph *body = ((const struct control *)infer->params)->body;
    struct fact **inputs = subgraph_drafts(infer, infer->in_count);
    if (!inputs || !infer_expect_kind(infer, 0, VALUE_SEQUENCE))
        return false;
    for (int i = 0; i < infer->in_count; i++) {
        fact_copy(inputs[i], infer->in[i]);
        if (inputs[i]->kind == VALUE_SEQUENCE)
            inputs[i]->kind = inputs[i]->item_kind;
        else
            copy_with_contents(inputs[i], infer->in[i]);
    }
    infer->subgraph(infer, body, (const struct fact *const *)inputs, infer->out);
    for (int i = 0; i < infer->out_count; i++) {
        fact_copy(infer->out[i], infer->out[i]);
        infer->out[i]->kind = VALUE_SEQUENCE;
        infer->out[i]->length = infer->in[0]->length;
    }
    return true;
}

static bool sequence_map_collect(struct op_run *run, struct op_iteration *iteration,
                                 const struct graph *body, int index)
{
    const struct value *before = iteration->state[index];
    const struct value *item = iteration->results ? iteration->results[index] : NULL;
    if (item && item->kind != VALUE_TENSOR)
        return op_fail(run, ERROR_TYPE, "the body's output %d must be a tensor", index);
    enum dtype dtype = item ? item->dtype : iteration->facts[body->outputs[index]->id].dtype;
    struct pool *pool = run->machine->pool;
    struct value *grown = item ? sequence_append(pool, before, dtype, item, run->error)
                               : container_new(pool, VALUE_SEQUENCE, dtype, NULL, 0, run->error);
    iteration->next_state[index] = grown;
    return grown != NULL;
}

static bool sequence_map_advance(struct op_run *run, struct op_iteration *iteration)
{
    const struct graph *body = ((const struct control *)run->params)->body;
    if (run->in[0]->kind != VALUE_SEQUENCE)
        return op_fail(run, ERROR_TYPE, "input 0 must be a sequence");
    for (int i = 1; i < run->in_count; i++)
        if (run->in[i]->kind == VALUE_SEQUENCE && run->in[i]->count != run->in[0]->count)
            return op_fail(run, ERROR_SHAPE, "input %d has %s, and input 0 has %" PRId64, i,
                           label_plural(run->in[i]->count, "item").text, run->in[0]->count);
    for (int i = 0; i < run->out_count; i++)
        if (!sequence_map_collect(run, iteration, body, i))
            return false;
    if (iteration->completed == run->in[0]->count)
        return finish_with(run, iteration->next_state);

    iteration->graph = body;
    for (int i = 0; i < run->in_count; i++) {
        const struct value *in = run->in[i];
        iteration->arguments[i] =
            value_retain(in->kind == VALUE_SEQUENCE ? in->items[iteration->completed] : in);
    }
    return true;
}

/* clang-format off */
const struct op_def call_op = {
    .name = "call", .inputs = { 0, VARIADIC }, .outputs = { 0, VARIADIC },
    .flags = OP_CONTAINERS | OP_GAPS | OP_EITHER_SIDE,
    OP_PARAMS(struct control, call_parse), .infer = call_infer, .advance = call_advance,
};

const struct op_def control_ops[] = {
    { .name = "If", .traits = TRAIT_BRANCHES,
      .since = 1, .inputs = { 1, 1 }, .outputs = { 1, VARIADIC }, .types = TYPE(BOOL),
      .flags = OP_EITHER_SIDE,
      OP_PARAMS(struct control, if_parse), .infer = if_infer, .advance = if_advance },
    { .name = "Loop", .since = 1, .inputs = { 0, VARIADIC }, .outputs = { 1, VARIADIC },
      .flags = OP_CONTAINERS | OP_GAPS | OP_EITHER_SIDE, .host_inputs = INPUT(0) | INPUT(1),
      OP_PARAMS(struct control, loop_parse), .infer = loop_infer, .advance = loop_advance },
    { .name = "SequenceMap", .since = 17, .inputs = { 1, VARIADIC }, .outputs = { 1, VARIADIC },
      .flags = OP_CONTAINERS, OP_PARAMS(struct control, sequence_map_parse),
      .infer = sequence_map_infer, .advance = sequence_map_advance },
    { 0 },
};
/* clang-format on */
