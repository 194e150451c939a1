#include "engine/exec/run_node.h"

#include "engine/base/random.h"
#include "engine/exec/precision.h"
#include "engine/exec/shape_nodes.h"

struct op_run run_node_context(const struct runtime *runtime, const struct graph_run *graph_run,
                               const struct node *node, struct arena *arena, struct error *error)
{
    return (struct op_run){ .machine = runtime->machine,
                            .arena = arena,
                            .error = error,
                            .seed = random_mix(graph_run->seed, (uint64_t)node->id) };
}

static bool is_cast_to_float(const struct runtime *runtime, const struct node_task *task)
{
    const struct node *node = task->op->node;
    return op_has(task->op->def, TRAIT_CASTS) && task->inputs[0] &&
           value_is_real(task->inputs[0]) && node->outputs[0] &&
           dtype_in(runtime->facts->of[node->outputs[0]->id].dtype, TYPES_FLOAT);
}

/* In a converted model, a Cast to any float type is a Cast to the precision. */
static bool cast_to(enum dtype precision, const struct device *device, const struct node_task *task,
                    struct run_report *report)
{
    struct value *cast = device_convert(device, task->run->machine, task->inputs[0], precision,
                                        false, task->run->error);
    if (report)
        *report =
            (struct run_report){ .device = cast && value_is_remote(cast) ? device : &cpu_device };
    task->outputs[0] = cast;
    return cast != NULL;
}

static bool run_in_precision(const struct runtime *runtime, enum dtype precision,
                             const struct device *device, const struct node_task *task,
                             struct run_report *report)
{
    struct value **held = precision_hold_inputs(runtime, task, precision, device);
    struct node_task converted = *task;
    converted.inputs = held;
    if (!held || !precision)
        return held && device_run(device, &converted, report);
    if (is_cast_to_float(runtime, &converted))
        return cast_to(precision, device, &converted, report);

    /* An operator that lacks the type gets the rounded values in their own, as between Casts. */
    const struct error *error = task->run->error;
    bool ok = device_run(device, &converted, report);
    if (!ok && (error->kind == ERROR_TYPE || error->kind == ERROR_UNSUPPORTED))
        ok = precision_widen_inputs(runtime, task, held) && device_run(device, &converted, report);
    return ok &&
           precision_hold_outputs(runtime, task->op->node, task->run, precision, task->outputs);
}

static uint32_t stored_inputs(const struct runtime *runtime, const struct node *node)
{
    enum { SINGLE_BITS = 31 }; /* see INPUT */
    uint32_t stored = 0;
    for (int i = 0; i < node->input_count && i < SINGLE_BITS; i++)
        if (node->inputs[i] && node->inputs[i]->weight &&
            !store_is_ever_set(&runtime->store, node->inputs[i]))
            stored |= INPUT(i);
    return stored;
}

bool run_node(const struct runtime *runtime, const struct run_mode *run_mode,
              const struct node *node, struct op_run *run, struct value *const *inputs,
              struct value **outputs, struct run_report *report)
{
    const struct op *op = &runtime->program->ops[node->id];
    const struct device *device = device_at_work(run_mode->device);
    struct node_task task = { runtime->model,
                              op,
                              run,
                              inputs,
                              outputs,
                              .only_shapes = !device_is_cpu(device) &&
                                             shape_nodes_only_shapes(runtime->facts, node) };
    if (device_runs_unknown(device) && !runtime->precisions)
        task.stored = stored_inputs(runtime, node);
    if (!runtime->precisions || op->problem || (op->def->flags & OP_SHAPE_ONLY))
        return device_run(device, &task, report);

    /* One type for all would hide that the model's own types do not fit. */
    const struct problem *problem = runtime->facts->problems[node->id];
    bool native = runtime->exact[node->id] || (problem && problem->kind == ERROR_TYPE);
    return run_in_precision(runtime, native ? DTYPE_UNKNOWN : run_mode_precision(run_mode, node),
                            device, &task, report);
}
