#include "engine/ops/execute.h"

#include <string.h>

#include "engine/kernels/array/map.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/placement.h"
#include "engine/ops/registry.h"
#include "engine/ops/run.h"
#include "engine/schema/explain.h"

static bool parse_node(struct op *op, struct op_parse *parse)
{
    const struct op_def *def = op->def;
    const struct node *node = op->node;
    int most_outputs = def->outputs.most ? def->outputs.most : 1;
    int output_count = node->output_count;
    while (output_count > most_outputs && node->outputs && !node->outputs[output_count - 1])
        output_count--;
    if (!expect_port_count(node->input_count, def->inputs.least, def->inputs.most, "input",
                           parse->error) ||
        !expect_port_count(output_count, def->outputs.most ? def->outputs.least : 1, most_outputs,
                           "output", parse->error))
        return false;
    if (!def->parse)
        return true;
    op->params = parse->params = arena_alloc(parse->arena, 1, def->params_size);
    if (!parse->params)
        return error_no_memory(parse->error);
    bool ok = def->parse(parse) && !op_failed(parse);
    op->asked = parse->asked;
    return ok;
}

struct op op_bind(const struct op_def *def, const struct node *node, struct arena *arena,
                  struct op_default **defaults)
{
    struct op op = { .def = def, .node = node };
    struct error error;
    error_clear(&error);
    struct op_parse parse = { .opset = schema_opset(node),
                              .node = node,
                              .arena = arena,
                              .error = &error,
                              .defaults = defaults };
    parse.data = def ? def->data : NULL;
    if (node->problem)
        error_set(&error, ERROR_CYCLE, "%s", node->problem);
    else if (!def)
        registry_explain_missing(node, &error);
    else if (parse_node(&op, &parse))
        return op;

    op.problem = error.kind ? arena_string(arena, error.message, strlen(error.message)) : NULL;
    op.problem_kind = op.problem ? error.kind : ERROR_MEMORY;
    op.problem = op.problem ? op.problem : "out of memory";
    return op;
}

/* A copy of `items` that reads as NULL beyond them, up to OP_PADDING. */
static void *padded(struct arena *arena, const void *items, int count)
{
    void **copy = ARENA_NEW(arena, void *, max_i64(count, OP_PADDING));
    if (copy && items && count)
        memcpy(copy, items, (size_t)count * sizeof *copy);
    return copy;
}

static bool check_inputs(const struct op_def *def, struct op_infer *infer)
{
    int typed = -1; /* the first input that shows what input 0's type is */
    for (int i = 0; i < infer->in_count; i++) {
        const struct fact *in = infer->in[i];
        bool needed = i < def->inputs.least || def->inputs.most == VARIADIC;
        if (!in && needed && !(def->flags & OP_GAPS))
            return op_fail(infer, ERROR_ATTRIBUTE, "input %d is missing", i);
        if (!(def->flags & OP_CONTAINERS) && !infer_expect_kind(infer, i, VALUE_TENSOR))
            return false;
        if (!in || !in->dtype || (i && !input_in(i, def->same_type)))
            continue;
        if (typed >= 0 && in->dtype != infer->in[typed]->dtype)
            return op_fail(infer, ERROR_TYPE,
                           "input %d is %s and input %d is %s, and they must have one type", typed,
                           dtype_name(infer->in[typed]->dtype), i, dtype_name(in->dtype));
        typed = typed < 0 ? i : typed;
    }
    for (int i = 0; typed >= 0 && i < infer->out_count; i++)
        infer->out[i]->dtype = infer->in[typed]->dtype;
    return typed < 0 || !def->types || infer_expect_type(infer, typed, def->types);
}

static bool check_sizes(struct op_infer *infer)
{
    for (int i = 0; i < infer->out_count; i++)
        for (int axis = 0; axis < infer->out[i]->rank; axis++)
            if (dim_known(infer->out[i]->dims[axis]) && infer->out[i]->dims[axis].size < 0)
                return op_fail(infer, ERROR_SHAPE, "output %d would have the shape %s", i,
                               label_axes(infer->out[i]).text);
    return true;
}

bool op_infer(const struct op *op, struct op_infer *infer, const struct fact *const *inputs)
{
    const struct node *node = op->node;
    infer->params = op->params;
    infer->opset = schema_opset(node);
    infer->in_count = node->input_count;
    infer->out_count = node->output_count;
    infer->in = padded(infer->arena, inputs, node->input_count);
    infer->out = NULL;

    /* Outputs that the node lacks share one more draft, so that a rule may write to them all. */
    struct fact **out = padded(infer->arena, NULL, node->output_count);
    struct draft *drafts = ARENA_NEW(infer->arena, struct draft, node->output_count + 1);
    if (!infer->in || !out || !drafts)
        return error_no_memory(infer->error);
    for (int i = 0; i < node->output_count || i < OP_PADDING; i++)
        out[i] = i <= node->output_count ? draft_init(&drafts[i]) : out[i - 1];
    infer->out = out;

    if (op->problem)
        return op_fail(infer, op->problem_kind, "%s", op->problem);
    infer->data = op->def->data;
    error_clear(infer->error);
    if (check_inputs(op->def, infer) && op->def->infer(infer) && !op_failed(infer) &&
        check_sizes(infer))
        return true;
    for (int i = 0; i < node->output_count; i++) {
        enum dtype dtype = infer->error->kind == ERROR_TYPE ? DTYPE_UNKNOWN : out[i]->dtype;
        draft_init(&drafts[i])->dtype = dtype;
    }
    return false;
}

