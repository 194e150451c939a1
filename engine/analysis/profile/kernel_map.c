#include "engine/analysis/profile/kernel_map.h"

#include <stdlib.h>
#include <string.h>

#define CPU_PROVIDER "CPUExecutionProvider"

struct mapper {
    struct imported *imported;
    const struct kernel_map_request *request;
    const struct program *program;
    struct arena *arena;
    const struct profile_row **ours; /* by node id; NULL where it did not run */
    struct imported_row **row_of;    /* by node id */
    const struct node **kernels;     /* by row: its node in the optimised graph, or NULL */
    struct imported_row **by_kernel; /* by that node's id */
};

/* A profile calls a kernel without a name by its operator and a number. */
static bool is_unnamed(const struct imported_row *row)
{
    size_t length = strlen(row->op);
    return text_starts_with(row->name, row->op) && row->name[length] == '_' &&
           text_to_int(row->name + length + 1, &(int64_t){ 0 });
}

/* FusedConv, QLinearConv and Conv all are. */
static bool is_kind_of(const struct imported_row *row, const struct node *node)
{
    return text_ends_with(row->op, node->op);
}

static bool is_in_function(const struct node *node)
{
    for (const struct node *owner = node->graph->owner; owner; owner = owner->graph->owner)
        if (owner->is_call)
            return true;
    return false;
}

static bool is_free(const struct mapper *mapper, const struct node *node)
{
    return node && mapper->ours[node->id] && !mapper->row_of[node->id];
}

/* By names alone. */

/* A kernel that is named after a tensor holds the nodes from one of its own kind up to there. */
static void take_chain(struct mapper *mapper, struct imported_row *row, const struct node *last)
{
    const struct node *first = last;
    while (is_free(mapper, first) && !is_kind_of(row, first)) {
        const struct edge *input = first->input_count ? first->inputs[0] : NULL;
        first = input && input->reader_count == 1 && input->graph == last->graph ? input->producer
                                                                                 : NULL;
    }
    if (!is_free(mapper, first))
        first = last;
    for (; last != first; last = last->inputs[0]->producer)
        mapper->row_of[last->id] = row;
    mapper->row_of[first->id] = row;
}

static bool map_graph_by_names(struct mapper *mapper, const struct graph *graph)
{
    struct table by_name = { 0 };
    bool ok = true;
    for (int i = 0; ok && i < graph->node_count; i++)
        ok = !*graph->nodes[i].name || table_put(&by_name, graph->nodes[i].name, &graph->nodes[i]);
    for (size_t i = 0; ok && i < mapper->imported->row_count; i++) {
        struct imported_row *row = &mapper->imported->rows[i];
        if (row->node || is_unnamed(row) ||
            (row->owner ? !graph->owner || row->owner->node != graph->owner : graph->owner != NULL))
            continue;
        const struct node *namesake = kernel_namesake(row->name, graph, &by_name, mapper->arena);
        if (!namesake || !mapper->ours[namesake->id])
            continue;
        row->node = namesake;
        if (is_free(mapper, namesake))
            take_chain(mapper, row, namesake);
    }
    table_free(&by_name);
    return ok;
}

static bool map_by_names(struct mapper *mapper)
{
    const struct model *model = mapper->program->model;
    for (size_t i = 0; i < mapper->imported->row_count; i++)
        if (mapper->imported->rows[i].node)
            mapper->row_of[mapper->imported->rows[i].node->id] = &mapper->imported->rows[i];
    bool ok = true;
    for (size_t i = 0; ok && i < model->graphs.count; i++)
        ok = map_graph_by_names(mapper, model->graphs.items[i]);
    return ok;
}

/* By the optimised graph. */

static int sooner_first(const void *a, const void *b)
{
    const struct imported_row *const *x = a, *const *y = b;
    return ((*x)->order > (*y)->order) - ((*x)->order < (*y)->order);
}

static void pair(struct mapper *mapper, struct imported_row *row, const struct node *kernel)
{
    mapper->kernels[row - mapper->imported->rows] = kernel;
    mapper->by_kernel[kernel->id] = row;
}

