#include "engine/exec/precision.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/kernels/array/map.h"

bool precision_from_name(const char *name, enum dtype *precision)
{
    *precision = dtype_from_name(name);
    return strcmp(name, "native") == 0 || dtype_in(*precision, TYPE(F64) | TYPE(F16) | TYPE(BF16));
}

const char *precision_name(enum dtype precision)
{
    return precision ? dtype_table[precision].brief : "native";
}

/* The inputs that are scales, sizes or bit patterns, which a converter leaves alone. */
static uint32_t exact_inputs(const struct node *node)
{
    static const struct {
        const char *op;
        uint32_t inputs;
    } table[] = {
        { "BitCast", INPUTS_ALL },
        { "DequantizeLinear", INPUT(1) },
        { "DynamicQuantizeMatMul", INPUT(2) },
        { "GatherBlockQuantized", INPUT(2) },
        { "MatMulIntegerToFloat", INPUT(2) | INPUT(3) },
        { "MatMulNBits", INPUT(2) },
        { "OneHot", INPUT(0) | INPUT(1) },
        { "QGemm", INPUTS_ALL },
        { "QLinear*", INPUTS_ALL },
        { "QuantizeLinear", INPUT(1) },
        { "Range", INPUTS_ALL },
        { "Resize", INPUT(1) | INPUT(2) },
        { "Upsample", INPUT(1) },
    };
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (text_matches(table[i].op, node->op))
            return table[i].inputs;
    return 0;
}

static bool may_be_float(const struct facts *facts, const struct edge *edge)
{
    return edge && (!facts->of[edge->id].dtype || dtype_is_float(facts->of[edge->id].dtype));
}

struct search {
    const struct facts *facts;
    bool *exact;
    const struct node **found;
    size_t count;
};

static void add_exact(struct search *search, const struct node *node)
{
    if (!node || search->facts->varies[node->id] || search->exact[node->id])
        return;
    search->exact[node->id] = true;
    search->found[search->count++] = node;
}

static void add_sources(struct search *search, const struct node *node, uint32_t inputs)
{
    for (int i = 0; i < node->input_count; i++)
        if (input_in(i, inputs) && may_be_float(search->facts, node->inputs[i]))
            add_exact(search, node->inputs[i]->producer);
}

bool *precision_find_exact(const struct facts *facts)
{
    const struct model *model = facts->program->model;
    struct search search = { facts, calloc(model->nodes.count + 1, sizeof(bool)),
                             calloc(model->nodes.count + 1, sizeof(struct node *)), 0 };
    if (!search.exact || !search.found) {
        free(search.exact);
        free(search.found);
        return NULL;
    }
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        if (node->output_count && !may_be_float(facts, node->outputs[0]))
            add_exact(&search, node);
        add_sources(&search, node, exact_inputs(node));
    }
    for (size_t i = 0; i < search.count; i++)
        if (!(facts->program->ops[search.found[i]->id].def->flags & OP_SHAPE_ONLY))
            add_sources(&search, search.found[i], INPUTS_ALL);
    free(search.found);
    return search.exact;
}

static struct value *converted(const struct machine *machine, const struct value *tensor,
                               enum dtype dtype, bool clamped, struct error *error)
{
    struct value *held = tensor_new(machine->pool, dtype, &tensor->shape, error);
    if (held)
        (clamped && dtype_size(dtype) == 2 ? map_convert_clamped : map_convert)(machine, held,
                                                                                tensor);
    if (!machine_cancelled(machine))
        return held;
    value_release(held);
    (void)error_interrupted(error);
    return NULL;
}

/* On the GPU that holds the tensor, or else on `gpu`, where there is one that has both types. */
static struct value *convert_tensor(const struct machine *machine, const struct value *tensor,
                                    enum dtype dtype, bool clamped, struct gpu *gpu,
                                    struct error *error)
{
    gpu = value_is_remote(tensor) ? gpu_of(tensor) : gpu;
    struct value *held = NULL;
    if (gpu && dtype_in(tensor->dtype, GPU_NUMBERS) && dtype_in(dtype, GPU_NUMBERS)) {
        struct offload offload;
        offload_begin(&offload, gpu, machine, false, error);
        held = converted(&offload.machine, tensor, dtype, clamped, error);
        if (!offload_end(&offload))
            values_release(&held, 1);
        return held;
    }
    struct value *on_host = value_on_host(machine->pool, tensor, error);
    held = on_host ? converted(machine, on_host, dtype, clamped, error) : NULL;
    value_release(on_host);
    return held;
}

