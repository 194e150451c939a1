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

struct conversion precision_conversion(const struct runtime *runtime,
                                       const struct run_mode *run_mode)
{
    return (struct conversion){
        runtime->facts, run_mode->precision, runtime->exact, run_mode->excepted,
        !run_mode->ignores_schemas && conversion_can_be_written(runtime->model, run_mode->precision)
    };
}

/* Replaces `*value`, which may be NULL, with that form of it, which is lent to the run's arena. */
static bool read_as(const struct runtime *runtime, const struct conversion *conversion,
                    enum reading reading, const struct edge *edge, const struct device *device,
                    struct op_run *run, struct value **value)
{
    const struct value *given = *value;
    if (!given || reading == READ_AS_IT_IS)
        return true;
    if (reading != READ_OWN) {
        struct value *converted =
            hold(run->machine, given, conversion->precision, conversion_clamps(conversion, edge),
                 given->count > 1 ? device : &cpu_device, run->error);
        *value = value_lend(run->arena, converted, run->error);
    }
    if (*value && reading != READ_CONVERTED) {
        struct value *own = hold(run->machine, *value, own_type(runtime, edge, given), false,
                                 &cpu_device, run->error);
        *value = value_lend(run->arena, own, run->error);
    }
    return *value != NULL;
}

static struct value **copy_list(struct op_run *run, struct value *const *values, int count)
{
    struct value **copy = ARENA_NEW(run->arena, struct value *, count + 1);
    if (!copy)
        (void)error_no_memory(run->error);
    for (int i = 0; copy && i < count; i++)
        copy[i] = values[i];
    return copy;
}

struct value **precision_hold_inputs(const struct runtime *runtime,
                                     const struct conversion *conversion, enum treatment treatment,
                                     const struct node_task *task, const struct device *device)
{
    const struct node *node = task->op->node;
    struct value **held = copy_list(task->run, task->inputs, node->input_count);
    if (!task->op->def || !task->op->def->gpu_types)
        device = &cpu_device;
    for (int i = 0; held && i < node->input_count; i++)
        if (!read_as(runtime, conversion, conversion_reading(conversion, node, treatment, i),
                     node->inputs[i], device, task->run, &held[i]))
            return NULL;
    return held;
}

struct value **precision_enter(const struct runtime *runtime, const struct run_mode *run_mode,
                               const struct node *node, struct op_run *run, struct value **operands)
{
    struct conversion conversion = precision_conversion(runtime, run_mode);
    if (!conversion.obeys_schemas || conversion_treatment(&conversion, node) == TREAT_CONVERTED)
        return operands;
    struct value **held = copy_list(run, operands, node->input_count);
    for (int i = 0; held && i < node->input_count; i++)
        if (!read_as(runtime, &conversion, READ_OWN, node->inputs[i], &cpu_device, run, &held[i]))
            return NULL;
    return held;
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
    bool constant = program_has(runtime->program, node, TRAIT_FILLS);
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
    struct conversion conversion = precision_conversion(
        runtime, timeline_run_mode(&runtime->timeline, finished, body->node_count));
    struct value **results = copy_list(run, iteration->results, body->output_count);
    struct value **state = copy_list(run, iteration->state, owner->output_count + 1);
    if (!results || !state)
        return false;
    /* A Loop's first result is its condition, of which it makes no output. */
    int skipped = (int)max_i64(body->output_count - owner->output_count, 0);
    for (int i = 0; i < body->output_count; i++) {
        enum reading reading =
            conversion_converts_result(&conversion, body, i) ? READ_CONVERTED : READ_OWN;
        if (!read_as(runtime, &conversion, reading, body->outputs[i], &cpu_device, run,
                     &results[i]) ||
            (i >= skipped && !read_as(runtime, &conversion, reading, owner->outputs[i - skipped],
                                      &cpu_device, run, &state[i - skipped])))
            return false;
    }
    iteration->results = results;
    iteration->state = state;
    return true;
}
