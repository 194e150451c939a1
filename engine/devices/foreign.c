#include "engine/devices/foreign.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/random.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/model/write/excerpt.h"

/* A session holds its own copy of its weights, so only the recent ones are kept. That is enough for
 * a loop's body and for `bench`. */
enum { KEPT_SESSIONS = 64 };

/* One node, loaded for inputs of certain types. */
struct loaded {
    const struct node *node; /* NULL where the slot is free; `model` keeps it alive */
    uint64_t form;
    struct model *model;
    struct backend_session session;
};

struct foreign {
    struct device device; /* the runtime alone */
    struct device borrowing;
    struct backend backend;
    struct arena arena; /* for the options */
    struct loaded slots[KEPT_SESSIONS];
};

/* The part before the last + of a name such as cuda+tf32+ort; empty where there is none. */
static struct label own_name(const char *name)
{
    const char *plus = strrchr(name, '+');
    return label_printf("%.*s", plus ? (int)(plus - name) : 0, name);
}

const struct backend_kind *foreign_runtime_in(const char *name)
{
    const char *plus = strrchr(name, '+');
    struct label own = own_name(name);
    if (!plus)
        return backend_find(name);
    return cpu_kind.is_name(own.text) || gpu_kind.is_name(own.text) ? backend_find(plus + 1) : NULL;
}

static bool is_name(const char *name)
{
    return foreign_runtime_in(name) != NULL;
}

static const char *kept(struct arena *arena, const char *string)
{
    return string ? arena_string(arena, string, strlen(string)) : NULL;
}

static void unload(struct loaded *loaded)
{
    backend_close(&loaded->session);
    model_close(loaded->model);
    *loaded = (struct loaded){ 0 };
}

static void unload_all(struct foreign *foreign)
{
    for (size_t i = 0; i < KEPT_SESSIONS; i++)
        unload(&foreign->slots[i]);
}

static void close_device(struct device *device)
{
    struct foreign *foreign = (struct foreign *)device;
    unload_all(foreign);
    arena_free(&foreign->arena);
    free(foreign);
}

const struct device *foreign_open(struct devices *devices, const char *name,
                                  const struct backend *backend, struct error *error)
{
    struct label own_part = own_name(name);
    const struct device *own =
        *own_part.text ? devices_find(devices, own_part.text, NULL, error) : NULL;
    if (*own_part.text && !own)
        return NULL;
    struct foreign *foreign = calloc(1, sizeof *foreign);
    if (!foreign) {
        (void)error_no_memory(error);
        return NULL;
    }
    struct backend_options *options = &foreign->backend.options;
    foreign->backend = *backend;
    options->provider = kept(&foreign->arena, options->provider);
    options->disable = kept(&foreign->arena, options->disable);
    options->custom_ops = kept(&foreign->arena, options->custom_ops);
    options->optimize = kept(&foreign->arena, options->optimize ? options->optimize : "off");
    if (foreign->arena.failed) {
        close_device(&foreign->device);
        (void)error_no_memory(error);
        return NULL;
    }
    foreign->device = (struct device){ .kind = &foreign_kind, .next = devices->open };
    foreign->borrowing =
        (struct device){ .kind = &foreign_kind, .own = own, .lender = &foreign->device };
    snprintf(foreign->device.name, sizeof foreign->device.name, "%s", backend->kind->name);
    snprintf(foreign->borrowing.name, sizeof foreign->borrowing.name, "%s+%s", own ? own->name : "",
             backend->kind->name);
    devices->open = &foreign->device;
    return own ? &foreign->borrowing : &foreign->device;
}

/* With the options that users deploy with, apart from the optimiser. */
static const struct device *open_plainly(struct devices *devices, const char *name,
                                         struct error *error)
{
    struct backend backend = { .kind = foreign_runtime_in(name), .child = &devices->child };
    struct label version;
    return backend.kind && backend_check(&backend, &version, error)
               ? foreign_open(devices, name, &backend, error)
               : NULL;
}

/* Our own random operators draw the same numbers again, which going back relies on. */
static enum fallback supports(const struct device *device, const struct node_task *task)
{
    (void)device;
    const struct op *op = task->op;
    if (op_has(op->def, TRAIT_CONSTANT))
        return FALLBACK_SHAPES;
    bool draws = op->def && !op->problem && (op->def->flags & OP_RANDOM);
    return draws || op->node->subgraph_count ? FALLBACK_OPERATOR : FALLBACK_NONE;
}

/* The first of the node's inputs that is this edge. */
static int first_place(const struct node *node, const struct edge *edge)
{
    int place = 0;
    while (node->inputs[place] != edge)
        place++;
    return place;
}

/* What a loaded node's model depends on. */
static uint64_t form_of(const struct node_task *task)
{
    uint64_t form = task->stored;
    for (int i = 0; i < task->op->node->input_count; i++) {
        const struct value *input = task->inputs[i];
        form = random_mix(form, input ? (uint64_t)input->dtype << 16 | input->kind << 8 |
                                            (unsigned)input->shape.rank
                                      : 0);
    }
    return form;
}

