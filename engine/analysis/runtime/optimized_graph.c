/* ONNX Runtime keeps no record of what it fused, so the mapping rests on the names that survive. A
 * kernel first takes the node that it is named after and the nodes that make its outputs. Then, in
 * the order of the run, it takes all that leads to those and that no kernel has yet. */
#include "engine/analysis/runtime/optimized_graph.h"

#include <string.h>

#define BLOCKED_DOMAIN "com.microsoft.nchwc"

struct mapper {
    struct optimized_graph *optimized;
    const struct program *program;
    const struct graph *ours, *other;
    struct table by_name;      /* our nodes */
    const struct node **seeds; /* by kernel index: the node that it is named after, or NULL */
    const struct node **stack;
    bool *has_nodes; /* by kernel index */
};

static const struct edge *result_named(const struct graph *graph, const char *name)
{
    const struct edge *edge = table_get(&graph->by_name, name);
    return edge && edge->producer ? edge : NULL;
}

const struct node *kernel_namesake(const char *start, const struct graph *graph,
                                   const struct table *by_name, struct arena *arena)
{
    static const char *const prefixes[] = { "fused " };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        start += text_starts_with(start, prefixes[i]) ? strlen(prefixes[i]) : 0;
    char *name = arena_string(arena, start, strlen(start));
    bool after_tensor = strstr(start, "_nchwc") != NULL;
    for (size_t length = name ? strlen(name) : 0; length; length--) {
        if (name[length] && name[length] != '_' && name[length] != '/')
            continue;
        name[length] = '\0';
        const struct edge *edge = after_tensor ? result_named(graph, name) : NULL;
        const struct node *node = edge ? edge->producer : table_get(by_name, name);
        if (node)
            return node;
    }
    return NULL;
}

static bool take(struct mapper *mapper, const struct node *node, const struct node *kernel)
{
    if (!node || node->graph != mapper->ours || mapper->optimized->kernel_of[node->id] ||
        program_has(mapper->program, node, TRAIT_CONSTANT))
        return false;
    mapper->optimized->kernel_of[node->id] = kernel;
    return mapper->has_nodes[kernel->index] = true;
}

/* The one node that reads the node's result, where the optimised graph has no such tensor. */
static const struct node *sole_reader(const struct mapper *mapper, const struct node *node)
{
    const struct edge *edge = node->output_count ? node->outputs[0] : NULL;
    return edge && edge->reader_count == 1 && !result_named(mapper->other, edge->name)
               ? edge->readers[0]
               : NULL;
}

/* A blocked convolution with a fourth input has absorbed a sum, and perhaps the activation after
 * that. A kernel that gives codes under a new name has absorbed the node that made them. */
static void take_absorbed(struct mapper *mapper, const struct node *kernel, const struct node *seed)
{
    const struct program *program = mapper->program;
    const struct node *next = sole_reader(mapper, seed);
    const struct attribute *activation = node_attribute(kernel, "activation");
    if (strcmp(kernel->domain, BLOCKED_DOMAIN) == 0) {
        if (kernel->input_count > 3 && take(mapper, next, kernel))
            next = sole_reader(mapper, next);
        if (next && activation && activation->kind == ATTRIBUTE_STRING &&
            strcmp(activation->strings[0].bytes, next->op) == 0)
            take(mapper, next, kernel);
        return;
    }
    if (next && program_has(program, next, TRAIT_CLAMPS))
        next = sole_reader(mapper, next);
    if (program_has(program, next, TRAIT_QUANTIZES))
        take(mapper, next, kernel);
}

static bool only_changes_layout(const struct node *kernel)
{
    return strcmp(kernel->domain, BLOCKED_DOMAIN) == 0 && text_starts_with(kernel->op, "Reorder");
}

/* The kernel that does the work behind an output: an added Reshape or Reorder only hands it on. */
static const struct node *worker_behind(const struct mapper *mapper, const struct node *kernel,
                                        const struct node *producer)
{
    const struct edge *input = kernel->input_count ? kernel->inputs[0] : NULL;
    if (!input || !input->producer || input->graph != mapper->other ||
        result_named(mapper->ours, input->name) || node_same_operator(kernel, producer))
        return kernel;
    const struct node *seed = mapper->seeds[kernel->index];
    bool is_added = !seed || seed == mapper->seeds[input->producer->index];
    return only_changes_layout(kernel) || (is_added && mapper->has_nodes[input->producer->index] &&
                                           kernel->input_count <= 2)
               ? input->producer
               : kernel;
}

static void take_own(struct mapper *mapper, const struct node *kernel)
{
    const struct node *seed = mapper->seeds[kernel->index];
    if (take(mapper, seed, kernel))
        take_absorbed(mapper, kernel, seed);
    for (int i = 0; i < kernel->output_count; i++) {
        const struct edge *edge =
            kernel->outputs[i] ? result_named(mapper->ours, kernel->outputs[i]->name) : NULL;
        if (edge)
            take(mapper, edge->producer, worker_behind(mapper, kernel, edge->producer));
    }
}

/* What has become a weight was folded, and is no kernel's. */
static void take_ancestors(struct mapper *mapper, const struct node *node)
{
    const struct node *kernel = mapper->optimized->kernel_of[node->id];
    size_t count = 0;
    for (mapper->stack[count++] = node; count;) {
        node = mapper->stack[--count];
        for (int i = 0; i < node->need_count; i++)
            if (!table_get(&mapper->other->by_name, node->needs[i]->name) &&
                take(mapper, node->needs[i]->producer, kernel))
                mapper->stack[count++] = node->needs[i]->producer;
    }
}

