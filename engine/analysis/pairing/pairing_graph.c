#include "engine/analysis/pairing/pairing_graph.h"

#include <string.h>

#include "engine/base/random.h"

enum { NEAR_STEPS = 2, FAR_STEPS = 6 };

static bool acts_as(const struct facts *facts, const struct node *node, uint64_t traits)
{
    return program_has(facts->program, node, traits) && node->input_count && node->inputs[0] &&
           node->output_count && node->outputs[0];
}

bool pairing_graph_is_transparent(const struct facts *facts, const struct node *node)
{
    if (acts_as(facts, node, TRAIT_CASTS))
        return dtype_is_float(facts->of[node->inputs[0]->id].dtype) &&
               dtype_is_float(facts->of[node->outputs[0]->id].dtype);
    return acts_as(facts, node, TRAIT_QUANTIZES | TRAIT_DEQUANTIZES | TRAIT_PASSES_ON);
}

const struct edge *pairing_graph_source(const struct facts *facts, const struct edge *edge)
{
    while (edge->producer && !edge->index && pairing_graph_is_transparent(facts, edge->producer)) {
        const struct edge *before = edge->producer->inputs[0];
        if (before->producer && before->graph == edge->graph &&
            before->producer->schedule_index >= edge->producer->schedule_index)
            break; /* a cycle */
        edge = before;
    }
    return edge;
}

/* The first output of a reader, if all that read the elements have that trait. */
static const struct edge *only_through(const struct facts *facts, const struct edge *edge,
                                       uint64_t trait)
{
    const struct edge *found = NULL;
    for (int i = 0; i < edge->reader_count; i++) {
        const struct node *reader = edge->readers[i];
        if (!facts->varies[reader->id])
            continue;
        if (!acts_as(facts, reader, trait) || acts_as(facts, reader, TRAIT_MAKES_SCALE) ||
            reader->inputs[0] != edge)
            return NULL;
        found = found ? found : reader->outputs[0];
    }
    return found;
}

const struct edge *pairing_graph_dequantized(const struct facts *facts, const struct edge *edge)
{
    const struct edge *quantized = only_through(facts, edge, TRAIT_QUANTIZES);
    const struct edge *after = only_through(facts, quantized ? quantized : edge, TRAIT_DEQUANTIZES);
    return after ? after : edge;
}

uint64_t pairing_graph_hash(const char *string)
{
    uint64_t hash = 0;
    for (; *string; string++)
        hash = random_mix(hash, (unsigned char)*string);
    return hash;
}

const struct edge *pairing_graph_result(const struct node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            return node->outputs[i];
    return NULL;
}

uint64_t pairing_graph_family(const struct facts *facts, const struct node *node)
{
    enum { PRODUCTS = 1, LOOKUPS };
    const struct op_def *def = facts->program->ops[node->id].def;
    uint64_t products = TRAIT_MATRIX_PRODUCT | TRAIT_ABSORBS_NORM | TRAIT_QUANTIZED;
    if (op_has(def, products) && def->cost && !op_has(def, TRAIT_EXPONENTIATES))
        return random_mix(0, PRODUCTS);
    if (def && def->lookups[0].indices == 1 && def->lookups[0].table == 0)
        return random_mix(0, LOOKUPS);
    return pairing_graph_hash(node->op);
}

static uint64_t hash_constants(const struct pairing_graph *pairing_graph, const struct node *node)
{
    uint64_t hash = 0;
    for (int i = 0; i < node->attribute_count; i++) {
        const struct attribute *attribute = &node->attributes[i];
        bool integers = attribute->kind == ATTRIBUTE_INT || attribute->kind == ATTRIBUTE_INTS;
        bool floats = attribute->kind == ATTRIBUTE_FLOAT || attribute->kind == ATTRIBUTE_FLOATS;
        uint64_t one = pairing_graph_hash(attribute->name);
        for (int64_t j = 0; (integers || floats) && j < attribute->count; j++) {
            uint32_t bits = 0;
            if (floats)
                memcpy(&bits, &attribute->floats[j], sizeof bits);
            one = random_mix(one, integers ? (uint64_t)attribute->ints[j] : bits);
        }
        hash += one;
    }
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !facts_edge_varies(pairing_graph->facts, node->inputs[i]))
            hash = random_mix(hash, pairing_graph->fingerprints[node->inputs[i]->id].digest);
    return hash;
}