/* Its type and rank, with any size on each axis. */
static const struct fact *open_fact(struct arena *arena, const struct value *value)
{
    struct draft *draft = ARENA_NEW(arena, struct draft, 1);
    struct fact *fact = draft ? draft_init(draft) : NULL;
    if (fact)
        fact_from_value(fact, value);
    if (fact && value->kind == VALUE_TENSOR)
        fact_set_rank(fact, value->shape.rank);
    else if (fact && fact->kind != VALUE_MAP && fact->item_kind != VALUE_MAP)
        fact->rank = RANK_UNKNOWN;
    return fact;
}

/* Weights stay weights, since a runtime packs those ahead and may then sum in another order. */
static struct model *node_alone(const struct node_task *task)
{
    const struct node *node = task->op->node;
    struct arena *arena = task->run->arena;
    struct port *inputs = ARENA_NEW(arena, struct port, node->input_count);
    struct port *outputs = ARENA_NEW(arena, struct port, node->output_count);
    const struct edge **weights = ARENA_NEW(arena, const struct edge *, node->input_count);
    struct excerpt excerpt = { .model = task->model,
                               .node_count = 1,
                               .nodes = &node,
                               .inputs = inputs,
                               .outputs = outputs,
                               .weights = weights };
    for (int i = 0; !arena->failed && i < node->input_count; i++) {
        const struct edge *edge = node->inputs[i];
        if (edge && first_place(node, edge) == i && input_in(i, task->stored))
            weights[excerpt.weight_count++] = edge;
        else if (edge && first_place(node, edge) == i)
            inputs[excerpt.input_count++] =
                (struct port){ edge, open_fact(arena, task->inputs[i]) };
    }
    for (int i = 0; !arena->failed && i < node->output_count; i++)
        if (node->outputs[i])
            outputs[excerpt.output_count++].edge = node->outputs[i];
    if (!arena->failed)
        return excerpt_to_model(&excerpt, task->run->error);
    (void)error_no_memory(task->run->error);
    return NULL;
}

static bool run_loaded(const struct loaded *loaded, const struct node_task *task, double *millis)
{
    const struct node *node = loaded->node;
    const struct graph *graph = loaded->model->graph;
    struct op_run *run = task->run;
    struct value **inputs = ARENA_NEW(run->arena, struct value *, graph->input_count);
    struct value **outputs = ARENA_NEW(run->arena, struct value *, graph->output_count);
    if (!inputs || !outputs)
        return error_no_memory(run->error);
    for (int i = 0, next = 0; i < node->input_count; i++)
        if (node->inputs[i] && first_place(node, node->inputs[i]) == i &&
            !input_in(i, task->stored) &&
            !(inputs[next++] = value_lend(
                  run->arena, value_on_host(run->machine->pool, task->inputs[i], run->error),
                  run->error)))
            return false;
    if (!backend_run(&loaded->session, inputs, outputs, millis, run->error))
        return false;
    for (int i = 0, next = 0; i < node->output_count; i++)
        task->outputs[i] = node->outputs[i] ? outputs[next++] : NULL;
    return true;
}

static bool load(struct foreign *foreign, struct loaded *loaded, const struct node_task *task)
{
    unload(loaded);
    *loaded = (struct loaded){ task->op->node, form_of(task), .model = node_alone(task) };
    if (loaded->model &&
        backend_open(&loaded->session, &foreign->backend, loaded->model, NULL, task->run->error))
        return true;
    unload(loaded);
    return false;
}

/* A node that the runtime refuses to load counts as one that it has no kernel for. */
static bool explain(const struct foreign *foreign, const struct node_task *task, bool while_loading)
{
    struct error *error = task->run->error;
    enum child_failure failure = foreign->backend.child->failure;
    if (failure == CHILD_FINE)
        return false;
    error_prefix(error, "%s: ", foreign->backend.kind->title);
    if (while_loading && failure == CHILD_RAISED)
        error->kind = ERROR_UNSUPPORTED;
    if (error->kind == ERROR_UNSUPPORTED && task->op->problem)
        error_prefix(error, "%s. And ", task->op->problem);
    return false;
}

static bool run_node(const struct device *device, const struct node_task *task, double *millis)
{
    struct foreign *foreign = (struct foreign *)device;
    const struct node *node = task->op->node;
    struct loaded *loaded = &foreign->slots[node->id % KEPT_SESSIONS];
    foreign->backend.pool = task->run->machine->pool;
    foreign->backend.options.threads = task->run->machine->threads;
    foreign->backend.child->failure = CHILD_FINE;
    bool is_fresh = loaded->node != node || loaded->form != form_of(task) ||
                    loaded->session.generation != foreign->backend.child->generation;
    if (is_fresh && !load(foreign, loaded, task))
        return explain(foreign, task, true);
    if (is_fresh && millis) { /* a session's first run sets much up */
        if (!run_loaded(loaded, task, NULL))
            return explain(foreign, task, false);
        values_release(task->outputs, (size_t)node->output_count);
    }
    return run_loaded(loaded, task, millis) || explain(foreign, task, false);
}

const struct device_kind foreign_kind = {
    .noun = "runtime",
    .names = "ort, cpu+ort, cuda+ort",
    .may_vary = true,
    .is_name = is_name,
    .open = open_plainly,
    .supports = supports,
    .run = run_node,
    .close = close_device,
};
