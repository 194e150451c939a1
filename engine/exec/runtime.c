#include "engine/exec/runtime.h"

#include <stdlib.h>

#include "engine/base/random.h"
#include "engine/exec/shape_nodes.h"

struct runtime *runtime_new(struct model *model, struct machine *machine, uint64_t seed,
                            struct error *error)
{
    struct program *program = program_new(model, error);
    struct runtime *runtime = program ? calloc(1, sizeof *runtime) : NULL;
    if (!runtime) {
        program_release(program);
        (void)error_no_memory(error);
        return NULL;
    }
    runtime->model = model;
    runtime->program = program;
    runtime->machine = machine;
    runtime->plans = calloc(model->graphs.count, sizeof(struct plan *));
    if (!runtime->plans || !store_init(&runtime->store, model, machine->pool) ||
        !inputs_init(&runtime->inputs, program, machine->pool, seed))
        (void)error_no_memory(error);
    else if (runtime_refresh_facts(runtime, error) &&
             runtime_change(runtime, NULL, &cpu_device, DTYPE_UNKNOWN, NULL, error))
        return runtime;
    runtime_free(runtime);
    return NULL;
}

void runtime_free(struct runtime *runtime)
{
    if (!runtime)
        return;
    runtime_set_other(runtime, NULL);
    timeline_destroy(&runtime->timeline);
    free(runtime->exact);
    for (size_t i = 0; runtime->plans && i < runtime->model->graphs.count; i++)
        free(runtime->plans[i]);
    free(runtime->plans);
    inputs_destroy(&runtime->inputs);
    kept_destroy(&runtime->kept);
    store_destroy(&runtime->store);
    facts_release(runtime->facts);
    program_release(runtime->program);
    free(runtime);
}

bool runtime_allow_precision(struct runtime *runtime, enum dtype precision, struct error *error)
{
    if (precision && !runtime->exact && !(runtime->exact = shape_nodes_find_exact(runtime->facts)))
        return error_no_memory(error);
    runtime->precisions |= precision ? UINT32_C(1) << precision : 0;
    return true;
}

bool runtime_change(struct runtime *runtime, const struct position *from,
                    const struct device *device, enum dtype precision, const char *except,
                    struct error *error)
{
    static const struct position start = { .length = 2 };
    struct run_mode run_mode;
    return runtime_allow_precision(runtime, precision, error) &&
           run_mode_init(&run_mode, runtime->model, device, precision, except, error) &&
           (timeline_change(&runtime->timeline, from ? from : &start, &run_mode) ||
            error_no_memory(error));
}

void runtime_set_other(struct runtime *runtime, struct other_values *other)
{
    struct other_values *old = runtime->other;
    runtime->other = other;
    if (old)
        old->destroy(old);
}

const struct plan *runtime_plan(struct runtime *runtime, const struct graph *graph)
{
    if (!runtime->plans[graph->id])
        runtime->plans[graph->id] = plan_whole(graph);
    return runtime->plans[graph->id];
}

struct graph_run *runtime_pass(struct runtime *runtime, int64_t pass)
{
    struct graph_run *root = graph_run_new(&runtime->store, runtime->model->graph, NULL, pass);
    if (root)
        root->seed = random_mix(runtime->inputs.seed, (uint64_t)pass);
    return root;
}

struct graph_run *runtime_root(struct runtime *runtime)
{
    return runtime_pass(runtime, 0);
}

bool runtime_refresh_facts(struct runtime *runtime, struct error *error)
{
    struct assumptions assumptions = { .axes = runtime->inputs.axes.items,
                                       .axis_count = runtime->inputs.axes.count };
    struct facts *facts = facts_infer(runtime->program, &assumptions, error);
    if (facts) {
        facts_release(runtime->facts);
        runtime->facts = facts;
    }
    return facts != NULL;
}

struct facts *runtime_actual_facts(struct runtime *runtime, struct error *error)
{
    const struct graph *graph = runtime->model->graph;
    struct arena arena = { 0 };
    struct value *shapes = ARENA_NEW(&arena, struct value, graph->input_count);
    struct value **inputs = ARENA_NEW(&arena, struct value *, graph->input_count);
    for (int i = 0; shapes && inputs && i < graph->input_count; i++) {
        const struct edge *edge = graph->inputs[i];
        inputs[i] = runtime->inputs.items[i].value;
        if (!inputs[i] && inputs_shape(&runtime->inputs, edge, &shapes[i].shape) &&
            edge->declared->kind == VALUE_TENSOR) {
            shapes[i].dtype = edge->declared->dtype;
            inputs[i] = &shapes[i];
        }
    }
    struct facts *facts = NULL;
    if (arena.failed)
        (void)error_no_memory(error);
    else
        facts = facts_infer(runtime->program, &(struct assumptions){ .inputs = inputs }, error);
    arena_free(&arena);
    return facts;
}