/* The saved graph is in the order of the run, which tells its unnamed kernels apart. `rows` are in
 * that order too. Those of a branch that did not run fit no rows, so nothing is paired unless all
 * of the graph fits. */
static bool pair_graph(struct mapper *mapper, const struct graph *graph, struct imported_row **rows,
                       size_t count)
{
    struct table by_name = { 0 };
    struct imported_row **found =
        ARENA_NEW(mapper->arena, struct imported_row *, graph->node_count);
    bool ok = found != NULL, fits = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = table_put(&by_name, rows[i]->name, rows[i]);
    size_t next = 0;
    for (int i = 0; ok && fits && i < graph->node_count; i++) {
        const struct node *kernel = &graph->nodes[i];
        if (*kernel->name) {
            found[i] = table_get(&by_name, kernel->name);
            continue;
        }
        while (next < count && !(is_unnamed(rows[next]) && strcmp(rows[next]->op, kernel->op) == 0))
            next++;
        fits = next < count;
        found[i] = fits ? rows[next++] : NULL;
    }
    for (int i = 0; ok && i < graph->node_count; i++)
        if (found[i] && (fits || *graph->nodes[i].name))
            pair(mapper, found[i], &graph->nodes[i]);
    table_free(&by_name);
    return ok;
}

/* A graph comes after the one around it. */
static bool pair_kernels(struct mapper *mapper)
{
    const struct model *saved = mapper->request->optimized->model;
    const struct imported *imported = mapper->imported;
    struct imported_row **rows =
        ARENA_NEW(mapper->arena, struct imported_row *, imported->row_count);
    mapper->kernels = ARENA_NEW(mapper->arena, const struct node *, imported->row_count);
    mapper->by_kernel = ARENA_NEW(mapper->arena, struct imported_row *, saved->nodes.count);
    bool ok = !mapper->arena->failed;
    for (size_t i = 0; ok && i < saved->graphs.count; i++) {
        const struct graph *graph = saved->graphs.items[i];
        const struct imported_row *owner =
            graph->owner ? mapper->by_kernel[graph->owner->id] : NULL;
        size_t count = 0;
        for (size_t j = 0; (owner || !graph->owner) && j < imported->row_count; j++)
            if (imported->rows[j].owner == owner)
                rows[count++] = &imported->rows[j];
        qsort(rows, count, sizeof *rows, sooner_first);
        ok = pair_graph(mapper, graph, rows, count);
    }
    return ok;
}

/* The optimised graph has no functions, so inside one a name says more. */
static bool map_by_graph(struct mapper *mapper)
{
    const struct kernel_map_request *request = mapper->request;
    if (!pair_kernels(mapper))
        return false;
    for (size_t i = 0; i < request->ours->row_count; i++) {
        const struct node *node = request->ours->rows[i].node;
        const struct node *kernel = request->optimized->kernel_of[node->id];
        struct imported_row *row = kernel ? mapper->by_kernel[kernel->id] : NULL;
        if (row && !is_in_function(node) &&
            !(node->is_call && row->node && is_in_function(row->node)))
            mapper->row_of[node->id] = row;
    }
    for (size_t i = 0; i < mapper->imported->row_count; i++) {
        struct imported_row *row = &mapper->imported->rows[i];
        if (is_free(mapper, row->node))
            mapper->row_of[row->node->id] = row;
    }
    return true;
}

/* A kernel that only converts counts with the one that it converts for. */
static void join_converters(struct mapper *mapper)
{
    for (size_t i = 0; i < mapper->imported->row_count; i++) {
        struct imported_row *row = &mapper->imported->rows[i];
        const struct node *kernel = mapper->kernels[i];
        const struct node *served = kernel ? mapper->request->optimized->serves[kernel->id] : NULL;
        if (!row->node && served && mapper->by_kernel[served->id])
            row->node = mapper->by_kernel[served->id]->node;
    }
}

/* What follows from the mapping. */

