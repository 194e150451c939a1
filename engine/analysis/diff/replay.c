#include "engine/analysis/diff/replay.h"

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

bool replay_keep(struct replay *replay, const struct edge *edge, const struct value *value,
                 const struct value *ours, struct error *error)
{
    struct value **kept = &replay->values[edge->id];
    values_release(kept, 1);
    if (!value || !edge->reader_count)
        return true;
    *kept = !ours ? value_retain(value)
            : value_is_real(value) && value_is_real(ours)
                ? tensor_convert(replay->runtime->machine->pool, value, ours->dtype, error)
                : precision_restore(replay->runtime, edge, value, error);
    if (!*kept)
        return false;
    if (ours && is_same(*kept, ours))
        values_release(kept, 1);
    return true;
}

void replay_pass(struct replay *replay, const struct node *node)
{
    const struct plan *plan = runtime_plan(replay->runtime, node->graph);
    for (int i = 0; plan && i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        if (edge->graph == node->graph && plan->last_use[edge->slot] <= node->schedule_index)
            values_release(&replay->values[edge->id], 1);
    }
}

void replay_clear(struct replay *replay)
{
    if (replay->values)
        values_release(replay->values, replay->runtime->model->edges.count);
}

bool replay_affects(const struct replay *replay, const struct node *node)
{
    for (int i = 0; i < node->need_count; i++)
        if (replay->values[node->needs[i]->id])
            return true;
    return false;
}

/* FlexAttention has iterations with or without subgraphs. */
static bool has_iterations(const struct replay *replay, const struct node *node)
{
    const struct op_def *def = replay->runtime->program->ops[node->id].def;
    return def && def->advance;
}

bool replay_can_run(const struct replay *replay, const struct node *node)
{
    return !has_iterations(replay, node) || !node->graph->owner;
}

static bool hand_over(struct runtime *runtime, const struct node *node, bool ran,
                      struct value **outputs, struct arena *arena, struct error *error)
{
    if (!ran)
        return !error_is_circumstance(error);
    struct pool *pool = runtime->machine->pool;
    bool ok = true;
    for (int i = 0; i < node->output_count; i++)
        ok &= !outputs[i] ||
              (outputs[i] = value_lend(arena, value_move_to_host(pool, outputs[i], error), error));
    return ok;
}

/* In a graph run of its own, which holds nothing but what the node needs. */
static bool run_with_subgraphs(const struct replay *replay, struct graph_run *graph_run,
                               const struct node *node, const struct run_mode *run_mode,
                               struct value **outputs, struct error *error)
{
    struct runtime *runtime = replay->runtime;
    struct graph_run *root = runtime_pass(runtime, graph_run->iteration);
    bool ok = root || error_no_memory(error);
    if (root)
        root->run_mode = run_mode;
    for (int i = 0; ok && i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        struct value *value = replay->values[edge->id]
                                  ? value_retain(replay->values[edge->id])
                                  : fetch_value(runtime, graph_run, edge, error);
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

struct value **replay_operands(const struct replay *replay, struct graph_run *graph_run,
                               const struct node *node, struct arena *arena, struct error *error)
{
    struct value **operands = ARENA_NEW(arena, struct value *, node->input_count);
    if (!operands)
        (void)error_no_memory(error);
    for (int i = 0; operands && i < node->input_count; i++) {
        const struct edge *edge = node->inputs[i];
        if (!edge)
            continue;
        operands[i] = replay->values[edge->id];
        if (!operands[i] &&
            !(operands[i] =
                  value_lend(arena, fetch_value(replay->runtime, graph_run, edge, error), error)))
            return NULL;
    }
    return operands;
}

bool replay_node_on(struct runtime *runtime, const struct graph_run *graph_run,
                    const struct node *node, const struct run_mode *run_mode,
                    struct value *const *operands, struct value **outputs, struct arena *arena,
                    struct error *error)
{
    error_clear(error);
    struct op_run run = run_node_context(runtime, graph_run, node, arena, error);
    bool ran = run_node(runtime, run_mode, node, &run, operands, outputs, NULL);
    return hand_over(runtime, node, ran, outputs, arena, error);
}

bool replay_node(const struct replay *replay, struct graph_run *graph_run, const struct node *node,
                 const struct run_mode *run_mode, struct value **outputs, struct arena *arena,
                 struct error *error)
{
    struct runtime *runtime = replay->runtime;
    if (!replay_can_run(replay, node))
        return true;
    if (has_iterations(replay, node))
        return hand_over(runtime, node,
                         run_with_subgraphs(replay, graph_run, node, run_mode, outputs, error),
                         outputs, arena, error);
    struct value **operands = replay_operands(replay, graph_run, node, arena, error);
    if (!operands)
        return !error_is_circumstance(error);
    return replay_node_on(runtime, graph_run, node, run_mode, operands, outputs, arena, error);
}
