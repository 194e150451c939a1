#include "engine/analysis/diff/local_error.h"

#include <string.h>

#include "engine/exec/precision.h"
#include "engine/exec/run_node.h"
#include "engine/kernels/gpu/gpu.h"

static bool is_same(const struct value *a, const struct value *b)
{
    return a == b ||
           (value_is_real(a) && value_is_real(b) && a->dtype == b->dtype &&
            shape_equal(&a->shape, &b->shape) && memcmp(a->data, b->data, value_bytes(a)) == 0);
}

bool local_error_keep(struct local_error *local, const struct edge *edge, const struct value *value,
                      const struct value *ours, struct error *error)
{
    struct debugger *debugger = local->side->debugger;
    struct value **kept = &local->values[edge->id];
    values_release(kept, 1);
    if (!value || !edge->reader_count)
        return true;
    *kept = value_is_real(value) && value_is_real(ours)
                ? tensor_convert(&debugger->pool, value, ours->dtype, error)
                : precision_restore(debugger->runtime, edge, value, error);
    if (!*kept)
        return false;
    if (is_same(*kept, ours))
        values_release(kept, 1);
    return true;
}

void local_error_pass(struct local_error *local, const struct node *node)
{
    const struct plan *plan = runtime_plan(local->side->debugger->runtime, node->graph);
    for (int i = 0; plan && i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        if (edge->graph == node->graph && plan->last_use[edge->slot] <= node->schedule_index)
            values_release(&local->values[edge->id], 1);
    }
}

/* The inputs of graphs have no node after which they would have been kept. */
static bool keep_arguments(struct local_error *local, const struct completion *completion,
                           struct error *error)
{
    const struct node *node = completion->node;
    bool ok = true;
    for (int i = 0; ok && i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        struct value *other = NULL, *ours = NULL;
        if (edge->kind != EDGE_INPUT)
            continue;
        ok = other_value(local->side, completion->graph_run, edge, &other, error) &&
             (ours = fetch_value(local->side->debugger->runtime, completion->graph_run, edge,
                                 error)) &&
             local_error_keep(local, edge, other, ours, error);
        value_release(other);
        value_release(ours);
    }
    return ok;
}

/* In a graph run of its own, which holds nothing but what the node needs. */
static bool run_with_subgraphs(const struct local_error *local, const struct completion *completion,
                               const struct run_mode *run_mode, struct value **outputs,
                               struct error *error)
{
    struct runtime *runtime = local->side->debugger->runtime;
    const struct node *node = completion->node;
    struct graph_run *root = runtime_root(runtime);
    bool ok = root || error_no_memory(error);
    if (root)
        root->run_mode = run_mode;
    for (int i = 0; ok && i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        struct value *value = local->values[edge->id]
                                  ? value_retain(local->values[edge->id])
                                  : fetch_value(runtime, completion->graph_run, edge, error);
        graph_run_pin(root, edge->slot);
        graph_run_put(root, edge, value);
        ok = value != NULL;
    }
    for (int i = 0; ok && i < node->output_count; i++)
        ok =
            !node->outputs[i] || (outputs[i] = fetch_value(runtime, root, node->outputs[i], error));
    if (!ok)
        values_release(outputs, (size_t)node->output_count);
    graph_run_release(root);
    return ok;
}

static bool run_plain(const struct local_error *local, const struct completion *completion,
                      const struct run_mode *run_mode, struct value **outputs, struct arena *arena,
                      struct error *error)
{
    struct runtime *runtime = local->side->debugger->runtime;
    const struct node *node = completion->node;
    struct value **operands = fetch_operands(runtime, completion->graph_run, node, arena, error);
    for (int i = 0; operands && i < node->input_count; i++)
        if (node->inputs[i] && local->values[node->inputs[i]->id])
            operands[i] = local->values[node->inputs[i]->id];
    struct op_run run = run_node_context(runtime, completion->graph_run, node, arena, error);
    return operands && run_node(runtime, run_mode, node, &run, operands, outputs, NULL);
}

/* Control flow inside a subgraph is not run again: the nodes in it have their own errors. */
static bool run_again(const struct local_error *local, const struct completion *completion,
                      const struct run_mode *run_mode, struct value **outputs, struct arena *arena,
                      struct error *error)
{
    const struct node *node = completion->node;
    const struct op_def *def = local->side->debugger->runtime->program->ops[node->id].def;
    bool has_iterations = def && def->advance; /* FlexAttention does, with or without subgraphs */
    if (has_iterations && node->graph->owner)
        return true;
    if (has_iterations ? !run_with_subgraphs(local, completion, run_mode, outputs, error)
                       : !run_plain(local, completion, run_mode, outputs, arena, error))
        return !error_is_circumstance(error);
    struct pool *pool = local->side->debugger->machine.pool;
    bool ok = true;
    for (int i = 0; i < node->output_count; i++)
        ok &= !outputs[i] ||
              (outputs[i] = value_lend(arena, value_move_to_host(pool, outputs[i], error), error));
    return ok;
}

bool local_error_run(struct local_error *local, const struct completion *completion,
                     struct value *const *ours, struct value **outputs, struct arena *arena,
                     struct error *error)
{
    const struct node *node = completion->node;
    if (!keep_arguments(local, completion, error))
        return false;
    for (int i = 0; i < node->need_count; i++)
        if (local->values[node->needs[i]->id])
            return run_again(local, completion,
                             timeline_latest(&local->side->debugger->runtime->timeline), outputs,
                             arena, error);
    memcpy(outputs, ours, (size_t)node->output_count * sizeof(struct value *));
    return true;
}

bool local_error_run_other(struct local_error *local, const struct completion *completion,
                           struct value **outputs, struct arena *arena, struct error *error)
{
    return run_again(local, completion, local->side->run_mode, outputs, arena, error);
}
