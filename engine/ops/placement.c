#include "engine/ops/placement.h"

#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/run.h"

static bool reads_elements(const struct op_def *def, int input)
{
    return !(def->flags & OP_SHAPE_ONLY) && !(input == 1 && (def->flags & OP_LIKE_SECOND));
}

bool op_suits_gpu(const struct op *op, struct value *const *inputs)
{
    if (op->problem || !op->def->gpu_types)
        return false;
    for (int i = 0; i < op->node->input_count; i++)
        if (inputs[i] && !input_in(i, op->def->host_inputs) &&
            (inputs[i]->kind != VALUE_TENSOR || !dtype_in(inputs[i]->dtype, op->def->gpu_types)))
            return false;
    return true;
}

static struct value *placed(const struct op_def *def, struct op_run *run, int input)
{
    struct value *value = run->in[input];
    bool either = def->flags & OP_EITHER_SIDE;
    if (input_in(input, def->host_inputs) || (!run->machine->offload && !(either && def->advance)))
        return op_on_host(run, value);
    if (!run->machine->offload || (either && value->count <= 1 && !value_is_remote(value)))
        return value;
    /* One that may stay is copied all the same, so that its kernels need not wait for that. */
    struct value *twin = value_lend(run->arena, offload_tensor(run->machine, value), run->error);
    return twin && either && !value_is_remote(value) ? value : twin;
}

bool op_place_inputs(const struct op *op, struct op_run *run)
{
    if (run->machine->offload && !op_suits_gpu(op, run->in))
        return offload_decline(run->machine);
    struct value **inputs = (struct value **)run->in;
    for (int i = 0; i < run->in_count; i++)
        if (inputs[i] && (run->machine->offload || value_is_remote(inputs[i])) &&
            reads_elements(op->def, i) && !(inputs[i] = placed(op->def, run, i)))
            return false;
    return true;
}

const void *op_placed_data(struct op_run *run, const struct value *tensor)
{
    if (tensor && run->machine->offload)
        tensor = value_lend(run->arena, offload_tensor(run->machine, tensor), run->error);
    return tensor && !op_failed(run) ? tensor->data : NULL;
}
