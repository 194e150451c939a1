#include "engine/ops/subgraph.h"

#include <inttypes.h>
#include <string.h>

bool subgraph_expect(struct op_parse *parse, const struct graph *graph, int64_t inputs,
                     int64_t outputs)
{
    if (!graph || (graph->input_count == inputs && graph->output_count == outputs))
        return graph != NULL;
    return op_fail(parse, ERROR_ATTRIBUTE,
                   "its %s has %s and %s, and needs %" PRId64 " and %" PRId64, graph->attribute,
                   label_plural(graph->input_count, "input").text,
                   label_plural(graph->output_count, "output").text, inputs, outputs);
}

struct fact **subgraph_drafts(struct op_infer *infer, int count)
{
    struct draft *drafts = ARENA_NEW(infer->arena, struct draft, count);
    struct fact **facts = ARENA_NEW(infer->arena, struct fact *, count);
    if (!drafts || !facts) {
        (void)error_no_memory(infer->error);
        return NULL;
    }
    for (int i = 0; i < count; i++)
        facts[i] = draft_init(&drafts[i]);
    return facts;
}

bool subgraph_passes_on(const struct graph *body, int input, int output)
{
    const struct edge *edge = body->outputs[output];
    const struct node *node = edge->producer;
    if (node && !node->is_call && !*node->domain && strcmp(node->op, "Identity") == 0 &&
        node->input_count == 1)
        edge = node->inputs[0];
    return edge == body->inputs[input];
}

struct fact **subgraph_infer_loop(struct op_infer *infer, const struct graph *body,
                                  struct fact *const *inputs, int first_input, int first_output,
                                  int count)
{
    struct fact **results = subgraph_drafts(infer, body->output_count);
    /* Facts only ever lose something, so this ends. */
    for (bool widened = results != NULL; widened;) {
        infer->subgraph(infer, body, (const struct fact *const *)inputs, results);
        widened = false;
        for (int i = 0; i < count; i++) {
            if (!subgraph_passes_on(body, first_input + i, first_output + i))
                widened |= fact_widen(inputs[first_input + i], results[first_output + i]);
        }
    }
    return results;
}

bool subgraph_infer_stack(struct op_infer *infer, struct fact *out, const struct fact *row,
                          int64_t axis, struct dim count)
{
    int position;
    out->dtype = row->dtype;
    if (row->rank == RANK_UNKNOWN)
        return true;
    if (!infer_set_rank(infer, out, row->rank + 1) ||
        !infer_axis(infer, axis, out->rank, &position))
        return false;
    for (int i = 0; i < out->rank; i++)
        out->dims[i] = i == position ? count : row->dims[i - (i > position)];
    return true;
}

bool subgraph_stack(struct op_run *run, const struct op_iteration *iteration, struct value **rows,
                    const struct value *row, int result)
{
    const struct value *before = *rows;
    if (row->kind != VALUE_TENSOR)
        return op_fail(run, ERROR_TYPE, "the body's output %d is stacked, so it must be a tensor",
                       result);
    bool alike =
        !before || (before->dtype == row->dtype && before->shape.rank == row->shape.rank + 1);
    for (int i = 0; before && alike && i < row->shape.rank; i++)
        alike = before->shape.dims[i + 1] == row->shape.dims[i];
    if (!alike)
        return op_fail(
            run, ERROR_SHAPE,
            "the body's output %d is %s in iteration %" PRId64 ", and cannot be stacked on %s",
            result, label_value(row).text, iteration->completed - 1, label_value(before).text);
    if (!(row = op_on_host(run, row)))
        return false;
    *rows = tensor_append(run->machine->pool, before, row, run->error);
    value_release(before);
    return *rows != NULL;
}

bool subgraph_collect(struct op_run *run, struct op_iteration *iteration, int index, int result)
{
    iteration->next_state[index] = value_retain(iteration->state[index]);
    return subgraph_stack(run, iteration, &iteration->next_state[index], iteration->results[result],
                          result);
}

struct value *subgraph_rows(struct op_run *run, const struct op_iteration *iteration,
                            const struct graph *body, int index, int result)
{
    if (iteration->next_state[index])
        return iteration->next_state[index];
    const struct edge *edge = body->outputs[result];
    const struct fact *row = &iteration->facts[edge->id];
    if (row->rank == RANK_UNKNOWN && edge->declared)
        row = edge->declared;
    struct shape shape = { .rank = 1 };
    for (int i = 0; i < row->rank && shape.rank < MAX_RANK; i++)
        shape.dims[shape.rank++] = dim_known(row->dims[i]) ? row->dims[i].size : 0;
    return op_tensor(run, row->dtype ? row->dtype : DTYPE_F32, &shape);
}

bool subgraph_condition(struct op_run *run, const struct value *value, const char *what,
                        bool *truth)
{
    if (value->kind != VALUE_TENSOR || value->dtype != DTYPE_BOOL || value->count != 1)
        return op_fail(run, value->dtype == DTYPE_BOOL ? ERROR_SHAPE : ERROR_TYPE,
                       "%s must be one bool, and is %s", what, label_value(value).text);
    value = op_on_host(run, value);
    *truth = value && tensor_i64(value, 0) != 0;
    return value != NULL;
}
