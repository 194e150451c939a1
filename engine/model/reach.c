#include "engine/model/reach.h"

bool reach_touches(const struct node *node, const bool *marks)
{
    for (int i = 0; i < node->need_count; i++)
        if (marks[node->needs[i]->id])
            return true;
    return false;
}

void reach_forward(const struct graph *graph, bool *marks)
{
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = graph->schedule[i];
        bool touched = reach_touches(node, marks);
        for (int j = 0; j < node->subgraph_count; j++) {
            const struct graph *inner = node->subgraphs[j];
            for (int k = 0; k < inner->input_count; k++)
                marks[inner->inputs[k]->id] |= touched;
            reach_forward(inner, marks);
            for (int k = 0; k < inner->output_count; k++)
                touched |= marks[inner->outputs[k]->id];
        }
        for (int j = 0; j < node->output_count; j++)
            if (node->outputs[j])
                marks[node->outputs[j]->id] |= touched;
    }
}

void reach_backward(const struct graph *graph, bool *marks)
{
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const struct node *node = graph->schedule[i];
        bool wanted = false;
        for (int j = 0; j < node->output_count; j++)
            wanted |= node->outputs[j] && marks[node->outputs[j]->id];
        for (int j = 0; wanted && j < node->need_count; j++)
            marks[node->needs[j]->id] = true;
    }
}
