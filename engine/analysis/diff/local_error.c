#include "engine/analysis/diff/local_error.h"

#include <string.h>

#include "engine/base/random.h"
#include "engine/exec/precision.h"

static bool is_same(const struct value *a, const struct value *b)
{
    return a == b ||
           (value_is_real(a) && value_is_real(b) && a->dtype == b->dtype &&
            shape_equal(&a->shape, &b->shape) && memcmp(a->data, b->data, value_bytes(a)) == 0);
}

bool shadow_keep(struct shadow *shadow, const struct edge *edge, const struct value *value,
                 const struct value *ours, struct error *error)
{
    struct debugger *debugger = shadow->other->debugger;
    struct value **kept = &shadow->values[edge->id];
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

void shadow_pass(struct shadow *shadow, const struct node *node)
{
    const struct plan *plan = runtime_plan(shadow->other->debugger->runtime, node->graph);
    for (int i = 0; plan && i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        if (edge->graph == node->graph && plan->last_use[edge->slot] <= node->turn)
            values_release(&shadow->values[edge->id], 1);
    }
}

/* The inputs of graphs have no node after which they would have been kept. */
static bool keep_arguments(struct shadow *shadow, const struct completion *completion,
                           struct error *error)
{
    const struct node *node = completion->node;
    bool ok = true;
    for (int i = 0; ok && i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        struct value *theirs = NULL, *ours = NULL;
        if (edge->kind != EDGE_INPUT)
            continue;
        ok = other_value(shadow->other, completion->activation, edge, &theirs, error) &&
             (ours = fetch_value(shadow->other->debugger->runtime, completion->activation, edge,
                                 error)) &&
             shadow_keep(shadow, edge, theirs, ours, error);
        value_release(theirs);
        value_release(ours);
    }
    return ok;
}

/* In an activation of its own, which holds nothing but what the node needs. */
static bool run_with_subgraphs(const struct shadow *shadow, const struct completion *completion,
                               const struct regime *regime, struct value **outputs,
                               struct error *error)
{
    struct runtime *runtime = shadow->other->debugger->runtime;
    const struct node *node = completion->node;
    struct activation *root = runtime_root(runtime);
    bool ok = root || error_no_memory(error);
    if (root)
        root->regime = regime;
    for (int i = 0; ok && i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        struct value *value = shadow->values[edge->id]
                                  ? value_retain(shadow->values[edge->id])
                                  : fetch_value(runtime, completion->activation, edge, error);
        activation_pin(root, edge->slot);
        activation_put(root, edge, value);
        ok = value != NULL;
    }
    for (int i = 0; ok && i < node->output_count; i++)
        ok =
            !node->outputs[i] || (outputs[i] = fetch_value(runtime, root, node->outputs[i], error));
    if (!ok)
        values_release(outputs, (size_t)node->output_count);
    activation_release(root);
    return ok;
}

static bool run_plain(const struct shadow *shadow, const struct completion *completion,
                      const struct regime *regime, struct value **outputs, struct arena *arena,
                      struct error *error)
{
    struct runtime *runtime = shadow->other->debugger->runtime;
    const struct node *node = completion->node;
    struct value **operands = fetch_operands(runtime, completion->activation, node, arena, error);
    for (int i = 0; operands && i < node->input_count; i++)
        if (node->inputs[i] && shadow->values[node->inputs[i]->id])
            operands[i] = shadow->values[node->inputs[i]->id];
    struct op_run run = { .machine = runtime->machine,
                          .arena = arena,
                          .error = error,
                          .seed = random_mix(completion->activation->seed, (uint64_t)node->id) };
    return operands && precision_run(runtime, regime, &runtime->program->ops[node->id], &run,
                                     operands, outputs, NULL);
}

/* Control flow inside a subgraph is not run again: the nodes in it have their own errors. */
static bool run_again(const struct shadow *shadow, const struct completion *completion,
                      const struct regime *regime, struct value **outputs, struct arena *arena,
                      struct error *error)
{
    const struct node *node = completion->node;
    const struct op_def *def = shadow->other->debugger->runtime->program->ops[node->id].def;
    bool takes_turns = def && def->advance; /* FlexAttention does, with or without subgraphs */
    if (takes_turns && node->graph->owner)
        return true;
    if (takes_turns ? !run_with_subgraphs(shadow, completion, regime, outputs, error)
                    : !run_plain(shadow, completion, regime, outputs, arena, error))
        return !error_is_circumstance(error);
    struct pool *pool = shadow->other->debugger->machine.pool;
    bool ok = true;
    for (int i = 0; i < node->output_count; i++)
        ok &= !outputs[i] ||
              (outputs[i] = value_lend(arena, value_move_to_host(pool, outputs[i], error), error));
    return ok;
}

bool shadow_run(struct shadow *shadow, const struct completion *completion,
                struct value *const *ours, struct value **outputs, struct arena *arena,
                struct error *error)
{
    const struct node *node = completion->node;
    if (!keep_arguments(shadow, completion, error))
        return false;
    for (int i = 0; i < node->need_count; i++)
        if (shadow->values[node->needs[i]->id])
            return run_again(shadow, completion,
                             timeline_latest(&shadow->other->debugger->runtime->timeline), outputs,
                             arena, error);
    memcpy(outputs, ours, (size_t)node->output_count * sizeof(struct value *));
    return true;
}

bool shadow_run_theirs(struct shadow *shadow, const struct completion *completion,
                       struct value **outputs, struct arena *arena, struct error *error)
{
    return run_again(shadow, completion, &shadow->other->regime, outputs, arena, error);
}
