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

static bool run_in_precision(const struct runtime *runtime, const struct run_mode *run_mode,
                             const struct device *device, const struct node_task *task,
                             struct run_report *report)
{
    struct conversion conversion = precision_conversion(runtime, run_mode);
    enum treatment treatment = conversion_treatment(&conversion, task->op->node);
    enum dtype precision = conversion.precision;
    struct value **held = precision_hold_inputs(runtime, &conversion, treatment, task, device);
    struct node_task converted = *task;
    converted.inputs = held;
    if (!held)
        return false;
    if ((treatment == TREAT_CAST || treatment == TREAT_PASSED) && value_is_real(held[0]))
        return cast_to(treatment == TREAT_CAST ? precision : held[0]->dtype, device, &converted,
                       report);
    if (treatment != TREAT_CONVERTED && treatment != TREAT_CAST)
        return device_run(device, &converted, report);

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
    return runtime->precisions ? run_in_precision(runtime, run_mode, device, &task, report)
                               : device_run(device, &task, report);
}