/* One step further than `before`. A sum does not depend on the order of the readers. */
static void extend(const struct facts *facts, const struct graph *graph, const uint64_t *constants,
                   const uint64_t *before, uint64_t *after)
{
    for (int i = 0; i < graph->edge_count; i++)
        after[graph->edges[i]->id] = graph->edges[i]->is_output;
    for (int schedule_index = graph->node_count; schedule_index-- > 0;) {
        const struct node *node = graph->schedule[schedule_index];
        if (!facts->varies[node->id])
            continue;
        if (pairing_graph_is_transparent(facts, node)) {
            if (node->inputs[0]->graph == graph)
                after[node->inputs[0]->id] += after[node->outputs[0]->id];
            continue;
        }
        uint64_t hash = pairing_graph_family(facts, node) + (constants ? constants[node->id] : 0);
        for (int i = 0; i < node->output_count; i++)
            hash += node->outputs[i] ? before[node->outputs[i]->id] : 0;
        bool commutes = acts_as(facts, node, TRAIT_COMMUTES);
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] && node->inputs[i]->graph == graph)
                after[node->inputs[i]->id] += random_mix(hash, commutes ? 0 : (uint64_t)i);
    }
}

bool pairing_graph_init(struct pairing_graph *pairing_graph, struct runtime *runtime,
                        struct arena *arena, struct error *error)
{
    const struct model *model = runtime->model;
    size_t count = model->edges.count;
    uint64_t *before = ARENA_NEW(arena, uint64_t, count);
    *pairing_graph =
        (struct pairing_graph){ .facts = runtime->facts,
                                .next = ARENA_NEW(arena, uint64_t, count),
                                .near = ARENA_NEW(arena, uint64_t, count),
                                .far = ARENA_NEW(arena, uint64_t, count),
                                .weighted = ARENA_NEW(arena, uint64_t, count),
                                .constants = ARENA_NEW(arena, uint64_t, model->nodes.count) };
    if (arena->failed)
        return error_no_memory(error);
    if (!(pairing_graph->fingerprints = fingerprint_run(runtime, arena, error)))
        return false;
    for (size_t i = 0; i < model->nodes.count; i++)
        pairing_graph->constants[i] = hash_constants(pairing_graph, model->nodes.items[i]);
    for (int step = 1; step <= FAR_STEPS; step++) {
        memcpy(before, pairing_graph->far, count * sizeof *before);
        for (size_t i = 0; i < model->graphs.count; i++)
            extend(runtime->facts, model->graphs.items[i], NULL, before, pairing_graph->far);
        if (step == 1 || step == NEAR_STEPS)
            memcpy(step == 1 ? pairing_graph->next : pairing_graph->near, pairing_graph->far,
                   count * sizeof *before);
        memcpy(before, pairing_graph->weighted, count * sizeof *before);
        for (size_t i = 0; i < model->graphs.count; i++)
            extend(runtime->facts, model->graphs.items[i], pairing_graph->constants, before,
                   pairing_graph->weighted);
    }
    return true;
}

const char **pairing_graph_unmatched(const struct facts *facts, bool *matched, struct arena *arena,
                                     size_t *count)
{
    const struct model *model = facts->program->model;
    const char **names = ARENA_NEW(arena, const char *, model->edges.count);
    bool *searched = ARENA_NEW(arena, bool, model->graphs.count);
    if (!names || !searched)
        return NULL;
    for (size_t i = 0; i < model->edges.count; i++)
        searched[model->edges.items[i]->graph->id] |= matched[i];
    for (size_t i = 0; i < model->edges.count; i++)
        matched[pairing_graph_source(facts, model->edges.items[i])->id] |= matched[i];
    *count = 0;
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        if (edge->producer && !matched[pairing_graph_source(facts, edge)->id] &&
            facts_edge_varies(facts, edge) && (!edge->graph->owner || searched[edge->graph->id]))
            names[(*count)++] = edge->name;
    }
    return names;
}