/* What gives a tensor a new name prepares it for its reader; the rest finishes another's work. */
static void find_served(const struct mapper *mapper, const struct node *kernel, bool forward)
{
    const struct node **serves = mapper->optimized->serves;
    const struct edge *edge = forward ? (kernel->output_count ? kernel->outputs[0] : NULL)
                                      : (kernel->input_count ? kernel->inputs[0] : NULL);
    if (!edge || mapper->has_nodes[kernel->index] || serves[kernel->id] ||
        edge->graph != mapper->other || (forward && result_named(mapper->ours, edge->name)))
        return;
    const struct node *neighbour =
        forward ? (edge->reader_count ? edge->readers[0] : NULL) : edge->producer;
    if (neighbour)
        serves[kernel->id] =
            mapper->has_nodes[neighbour->index] ? neighbour : serves[neighbour->id];
}

static bool map_graph(struct optimized_graph *optimized, const struct program *program,
                      const struct graph *ours, const struct graph *other);

static bool map_inside(struct mapper *mapper, const struct node *node)
{
    const struct model *model = mapper->program->model;
    const struct node **kernel_of = mapper->optimized->kernel_of, *kernel = kernel_of[node->id];
    for (size_t id = (size_t)node->id + 1; node->is_call && id < model->nodes.count &&
                                           node_within(model->nodes.items[id], node->graph) == node;
         id++)
        kernel_of[id] = kernel;
    for (int i = 0; kernel && !node->is_call && i < node->subgraph_count; i++) {
        const struct attribute *match = node_attribute(kernel, node->subgraphs[i]->attribute);
        if (match && match->kind == ATTRIBUTE_GRAPH &&
            !map_graph(mapper->optimized, mapper->program, node->subgraphs[i], match->graph))
            return false;
    }
    return true;
}

static bool map_graph(struct optimized_graph *optimized, const struct program *program,
                      const struct graph *ours, const struct graph *other)
{
    struct arena *arena = &optimized->arena;
    struct mapper mapper = { .optimized = optimized,
                             .program = program,
                             .ours = ours,
                             .other = other,
                             .seeds = ARENA_NEW(arena, const struct node *, other->node_count),
                             .stack = ARENA_NEW(arena, const struct node *, ours->node_count),
                             .has_nodes = ARENA_NEW(arena, bool, other->node_count) };
    bool ok = !arena->failed;
    for (int i = 0; ok && i < ours->node_count; i++)
        ok = !*ours->nodes[i].name ||
             table_put(&mapper.by_name, ours->nodes[i].name, &ours->nodes[i]);
    for (int i = 0; ok && i < other->node_count; i++) {
        const struct node *kernel = other->schedule[i];
        mapper.seeds[kernel->index] =
            only_changes_layout(kernel)
                ? NULL
                : kernel_namesake(kernel->name, ours, &mapper.by_name, arena);
        take_own(&mapper, kernel);
    }
    for (int i = 0; ok && i < ours->node_count; i++)
        if (optimized->kernel_of[ours->schedule[i]->id])
            take_ancestors(&mapper, ours->schedule[i]);
    for (int i = other->node_count; ok && i--;)
        find_served(&mapper, other->schedule[i], true);
    for (int i = 0; ok && i < other->node_count; i++)
        find_served(&mapper, other->schedule[i], false);
    for (int i = 0; ok && i < ours->node_count; i++)
        ok = map_inside(&mapper, &ours->nodes[i]);
    table_free(&mapper.by_name);
    return ok && !arena->failed;
}

bool optimized_graph_map(struct optimized_graph *optimized, struct model *saved,
                         const struct program *program, struct error *error)
{
    *optimized = (struct optimized_graph){ .model = saved };
    optimized->kernel_of =
        ARENA_NEW(&optimized->arena, const struct node *, program->model->nodes.count);
    optimized->serves = ARENA_NEW(&optimized->arena, const struct node *, saved->nodes.count);
    return map_graph(optimized, program, program->model->graph, saved->graph) ||
           error_no_memory(error);
}

bool optimized_graph_read(struct optimized_graph *optimized, const struct backend_session *session,
                          const struct program *program, struct error *error)
{
    *optimized = (struct optimized_graph){ 0 };
    json_t *path = backend_ask(session, "saved_path", json_object(), error);
    struct model *saved = path ? model_open(json_string_value(path), error) : NULL;
    json_decref(path);
    return saved && optimized_graph_map(optimized, saved, program, error);
}

void optimized_graph_free(struct optimized_graph *optimized)
{
    model_close(optimized->model);
    arena_free(&optimized->arena);
    *optimized = (struct optimized_graph){ 0 };
}

bool optimized_graph_keeps(const struct optimized_graph *optimized, const struct edge *edge)
{
    return edge->producer && result_named(optimized->model->graph, edge->name);
}

static bool have_same_names(const struct edge *const *a, const struct edge *const *b, int count)
{
    for (int i = 0; i < count; i++)
        if (strcmp(a[i] ? a[i]->name : "", b[i] ? b[i]->name : "") != 0)
            return false;
    return true;
}

bool optimized_graph_leaves_alone(const struct optimized_graph *optimized, const struct node *node)
{
    const struct node *kernel = optimized->kernel_of[node->id];
    return kernel && !node->subgraph_count && node_same_operator(node, kernel) &&
           node->input_count == kernel->input_count && node->output_count == kernel->output_count &&
           have_same_names(node->inputs, kernel->inputs, node->input_count) &&
           have_same_names(node->outputs, kernel->outputs, node->output_count);
}
