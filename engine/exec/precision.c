#include "engine/exec/precision.h"

#include <math.h>
#include <string.h>

bool precision_from_name(const char *name, enum dtype *precision)
{
    *precision = dtype_from_name(name);
    return strcmp(name, "native") == 0 || dtype_in(*precision, TYPE(F64) | TYPE(F16) | TYPE(BF16));
}

const char *precision_name(enum dtype precision)
{
    return precision ? dtype_table[precision].brief : "native";
}

/* A reference to the value with its floats in `dtype`. */
static struct value *hold(const struct machine *machine, const struct value *value,
                          enum dtype dtype, bool clamped, const struct device *device,
                          struct error *error)
{
    if (value->dtype == dtype || !dtype_in(value->dtype, TYPES_FLOAT) || value->kind == VALUE_MAP ||
        (value->kind != VALUE_TENSOR && value->count && value->items[0]->kind == VALUE_MAP))
        return value_retain(value);
    if (value->kind == VALUE_TENSOR)
        return device_convert(device, machine, value, dtype, clamped, error);
    struct value *held =
        container_new(machine->pool, value->kind, dtype, NULL, value->count, error);
    for (int64_t i = 0; held && i < held->count; i++)
        if (!(held->items[i] = hold(machine, value->items[i], dtype, clamped, &cpu_device, error)))
            values_release(&held, 1);
    return held;
}

/* Where the model does not tell, what is in a precision that has been used came from float32. */
static enum dtype own_type(const struct runtime *runtime, const struct edge *edge,
                           const struct value *value)
{
    enum dtype inferred = edge ? runtime->facts->of[edge->id].dtype : DTYPE_UNKNOWN;
    if (!dtype_in(value->dtype, runtime->precisions) || (edge && edge->weight))
        return value->dtype;
    return dtype_in(inferred, TYPES_FLOAT) ? inferred : DTYPE_F32;
}

struct value *precision_restore(const struct runtime *runtime, const struct edge *edge,
                                const struct value *value, struct error *error)
{
    return hold(runtime->machine, value, own_type(runtime, edge, value), false, &cpu_device, error);
}

/* Also where a call has passed it in. */
static bool is_constant(const struct facts *facts, const struct edge *edge)
{
    while (edge && edge->kind == EDGE_INPUT && edge->graph->owner && edge->graph->owner->is_call)
        edge = edge->graph->owner->inputs[edge->index];
    return edge && !facts_edge_varies(facts, edge);
}

/* The values in `precision`, or else in their own types, as are those in `exact`. They are lent to
 * the run's arena. */
static struct value **hold_all(const struct runtime *runtime, struct op_run *run,
                               const struct edge *const *edges, struct value *const *values,
                               int count, enum dtype precision, uint32_t exact,
                               const struct device *device)
{
    struct value **held = ARENA_NEW(run->arena, struct value *, count + 1);
    if (!held)
        (void)error_no_memory(run->error);
    for (int i = 0; held && i < count; i++) {
        if (!values[i])
            continue;
        bool constant = is_constant(runtime->facts, edges[i]);
        struct value *value = precision && !input_in(i, exact)
                                  ? hold(run->machine, values[i], precision, constant,
                                         values[i]->count > 1 ? device : &cpu_device, run->error)
                                  : precision_restore(runtime, edges[i], values[i], run->error);
        if (!(held[i] = value_lend(run->arena, value, run->error)))
            return NULL;
    }
    return held;
}

struct value **precision_hold_inputs(const struct runtime *runtime, const struct node_task *task,
                                     enum dtype precision, const struct device *device)
{
    const struct op *op = task->op;
    return hold_all(runtime, task->run, op->node->inputs, task->inputs, op->node->input_count,
                    precision, op->def->exact_inputs, op->def->gpu_types ? device : &cpu_device);
}

bool precision_widen_inputs(const struct runtime *runtime, const struct node_task *task,
                            struct value **held)
{
    const struct node *node = task->op->node;
    struct op_run *run = task->run;
    for (int i = 0; i < node->input_count; i++) {
        if (!held[i])
            continue;
        enum dtype own = own_type(runtime, node->inputs[i], task->inputs[i]);
        struct value *wide = hold(run->machine, held[i], own, false, &cpu_device, run->error);
        if (!(held[i] = value_lend(run->arena, wide, run->error)))
            return false;
    }
    return true;
}

bool precision_hold_outputs(const struct runtime *runtime, const struct node *node,
                            struct op_run *run, enum dtype precision, struct value **outputs)
{
    bool makes_scale = program_has(runtime->program, node, TRAIT_MAKES_SCALE);
    bool constant = !runtime->facts->varies[node->id];
    for (int i = 0; i < node->output_count && !makes_scale; i++) {
        struct value *made = outputs[i];
        if (!made)
            continue;
        outputs[i] = hold(run->machine, made, precision, constant, &cpu_device, run->error);
        value_release(made);
        if (!outputs[i]) {
            values_release(outputs, (size_t)node->output_count);
            return false;
        }
    }
    return true;
}

bool precision_settle_iteration(const struct runtime *runtime, const struct graph_run *finished,
                                struct op_run *run, struct op_iteration *iteration)
{
    const struct graph *body = finished->graph;
    const struct node *owner = body->owner;
    if (!runtime->precisions || graph_run_loop(finished) != finished)
        return true;
    enum dtype precision = run_mode_precision(
        timeline_run_mode(&runtime->timeline, finished, body->node_count), owner);
    struct value **results = hold_all(runtime, run, body->outputs, iteration->results,
                                      body->output_count, precision, 0, &cpu_device);
    struct value **state = results ? hold_all(runtime, run, owner->outputs, iteration->state,
                                              owner->output_count, precision, 0, &cpu_device)
                                   : NULL;
    if (!state)
        return false;
    state[owner->output_count] = iteration->state[owner->output_count];
    iteration->results = results;
    iteration->state = state;
    return true;
}
