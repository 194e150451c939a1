#include "engine/exec/plan.h"

#include <stdlib.h>

static struct plan *plan_new(const struct graph *graph, const struct node *const *nodes, int count,
                             const struct edge *const *targets, int target_count)
{
    struct plan *plan = malloc(sizeof *plan + (size_t)count * sizeof(struct node *) +
                               (size_t)graph->edge_count * sizeof(int));
    if (!plan)
        return NULL;
    plan->count = count;
    plan->nodes = (const struct node **)(plan + 1);
    plan->last_use = (int *)(plan->nodes + count);
    for (int i = 0; i < graph->edge_count; i++)
        plan->last_use[i] = -1;
    for (int i = 0; i < count; i++) {
        plan->nodes[i] = nodes[i];
        for (int j = 0; j < nodes[i]->need_count; j++)
            if (nodes[i]->needs[j]->graph == graph)
                plan->last_use[nodes[i]->needs[j]->slot] = i;
    }
    for (int i = 0; i < target_count; i++)
        if (targets[i]->graph == graph)
            plan->last_use[targets[i]->slot] = count;
    return plan;
}

struct plan *plan_whole(const struct graph *graph)
{
    return plan_new(graph, graph->schedule, graph->node_count, graph->outputs, graph->output_count);
}

struct search {
    const struct graph *graph;
    plan_has *has;
    const void *context;
    bool *found; /* by node index */
    const struct node **nodes;
    int count;
};

static void add_node(struct search *search, const struct node *node)
{
    if (!search->found[node->index])
        search->nodes[search->count++] = node;
    search->found[node->index] = true;
}

static void add_producers(struct search *search, const struct edge *const *edges, int count)
{
    for (int i = 0; i < count; i++)
        if (edges[i]->producer && edges[i]->graph == search->graph &&
            !(search->has && search->has(search->context, edges[i])))
            add_node(search, edges[i]->producer);
}

static int by_schedule_index(const void *a, const void *b)
{
    return (*(const struct node *const *)a)->schedule_index -
           (*(const struct node *const *)b)->schedule_index;
}

struct plan *plan_for(const struct graph *graph, const struct edge *const *targets, int count,
                      const struct node *node, plan_has *has, const void *context)
{
    struct search search = { .graph = graph, .has = has, .context = context };
    search.found = calloc((size_t)graph->node_count + 1, sizeof *search.found);
    search.nodes = malloc(((size_t)graph->node_count + 1) * sizeof(struct node *));
    struct plan *plan = NULL;
    if (search.found && search.nodes) {
        if (node)
            add_node(&search, node);
        add_producers(&search, targets, count);
        for (int i = 0; i < search.count; i++)
            add_producers(&search, search.nodes[i]->needs, search.nodes[i]->need_count);
        qsort(search.nodes, (size_t)search.count, sizeof(struct node *), by_schedule_index);
        plan = plan_new(graph, search.nodes, search.count, targets, count);
    }
    free(search.found);
    free(search.nodes);
    return plan;
}

struct plan *plan_frugal(const struct edge *target, plan_has *has, const void *context)
{
    const struct graph *graph = target->graph;
    size_t room = (size_t)graph->node_count;
    struct visit {
        const struct node *node;
        int needs_left;
    } *stack = malloc(room * sizeof *stack);
    const struct node **nodes = malloc(room * sizeof(struct node *));
    bool *found = calloc(room, sizeof *found);
    int depth = 0, count = 0;
    if (stack && nodes && found) {
        stack[depth++] = (struct visit){ target->producer, target->producer->need_count };
        found[target->producer->index] = true;
    }
    while (depth) {
        struct visit *top = &stack[depth - 1];
        const struct edge *edge = top->needs_left ? top->node->needs[--top->needs_left] : NULL;
        if (!edge) {
            nodes[count++] = stack[--depth].node;
        } else if (edge->producer && edge->graph == graph && !found[edge->producer->index] &&
                   !has(context, edge)) {
            found[edge->producer->index] = true;
            stack[depth++] = (struct visit){ edge->producer, edge->producer->need_count };
        }
    }
    struct plan *plan = count ? plan_new(graph, nodes, count, &target, 1) : NULL;
    free(stack);
    free(nodes);
    free(found);
    return plan;
}

int plan_position(const struct plan *plan, const struct node *node)
{
    const struct node **found =
        bsearch(&node, plan->nodes, (size_t)plan->count, sizeof(struct node *), by_schedule_index);
    return found && *found == node ? (int)(found - plan->nodes) : -1;
}