static bool start_run(const struct op *op, struct op_run *run, struct value *const *inputs)
{
    const struct node *node = op->node;
    if (op->problem)
        return op_fail(run, op->problem_kind, "%s", op->problem);
    error_clear(run->error);
    run->params = op->params;
    run->data = op->def->data;
    run->opset = schema_opset(node);
    run->in_count = node->input_count;
    run->out_count = node->output_count;
    run->staging = NULL;
    run->in = padded(run->arena, inputs, node->input_count);
    run->out = padded(run->arena, NULL, node->output_count);
    return run->in && run->out ? op_place_inputs(op, run) : error_no_memory(run->error);
}

static bool prepare(const struct op *op, struct op_run *run, struct value *const *inputs)
{
    if (!start_run(op, run, inputs))
        return false;
    const struct fact **facts = ARENA_NEW(run->arena, const struct fact *, run->in_count);
    struct draft *drafts = ARENA_NEW(run->arena, struct draft, run->in_count);
    if (!facts || !drafts)
        return error_no_memory(run->error);
    for (int i = 0; i < run->in_count; i++) {
        if (run->in[i]) {
            fact_from_value(draft_init(&drafts[i]), run->in[i]);
            facts[i] = &drafts[i].fact;
        }
    }
    struct op_infer infer = { .arena = run->arena, .error = run->error };
    if (!op_infer(op, &infer, facts))
        return false;
    run->expected = (const struct fact *const *)infer.out;

    int most = op->def->outputs.most ? op->def->outputs.most : 1;
    run->out_count = (int)min_i64(run->out_count, most);
    for (int i = 0; run->machine->offload && i < run->out_count; i++)
        if (!dtype_in(run->expected[i]->dtype, op->def->gpu_types))
            return offload_decline(run->machine);
    for (int i = 0; !(op->def->flags & OP_MAKES_OUTPUTS) && i < run->out_count; i++)
        op_output_new(run, i, NULL);
    if (op_failed(run))
        values_release(run->out, (size_t)run->out_count);
    return !op_failed(run);
}

static bool has_work(const struct op_run *run)
{
    for (int i = 0; i < run->out_count; i++)
        if (!run->out[i] || run->out[i]->count)
            return true;
    return false;
}

/* A result that contradicts the rule is a fault of ours, and must never be shown as a value. */
static bool check_output(const struct op *op, struct op_run *run, int index)
{
    struct value *out = run->out[index];
    if (!out && op->node->outputs && !op->node->outputs[index])
        return true;
    if (!out)
        return op_fail(run, ERROR_UNSUPPORTED, "output %d is not implemented", index);
    if (run->expected && (op->def->flags & OP_MAKES_OUTPUTS) && out->kind == VALUE_TENSOR) {
        struct draft actual;
        fact_from_value(draft_init(&actual), out);
        if (!fact_compatible(&actual.fact, run->expected[index]))
            return op_fail(run, ERROR_UNSUPPORTED, "internal fault: output %d is %s, not %s", index,
                           label_value(out).text, label_fact(run->expected[index]).text);
    }
    return tensor_seal(out, run->error);
}

static bool finish_run(const struct op *op, struct op_run *run, bool ok, struct value **outputs)
{
    if (machine_cancelled(run->machine))
        ok = error_interrupted(run->error);
    for (int i = 0; ok && i < run->out_count; i++)
        ok = check_output(op, run, i);
    if (!ok)
        values_release(run->out, (size_t)run->out_count);
    for (int i = 0; i < op->node->output_count; i++)
        outputs[i] = run->out[i];
    return ok;
}

bool op_execute(const struct op *op, struct op_run *run, struct value *const *inputs,
                struct value **outputs, double *millis)
{
    if (!prepare(op, run, inputs))
        return false;
    double start = millis ? machine_millis(run->machine) : 0;
    bool ok = !has_work(run) || (op->def->run(run) && !op_failed(run));
    for (const struct op_staging *staging = run->staging; ok && staging; staging = staging->next)
        map_convert(run->machine, staging->output, staging->written);
    if (millis)
        *millis = machine_millis(run->machine) - start;
    return finish_run(op, run, ok && !op_failed(run), outputs);
}

static bool place_results(const struct op *op, struct op_run *run, struct op_iteration *iteration)
{
    if (!iteration->results || (op->def->flags & OP_EITHER_SIDE))
        return true;
    struct value **results = ARENA_NEW(run->arena, struct value *, iteration->result_count);
    for (int i = 0; results && i < iteration->result_count; i++)
        results[i] = op_on_host(run, iteration->results[i]);
    iteration->results = results;
    return results ? !op_failed(run) : error_no_memory(run->error);
}

bool op_advance(const struct op *op, struct op_run *run, struct value *const *inputs,
                struct op_iteration *iteration, struct value **outputs)
{
    if (!start_run(op, run, inputs) || !place_results(op, run, iteration))
        return false;
    run->expected = NULL;
    iteration->graph = NULL;
    bool ok = op->def->advance(run, iteration) && !op_failed(run);
    if (ok && iteration->graph)
        return !machine_cancelled(run->machine) || error_interrupted(run->error);
    return finish_run(op, run, ok, outputs);
}
