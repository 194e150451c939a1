#include "engine/analysis/diff/span.h"

#include <stdlib.h>

static int in_run_order(const void *a, const void *b)
{
    const struct node *x = *(const struct node *const *)a, *y = *(const struct node *const *)b;
    return (x->schedule_index > y->schedule_index) - (x->schedule_index < y->schedule_index);
}

bool span_find(struct node_list *span, const struct facts *facts, const struct edge *edge,
               const bool *known, bool with_folded, struct arena *arena)
{
    const struct graph *graph = edge->graph;
    const struct node **nodes = ARENA_NEW(arena, const struct node *, graph->node_count);
    bool *seen = ARENA_NEW(arena, bool, graph->node_count);
    if (!nodes || !seen)
        return false;
    size_t count = 0;
    if (edge->producer) {
        nodes[count++] = edge->producer;
        seen[edge->producer->index] = true;
    }
    for (size_t i = 0; i < count; i++) {
        for (int j = 0; j < nodes[i]->need_count; j++) {
            const struct edge *need = nodes[i]->needs[j];
            const struct node *before = need->producer;
            if (!before || before->graph != graph || known[need->id] || seen[before->index] ||
                !(facts->varies[before->id] || (with_folded && before->need_count)))
                continue;
            nodes[count++] = before;
            seen[before->index] = true;
        }
    }
    qsort(nodes, count, sizeof(struct node *), in_run_order);
    *span = (struct node_list){ nodes, count };
    return true;
}