/* A reference to the value with its floats in `dtype`. */
static struct value *hold(const struct machine *machine, const struct value *value,
                          enum dtype dtype, bool clamped, struct gpu *gpu, struct error *error)
{
    if (value->dtype == dtype || !dtype_in(value->dtype, TYPES_FLOAT) || value->kind == VALUE_MAP ||
        (value->kind != VALUE_TENSOR && value->count && value->items[0]->kind == VALUE_MAP))
        return value_retain(value);
    if (value->kind == VALUE_TENSOR)
        return convert_tensor(machine, value, dtype, clamped, gpu, error);
    struct value *held =
        container_new(machine->pool, value->kind, dtype, NULL, value->count, error);
    for (int64_t i = 0; held && i < held->count; i++)
        if (!(held->items[i] = hold(machine, value->items[i], dtype, clamped, NULL, error)))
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
    return hold(runtime->machine, value, own_type(runtime, edge, value), false, NULL, error);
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
                               int count, enum dtype precision, uint32_t exact, struct gpu *gpu)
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
                                         values[i]->count > 1 ? gpu : NULL, run->error)
                                  : precision_restore(runtime, edges[i], values[i], run->error);
        if (!(held[i] = value_lend(run->arena, value, run->error)))
            return NULL;
    }
    return held;
}

static bool is_cast_to_float(const struct runtime *runtime, const struct op *op,
                             struct value *const *inputs)
{
    const struct node *node = op->node;
    return strcmp(node->op, "Cast") == 0 && inputs[0] && value_is_real(inputs[0]) &&
           node->outputs[0] &&
           dtype_in(runtime->facts->of[node->outputs[0]->id].dtype, TYPES_FLOAT);
}

static bool hold_outputs(const struct runtime *runtime, const struct node *node, struct op_run *run,
                         enum dtype precision, struct value **outputs)
{
    bool makes_scale = strcmp(node->op, "DynamicQuantizeLinear") == 0;
    bool constant = !runtime->facts->varies[node->id];
    for (int i = 0; i < node->output_count && !makes_scale; i++) {
        struct value *made = outputs[i];
        if (!made)
            continue;
        outputs[i] = hold(run->machine, made, precision, constant, NULL, run->error);
        value_release(made);
        if (!outputs[i]) {
            values_release(outputs, (size_t)node->output_count);
            return false;
        }
    }
    return true;
}

/* A small tensor of integers that follows from shapes and constants alone. Shape rules read it on
 * the host. */
static bool only_shapes(const struct facts *facts, const struct node *node)
{
    const struct edge *edge = node->output_count ? node->outputs[0] : NULL;
    struct shape shape;
    int64_t count;
    if (!edge || facts->varies[node->id] || may_be_float(facts, edge))
        return false;
    const struct fact *fact = &facts->of[edge->id];
    return fact_shape(fact, &shape) ? shape_count(&shape, &count) && count <= SMALL_TENSOR
                                    : fact->rank <= 1;
}

bool precision_run(const struct runtime *runtime, const struct run_mode *run_mode,
                   const struct op *op, struct op_run *run, struct value *const *inputs,
                   struct value **outputs, struct run_report *report)
{
    const struct node *node = op->node;
    const struct device *device = device_at_work(run_mode->device);
    bool shapes = device->gpu && only_shapes(runtime->facts, node);
    if (!runtime->precisions || op->problem || (op->def->flags & OP_SHAPE_ONLY))
        return device_run(device, op, run, inputs, outputs, shapes, report);

    /* One type for all would hide that the model's own types do not fit. */
    const struct problem *problem = runtime->facts->problems[node->id];
    bool native = runtime->exact[node->id] || (problem && problem->kind == ERROR_TYPE);
    enum dtype precision = native ? DTYPE_UNKNOWN : run_mode_precision(run_mode, node);
    struct value **held = hold_all(runtime, run, node->inputs, inputs, node->input_count, precision,
                                   exact_inputs(node), op->def->gpu_types ? device->gpu : NULL);
    if (!held || !precision)
        return held && device_run(device, op, run, held, outputs, shapes, report);
    if (is_cast_to_float(runtime, op, held)) {
        outputs[0] =
            convert_tensor(run->machine, held[0], precision, false, device->gpu, run->error);
        if (report)
            *report = (struct run_report){ .device = outputs[0] && value_is_remote(outputs[0])
                                                         ? device
                                                         : &cpu_device };
        return outputs[0] != NULL;
    }

    /* An operator that lacks the type gets the rounded values in their own, as between Casts. */
    bool ok = device_run(device, op, run, held, outputs, shapes, report);
    if (!ok && (run->error->kind == ERROR_TYPE || run->error->kind == ERROR_UNSUPPORTED)) {
        for (int i = 0; i < node->input_count; i++) {
            if (!held[i])
                continue;
            enum dtype own = own_type(runtime, node->inputs[i], inputs[i]);
            held[i] = value_lend(
                run->arena, hold(run->machine, held[i], own, false, NULL, run->error), run->error);
            if (!held[i])
                return false;
        }
        ok = device_run(device, op, run, held, outputs, shapes, report);
    }
    return ok && hold_outputs(runtime, node, run, precision, outputs);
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
                                      body->output_count, precision, 0, NULL);
    struct value **state = results ? hold_all(runtime, run, owner->outputs, iteration->state,
                                              owner->output_count, precision, 0, NULL)
                                   : NULL;
    if (!state)
        return false;
    state[owner->output_count] = iteration->state[owner->output_count];
    iteration->results = results;
    iteration->state = state;
    return true;
}