/* Which of a kernel's nodes it stands for most. Times play no part, so that every run agrees. */
static bool stands_before(const struct mapper *mapper, const struct imported_row *row,
                          const struct node *a, const struct node *b)
{
    const struct profile_row *x = mapper->ours[a->id], *y = mapper->ours[b->id];
    bool a_converts = program_has(mapper->program, a, TRAIT_QUANTIZES | TRAIT_DEQUANTIZES),
         b_converts = program_has(mapper->program, b, TRAIT_QUANTIZES | TRAIT_DEQUANTIZES);
    if (a_converts != b_converts)
        return b_converts;
    if (x->multiply_adds != y->multiply_adds)
        return x->multiply_adds > y->multiply_adds;
    return is_kind_of(row, a) != is_kind_of(row, b) ? is_kind_of(row, a) : x->bytes > y->bytes;
}

static bool list_nodes(struct mapper *mapper)
{
    const struct profile *ours = mapper->request->ours;
    for (size_t i = 0; i < ours->row_count; i++)
        if (mapper->row_of[ours->rows[i].node->id])
            mapper->row_of[ours->rows[i].node->id]->nodes.count++;
    for (size_t i = 0; i < mapper->imported->row_count; i++) {
        struct node_list *nodes = &mapper->imported->rows[i].nodes;
        if (!(nodes->items = ARENA_NEW(mapper->arena, const struct node *, nodes->count)))
            return false;
        nodes->count = 0;
    }
    for (size_t i = 0; i < ours->row_count; i++) {
        const struct node *node = ours->rows[i].node;
        struct imported_row *row = mapper->row_of[node->id];
        if (!row)
            continue;
        if (!row->nodes.count || stands_before(mapper, row, node, row->node))
            row->node = node;
        row->nodes.items[row->nodes.count++] = node;
    }
    return true;
}

/* Without the optimised graph, only its operator says that a kernel has not taken the codes. */
static bool is_in_float(const struct mapper *mapper, const struct imported_row *row)
{
    const struct program *program = mapper->program;
    const struct node *node = row->node;
    if (!row->nodes.count || !row->reads_float32 ||
        program_has(program, node, TRAITS_OF_QUANTIZATION | TRAIT_CASTS))
        return false;
    bool dequantized = false, narrow = false;
    for (int i = 0; i < node->input_count; i++) {
        const struct edge *input = node->inputs[i];
        enum dtype dtype = input ? mapper->request->facts->of[input->id].dtype : 0;
        narrow |= i == 0 && (dtype == DTYPE_F16 || dtype == DTYPE_BF16);
        dequantized |= input && program_has(program, input->producer, TRAIT_DEQUANTIZES) &&
                       (is_kind_of(row, node) ||
                        (mapper->request->optimized && mapper->row_of[input->producer->id] != row));
    }
    return dequantized || narrow;
}

static void judge_rows(const struct mapper *mapper)
{
    struct imported *imported = mapper->imported;
    bool accelerated = mapper->request->wants_accelerator;
    for (size_t i = 0; i < imported->row_count; i++)
        accelerated |=
            *imported->rows[i].provider && strcmp(imported->rows[i].provider, CPU_PROVIDER) != 0;
    for (size_t i = 0; i < imported->row_count; i++) {
        struct imported_row *row = &imported->rows[i];
        row->in_float = is_in_float(mapper, row);
        row->fell_back = accelerated && strcmp(row->provider, CPU_PROVIDER) == 0;
    }
}

bool kernel_map(struct imported *imported, const struct kernel_map_request *request,
                struct arena *arena, struct error *error)
{
    const struct program *program = request->facts->program;
    size_t count = program->model->nodes.count;
    struct mapper mapper = { .imported = imported,
                             .request = request,
                             .program = program,
                             .arena = arena,
                             .ours = ARENA_NEW(arena, const struct profile_row *, count),
                             .row_of = ARENA_NEW(arena, struct imported_row *, count) };
    if (arena->failed)
        return error_no_memory(error);
    for (size_t i = 0; i < request->ours->row_count; i++)
        mapper.ours[request->ours->rows[i].node->id] = &request->ours->rows[i];
    if (!(request->optimized ? map_by_graph : map_by_names)(&mapper) || !list_nodes(&mapper) ||
        arena->failed)
        return error_no_memory(error);
    if (request->optimized)
        join_converters(&mapper);
    judge_rows(&mapper);
    return true;
}
