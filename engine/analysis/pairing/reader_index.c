#include "engine/analysis/pairing/reader_index.h"

#include <stdlib.h>

#include "engine/base/random.h"

struct reader {
    uint64_t key;
    const struct node *node;
    size_t skip; /* so many from this one on are known to be taken */
};

static uint64_t key_of(const struct graph *graph, const struct edge *edge,
                       const struct pairing_graph *side, const struct node *node,
                       enum likeness likeness)
{
    const struct edge *result = pairing_graph_result(node);
    uint64_t family = pairing_graph_family(side->facts, node), own = side->constants[node->id];
    uint64_t traits[LIKENESS_COUNT] = {
        [LIKE_ALL_WEIGHTS] = random_mix(family + own, side->weighted[result->id]),
        [LIKE_WEIGHTS] = family + own,
        [LIKE_NAME] = pairing_graph_hash(result->name),
        [LIKE_SEQUEL] = random_mix(family, side->far[result->id]),
    };
    uint64_t place = random_mix((uint64_t)graph->id, (uint64_t)edge->id);
    return random_mix(random_mix(place, likeness), traits[likeness]);
}

static int by_key(const void *a, const void *b)
{
    const struct reader *x = a, *y = b;
    if (x->key != y->key)
        return x->key < y->key ? -1 : 1;
    return x->node->id - y->node->id;
}

bool reader_index_init(struct reader_index *index, const struct pairing_graph *other,
                       struct arena *arena)
{
    const struct facts *facts = other->facts;
    const struct model *model = facts->program->model;
    size_t needs = 0;
    for (size_t i = 0; i < model->nodes.count; i++)
        needs += facts->varies[i] ? (size_t)model->nodes.items[i]->need_count : 0;
    *index = (struct reader_index){ ARENA_NEW(arena, struct reader, needs * LIKENESS_COUNT), 0 };
    if (!index->readers)
        return false;
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        for (int j = 0; facts->varies[i] && pairing_graph_result(node) && j < node->need_count;
             j++) {
            const struct edge *edge = pairing_graph_source(facts, node->needs[j]);
            for (int like = 0; facts_edge_varies(facts, edge) && like < LIKENESS_COUNT; like++)
                index->readers[index->count++] =
                    (struct reader){ key_of(node->graph, edge, other, node, like), node, 0 };
        }
    }
    qsort(index->readers, index->count, sizeof *index->readers, by_key);
    return true;
}

/* The first from `at` on that is not taken. The way there is shortened for the next search. */
static size_t next_free(struct reader_index *index, size_t at, uint64_t key, const bool *taken)
{
    struct reader *readers = index->readers;
    size_t end = at;
    while (end < index->count && readers[end].key == key && taken[readers[end].node->id])
        end += readers[end].skip ? readers[end].skip : 1;
    if (end > at)
        readers[at].skip = end - at;
    return end;
}

int reader_index_find(struct reader_index *index, const struct graph *graph,
                      const struct edge *edge, const struct pairing_graph *ours,
                      const struct node *node, enum likeness likeness, const bool *taken,
                      const struct node **found, int most)
{
    uint64_t key = key_of(graph, edge, ours, node, likeness);
    size_t at = 0;
    for (size_t end = index->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (index->readers[middle].key < key)
            at = middle + 1;
        else
            end = middle;
    }
    int count = 0;
    while (count < most && (at = next_free(index, at, key, taken)) < index->count &&
           index->readers[at].key == key)
        found[count++] = index->readers[at++].node;
    return count;
}
