#include "engine/analysis/diff/span.h"

#include <stdlib.h>

/* The nodes of a graph come before those of the graphs inside it, which read their results. */
static int in_run_order(const void *a, const void *b)
{
    const struct node *x = *(const struct node *const *)a, *y = *(const struct node *const *)b;
    if (x->graph != y->graph)
        return x->graph->depth - y->graph->depth;
    return (x->schedule_index > y->schedule_index) - (x->schedule_index < y->schedule_index);
}

bool span_find(struct node_list *span, const struct facts *facts, const struct edge *edge,
               const bool *known, bool with_folded, struct arena *arena)
{
    const struct model *model = facts->program->model;
    const struct node **nodes = ARENA_NEW(arena, const struct node *, model->nodes.count);
    bool *seen = ARENA_NEW(arena, bool, model->nodes.count);
    if (!nodes || !seen)
        return false;
    size_t count = 0;
    if (edge->producer) {
        nodes[count++] = edge->producer;
        seen[edge->producer->id] = true;
    }
    for (size_t i = 0; i < count; i++) {
        for (int j = 0; j < nodes[i]->need_count; j++) {
            const struct edge *need = nodes[i]->needs[j];
            const struct node *before = need->producer;
            if (!before || known[need->id] || seen[before->id] ||
                !(facts->varies[before->id] || (with_folded && before->need_count)))
                continue;
            nodes[count++] = before;
            seen[before->id] = true;
        }
    }
    qsort(nodes, count, sizeof(struct node *), in_run_order);
    *span = (struct node_list){ nodes, count };
    return true;
}

bool *span_compared(const struct diff *diff, const struct model *model, struct arena *arena)
{
    bool *compared = ARENA_NEW(arena, bool, model->edges.count);
    for (size_t i = 0; compared && i < diff->rows.count; i++)
        compared[diff->rows.items[i].edge->id] = true;
    return compared;
}
