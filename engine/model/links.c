/* Who reads what, and an order in which a graph's nodes can run. */
#include <stdlib.h>

#include "engine/model/build.h"

typedef VECTOR(const struct edge *) edge_vector;

static bool add_if_outside(edge_vector *needs, const struct edge *edge, const struct graph *inner)
{
    return !edge || edge->graph == inner || VECTOR_PUSH(needs, edge);
}

static int by_id(const void *a, const void *b)
{
    return (*(const struct edge *const *)a)->id - (*(const struct edge *const *)b)->id;
}

/* Subgraphs are linked before the graph around them, so their nodes' needs are complete. */
static bool link_needs(struct arena *arena, struct node *node, edge_vector *needs)
{
    bool ok = true;
    needs->count = 0;
    for (int i = 0; i < node->input_count; i++)
        ok = ok && add_if_outside(needs, node->inputs[i], NULL);
    for (int i = 0; i < node->subgraph_count; i++) {
        const struct graph *inner = node->subgraphs[i];
        for (int j = 0; j < inner->node_count; j++)
            for (int k = 0; k < inner->nodes[j].need_count; k++)
                ok = ok && add_if_outside(needs, inner->nodes[j].needs[k], inner);
        for (int j = 0; j < inner->output_count; j++)
            ok = ok && add_if_outside(needs, inner->outputs[j], inner);
    }
    if (needs->count > 1)
        qsort(needs->items, needs->count, sizeof(struct edge *), by_id);
    node->needs = ARENA_NEW(arena, const struct edge *, needs->count);
    for (size_t i = 0; node->needs && i < needs->count; i++)
        if (!i || needs->items[i] != needs->items[i - 1])
            node->needs[node->need_count++] = needs->items[i];
    return ok && node->needs;
}

static bool link_readers(struct arena *arena, struct graph *graph)
{
    for (int filling = 0; filling < 2; filling++) {
        for (int i = 0; filling && i < graph->edge_count; i++) {
            struct edge *edge = (struct edge *)graph->edges[i];
            if (!(edge->readers = ARENA_NEW(arena, const struct node *, edge->reader_count)))
                return false;
            edge->reader_count = 0;
        }
        for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count;
             node++) {
            for (int i = 0; i < node->need_count; i++) {
                struct edge *edge = (struct edge *)node->needs[i];
                if (edge->graph == graph && filling)
                    edge->readers[edge->reader_count] = node;
                edge->reader_count += edge->graph == graph;
            }
        }
    }
    return true;
}

/* The file's order, except that a producer is pulled ahead of its first reader. In a cycle, one
 * reader has to come first: it fails when it runs. */
static bool link_schedule(struct arena *arena, struct graph *graph)
{
    enum { UNSEEN = -1, WAITING = -2 };
    struct visit {
        struct node *node;
        int next_need;
    } *stack = calloc((size_t)graph->node_count + 1, sizeof *stack);
    struct node *nodes = (struct node *)graph->nodes;
    graph->schedule = ARENA_NEW(arena, const struct node *, graph->node_count);
    bool ok = stack && graph->schedule;
    for (int i = 0; i < graph->node_count; i++)
        nodes[i].schedule_index = UNSEEN;

    for (int i = 0, placed = 0; ok && i < graph->node_count; i++) {
        int depth = nodes[i].schedule_index == UNSEEN;
        stack[0] = (struct visit){ &nodes[i], 0 };
        while (depth) {
            struct visit *top = &stack[depth - 1];
            top->node->schedule_index = WAITING;
            if (top->next_need == top->node->need_count) {
                top->node->schedule_index = placed;
                graph->schedule[placed++] = top->node;
                depth--;
                continue;
            }
            const struct node *producer = top->node->needs[top->next_need++]->producer;
            if (producer && producer->graph == graph && producer->schedule_index == UNSEEN)
                stack[depth++] = (struct visit){ &nodes[producer->index], 0 };
        }
    }
    free(stack);
    return ok;
}

bool build_links(struct model *model, struct graph *graph)
{
    edge_vector needs = { 0 };
    bool ok = true;
    for (int i = 0; ok && i < graph->node_count; i++)
        ok = link_needs(&model->arena, (struct node *)&graph->nodes[i], &needs);
    free(needs.items);
    return ok && link_readers(&model->arena, graph) && link_schedule(&model->arena, graph);
}
